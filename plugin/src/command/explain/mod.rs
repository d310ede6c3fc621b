//! `explain`: where an object goes, or why it does not. `live` answers for an object in the cluster, and `files` for
//! manifests.

mod answer;
mod contracts;
mod files;
mod live;
mod near_miss;

use std::{collections::BTreeMap, time::Duration};

use cmmc_shared::{
    api::{Kind, Name},
    plan::Plan,
};
use serde::Serialize;
use tokio::time::{Instant, sleep};

use self::answer::{Answer, ObjectVerdict};
use super::Exit;
use crate::{
    connect::{self, Cluster, Connection},
    error::{Error, Result},
    load::{Checker, files::Files},
    output::{self, Finding, Page, data::Syntax, finding},
};

/// Show where an object goes, or why it does not
///
/// Read access to the object's own namespace is enough to see the controller's verdict. With more permissions, this
/// also names the label or key that keeps it from being selected.
///
/// With -f it judges manifests before they are applied: by the contracts in their namespace, if you may not read the
/// MergeTargets. Without a kubeconfig, or with --local, the files must have a saved contract, or the MergeTarget and
/// its MergeSources. A preview does not take the controller's flags or permissions into account.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// As name, namespace/name, configmap/name or secret/name
    #[arg(required_unless_present = "paths", conflicts_with_all = ["paths", "local", "command"])]
    object: Option<String>,
    /// The name, if OBJECT is only the kind, as in `configmap roles`
    #[arg(value_name = "NAME")]
    object_name: Option<String>,
    #[command(flatten)]
    files: Files,
    /// Wait until the object's present content is merged or rejected
    #[arg(long, conflicts_with = "paths")]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = connect::duration, requires = "wait")]
    timeout: Duration,
    /// Judge by the files alone, and ask no cluster
    #[arg(long)]
    local: bool,
    #[command(flatten)]
    checker: Checker,
    /// Print JSON or YAML instead
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Syntax>,
}

const EXAMPLES: &str = "\
Examples:
  # Why does my role not work?
  kubectl cmmc explain roles -n team-a

  # In CI: would the cluster accept these?
  kubectl cmmc explain -f manifests/

  # In CI, with no cluster
  kubectl cmmc explain --local -f manifests/ -f contracts.yaml

  # In CI, after `kubectl apply`
  kubectl cmmc explain roles -n team-a --wait

Exit codes: 0 if accepted, 1 if unselected, rejected or out of time, 2 if it cannot tell.";

/// Each look may read all of a target's sources, so the pauses between them grow.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// By MergeTarget.
type Plans = BTreeMap<Name, Plan>;

#[derive(Default, Serialize)]
struct ExplainReport {
    items: Vec<Answer>,
    /// Those of the MergeTargets and MergeSources among the files, and unknown fields.
    problems: Vec<Finding>,
    warnings: Vec<String>,
}

impl Explain {
    pub async fn run(self, connection: &Connection) -> Result<Exit> {
        let report = if let Some(object) = &self.object {
            let (kind, name) = live::parse_object(object, self.object_name.as_deref())?;
            self.explain_live(&connection.open()?, kind, name).await?
        } else {
            files::explain(connection, &self).await?
        };
        output::print(self.output, &report, || report.page())?;
        output::warn(&report.warnings);

        if self.wait && !report.items.iter().all(Answer::is_final) {
            let time = humantime::format_duration(self.timeout);
            output::warn(&[format!("it was neither merged nor rejected within {time}")]);
            return Ok(Exit::Problems);
        }
        let has_failed = !report.problems.is_empty() || report.items.iter().any(|answer| answer.verdict.fails());
        if !has_failed && report.items.iter().any(|answer| answer.verdict == ObjectVerdict::Unknown) {
            let hint = if self.object.is_some() {
                "see why above; --wait waits for the controller's verdict"
            } else {
                "see why above; ask the MergeTarget's owner to set publishContract, or for manifests to pass with -f"
            };
            return Err(Error::new("cannot tell whether all of this would be accepted", hint));
        }
        Ok(Exit::problems_if(has_failed))
    }

    async fn explain_live(&self, cluster: &Cluster, kind: Kind, name: &str) -> Result<ExplainReport> {
        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            let report = live::explain(cluster, kind, name).await?;
            let time_left = self.timeout.saturating_sub(start.elapsed());
            if !self.wait || time_left.is_zero() || report.items.iter().all(Answer::is_final) {
                return Ok(report);
            }
            sleep(pause.min(time_left)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

impl ExplainReport {
    fn page(&self) -> Page {
        let mut page = Page::new();
        for answer in &self.items {
            answer.write(&mut page);
        }
        if !self.problems.is_empty() {
            page.gap();
            finding::write_all(&mut page, &self.problems);
        }
        page
    }
}
