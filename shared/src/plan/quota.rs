//! `perNamespace`: rejects the growth that would take a namespace past its quota, over all keys.
//!
//! It judges what was admitted, so a fragment that is rejected for another cause counts with what it keeps.

use std::collections::BTreeSet;

use super::{
    Usage,
    key::Key,
    outcome::{Growth, Outcome},
    usage::{excess, totals},
};
use crate::api::{Diagnostic, OnInvalid, Quota, Reason};

/// A fragment that is left out can let another win a conflict, and grow. So many such rounds are followed.
const MAX_ROUNDS: usize = 16;

/// `planned` has the outcome of each key, and `plan` makes it again.
pub fn enforce<'a>(quota: &Quota, keys: &mut [Key<'a>], planned: &mut [Outcome], plan: impl Fn(&Key<'a>) -> Outcome) {
    let mut rejected = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let found = excesses(quota, keys, planned);
        if found.is_empty() {
            break;
        }
        let mut touched = BTreeSet::new();
        for (key, growth, problem) in found {
            // One that is past the quota by itself was left out from the start.
            if planned[key].verdicts[growth.index]
                .problem
                .as_ref()
                .is_none_or(|problem| problem.reason != Reason::Quota)
            {
                touched.insert(key);
            }
            keys[key].over_quota.insert(growth.index, problem);
            rejected.push((key, growth));
        }
        touched.into_iter().for_each(|key| planned[key] = plan(&keys[key]));
    }

    // The figure is of what is there in the end, so that the next plan says the same.
    let totals = totals(planned.iter().flat_map(|outcome| &outcome.verdicts).filter(|_| !rejected.is_empty()));
    for (key, growth) in rejected {
        let verdict = &mut planned[key].verdicts[growth.index];
        let namespace = &verdict.object.name.namespace;
        let grows = if verdict.usage.fragments == 0 { [true; 3] } else { growth.grows };
        if let Some(problem) = excess(quota, namespace, totals[namespace].with(verdict.usage, growth.wanted), grows) {
            keys[key].over_quota.insert(growth.index, problem.clone());
            verdict.problem = Some(problem);
        }
    }
}

/// The growths that do not fit, each with the index of its key.
fn excesses(quota: &Quota, keys: &[Key<'_>], planned: &[Outcome]) -> Vec<(usize, Growth, Diagnostic)> {
    let verdict = |key: usize, growth: &Growth| &planned[key].verdicts[growth.index];
    let growths = planned.iter().enumerate().flat_map(|(key, it)| it.growths.iter().map(move |it| (key, it.clone())));
    let is_open = |(key, growth): &(usize, Growth)| {
        quota.limits(&verdict(*key, growth).object.name.namespace) && !keys[*key].over_quota.contains_key(&growth.index)
    };
    let mut growths: Vec<_> = growths.filter(is_open).collect();
    if growths.is_empty() {
        return Vec::new();
    }
    growths.sort_by_key(|(key, growth)| {
        let fragment = &keys[*key].fragments[growth.index];
        (fragment.order, &fragment.merge_source, &fragment.member.id, &*fragment.source_key)
    });
    let mut totals = totals(planned.iter().flat_map(|outcome| &outcome.verdicts));
    for (key, growth) in &growths {
        let verdict = verdict(*key, growth);
        totals.entry(verdict.object.name.namespace.clone()).and_modify(|it| *it = it.with(verdict.usage, growth.had));
    }

    let mut found = Vec::new();
    for are_newcomers in [false, true] {
        for (key, growth) in growths.iter_mut().filter(|(_, growth)| (growth.had.fragments == 0) == are_newcomers) {
            let namespace = &verdict(*key, growth).object.name.namespace;
            let Some(total) = totals.get_mut(namespace) else { continue };
            let wanted = total.with(growth.had, growth.wanted);
            match excess(quota, namespace, wanted, growth.grows) {
                None if growth.is_due => *total = wanted,
                None => {}
                // It loses what it had, and so is a newcomer, as it would be in the next plan.
                Some(_) if !are_newcomers && keys[*key].settings.on_invalid() == OnInvalid::Drop => {
                    *total = total.with(std::mem::take(&mut growth.had), Usage::default());
                    growth.grows = [true; 3];
                }
                Some(problem) => found.push((*key, growth.clone(), problem)),
            }
        }
    }
    found
}
