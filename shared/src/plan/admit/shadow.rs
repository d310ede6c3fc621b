//! An entry that the base had first stays the base's, so that no source can claim it and then remove it.

use std::sync::Arc;

use crate::format::{Entry, Tally};

/// What one owner gives, sorted by who will own it.
#[derive(Default)]
pub struct Contribution {
    pub ours: Arc<[Entry]>,
    /// The entries that are not written, because the base has a copy.
    pub shadowed: Vec<Entry>,
}

impl Contribution {
    /// `had` is what the owner has in the live value, which stays its own whatever the base has gained since.
    pub fn of(given: &Arc<[Entry]>, base: &Tally, had: &[Entry]) -> Self {
        if given.iter().all(|entry| base.get(entry.digest) == 0) {
            return Self { ours: given.clone(), shadowed: Vec::new() };
        }
        let (wanted, had) = (Tally::of(given.iter()), Tally::of(had));
        let (mut ours, mut shadowed) = (Vec::new(), Vec::new());
        for entry in given.iter() {
            // The base comes first in the value, so it shadows the owner's first copies.
            let lacking = wanted.get(entry.digest).saturating_sub(had.get(entry.digest));
            match entry.copy.checked_sub(lacking.min(base.get(entry.digest))) {
                Some(copy) => ours.push(Entry { copy, ..entry.clone() }),
                None => shadowed.push(entry.clone()),
            }
        }
        Self { ours: ours.into(), shadowed }
    }
}
