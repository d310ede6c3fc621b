//! The sources that a write would take out of the target.
//!
//! A source also seems to be gone when one watch lags behind another, so the controller confirms each before it writes.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::{
    outcome::{NextListing, Outcome},
    stored::StoredTarget,
};
use crate::{api::ObjectRef, format::Digest, ledger::Owner};

/// A fragment that has entries in a key, and would have none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeavingSource {
    key: String,
    /// None if no record says whose the key's entries are.
    owner: Option<Owner>,
    /// Set if only this entry of the owner's is meant.
    entry: Option<Digest>,
}

impl LeavingSource {
    /// Whether this stands for whatever `adopt` has handed over in the key.
    pub(crate) fn is_handed_over(&self) -> bool {
        self.owner == Some(Owner::Base)
    }

    /// Whether each of `leaving` is known to be of one of `objects`.
    pub fn are_of<'a>(leaving: &BTreeSet<Self>, objects: impl IntoIterator<Item = &'a ObjectRef>) -> bool {
        let known: HashSet<_> = objects.into_iter().map(Owner::object_digest).collect();
        leaving.iter().all(|it| matches!(it.owner, Some(Owner::Source { object, .. }) if known.contains(&object)))
    }
}

/// The sources' entries that no owner has any more. One that moves between the objects of two watches can be seen to
/// leave before it is seen to arrive. With one watch it cannot, and none is listed.
pub fn removals(target: &StoredTarget<'_>, outcomes: &BTreeMap<String, Outcome>) -> BTreeSet<LeavingSource> {
    let members = target.snapshot.feeds.iter().flat_map(|feed| &feed.members);
    let is_split = target.snapshot.policy.namespaces.is_some();
    let watches: HashSet<_> = members.map(|it| (it.id.kind, is_split.then_some(&it.id.name.namespace))).collect();
    // What `adopt` has handed over seems to be revoked until the watches show the fragments that it saw.
    let is_handed_over = |key: &&String| target.key(key).record().is_some_and(|record| record.is_handed_over);
    let whole = |key: &String| LeavingSource { key: key.clone(), owner: Some(Owner::Base), entry: None };
    let mut removals: BTreeSet<_> = outcomes.keys().filter(is_handed_over).map(whole).collect();
    for (key, outcome) in outcomes.iter().filter(|(key, _)| watches.len() > 1 || is_handed_over(key)) {
        let (Some(record), NextListing::Recorded(next)) = (target.key(key).record(), &outcome.listing) else {
            continue;
        };
        let staying: HashSet<_> =
            next.owners.iter().flat_map(|it| &it.fingerprints).map(|fingerprint| fingerprint.digest).collect();
        for owned in record.owners.iter().filter(|owned| owned.owner.is_source()) {
            let gone = owned.fingerprints.iter().filter(|fingerprint| !staying.contains(&fingerprint.digest));
            removals.extend(gone.map(|it| LeavingSource {
                key: key.clone(),
                owner: Some(owned.owner),
                entry: Some(it.digest),
            }));
        }
    }
    removals
}

/// This goes by the ledger, and not by earlier verdicts: a held key has the entries of sources that no plan lists.
pub fn find(target: &StoredTarget<'_>, outcomes: &BTreeMap<String, Outcome>) -> BTreeSet<LeavingSource> {
    let mut found = BTreeSet::new();
    for (key, outcome) in outcomes {
        let stored = target.key(key);
        let leaving_source = |owner| LeavingSource { key: key.clone(), owner, entry: None };
        match stored.current_record() {
            Some(record) => {
                let staying: HashSet<_> = match &outcome.listing {
                    NextListing::Recorded(next) => next.owners.iter().map(|owned| owned.owner).collect(),
                    _ => HashSet::default(),
                };
                let owners = record.owners.iter().map(|owned| owned.owner);
                let leaving = owners.filter(|owner| owner.is_source() && !staying.contains(owner));
                found.extend(leaving.map(Some).map(leaving_source));
            }
            None if stored.may_be_ours() && !outcome.is_held() => _ = found.insert(leaving_source(None)),
            None => {}
        }
    }
    found
}
