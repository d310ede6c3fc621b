//! One reconcile of a MergeTarget. The protocol decides on each step, and this carries it out on the API server.

use std::{collections::HashSet, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{MergeTarget, MergeTargetStatus, Name, Object, annotation, condition},
    fragment,
    history::Draft,
    plan::{Block, LeavingSource},
    reconcile::{self, Candidate, Cluster, Failure, Next, RunState, Step, View},
    select::Snapshot,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use tokio::time::Instant;

use super::{KeptClaim, LastWrite, Memory, Targets, Versions, has_status_of_old_crd, is_finalized, report, write};
use crate::{
    client::{Client, Error, Resource, Result},
    fetch::{cache, remote},
    planner,
    watch::Cause,
    workers::context::{Context, Finalizer},
};

/// No watch shows that the CRDs were upgraded.
const OLD_CRDS_RECHECK: Duration = Duration::from_mins(1);
/// No watch shows that a kubeconfig's Secret is mended.
const KUBECONFIG_RECHECK: Duration = Duration::from_secs(5);
/// Events in another cluster that come this close together make one reconcile.
const REMOTE_DELAY: Duration = Duration::from_millis(100);

pub struct Steps<'a> {
    worker: &'a Targets<'a>,
    context: &'a Context,
    name: &'a Name,
    /// When the change was seen.
    since: Instant,
    /// Until the run ends, its `settled` is set only while sources may be left unchecked for a later plan.
    pub memory: Memory,
    /// Of the MergeTarget's version that was planned, or that our last write to it gave.
    pub meta: ObjectMeta,
    /// What counts for the pace: the bytes written, and a share for each plan.
    pub cost: usize,
    /// The versions that the plan in force was made from. None if it releases the target.
    planned: Option<Versions>,
    written: Option<Written>,
    /// The changes of the bases, which become history once their status is stored.
    changed_bases: Option<Draft>,
    /// When to reconcile again, for what no watch shows.
    retry: Option<Instant>,
    /// Whether the validator's run that was asked for last has yet to give a verdict.
    awaits_validator: bool,
    /// The error behind the protocol's failure.
    error: Option<Error>,
}

/// The target after our write.
struct Written {
    version: Option<String>,
    /// An admission plugin may have changed what we sent.
    is_as_sent: bool,
}

impl Cluster for Steps<'_> {
    fn now(&self) -> Time {
        self.context.now()
    }

    fn merge_target(&mut self) -> Option<Arc<MergeTarget>> {
        let merge_target = self.worker.merge_target(self.name)?;
        self.meta = merge_target.metadata.clone();
        Some(merge_target)
    }

    async fn gather(&mut self) -> std::result::Result<Option<Snapshot>, Failure> {
        let cache = &self.context.cache;
        let snapshot = loop {
            let Some(snapshot) = self.snapshot().await.map_err(|error| self.failed(error))? else { return Ok(None) };
            let waiting = snapshot.waiting();
            if waiting.is_empty() {
                break snapshot;
            }
            if self.may_leave_changes_waiting(&snapshot) {
                let causes = waiting.into_iter().map(|id| Cause::SourceIn(id.name.namespace));
                cache.queues.add_target_for(self.name.clone(), causes, Duration::ZERO);
                break snapshot;
            }
            self.memory.settled = None;
        };
        if let Some(retry) = cache.next_retry(&snapshot.feeds) {
            self.retry_at(retry);
        }
        if let Ok(id) = &snapshot.target
            && let Some(retry) = cache.state().bodies.retry_at(snapshot.account.as_ref(), id, &snapshot.live)
        {
            self.retry_at(retry);
        }
        if has_status_of_old_crd(&snapshot.merge_target) {
            self.retry_at(Instant::now() + OLD_CRDS_RECHECK);
        }
        Ok(Some(snapshot))
    }

    async fn plan(&mut self, snapshot: Snapshot) -> View {
        self.cost += fragment::cost(&snapshot.feeds) / 32;
        self.memory.is_large = cache::plan_cost(&snapshot) > planner::LARGE;
        let view = cache::plan(self.context.client.surroundings().planner, snapshot).await;
        if view.snapshot.merge_target.is_remote() && matches!(view.plan.block, Some(Block::Held(_))) {
            self.retry_at(Instant::now() + KUBECONFIG_RECHECK);
        }
        view
    }

    fn is_reselected(&self) -> bool {
        self.context.cache.queues.reselections(self.name) != self.memory.reselections
    }

    fn backs_off(&mut self, view: &View) -> Option<String> {
        let (wait, message) = self.memory.last_write.as_ref()?.back_off(view)?;
        self.retry_at(Instant::now() + wait);
        Some(message)
    }

    fn validate(&mut self, candidate: &Candidate) -> RunState {
        let (state, retry) = self.worker.validators.ask(self.name, candidate);
        if let Some(retry) = retry {
            self.retry_at(retry);
        }
        self.awaits_validator = matches!(state, RunState::Running | RunState::NoVerdict(_));
        state
    }

    async fn give_up_fields(&mut self, view: &View) -> std::result::Result<(), Failure> {
        let result = self.on_target(write::give_up_fields(&self.target_client(view), view)).await;
        result.map_err(|error| self.failed(error))?;
        self.offer_kept_claim(view).await;
        Ok(())
    }

    async fn carry_out(&mut self, step: Step<'_>) -> std::result::Result<(), Failure> {
        self.track_plan(&step);
        let result = match step {
            Step::CatchUp(view) => self.catch_up(view).await,
            Step::StoreStatus(status) => self.store_status(status).await,
            Step::AddFinalizer => self.set_finalizer(Finalizer::Add).await,
            Step::DropFinalizer => {
                self.worker.contracts.withdraw(self.name).await;
                self.set_finalizer(Finalizer::Remove).await
            }
            Step::Write(view) => self.write(view).await,
            Step::DryRun(view) => {
                self.on_target(write::send(&self.target_client(view).dry_run(), view)).await.map(drop)
            }
            Step::Report(view, status) => {
                report::status(self.context, view, status);
                Ok(())
            }
            Step::Warn(reason, message) => {
                self.context.events.warn(&self.meta, reason, &message);
                Ok(())
            }
        };
        result.map_err(|error| self.failed(error))
    }
}

impl<'a> Steps<'a> {
    pub fn new(worker: &'a Targets<'a>, name: &'a Name, since: Instant, meta: ObjectMeta, memory: Memory) -> Self {
        Self {
            worker,
            context: worker.context,
            name,
            since,
            memory,
            meta,
            cost: 0,
            planned: None,
            written: None,
            changed_bases: None,
            retry: None,
            awaits_validator: false,
            error: None,
        }
    }

    /// Runs the protocol, queues any retry, and leaves in `memory` what the next reconcile must know.
    pub async fn run(&mut self) -> Result<()> {
        let queues = &self.context.cache.queues;
        let reselections = queues.reselections(self.name);
        let periods = self.worker.periods;
        let mut protocol = std::mem::take(&mut self.memory.protocol);
        let result = reconcile::reconcile(self, &mut protocol, periods).await.result;
        self.memory.protocol = protocol;
        if let Ok(Next::After(delay)) = result {
            self.retry_at(Instant::now() + delay);
        }
        if let Some(retry) = self.retry {
            queues.targets.add_after(self.name.clone(), retry.duration_since(Instant::now()));
        }
        self.memory.has_retry = self.retry.is_some();
        if result.is_err() {
            self.memory.settled = None;
            return self.error.take().map_or(Ok(()), Err);
        }
        if !self.awaits_validator {
            self.worker.validators.forget(self.name);
        }
        self.memory.settled = self.final_versions();
        self.memory.reselections = reselections;
        Ok(())
    }

    /// The protocol also makes plans that it only compares or tries out. A plan is in force once it is written or
    /// reported, so only then does it count for the history, and for recognising our own write later.
    fn track_plan(&mut self, step: &Step) {
        let (Step::Write(view) | Step::Report(view, _)) = step else { return };
        let View { snapshot, plan } = view;
        self.planned = match &plan.target {
            Some(target) if !plan.releasing => Some(Versions {
                of_merge_target: None,
                target: target.clone(),
                of_target: snapshot.live.object().and_then(|live| live.metadata.resource_version.clone()),
            }),
            _ => None,
        };
        self.worker.history.record_plan(view);
        if let Step::Report(_, status) = step {
            self.changed_bases = self.worker.history.draft_changed_bases(view, status);
        }
    }

    /// The versions that this reconcile leaves behind. None if the target has to be planned again in any case.
    fn final_versions(&mut self) -> Option<Versions> {
        let mut versions = self.planned.take()?;
        versions.of_merge_target.clone_from(&self.meta.resource_version);
        match self.written.take() {
            Some(Written { is_as_sent: false, .. }) => None,
            Some(Written { version, .. }) => Some(Versions { of_target: version, ..versions }),
            None => Some(versions),
        }
    }

    fn failed(&mut self, error: Error) -> Failure {
        let failure = error.failure();
        // The first error is kept, since a later one may only say that the first could not be reported.
        if self.error.as_ref().is_none_or(|first| first.pause() < error.pause()) {
            self.error = Some(error);
        }
        failure
    }

    fn retry_at(&mut self, at: Instant) {
        self.retry = Some(self.retry.map_or(at, |earlier| earlier.min(at)));
    }

    async fn snapshot(&mut self) -> Result<Option<Snapshot>> {
        let Context { cache, client, .. } = self.context;
        let snapshot = if self.memory.settled.is_some() {
            cache.snapshot_within_budget(client, self.name).await?
        } else {
            cache.snapshot(client, self.name).await?
        };
        let Some(mut snapshot) = snapshot.filter(|snapshot| !is_finalized(&snapshot.merge_target)) else {
            return Ok(None);
        };
        self.meta = snapshot.merge_target.metadata.clone();
        if snapshot.merge_target.is_remote() {
            self.read_remote(&mut snapshot).await?;
        } else {
            self.memory.link = None;
        }
        Ok(Some(snapshot))
    }

    /// A source that waits keeps what it has in the target. That is its last accepted state only if the target is as
    /// we left it, under the same settings and selectors, and with no key held.
    fn may_leave_changes_waiting(&self, snapshot: &Snapshot) -> bool {
        let Some(settled) = &self.memory.settled else { return false };
        let MergeTarget { metadata, status, .. } = &*snapshot.merge_target;
        let ready = status.as_ref().and_then(|status| condition::find(&status.conditions, condition::READY));
        ready.is_some_and(|ready| ready.status == "True")
            && settled.of_merge_target == metadata.resource_version
            && snapshot.live.object().is_some_and(|live| settled.of_target == live.metadata.resource_version)
            && !self.is_reselected()
    }

    async fn read_remote(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        let read = remote::read_target(&self.context.client, snapshot, &mut self.memory.link);
        let result = self.worker.pool.without_slot(read).await;
        if let (Some(link), Ok(id)) = (&mut self.memory.link, &snapshot.target) {
            let cache = self.context.cache.clone();
            let name = self.name.clone();
            link.watch(id, move || cache.queues.add_target_for(name.clone(), [Cause::RemoteTarget], REMOTE_DELAY));
        }
        result
    }

    async fn catch_up(&mut self, view: &View) -> Result<()> {
        let Context { cache, client, verdicts, .. } = self.context;
        // A source is leaving, and its entries may have moved into one whose change waits.
        self.memory.settled = None;
        if view.is_first_merge() {
            cache.state().streams.check_no_passing_outage()?;
        }
        let sources: HashSet<_> = view.snapshot.sources().map(|source| &source.id).collect();
        let mut former: Vec<_> =
            verdicts.lock().objects(self.name).filter(|id| !sources.contains(id)).cloned().collect();
        {
            // While a namespace is down, only a source that we know to be gone may leave. An unknown one may be in
            // that namespace, and one that is there may by now have the labels that a new selector asks for.
            let catalog = cache.catalog();
            if let Some(outage) = catalog.unlisted.values().next() {
                former.retain(|id| {
                    !(catalog.unlisted.contains_key(&id.name.namespace) && catalog.objects.contains_key(id))
                });
                if !LeavingSource::are_of(&view.plan.departures, former.iter().chain(sources)) {
                    return Err(Error::Unwatched(outage.detail.clone()));
                }
            }
        }
        cache.catch_up(client, self.name, if self.is_reselected() { &former } else { &[] }).await
    }

    async fn set_finalizer(&mut self, change: Finalizer) -> Result<()> {
        self.meta = self.context.set_finalizer(Resource::MergeTargets, &self.meta, change).await?;
        Ok(())
    }

    async fn store_status(&mut self, status: &MergeTargetStatus) -> Result<()> {
        if let Some(ready) = condition::find(&status.conditions, condition::READY) {
            let mut targets = self.context.metrics.targets.lock();
            targets.entry(self.name.clone()).or_default().readiness.ready.clone_from(&ready.status);
        }
        self.cost += status.data.values().map(|key| key.init.as_ref().map_or(0, String::len)).sum::<usize>();
        let changed_bases = self.changed_bases.take();
        self.meta = self.context.set_status(Resource::MergeTargets, &self.meta, status).await?;
        if let Some(draft) = changed_bases {
            self.worker.history.record(self.name, draft);
        }
        Ok(())
    }

    async fn write(&mut self, view: &View) -> Result<()> {
        let Context { cache, metrics, .. } = self.context;
        let View { snapshot, plan } = view;
        let answer = self.on_target(write::send(&self.target_client(view), view)).await;
        let outcome = match &answer {
            Ok(_) => "success",
            Err(error) if error.is_stale() => "conflict",
            Err(_) => "error",
        };
        *metrics.targets.lock().entry(self.name.clone()).or_default().writes.entry(outcome).or_default() += 1;
        let is_local = self.memory.link.is_none();
        if let Ok(Some(stored)) = &answer {
            self.cost += stored.size() + stored.annotation(annotation::LEDGER).map_or(0, str::len);
            let is_as_sent = plan.next.as_ref().is_some_and(|sent| has_same_content(sent, stored));
            self.written = Some(Written { version: stored.metadata.resource_version.clone(), is_as_sent });
            if self.counts_on_webhook(view) {
                self.memory.kept_claim = KeptClaim::of(stored, self.memory.kept_claim);
            }
            if is_local {
                cache.put_target(snapshot.account.as_ref(), stored.clone());
            }
        } else if is_local && let Some(id) = &plan.target {
            // The next plan must read it again.
            cache.state().bodies.remove(id);
        }
        if answer.as_ref().is_err_and(|error| error.code().is_none_or(|code| code >= 500)) {
            self.worker.history.record_unanswered_write(view);
        }
        let stored = answer?;

        let changes = self.worker.history.changes_of(view);
        report::write(self.context, view, &changes);
        self.worker.history.record_write(view, stored.as_ref(), changes, self.is_reselected());
        metrics.write_latency.observe(self.since.elapsed().as_secs_f64());
        self.memory.last_write = Some(LastWrite::new(self.memory.last_write.as_ref(), view));
        Ok(())
    }

    fn counts_on_webhook(&self, View { snapshot, plan }: &View) -> bool {
        let merge_target = &snapshot.merge_target;
        self.worker.serves_webhook && !(merge_target.is_remote() || merge_target.spec.suspend || plan.releasing)
    }

    async fn offer_kept_claim(&mut self, view: &View) {
        let earlier = self.memory.kept_claim;
        self.memory.kept_claim = match view.snapshot.live.object() {
            _ if !self.counts_on_webhook(view) => None,
            _ if self.written.is_some() => earlier,
            Some(live) => KeptClaim::offer(&self.target_client(view), live, earlier).await,
            None => None,
        };
        if let Some(claim) = self.memory.kept_claim {
            self.retry_at(claim.retry_at);
        }
    }

    fn target_client(&self, view: &View) -> Client {
        match &self.memory.link {
            Some(link) => link.client.clone(),
            None => self.context.client.acting_as(view.snapshot.account.as_ref()),
        }
    }

    /// Awaits requests for the target. Another cluster may hang, so no slot is kept while we wait for one.
    async fn on_target<T>(&self, requests: impl Future<Output = T>) -> T {
        let requests = Box::pin(requests);
        if self.memory.link.is_some() { self.worker.pool.without_slot(requests).await } else { requests.await }
    }
}

fn has_same_content(a: &Object, b: &Object) -> bool {
    a.data == b.data && a.metadata.annotations == b.metadata.annotations && a.metadata.labels == b.metadata.labels
}
