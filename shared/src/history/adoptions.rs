//! Notices that `adopt` has handed entries over. It writes the ledger itself, so no plan lists that as a change.

use foldhash::HashMap;

use crate::{
    api::{Change, ObjectRef, Subject, count},
    plan::{Plan, Verdict},
};

/// What the last plan showed.
#[derive(Default)]
pub struct Adoptions {
    /// Of all that sources had in the target. None before the first plan.
    digest: Option<u64>,
    /// By key and object, how many of its entries were the base's.
    shadowed: HashMap<(String, ObjectRef), usize>,
}

impl Adoptions {
    /// Takes in the next plan. If entries were handed over since the last, returns those changes and the digest from
    /// before them.
    pub fn notice(&mut self, plan: &Plan) -> Option<(Vec<Change>, Option<u64>)> {
        let before = self.digest.replace(plan.digest_before);
        let is_news = !plan.handed_over.is_empty() && before.unwrap_or_default() != plan.digest_before;
        let changes = is_news.then(|| self.changes(plan));
        let shadowed = plan.verdicts.iter().filter(|verdict| verdict.shadowed > 0);
        self.shadowed = shadowed.map(|verdict| (fragment(verdict), verdict.shadowed)).collect();
        Some((changes?, before))
    }

    /// Takes in that the plan was written.
    pub fn wrote(&mut self, plan: &Plan) {
        self.digest = Some(plan.digest_after);
    }

    fn changes(&self, plan: &Plan) -> Vec<Change> {
        let in_key = |key: &String| Change { of: Subject::Adoption, key: key.clone(), ..Change::default() };
        let mut changes = Vec::new();
        for verdict in plan.verdicts.iter().filter(|verdict| plan.handed_over.contains(&verdict.key)) {
            let adopted = self.shadowed.get(&fragment(verdict)).map_or(0, |had| had.saturating_sub(verdict.shadowed));
            if adopted > 0 {
                changes.push(Change {
                    source: verdict.object.name.to_string(),
                    merge_source: verdict.merge_source.to_string(),
                    added: count(adopted),
                    ..in_key(&verdict.key)
                });
            }
        }
        // No plan has seen the entries as the base's, so it is not known whose they have become.
        if changes.is_empty() { plan.handed_over.iter().map(in_key).collect() } else { changes }
    }
}

fn fragment(verdict: &Verdict) -> (String, ObjectRef) {
    (verdict.key.clone(), verdict.object.clone())
}
