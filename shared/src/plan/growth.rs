//! What each fragment of a key counts towards a quota, and whether it grows.

use std::cell::LazyCell;

use foldhash::HashMap;

use super::{
    Usage, Verdict,
    key::{Given, Inputs},
    outcome::Growth,
    usage::excess,
};
use crate::{
    api::{Diagnostic, Reason, Value},
    format::{Digest, Entry, Tally, differ},
    ledger::{Owner, OwnerEntries},
    plan::admit::{Contributor, Winners},
};

impl Inputs<'_> {
    /// What entries count when their own text is not known.
    pub fn usage(&self, entries: &[Entry]) -> Usage {
        let format = &self.reader.format;
        Usage::of(entries.len(), || {
            let root = if format.is_tree() { format.subject(&Vec::from_iter(entries)) } else { None };
            let Some((nodes, bytes)) = root.map(|root| root.extent(0)) else { return self.length(entries) };
            // Without the quotes of keys and the spelling of nulls, which others' entries decide.
            let nulls: usize = entries.iter().filter(|entry| entry.is_vacancy()).map(Entry::weight).sum();
            nodes + bytes.saturating_sub(nulls)
        })
    }

    fn length(&self, entries: &[Entry]) -> usize {
        if entries.is_empty() { 0 } else { self.reader.format.join(entries, None).len() }
    }

    /// Finds the fragments that grow, and adds to each verdict's usage what the target has beyond the fragment's text.
    pub fn meter(
        &self,
        placed: &[(&Entry, Contributor)],
        value: &Value,
        winners: &Winners<'_>,
        verdicts: &mut [Verdict],
    ) -> Vec<Growth> {
        if !self.key.is_metered {
            return Vec::new();
        }
        let owners = self.ownership.record.iter().flat_map(|record| &record.owners);
        let owners: HashMap<_, _> = owners.map(|owned| (owned.owner, owned)).collect();
        let written = LazyCell::new(|| by_source(placed));
        let format = &self.reader.format;
        let read_back = LazyCell::new(|| format.split(value).unwrap_or_default().entries);
        let in_target = LazyCell::new(|| by_digest(&read_back));
        let mut growths = Vec::new();
        for (index, (given, verdict)) in self.given.iter().zip(verdicts).enumerate() {
            let (owner, next) = (given.fragment.owner, winners.visible(&given.contribution.ours));
            let reason = verdict.problem.as_ref().map(|problem| problem.reason);
            let is_unchanged =
                self.last_size(owner) == Some(given.check_result.counted) && !differ(self.ownership.of(owner), &next);
            if is_unchanged
                || given.check_result.problem.is_some()
                || given.fragment.is_frozen()
                || self.key.over_quota.contains_key(&index)
            {
                continue;
            }
            let own = written.get(&index).map_or(&[][..], Vec::as_slice);
            if reason.is_none() {
                verdict.usage.bytes += self.padding(own, &in_target);
            }
            let padding = self.padding(own, &by_digest(self.ownership.last(owner)));
            let wanted = Usage::of(given.contribution.ours.len(), || given.check_result.counted + padding);
            if let Some(grows) = self.grows(given, &next, padding, owners.get(&owner).copied()) {
                let (had, is_due) =
                    (self.usage(self.ownership.last(owner)), matches!(reason, None | Some(Reason::TooLarge)));
                growths.push(Growth { index, had, wanted, grows, is_due });
            }
        }
        growths
    }

    /// Why a fragment is past the quota whatever else its namespace has, so that no value need be written with it.
    pub fn excess_alone(&self, given: &Given<'_>) -> Option<Diagnostic> {
        let (fragment, next) = (given.fragment, &given.contribution.ours);
        let (quota, namespace) = (&fragment.merge_target.spec.per_namespace, &fragment.member.id.name.namespace);
        if !self.key.is_metered || !quota.limits(namespace) || fragment.is_frozen() {
            return None;
        }
        let usage = Usage::of(next.len(), || given.check_result.counted);
        excess(quota, namespace, usage, [true; 3])?;
        // What is overridden is no growth, and only admission shows what is.
        if next.iter().any(|entry| entry.layer.is_some()) {
            return None;
        }
        let owned =
            self.ownership.record.iter().flat_map(|record| &record.owners).rfind(|it| it.owner == fragment.owner);
        excess(quota, namespace, usage, self.grows(given, next, 0, owned)?)
    }

    /// The bytes that a source counted when it was last accepted.
    pub fn last_size(&self, owner: Owner) -> Option<usize> {
        self.ownership.record?.sizes.get(&owner).copied()
    }

    /// Whether a fragment grows in bytes, in entries, and from nothing. None if it does in none of them.
    fn grows(
        &self,
        given: &Given<'_>,
        next: &[Entry],
        padding: usize,
        owned: Option<&OwnerEntries>,
    ) -> Option<[bool; 3]> {
        let (owner, salt) = (given.fragment.owner, self.key.stored.salt);
        let last = self.ownership.last(owner);
        let mut listed = Tally::default();
        for fingerprint in owned.iter().flat_map(|owned| &owned.fingerprints) {
            listed.add(fingerprint.digest);
        }
        // Another writer may have removed what the ledger lists, and to put that back is no growth.
        if next.iter().all(|entry| entry.copy < listed.get(salt.on(entry.digest))) {
            let is_longer = match self.last_size(owner) {
                Some(size) if given.check_result.counted + padding <= size => false,
                Some(_) => self.length(next) + padding > self.length(last),
                None => !self.ownership.damaged && self.length(next) + padding > self.length(last),
            };
            return is_longer.then_some([true, false, false]);
        }
        let is_longer = last.is_empty() || self.length(next) + padding > self.length(last);
        let grows = [is_longer, next.len() > last.len(), last.is_empty()];
        grows.contains(&true).then_some(grows)
    }

    /// How much longer `entries` are in `spellings`. An entry that stays keeps the spelling that the target has.
    fn padding(&self, entries: &[Entry], spellings: &HashMap<Digest, &Entry>) -> usize {
        if !self.reader.format.is_tree() {
            return 0;
        }
        let respell = |entry: &Entry| spellings.get(&entry.digest).copied().unwrap_or(entry).clone();
        self.length(&entries.iter().map(respell).collect::<Vec<_>>()).saturating_sub(self.length(entries))
    }
}

fn by_digest(entries: &[Entry]) -> HashMap<Digest, &Entry> {
    entries.iter().filter(|entry| !entry.latent).map(|entry| (entry.digest, entry)).collect()
}

/// The entries that are written for each source, by its index.
fn by_source(placed: &[(&Entry, Contributor)]) -> HashMap<usize, Vec<Entry>> {
    let mut sources = HashMap::<_, Vec<_>>::default();
    for (entry, contributor) in placed {
        if let Contributor::Source(index) = contributor {
            sources.entry(*index).or_default().push((*entry).clone());
        }
    }
    sources
}
