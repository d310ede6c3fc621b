//! Counts equal entries.

use foldhash::HashMap;

use super::Entry;
use crate::format::Digest;

/// How many copies of each entry there are.
#[derive(Default)]
pub struct Tally(HashMap<Digest, u32>);

impl Tally {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut tally = Self::default();
        for entry in entries {
            tally.add(entry.digest);
        }
        tally
    }

    pub fn reserve(&mut self, more: usize) {
        self.0.reserve(more);
    }

    pub fn get(&self, digest: Digest) -> u32 {
        self.0.get(&digest).copied().unwrap_or(0)
    }

    /// Returns how many there were before.
    pub fn add(&mut self, digest: Digest) -> u32 {
        let count = self.0.entry(digest).or_default();
        std::mem::replace(count, *count + 1)
    }
}
