//! Which revisions to drop. The busiest team loses its revisions first, so that it cannot push out those of others.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use crate::{
    api::{Change, MergeRevisionSpec, json::stored_size},
    format::{Digest, Hasher},
};

/// The limits for all revisions of one MergeTarget, and for one of them. etcd takes an object of 1.5 MiB.
const MAX_BYTES: usize = 4 << 20;
const MAX_REVISION_BYTES: usize = 1400 << 10;
/// The names of a change's fields, its counts and its digests.
const CHANGE_BYTES: usize = 170;

/// What there is to know of one MergeTarget's revisions in order to prune them.
#[derive(Clone, Default)]
pub struct Index(BTreeMap<u32, Summary>);

#[derive(Clone)]
struct Summary {
    name: String,
    /// Digests of the namespaces that it is about, and of their sources.
    teams: Digest,
    sources: Digest,
    /// The bytes of entries, by namespace. A base and the settings have the empty one.
    contents: BTreeMap<String, usize>,
    bytes: usize,
}

/// One step of pruning. Each names a MergeRevision.
#[derive(Debug, PartialEq)]
pub enum Cut {
    Delete(u32, String),
    /// Keep it, without the entries of this namespace.
    Strip(String, String),
}

fn namespace(change: &Change) -> &str {
    change.source.split('/').next().unwrap_or_default()
}

impl Summary {
    fn of(name: &str, revision: &MergeRevisionSpec) -> Self {
        let mut contents = BTreeMap::<String, usize>::new();
        let mut bytes = 0;
        for change in &revision.changes {
            let content: usize = change.before.iter().chain(&change.after).map(|text| stored_size(text)).sum();
            *contents.entry(namespace(change).into()).or_default() += content;
            let names =
                [&change.key, &change.source, &change.merge_source, &change.manager].map(|name| stored_size(name));
            bytes += content + CHANGE_BYTES + names.iter().sum::<usize>();
        }
        let digest = |mut names: Vec<&str>| {
            names.sort_unstable();
            names.dedup();
            names.iter().fold(&mut Hasher::new("group"), Hasher::add).finish()
        };
        let teams = digest(revision.changes.iter().map(namespace).collect());
        let sources = digest(revision.changes.iter().map(Change::who).collect());
        contents.retain(|_, bytes| *bytes > 0);
        Self { name: name.into(), teams, sources, contents, bytes }
    }
}

impl Index {
    pub fn add(&mut self, name: &str, revision: &MergeRevisionSpec) {
        self.0.insert(revision.revision, Summary::of(name, revision));
    }

    pub fn remove(&mut self, revision: u32) {
        self.0.remove(&revision);
    }

    /// The next step, while there are more than `limit` revisions or too many bytes.
    pub fn next_cut(&self, limit: usize) -> Option<Cut> {
        // The newest revision is only cut under a limit of zero, and then last.
        let count = if limit == 0 && self.0.len() == 1 { 1 } else { self.0.len().saturating_sub(1) };
        let candidates = || self.0.iter().take(count);
        let has_too_many = self.0.len() > limit;
        if !has_too_many {
            let total: usize = self.0.values().map(|summary| summary.bytes).sum();
            if total <= MAX_BYTES {
                return None;
            }
            let mut shares = BTreeMap::<_, usize>::new();
            for (namespace, bytes) in candidates().flat_map(|(_, summary)| &summary.contents) {
                *shares.entry(namespace).or_default() += bytes;
            }
            // Stripping only helps while most of the bytes are entries.
            let contents: usize = self.0.values().flat_map(|summary| summary.contents.values()).sum();
            if total - contents < MAX_BYTES / 2
                && let Some((namespace, _)) = shares.into_iter().max_by_key(|(_, bytes)| *bytes)
            {
                let (_, oldest) = candidates().find(|(_, summary)| summary.contents.contains_key(namespace))?;
                return Some(Cut::Strip(oldest.name.clone(), namespace.clone()));
            }
        }
        // Delete the oldest revision of the busiest sources, in the busiest namespaces.
        let mut teams = HashMap::<_, usize>::new();
        let mut sources = HashMap::<_, usize>::new();
        for summary in self.0.values() {
            let weight = if has_too_many { 1 } else { summary.bytes };
            *teams.entry(summary.teams).or_default() += weight;
            *sources.entry(summary.sources).or_default() += weight;
        }
        let (number, summary) =
            candidates().min_by_key(|(_, summary)| Reverse((teams[&summary.teams], sources[&summary.sources])))?;
        Some(Cut::Delete(*number, summary.name.clone()))
    }
}

/// Drops one namespace's entries from a revision. Its names and counts stay.
pub fn strip(revision: &mut MergeRevisionSpec, whose: &str) {
    for change in revision.changes.iter_mut().filter(|change| namespace(change) == whose) {
        change.before = None;
        change.after = None;
    }
}

/// Makes a revision small enough to store. What there was before matters most, since an undo needs it.
pub fn fit(revision: &mut MergeRevisionSpec) {
    // A text that has no room by itself must not take the smaller ones with it.
    for text in revision.changes.iter_mut().flat_map(|change| [&mut change.before, &mut change.after]) {
        text.take_if(|text| stored_size(text) > MAX_REVISION_BYTES);
    }
    let mut summary = Summary::of("", revision);
    let mut largest = Vec::from_iter(std::mem::take(&mut summary.contents));
    largest.sort_by_key(|(_, bytes)| Reverse(*bytes));
    let mut excess = summary.bytes.saturating_sub(MAX_REVISION_BYTES);
    for is_before in [false, true] {
        for (whose, _) in &largest {
            let changes = revision.changes.iter_mut().filter(|change| namespace(change) == whose);
            for text in changes.map(|change| if is_before { &mut change.before } else { &mut change.after }) {
                let dropped = text.take_if(|text| excess > 0 && !text.is_empty());
                excess = excess.saturating_sub(dropped.as_deref().map_or(0, stored_size));
            }
            if excess == 0 {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn revision(number: u32, sources: &[(&str, usize)]) -> MergeRevisionSpec {
        let change = |(source, bytes): &(&str, usize)| {
            let text = Some("x".repeat(*bytes));
            Change { source: (*source).into(), before: text.clone(), after: text, ..Change::default() }
        };
        MergeRevisionSpec {
            revision: number,
            changes: sources.iter().map(change).collect(),
            ..MergeRevisionSpec::default()
        }
    }

    /// Records and prunes as the controller does.
    fn kept(limit: usize, revisions: impl IntoIterator<Item = MergeRevisionSpec>) -> BTreeMap<u32, MergeRevisionSpec> {
        let (mut index, mut kept) = (Index::default(), BTreeMap::new());
        for mut revision in revisions {
            fit(&mut revision);
            index.add(&revision.revision.to_string(), &revision);
            kept.insert(revision.revision, revision);
            while let Some(cut) = index.next_cut(limit) {
                match cut {
                    Cut::Delete(number, _) => drop((index.remove(number), kept.remove(&number))),
                    Cut::Strip(name, namespace) => {
                        let revision = kept.get_mut(&name.parse().unwrap()).unwrap();
                        strip(revision, &namespace);
                        index.add(&name, revision);
                    }
                }
            }
        }
        kept
    }

    #[test]
    fn a_team_with_many_sources_and_many_edits_prunes_only_its_own() {
        let quiet =
            [revision(1, &[("a/x", 9)]), revision(2, &[("a/x", 9)]), revision(3, &[("b/x", 9), ("noisy/1", 9)])];
        let noisy = (4..100).map(|number| revision(number, &[(&format!("noisy/{number}"), 9)]));
        assert_eq!(kept(6, quiet.into_iter().chain(noisy)).into_keys().collect::<Vec<_>>(), [1, 2, 3, 97, 98, 99]);
    }

    #[test]
    fn large_edits_that_share_revisions_with_small_ones_lose_their_own_entries() {
        let kept = kept(50, (1..20).map(|number| revision(number, &[("a/x", 9), ("large/x", 900 << 10)])));
        assert!(
            kept.values().map(|revision| serde_json::to_string(revision).unwrap().len()).sum::<usize>() <= MAX_BYTES
        );
        assert!(kept.len() == 19 && kept.values().all(|revision| revision.changes[0].before.is_some()));
        assert!(kept[&1].changes[1].before.is_none() && kept[&19].changes[1].before.is_some());
    }

    #[test]
    fn a_limit_of_zero_keeps_none_and_a_limit_of_one_the_newest() {
        let revisions = || (1..4).map(|number| revision(number, &[("a/x", 9)]));
        assert!(kept(0, revisions()).is_empty() && kept(1, revisions()).into_keys().eq([3]));
    }
}
