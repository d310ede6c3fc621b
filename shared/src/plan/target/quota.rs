//! `perNamespace`: rejects the growth that would take a namespace past its quota, over all keys.
//!
//! It judges what was admitted, so a fragment that is rejected for another cause counts with what it keeps.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::WHOLE_TARGET;
use crate::{
    api::{Diagnostic, OnInvalid, Quota, Reason},
    plan::{
        Usage,
        key::PlannedKey,
        outcome::Growth,
        output::{usage::Measure, usage_by_namespace},
    },
};

/// A fragment that is left out can let another win a conflict, and grow. So many such rounds are followed.
const MAX_ROUNDS: usize = 16;

/// A growth that does not fit.
struct Excess {
    /// The index of its key.
    key: usize,
    growth: Growth,
    problem: Diagnostic,
}

pub fn enforce(quota: &Quota, planned: &mut [PlannedKey<'_>]) {
    let mut rejected = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let found = excesses(quota, planned);
        if found.is_empty() {
            break;
        }
        let mut affected = BTreeSet::new();
        for Excess { key, growth, problem } in found {
            // One that is past the quota by itself was left out from the start.
            let earlier = planned[key].outcome.verdicts[growth.index].problem.as_ref();
            if earlier.is_none_or(|problem| problem.reason != Reason::Quota) {
                affected.insert(key);
            }
            planned[key].over_quota.insert(growth.index, problem);
            rejected.push((key, growth));
        }
        for key in affected {
            planned[key].admit(WHOLE_TARGET);
        }
    }
    if rejected.is_empty() {
        return;
    }

    // Each message gets the figure of what is there in the end, so that the next plan says the same.
    let totals = totals(planned);
    for (key, growth) in rejected {
        let PlannedKey { outcome, over_quota, .. } = &mut planned[key];
        let verdict = &mut outcome.verdicts[growth.index];
        let namespace = &verdict.object.name.namespace;
        let grows = if verdict.usage.fragments == 0 { &Measure::ALL } else { &*growth.grows };
        if let Some(problem) = totals[namespace].replacing(verdict.usage, growth.wanted).excess(quota, namespace, grows)
        {
            over_quota.insert(growth.index, problem.clone());
            verdict.problem = Some(problem);
        }
    }
}

/// Starts from what each namespace had, and lets its fragments grow in merge order, those with no entries yet last.
fn excesses(quota: &Quota, planned: &[PlannedKey<'_>]) -> Vec<Excess> {
    let verdict = |key: usize, growth: &Growth| &planned[key].outcome.verdicts[growth.index];
    let mut growths = Vec::new();
    for (key, PlannedKey { outcome, over_quota, .. }) in planned.iter().enumerate() {
        for growth in outcome.growths.iter().filter(|growth| !over_quota.contains_key(&growth.index)) {
            if quota.limits(&verdict(key, growth).object.name.namespace) {
                growths.push((key, growth.clone()));
            }
        }
    }
    if growths.is_empty() {
        return Vec::new();
    }
    growths.sort_by_cached_key(|(key, growth)| {
        let fragment = &planned[*key].key.fragments[growth.index];
        (fragment.rank(), &*fragment.source_key)
    });
    let mut totals = totals(planned);
    for (key, growth) in &growths {
        let verdict = verdict(*key, growth);
        if let Some(total) = totals.get_mut(&verdict.object.name.namespace) {
            *total = total.replacing(verdict.usage, growth.had);
        }
    }

    let mut found = Vec::new();
    for are_newcomers in [false, true] {
        for (key, growth) in growths.iter_mut().filter(|(_, growth)| (growth.had.fragments == 0) == are_newcomers) {
            let namespace = &verdict(*key, growth).object.name.namespace;
            let Some(total) = totals.get_mut(namespace) else { continue };
            let wanted = total.replacing(growth.had, growth.wanted);
            match wanted.excess(quota, namespace, &growth.grows) {
                None if growth.takes_quota => *total = wanted,
                None => {}
                // It loses what it had, and so is a newcomer, as it would be in the next plan.
                Some(_) if !are_newcomers && planned[*key].key.item.settings.on_invalid() == OnInvalid::Drop => {
                    *total = total.replacing(std::mem::take(&mut growth.had), Usage::default());
                    growth.grows = Measure::ALL.into();
                }
                Some(problem) => found.push(Excess { key: *key, growth: growth.clone(), problem }),
            }
        }
    }
    found
}

fn totals(planned: &[PlannedKey<'_>]) -> BTreeMap<Arc<str>, Usage> {
    usage_by_namespace(planned.iter().flat_map(|planned| &planned.outcome.verdicts))
}
