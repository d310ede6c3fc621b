//! `detach`: suspend a MergeTarget and drop its finalizers. The controller adds none while it is suspended.

use cmmc_shared::{api::finalizer, name::Name};
use serde_json::{Value, json};

use super::{Outcome, suspend};
use crate::{
    connect::{Cluster, Failure, Resource},
    error::Result,
    load, output,
};

const ATTEMPTS: usize = 5;

/// Let a MergeTarget and its MergeSources be deleted while the merged data stays
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Detach {
    /// A MergeTarget, as name or namespace/name
    name: String,
    #[command(flatten)]
    suspension: suspend::Suspension,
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
        // Until it has seen the suspension, a controller would put finalizers back and act on a deleted MergeSource.
        let is_seen = self.suspension.impose(cluster, &merge_target).await??;

        let mut lines = Vec::new();
        let sources = world.catalog.merge_sources.values();
        for source in sources.filter(|source| source.merge_target().is_ok_and(|named| named == name)) {
            let state =
                drop_finalizer(cluster, Resource::MergeSources, &source.name(), finalizer::MERGE_SOURCE).await?;
            lines.push(format!("MergeSource {} {state}.", source.name()));
        }
        // Last, because one that is being deleted then goes, and a failed run could not be repeated.
        let state = drop_finalizer(cluster, Resource::MergeTargets, &name, finalizer::MERGE_TARGET).await?;
        lines.push(format!("MergeTarget {name} {state}."));
        lines.extend(merge_target.target().map(|id| format!("The data in {} {} stays.", id.kind, id.name)));
        suspend::tell("Detached", &name, &lines)?;

        let mut warnings = world.warnings;
        warnings.extend((!is_seen).then(|| format!("{}, run this again before you delete", suspend::UNSEEN)));
        output::warn(&warnings);
        Ok(Outcome::Fine)
    }
}

/// Drops our finalizer and no other. Says what has become of the resource.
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
                answer => drop(answer.map_err(Failure::of_write)?),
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
