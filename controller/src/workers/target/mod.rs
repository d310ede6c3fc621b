//! Reconciles a MergeTarget: decides whether there is anything to do, and then lets [`Steps`] carry out the protocol of
//! [`cmmc_shared::reconcile`].

mod claim;
mod contention;
mod report;
mod steps;
mod write;

use std::{collections::HashMap, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{MergeTarget, Name, ObjectRef},
    reconcile::{self, Periods},
    report::unplanned_status,
};
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout},
};

use self::{claim::KeptClaim, contention::LastWrite, steps::Steps};
use super::{
    Context, Contracts, History, Pool, Validators,
    pace::Pace,
    pool::{PANICKED, Worker},
};
use crate::{
    client::{Resource, Result},
    fetch::remote::Link,
    options::Options,
    watch::Cause,
};

/// The longest that a large target waits for a permit, so that `/healthz` does not take it for stuck.
const LONGEST_WAIT: Duration = Duration::from_mins(1);

pub struct Targets<'a> {
    context: &'a Context,
    pool: &'a Pool<'a>,
    contracts: &'a Contracts<'a>,
    history: &'a History,
    validators: &'a Validators<'a>,
    periods: Periods,
    serves_webhook: bool,
    /// The boxes keep the table's free slots small.
    memories: Mutex<HashMap<Name, Box<Memory>>>,
    /// A target whose plans are large needs one. There are half as many as slots, so small targets always find a slot.
    large_permits: Semaphore,
}

/// What is kept from one reconcile of a MergeTarget to the next.
#[derive(Clone, Default)]
struct Memory {
    protocol: reconcile::Memory,
    last_write: Option<LastWrite>,
    kept_claim: Option<KeptClaim>,
    /// The connection to the target's cluster, if that is another.
    link: Option<Link>,
    pace: Pace,
    /// The count of reselections before the last reconcile that succeeded.
    reselections: u64,
    /// The versions with which the last reconcile ended, if it succeeded. An event that shows these is our own write.
    settled: Option<Versions>,
    /// Whether it is to be repeated although nothing changes.
    has_retry: bool,
    /// Whether its last plan was large.
    is_large: bool,
}

/// The resourceVersions of a MergeTarget and of its target.
#[derive(Clone)]
struct Versions {
    of_merge_target: Option<String>,
    target: ObjectRef,
    /// None if it does not exist.
    of_target: Option<String>,
}

impl<'a> Targets<'a> {
    pub fn new(
        context: &'a Context,
        pool: &'a Pool<'a>,
        contracts: &'a Contracts<'a>,
        history: &'a History,
        validators: &'a Validators<'a>,
        options: &Options,
    ) -> Self {
        let periods = Periods { release_timeout: options.release_timeout, resync: options.resync_interval };
        let serves_webhook = options.serves_webhook();
        let large_permits = Semaphore::new((pool.slots / 2).max(1));
        Self {
            context,
            pool,
            contracts,
            history,
            validators,
            periods,
            serves_webhook,
            memories: Mutex::default(),
            large_permits,
        }
    }

    pub async fn forget_inputs_at_each_relist(&self) {
        loop {
            self.context.cache.next_relist().await;
            for memory in self.memories.lock().values_mut() {
                memory.protocol.forget_inputs();
            }
        }
    }

    /// A target in another cluster takes no permit, or a cluster that hangs would keep it.
    async fn permit_if_large(&self, name: &Name) -> Option<SemaphorePermit<'_>> {
        if !self.memories.lock().get(name).is_some_and(|memory| memory.is_large && memory.link.is_none()) {
            return None;
        }
        self.pool.without_slot(timeout(LONGEST_WAIT, self.large_permits.acquire())).await.ok()?.ok()
    }

    /// A copy to work on. If this reconcile is dropped or panics, the next must run in full, even when our own write
    /// triggered it. So what stays behind is not settled.
    fn check_out_memory(&self, name: &Name) -> Memory {
        match self.memories.lock().get_mut(name) {
            Some(memory) => Memory { settled: memory.settled.take(), ..Memory::clone(memory) },
            None => Memory::default(),
        }
    }

    fn merge_target(&self, name: &Name) -> Option<Arc<MergeTarget>> {
        self.context.merge_target(name).filter(|merge_target| !is_finalized(merge_target))
    }

    fn are_current(&self, versions: &Versions, merge_target: &MergeTarget) -> bool {
        let of_target = self.context.cache.catalog().objects.get(&versions.target).map(|head| head.version.to_string());
        // A change in another cluster is queued with a cause of its own.
        versions.of_merge_target == merge_target.metadata.resource_version
            && (merge_target.is_remote() || versions.of_target == of_target)
    }

    fn forget(&self, name: &Name) {
        let Context { cache, metrics, events, verdicts, .. } = self.context;
        metrics.targets.lock().remove(name);
        self.memories.lock().remove(name);
        self.history.forget(name);
        self.validators.forget(name);
        cache.state().fragments.parse_cache(name.clone()).clear();
        events.forget(Resource::MergeTargets, name);
        for id in verdicts.lock().remove(name) {
            cache.queues.add_annotation(id);
        }
    }
}

impl Worker for Targets<'_> {
    type Key = Name;
    const NAME: &'static str = "mergetarget";

    async fn reconcile(&self, name: &Name, since: Instant) -> Result<()> {
        let Context { cache, background, .. } = self.context;
        let _permit = self.permit_if_large(name).await;
        let causes = cache.queues.take_causes(name);
        let Some(merge_target) = self.merge_target(name) else {
            self.forget(name);
            return Ok(());
        };
        let mut memory = self.check_out_memory(name);
        let is_settled = memory.settled.as_ref().is_some_and(|settled| self.are_current(settled, &merge_target));
        let is_own_write = causes.is_empty() && !memory.has_retry;
        let pause = memory.pace.pause(&causes);
        if is_settled && (is_own_write || !pause.is_zero()) {
            if !causes.is_empty() {
                cache.queues.add_target_for(name.clone(), causes, pause);
            }
            self.memories.lock().insert(name.clone(), Box::new(memory));
            return Ok(());
        }

        if !is_settled || causes.contains(&Cause::Other) {
            memory.settled = None;
        }
        let mut steps = Steps::new(self, name, since, merge_target.metadata.clone(), memory);
        let result = steps.run().await;
        let Steps { mut memory, meta, cost, .. } = steps;
        memory.pace.add(&causes, cost);
        self.memories.lock().insert(name.clone(), Box::new(memory));
        result?;
        // A watch does not show it when the CRDs are upgraded, and the status then reads differently.
        if has_status_of_old_crd(&merge_target) {
            cache.refresh(background, Resource::MergeTargets, &meta).await?;
        }
        Ok(())
    }

    async fn report_panic(&self, name: &Name) -> Result<()> {
        let Some(merge_target) = self.context.merge_target(name) else { return Ok(()) };
        self.context.metrics.targets.lock().entry(name.clone()).or_default().readiness.ready = "False".into();
        let status = unplanned_status(&merge_target, PANICKED, &self.context.now());
        if merge_target.status.as_ref() != Some(&status) {
            self.context.set_status(Resource::MergeTargets, &merge_target.metadata, &status).await?;
        }
        Ok(())
    }
}

/// Whether it is deleted, and we have nothing more to do for it.
fn is_finalized(merge_target: &MergeTarget) -> bool {
    merge_target.metadata.deletion_timestamp.is_some() && !merge_target.has_finalizer()
}

/// The Go controller's CRD prunes the fields that it does not know.
fn has_status_of_old_crd(merge_target: &MergeTarget) -> bool {
    merge_target.status.as_ref().is_some_and(|status| status.observed_generation.is_none())
}
