//! Counts and line numbers are stored as `u32`.

pub fn count(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

/// How many items `after` has that `before` lacks, and the other way round.
pub fn difference<T: Eq + std::hash::Hash>(before: &[T], after: &[T]) -> (usize, usize) {
    let mut left = std::collections::HashMap::<_, usize>::new();
    before.iter().for_each(|item| *left.entry(item).or_default() += 1);
    let stay =
        after.iter().filter_map(|item| left.get_mut(item).filter(|count| **count > 0).map(|count| *count -= 1)).count();
    (after.len() - stay, before.len() - stay)
}
