//! `history`: who changed what in a target, and when.

use cmmc_shared::{
    api::{Change, MergeRevisionSpec, MergeTarget, Name, Subject},
    history,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

use super::Outcome;
use crate::{
    connect::Cluster,
    error::{Error, Result},
    load::{self, World},
    output::{self, Page, Table, Tone, View, change, data},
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

const GAP: &str = "(gap)";

#[derive(Serialize)]
struct Model {
    items: Vec<Row>,
    warnings: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    /// None for a gap.
    revision: Option<u32>,
    time: Option<Time>,
    key: String,
    source: String,
    manager: String,
    added: u32,
    removed: u32,
    pinned: bool,
    merge_source: String,
    /// With `--revision`: the hunks of a unified diff, if the revision has the entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    #[serde(skip)]
    of: Subject,
}

impl History {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let merge_target = load::cluster::merge_target(cluster, &cluster.name(&self.name)?).await?;
        let source = self.source.as_ref().map(|typed| cluster.source_name(typed)).transpose()?.map(|it| it.to_string());
        // The target first, so that a change which is recorded meanwhile is no gap.
        let (mut world, id) = (World::default(), merge_target.target().ok());
        if let Some(id) = &id {
            load::target::read(cluster, &mut world, &merge_target, id).await?;
        }
        let history = load::history::read(cluster, &merge_target).await?;

        let mut model = Model { items: Vec::new(), warnings: world.warnings.clone() };
        let gap = || Row { source: GAP.into(), ..Row::default() };
        for revision in self.chosen(&history, &merge_target.name())? {
            model.items.extend((revision.gap && revision.revision > 1 && self.revision.is_none()).then(gap));
            let changes = revision.changes.iter().filter(|it| source.as_ref().is_none_or(|own| it.source == *own));
            model.items.extend(changes.map(|change| self.row(revision, change)));
        }
        if model.items.iter().all(|row| row.revision.is_none()) {
            model.warnings.push(why_empty(&merge_target, &history, source.as_deref()));
        } else if self.revision.is_none()
            && id.and_then(|id| world.target(&merge_target, &id)).is_some_and(|it| !history.is_current(it))
        {
            model.items.push(gap());
            model.warnings.push("the target's latest change is not recorded; that takes up to ten seconds".into());
        }
        match self.view.syntax() {
            Some(syntax) => data::print(syntax, &model)?,
            None if self.revision.is_some() => diffs(&model.items).print()?,
            None => self.table(&model.items).print()?,
        }
        output::warn(&model.warnings);
        Ok(Outcome::Fine)
    }

    fn chosen<'h>(&self, history: &'h history::History, name: &Name) -> Result<&'h [MergeRevisionSpec]> {
        let Some(number) = self.revision else { return Ok(&history.0) };
        let found = history.0.iter().find(|revision| revision.revision == number).map(std::slice::from_ref);
        let hint = format!("`kubectl cmmc history {name}` lists those that are kept");
        found.ok_or_else(|| Error::new(format!("{name} has no revision {number}"), hint))
    }

    fn row(&self, revision: &MergeRevisionSpec, change: &Change) -> Row {
        let texts = change.before.as_ref().zip(change.after.as_ref()).filter(|_| self.revision.is_some());
        Row {
            revision: Some(revision.revision),
            time: revision.time.clone(),
            key: change.key.clone(),
            source: change.who().into(),
            manager: change.manager.clone(),
            added: change.added,
            removed: change.removed,
            pinned: change.pinned,
            merge_source: change.merge_source.clone(),
            diff: texts.map(|(before, after)| change::unified(before, after)),
            of: change.of,
        }
    }

    fn table(&self, rows: &[Row]) -> Page {
        let mut page = Page::new();
        let filled = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        Table::of(rows)
            .column("REVISION", |row| row.revision)
            .column("TIME", Row::time)
            .column("KEY", |row| filled(&row.key))
            .column("SOURCE", |row| if row.source == GAP { Tone::Warn } else { Tone::Plain }.paint(&row.source))
            .column("MANAGER", Row::manager)
            .column("ADDED", |row| row.revision.and(Some(row.added)))
            .column("REMOVED", |row| row.revision.and(Some(row.removed)))
            .column_if(self.view.is_wide(), "MERGESOURCE", |row| filled(&row.merge_source))
            .write(&mut page, !self.view.no_headers && !rows.is_empty());
        page
    }
}

impl Row {
    fn time(&self) -> Option<String> {
        self.time.as_ref().map(|time| time.0.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
    }

    fn manager(&self) -> Option<&str> {
        if self.pinned { Some("(pin)") } else { Some(&*self.manager).filter(|it| !it.is_empty()) }
    }
}

fn diffs(rows: &[Row]) -> Page {
    let mut page = Page::new();
    for row in rows {
        let key = if row.key.is_empty() { String::new() } else { format!(", key {}", row.key) };
        let by = row.manager().map(|manager| format!(", by {manager}")).unwrap_or_default();
        let by = if row.of == Subject::UndoneEdit { format!(", an edit{}", by.trim_start_matches(',')) } else { by };
        page.heading(&format!("{}{key}{by}, at {}", row.source, row.time().unwrap_or_default()));
        match &row.diff {
            Some(diff) if diff.is_empty() => {
                let cause = "it gave the same, and an override or the base changed what is written";
                page.line(&format!("+{} -{}; {cause}.", row.added, row.removed).into());
            }
            Some(diff) => change::write_hunks(&mut page, diff),
            None => {
                page.line(&format!("+{} -{}; the revision does not have the content.", row.added, row.removed).into());
            }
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
