//! `detach`: suspend a MergeTarget and drop its finalizers. The controller adds none while it is suspended.

use std::collections::BTreeSet;

use cmmc_shared::api::{MergeTarget, Name, annotation, finalizer, managed_fields};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize as _;
use serde_json::{Value, json};

use super::{Exit, suspend};
use crate::{
    connect::{Cluster, Failure, Resource},
    error::{Error, Result},
    load, output,
    overview::appliers::Applier,
};

const ATTEMPTS: usize = 5;

/// Let a MergeTarget and its MergeSources be deleted while the merged data stays
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Detach {
    /// A MergeTarget, as name or namespace/name
    name: String,
    #[command(flatten)]
    wait: suspend::SuspensionWait,
}

const EXAMPLES: &str = "\
It suspends the MergeTarget, and drops cmmc's finalizers from it and from its
MergeSources. It gives up cmmc's claim on the target's fields, so that a
server-side apply can take them. It deletes nothing, and `kubectl cmmc resume`
undoes it.

Examples:
  # Stop merging, and keep what is merged
  kubectl cmmc detach platform/aws-auth
  kubectl delete -n platform mergesource/team-roles mergetarget/aws-auth

  # Finish a deletion that waits for a controller that is gone
  kubectl cmmc detach platform/aws-auth --timeout 0";

impl Detach {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let merge_target = load::resources::named_merge_target(cluster, &self.name).await?;
        let name = merge_target.name();
        let inputs = load::cluster::resources(cluster, std::slice::from_ref(&merge_target), BTreeSet::new()).await?;
        let generation = suspend::suspend(cluster, &merge_target).await?;
        // Until it has seen the suspension, a controller would put finalizers back and act on a deleted MergeSource.
        let is_seen = self.wait.until_seen(cluster, &name, generation).await?;
        let released = release_fields(cluster, &merge_target).await;

        let mut lines = Vec::new();
        let sources = inputs.catalog.merge_sources.values();
        for source in sources.filter(|source| source.merge_target().is_ok_and(|named| named == name)) {
            let state =
                drop_finalizer(cluster, Resource::MergeSources, &source.name(), finalizer::MERGE_SOURCE).await?;
            lines.push(format!("MergeSource {} {state}.", source.name()));
        }
        // This comes last: a MergeTarget that is being deleted now goes, and the command could not be run again.
        let state = drop_finalizer(cluster, Resource::MergeTargets, &name, finalizer::MERGE_TARGET).await?;
        lines.push(format!("MergeTarget {name} {state}."));
        lines.extend(merge_target.target().map(|id| format!("The data in {} {} stays.", id.kind, id.name)));
        suspend::print_done("Detached", &name, &lines)?;

        let mut warnings = inputs.warnings;
        if !is_seen {
            warnings.push(format!("{}, run this again before you delete", suspend::UNSEEN));
        }
        if let Err(Error { message, .. }) = released {
            warnings.push(format!("the next server-side apply of the target may need --force-conflicts: {message}"));
        }
        warnings.extend(warning_of_applier(cluster, &merge_target).await);
        output::warn(&warnings);
        Ok(Exit::Success)
    }
}

/// Once the MergeTarget is gone, nothing adds the merged entries to what a tool such as Helm writes.
async fn warning_of_applier(cluster: &Cluster, merge_target: &MergeTarget) -> Option<String> {
    let id = merge_target.local_status_target()?;
    let target = load::resources::object(cluster, &id).await.ok()??;
    let mut keys = merge_target.status.as_ref()?.data.keys();
    let applier = keys.find_map(|key| Some(Applier::of_key(&target, key)?.describe(key)))?;
    Some(format!("{applier}; copy the live value into its manifest, or its next run drops the merged entries"))
}

/// Takes the controller's field manager out of the target's `managedFields`, as a release would.
async fn release_fields(cluster: &Cluster, merge_target: &MergeTarget) -> Result<()> {
    let Some(id) = merge_target.status_target() else { return Ok(()) };
    let Some(cluster) = load::cluster::of_targets(cluster, merge_target) else {
        return Err(Error::new("it is in another cluster, and no --target-context names that", ""));
    };
    let resource = Resource::Objects(id.kind);
    for _ in 0..ATTEMPTS {
        let Some(stored) = cluster.get(resource, &id.name).await? else { return Ok(()) };
        let meta = ObjectMeta::deserialize(&stored["metadata"]).unwrap_or_default();
        if stored["metadata"]["annotations"][annotation::MANAGED_BY] != merge_target.name().to_string() {
            return Ok(());
        }
        let Some(fields) = managed_fields::without_any(&meta) else { return Ok(()) };
        let patch = json!({"metadata": {"resourceVersion": meta.resource_version, "managedFields": fields}});
        match cluster.patch(resource, &id.name, patch).await {
            Err(Failure::Conflict) => {}
            answer => return Ok(answer.map(drop)?),
        }
    }
    Err(Failure::Conflict.into())
}

/// Drops our finalizer and no other. Returns what has become of the resource.
async fn drop_finalizer(cluster: &Cluster, resource: Resource, name: &Name, ours: &str) -> Result<&'static str> {
    for _ in 0..ATTEMPTS {
        let Some(stored) = cluster.get(resource, name).await? else { return Ok("is deleted") };
        let meta = &stored["metadata"];
        let all = meta["finalizers"].as_array().into_iter().flatten();
        let (found, others): (Vec<&Value>, Vec<_>) = all.partition(|finalizer| *finalizer == ours);
        if !found.is_empty() {
            let patch = json!({"metadata": {"resourceVersion": meta["resourceVersion"], "finalizers": others}});
            match cluster.patch(resource, name, patch).await {
                Err(Failure::Conflict) => continue,
                answer => _ = answer.map_err(Failure::of_write)?,
            }
        }
        return Ok(match (others.is_empty(), meta["deletionTimestamp"].is_null()) {
            (true, true) => "can be deleted",
            (true, false) => "is deleted",
            (false, _) => "has only the finalizers of others",
        });
    }
    Err(Failure::Conflict.into())
}
