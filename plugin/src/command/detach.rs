//! `detach`: suspend a MergeTarget and drop its finalizers. The controller adds none while it is suspended.

use std::time::Duration;

use cmmc_shared::{api::finalizer, name::Name};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{Outcome, suspend};
use crate::{
    connect::{self, Change, Cluster, Failure, Resource},
    error::Result,
    load,
    output::{self, progress},
};

const ATTEMPTS: usize = 5;

/// Let a MergeTarget and its MergeSources be deleted while the merged data stays
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Detach {
    /// A MergeTarget, as name or namespace/name
    name: String,
    /// How long to give a controller to see the suspension
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = connect::duration)]
    timeout: Duration,
}

const EXAMPLES: &str = "\
It suspends the MergeTarget, and drops cmmc's finalizers from it and from its
MergeSources. It deletes nothing, and `kubectl cmmc resume` undoes it.

Examples:
  # Stop merging, and keep what is merged
  kubectl cmmc detach platform/aws-auth
  kubectl delete -n platform mergesource/team-roles mergetarget/aws-auth

  # Finish a deletion that waits for a controller that is gone
  kubectl cmmc detach platform/aws-auth --timeout 0";

impl Detach {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let merge_target = load::cluster::merge_target(cluster, &cluster.name(&self.name)?).await?;
        let name = merge_target.name();
        let world = load::cluster::resources(cluster, std::slice::from_ref(&merge_target)).await?;
        let generation = suspend::set(cluster, &merge_target, true).await?;

        // Until it has seen the suspension, a controller would put finalizers back and act on a deleted MergeSource.
        let seen = timeout(self.timeout, until_seen(cluster, &name, generation));
        let seen = progress::during("Waiting for a controller to see the suspension", Instant::now(), seen).await;
        let is_seen = seen.unwrap_or(Ok(false))?;

        let mut lines = Vec::new();
        let sources = world.catalog.merge_sources.values();
        for source in sources.filter(|source| source.merge_target().is_ok_and(|named| named == name)) {
            let state = release(cluster, Resource::MergeSources, &source.name(), finalizer::MERGE_SOURCE).await?;
            lines.push(format!("MergeSource {} {state}.", source.name()));
        }
        // Last, because one that is being deleted then goes, and a failed run could not be repeated.
        let state = release(cluster, Resource::MergeTargets, &name, finalizer::MERGE_TARGET).await?;
        lines.push(format!("MergeTarget {name} {state}."));
        lines.extend(merge_target.target().map(|id| format!("The data in {} {} stays.", id.kind, id.name)));
        suspend::tell("Detached", &name, &lines)?;

        let mut warnings = world.warnings;
        let unseen =
            "no controller is known to have seen the suspension; if one runs, run this again before you delete";
        warnings.extend((!is_seen).then(|| unseen.into()));
        output::warn(&warnings);
        Ok(Outcome::Fine)
    }
}

/// False if the user may not watch.
async fn until_seen(cluster: &Cluster, name: &Name, generation: Option<i64>) -> Result<bool> {
    let mut changes = cluster.watch(Resource::MergeTargets, Some(&name.namespace));
    while let Some(change) = changes.next().await {
        if !matches!(change, Change::Lost(_)) {
            let stored = cluster.get(Resource::MergeTargets, name).await?;
            if stored.is_none_or(|stored| stored["status"]["observedGeneration"].as_i64() >= generation) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Drops our finalizer and no other. Says what has become of the resource.
async fn release(cluster: &Cluster, resource: Resource, name: &Name, ours: &str) -> Result<&'static str> {
    for _ in 0..ATTEMPTS {
        let Some(stored) = cluster.get(resource, name).await? else { return Ok("is deleted") };
        let meta = &stored["metadata"];
        let all = meta["finalizers"].as_array().into_iter().flatten();
        let (found, others): (Vec<&Value>, Vec<_>) = all.partition(|finalizer| *finalizer == ours);
        if !found.is_empty() {
            let patch = json!({"metadata": {"resourceVersion": meta["resourceVersion"], "finalizers": others}});
            match cluster.patch(resource, name, patch).await {
                Err(Failure::Conflict) => continue,
                answer => drop(answer.map_err(suspend::refusal)?),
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
