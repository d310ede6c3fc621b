//! `status`: how the MergeTargets are doing, as one row each or as a report on one.

mod detail;
mod watch;

use std::time::Duration;

use self::detail::Detail;
use super::Exit;
use crate::{
    connect::{self, Cluster},
    error::Result,
    load::resources::Selection,
    output::{self, Page, Table, View, data::Items},
    overview::{Overview, Summary, TargetVerdict, appliers},
};

/// Show how the MergeTargets are doing, or all about one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    view: View,
    /// Keep running, and print a row whenever one changes
    #[arg(short, long, conflicts_with = "wait")]
    watch: bool,
    /// Wait until the named one is ready after the latest change; exit 1 if it is not
    #[arg(long, requires = "name", conflicts_with_all = ["all_namespaces", "selector"])]
    wait: bool,
    /// How long to wait; 0 is to look once
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = connect::duration, requires = "wait")]
    timeout: Duration,
}

const EXAMPLES: &str = "\
Verdicts:
  Ready       the target is up to date, and nothing is rejected
  Degraded    the target is up to date, but a fragment is rejected
  Pinned      the target is up to date, but a pin stands in for a fragment
  Held        a key keeps its live value until a problem is solved
  Failed      the target cannot be written
  Waiting     a change is not written yet, or the target does not exist
  Suspended   nothing is written, as spec.suspend asks
  Unseen      no controller has seen the latest change
  Unwatched   its namespace is not in the controller's --namespaces
  Deleting    it is deleted, and its target is not released yet

Examples:
  # One row for each MergeTarget in the cluster
  kubectl cmmc status -A

  # The keys, MergeSources, problems and Events of one
  kubectl cmmc status platform/aws-auth

  # Follow every change
  kubectl cmmc status -A -w

  # After `kubectl apply`, wait until the change is merged
  kubectl cmmc status platform/aws-auth --wait --timeout 30s

  # Those that are not ready, for a script
  kubectl cmmc status -A -o json | jq '.items[] | select(.ready | not)'";

impl Status {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let mut overview = Overview::load(cluster, self.selection.merge_targets(cluster).await?).await?;
        if self.watch {
            return watch::keep_watching(&self, cluster, overview).await;
        }
        if self.wait {
            overview = watch::wait_until_ready(&self, cluster, overview).await?;
        }
        let syntax = self.view.syntax();
        let shared_keys = appliers::shared_keys(cluster, &overview).await?.into_iter().flatten();
        let of_appliers: Vec<_> = shared_keys.map(|key| format!("{}; {}", key.message, key.remedy)).collect();
        if let (Some(_), [merge_target]) = (&self.selection.name, overview.chosen.as_slice()) {
            let mut detail = Detail::load(cluster, &overview, merge_target).await?;
            detail.warnings.extend(of_appliers);
            output::print(syntax, &Items { items: std::slice::from_ref(&detail) }, || detail.page(&self.view))?;
            output::warn(&detail.warnings);
        } else {
            output::print(syntax, &Items { items: &overview.rows }, || self.table(&overview.rows).page())?;
            output::warn(&overview.caveats());
            output::warn(&of_appliers);
            if syntax.is_none() && overview.rows.is_empty() {
                output::nothing_found(self.selection.namespace(cluster));
            } else if syntax.is_none() && !self.view.no_headers {
                print_hint(&overview.rows);
            }
        }
        if self.wait && !overview.rows.iter().all(Summary::is_surely_ready) {
            output::warn(&[format!("it did not become ready within {}", humantime::format_duration(self.timeout))]);
            return Ok(Exit::Problems);
        }
        Ok(Exit::Success)
    }

    fn table<'a>(&self, rows: &'a [Summary]) -> Table<'a, Summary> {
        self.view
            .table(rows)
            .column_if(self.selection.all_namespaces, "NAMESPACE", |row| &row.namespace)
            .column("NAME", |row| &row.name)
            .column("STATUS", |row| row.verdict.tone().paint(format_args!("{:?}", row.verdict)))
            .column("TARGET", |row| output::non_empty(&row.target))
            .column("SOURCES", |row| row.sources)
            .column("PROBLEMS", |row| row.problem_count)
            .column_if(self.view.is_wide(), "AGE", |row| output::age(row.created.as_ref()))
            .column_if(self.view.is_wide(), "MESSAGE", |row| &row.message)
    }
}

fn print_hint(rows: &[Summary]) {
    let mut page = Page::new();
    if rows.iter().any(|row| row.verdict == TargetVerdict::Unseen) {
        page.hint("", "no controller has seen the latest change; try `kubectl cmmc check`");
    } else if let Some(row) = rows.iter().find(|row| row.verdict != TargetVerdict::Ready) {
        page.hint("", &format!("`kubectl cmmc status {}/{}` says why", row.namespace, row.name));
    }
    page.eprint();
}
