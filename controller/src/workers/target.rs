//! Carries out the protocol's steps for one MergeTarget, on the API server.

use std::{collections::HashSet, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{Kind, MergeTarget, MergeTargetStatus, Name, Object, ObjectRef, annotation, condition, finalizer},
    history::Draft,
    plan::{Block, LeavingSource},
    reconcile::{self, Cluster, Failure, Next, Step, View},
    select::Snapshot,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use tokio::{
    sync::SemaphorePermit,
    time::{Instant, timeout},
};
use tracing::info;

use super::{Reconciler, field_claims, fight::Fight, pace::Pace};
use crate::{
    cache,
    client::{Client, Error, Resource, Result},
    planner,
    remote::{self, Link},
};

/// No watch shows that the CRDs were upgraded.
const OLD_CRDS_RECHECK: Duration = Duration::from_mins(1);
/// No watch shows that a kubeconfig's Secret is mended.
const KUBECONFIG_RECHECK: Duration = Duration::from_secs(5);
/// The longest that a large target waits for a place, so that `/healthz` does not take it for stuck.
const LONGEST_WAIT: Duration = Duration::from_mins(1);
/// Events in another cluster that come this close together make one look.
const REMOTE_DELAY: Duration = Duration::from_millis(100);

/// What is kept from one reconcile of a MergeTarget to the next.
#[derive(Clone, Default)]
pub struct Memory {
    protocol: reconcile::Memory,
    fight: Option<Fight>,
    link: Option<Link>,
    pace: Pace,
    /// The count of reselections before the last reconcile that ended well.
    reselections: u64,
    /// The versions with which the last reconcile ended, if it ended well.
    at_rest: Option<Versions>,
    /// Whether it is to be repeated although nothing changes.
    has_retry: bool,
    is_large: bool,
}

#[derive(Clone, PartialEq)]
struct Versions {
    merge_target: Option<String>,
    target: ObjectRef,
    /// None if it does not exist.
    of_target: Option<String>,
}

struct Steps<'a> {
    with: &'a Reconciler,
    name: &'a Name,
    /// When the change was seen.
    since: Instant,
    fight: Option<Fight>,
    link: Option<Link>,
    /// Of the MergeTarget's version that was planned, or that our last write to it gave.
    meta: ObjectMeta,
    /// The version of the target that our write gave, and whether it is what we sent.
    written: Option<(Option<String>, bool)>,
    last_view: Option<Versions>,
    /// What the last reconcile ended with, if only sources have changed since.
    at_rest_before: Option<Versions>,
    /// When to come back for what no watch shows.
    retry: Option<Instant>,
    error: Option<Error>,
    /// What it has cost: the bytes written, and a share for each plan.
    bytes: usize,
    /// Whether its last plan was large.
    is_large: bool,
    reselections: u64,
    /// What the status that is about to be stored changes of the bases.
    bases: Option<Draft>,
}

impl Reconciler {
    /// `since` is when the change was seen.
    pub(super) async fn reconcile_target(&self, name: &Name, since: Instant) -> Result<()> {
        let _place = self.place_for(name).await;
        let news = self.cache.queues.take_news(name);
        let Some(merge_target) = self.reconciled(name) else {
            self.forget_target(name);
            return Ok(());
        };
        // Until this run has ended well, the next is no echo.
        let mut memory = self.memories.lock().get_mut(name).map(Memory::take).unwrap_or_default();
        let is_at_rest = memory.at_rest.as_ref().is_some_and(|at_rest| self.are_current(at_rest, &merge_target));
        let pause = memory.pace.pause(&news);
        if is_at_rest && ((news.is_empty() && !memory.has_retry) || !pause.is_zero()) {
            if !news.is_empty() {
                self.cache.queues.add_news(name.clone(), news, pause);
            }
            self.memories.lock().insert(name.clone(), memory);
            return Ok(());
        }
        let mut steps = Steps {
            with: self,
            name,
            since,
            fight: memory.fight.take(),
            link: memory.link.take(),
            meta: merge_target.metadata.clone(),
            written: None,
            last_view: None,
            at_rest_before: if is_at_rest && !news.contains(&None) { memory.at_rest.clone() } else { None },
            retry: None,
            error: None,
            bytes: 0,
            is_large: memory.is_large,
            bases: None,
            reselections: memory.reselections,
        };
        let reselections = self.cache.queues.reselections(name);
        let result = reconcile::reconcile(&mut steps, &mut memory.protocol, self.release_timeout).await.result;
        if let Ok(Next::After(delay)) = result {
            steps.come_back(Instant::now() + delay);
        }
        if let Some(retry) = steps.retry {
            self.cache.queues.targets.add_after(name.clone(), retry.duration_since(Instant::now()));
        }
        if result.is_ok() {
            memory.reselections = reselections;
        }
        memory.pace.add(&news, steps.bytes);
        (memory.has_retry, memory.is_large) = (steps.retry.is_some(), steps.is_large);
        memory.at_rest = steps.at_rest().filter(|_| result.is_ok());
        self.memories.lock().insert(name.clone(), Memory { fight: steps.fight, link: steps.link, ..memory });
        match (result, steps.error) {
            (Err(_), Some(error)) => Err(error),
            _ if merge_target.status.as_ref().is_some_and(|status| status.observed_generation.is_none()) => {
                self.cache.refresh(&self.background, Resource::MergeTargets, &steps.meta).await
            }
            _ => Ok(()),
        }
    }

    /// A place for a large target. One in another cluster takes none, or a cluster that hangs would keep it.
    async fn place_for(&self, name: &Name) -> Option<SemaphorePermit<'_>> {
        self.memories.lock().get(name).filter(|memory| memory.is_large && memory.link.is_none())?;
        let wait = timeout(LONGEST_WAIT, self.places_for_large.acquire());
        self.aside(wait).await.ok()?.ok()
    }

    pub(super) fn merge_target(&self, name: &Name) -> Option<Arc<MergeTarget>> {
        self.cache.catalog().merge_targets.get(name).cloned()
    }

    /// None for one that we have let go of.
    fn reconciled(&self, name: &Name) -> Option<Arc<MergeTarget>> {
        self.merge_target(name).filter(|it| is_reconciled(it))
    }

    fn are_current(&self, versions: &Versions, merge_target: &MergeTarget) -> bool {
        let of_target = self.cache.catalog().objects.get(&versions.target).map(|head| head.version.to_string());
        // A change in another cluster comes as news.
        versions.merge_target == merge_target.metadata.resource_version
            && (merge_target.is_remote() || versions.of_target == of_target)
    }
}

fn is_reconciled(merge_target: &MergeTarget) -> bool {
    merge_target.metadata.deletion_timestamp.is_none() || merge_target.has_finalizer()
}

impl Memory {
    fn take(&mut self) -> Self {
        Self { at_rest: self.at_rest.take(), ..self.clone() }
    }
}

impl Cluster for Steps<'_> {
    fn now(&self) -> Time {
        self.with.client.around().now()
    }

    fn merge_target(&mut self) -> Option<Arc<MergeTarget>> {
        self.with.reconciled(self.name).inspect(|it| self.meta = it.metadata.clone())
    }

    async fn gather(&mut self) -> std::result::Result<Option<Snapshot>, Failure> {
        let cache = &self.with.cache;
        let snapshot = loop {
            let Some(snapshot) = self.snapshot().await.map_err(|error| self.failed(error))? else { return Ok(None) };
            let waiting = snapshot.waiting();
            if waiting.is_empty() {
                break snapshot;
            }
            if self.may_leave_changes_waiting(&snapshot) {
                let news = waiting.into_iter().map(|id| Some(id.name.namespace));
                cache.queues.add_news(self.name.clone(), news, Duration::ZERO);
                break snapshot;
            }
            self.at_rest_before = None;
        };
        let target = snapshot.target.as_ref().ok().map(|id| (snapshot.account.as_ref(), id, &snapshot.live));
        let retry = cache.next_retry(&snapshot.feeds, target);
        retry.into_iter().for_each(|retry| self.come_back(retry));
        if snapshot.merge_target.status.as_ref().is_some_and(|status| status.observed_generation.is_none()) {
            self.come_back(Instant::now() + OLD_CRDS_RECHECK);
        }
        Ok(Some(snapshot))
    }

    async fn plan(&mut self, snapshot: Snapshot) -> View {
        self.bytes += cmmc_shared::fragment::cost(&snapshot.feeds) / 32;
        self.is_large = cache::plan_cost(&snapshot) > planner::LARGE;
        let view = cache::plan(self.with.client.around().planner, snapshot).await;
        if view.snapshot.merge_target.is_remote() && matches!(view.plan.block, Some(Block::Held(_))) {
            self.come_back(Instant::now() + KUBECONFIG_RECHECK);
        }
        view
    }

    fn is_reselected(&self) -> bool {
        self.with.cache.queues.reselections(self.name) != self.reselections
    }

    fn backs_off(&mut self, view: &View) -> Option<String> {
        let (wait, message) = self.fight.as_ref()?.back_off(view)?;
        self.come_back(Instant::now() + wait);
        Some(message)
    }

    async fn give_up_fields(&mut self, view: &View) -> std::result::Result<(), Failure> {
        let result = match &self.link {
            Some(link) => self.with.aside(field_claims::give_up(&link.client, view)).await,
            None => field_claims::give_up(&self.with.client.acting_as(view.snapshot.account.as_ref()), view).await,
        };
        result.map_err(|error| self.failed(error))
    }

    async fn carry_out(&mut self, step: Step<'_>) -> std::result::Result<(), Failure> {
        let (with, resource) = (self.with, Resource::MergeTargets);
        let result = match step {
            Step::CatchUp(view) => {
                // A source is leaving, and its entries may have moved into one whose change waits.
                self.at_rest_before = None;
                self.catch_up(view).await
            }
            Step::StoreStatus(status) => self.store_status(status).await,
            Step::AddFinalizer | Step::DropFinalizer => {
                let is_added = matches!(step, Step::AddFinalizer);
                if !is_added {
                    with.withdraw_contracts(self.name).await;
                }
                let answer = with.set_finalizer(resource, &self.meta, finalizer::MERGE_TARGET, is_added).await;
                answer.map(|meta| self.meta = meta)
            }
            Step::Write(view) => self.write(view).await,
            Step::DryRun(view) => self.send(view, true).await.map(drop),
            Step::Report(view, status) => {
                self.last_view = view.plan.target.clone().filter(|_| !view.plan.releasing).map(|target| Versions {
                    merge_target: None,
                    target,
                    of_target: view.snapshot.live.object().and_then(|live| live.metadata.resource_version.clone()),
                });
                with.tell(view, status);
                with.note_plan(view);
                self.bases = with.changed_bases(view, status);
                Ok(())
            }
            Step::Warn(reason, message) => {
                with.events.warn_once(resource, &self.meta, reason, &message);
                Ok(())
            }
        };
        result.map_err(|error| self.failed(error))
    }
}

impl Steps<'_> {
    fn failed(&mut self, error: Error) -> Failure {
        let failure = error.failure();
        // A later failure may only say that the first could not be reported.
        if self.error.as_ref().is_none_or(|first| first.pause() < error.pause()) {
            self.error = Some(error);
        }
        failure
    }

    fn come_back(&mut self, at: Instant) {
        self.retry = Some(self.retry.map_or(at, |earlier| earlier.min(at)));
    }

    /// The versions that would make the next reconcile an echo of this one.
    fn at_rest(&mut self) -> Option<Versions> {
        let planned = self.last_view.take()?;
        let (of_target, is_as_planned) = self.written.take().unwrap_or((planned.of_target, true));
        is_as_planned.then(|| Versions { merge_target: self.meta.resource_version.clone(), of_target, ..planned })
    }

    async fn snapshot(&mut self) -> Result<Option<Snapshot>> {
        let (cache, client) = (&self.with.cache, &self.with.client);
        let snapshot = if self.at_rest_before.is_some() {
            cache.snapshot_within_budget(client, self.name).await?
        } else {
            cache.snapshot(client, self.name).await?
        };
        let Some(mut snapshot) = snapshot.filter(|it| is_reconciled(&it.merge_target)) else { return Ok(None) };
        self.meta = snapshot.merge_target.metadata.clone();
        self.read_remote(&mut snapshot).await?;
        Ok(Some(snapshot))
    }

    /// A source that waits keeps what it has in the target. That is its last accepted state only if the target is as
    /// we left it, under the same settings and selectors, and with no key held.
    fn may_leave_changes_waiting(&self, snapshot: &Snapshot) -> bool {
        let Some(before) = &self.at_rest_before else { return false };
        let (merge_target, live) = (&snapshot.merge_target, snapshot.live.object());
        let ready = merge_target.status.as_ref().and_then(|it| condition::find(&it.conditions, condition::READY));
        ready.is_some_and(|ready| ready.status == "True")
            && before.merge_target == merge_target.metadata.resource_version
            && live.is_some_and(|live| before.of_target == live.metadata.resource_version)
            && !self.is_reselected()
    }

    async fn read_remote(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        if !snapshot.merge_target.is_remote() {
            self.link = None;
            return Ok(());
        }
        let (with, name) = (self.with, self.name.clone());
        let result = with.aside(remote::read_target(&with.client, snapshot, &mut self.link)).await;
        let cache = with.cache.clone();
        if let (Some(link), Ok(id)) = (&mut self.link, &snapshot.target) {
            // The empty name makes the other cluster count as one more namespace when writes are paced.
            link.watch(id, move || cache.queues.add_news(name.clone(), [Some("".into())], REMOTE_DELAY));
        }
        result
    }

    async fn catch_up(&self, view: &View) -> Result<()> {
        let Reconciler { cache, client, verdicts, .. } = self.with;
        if view.is_first_merge() {
            cache.check_no_passing_outage()?;
        }
        let members = view.snapshot.feeds.iter().flat_map(|feed| &feed.members).map(|member| &member.id);
        let members: HashSet<_> = members.collect();
        let mut former: Vec<_> =
            verdicts.lock().objects(self.name).filter(|id| !members.contains(id)).cloned().collect();
        if let Err(error) = cache.check_all_seen() {
            // An object in a namespace that is down may have the labels by now that a new selector asks for.
            let catalog = cache.catalog();
            former
                .retain(|id| !(catalog.unlisted.contains_key(&id.name.namespace) && catalog.objects.contains_key(id)));
            if !LeavingSource::are_of(&view.plan.departures, former.iter().chain(members)) {
                return Err(error);
            }
        }
        cache.catch_up(client, self.name, if self.is_reselected() { &former } else { &[] }).await
    }

    async fn store_status(&mut self, status: &MergeTargetStatus) -> Result<()> {
        if let Some(ready) = condition::find(&status.conditions, condition::READY) {
            let mut targets = self.with.metrics.targets.lock();
            targets.entry(self.name.clone()).or_default().readiness.ready.clone_from(&ready.status);
        }
        self.bytes += status.data.values().map(|key| key.init.as_ref().map_or(0, String::len)).sum::<usize>();
        let bases = self.bases.take();
        self.meta = self.with.set_status(Resource::MergeTargets, &self.meta, status).await?;
        bases.into_iter().for_each(|draft| self.with.note_draft(self.name, draft));
        Ok(())
    }

    async fn write(&mut self, view: &View) -> Result<()> {
        self.with.note_plan(view);
        let (Reconciler { cache, metrics, events, .. }, plan) = (self.with, &view.plan);
        let (answer, is_local) = (self.send(view, false).await, self.link.is_none());
        let label =
            answer.as_ref().map_or_else(|error| if error.is_stale() { "conflict" } else { "error" }, |_| "success");
        *metrics.targets.lock().entry(self.name.clone()).or_default().writes.entry(label).or_default() += 1;
        if let Ok(Some(stored)) = &answer {
            // An admission plugin may have changed what we sent.
            let content =
                |it: &'_ Object| (it.data.clone(), it.metadata.annotations.clone(), it.metadata.labels.clone());
            let is_as_sent = plan.next.as_ref().map(content) == Some(content(stored));
            self.bytes += stored.size() + stored.annotation(annotation::LEDGER).map_or(0, str::len);
            self.written = Some((stored.metadata.resource_version.clone(), is_as_sent));
            if is_local {
                cache.put_target(view.snapshot.account.as_ref(), stored.clone());
            }
        } else if is_local {
            plan.target.iter().for_each(|id| cache.distrust(id));
        }
        let sources = self.with.note_write(view, answer?.as_ref(), self.is_reselected());

        metrics.write_latency.observe(self.since.elapsed().as_secs_f64());
        let keys: Vec<_> =
            plan.keys.iter().filter(|(_, it)| it.changes).map(|(key, _)| key.as_str()).take(10).collect();
        let target = plan.target.as_ref().map(ToString::to_string);
        info!(mergeTarget = %self.name, target, write = ?plan.write, keys = keys.join(","), sources, "wrote the target");
        self.fight = Some(Fight::after_write(self.fight.as_ref(), view, events));
        Ok(())
    }

    async fn send(&self, view: &View, is_dry: bool) -> Result<Option<Object>> {
        match &self.link {
            Some(link) => self.with.aside(send(&link.client.dry(is_dry), view)).await,
            None => send(&self.with.client.acting_as(view.snapshot.account.as_ref()).dry(is_dry), view).await,
        }
    }
}

/// Returns the object as it is stored, unless it is deleted.
async fn send(client: &Client, View { snapshot, plan }: &View) -> Result<Option<Object>> {
    let Some(id) = &plan.target else { return Ok(None) };
    let (live, resource) = (snapshot.live.object(), Resource::Objects(id.kind));
    let answer = match (live, plan.next.clone()) {
        (None, Some(next)) => client.create(resource, &id.name.namespace, &next).await.map(Some),
        (Some(_), Some(mut next)) => {
            next.metadata.managed_fields = None;
            client.replace(resource, &id.name, &next).await.map(Some)
        }
        (Some(live), None) => client.delete(resource, &live.metadata).await.map(|()| None),
        (None, None) => Ok(None),
    };
    answer.map_err(|error| {
        let error = if id.kind == Kind::Secret { error.withheld() } else { error };
        // For a create, it is the namespace that is not found.
        if error.is_not_found() && live.is_some() { error.into_stale() } else { error }
    })
}
