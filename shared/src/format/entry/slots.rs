//! Conflicts. Each entry claims slots, such as its path or its identity, and a table says who has which.

use foldhash::HashMap;

use super::Entry;
use crate::format::Digest;

/// Two entries conflict when they claim one slot with different values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    pub slot: Digest,
    pub value: Digest,
}

/// Who occupies which slot.
#[derive(Clone)]
pub struct Table<H>(HashMap<Digest, Occupied<H>>);

#[derive(Clone, Copy)]
pub struct Occupied<H> {
    pub value: Digest,
    /// The first to claim the slot.
    pub occupant: H,
    count: usize,
}

impl<H: Copy> Table<H> {
    pub fn new() -> Self {
        Self(HashMap::default())
    }

    pub fn reserve(&mut self, more: usize) {
        self.0.reserve(more);
    }

    /// What stands in the way of `claim`.
    pub fn obstacle(&self, claim: Claim) -> Option<Occupied<H>> {
        self.0.get(&claim.slot).filter(|held| held.value != claim.value).copied()
    }

    pub fn clash(&self, entry: &Entry) -> Option<(Claim, Occupied<H>)> {
        entry.claims().find_map(|claim| Some((claim, self.obstacle(claim)?)))
    }

    /// Whether an entry that is in the target can stay there. A name that only looks like another keeps just new entries out.
    pub fn has_room_for(&self, entry: &Entry) -> bool {
        entry.own_claims().all(|claim| self.obstacle(claim).is_none())
    }

    /// Takes the slot, unless it is occupied with another value.
    pub fn claim(&mut self, claim: Claim, occupant: H) {
        let held = self.0.entry(claim.slot).or_insert(Occupied { value: claim.value, occupant, count: 0 });
        held.count += usize::from(held.value == claim.value);
    }

    pub fn add(&mut self, entry: &Entry, occupant: H) {
        for claim in entry.claims() {
            self.claim(claim, occupant);
        }
    }

    /// Undoes one `add`.
    pub fn remove(&mut self, entry: &Entry) {
        for claim in entry.claims() {
            match self.0.get_mut(&claim.slot) {
                Some(held) if held.value != claim.value => {}
                Some(held) if held.count > 1 => held.count -= 1,
                _ => {
                    self.0.remove(&claim.slot);
                }
            }
        }
    }
}
