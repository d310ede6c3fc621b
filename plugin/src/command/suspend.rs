//! `suspend` and `resume`: set `spec.suspend`.

use cmmc_shared::{api::MergeTarget, name::Name};
use serde_json::{Value, json};

use super::Outcome;
use crate::{
    connect::{Cluster, Failure, Resource},
    error::{Error, INSTALL_PAGE, Result},
    load,
    output::{self, Page, Tone},
};

/// Stop writing a MergeTarget's target; problems are still reported
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Freeze a target during an incident
  kubectl cmmc suspend platform/aws-auth")]
pub struct Suspend {
    /// A MergeTarget, as name or namespace/name
    name: String,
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
        set(cluster, &merge_target, true).await?;
        let name = merge_target.name();
        let title = if merge_target.spec.suspend { "Already suspended" } else { "Suspended" };
        tell(title, &name, &[format!("Its target is not written until `kubectl cmmc resume {name}`.")])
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

/// Returns the generation that has the setting.
pub(super) async fn set(cluster: &Cluster, merge_target: &MergeTarget, suspend: bool) -> Result<Option<i64>> {
    let name = merge_target.name();
    let patch = json!({"spec": {"suspend": suspend.then_some(true)}});
    let stored = cluster.patch(Resource::MergeTargets, &name, patch).await.map_err(refusal)?;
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

/// For a write.
pub(super) fn refusal(failure: Failure) -> Error {
    match failure {
        Failure::Forbidden(Error { message, .. }) => {
            Error::new(message, "ask for that right, then run the command again")
        }
        failure => failure.into(),
    }
}

pub(super) fn tell(title: &str, name: &Name, lines: &[String]) -> Result<Outcome> {
    let mut page = Page::new();
    page.line(&Tone::Good.mark(title).then(": ").then(Tone::Strong.paint(name)));
    lines.iter().for_each(|line| page.hanging(&"  ".into(), &line.into()));
    page.print().map(|()| Outcome::Fine)
}
