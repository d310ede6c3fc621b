//! Backs off when another writer keeps undoing our writes.

use std::{
    hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use cmmc_shared::{
    api::{Object, annotation, last_manager, printable, shorten},
    plan::Plan,
    reconcile::View,
};
use tokio::time::Instant;

use crate::client::Backoff;

/// So many edits in a row are undone at once.
const FREE_REPEATS: u32 = 5;
/// After this long without another edit, the count starts again.
const RESET_AFTER: Duration = Duration::from_secs(30);

/// Our last write to one target.
#[derive(Clone)]
pub struct LastWrite {
    /// While the next write has the same ledger, no source has changed.
    ledger_hash: u64,
    /// How many times in a row it had to be made again.
    repeats: u32,
    at: Instant,
}

impl LastWrite {
    /// Counts a write that has succeeded.
    pub fn new(previous: Option<&Self>, View { snapshot, plan }: &View) -> Self {
        let ledger_hash = ledger_hash(plan);
        let is_repeat = plan.keys.values().any(|key| key.undoes)
            || previous.is_some_and(|previous| previous.ledger_hash == ledger_hash);
        let observed = snapshot.merge_target.status.as_ref().and_then(|status| status.observed_generation);
        let has_new_spec = observed.is_some() && observed != snapshot.merge_target.metadata.generation;
        let repeats = if is_repeat && !has_new_spec { previous.map_or(0, Self::recent_repeats) + 1 } else { 0 };
        Self { ledger_hash, repeats, at: Instant::now() }
    }

    /// How long the plan must wait and why, if it only repeats a write that another writer keeps undoing.
    pub fn back_off(&self, View { snapshot, plan }: &View) -> Option<(Duration, String)> {
        let wait = self.wait(ledger_hash(plan));
        if wait.is_zero() || plan.releasing {
            return None;
        }
        let writer = last_writer(snapshot.live.object());
        Some((wait, format!("Backing off, because {writer} keeps undoing the merge; make it leave these keys alone.")))
    }

    fn recent_repeats(&self) -> u32 {
        if self.at.elapsed() < self.pause() + RESET_AFTER { self.repeats } else { 0 }
    }

    fn pause(&self) -> Duration {
        self.repeats.checked_sub(FREE_REPEATS).map_or(Duration::ZERO, |extra| Backoff::CONTESTED_WRITE.doubled(extra))
    }

    /// How long a write with this ledger must still wait.
    fn wait(&self, ledger_hash: u64) -> Duration {
        if ledger_hash == self.ledger_hash { self.pause().saturating_sub(self.at.elapsed()) } else { Duration::ZERO }
    }
}

fn ledger_hash(plan: &Plan) -> u64 {
    let ledger = plan.next.as_ref().and_then(|next| next.annotation(annotation::LEDGER));
    BuildHasherDefault::<DefaultHasher>::new().hash_one(ledger)
}

/// Who last changed the object, other than us.
pub fn last_writer(live: Option<&Object>) -> String {
    match live.and_then(|live| last_manager(&live.metadata)) {
        Some(name) => format!("field manager {:?}", printable(&shorten(name, 128))),
        None => "another writer".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(repeats: u32) -> LastWrite {
        LastWrite { ledger_hash: 1, repeats, at: Instant::now() }
    }

    #[tokio::test(start_paused = true)]
    async fn a_few_edits_are_undone_at_once_and_further_ones_ever_later() {
        let waits = [4, 5, 6, 99].map(|repeats| after(repeats).wait(1).as_secs());
        assert_eq!(waits, [0, 2, 4, 300]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_of_a_source_never_waits() {
        assert_eq!(after(99).wait(2), Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_time_without_edits_resets_the_count() {
        let write = after(6);
        assert_eq!(write.recent_repeats(), 6);
        tokio::time::advance(write.pause() + RESET_AFTER).await;
        assert_eq!(write.recent_repeats(), 0);
    }
}
