//! Compares each source's entries before and after a write: what changes, and what leaves the target.

use std::collections::BTreeSet;

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};

use crate::{
    format::{Entry, Format},
    ledger::{Ledger, Owner, OwnerEntries, Record},
    plan::{
        LeavingSource, SourceChange,
        outcome::Outcomes,
        output::changes::{SourceEntries, SourceEntry, number, total_digest},
        prepare::PreparedKey,
        render::Rendered,
        route::Fragment,
        stored::{Ownership, StoredKey, StoredTarget},
    },
};

/// The fragments that would lose all their entries. This goes by the ledger, and not by earlier verdicts, because a
/// held key has the entries of sources that no plan lists.
pub fn departures(target: &StoredTarget<'_>, outcomes: &Outcomes) -> BTreeSet<LeavingSource> {
    let mut departures = BTreeSet::new();
    for (key, outcome) in outcomes {
        let stored = target.key(key);
        if let Some(record) = stored.current_record() {
            let staying: HashSet<_> =
                outcome.record().into_iter().flat_map(Record::sources).map(|owned| owned.owner).collect();
            for owned in record.sources().filter(|owned| !staying.contains(&owned.owner)) {
                departures.insert(LeavingSource { key: key.clone(), owner: Some(owned.owner), entry: None });
            }
        } else if stored.may_be_ours() && !outcome.is_held() {
            departures.insert(LeavingSource { key: key.clone(), owner: None, entry: None });
        }
    }
    departures
}

/// The sources' entries that no owner has any more. One that moves between the objects of two watches can be seen to
/// leave before it is seen to arrive. With one watch it cannot, and none is listed.
pub fn leaving_entries(target: &StoredTarget<'_>, outcomes: &Outcomes) -> BTreeSet<LeavingSource> {
    let has_several_watches = target.snapshot.has_several_watches();
    let mut leaving_entries = BTreeSet::new();
    for (key, outcome) in outcomes {
        let Some(record) = target.key(key).record() else { continue };
        if record.is_handed_over {
            // What `adopt` has handed over seems to be revoked until the watches show the fragments that it saw.
            leaving_entries.insert(LeavingSource { key: key.clone(), owner: Some(Owner::Base), entry: None });
        } else if !has_several_watches {
            continue;
        }
        let Some(next) = outcome.record() else { continue };
        let staying: HashSet<_> = next.owners.iter().flat_map(OwnerEntries::digests).collect();
        for owned in record.sources() {
            for entry in owned.digests().filter(|entry| !staying.contains(entry)) {
                leaving_entries.insert(LeavingSource {
                    key: key.clone(),
                    owner: Some(owned.owner),
                    entry: Some(entry),
                });
            }
        }
    }
    leaving_entries
}

/// A digest of all that sources have in the target: before the write, and after it.
pub fn digests(target: &StoredTarget<'_>, outcomes: &Outcomes) -> (u64, u64) {
    let before = || target.ledger.iter().flat_map(Ledger::records);
    let planned = outcomes.iter().filter_map(|(key, outcome)| Some((key, outcome.record()?)));
    let after = before().filter(|(key, _)| !outcomes.contains_key(*key)).chain(planned);
    (total_digest(before()), total_digest(after))
}

pub fn of_merge(rendered: &Rendered<'_>) -> Vec<SourceChange> {
    let PreparedKey { key, format, ownership, inputs, .. } = rendered.prepared;
    let next = inputs.iter().zip(&rendered.decisions).map(|(input, decision)| NextFragment {
        fragment: input.fragment,
        object: input.fragment.owner.object().map_or(0, number),
        written: &decision.entries,
        given: if decision.problem.is_none() && key.stored.has_history { &input.entries } else { &decision.entries },
    });
    compare(&key.stored, format, ownership, &next.collect::<Vec<_>>())
}

pub fn of_release(stored: &StoredKey<'_>, format: &Format, ownership: &Ownership<'_>) -> Vec<SourceChange> {
    compare(stored, format, ownership, &[])
}

/// One fragment after the write.
struct NextFragment<'a> {
    fragment: &'a Fragment<'a>,
    object: u64,
    written: &'a [Entry],
    /// With the entries that are overridden or shadowed.
    given: &'a [Entry],
}

/// All that is known of one object's entries.
#[derive(Default)]
struct ObjectEntries<'a> {
    fragment: Option<&'a Fragment<'a>>,
    /// What the ledger says that it has in the target, and what the target has of that.
    listed: Vec<u64>,
    live: Vec<&'a Entry>,
    /// What the ledger says of the entries that it gives and that are not written.
    was_overridden: bool,
    was_shadowed: bool,
    written: Vec<&'a Entry>,
    given: Vec<&'a Entry>,
}

fn compare(
    stored: &StoredKey<'_>,
    format: &Format,
    ownership: &Ownership<'_>,
    next: &[NextFragment<'_>],
) -> Vec<SourceChange> {
    let digests =
        |entries: &[&Entry]| entries.iter().map(|entry| number(stored.salt.on(entry.digest))).collect::<Vec<_>>();
    let text = |entries: &[&Entry]| match entries {
        _ if stored.is_secret || !stored.has_history => None,
        [] => Some(String::new()),
        _ => format.join(entries.iter().copied(), None).text().map(str::to_owned),
    };
    let mut changes = Vec::new();
    for (object, found) in by_object(stored, ownership, next) {
        let live = digests(&found.live);
        let had = if stored.current_record().is_some() { found.listed } else { live.clone() };
        let written = digests(&found.written);
        let given = digests(&found.given);
        let was_all_written = !found.was_overridden && !found.was_shadowed;
        if had == written && written == given && was_all_written {
            continue;
        }
        // Under new settings, the same entries have other digests.
        let is_whole = live == had || (ownership.record.is_none() && !ownership.damaged);
        let is_known = is_whole && live.is_empty() == had.is_empty() && !found.was_overridden;
        changes.push(SourceChange {
            key: stored.name.into(),
            object,
            source: found.fragment.map(|fragment| (fragment.source.id.clone(), fragment.merge_source.clone())),
            is_pinned: found.fragment.is_some_and(|fragment| fragment.pin.is_some()),
            before: SourceEntries {
                given: was_all_written.then(|| had.clone()),
                written: had,
                text: if is_known { text(&found.live) } else { None },
            },
            after: SourceEntries { written, given: Some(given), text: text(&found.given) },
        });
    }
    changes
}

/// Leaves out most of the objects whose entries stay as they are.
fn by_object<'a>(
    stored: &StoredKey<'_>,
    ownership: &'a Ownership<'_>,
    next: &[NextFragment<'a>],
) -> IndexMap<u64, ObjectEntries<'a>> {
    let record = stored.current_record();
    let listed: Vec<_> = record.into_iter().flat_map(SourceEntry::all_in).collect();
    let unwritten = match record {
        Some(record) if stored.has_history => record.shadowed.as_slice(),
        _ => &[],
    };
    let unwritten: Vec<_> = unwritten.iter().filter_map(|owned| Some((number(owned.owner.object()?), owned))).collect();
    let mut touched = HashSet::default();
    if record.is_some() {
        let mut coming = Vec::new();
        for &NextFragment { object, written, .. } in next {
            coming.extend(
                written.iter().map(|entry| SourceEntry { object, entry: number(stored.salt.on(entry.digest)) }),
            );
        }
        touched = objects_between_differences(&listed, &coming);
        touched.extend(next.iter().filter(|next| next.given.len() > next.written.len()).map(|next| next.object));
        touched.extend(unwritten.iter().map(|(object, _)| *object));
    }
    let is_touched = |object: u64| record.is_none() || touched.contains(&object);

    let mut objects = IndexMap::<u64, ObjectEntries<'a>>::new();
    for next in next.iter().filter(|next| is_touched(next.object)) {
        let found = objects.entry(next.object).or_default();
        found.fragment.get_or_insert(next.fragment);
        // One text cannot have an entry together with the one that overrides it.
        if found.given.len() > found.written.len() {
            let slots: HashSet<_> = next.written.iter().map(|entry| entry.slot).collect();
            found.given.retain(|entry| entry.layer.is_none() || !slots.contains(&entry.slot));
        }
        found.written.extend(next.written);
        found.given.extend(next.given);
    }
    for listed in listed.iter().filter(|listed| is_touched(listed.object)) {
        objects.entry(listed.object).or_default().listed.push(listed.entry);
    }
    // Where one object has several fragments, they go in the record's order.
    let owners =
        record.into_iter().flat_map(Record::sources).map(|owned| owned.owner).chain(ownership.ours.keys().copied());
    let owners = owners.filter_map(|owner| Some((number(owner.object()?), owner)));
    for (object, owner) in owners.filter(|(object, _)| is_touched(*object)).collect::<IndexSet<_>>() {
        objects.entry(object).or_default().live.extend(ownership.of(owner));
    }
    if !unwritten.is_empty() {
        let base: HashSet<_> = ownership.base.iter().map(|entry| stored.salt.on(entry.digest)).collect();
        for (object, owned) in unwritten {
            let found = objects.entry(object).or_default();
            let is_shadowed = owned.digests().all(|digest| base.contains(&digest));
            found.was_shadowed |= is_shadowed;
            found.was_overridden |= !is_shadowed;
        }
    }
    objects
}

/// The objects of all that lies between the first difference and the last. Any other has the same entries on both sides.
fn objects_between_differences(before: &[SourceEntry], after: &[SourceEntry]) -> HashSet<u64> {
    let head = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    before[head..before.len() - tail].iter().chain(&after[head..after.len() - tail]).map(|entry| entry.object).collect()
}
