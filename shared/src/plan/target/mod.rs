//! Plans all keys of a target: which are managed or released, and how they share the target's limits.
//!
//! Each key is prepared once, and admitted as if it were alone. Then the quota, the number of keys, `minSources` and
//! the room are applied, and only the keys that these affect are admitted again.

mod quota;

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Plan,
    admit::Room,
    key::{PlannedKey, release},
    outcome::{KeyOutcome, Outcomes},
    prepare::{DataItem, Key},
    render,
    route::Routes,
    stored::StoredTarget,
};
use crate::{
    api::{DeletionPolicy, Diagnostic, MAX_ANNOTATION_BYTES, MAX_DATA_BYTES, MAX_KEYS, Reason, State, name, shorten},
    format::MAX_PLAN_COST,
};

const WHOLE_TARGET: Room = Room { value: MAX_DATA_BYTES, ledger: MAX_ANNOTATION_BYTES };

/// The memory for the keys that stay prepared while another is planned. The rest are prepared again if need be.
const MAX_PREPARED: usize = MAX_PLAN_COST / 2;

/// Returns the outcome of each key, and adds to `plan` the problems, warnings and verdicts that are in none of those.
pub fn plan_keys(target: &StoredTarget<'_>, routes: &Routes<'_>, plan: &mut Plan) -> Outcomes {
    let merge_target = &target.snapshot.merge_target;
    let spec = &merge_target.spec;
    let mut items = BTreeMap::new();
    if !target.snapshot.releasing {
        for (name, settings) in &spec.data {
            items.insert(name.as_str(), DataItem::new(name, settings, &target.snapshot.parse_cache));
        }
    }

    let mut outcomes = Outcomes::new();
    let mut keys = Vec::new();
    let mut retained = 0;
    for name in key_names(target, routes, plan) {
        let stored = target.key(name);
        let item = merge_target.settings(name).map(|(item, _)| item);
        if let Some(item) = item.and_then(|item| items.get(item)) {
            keys.push(Key::new(name, item, target, routes));
        } else if item.is_some() || stored.status.is_some() || target.has_merged_every_key() {
            outcomes.insert(name.into(), release(&stored, merge_target, &routes.fragments(name, stored.record())));
        } else {
            // The key may have been retained, by this MergeTarget or an earlier one.
            retained += 1;
            if spec.deletion_policy == DeletionPolicy::Revert {
                let detail = "spec.data lacks this key, and nothing shows that this MergeTarget wrote it, so its \
                              merged entries stay; to remove them, list the key and drop it again";
                plan.warnings.push(Diagnostic::new(Reason::NoEffect, detail).in_key(name));
            }
        }
    }

    let mut planned = plan_each_alone(&keys);
    quota::enforce(&spec.per_namespace, &mut planned);
    limit_keys(&mut planned, retained + outcomes.values().filter(|outcome| outcome.is_managed()).count(), plan);
    let room = WHOLE_TARGET.minus(taken_by_others(target, &planned, &outcomes));
    let reserve = Room { value: spec.reserved_bytes as usize, ledger: 0 };
    // A key that is held keeps its room, and a fragment that finds no room can leave its key short of sources.
    enforce_min_sources(&items, &mut planned);
    while share_room(&mut planned, room, reserve) && enforce_min_sources(&items, &mut planned) {}

    for item in items.values().filter(|item| planned.iter().all(|planned| planned.key.item.name != item.name)) {
        let problems = item.reader.as_ref().err().cloned().into_iter().chain(shortage(item, &[]));
        plan.problems.extend(problems.map(|problem| problem.in_key(item.name)));
    }
    for planned in planned {
        plan.warnings.extend(nearly_equal_key(&planned).map(|warning| warning.in_key(planned.key.name)));
        outcomes.insert(planned.key.name.into(), planned.outcome);
    }

    // An unreadable object that has nothing in any key is still reported.
    let reported: BTreeSet<_> =
        outcomes.values().flat_map(|outcome| &outcome.verdicts).map(|verdict| &verdict.object).collect();
    for fragment in routes.unreadable.iter().filter(|fragment| !reported.contains(&fragment.source.id)) {
        plan.verdicts.push(fragment.verdict(&fragment.key, State::Rejected, fragment.content.clear().err().cloned()));
    }
    outcomes
}

/// Why an item of `spec.data` can be no key and match none.
pub fn invalid_key(item: &str) -> Option<Diagnostic> {
    let detail = "Kubernetes would refuse this key: use letters, digits, `-`, `_` and `.`";
    (!name::is_valid_key(&item.replace('*', "x"))).then(|| Diagnostic::new(Reason::InvalidSettings, detail))
}

/// Every key that is managed, or was. An item of `spec.data` that cannot be a key is reported.
fn key_names<'a>(target: &'a StoredTarget<'_>, routes: &'a Routes<'_>, plan: &mut Plan) -> BTreeSet<&'a str> {
    let reported = target.status.iter().flat_map(|status| status.data.keys());
    let mut keys: BTreeSet<_> =
        reported.chain(routes.keys.keys()).map(String::as_str).chain(target.ledger_keys()).collect();
    for item in target.snapshot.merge_target.spec.data.keys() {
        if let Some(problem) = invalid_key(item) {
            plan.problems.push(problem.in_key(&shorten(item, 100).escape_default().to_string()));
        } else if !name::is_pattern(item) {
            keys.insert(item);
        }
    }
    keys.retain(|key| name::is_valid_key(key));
    keys
}

fn plan_each_alone<'a>(keys: &'a [Key<'a>]) -> Vec<PlannedKey<'a>> {
    let mut planned: Vec<PlannedKey<'a>> = Vec::with_capacity(keys.len());
    let mut memory = 0;
    for key in keys {
        if let Some(previous) = planned.last_mut() {
            memory += previous.memory();
            if memory > MAX_PREPARED {
                previous.drop_prepared();
            }
        }
        planned.push(PlannedKey::new(key, WHOLE_TARGET));
    }
    planned
}

/// Leaves out the new keys that would be more than [`MAX_KEYS`]. Those that the spec names go before a pattern's.
fn limit_keys(planned: &mut Vec<PlannedKey<'_>>, other_keys: usize, plan: &mut Plan) {
    let managed = planned.iter().filter(|planned| planned.outcome.is_managed()).map(|planned| planned.key);
    let (old, mut new): (Vec<_>, Vec<_>) = managed.partition(|key| key.stored.may_be_ours());
    new.sort_by_key(|key| key.is_of_pattern());

    let problem = Diagnostic::new(Reason::TooLarge, format_args!("the target already has {MAX_KEYS} managed keys"));
    let mut refused = BTreeSet::new();
    for key in new.into_iter().skip(MAX_KEYS.saturating_sub(old.len() + other_keys)) {
        refused.insert(key.name);
        for fragment in key.fragments.iter() {
            plan.verdicts.push(fragment.verdict(key.name, State::Rejected, Some(problem.clone())));
        }
        if !key.is_of_pattern() {
            plan.problems.push(problem.clone().in_key(key.name));
        }
    }
    planned.retain(|planned| !refused.contains(planned.key.name));
}

/// Holds the keys of each item that too few objects would be in. Returns whether it held any.
fn enforce_min_sources(items: &BTreeMap<&str, DataItem<'_>>, planned: &mut [PlannedKey<'_>]) -> bool {
    let mut held_any = false;
    for item in items.values().filter(|item| item.settings.min_sources > 0) {
        let Some(problem) = shortage(item, planned) else { continue };
        for planned in planned.iter_mut().filter(|planned| planned.key.item.name == item.name) {
            if !planned.outcome.is_held() {
                planned.plan(WHOLE_TARGET, Some(problem.clone()));
                held_any |= planned.outcome.is_held();
            }
        }
    }
    held_any
}

fn shortage(item: &DataItem<'_>, planned: &[PlannedKey<'_>]) -> Option<Diagnostic> {
    let of_item = planned.iter().filter(|planned| planned.key.item.name == item.name);
    let found = of_item.flat_map(|planned| &planned.outcome.contributors).collect::<BTreeSet<_>>().len();
    let wanted = item.settings.min_sources;
    let detail = format_args!("minSources is {wanted}, and {found} would be merged");
    (found < wanted as usize).then(|| Diagnostic::new(Reason::MinSources, detail))
}

/// Keys that shrink give up their room first. The others then grow in order, each into what is left. Returns whether
/// the room was short.
fn share_room(planned: &mut [PlannedKey<'_>], room: Room, reserve: Room) -> bool {
    if planned.iter().map(PlannedKey::size).fold(reserve, Room::plus).fits(room) {
        return false;
    }
    let mut used = Room::default();
    let mut growing = Vec::new();
    for planned in planned {
        let wanted = planned.size();
        let now = KeyOutcome::untouched(&planned.key.stored).size(planned.key.name);
        if wanted.fits(now) {
            used = used.plus(wanted);
        } else {
            used = used.plus(now);
            growing.push((planned, now));
        }
    }
    for (planned, now) in growing {
        let left = room.minus(used).plus(now);
        if !planned.outcome.is_held() && !planned.size().plus(reserve).fits(left) {
            planned.admit(left);
        }
        used = used.minus(now).plus(planned.size());
    }
    true
}

/// The room that all but the planned keys take up.
fn taken_by_others(target: &StoredTarget<'_>, planned: &[PlannedKey<'_>], released: &Outcomes) -> Room {
    let planned: BTreeSet<_> = planned.iter().map(|planned| planned.key.name).collect();
    let live = target.snapshot.live.object().into_iter().flat_map(|live| live.data.keys());
    let all: BTreeSet<_> = live.chain(released.keys()).map(String::as_str).chain(target.ledger_keys()).collect();
    let size = |key: &&str| match released.get(*key) {
        Some(outcome) => outcome.size(key),
        None => KeyOutcome::untouched(&target.key(key)).size(key),
    };
    all.difference(&planned).map(size).fold(render::overhead(target), Room::plus)
}

/// A warning if we create a key beside a nearly equal one of another writer's, which is probably the one meant.
fn nearly_equal_key(PlannedKey { key, outcome, .. }: &PlannedKey<'_>) -> Option<Diagnostic> {
    if key.is_of_pattern() || !outcome.report.as_ref()?.status.is_created() {
        return None;
    }
    let mut live = key.snapshot.live.object()?.data.keys();
    let other =
        live.find(|other| name::is_near(other, key.name) && key.snapshot.merge_target.settings(other).is_none())?;
    let detail = format_args!("the target has the nearly equal key {other:?}, into which nothing is merged");
    Some(Diagnostic::new(Reason::NoEffect, detail))
}
