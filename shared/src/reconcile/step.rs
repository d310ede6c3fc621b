//! What a reconcile asks of whoever runs it, and how that can fail.

use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::validation::{Candidate, RunState};
use crate::{
    api::{MergeTarget, MergeTargetStatus, annotation},
    plan::{Plan, Write, plan},
    report::WriteFailure,
    select::Snapshot,
};

/// A plan, with what it was made from.
pub struct View {
    pub snapshot: Snapshot,
    pub plan: Plan,
}

/// The I/O of a reconcile.
pub enum Step<'a> {
    /// Wait until the watches have shown all that decides which objects feed the MergeTarget.
    CatchUp(&'a View),
    /// Replace the MergeTarget's status, unless the MergeTarget has changed since it was gathered.
    StoreStatus(&'a MergeTargetStatus),
    AddFinalizer,
    DropFinalizer,
    /// Make the target `plan.next`, unless it has changed since it was gathered.
    Write(&'a View),
    /// Ask whether that write would be accepted, and store nothing.
    DryRun(&'a View),
    /// Update the metrics, the Events and the sources' notes.
    Report(&'a View, &'a MergeTargetStatus),
    /// Send an Event with this reason and message.
    Warn(&'static str, String),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The inputs are out of date. Gathering them again is enough.
    #[error("{0}")]
    Stale(String),
    /// The same step may work later.
    #[error("{0}")]
    Passing(String),
    /// The same step will fail until a person acts.
    #[error("{message}")]
    Lasting {
        message: String,
        /// Whether what was sent is refused, by a policy or for its size, so that something else might be accepted.
        is_about_content: bool,
    },
}

/// When to reconcile again, besides whenever an input changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Rest,
    After(Duration),
}

/// How a reconcile ended.
pub struct Ending {
    /// The last plan, marked as written if it was.
    pub plan: Option<Plan>,
    /// Why that plan was not written.
    pub write_failure: Option<WriteFailure>,
    /// After a failure, reconcile again with backoff.
    pub result: Result<Next, Failure>,
}

/// How the reconciles of one MergeTarget reach a cluster, or a copy of one in memory.
#[expect(async_fn_in_trait, reason = "a reconcile stays on its thread")]
pub trait Cluster {
    /// Whether its inputs come from watches, which can lag.
    const IS_WATCHED: bool = true;

    fn now(&self) -> Time;

    /// The MergeTarget as it is now known. The next [`Step::StoreStatus`] is for this version.
    fn merge_target(&mut self) -> Option<Arc<MergeTarget>>;

    /// Returns all inputs or fails, and never returns a part of them. None if there is no MergeTarget to reconcile.
    async fn gather(&mut self) -> Result<Option<Snapshot>, Failure>;

    async fn plan(&mut self, snapshot: Snapshot) -> View {
        View::of(snapshot)
    }

    /// Whether a selector, a spec or a namespace's labels have changed since the last reconcile that ended well.
    fn is_reselected(&self) -> bool {
        false
    }

    /// Why the write must wait, if it only repeats one that another writer keeps undoing.
    fn backs_off(&mut self, _: &View) -> Option<String> {
        None
    }

    /// How the validator's run on this candidate stands. It starts one if there is none, and never waits for its end.
    fn validate(&mut self, candidate: &Candidate) -> RunState;

    /// Gives up the field manager's claim on what a plan that is written has released.
    async fn give_up_fields(&mut self, _: &View) -> Result<(), Failure> {
        Ok(())
    }

    async fn carry_out(&mut self, step: Step<'_>) -> Result<(), Failure>;
}

impl View {
    pub fn of(snapshot: Snapshot) -> Self {
        Self { plan: plan(&snapshot), snapshot }
    }

    pub(super) fn writes(&self) -> bool {
        self.plan.write != Write::Nothing && self.plan.block.is_none()
    }

    /// Whether it writes, other than to release the target.
    pub(super) fn merges(&self) -> bool {
        self.writes() && !self.plan.releasing
    }

    /// Whether it writes a target that has no ledger, so that nothing shows what the plan leaves out.
    pub fn is_first_merge(&self) -> bool {
        let ledger = self.snapshot.live.object().and_then(|live| live.annotation(annotation::LEDGER));
        self.merges() && ledger.is_none()
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.snapshot.merge_target.metadata.deletion_timestamp.is_some()
    }
}

/// Runs a reconcile whose cluster is in memory, and so never waits.
pub fn at_once<T>(reconcile: impl Future<Output = T>) -> T {
    match pin!(reconcile).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(ending) => ending,
        Poll::Pending => unreachable!("a cluster in memory has waited"),
    }
}
