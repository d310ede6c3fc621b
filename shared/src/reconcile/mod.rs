//! The order in which a reconcile does things. The controller, the plugin and the tests only carry its [`Step`]s out.
//!
//! 1. **Gather** the inputs.
//! 2. **Plan.** If a lagging watch could have made the plan wrong, catch up and start again (`removal_check`).
//! 3. **Write** the status, which has the base, then the finalizer, and then the target, once its validator has passed
//!    the data (`validation`). If the API server refuses the content, write without the changes at fault (`refusal`).
//!    Then give up the fields, or the whole target, that the plan releases (`release`, `late_write`).
//! 4. **Report.** Whatever failed above, `Ready` says so.
//!
//! A reconcile may be dropped between any two steps, which is as harmless as a crash.

mod late_write;
mod refusal;
mod release;
mod removal_check;
mod step;
mod validation;

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use late_write::LateWrite;
use release::Release;
use removal_check::{Action, Comparison, RemovalCheck, Risk};
pub use step::{Cluster, Ending, Failure, Next, Step, View, at_once};
use validation::Validation;
pub use validation::{Candidate, RunState};

use crate::{
    api::{MergeTargetStatus, Reason},
    plan::Block,
    report::{WriteFailure, must_store_first, released_status, target_status, unplanned_status},
    select::RefusedFragment,
};

/// How long reconciles may fail for a cause that can pass, before `Ready` says so. A failed write is reported at once.
const REPORT_FAILURE_AFTER: Duration = Duration::from_secs(5);
/// The longest wait before a retry, where no watch would show that the cause is gone.
const RECHECK: Duration = Duration::from_mins(1);
/// The longest wait for an expiry, since a timer does not notice when the clock is set.
const LONGEST_SLEEP: Duration = Duration::from_hours(1);

/// What the reconciles of one MergeTarget remember. Losing it only costs time.
#[derive(Clone, Default)]
pub struct Memory {
    failing_since: Option<Timestamp>,
    release_refused_since: Option<Timestamp>,
    refused: Option<RefusedChanges>,
    late_write: LateWrite,
    validation: Validation,
}

impl Memory {
    /// Call this when the watches list again. After a restore of etcd, what they showed before may never have been.
    pub fn forget_inputs(&mut self) {
        self.validation.drop_batch();
    }
}

/// The periods that the controller's flags set.
#[derive(Clone, Copy)]
pub struct Periods {
    /// For how long a release that is refused is tried again.
    pub release_timeout: Duration,
    /// After how long the validator is asked again about what it has refused.
    pub resync: Duration,
}

/// The changes that plans leave out, because the API server has refused them.
#[derive(Clone)]
struct RefusedChanges {
    refusals: Vec<RefusedFragment>,
    /// Since when there have been any. The longer ago that is, the later they are tried again.
    since: Timestamp,
    retry_at: Timestamp,
}

pub async fn reconcile(cluster: &mut impl Cluster, memory: &mut Memory, periods: Periods) -> Ending {
    let now = cluster.now().0;
    let mut run = Run { cluster, memory, now, periods, write_failure: None, is_reported: false, lacks_backup: false };
    let ending = match run.gather_and_plan().await {
        Ok(Some(mut view)) => {
            let result = run.write_and_report(&mut view).await;
            Ending { plan: Some(view.plan), write_failure: run.write_failure.take(), result }
        }
        Ok(None) => Ending { plan: None, write_failure: None, result: Ok(Next::Rest) },
        Err(failure) => Ending { plan: None, write_failure: None, result: Err(failure) },
    };
    match &ending.result {
        Ok(_) => run.memory.failing_since = None,
        Err(failure) => run.report_failure(failure).await,
    }
    ending
}

/// Until a write is made, its validator may reject a change, whose source then needs the entries that were saved.
fn keep_backups(status: &mut MergeTargetStatus, view: &View) {
    let Some(last) = view.snapshot.merge_target.status.as_ref().filter(|last| last.target == status.target) else {
        return;
    };
    for (key, next) in &mut status.data {
        if let Some(last) = last.data.get(key) {
            next.kept.extend(last.kept.clone());
        }
    }
}

/// One reconcile.
struct Run<'a, C> {
    cluster: &'a mut C,
    memory: &'a mut Memory,
    now: Timestamp,
    periods: Periods,
    /// What the status was last told of the write.
    write_failure: Option<WriteFailure>,
    /// Whether the status already says how this reconcile went.
    is_reported: bool,
    /// Whether the API server refused a status until the backup of a base was left out.
    lacks_backup: bool,
}

impl<C: Cluster> Run<'_, C> {
    /// None if there is no MergeTarget to reconcile.
    async fn gather_and_plan(&mut self) -> Result<Option<View>, Failure> {
        let mut check = RemovalCheck::default();
        let mut previous: Option<View> = None;
        loop {
            let Some(mut snapshot) = self.cluster.gather().await? else { return Ok(None) };
            snapshot.now = self.cluster.now().0;
            if let Some(refused) = self.memory.refused.as_ref().filter(|refused| self.now < refused.retry_at) {
                snapshot.refused_fragments.extend_from_slice(&refused.refusals);
            }
            self.memory.validation.add_rejections(&mut snapshot);
            let view = self.cluster.plan(snapshot).await;
            let is_reselected = self.cluster.is_reselected();
            self.memory.validation.drop_batch_if_outdated(&view, is_reselected);
            if !C::IS_WATCHED {
                return Ok(Some(view));
            }
            let risk = Risk::of(&view, is_reselected, &self.memory.validation);
            let comparison = previous.as_ref().map(|previous| Comparison::of(previous, &view));
            match check.next(risk, comparison) {
                Action::UseThisPlan(_) => return Ok(Some(view)),
                Action::UsePreviousPlan(_) => return Ok(previous),
                Action::CatchUp(_) => self.cluster.carry_out(Step::CatchUp(previous.insert(view))).await?,
            }
        }
    }

    async fn write_and_report(&mut self, view: &mut View) -> Result<Next, Failure> {
        if C::IS_WATCHED {
            self.memory.late_write.note_plan(view, self.cluster.now().0);
        }
        if let Some(wait) = self.memory.late_write.wait(view, self.cluster.now().0) {
            self.report_no_plan("an earlier write of the target got no answer, and may still arrive").await?;
            return Ok(Next::After(wait));
        }

        let written = self.write(view).await;
        let write_failure = match &written {
            Ok(write_failure) => write_failure.clone(),
            Err(failure) => Some(refusal::write_failure(failure, &view.plan).ok_or_else(|| failure.clone())?),
        };
        if write_failure.is_none() && view.plan.block.is_none() {
            self.cluster.give_up_fields(view).await?;
        }
        if view.plan.releasing && self.may_give_up_target(view, write_failure.as_ref()).await? {
            return self.give_up_target(view).await;
        }

        let write_failure = write_failure.or_else(|| self.memory.validation.left_over());
        let reported = self.report(view, write_failure.as_ref()).await;
        self.is_reported = reported.is_ok();
        written?;
        reported?;
        Ok(self.schedule_next(view))
    }

    /// Says why, if the write waits: for the validator, or because another writer keeps undoing it.
    async fn write(&mut self, view: &mut View) -> Result<Option<WriteFailure>, Failure> {
        self.store_base_and_finalizer(view).await?;
        if let Some(failure) = self.validate(view).await? {
            return Ok(Some(failure));
        }
        if !view.writes() {
            return Ok(None);
        }
        if let Some(message) = self.cluster.backs_off(view) {
            return Ok(Some(WriteFailure::Contested(message)));
        }
        match self.write_target(view).await {
            Err(failure @ Failure::Lasting { is_about_content: true, .. }) if !view.plan.releasing => {
                *view = refusal::plan_without_refused(self.cluster, view).await?.ok_or(failure)?;
                let since = self.memory.refused.as_ref().map_or(self.now, |refused| refused.since);
                let retry_at = self.now + self.elapsed(since).clamp(Duration::from_secs(1), RECHECK);
                let mut refusals = view.snapshot.refused_fragments.clone();
                refusals.retain(|refusal| refusal.problem.reason == Reason::Refused);
                self.memory.refused = Some(RefusedChanges { refusals, since, retry_at });
                if let Some(failure) = self.validate(view).await? {
                    return Ok(Some(failure));
                }
                if view.writes() {
                    self.write_target(view).await?;
                }
            }
            result => result?,
        }
        if view.plan.block.is_none() {
            view.plan.mark_written();
        }
        Ok(None)
    }

    async fn validate(&mut self, view: &mut View) -> Result<Option<WriteFailure>, Failure> {
        if view.snapshot.merge_target.spec.validator.is_none() {
            return Ok(None);
        }
        let failure = self.memory.validation.judge(self.cluster, view, self.periods.resync).await;
        if failure.is_none() {
            // The plan may be another one now, with a base of its own.
            self.store_base_and_finalizer(view).await?;
        }
        Ok(failure)
    }

    /// The status goes first. So if a MergeTarget has a finalizer and no target in its status, the status was lost.
    async fn store_base_and_finalizer(&mut self, view: &mut View) -> Result<(), Failure> {
        let merge_target = &view.snapshot.merge_target;
        let has_target = merge_target.status_target().is_some();
        // A suspended MergeTarget writes nothing that would need cleaning up, and `kubectl cmmc detach` relies on this.
        let needs_finalizer = !(view.is_deleted() || merge_target.spec.suspend || merge_target.has_finalizer())
            && (has_target || view.plan.is_planned());
        if (needs_finalizer && !has_target) || (view.writes() && must_store_first(merge_target, &view.plan)) {
            self.report(view, None).await?;
        }
        if needs_finalizer {
            self.cluster.carry_out(Step::AddFinalizer).await?;
            Arc::make_mut(&mut view.snapshot.merge_target).add_finalizer();
        }
        Ok(())
    }

    async fn write_target(&mut self, view: &View) -> Result<(), Failure> {
        let result = self.cluster.carry_out(Step::Write(view)).await;
        if matches!(result, Err(Failure::Passing(_))) {
            self.memory.late_write.note_unanswered(view, self.cluster.now().0);
        }
        result
    }

    /// Sends an Event if a release is refused, and another if merged entries stay in the target for good.
    async fn may_give_up_target(&mut self, view: &View, write_failure: Option<&WriteFailure>) -> Result<bool, Failure> {
        let (cause, timeout) = match Release::of(view, write_failure) {
            Release::Done => return Ok(true),
            Release::Waits => return Ok(false),
            Release::Refused(cause) => (cause, self.periods.release_timeout),
            Release::Impossible(cause) => (cause, Duration::ZERO),
        };
        let target = view.snapshot.merge_target.status_target().or_else(|| view.plan.target.clone());
        let Some(target) = target else { return Ok(true) };
        let is_first = self.memory.release_refused_since.is_none();
        let since = *self.memory.release_refused_since.get_or_insert(self.now);
        if self.elapsed(since) >= timeout {
            self.cluster.carry_out(Step::Warn("Retained", format!("Merged entries stay in {target}: {cause}"))).await?;
            return Ok(true);
        }
        if is_first {
            let message = format!("Cannot release {target}, and will try for {} seconds: {cause}", timeout.as_secs());
            self.cluster.carry_out(Step::Warn("ReleaseRefused", message)).await?;
        }
        Ok(false)
    }

    async fn give_up_target(&mut self, view: &View) -> Result<Next, Failure> {
        let next = if view.is_deleted() {
            self.cluster.carry_out(Step::DropFinalizer).await?;
            Next::Rest
        } else {
            self.cluster.carry_out(Step::StoreStatus(&released_status(&view.snapshot.merge_target))).await?;
            Next::After(Duration::ZERO)
        };
        self.memory.release_refused_since = None;
        self.memory.late_write.forget();
        Ok(next)
    }

    /// A status that is refused for its size is stored without its backups, since merging matters more.
    async fn report(&mut self, view: &mut View, write_failure: Option<&WriteFailure>) -> Result<(), Failure> {
        self.write_failure = write_failure.cloned();
        loop {
            let mut status = target_status(&view.snapshot.merge_target, &view.plan, write_failure, &self.cluster.now());
            self.memory.validation.complete(&mut status, view);
            if view.writes() && view.snapshot.merge_target.spec.validator.is_some() && !self.lacks_backup {
                keep_backups(&mut status, view);
            }
            self.cluster.carry_out(Step::Report(view, &status)).await?;
            if view.snapshot.merge_target.status.as_ref() == Some(&status) {
                return Ok(());
            }
            match self.cluster.carry_out(Step::StoreStatus(&status)).await {
                Ok(()) => {
                    Arc::make_mut(&mut view.snapshot.merge_target).status = Some(status);
                    return Ok(());
                }
                Err(Failure::Lasting { is_about_content: true, .. }) if view.plan.forgo_a_backup() => {
                    self.lacks_backup = true;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Puts the failure in `Ready`, so that an old `Ready` is not taken for current.
    async fn report_failure(&mut self, failure: &Failure) {
        let since = *self.memory.failing_since.get_or_insert(self.now);
        // The time that an unanswered request has taken counts too.
        self.now = self.cluster.now().0;
        let has_lasted = matches!(failure, Failure::Lasting { .. }) || self.elapsed(since) >= REPORT_FAILURE_AFTER;
        if has_lasted && !self.is_reported {
            // If this fails too, the first failure is still the one to retry and to log.
            let _ = self.report_no_plan(&failure.to_string()).await;
        }
    }

    async fn report_no_plan(&mut self, cause: &str) -> Result<(), Failure> {
        let Some(merge_target) = self.cluster.merge_target() else { return Ok(()) };
        let status = unplanned_status(&merge_target, cause, &self.cluster.now());
        if merge_target.status.as_ref() == Some(&status) {
            return Ok(());
        }
        self.cluster.carry_out(Step::StoreStatus(&status)).await
    }

    fn schedule_next(&mut self, view: &View) -> Next {
        let mut problems = view.plan.verdicts.iter().filter_map(|verdict| verdict.problem.as_ref());
        if !problems.any(|problem| problem.reason == Reason::Refused) {
            self.memory.refused = None;
        }
        if !view.plan.releasing {
            self.memory.release_refused_since = None;
        }
        let mut waits = Vec::from_iter(self.memory.validation.next_wait(self.periods.resync, self.cluster.now().0));
        if let Some(refused) = &self.memory.refused {
            waits.push(self.now.duration_until(refused.retry_at).unsigned_abs());
        } else if let Some(since) = self.memory.release_refused_since {
            waits.push(self.periods.release_timeout.saturating_sub(self.elapsed(since)).min(RECHECK));
        } else if self.lacks_backup || matches!(view.plan.block, Some(Block::Held(_))) {
            waits.push(RECHECK);
        }
        for expiry in view.plan.keys.values().filter_map(|key| key.next_expiry) {
            let left = Duration::try_from(self.cluster.now().0.duration_until(expiry)).unwrap_or_default();
            // A certificate is valid through its last second.
            waits.push((left + Duration::from_secs(1)).min(LONGEST_SLEEP));
        }
        waits.into_iter().min().map_or(Next::Rest, Next::After)
    }

    fn elapsed(&self, since: Timestamp) -> Duration {
        self.now.duration_since(since).try_into().unwrap_or_default()
    }
}
