//! The states that a fragment can be in.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a plan did with a fragment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// It is in the target.
    Merged,
    /// It is in the target, but some of it was there first and belongs to another writer.
    Shadowed,
    /// It is accepted, and not written yet.
    Pending,
    /// It is rejected, and its last accepted entries are kept.
    Stale,
    /// It is rejected.
    Rejected,
    /// Nothing is wrong with it, but its key is held.
    Held,
    /// The object is selected and lacks the key.
    NoKey,
    /// A pin of the MergeTarget stands in for it.
    Pinned,
}

impl State {
    pub fn is_rejected(self) -> bool {
        matches!(self, Self::Stale | Self::Rejected)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
