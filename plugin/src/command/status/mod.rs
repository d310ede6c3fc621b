//! `status`: how the MergeTargets are doing, as one row each or as a report on one.

mod detail;
mod events;
mod watch;

use std::time::Duration;

use serde::Serialize;

use self::detail::Detail;
use super::Outcome;
use crate::{
    connect::{self, Cluster},
    error::Result,
    load::choice::Choice,
    output::{self, Page, Table, Tone, View, data},
    overview::{Overview, Summary, Verdict},
};

/// Show how the MergeTargets are doing, or all about one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    #[command(flatten)]
    choice: Choice,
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

#[derive(Serialize)]
struct Items<'a, T> {
    items: &'a [T],
}

impl Status {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let mut overview = Overview::load(cluster, self.choice.merge_targets(cluster).await?).await?;
        if self.watch {
            return self.keep_watching(cluster, overview).await;
        }
        if self.wait {
            overview = self.wait_until_ready(cluster, overview).await?;
        }
        match (&self.choice.name, overview.chosen.as_slice(), self.view.syntax()) {
            (Some(_), [merge_target], syntax) => {
                let detail = Detail::load(cluster, &overview, merge_target).await?;
                match syntax {
                    Some(syntax) => data::print(syntax, &Items { items: std::slice::from_ref(&detail) })?,
                    None => detail.page(self.view.is_wide()).print()?,
                }
                output::warn(&detail.warnings);
            }
            (_, _, Some(syntax)) => {
                data::print(syntax, &Items { items: &overview.rows })?;
                output::warn(&overview.doubts());
            }
            (_, [], None) => output::nothing_found(self.choice.namespace(cluster)),
            (_, _, None) => self.print_table(&overview)?,
        }
        if self.wait && !overview.rows.iter().all(Summary::is_surely_ready) {
            output::warn(&[format!("it did not become ready within {}", humantime::format_duration(self.timeout))]);
            return Ok(Outcome::Problems);
        }
        Ok(Outcome::Fine)
    }

    fn table<'a>(&self, rows: &'a [Summary]) -> Table<'a, Summary> {
        Table::of(rows)
            .column_if(self.choice.all_namespaces, "NAMESPACE", |row| &row.namespace)
            .column("NAME", |row| &row.name)
            .column("STATUS", |row| row.verdict.tone().paint(row.verdict))
            .column("TARGET", |row| Some(&row.target).filter(|target| !target.is_empty()))
            .column("SOURCES", |row| row.sources)
            .column("PROBLEMS", |row| row.problem_count)
            .column_if(self.view.is_wide(), "AGE", |row| output::age(row.created.as_ref()))
            .column_if(self.view.is_wide(), "MESSAGE", |row| &row.message)
    }

    fn print_table(&self, overview: &Overview) -> Result<()> {
        let mut page = Page::new();
        self.table(&overview.rows).write(&mut page, !self.view.no_headers);
        page.print()?;

        output::warn(&overview.doubts());
        let hint = if overview.rows.iter().any(|row| row.verdict == Verdict::Unseen) {
            Some("no controller has seen the latest change; try `kubectl cmmc check`".to_owned())
        } else {
            let unwell = overview.rows.iter().find(|row| row.verdict.tone() != Tone::Good);
            unwell.map(|row| format!("`kubectl cmmc status {}/{}` says why", row.namespace, row.name))
        };
        if let Some(hint) = hint.filter(|_| !self.view.no_headers) {
            let mut page = Page::new();
            page.hint("", &hint);
            page.eprint();
        }
        Ok(())
    }
}
