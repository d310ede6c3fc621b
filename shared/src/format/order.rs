//! The order of entries: whether a live value has it already, and how to reach it with the fewest moves.

use std::{cmp::Reverse, collections::BinaryHeap};

use foldhash::{HashMap, HashMapExt as _, HashSet};

use crate::format::{Digest, Entry};

/// Whether `live` has exactly the `wanted` entries, and each list in their order.
pub fn says<'a>(live: &[Entry], wanted: impl IntoIterator<Item = &'a Entry>) -> bool {
    let mut latent = HashSet::default();
    let mut unmatched: HashMap<Digest, usize> = HashMap::with_capacity(live.len());
    let mut lists: HashMap<Digest, Vec<Digest>> = HashMap::default();
    for entry in live.iter().filter(|entry| !entry.is_blank()) {
        if entry.latent {
            latent.insert(entry.digest);
            continue;
        }
        *unmatched.entry(entry.digest).or_default() += 1;
        if let Some(list) = entry.sequence() {
            lists.entry(list).or_default().push(entry.digest);
        }
    }

    let mut orders: HashMap<Digest, Vec<Digest>> = HashMap::default();
    for entry in wanted.into_iter().filter(|entry| !entry.is_blank()) {
        match unmatched.get_mut(&entry.digest) {
            Some(count) if *count > 0 => *count -= 1,
            Some(_) if entry.is_vacancy() => {}
            None if latent.contains(&entry.digest) => {}
            _ => return false,
        }
        if let Some(list) = entry.sequence() {
            orders.entry(list).or_default().push(entry.digest);
        }
    }

    unmatched.values().all(|count| *count == 0) && orders.iter().all(|(list, order)| lists.get(list) == Some(order))
}

/// The most pairs of a member and a spot whose spots rise, in their order.
pub fn longest_rising(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    // For each length, the pair with the lowest spot that ends a run of it. For each pair, the one before it.
    let (mut ends, mut previous) = (Vec::<usize>::new(), Vec::with_capacity(pairs.len()));
    for (index, (_, spot)) in pairs.iter().enumerate() {
        let length = ends.partition_point(|end| pairs[*end].1 < *spot);
        previous.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        if length == ends.len() { ends.push(index) } else { ends[length] = index }
    }
    let backwards = std::iter::successors(ends.last().copied(), |index| previous[*index]);
    let mut run: Vec<_> = backwards.map(|index| pairs[index]).collect();
    run.reverse();
    run
}

/// The indices of `needs` in order, but each after all that it needs. None if some need each other, or none has to move.
pub fn after_their_needs(needs: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut lacking: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut waiting = vec![Vec::new(); needs.len()];
    for (index, own) in needs.iter().enumerate() {
        own.iter().for_each(|needed| waiting[*needed].push(index));
    }
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|index| lacking[*index] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(needs.len());
    while let Some(Reverse(next)) = ready.pop() {
        order.push(next);
        for index in &waiting[next] {
            lacking[*index] -= 1;
            if lacking[*index] == 0 {
                ready.push(Reverse(*index));
            }
        }
    }
    (order.len() == needs.len() && !order.is_sorted()).then_some(order)
}
