//! `status`: how the MergeTargets are doing, as one row each or as a report on one.

mod detail;
mod events;
mod summary;

use serde::Serialize;

use self::{detail::Detail, summary::Summary};
use super::Outcome;
use crate::{
    connect::Cluster,
    error::Result,
    load::cluster::Choice,
    output::{self, Page, Table, Tone, View, data},
};

/// Show how the MergeTargets are doing, or all about one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    view: View,
}

const EXAMPLES: &str = "\
Verdicts:
  Ready       the target is up to date, and nothing is rejected
  Degraded    the target is up to date, but a fragment is rejected
  Held        a key keeps its live value until a problem is solved
  Failed      the target cannot be written
  Waiting     a change is not written yet, or the target does not exist
  Suspended   nothing is written, as spec.suspend asks
  Unseen      no controller has seen the latest change
  Deleting    it is deleted, and its target is not released yet

Examples:
  # One row for each MergeTarget in the cluster
  kubectl cmmc status -A

  # The keys, MergeSources, problems and Events of one
  kubectl cmmc status platform/aws-auth

  # Those that are not ready, for a script
  kubectl cmmc status -A -o json | jq '.items[] | select(.ready | not)'";

#[derive(Serialize)]
struct Items<'a, T> {
    items: &'a [T],
}

impl Status {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let chosen = self.choice.merge_targets(cluster).await?;
        if let (Some(_), [merge_target]) = (&self.choice.name, chosen.as_slice()) {
            let detail = Detail::load(cluster, merge_target).await?;
            match self.view.syntax() {
                Some(syntax) => data::print(syntax, &Items { items: std::slice::from_ref(&detail) })?,
                None => detail.page(self.view.is_wide()).print()?,
            }
            output::warn(&detail.warnings);
            return Ok(Outcome::Fine);
        }
        let rows: Vec<_> = chosen.iter().map(|merge_target| Summary::of(merge_target)).collect();
        match self.view.syntax() {
            Some(syntax) => data::print(syntax, &Items { items: &rows })?,
            None if rows.is_empty() => output::nothing_found(self.choice.namespace(cluster)),
            None => self.print_table(&rows)?,
        }
        Ok(Outcome::Fine)
    }

    fn print_table(&self, rows: &[Summary]) -> Result<()> {
        let mut page = Page::new();
        let wide = self.view.is_wide();
        Table::of(rows)
            .column_if(self.choice.all_namespaces, "NAMESPACE", |row| &row.namespace)
            .column("NAME", |row| &row.name)
            .column("STATUS", |row| row.verdict.tone().paint(row.verdict))
            .column("TARGET", |row| Some(&row.target).filter(|target| !target.is_empty()))
            .column("SOURCES", |row| row.sources)
            .column("PROBLEMS", |row| row.problem_count)
            .column_if(wide, "AGE", |row| output::age(row.created.as_ref()))
            .column_if(wide, "MESSAGE", |row| &row.message)
            .write(&mut page, !self.view.no_headers);
        page.print()?;

        if rows.iter().any(Summary::is_undated) {
            output::warn(&[summary::UNDATED.into()]);
        }
        if let Some(row) = rows.iter().find(|row| row.verdict.tone() != Tone::Good).filter(|_| !self.view.no_headers) {
            let mut page = Page::unwrapped();
            let hint = format!(" `kubectl cmmc status {}/{}` says why", row.namespace, row.name);
            page.line(&Tone::Hint.paint("hint:").then(hint));
            page.eprint();
        }
        Ok(())
    }
}
