//! Plans one target: from a snapshot to the next object and a verdict for every fragment. It is pure, and never fails.
//!
//! ```text
//! stored ─► route ─► prepare ─► admit ─► render ─► verdict
//! ```
//!
//! | Stage | Answers |
//! |---|---|
//! | `stored` | What do the ledger and the status say of each key? |
//! | `route` | Which fragments does each key get, pins included? |
//! | `prepare` | Which entries does each fragment give, and whose is each live entry? It asks `stored` for that. |
//! | `admit` | Which fragments are accepted, and what do the rejected ones keep? |
//! | `render` | What are the next value, ledger and object? It asks `admit` for the value's text. |
//! | `verdict` | What are the sources and the target's owner told? |
//!
//! The next value is the base, `init`, `footer` and the admitted entries. So an entry of ours is removed when no
//! accepted fragment gives it and no rejected one keeps it. A key that is held loses nothing, except revoked entries
//! when a check on the whole value is what holds it.
//!
//! `key` takes one key through the stages from `prepare` on, and `target` does that for all keys. `carry` runs the
//! same stages on another writer's update, for the webhook. Each module below uses only those above it.

// The rules of admission, and the types, that the stages share.
pub(crate) mod admit;
mod concat;
mod output;

// The other stages.
pub(crate) mod stored;

pub(crate) mod route;

pub(crate) mod prepare;

mod outcome;

mod render;

mod verdict;

// What runs them.
mod key;

mod target;

mod carry;

pub use carry::{Carried, carried_keys, carry_over};
pub use output::{
    Block, KeyReport, Plan, Verdict, Write,
    changes::{Digests, LeavingSource, SourceChange},
    usage::{Gauge, Usage},
};
use route::Routes;
use stored::StoredTarget;
use verdict::changes;

use crate::{
    api::{Diagnostic, MergeTarget},
    fragment::{self, FragmentReader},
    select::Snapshot,
};

pub fn plan(snapshot: &Snapshot) -> Plan {
    let completed = fragment::completed(snapshot);
    let plan = plan_parsed(completed.as_ref().unwrap_or(snapshot));
    snapshot.parse_cache.sweep();
    plan
}

fn plan_parsed(snapshot: &Snapshot) -> Plan {
    let allowed = || snapshot.feeds.iter().filter(|feed| feed.not_allowed.is_none());
    let refused = snapshot.feeds.iter().filter(|feed| {
        feed.not_allowed.is_some() && feed.merge_source.metadata.namespace != snapshot.merge_target.metadata.namespace
    });
    let live = snapshot.live.object();
    let mut plan = Plan {
        target: snapshot.target.clone().ok(),
        cluster: snapshot.cluster.clone(),
        releasing: snapshot.releasing,
        exists: live.is_some(),
        merge_sources: allowed().count(),
        refused_merge_sources: refused.map(|feed| feed.merge_source.name()).collect(),
        ..Plan::default()
    };
    let stored = match StoredTarget::for_planning(snapshot) {
        Ok(stored) => stored,
        Err(block) => {
            let verdicts = Routes::of(snapshot, None).all_held();
            return Plan { next: live.cloned(), block: Some(block), verdicts, ..plan };
        }
    };
    let routes = Routes::of(snapshot, stored.ledger.as_ref());
    let outcomes = target::plan_keys(&stored, &routes, &mut plan);

    if let Some(next) = render::next_object(&stored, &outcomes) {
        plan.next = Some(next.object);
        plan.next_ledger_copy = next.ledger_copy;
    }
    plan.created = stored.is_created();
    plan.ledger_copy = stored.status.and_then(|status| status.ledger.clone());
    plan.write = match (live, &plan.next) {
        (None, Some(_)) => Write::Create,
        (Some(_), None) => Write::Delete,
        (Some(live), Some(next)) if live != next => Write::Update,
        _ => Write::Nothing,
    };
    plan.block = write_block(snapshot, &plan);

    plan.departures = changes::departures(&stored, &outcomes);
    plan.leaving_entries = changes::leaving_entries(&stored, &outcomes);
    (plan.digest_before, plan.digest_after) = changes::digests(&stored, &outcomes);
    let records = stored.ledger.iter().flat_map(crate::ledger::Ledger::records);
    plan.handed_over = records.filter(|(_, record)| record.is_handed_over).map(|(key, _)| key.clone()).collect();
    let without_outcome = std::mem::take(&mut plan.verdicts);
    for (key, outcome) in outcomes {
        plan.verdicts.extend(outcome.verdicts);
        plan.changes.extend(outcome.changes);
        plan.problems.extend(outcome.problems.into_iter().map(|problem| problem.in_key(&key)));
        plan.warnings.extend(outcome.warnings.into_iter().map(|warning| warning.in_key(&key)));
        plan.keys.extend(outcome.report.map(|report| (key, report)));
    }
    plan.verdicts.extend(without_outcome.into_iter().chain(routes.strays));
    plan.verdicts.sort_by(|a, b| a.key.cmp(&b.key));
    if !plan.releasing {
        plan.warnings.extend(routes.warnings);
        plan.problems.extend(allowed().find_map(|feed| feed.outage.clone()));
    }
    plan.waiting = snapshot.waiting();
    verdict::mark_waiting(&mut plan, snapshot.merge_target.spec.validator.is_some());
    verdict::name_the_largest(&mut plan);
    plan.fit_backups(&snapshot.merge_target.spec);
    if plan.write == Write::Nothing {
        plan.mark_written();
    }
    plan
}

/// What in a MergeTarget's settings does not compile, each with its key or pattern.
pub fn broken_settings(merge_target: &MergeTarget) -> Vec<(&str, Diagnostic)> {
    let broken = merge_target.spec.data.iter().filter_map(|(item, settings)| {
        let problem = target::invalid_key(item).or_else(|| FragmentReader::new(settings).err());
        Some((item.as_str(), problem.or_else(|| crate::contract::broken_example(settings))?))
    });
    broken.collect()
}

fn write_block(snapshot: &Snapshot, plan: &Plan) -> Option<Block> {
    let spec = &snapshot.merge_target.spec;
    match (snapshot.live.object(), &plan.next) {
        _ if plan.write == Write::Nothing => None,
        _ if spec.suspend => Some(Block::Suspended),
        (None, _) if spec.create_target == Some(false) => Some(Block::Absent),
        (Some(live), Some(next)) if live.immutable == Some(true) && live.data != next.data => Some(Block::Immutable),
        _ => None,
    }
}
