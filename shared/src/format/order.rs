//! The order of entries: whether a live value already has the wanted order, and how to reach it with the fewest moves.

use std::{cmp::Reverse, collections::BinaryHeap};

use foldhash::{HashMap, HashMapExt as _, HashSet};

use crate::format::{Digest, Entry};

/// A map that keeps the order of insertion, with the same fast hasher as the other maps.
pub type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

/// Whether `live` has exactly the `wanted` entries, with the items of each list in the wanted order.
pub fn has_exactly<'a>(live: &[Entry], wanted: impl IntoIterator<Item = &'a Entry>) -> bool {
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

    let mut wanted_lists: HashMap<Digest, Vec<Digest>> = HashMap::default();
    for entry in wanted.into_iter().filter(|entry| !entry.is_blank()) {
        match unmatched.get_mut(&entry.digest) {
            Some(count) if *count > 0 => *count -= 1,
            Some(_) if entry.is_vacancy() => {}
            None if latent.contains(&entry.digest) => {}
            _ => return false,
        }
        if let Some(list) = entry.sequence() {
            wanted_lists.entry(list).or_default().push(entry.digest);
        }
    }

    unmatched.values().all(|count| *count == 0)
        && wanted_lists.iter().all(|(list, order)| lists.get(list) == Some(order))
}

/// The longest subsequence of `(index, position)` pairs whose positions rise. These can stay while the others move.
pub fn longest_rising(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    // For each length, the pair with the lowest position that ends a subsequence of that length.
    let mut ends = Vec::<usize>::new();
    // For each pair, the one before it in its subsequence.
    let mut previous = Vec::with_capacity(pairs.len());
    for (index, (_, position)) in pairs.iter().enumerate() {
        let length = ends.partition_point(|end| pairs[*end].1 < *position);
        previous.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        if length == ends.len() { ends.push(index) } else { ends[length] = index }
    }
    let backwards = std::iter::successors(ends.last().copied(), |index| previous[*index]);
    let mut run: Vec<_> = backwards.map(|index| pairs[index]).collect();
    run.reverse();
    run
}

/// Sorts the indices of `needs` topologically: each comes after all that it needs, and otherwise the lowest is first.
/// Returns `None` if there is a cycle, or if no index has to move.
pub fn topological_order(needs: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut unmet: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut dependents = vec![Vec::new(); needs.len()];
    for (index, own) in needs.iter().enumerate() {
        for needed in own {
            dependents[*needed].push(index);
        }
    }
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|index| unmet[*index] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(needs.len());
    while let Some(Reverse(next)) = ready.pop() {
        order.push(next);
        for index in &dependents[next] {
            unmet[*index] -= 1;
            if unmet[*index] == 0 {
                ready.push(Reverse(*index));
            }
        }
    }
    (order.len() == needs.len() && !order.is_sorted()).then_some(order)
}
