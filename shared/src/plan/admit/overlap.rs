//! Which of `init` and `footer` the base already has.
//!
//! In a list where an entry can repeat, such as lines or arguments, each is written in full or not at all. Elsewhere
//! the base's copy of an entry stands for it. The base keeps its order either way.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::format::{Body, Digest, Entry, Tally};

/// `init` or `footer`.
#[derive(Clone, Copy)]
pub struct InitOrFooter<'a> {
    pub given: &'a [Entry],
    /// Its entries in the live value.
    pub had: &'a [Entry],
}

#[derive(Default)]
pub struct BaseOverlap {
    /// For each entry of `init`, whether the base stands for it.
    pub init: Vec<bool>,
    /// The same for `footer`.
    pub footer: Vec<bool>,
    /// For each list, the indices of the base's last entries that stand for the footer, and so follow the fragments.
    pub endings: HashMap<Digest, VecDeque<usize>>,
}

/// The indices and digests of each list's entries.
type Lists = HashMap<Digest, (Vec<usize>, Vec<Digest>)>;

fn lists(entries: &[Entry]) -> Lists {
    let mut lists = Lists::default();
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.is_blank()) {
        if let Some(list) = entry.sequence() {
            let (indices, digests) = lists.entry(list).or_default();
            indices.push(index);
            digests.push(entry.digest);
        }
    }
    lists
}

impl BaseOverlap {
    pub fn find(base: &[Entry], in_base: &Tally, init: InitOrFooter<'_>, footer: InitOrFooter<'_>) -> Self {
        let (mut overlap, none) = (Self::default(), (Vec::new(), Vec::new()));
        let [had_init, had_footer] = [init, footer].map(|end| Tally::of(end.had));
        let alone = |end: InitOrFooter<'_>, had: &Tally| {
            let stands = |entry: &Entry| in_base.get(entry.digest) > 0 && had.get(entry.digest) == 0;
            end.given.iter().map(|entry| !entry.can_repeat() && stands(entry)).collect()
        };
        (overlap.init, overlap.footer) = (alone(init, &had_init), alone(footer, &had_footer));
        if init.given.iter().chain(footer.given).all(|entry| in_base.get(entry.digest) == 0) {
            return overlap;
        }

        let base_lists = lists(base);
        // Where each list's `init` ends in the base, or None if the base lacks it.
        let mut init_ends = HashMap::default();
        for (list, (indices, digests)) in lists(init.given) {
            let (first, (_, in_list)) = (&init.given[indices[0]], base_lists.get(&list).unwrap_or(&none));
            let is_ours = digests.iter().all(|digest| had_init.get(*digest) > 0);
            let start = match first.body {
                _ if is_ours || !first.can_repeat() => None,
                Body::Line(_) => in_list.starts_with(&digests).then_some(0),
                // Most lists of a tree are sets, in which a second run of the same items would do harm.
                _ => in_list.windows(digests.len()).position(|run| run == digests),
            };
            indices.iter().for_each(|index| overlap.init[*index] |= start.is_some());
            init_ends.insert(list, start.map(|start| start + digests.len()));
        }
        for (list, (indices, digests)) in lists(footer.given) {
            let (positions, in_list) = base_lists.get(&list).unwrap_or(&none);
            let length = if footer.given[indices[0]].can_repeat() {
                let is_ours = digests.iter().all(|digest| had_footer.get(*digest) > 0);
                let after_init = init_ends.get(&list).map_or(Some(0), |end| *end).map(|end| &in_list[end..]);
                let stands = !is_ours && after_init.is_some_and(|rest| rest.ends_with(&digests));
                indices.iter().for_each(|index| overlap.footer[*index] = stands);
                if stands { digests.len() } else { 0 }
            } else {
                let decision = indices.iter().zip(&digests).filter(|(index, _)| overlap.footer[**index]);
                let mut from_last = decision.map(|(_, digest)| digest).rev();
                in_list.iter().rev().take_while(|digest| from_last.any(|next| next == *digest)).count()
            };
            if let Some(start) = positions.get(positions.len() - length) {
                // With the blank lines among them.
                let rest = (*start..base.len()).filter(|index| base[*index].sequence() == Some(list));
                overlap.endings.insert(list, rest.collect());
            }
        }
        overlap
    }

    /// The indices of the base's entries that follow the fragments.
    pub fn moved(&self) -> HashSet<usize> {
        self.endings.values().flatten().copied().collect()
    }
}
