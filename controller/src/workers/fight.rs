//! Undoing another writer's edit, and backing off when that writer undoes us in turn.

use std::{
    hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use cmmc_shared::{
    api::{Kind, Object, annotation, last_manager, printable, shorten},
    plan::Plan,
    reconcile::View,
};
use tokio::time::Instant;

use super::events::Events;
use crate::client::Resource;

/// So many edits in a row are undone at once.
const FREE_ROUNDS: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
/// After this long without another edit, the fight is over.
const PEACE: Duration = Duration::from_secs(30);

/// Our last write to one target.
#[derive(Clone)]
pub struct Fight {
    /// A hash of its ledger. While the next one is the same, no source has anything new to say.
    content: u64,
    /// How many times in a row it had to be made again.
    rounds: u32,
    at: Instant,
}

impl Fight {
    fn pause(&self) -> Duration {
        self.rounds
            .checked_sub(FREE_ROUNDS)
            .map_or(Duration::ZERO, |extra| Duration::from_secs(2 << extra.min(8)).min(LONGEST_PAUSE))
    }

    /// How long a write of `content` must still wait.
    fn wait(&self, content: u64) -> Option<Duration> {
        self.pause().checked_sub(self.at.elapsed()).filter(|left| content == self.content && !left.is_zero())
    }

    fn next(last: Option<&Self>, content: u64, undoes: bool) -> Self {
        let goes_on = last.filter(|last| last.at.elapsed() < last.pause() + PEACE);
        Self { content, rounds: if undoes { goes_on.map_or(0, |last| last.rounds) + 1 } else { 0 }, at: Instant::now() }
    }
}

fn content(plan: &Plan) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new()
        .hash_one(plan.next.as_ref().and_then(|next| next.annotation(annotation::LEDGER)))
}

/// Who last changed the object, other than us.
fn last_writer(live: Option<&Object>) -> String {
    live.and_then(|live| last_manager(&live.metadata))
        .map_or_else(|| "another writer".into(), |name| format!("field manager {:?}", printable(&shorten(name, 128))))
}

impl Fight {
    /// How long the plan must wait and why, if it only repeats a write that another writer keeps undoing.
    pub fn back_off(&self, View { snapshot, plan }: &View) -> Option<(Duration, String)> {
        let wait = self.wait(content(plan)).filter(|_| !plan.releasing)?;
        let writer = last_writer(snapshot.live.object());
        Some((wait, format!("Backing off, because {writer} keeps undoing the merge; make it leave these keys alone.")))
    }

    /// Counts a write that has succeeded, and tells what it undid.
    pub fn after_write(last: Option<&Self>, View { snapshot, plan }: &View, events: &Events) -> Self {
        let merge_target = &snapshot.merge_target;
        let warn = |reason, message: String| {
            events.warn_once(Resource::MergeTargets, &merge_target.metadata, reason, &message);
        };
        let undone: Vec<_> =
            plan.keys.iter().filter(|(_, key)| key.undoes).map(|(key, _)| key.as_str()).take(10).collect();
        match snapshot.live.object() {
            _ if undone.is_empty() => {}
            None => warn("TargetRestored", "The target was deleted, and is restored.".into()),
            Some(live) => {
                let mut message = format!("Undid an edit of {} by {}.", undone.join(", "), last_writer(Some(live)));
                if live.kind == Kind::ConfigMap && merge_target.history_limit() > 0 && !plan.releasing {
                    let command = format!("`kubectl cmmc history {}`", merge_target.name());
                    message.extend([" Its lines are in the history: ", &command, " lists it as (undone)."]);
                }
                warn("EditUndone", message);
            }
        }
        for (key, report) in &plan.keys {
            report.warning.iter().for_each(|warning| warn(report.warning_reason, format!("{key}: {warning}")));
        }
        let repeats = !undone.is_empty() || last.is_some_and(|last| last.content == content(plan));
        let seen = merge_target.status.as_ref().and_then(|status| status.observed_generation);
        Self::next(last, content(plan), repeats && (seen.is_none() || seen == merge_target.metadata.generation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(rounds: u32) -> Fight {
        (0..rounds).fold(Fight::next(None, 1, false), |last, _| Fight::next(Some(&last), 1, true))
    }

    #[tokio::test(start_paused = true)]
    async fn a_few_edits_are_undone_at_once_and_further_ones_ever_later() {
        let waits = [4, 5, 6, 99].map(|rounds| after(rounds).wait(1).map(|wait| wait.as_secs()));
        assert_eq!(waits, [None, Some(2), Some(4), Some(300)]);
    }

    #[tokio::test(start_paused = true)]
    async fn news_from_a_source_never_waits() {
        assert_eq!(after(99).wait(2), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_time_of_peace_ends_the_fight() {
        let fight = after(6);
        tokio::time::advance(fight.pause() + PEACE).await;
        assert_eq!(Fight::next(Some(&fight), 1, true).rounds, 1);
    }
}
