//! `history`: who changed what in a target, and when.

use cmmc_shared::{
    api::{Change, MergeRevisionSpec, MergeTarget, Name, Subject},
    history,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

use super::Exit;
use crate::{
    connect::Cluster,
    error::{Error, Result},
    load::{self, Inputs, resources},
    output::{self, Page, Tone, View, change, non_empty},
};

/// List the changes of a target, oldest first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct History {
    /// A MergeTarget, as name or namespace/name
    name: String,
    /// Only the changes of this source
    #[arg(long, value_name = "NS/NAME")]
    source: Option<String>,
    /// Show this revision as a diff
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    #[command(flatten)]
    view: View,
}

const EXAMPLES: &str = "\
Sources:
  (base)       another writer changed what is not cmmc's
  (settings)   the MergeTarget's spec changed
  (undone)     cmmc undid another writer's edit; --revision shows its lines
  (gap)        a change was not recorded, as after a crash
  (unknown)    a source that went while no controller ran

Examples:
  # What has changed lately?
  kubectl cmmc history platform/aws-auth

  # What exactly did revision 7 do?
  kubectl cmmc history platform/aws-auth --revision 7";

#[derive(Serialize)]
struct HistoryReport {
    items: Vec<HistoryRow>,
    warnings: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct HistoryRow {
    /// None for a gap.
    revision: Option<u32>,
    time: Option<Time>,
    key: String,
    source: String,
    manager: String,
    added: u32,
    removed: u32,
    pinned: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    adopted: bool,
    merge_source: String,
    /// With `--revision`: the hunks of a unified diff, if the revision has the entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    #[serde(skip)]
    of: Subject,
}

impl History {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let merge_target = resources::named_merge_target(cluster, &self.name).await?;
        let source = self.source.as_ref().map(|typed| cluster.source_name(typed)).transpose()?;
        let source = source.map(|name| name.to_string());
        // The target is read first, so that a change which is recorded meanwhile does not look like a gap.
        let mut inputs = Inputs::default();
        let id = merge_target.target().ok();
        if let Some(id) = &id {
            load::cluster::read_target(cluster, &mut inputs, &merge_target, id).await?;
        }
        let target = id.and_then(|id| inputs.target(&merge_target, &id));
        let history = resources::history(cluster, &merge_target).await?;

        let mut report = HistoryReport { items: Vec::new(), warnings: inputs.warnings.clone() };
        for revision in self.chosen(&history, &merge_target.name())? {
            if revision.gap && revision.revision > 1 && self.revision.is_none() {
                report.items.push(HistoryRow::gap());
            }
            let is_asked = |change: &&Change| source.as_ref().is_none_or(|source| change.source == *source);
            report.items.extend(revision.changes.iter().filter(is_asked).map(|change| self.row(revision, change)));
        }
        if report.items.iter().all(HistoryRow::is_gap) {
            report.warnings.push(why_empty(&merge_target, &history, source.as_deref()));
        } else if self.revision.is_none() && target.is_some_and(|target| !history.is_current(target)) {
            report.items.push(HistoryRow::gap());
            report.warnings.push("the target's latest change is not recorded; that takes up to ten seconds".into());
        }
        let page = || if self.revision.is_some() { diffs(&report.items) } else { self.table(&report.items) };
        output::print(self.view.syntax(), &report, page)?;
        output::warn(&report.warnings);
        Ok(Exit::Success)
    }

    fn chosen<'h>(&self, history: &'h history::History, name: &Name) -> Result<&'h [MergeRevisionSpec]> {
        let Some(number) = self.revision else { return Ok(&history.0) };
        let found = history.0.iter().find(|revision| revision.revision == number).map(std::slice::from_ref);
        let hint = format!("`kubectl cmmc history {name}` lists those that are kept");
        found.ok_or_else(|| Error::new(format!("{name} has no revision {number}"), hint))
    }

    fn row(&self, revision: &MergeRevisionSpec, change: &Change) -> HistoryRow {
        let diff = match (&change.before, &change.after) {
            (Some(before), Some(after)) if self.revision.is_some() => Some(change::unified(before, after)),
            _ => None,
        };
        HistoryRow {
            revision: Some(revision.revision),
            time: revision.time.clone(),
            key: change.key.clone(),
            source: change.who().into(),
            manager: change.manager.clone(),
            adopted: change.of == Subject::Adoption,
            added: change.added,
            removed: change.removed,
            pinned: change.pinned,
            merge_source: change.merge_source.clone(),
            diff,
            of: change.of,
        }
    }

    fn table(&self, rows: &[HistoryRow]) -> Page {
        self.view
            .table(rows)
            .column("REVISION", |row| row.revision)
            .column("TIME", HistoryRow::time)
            .column("KEY", |row| non_empty(&row.key))
            .column("SOURCE", |row| if row.is_gap() { Tone::Warn } else { Tone::Plain }.paint(&row.source))
            .column("MANAGER", HistoryRow::manager)
            .column("ADDED", |row| (!row.is_gap()).then_some(row.added))
            .column("REMOVED", |row| (!row.is_gap()).then_some(row.removed))
            .column_if(self.view.is_wide(), "MERGESOURCE", |row| non_empty(&row.merge_source))
            .page()
    }
}

impl HistoryRow {
    fn gap() -> Self {
        Self { source: "(gap)".into(), ..Self::default() }
    }

    fn is_gap(&self) -> bool {
        self.revision.is_none()
    }

    fn time(&self) -> Option<String> {
        self.time.as_ref().map(|time| time.0.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
    }

    fn manager(&self) -> Option<&str> {
        match self.of {
            Subject::Adoption => Some("(adopt)"),
            _ if self.pinned => Some("(pin)"),
            _ => non_empty(&self.manager),
        }
    }
}

fn diffs(rows: &[HistoryRow]) -> Page {
    let mut page = Page::new();
    for row in rows {
        let key = if row.key.is_empty() { String::new() } else { format!(", key {}", row.key) };
        let by = match (row.of == Subject::UndoneEdit, row.manager()) {
            (true, Some(manager)) => format!(", an edit by {manager}"),
            (true, None) => ", an edit".into(),
            (false, Some(manager)) => format!(", by {manager}"),
            (false, None) => String::new(),
        };
        page.heading(&format!("{}{key}{by}, at {}", row.source, row.time().unwrap_or_default()));
        let counts = format!("+{} -{}", row.added, row.removed);
        match row.diff.as_deref() {
            None if row.adopted => {
                page.line(counts + "; entries of the base became the source's, and no data changed.");
            }
            None => page.line(counts + "; the revision does not have the content."),
            Some("") => {
                page.line(counts + "; its fragment is the same, and an override or the base changed what is written.");
            }
            Some(diff) => change::write_hunks(&mut page, diff),
        }
    }
    page
}

fn why_empty(merge_target: &MergeTarget, history: &history::History, source: Option<&str>) -> String {
    match source {
        Some(source) if !history.0.is_empty() => format!("no revision has a change of {source}"),
        _ if merge_target.history_limit() == 0 => "there is no history, because spec.historyLimit is 0".into(),
        _ => "no change is recorded yet; if there was one, `kubectl cmmc check` says why".into(),
    }
}
