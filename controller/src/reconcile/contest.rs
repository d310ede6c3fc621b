//! Undoing another writer's edit, and backing off when that writer undoes us in turn.

use std::{
    hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use cmmc_shared::{
    api::annotation,
    object::Object,
    plan::Plan,
    problem::{printable, shorten},
    report::Setback,
    select::Snapshot,
};
use tokio::time::Instant;

use super::Reconciler;
use crate::client::{FIELD_MANAGER, Resource};

/// So many edits in a row are undone at once.
const FREE_ROUNDS: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
/// After this long without another edit, the contest is over.
const PEACE: Duration = Duration::from_secs(30);

/// Our last write to one target.
pub struct Contest {
    /// A hash of its ledger. While the next one is the same, no source has anything new to say.
    content: u64,
    /// How many times in a row it had to be made again.
    rounds: u32,
    at: Instant,
}

impl Contest {
    fn pause(&self) -> Duration {
        self.rounds
            .checked_sub(FREE_ROUNDS)
            .map_or(Duration::ZERO, |extra| Duration::from_secs(2 << extra.min(8)).min(LONGEST_PAUSE))
    }

    /// How long a write of `content` must still wait.
    fn wait(&self, content: u64) -> Option<Duration> {
        self.pause().checked_sub(self.at.elapsed()).filter(|left| content == self.content && !left.is_zero())
    }

    fn after_write(last: Option<&Self>, content: u64, undoes: bool) -> Self {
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
    let entries = live.and_then(|live| live.metadata.managed_fields.as_ref()).into_iter().flatten();
    let others = entries.filter(|entry| entry.manager.as_deref() != Some(FIELD_MANAGER));
    let has_data = |fields: &k8s_openapi::apimachinery::pkg::apis::meta::v1::FieldsV1| {
        fields.0["f:data"].as_object().is_some_and(|keys| keys.keys().any(|key| key != "."))
    };
    let last = others.max_by_key(|entry| (entry.time.clone(), entry.fields_v1.as_ref().is_some_and(has_data)));
    last.and_then(|entry| entry.manager.as_deref())
        .map_or_else(|| "another writer".into(), |name| format!("field manager {:?}", printable(&shorten(name, 128))))
}

impl Reconciler {
    /// Why the plan must wait, if it only repeats a write that another writer keeps undoing.
    pub(super) fn back_off(&self, snapshot: &Snapshot, plan: &Plan) -> Option<Setback> {
        let name = snapshot.merge_target.name();
        let wait = self.contests.lock().get(&name).filter(|_| !snapshot.releasing)?.wait(content(plan))?;
        self.cache.queues.targets.add_after(name, wait);
        let writer = last_writer(snapshot.live.object());
        Some(Setback::Contested(format!(
            "Backing off, because {writer} keeps undoing the merge; make it leave these keys alone."
        )))
    }

    /// Counts a write that has succeeded, and tells what it undid.
    pub(super) fn note_write(&self, snapshot: &Snapshot, plan: &Plan) {
        let merge_target = &snapshot.merge_target;
        let warn = |reason, message: String| {
            self.events.warn_once(Resource::MergeTargets, &merge_target.metadata, reason, &message);
        };
        let undone: Vec<_> =
            plan.keys.iter().filter(|(_, key)| key.undoes).map(|(key, _)| key.as_str()).take(10).collect();
        match snapshot.live.object() {
            _ if undone.is_empty() => {}
            None => warn("TargetRestored", "The target was deleted, and is restored.".into()),
            live => warn("EditUndone", format!("Undid an edit of {} by {}.", undone.join(", "), last_writer(live))),
        }
        for (key, warning) in plan.keys.iter().filter_map(|(key, report)| Some((key, report.warning.as_ref()?))) {
            warn("LedgerLost", format!("{key}: {warning}"));
        }

        let mut contests = self.contests.lock();
        let last = contests.get(&merge_target.name());
        let repeats = !undone.is_empty() || last.is_some_and(|last| last.content == content(plan));
        let contest = Contest::after_write(
            last,
            content(plan),
            repeats
                && merge_target
                    .status
                    .as_ref()
                    .and_then(|it| it.observed_generation)
                    .is_none_or(|seen| Some(seen) == merge_target.metadata.generation),
        );
        contests.insert(merge_target.name(), contest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(rounds: u32) -> Contest {
        (0..rounds).fold(Contest::after_write(None, 1, false), |last, _| Contest::after_write(Some(&last), 1, true))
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
    async fn a_time_of_peace_ends_the_contest() {
        let contest = after(6);
        tokio::time::advance(contest.pause() + PEACE).await;
        assert_eq!(Contest::after_write(Some(&contest), 1, true).rounds, 1);
    }
}
