//! Counting, for the numbers in a status or a revision.

use std::{collections::HashMap, hash::Hash};

/// Converts a count or a line number to the `u32` in which it is stored.
pub fn count(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

/// How many items were added, and how many were removed.
pub fn difference<T: Eq + Hash>(before: &[T], after: &[T]) -> (usize, usize) {
    let mut unmatched = HashMap::<_, usize>::new();
    for item in before {
        *unmatched.entry(item).or_default() += 1;
    }
    let mut common = 0;
    for item in after {
        if let Some(count @ 1..) = unmatched.get_mut(item) {
            *count -= 1;
            common += 1;
        }
    }
    (after.len() - common, before.len() - common)
}
