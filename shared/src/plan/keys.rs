//! Plans all keys of a target: which are managed or released, what holds them, and how they share the room.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Verdict, key::Key, metadata, outcome::Outcome, quota, release::release, route::Routes, stored::StoredTarget,
};
use crate::{
    api::{DeletionPolicy, Diagnostic, MAX_ANNOTATION_BYTES, MAX_DATA_BYTES, MAX_KEYS, Reason, State, name, shorten},
    fragment::Reader,
    plan::admit::Room,
};

#[derive(Default)]
pub struct Outcomes {
    pub keys: BTreeMap<String, Outcome>,
    /// What concerns a key or pattern that has no outcome.
    pub problems: Vec<(String, Diagnostic)>,
    pub warnings: Vec<(String, Diagnostic)>,
    pub verdicts: Vec<Verdict>,
}

pub fn plan_all(target: StoredTarget<'_>, routes: &Routes<'_>) -> Outcomes {
    let snapshot = target.snapshot;
    let merge_target = &snapshot.merge_target;
    let spec = &merge_target.spec;
    let readers: BTreeMap<_, _> = spec
        .data
        .iter()
        .filter(|_| !snapshot.releasing)
        .map(|(item, settings)| (item.as_str(), Reader::new(settings)))
        .collect();

    let mut outcomes = Outcomes::default();
    let (mut keys, mut retained) = (Vec::new(), 0);
    for name in target.keys(routes, &mut outcomes) {
        let stored = target.key(name);
        let settings = merge_target.settings(name);
        match settings.and_then(|(item, settings)| Some((item, settings, readers.get(item)?))) {
            Some((item, settings, reader)) => keys.push(Key::new(name, item, settings, reader, &target, routes)),
            // A key that only the ledger knows was retained, by this MergeTarget or an earlier one.
            None if settings.is_none() && stored.status.is_none() => {
                retained += 1;
                let detail = "spec.data lacks this key, and no status says that this MergeTarget wrote it, so its \
                              merged entries stay; to remove them, list the key and drop it again";
                let warning = (name.to_owned(), Diagnostic::new(Reason::NoEffect, detail));
                outcomes.warnings.extend((spec.deletion_policy == DeletionPolicy::Revert).then_some(warning));
            }
            None => {
                let fragments = routes.fragments(name, stored.record());
                let released = release(name, &stored, spec.deletion_policy, settings, &fragments);
                outcomes.keys.insert(name.into(), released);
            }
        }
    }

    let limit = Room { value: MAX_DATA_BYTES, ledger: MAX_ANNOTATION_BYTES };
    let plan = |key: &Key<'_>, room| target.plan(key, room);
    let mut planned: Vec<_> = keys.iter().map(|key| plan(key, limit)).collect();
    quota::enforce(&spec.per_namespace, &mut keys, &mut planned, |key| plan(key, limit));
    let (keys, mut planned) = limit_keys(keys, planned, retained, &mut outcomes);
    let room = limit.minus(target.taken_by_others(&keys, &outcomes));
    let items = || spec.data.iter().filter(|(item, _)| readers.contains_key(item.as_str()));
    // A key that is held keeps its room, and a fragment that finds no room can leave its key short of sources.
    let hold_short = |planned: &mut [Outcome]| {
        let wanted = items().map(|(item, settings)| hold_if_short(&keys, planned, item, settings.min_sources, limit));
        wanted.fold(false, |any, held| any | held)
    };
    hold_short(&mut planned);
    while share_room(&keys, &mut planned, room, plan) && hold_short(&mut planned) {}

    for (item, settings) in items().filter(|(item, _)| keys.iter().all(|key| key.item() != *item)) {
        let broken = readers[item.as_str()].as_ref().err().cloned();
        let problems = broken.into_iter().chain(shortage(settings.min_sources, std::iter::empty()));
        outcomes.problems.extend(problems.map(|problem| (item.clone(), problem)));
    }
    outcomes.warnings.extend(keys.iter().zip(&planned).filter_map(|(key, outcome)| target.twin(key, outcome)));
    outcomes.keys.extend(keys.iter().map(|key| key.name.to_owned()).zip(planned));

    // An unreadable object that has nothing in any key is still reported.
    let reported: BTreeSet<_> =
        outcomes.keys.values().flat_map(|outcome| &outcome.verdicts).map(|verdict| &verdict.object).collect();
    let unreported = routes.unreadable.iter().filter(|fragment| !reported.contains(&fragment.member.id));
    let verdicts: Vec<_> = unreported
        .map(|fragment| fragment.verdict(&fragment.key, State::Rejected, fragment.content.clear().err().cloned()))
        .collect();
    outcomes.verdicts.extend(verdicts);
    outcomes
}

/// Leaves out the new keys that would be more than [`MAX_KEYS`]. Those that the spec names go before a pattern's.
fn limit_keys<'a>(
    keys: Vec<Key<'a>>,
    planned: Vec<Outcome>,
    retained: usize,
    outcomes: &mut Outcomes,
) -> (Vec<Key<'a>>, Vec<Outcome>) {
    let managed = keys.iter().zip(&planned).filter(|(_, outcome)| outcome.is_managed()).map(|(key, _)| key);
    let (old, mut new): (Vec<_>, Vec<_>) = managed.partition(|key| key.stored.may_be_ours());
    new.sort_by_key(|key| key.pattern.is_some());
    let taken = old.len() + retained + outcomes.keys.values().filter(|outcome| outcome.is_managed()).count();

    let problem = Diagnostic::new(Reason::TooLarge, format_args!("the target already has {MAX_KEYS} managed keys"));
    let mut refused = BTreeSet::new();
    for key in new.into_iter().skip(MAX_KEYS.saturating_sub(taken)) {
        refused.insert(key.name);
        let verdicts = key.fragments.iter().map(|each| each.verdict(key.name, State::Rejected, Some(problem.clone())));
        outcomes.verdicts.extend(verdicts);
        outcomes.problems.extend(key.pattern.is_none().then(|| (key.name.to_owned(), problem.clone())));
    }
    keys.into_iter().zip(planned).filter(|(key, _)| !refused.contains(key.name)).unzip()
}

/// Why an item of `spec.data` can be no key and match none.
pub fn invalid_key(item: &str) -> Option<Diagnostic> {
    let detail = "Kubernetes would refuse this key: use letters, digits, `-`, `_` and `.`";
    (!name::is_valid_key(&item.replace('*', "x"))).then(|| Diagnostic::new(Reason::InvalidSettings, detail))
}

/// Holds the keys of one item of `spec.data`, if too few objects would be in them. Says whether it held any.
fn hold_if_short(keys: &[Key<'_>], planned: &mut [Outcome], item: &str, wanted: u32, room: Room) -> bool {
    let group = keys.iter().zip(&*planned).filter(|(key, _)| wanted > 0 && key.item() == item);
    let Some(shortage) = shortage(wanted, group.map(|(_, outcome)| outcome)) else { return false };
    let flowing = keys.iter().zip(planned).filter(|(key, outcome)| key.item() == item && !outcome.is_held());
    let hold = |(key, outcome): (&Key<'_>, &mut Outcome)| {
        *outcome = key.plan(room, Some(shortage.clone()));
        outcome.is_held()
    };
    flowing.map(hold).fold(false, |any, held| any | held)
}

fn shortage<'a>(wanted: u32, group: impl Iterator<Item = &'a Outcome>) -> Option<Diagnostic> {
    let found = group.flat_map(|outcome| &outcome.contributors).collect::<BTreeSet<_>>().len();
    (found < wanted as usize).then(|| {
        Diagnostic::new(Reason::MinSources, format_args!("minSources is {wanted}, and {found} would be merged"))
    })
}

/// Keys that shrink give up their room first. The others then grow in order, each into what is left. Says whether
/// the room was short.
fn share_room(keys: &[Key<'_>], planned: &mut [Outcome], room: Room, plan: impl Fn(&Key<'_>, Room) -> Outcome) -> bool {
    let sizes: Vec<_> = keys.iter().zip(&*planned).map(|(key, outcome)| outcome.size(key.name)).collect();
    let reserve = Room { value: keys.first().map_or(0, |key| key.stored.reserved), ledger: 0 };
    if sizes.iter().copied().fold(reserve, Room::plus).fits(room) {
        return false;
    }
    let size_now = |(key, wanted): (&Key<'_>, &Room)| {
        Some(Outcome::untouched(&key.stored).size(key.name)).filter(|now| !wanted.fits(*now))
    };
    let before_growth: Vec<_> = keys.iter().zip(&sizes).map(size_now).collect();
    let mut used =
        before_growth.iter().zip(&sizes).map(|(now, wanted)| now.unwrap_or(*wanted)).fold(Room::default(), Room::plus);
    for ((key, outcome), now) in keys.iter().zip(planned).zip(before_growth) {
        let Some(now) = now else { continue };
        let left = room.minus(used).plus(now);
        if !outcome.is_held() && !outcome.size(key.name).plus(reserve).fits(left) {
            *outcome = plan(key, left);
        }
        used = used.minus(now).plus(outcome.size(key.name));
    }
    true
}

impl<'a> StoredTarget<'a> {
    /// Every key that is managed, or was. An item of `spec.data` that cannot be a key is reported.
    fn keys(&self, routes: &'a Routes<'_>, outcomes: &mut Outcomes) -> BTreeSet<&'a str> {
        let mut keys: BTreeSet<&str> =
            self.status.iter().flat_map(|status| status.data.keys()).map(String::as_str).collect();
        keys.extend(self.ledger.iter().flat_map(|ledger| ledger.keys.keys()).map(String::as_str));
        for item in self.snapshot.merge_target.spec.data.keys() {
            if let Some(problem) = invalid_key(item) {
                outcomes.problems.push((shorten(item, 100).escape_default().to_string(), problem));
            } else if !name::is_pattern(item) {
                keys.insert(item);
            }
        }
        keys.extend(routes.keys.keys().map(String::as_str));
        keys.retain(|key| name::is_valid_key(key));
        keys
    }

    fn plan(&self, key: &Key<'_>, room: Room) -> Outcome {
        let feeds = || self.snapshot.feeds.iter().filter(|feed| feed.names(key.name));
        let has_sources =
            key.stored.record().is_some_and(|record| record.owners.iter().any(|owned| owned.owner.is_source()));
        let is_found = key.stored.status.is_none_or(|status| status.awaiting_merge_source);
        let awaits = has_sources && is_found && feeds().next().is_none();
        let waiting = awaits.then(|| {
            Diagnostic::new(
                Reason::NoMergeSource,
                "the target has entries from before, and no MergeSource names this key",
            )
        });
        let mut outcome = key.plan(room, waiting.or_else(|| feeds().find_map(crate::select::Feed::uncertainty)));
        if let Some(report) = &mut outcome.report {
            report.status.awaiting_merge_source = awaits;
        }
        outcome
    }

    /// A warning if we create a key beside a nearly equal one of another writer's, which is probably the one meant.
    fn twin(&self, key: &Key<'_>, outcome: &Outcome) -> Option<(String, Diagnostic)> {
        outcome.report.as_ref().filter(|report| key.pattern.is_none() && report.status.is_created())?;
        let is_twin =
            |own: &&String| name::is_near(own, key.name) && self.snapshot.merge_target.settings(own).is_none();
        let twin = self.snapshot.live.object()?.data.keys().find(is_twin)?;
        let detail = format_args!("the target has the nearly equal key {twin:?}, into which nothing is merged");
        Some((key.name.to_owned(), Diagnostic::new(Reason::NoEffect, detail)))
    }

    /// The room that all but `keys` take up.
    fn taken_by_others(&self, keys: &[Key<'_>], released: &Outcomes) -> Room {
        let planned: BTreeSet<_> =
            keys.iter().map(|key| key.name).chain(released.keys.keys().map(String::as_str)).collect();
        let data = self.snapshot.live.object().into_iter().flat_map(|live| live.data.keys());
        let listed = self.ledger.into_iter().flat_map(|ledger| ledger.keys.keys());
        let others: BTreeSet<_> = data.chain(listed).filter(|key| !planned.contains(key.as_str())).collect();
        let sizes = others.into_iter().map(|key| Outcome::untouched(&self.key(key)).size(key));
        let overhead = metadata::overhead(self.snapshot);
        sizes.chain(released.keys.iter().map(|(key, outcome)| outcome.size(key))).fold(overhead, Room::plus)
    }
}
