//! The order in which a reconcile does things. The controller, the plugin and the tests only carry its [`Step`]s out.
//!
//! 1. **Look.** Gather and plan. A plan that takes a source out, or selects anew, waits for the watches to catch up.
//! 2. **Claim.** Store the status, which has the base, and then add the finalizer.
//! 3. **Write** the target. If its content is refused, find the sources at fault and write without their changes.
//! 4. **Let go** of the fields that are released, and of a target that is released, or that cannot be. If a first write may still be on its way, wait for that.
//! 5. **Report.** Whatever failed above, `Ready` says so.
//!
//! It may be dropped between any two steps, which is as harmless as a crash.

mod believe;
mod late;
mod refusal;
mod step;

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
pub use step::{Cluster, Ending, Failure, Next, Step, View, at_once};

use crate::{
    api::{Diagnostic, MergeTargetStatus, Reason},
    plan::{Block, Plan, Verdict},
    report::{Setback, must_store_first, released_status, target_status, unplanned_status},
    select::Refusal,
};

/// How long reconciles may fail for a cause that passes, before `Ready` says so. A failed write is told at once.
const PATIENCE: Duration = Duration::from_secs(5);
/// The longest wait before a retry, where no watch would show that the cause is gone.
const RECHECK: Duration = Duration::from_mins(1);
/// The longest wait for an expiry, since a timer does not notice when the clock is set.
const LONGEST_SLEEP: Duration = Duration::from_hours(1);

/// What the reconciles of one MergeTarget remember. To lose it only costs time.
#[derive(Clone, Default)]
pub struct Memory {
    failing_since: Option<Timestamp>,
    release_refused_since: Option<Timestamp>,
    /// The changes that are left out, since when there have been any, and until when.
    refusals: Option<(Vec<Refusal>, Timestamp, Timestamp)>,
    late_write: late::LateWrite,
}

/// `release_timeout` is how long a release that is refused is tried again.
pub async fn reconcile(cluster: &mut impl Cluster, memory: &mut Memory, release_timeout: Duration) -> Ending {
    let mut run =
        Run { now: cluster.now().0, cluster, memory, release_timeout, is_reported: false, lacks_backup: false };
    let (plan, result) = match run.look().await {
        Ok(Some(mut view)) => {
            let result = run.act(&mut view).await;
            (Some(view.plan), result)
        }
        Ok(None) => (None, Ok(Next::Rest)),
        Err(failure) => (None, Err(failure)),
    };
    match &result {
        Ok(_) => run.memory.failing_since = None,
        Err(failure) => run.report_failure(failure).await,
    }
    Ending { plan, result }
}

struct Run<'a, C> {
    cluster: &'a mut C,
    memory: &'a mut Memory,
    now: Timestamp,
    release_timeout: Duration,
    is_reported: bool,
    /// Whether a status was refused until a base was left out.
    lacks_backup: bool,
}

impl<C: Cluster> Run<'_, C> {
    async fn look(&mut self) -> Result<Option<View>, Failure> {
        let mut doubted = believe::RemovalCheck::default();
        loop {
            let Some(mut snapshot) = self.cluster.gather().await? else { return Ok(None) };
            let refusals = self.memory.refusals.iter().filter(|(.., until)| self.now < *until);
            snapshot.refusals = refusals.flat_map(|(refusals, ..)| refusals.clone()).collect();
            snapshot.now = self.cluster.now().0;
            let view = self.cluster.plan(snapshot).await;
            match if C::IS_WATCHED { doubted.weigh(view, self.cluster.is_reselected()) } else { Ok(view) } {
                Ok(view) => return Ok(Some(view)),
                Err(view) => self.cluster.carry_out(Step::CatchUp(view)).await?,
            }
        }
    }

    async fn act(&mut self, view: &mut View) -> Result<Next, Failure> {
        if C::IS_WATCHED {
            self.memory.late_write.planned(view, self.cluster.now().0);
        }
        if let Some(wait) = self.memory.late_write.wait(view, self.cluster.now().0) {
            self.report_no_plan("an earlier write of the target got no answer, and may still arrive").await?;
            return Ok(Next::After(wait));
        }
        let written = match self.claim(view).await {
            Ok(()) => self.write(view).await,
            Err(failure) => Err(failure),
        };
        let setback = match &written {
            Ok(contested) => contested.clone().map(Setback::Contested),
            Err(failure) => Some(refusal::setback(failure, &view.plan).ok_or_else(|| failure.clone())?),
        };
        if setback.is_none() && view.plan.block.is_none() {
            self.cluster.give_up_fields(view).await?;
        }
        if view.plan.releasing && self.let_go(view, setback.as_ref()).await? {
            return Ok(if view.is_deleted() { Next::Rest } else { Next::After(Duration::ZERO) });
        }
        let status = self.store(view, setback.as_ref()).await;
        self.is_reported = status.is_ok();
        written?;
        status?;
        Ok(self.next(view))
    }

    /// The status goes first, so that a MergeTarget with a finalizer and no target in its status has lost that.
    async fn claim(&mut self, view: &mut View) -> Result<(), Failure> {
        let merge_target = &view.snapshot.merge_target;
        let has_target = merge_target.status_target().is_some();
        // A suspended one writes nothing that would need cleaning up, and `kubectl cmmc detach` relies on this.
        let claims = !(view.is_deleted() || merge_target.spec.suspend || merge_target.has_finalizer())
            && (has_target || view.plan.is_planned());
        if (claims && !has_target) || (view.writes() && must_store_first(merge_target, &view.plan)) {
            self.store(view, None).await?;
        }
        if claims {
            self.cluster.carry_out(Step::AddFinalizer).await?;
        }
        Ok(())
    }

    /// Returns why the write waits, if another writer keeps undoing it.
    async fn write(&mut self, view: &mut View) -> Result<Option<String>, Failure> {
        if !view.writes() {
            return Ok(None);
        }
        if let Some(contested) = self.cluster.backs_off(view) {
            return Ok(Some(contested));
        }
        match self.send(view).await {
            Err(failure @ Failure::Lasting { is_about_content: true, .. }) if !view.plan.releasing => {
                *view = refusal::single_out(self.cluster, view).await?.ok_or(failure)?;
                let since = self.memory.refusals.as_ref().map_or(self.now, |(_, since, _)| *since);
                let until = self.now + self.since(since).clamp(Duration::from_secs(1), RECHECK);
                self.memory.refusals = Some((view.snapshot.refusals.clone(), since, until));
                if view.writes() {
                    self.send(view).await?;
                }
            }
            result => result?,
        }
        if view.plan.block.is_none() {
            view.plan.mark_written();
        }
        Ok(None)
    }

    async fn send(&mut self, view: &View) -> Result<(), Failure> {
        let result = self.cluster.carry_out(Step::Write(view)).await;
        if matches!(result, Err(Failure::Passing(_))) {
            self.memory.late_write.unanswered(view, self.cluster.now().0);
        }
        result
    }

    /// Returns false while the release has yet to happen.
    async fn let_go(&mut self, view: &View, setback: Option<&Setback>) -> Result<bool, Failure> {
        let (merge_target, plan) = (&view.snapshot.merge_target, &view.plan);
        let (left_because, may_pass) = match (&plan.block, setback) {
            (_, Some(Setback::Failed(_) | Setback::Contested(_))) => return Ok(false),
            (Some(Block::Suspended), _) if !view.is_deleted() => return Ok(false),
            _ if !view.is_deleted() && merge_target.spec.undecodable.is_some() => return Ok(false),
            // The new target is in the same cluster, so nothing is gained by giving up on one that is away.
            (Some(Block::Held(Diagnostic { reason: Reason::Incomplete, .. })), _)
                if merge_target.is_remote() && !view.is_deleted() =>
            {
                return Ok(false);
            }
            (Some(Block::Conflict(_)), _) => (None, false),
            (Some(Block::Suspended), _) => (Some("the MergeTarget is suspended".to_owned()), false),
            (Some(Block::Held(problem)), _) => {
                (Some(problem.to_string()), matches!(problem.reason, Reason::Forbidden | Reason::Incomplete))
            }
            (Some(block), _) => (Some(block.to_string()), false),
            (None, Some(Setback::Refused(message))) => (Some(message.clone()), true),
            (None, None) => (held_key(plan), false),
        };
        if let Some((cause, target)) = left_because.zip(merge_target.status_target().or_else(|| plan.target.clone())) {
            let is_first = self.memory.release_refused_since.is_none();
            let since = *self.memory.release_refused_since.get_or_insert(self.now);
            if may_pass && self.since(since) < self.release_timeout {
                if is_first {
                    let time = self.release_timeout.as_secs();
                    let message = format!("Cannot release {target}, and will try for {time} seconds: {cause}");
                    self.cluster.carry_out(Step::Warn("ReleaseRefused", message)).await?;
                }
                return Ok(false);
            }
            let message = format!("Merged entries stay in {target}: {cause}");
            self.cluster.carry_out(Step::Warn("Retained", message)).await?;
        }
        if view.is_deleted() {
            self.cluster.carry_out(Step::DropFinalizer).await?;
        } else {
            self.cluster.carry_out(Step::StoreStatus(&released_status(merge_target))).await?;
        }
        self.memory.release_refused_since = None;
        self.memory.late_write.released();
        Ok(true)
    }

    /// A status that is refused for its size is stored without its backups, since merging matters more.
    async fn store(&mut self, view: &mut View, setback: Option<&Setback>) -> Result<(), Failure> {
        loop {
            let status = target_status(&view.snapshot.merge_target, &view.plan, setback, &self.cluster.now());
            self.cluster.carry_out(Step::Report(view, &status)).await?;
            if view.snapshot.merge_target.status.as_ref() == Some(&status) {
                return Ok(());
            }
            match self.cluster.carry_out(Step::StoreStatus(&status)).await {
                Err(Failure::Lasting { is_about_content: true, .. }) if view.plan.forgo_a_backup() => {
                    self.lacks_backup = true;
                }
                result => return result.map(|()| set_status(view, status)),
            }
        }
    }

    /// Says why there is no report, so that an old `Ready` does not pass for current.
    async fn report_failure(&mut self, failure: &Failure) {
        let since = *self.memory.failing_since.get_or_insert(self.now);
        // A request that was never answered has taken its time already.
        self.now = self.cluster.now().0;
        let has_lasted = matches!(failure, Failure::Lasting { .. }) || self.since(since) >= PATIENCE;
        if has_lasted && !self.is_reported {
            // The first failure is the one to retry and to log.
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

    fn next(&mut self, view: &View) -> Next {
        let is_refused = |verdict: &Verdict| verdict.problem.as_ref().is_some_and(|it| it.reason == Reason::Refused);
        self.memory.refusals.take_if(|_| !view.plan.verdicts.iter().any(is_refused));
        self.memory.release_refused_since.take_if(|_| !view.plan.releasing);
        let retry = match (&self.memory.refusals, self.memory.release_refused_since) {
            (Some((.., until)), _) => Some(self.now.duration_until(*until).unsigned_abs()),
            (_, Some(since)) => Some(self.release_timeout.saturating_sub(self.since(since)).min(RECHECK)),
            _ => (self.lacks_backup || matches!(view.plan.block, Some(Block::Held(_)))).then_some(RECHECK),
        };
        // A certificate is valid through its last second.
        let ends = view.plan.keys.values().filter_map(|key| key.next_expiry);
        let left = |end| Duration::try_from(self.cluster.now().0.duration_until(end)).unwrap_or_default();
        let expiries = ends.map(|end| (left(end) + Duration::from_secs(1)).min(LONGEST_SLEEP));
        retry.into_iter().chain(expiries).min().map_or(Next::Rest, Next::After)
    }

    fn since(&self, then: Timestamp) -> Duration {
        self.now.duration_since(then).try_into().unwrap_or_default()
    }
}

fn set_status(view: &mut View, status: MergeTargetStatus) {
    Arc::make_mut(&mut view.snapshot.merge_target).status = Some(status);
}

/// Why a key could not be released, if one could not.
fn held_key(plan: &Plan) -> Option<String> {
    let problems = plan.problems();
    problems.iter().find(|it| it.source.is_none() && plan.keys.contains_key(&it.key)).map(ToString::to_string)
}
