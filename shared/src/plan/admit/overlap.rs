//! Which entries of `init` and `footer` the base has already, so that they are not written a second time.
//!
//! In a list where an entry can repeat, such as lines or arguments, `init` and `footer` are each written in full or not
//! at all. Elsewhere each entry is shadowed by itself. The base keeps its order either way.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::format::{Body, Digest, Entry, Tally};

#[derive(Clone, Copy)]
pub struct InitOrFooter<'a> {
    pub given: &'a [Entry],
    /// Its entries in the live value, which stay its own whatever the base has gained since.
    pub had: &'a [Entry],
}

pub struct BaseOverlap {
    /// For each entry of `init`, whether the base shadows it.
    pub init: Vec<bool>,
    /// The same for `footer`.
    pub footer: Vec<bool>,
    /// For each list, the indices of the base's last entries if they shadow the footer, and so follow the fragments.
    pub endings: HashMap<Digest, VecDeque<usize>>,
}

/// The items of one list, without blank lines.
#[derive(Default)]
struct List {
    indices: Vec<usize>,
    digests: Vec<Digest>,
}

fn lists(entries: &[Entry]) -> HashMap<Digest, List> {
    let mut lists = HashMap::<_, List>::default();
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.is_blank()) {
        if let Some(id) = entry.sequence() {
            let list = lists.entry(id).or_default();
            list.indices.push(index);
            list.digests.push(entry.digest);
        }
    }
    lists
}

impl BaseOverlap {
    pub fn find(base: &[Entry], init: InitOrFooter<'_>, footer: InitOrFooter<'_>) -> Self {
        let in_base = Tally::of(base);
        let had_init = Tally::of(init.had);
        let had_footer = Tally::of(footer.had);
        let is_shadowed = |entry: &Entry, had: &Tally| {
            !entry.can_repeat() && in_base.get(entry.digest) > 0 && had.get(entry.digest) == 0
        };
        let mut overlap = Self {
            init: init.given.iter().map(|entry| is_shadowed(entry, &had_init)).collect(),
            footer: footer.given.iter().map(|entry| is_shadowed(entry, &had_footer)).collect(),
            endings: HashMap::default(),
        };
        if init.given.iter().chain(footer.given).all(|entry| in_base.get(entry.digest) == 0) {
            return overlap;
        }

        let base_lists = lists(base);
        // For each list of `init`, where that ends in the base's list. None if the base does not shadow it.
        let mut init_ends = HashMap::default();
        for (id, List { indices, digests }) in lists(init.given) {
            let Some(of_base) = base_lists.get(&id) else { continue };
            let first = &init.given[indices[0]];
            let is_ours = digests.iter().all(|digest| had_init.get(*digest) > 0);
            let start = match first.body {
                _ if is_ours || !first.can_repeat() => None,
                Body::Line(_) => of_base.digests.starts_with(&digests).then_some(0),
                // Most lists of a tree are sets, in which a second run of the same items would do harm.
                _ => of_base.digests.windows(digests.len()).position(|run| run == digests),
            };
            for index in indices {
                overlap.init[index] |= start.is_some();
            }
            init_ends.insert(id, start.map(|start| start + digests.len()));
        }
        for (id, List { indices, digests }) in lists(footer.given) {
            let Some(of_base) = base_lists.get(&id) else { continue };
            let length = if footer.given[indices[0]].can_repeat() {
                let is_ours = digests.iter().all(|digest| had_footer.get(*digest) > 0);
                let init_end = init_ends.get(&id).copied().unwrap_or(Some(0));
                let is_shadowed = !is_ours && init_end.is_some_and(|end| of_base.digests[end..].ends_with(&digests));
                for index in indices {
                    overlap.footer[index] = is_shadowed;
                }
                if is_shadowed { digests.len() } else { 0 }
            } else {
                let shadowed = indices.iter().zip(&digests).filter(|(index, _)| overlap.footer[**index]);
                let mut from_last = shadowed.map(|(_, digest)| digest).rev();
                of_base.digests.iter().rev().take_while(|digest| from_last.any(|next| next == *digest)).count()
            };
            if let Some(start) = of_base.indices.get(of_base.indices.len() - length) {
                // This includes the blank lines among them.
                let ending = (*start..base.len()).filter(|index| base[*index].sequence() == Some(id));
                overlap.endings.insert(id, ending.collect());
            }
        }
        overlap
    }

    /// The indices of all entries of the base that follow the fragments.
    pub fn in_endings(&self) -> HashSet<usize> {
        self.endings.values().flatten().copied().collect()
    }
}
