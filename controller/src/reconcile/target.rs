//! One MergeTarget: gather, plan, write, report.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{MergeTarget, finalizer},
    name::{Kind, Name},
    plan::{Block, Plan, Write},
    report::{Setback, must_store_first, released_status, target_status},
    select::Snapshot,
};
use tokio::time::Instant;
use tracing::info;

use super::{Reconciler, resource::has_finalizer};
use crate::client::{Error, Resource, Result};

impl Reconciler {
    /// `since` is when the change was seen.
    pub(super) async fn reconcile_target(&self, name: &Name, since: Instant) -> Result<()> {
        let known = self.merge_target(name);
        let is_ours = |it: &Arc<MergeTarget>| {
            it.metadata.deletion_timestamp.is_none() || has_finalizer(&it.metadata, finalizer::MERGE_TARGET)
        };
        let Some(merge_target) = known.filter(is_ours) else {
            self.forget_target(name);
            return Ok(());
        };
        let (mut snapshot, mut plan) = match self.prepare(&merge_target).await {
            Ok(Some(planned)) => planned,
            Ok(None) => return Ok(()),
            Err(error) => return self.report_failure(name, &error).await.and(Err(error)),
        };
        let mut failure = None;
        let mut setback = None;
        if plan.write != Write::Nothing && plan.block.is_none() {
            match self.write(&mut snapshot, &mut plan, since).await {
                Ok(contested) => setback = contested,
                Err(error) if error.asks_for_a_new_view() => return Err(error),
                Err(error) => {
                    let message = format!("Cannot write the target: {error}");
                    setback =
                        Some(if error.is_refusal() { Setback::Refused(message) } else { Setback::Failed(message) });
                    failure = Some(error);
                }
            }
        }

        if snapshot.releasing && self.finish_release(&snapshot, &plan, setback.as_ref()).await? {
            return Ok(());
        }
        self.report(&snapshot, &plan, setback.as_ref()).await?;
        failure.map_or(Ok(()), Err)
    }

    pub(super) fn merge_target(&self, name: &Name) -> Option<Arc<MergeTarget>> {
        self.cache.catalog().merge_targets.get(name).cloned()
    }

    async fn prepare(&self, merge_target: &MergeTarget) -> Result<Option<(Snapshot, Plan)>> {
        // A suspended one writes nothing that would need cleaning up, and `kubectl cmmc detach` relies on this.
        if merge_target.metadata.deletion_timestamp.is_none() && !merge_target.spec.suspend {
            self.set_finalizer(Resource::MergeTargets, &merge_target.metadata, finalizer::MERGE_TARGET, true).await?;
        }
        self.confirmed_plan(&merge_target.name()).await
    }

    /// A plan that takes a source out of the target is only believed if the watches have caught up since that source
    /// first seemed to be gone. The target has only so many sources, so this ends.
    async fn confirmed_plan(&self, name: &Name) -> Result<Option<(Snapshot, Plan)>> {
        let mut confirmed = BTreeSet::new();
        loop {
            let Some((snapshot, mut plan)) = self.plan(name).await? else { return Ok(None) };
            let writes = plan.write != Write::Nothing && plan.block.is_none();
            if snapshot.releasing || !writes || plan.departures.is_subset(&confirmed) {
                return Ok(Some((snapshot, plan)));
            }
            self.cache.catch_up(&self.client, name).await?;
            confirmed.append(&mut plan.departures);
        }
    }

    async fn plan(&self, name: &Name) -> Result<Option<(Snapshot, Plan)>> {
        let Some(snapshot) = self.cache.snapshot(&self.client, name).await? else { return Ok(None) };
        Ok(Some(
            self.client
                .around()
                .planner
                .run(move || {
                    let plan = cmmc_shared::plan::plan(&snapshot);
                    (snapshot, plan)
                })
                .await,
        ))
    }

    /// Writes the plan and marks it written, unless we are backing off from another writer.
    async fn write(&self, snapshot: &mut Snapshot, plan: &mut Plan, since: Instant) -> Result<Option<Setback>> {
        let name = snapshot.merge_target.name();
        if !snapshot.releasing && !has_finalizer(&snapshot.merge_target.metadata, finalizer::MERGE_TARGET) {
            return Err(Error::Incomplete(Resource::MergeTargets.plural()));
        }
        if let Some(contested) = self.back_off(snapshot, plan) {
            return Ok(Some(contested));
        }
        if must_store_first(&snapshot.merge_target, plan) {
            let status = target_status(&snapshot.merge_target, plan, None, &self.client.around().now());
            self.store_status(snapshot, status).await?;
        }

        let result = self.send(snapshot, plan).await;
        let label =
            result.as_ref().map_or_else(|error| if error.is_stale() { "conflict" } else { "error" }, |()| "success");
        *self.metrics.targets.lock().entry(name.clone()).or_default().writes.entry(label).or_default() += 1;
        result?;

        self.metrics.write_latency.observe(since.elapsed().as_secs_f64());
        let keys: Vec<_> =
            plan.keys.iter().filter(|(_, key)| key.changes).map(|(key, _)| key.as_str()).take(10).collect();
        let target = plan.target.as_ref().map(ToString::to_string);
        info!(mergeTarget = %name, target, write = ?plan.write, keys = keys.join(","), "wrote the target");
        self.note_write(snapshot, plan);
        plan.mark_written();
        Ok(None)
    }

    async fn send(&self, snapshot: &Snapshot, plan: &Plan) -> Result<()> {
        let (live, account) = (snapshot.live.object(), snapshot.account.as_ref());
        let client = self.client.acting_as(account);
        let Some(id) = &plan.target else { return Ok(()) };
        let resource = Resource::Objects(id.kind);
        let answer = match (live, plan.next.clone()) {
            (None, Some(next)) => client.create(resource, &id.name.namespace, &next).await.map(Some),
            (Some(_), Some(mut next)) => {
                next.metadata.managed_fields = None;
                client.replace(resource, &id.name, &next).await.map(Some)
            }
            (Some(live), None) => client.delete(resource, &live.metadata).await.map(|()| None),
            (None, None) => Ok(None),
        };
        match answer {
            Ok(Some(object)) => self.cache.put_target(account, object),
            Ok(None) => self.cache.distrust(id),
            Err(error) => {
                self.cache.distrust(id);
                let error = if id.kind == Kind::Secret { error.withheld() } else { error };
                // For a create, it is the namespace that is not found.
                return Err(if error.is_not_found() && live.is_some() { error.into_stale() } else { error });
            }
        }
        Ok(())
    }

    /// Lets go of a target that is released, or never can be. Returns false if the release has yet to happen.
    async fn finish_release(&self, snapshot: &Snapshot, plan: &Plan, setback: Option<&Setback>) -> Result<bool> {
        let merge_target = &snapshot.merge_target;
        let is_deleted = merge_target.metadata.deletion_timestamp.is_some();
        let left_because = match (&plan.block, setback) {
            (_, Some(Setback::Failed(_) | Setback::Contested(_))) => return Ok(false),
            (Some(Block::Suspended), _) if !is_deleted => return Ok(false),
            _ if !is_deleted && merge_target.spec.undecodable.is_some() => return Ok(false),
            (Some(Block::Conflict(_)), _) => None,
            (Some(Block::Suspended), _) => Some("the MergeTarget is suspended".to_owned()),
            (Some(block), _) => Some(block.to_string()),
            (None, Some(Setback::Refused(message))) => Some(message.clone()),
            (None, None) => plan
                .problems()
                .iter()
                .find(|problem| problem.source.is_none() && plan.keys.contains_key(&problem.key))
                .map(ToString::to_string),
        };
        if let (Some(cause), Some(target)) =
            (left_because, merge_target.status_target().or_else(|| plan.target.clone()))
        {
            self.events.warn_once(
                Resource::MergeTargets,
                &merge_target.metadata,
                "Retained",
                &format!("Merged entries stay in {target}: {cause}"),
            );
        }
        if is_deleted {
            self.set_finalizer(Resource::MergeTargets, &merge_target.metadata, finalizer::MERGE_TARGET, false).await?;
        } else {
            self.set_status(Resource::MergeTargets, &merge_target.metadata, &released_status(merge_target)).await?;
        }
        Ok(true)
    }
}
