//! `suspend` and `resume`: set `spec.suspend`.

use std::time::Duration;

use cmmc_shared::api::{MergeTarget, Name};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::Outcome;
use crate::{
    connect::{self, Change, Cluster, Failure, Resource},
    error::{Error, INSTALL_PAGE, Result},
    load,
    output::{self, Page, Tone, progress},
};

pub(super) const UNSEEN: &str = "no controller is known to have seen the suspension; if one runs";

/// Stop writing a MergeTarget's target; problems are still reported
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Freeze a target during an incident
  kubectl cmmc suspend platform/aws-auth")]
pub struct Suspend {
    /// A MergeTarget, as name or namespace/name
    name: String,
    #[command(flatten)]
    suspension: Suspension,
}

#[derive(clap::Args)]
pub(super) struct Suspension {
    /// How long to give a controller to see the suspension
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = connect::duration)]
    timeout: Duration,
}

/// Write a suspended MergeTarget's target again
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
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let merge_target = load::cluster::merge_target(cluster, &cluster.name(&self.name)?).await?;
        let is_seen = self.suspension.impose(cluster, &merge_target).await?.unwrap_or(false);
        let name = merge_target.name();
        let title = if merge_target.spec.suspend { "Already suspended" } else { "Suspended" };
        tell(title, &name, &[format!("Its target is not written until `kubectl cmmc resume {name}`.")])?;
        if !is_seen {
            output::warn(&[format!("{UNSEEN}, it may still write the target")]);
        }
        Ok(Outcome::Fine)
    }
}

impl Resume {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let merge_target = load::cluster::merge_target(cluster, &cluster.name(&self.name)?).await?;
        set(cluster, &merge_target, false).await?;
        let name = merge_target.name();
        let title = if merge_target.spec.suspend { "Resumed" } else { "Not suspended" };
        tell(title, &name, &[format!("`kubectl cmmc status {name} --wait` waits for the write.")])
    }
}

impl Suspension {
    /// Returns whether a controller has seen it in time. One whose watch is behind would still merge a later edit.
    ///
    /// The inner error is a read that failed once the suspension was stored, so that there is no telling.
    pub(super) async fn impose(&self, cluster: &Cluster, merge_target: &MergeTarget) -> Result<Result<bool>> {
        let (name, generation) = (merge_target.name(), set(cluster, merge_target, true).await?);
        let is_seen = async || {
            let stored = cluster.get(Resource::MergeTargets, &name).await?;
            Ok(stored.is_none_or(|it| {
                it["spec"]["suspend"] == true && it["status"]["observedGeneration"].as_i64() >= generation
            }))
        };
        let until_seen = async {
            // This ends at once for a user who may not watch.
            let mut changes = cluster.watch(Resource::MergeTargets, Some(&name.namespace));
            while let Some(change) = changes.next().await {
                if !matches!(change, Change::Lost(_)) && matches!(is_seen().await, Ok(true)) {
                    return true;
                }
            }
            false
        };
        let waiting = timeout(self.timeout, until_seen);
        let seen = progress::during("Waiting for a controller to see the suspension", Instant::now(), waiting).await;
        Ok(if seen == Ok(true) { Ok(true) } else { is_seen().await })
    }
}

/// Returns the generation that has the setting.
async fn set(cluster: &Cluster, merge_target: &MergeTarget, suspend: bool) -> Result<Option<i64>> {
    let name = merge_target.name();
    let patch = json!({"spec": {"suspend": suspend.then_some(true)}});
    let stored = cluster.patch(Resource::MergeTargets, &name, patch).await.map_err(Failure::of_write)?;
    let stored: Value = stored.ok_or_else(|| {
        Error::new(format!("MergeTarget {name} was deleted"), "`kubectl cmmc status -A` lists those that are left")
    })?;
    if suspend && stored["spec"]["suspend"] != true {
        let message = format!("{name} is not suspended: the installed CRDs drop spec.suspend");
        return Err(Error::new(message, format!("apply this version's CRDs, as {INSTALL_PAGE} says")));
    }
    let conditions = merge_target.status.iter().flat_map(|status| &status.conditions);
    if suspend && conditions.map(|it| it.observed_generation).max() == Some(None) {
        output::warn(&["the Go controller wrote its status, and ignores spec.suspend: stop it, if it runs".into()]);
    }
    Ok(stored["metadata"]["generation"].as_i64())
}

pub(super) fn tell(title: &str, name: &Name, lines: &[String]) -> Result<Outcome> {
    let mut page = Page::new();
    page.line(&Tone::Good.mark(title).then(": ").then(Tone::Strong.paint(name)));
    lines.iter().for_each(|line| page.hanging(&"  ".into(), &line.into()));
    page.print().map(|()| Outcome::Fine)
}
