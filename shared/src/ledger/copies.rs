//! Finds the entry of a live value that each fingerprint of a record stands for, even among equal entries.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Order, Owner, OwnerEntries, Salt, fingerprints};
use crate::format::{Digest, Entry, Tally};

/// One entry that was written. Several owners' fingerprints may share it.
struct Written {
    digest: Digest,
    is_base: bool,
    /// Its index in the live value.
    found: Option<usize>,
}

/// For each fingerprint, in the order of the record, its index in `live`.
pub fn locate(live: &[Entry], owners: &[OwnerEntries], order: &Order, salt: Salt) -> Vec<Option<usize>> {
    without_copies(live, owners, salt).unwrap_or_else(|| among_copies(live, owners, order, salt))
}

/// The usual case: no entry is twice in the value, and none of those is twice in the record.
fn without_copies(live: &[Entry], owners: &[OwnerEntries], salt: Salt) -> Option<Vec<Option<usize>>> {
    let mut places: HashMap<_, _> =
        live.iter().enumerate().map(|(index, entry)| (salt.on(entry.digest), Some(index))).collect();
    if places.len() < live.len() {
        return None;
    }
    let mut found = Vec::new();
    for (_, fingerprint) in fingerprints(owners) {
        found.push(match places.get_mut(&fingerprint.digest) {
            Some(place) => Some(place.take()?),
            None => None,
        });
    }
    Some(found)
}

fn among_copies(live: &[Entry], owners: &[OwnerEntries], order: &Order, salt: Salt) -> Vec<Option<usize>> {
    let mut copies: HashMap<Digest, Vec<usize>> = HashMap::default();
    for (index, entry) in live.iter().enumerate() {
        copies.entry(salt.on(entry.digest)).or_default().push(index);
    }
    let can_repeat = |digest| copies.get(&digest).is_some_and(|copies| live[copies[0]].can_repeat());
    let writers = writers(owners, can_repeat);
    let mut written: Vec<_> = (fingerprints(owners).zip(&writers).enumerate())
        .map(|(rank, ((owner, fingerprint), writer))| {
            (rank == *writer).then_some(Written {
                digest: fingerprint.digest,
                is_base: owner == Owner::Base,
                found: None,
            })
        })
        .collect();

    let mut in_order: Vec<_> = written.iter_mut().flatten().collect();
    as_remembered(&mut in_order, &mut copies, order);
    pair_up(&mut in_order, &mut copies);
    if in_order.iter().any(|each| each.found.is_none() && copies.get(&each.digest).is_some_and(|left| !left.is_empty()))
    {
        choose(&mut in_order, &mut copies, live);
    }
    writers.iter().map(|writer| written[*writer].as_ref()?.found).collect()
}

/// For each fingerprint, the rank of the fingerprint whose entry was written for it.
///
/// `init` and `footer` are written in full, and a source's n-th copy of an entry only if nobody else had an n-th.
fn writers(owners: &[OwnerEntries], can_repeat: impl Fn(Digest) -> bool) -> Vec<usize> {
    let ranked = || fingerprints(owners).enumerate();
    let mut writers: Vec<_> = ranked().map(|(rank, _)| rank).collect();
    let mut written: HashMap<(Digest, u32), usize> = HashMap::default();
    let mut own = Tally::default();
    for end in [Owner::Footer, Owner::Init] {
        for (rank, (_, fingerprint)) in ranked().filter(|(_, (owner, _))| *owner == end) {
            let copy = if can_repeat(fingerprint.digest) { own.add(fingerprint.digest) } else { 0 };
            writers[rank] = *written.entry((fingerprint.digest, copy)).or_insert(rank);
        }
    }
    let mut last = None;
    for (rank, (owner, fingerprint)) in ranked().filter(|(_, (owner, _))| owner.is_source()) {
        if last.replace(owner) != Some(owner) {
            own = Tally::default();
        }
        writers[rank] = *written.entry((fingerprint.digest, own.add(fingerprint.digest))).or_insert(rank);
    }
    writers
}

/// While an entry has as many copies as were written, the record knows which of them are the base's.
fn as_remembered(written: &mut [&mut Written], copies: &mut HashMap<Digest, Vec<usize>>, order: &Order) {
    let mut known = HashMap::<_, Vec<usize>>::default();
    for (digest, are_base) in &order.copies {
        if copies.get(digest).is_some_and(|indices| indices.len() == are_base.len()) {
            for (index, is_base) in copies.remove(digest).into_iter().flatten().zip(are_base) {
                known.entry((*digest, *is_base)).or_default().push(index);
            }
        }
    }
    // From the end, since under `Keep` only the base's last entries are listed.
    for each in written.iter_mut().rev() {
        each.found = known.get_mut(&(each.digest, each.is_base)).and_then(Vec::pop);
    }
}

/// Where no other writer has added a copy, the copies pair up in order. If some are gone, ours count as gone first.
fn pair_up(written: &mut [&mut Written], copies: &mut HashMap<Digest, Vec<usize>>) {
    let mut wanted = Tally::default();
    let mut of_base = Tally::default();
    for each in written.iter() {
        wanted.add(each.digest);
        if each.is_base {
            of_base.add(each.digest);
        }
    }
    let mut taken = Tally::default();
    let mut ours = Tally::default();
    for each in written.iter_mut() {
        let Some(copies) = copies.get(&each.digest).filter(|found| found.len() <= wanted.get(each.digest) as usize)
        else {
            continue;
        };
        if each.is_base || ((ours.add(each.digest) + of_base.get(each.digest)) as usize) < copies.len() {
            each.found = copies.get(taken.add(each.digest) as usize).copied();
        }
    }
    copies.retain(|digest, _| taken.get(*digest) == 0);
}

/// Among too many copies, an entry is the one beside its neighbour. Failing that, the base's is the first and ours the
/// last, as they were written. Taking another would change the order of what is left.
fn choose(written: &mut [&mut Written], copies: &mut HashMap<Digest, Vec<usize>>, live: &[Entry]) {
    let mut free: HashMap<_, BTreeSet<_>> =
        copies.drain().map(|(digest, copies)| (digest, copies.into_iter().collect())).collect();
    let mut follow = |entries: &mut dyn Iterator<Item = &mut Written>, step: isize| {
        let mut neighbours = HashMap::default();
        for each in entries {
            if let (None, Some(free)) = (each.found, free.get_mut(&each.digest)) {
                let list = free.first().and_then(|index| live[*index].sequence());
                let beside = neighbours.get(&list).and_then(|index: &usize| index.checked_add_signed(step));
                each.found = beside.and_then(|index| free.take(&index));
            }
            if let Some(index) = each.found {
                neighbours.insert(live[index].sequence(), index);
            }
        }
    };
    follow(&mut written.iter_mut().map(|each| &mut **each), 1);
    follow(&mut written.iter_mut().rev().map(|each| &mut **each), -1);
    for each in written.iter_mut().filter(|each| each.found.is_none() && each.is_base) {
        each.found = free.get_mut(&each.digest).and_then(BTreeSet::pop_first);
    }
    for each in written.iter_mut().rev().filter(|each| each.found.is_none()) {
        each.found = free.get_mut(&each.digest).and_then(BTreeSet::pop_last);
    }
}
