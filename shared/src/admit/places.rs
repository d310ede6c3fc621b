//! The order of a key in which entries were adopted. They stand among the base's, where their order may matter.
//!
//! What is in the live value stays where it is, unless its giver has moved it. A new entry goes beside its giver's
//! others, and those of a new giver after all that come before them in merge order.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Giver;
use crate::{digest::Digest, entry::Entry};

pub struct Places<'a> {
    /// Our entries in the live value, in the merge order of the last write.
    pub written: Vec<&'a Entry>,
    /// The same for each source, and for `init`.
    pub had: Vec<&'a [Entry]>,
    pub init: &'a [Entry],
}

/// An index in the live value, and whether this is at or after it. Entries of one place are in merge order.
type Place = (usize, bool);

/// The indices that each slot has.
struct Indices(HashMap<Digest, VecDeque<usize>>);

impl Indices {
    fn of<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Self {
        let mut indices = HashMap::<_, VecDeque<_>>::default();
        entries
            .into_iter()
            .enumerate()
            .for_each(|(index, entry)| indices.entry(entry.slot).or_default().push_back(index));
        Self(indices)
    }

    fn take(&mut self, entry: &Entry, from: usize) -> Option<usize> {
        let indices = self.0.get_mut(&entry.slot)?;
        indices.remove(indices.partition_point(|index| *index < from))
    }
}

impl Places<'_> {
    /// `placed` is in merge order.
    pub fn keep<'e>(&self, placed: Vec<(&'e Entry, Giver)>, live: &[Entry]) -> Vec<(&'e Entry, Giver)> {
        let (mut free, mut ranks) = (Indices::of(live), Indices::of(self.written.iter().copied()));
        let mut places: Vec<Option<Place>> = vec![None; placed.len()];
        let mut lists = indexmap::IndexMap::<_, Vec<usize>>::new();
        placed.iter().enumerate().for_each(|(at, (entry, _))| lists.entry(entry.sequence()).or_default().push(at));

        for (sequence, list) in lists {
            let (base, ours): (Vec<usize>, Vec<usize>) = list.iter().partition(|at| placed[**at].1.is_base());
            let mut from = 0;
            for at in base {
                places[at] = free.take(placed[at].0, from).inspect(|index| from = *index).map(|index| (index, true));
            }
            let ranked: Vec<_> = ours.iter().filter_map(|at| Some((*at, ranks.take(placed[*at].0, 0)?))).collect();
            for at in longest_rising(&ranked) {
                places[at] = free.take(placed[at].0, 0).map(|index| (index, true));
            }

            let mut last = None;
            let first = list.iter().filter_map(|at| places[*at]).min().map_or((live.len(), true), |it| (it.0, false));
            for group in list.chunk_by(|a, b| placed[*a].1 == placed[*b].1) {
                let had = match placed[group[0]].1 {
                    Giver::Source(index) => self.had[index],
                    Giver::Init => self.init,
                    _ => &[],
                };
                let had = had.iter().filter(|entry| entry.sequence() == sequence);
                let is_whole = group.iter().all(|at| places[*at].is_some());
                let vacated = had.filter(|_| !is_whole).filter_map(|entry| free.take(entry, 0)).collect();
                fill(group, &mut places, vacated, last.unwrap_or(first));
                last = last.max(group.iter().filter_map(|at| places[*at]).max());
            }
        }
        let mut sorted: Vec<_> = places.into_iter().zip(placed).collect();
        sorted.sort_by_key(|(place, _)| *place);
        sorted.into_iter().map(|(_, placed)| placed).collect()
    }
}

/// Gives a place to each entry of one giver that has none: one that the giver has left, or one beside its others.
fn fill(group: &[usize], places: &mut [Option<Place>], mut vacated: Vec<usize>, default: Place) {
    vacated.sort_unstable();
    let (mut vacated, mut previous) = (VecDeque::from(vacated), None);
    let mut kept: VecDeque<Place> = group.iter().filter_map(|at| places[*at]).collect();
    for at in group {
        if places[*at].is_some() {
            kept.pop_front();
        } else {
            while vacated.pop_front_if(|index| previous >= Some((*index, true))).is_some() {}
            let left = vacated.pop_front_if(|index| kept.front().is_none_or(|next| *index < next.0));
            let beside = previous.or(kept.front().map(|next| (next.0, false)));
            places[*at] = left.map(|index| (index, true)).or(beside).or(Some(default));
        }
        previous = places[*at];
    }
}

/// The most items whose ranks rise, in order.
fn longest_rising(ranked: &[(usize, usize)]) -> Vec<usize> {
    let (mut ends, mut before) = (Vec::<usize>::new(), Vec::with_capacity(ranked.len()));
    for (index, (_, rank)) in ranked.iter().enumerate() {
        let length = ends.partition_point(|end| ranked[*end].1 < *rank);
        before.push(length.checked_sub(1).map(|last| ends[last]));
        if length == ends.len() { ends.push(index) } else { ends[length] = index }
    }
    let mut items: Vec<_> =
        std::iter::successors(ends.last().copied(), |index| before[*index]).map(|index| ranked[index].0).collect();
    items.reverse();
    items
}
