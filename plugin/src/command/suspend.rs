//! `suspend` and `resume`: set and clear `spec.suspend`.

use std::time::Duration;

use cmmc_shared::api::{MergeTarget, Name};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::Exit;
use crate::{
    connect::{self, Change, Cluster, Failure, Resource},
    error::{Error, Result, install_hint},
    load::resources,
    output::{self, Page, Tone, progress},
};

pub(super) const UNSEEN: &str = "no controller has confirmed the suspension; if one is running";

/// Stop writing a target; problems are still reported
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Freeze a target during an incident
  kubectl cmmc suspend platform/aws-auth")]
pub struct Suspend {
    /// A MergeTarget, as name or namespace/name
    name: String,
    #[command(flatten)]
    wait: SuspensionWait,
}

#[derive(clap::Args)]
pub(super) struct SuspensionWait {
    /// How long to give a controller to see the suspension
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = connect::duration)]
    timeout: Duration,
}

/// Start writing a suspended target again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Resume, and wait for the write
  kubectl cmmc resume platform/aws-auth
  kubectl cmmc status platform/aws-auth --wait")]
pub struct Resume {
    /// A MergeTarget, as name or namespace/name
    name: String,
}

impl Suspend {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let merge_target = resources::named_merge_target(cluster, &self.name).await?;
        let name = merge_target.name();
        let generation = suspend(cluster, &merge_target).await?;
        let is_seen = self.wait.until_seen(cluster, &name, generation).await.unwrap_or(false);
        let title = if merge_target.spec.suspend { "Already suspended" } else { "Suspended" };
        print_done(title, &name, &[format!("Its target is not written until `kubectl cmmc resume {name}`.")])?;
        if !is_seen {
            output::warn(&[format!("{UNSEEN}, it may still write the target")]);
        }
        Ok(Exit::Success)
    }
}

impl Resume {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let merge_target = resources::named_merge_target(cluster, &self.name).await?;
        let name = merge_target.name();
        patch_suspend(cluster, &name, Value::Null).await?;
        let title = if merge_target.spec.suspend { "Resumed" } else { "Not suspended" };
        print_done(title, &name, &[format!("`kubectl cmmc status {name} --wait` waits for the write.")])?;
        Ok(Exit::Success)
    }
}

impl SuspensionWait {
    /// Returns whether a controller has seen the suspension in time. Until it has, it may still merge a later edit.
    pub(super) async fn until_seen(&self, cluster: &Cluster, name: &Name, generation: Option<i64>) -> Result<bool> {
        let is_seen = async || {
            let Some(stored) = cluster.get(Resource::MergeTargets, name).await? else { return Ok(true) };
            Ok(stored["spec"]["suspend"] == true && stored["status"]["observedGeneration"].as_i64() >= generation)
        };
        let watching = async {
            // This ends at once for a user who may not watch.
            let mut changes = connect::changes(cluster, Resource::MergeTargets, Some(&name.namespace));
            while let Some(change) = changes.next().await {
                if !matches!(change, Change::Lost(_)) && matches!(is_seen().await, Ok(true)) {
                    return true;
                }
            }
            false
        };
        let waiting = timeout(self.timeout, watching);
        let seen = progress::during("Waiting for a controller to see the suspension", Instant::now(), waiting).await;
        if seen == Ok(true) { Ok(true) } else { is_seen().await }
    }
}

/// Returns the generation that has the suspension.
pub(super) async fn suspend(cluster: &Cluster, merge_target: &MergeTarget) -> Result<Option<i64>> {
    let name = merge_target.name();
    let stored = patch_suspend(cluster, &name, true.into()).await?;
    if stored["spec"]["suspend"] != true {
        let message = format!("{name} is not suspended: the installed CRDs drop spec.suspend");
        return Err(Error::new(message, install_hint("CRDs")));
    }
    let conditions = merge_target.status.as_ref().map_or(&[][..], |status| &status.conditions);
    if !conditions.is_empty() && conditions.iter().all(|condition| condition.observed_generation.is_none()) {
        output::warn(&["the Go controller wrote its status, and ignores spec.suspend: stop it, if it runs".into()]);
    }
    Ok(stored["metadata"]["generation"].as_i64())
}

/// Returns the MergeTarget as it was stored.
async fn patch_suspend(cluster: &Cluster, name: &Name, value: Value) -> Result<Value> {
    let stored = cluster.patch(Resource::MergeTargets, name, json!({"spec": {"suspend": value}})).await;
    stored.map_err(Failure::of_write)?.ok_or_else(|| {
        Error::new(format!("MergeTarget {name} was deleted"), "`kubectl cmmc status -A` lists those that are left")
    })
}

pub(super) fn print_done(title: &str, name: &Name, lines: &[String]) -> Result<()> {
    let mut page = Page::new();
    page.line(Tone::Good.mark(title).then(": ").then(Tone::Strong.paint(name)));
    for line in lines {
        page.hanging("  ", line);
    }
    page.print()
}
