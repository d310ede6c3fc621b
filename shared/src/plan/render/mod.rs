//! Makes the next value of one key, and its record in the ledger, from what was admitted.

mod object;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
pub use object::{next_object, overhead};

use super::{
    admit::{Admission, Contributor, Decision, FixedEntries, Winners},
    concat,
    prepare::{Input, PreparedKey},
};
use crate::{
    api::Value,
    format::{Digest, Entry, Tally},
    ledger::{Fingerprint, Owner, OwnerEntries, Record},
};

/// How many entries of the base a record remembers sources to have given. They share the ledger's room.
const MAX_SHADOWED: usize = 2000;

/// The next value of a key, and what it is made of.
pub struct Rendered<'a> {
    pub prepared: &'a PreparedKey<'a>,
    pub fixed: &'a FixedEntries<'a>,
    pub admission: &'a Admission,
    pub winners: Winners<'a>,
    /// The decisions of the admission, without the entries that are overridden.
    pub decisions: Vec<Decision>,
    /// Every entry of the value, in order.
    pub placed: Vec<(&'a Entry, Contributor)>,
    /// By a fragment's index, the entries of the base that it gives too, or once gave.
    pub shadowed: BTreeMap<usize, Vec<&'a Entry>>,
    pub value: Value,
}

impl<'a> Rendered<'a> {
    pub fn new(prepared: &'a PreparedKey<'a>, fixed: &'a FixedEntries<'a>, admission: &'a Admission) -> Self {
        let admitted = admission.decisions.iter().map(|decision| &*decision.entries);
        let placed = fixed.lay_out(admitted.clone());
        let winners = fixed.winners(admitted);
        let visible =
            |decision: &Decision| Decision { entries: winners.visible(&decision.entries), ..decision.clone() };
        let decisions = admission.decisions.iter().map(visible).collect();
        let value = match fixed.value(&placed) {
            // A Secret has no `binaryData`, so bytes that are UTF-8 come back from it as text.
            Value::Binary(bytes) if prepared.key.stored.is_secret => Value::from_bytes(&bytes),
            value => value,
        };
        Self { prepared, fixed, admission, winners, decisions, placed, shadowed: shadowed(prepared), value }
    }

    pub fn changes_value(&self) -> bool {
        self.prepared.key.stored.live != Some(&self.value)
    }

    pub fn record(&self) -> Record {
        let Self { prepared, fixed, admission, winners, .. } = self;
        let fragments = &prepared.key.fragments;
        let salt = prepared.key.stored.salt;
        let mut record = record_of_owners(prepared, fixed, &self.decisions, winners);
        for (index, entries) in self.shadowed.iter().filter(|(_, entries)| !entries.is_empty()) {
            record.shadowed.push(self.record_of_shadowed(*index, entries));
        }
        for (fragment, decision) in fragments.iter().zip(&admission.decisions) {
            record
                .shadowed
                .extend(OwnerEntries::of_digests(fragment.owner, winners.slots_over(&decision.entries, salt)));
        }
        record.order = fixed.order(admission.decisions.iter().map(|decision| &*decision.entries), &self.value);
        let placed = self.placed.iter().map(|(entry, contributor)| (self.owner(*contributor), *entry));
        match concat::listed_parts(prepared.format, placed, salt) {
            Some(owners) => record.owners = owners,
            None => record.order.copies = self.copies(),
        }
        record
    }

    /// Marks the entries that the fragment at this index no longer gives, or gives while it is rejected.
    fn record_of_shadowed(&self, index: usize, entries: &[&Entry]) -> OwnerEntries {
        let PreparedKey { key, ownership, inputs, .. } = self.prepared;
        let Input { fragment, contribution, .. } = &inputs[index];
        let salt = key.stored.salt;
        let mut given = HashSet::default();
        if fragment.is_frozen() {
            let recorded = ownership.record.iter().flat_map(|record| &record.shadowed);
            let own = recorded.filter(|owned| owned.owner == fragment.owner).flat_map(|owned| &owned.fingerprints);
            given.extend(own.filter(|fingerprint| !fingerprint.is_withdrawn()).map(|fingerprint| fingerprint.digest));
        } else if self.decisions[index].problem.is_none() {
            given.extend(contribution.shadowed.iter().map(|entry| salt.on(entry.digest)));
        }
        let fingerprint =
            |digest| if given.contains(&digest) { Fingerprint::bare(digest) } else { Fingerprint::withdrawn(digest) };
        let fingerprints = entries.iter().map(|entry| fingerprint(salt.on(entry.digest))).collect();
        OwnerEntries { owner: fragment.owner, fingerprints }
    }

    /// For each entry that is both merged and in the base, whether each copy is the base's.
    fn copies(&self) -> BTreeMap<Digest, Vec<bool>> {
        let in_base = Tally::of(&self.prepared.ownership.base);
        let merged = self.placed.iter().filter(|(_, contributor)| !contributor.is_base()).map(|(entry, _)| *entry);
        let in_both = Tally::of(merged.filter(|entry| in_base.get(entry.digest) > 0 && entry.sequence().is_some()));
        let mut copies = BTreeMap::<_, Vec<_>>::new();
        for (entry, contributor) in self.placed.iter().filter(|(entry, _)| in_both.get(entry.digest) > 0) {
            copies.entry(self.prepared.key.stored.salt.on(entry.digest)).or_default().push(contributor.is_base());
        }
        copies
    }

    fn owner(&self, contributor: Contributor) -> Owner {
        match contributor {
            Contributor::Base | Contributor::Ending => Owner::Base,
            Contributor::Init => Owner::Init,
            Contributor::Source(index) => self.prepared.key.fragments[index].owner,
            Contributor::Footer => Owner::Footer,
        }
    }
}

/// A record that has each owner's entries in merge order, and nothing else yet.
pub fn record_of_owners(
    prepared: &PreparedKey<'_>,
    fixed: &FixedEntries<'_>,
    decisions: &[Decision],
    winners: &Winners<'_>,
) -> Record {
    let key = prepared.key;
    let keeps_foreign = key.keeps_foreign();
    let salt = key.stored.salt;
    // The base's ending is listed last, so that its place separates it from equal entries of ours.
    let ending = Tally::of(fixed.of(Contributor::Ending));
    let mut seen = Tally::default();
    let listed = fixed.base.iter().rev().filter(|entry| !keeps_foreign || entry.is_vacancy());
    let leading: Vec<_> = listed.filter(|entry| seen.add(entry.digest) >= ending.get(entry.digest)).collect();
    let init = fixed.of(Contributor::Init).filter(|entry| winners.over(entry).is_none());

    let mut owners = Vec::from_iter(OwnerEntries::of(Owner::Base, leading.into_iter().rev(), salt));
    owners.extend(OwnerEntries::of(Owner::Init, init, salt));
    for (fragment, decision) in key.fragments.iter().zip(decisions) {
        owners.extend(OwnerEntries::of(fragment.owner, &*decision.entries, salt));
    }
    owners.extend(OwnerEntries::of(Owner::Footer, fixed.of(Contributor::Footer), salt));
    owners.extend(OwnerEntries::of(Owner::Base, fixed.of(Contributor::Ending), salt));
    let has_adopted = key.has_adopted() && owners.iter().any(|owned| owned.owner != Owner::Base);
    let created = prepared.ownership.created;
    Record { keeps_foreign, created, has_adopted, ..Record::new(prepared.format.clone(), owners) }
}

/// The ledger remembers these, so that a source can be warned when it revokes an entry that then stays, and so that
/// the webhook can keep one that the base drops.
fn shadowed<'a>(prepared: &'a PreparedKey<'_>) -> BTreeMap<usize, Vec<&'a Entry>> {
    let PreparedKey { format, ownership, .. } = prepared;
    // The digests here are salted, as the ledger has them.
    let salt = prepared.key.stored.salt;
    let base = concat::shareable(format, &ownership.base).iter();
    let base = base.filter(|entry| entry.is_vacancy() || !entry.says_nothing());
    let base: HashMap<Digest, &Entry> = base.map(|entry| (salt.on(entry.digest), entry)).collect();
    // An empty list or map only counts while it is given.
    let has_content = |digest: &Digest| base.get(digest).is_some_and(|entry| !entry.is_vacancy());
    let mut recorded: HashMap<_, Vec<Digest>> = HashMap::default();
    for owned in ownership.record.iter().flat_map(|record| record.shadowed.iter().chain(&record.owners)) {
        for digest in owned.digests().filter(has_content) {
            recorded.entry(owned.owner).or_default().push(digest);
        }
    }

    let mut shadowed = BTreeMap::new();
    let mut room = MAX_SHADOWED;
    for (index, input) in prepared.inputs.iter().enumerate() {
        let mut digests = recorded.remove(&input.fragment.owner).unwrap_or_default();
        let salted = |entry: &Entry| salt.on(entry.digest);
        digests.extend(input.contribution.shadowed.iter().map(salted).filter(|digest| base.contains_key(digest)));
        digests.extend(ownership.of(input.fragment.owner).iter().map(salted).filter(has_content));
        if digests.is_empty() {
            continue;
        }
        digests.sort_unstable();
        digests.dedup();
        let own = Tally::of(input.contribution.ours.iter());
        let entries = digests.iter().map(|digest| base[digest]).filter(|entry| own.get(entry.digest) == 0);
        let entries: Vec<_> = entries.take(room).collect();
        room -= entries.len();
        shadowed.insert(index, entries);
    }
    shadowed
}
