//! `sources`: which objects feed which key, in merge order, and in what state.

mod totals;

use cmmc_shared::{
    api::{Diagnostic, Kind, MergeTarget, Name, Reason, State},
    plan::{Usage, Verdict},
    report::Note,
};
use serde::Serialize;

use super::Outcome;
use crate::{
    connect::Cluster,
    error::{Error, Result},
    load::{self, Unwatched, World, choice::Choice},
    output::{self, Finding, Page, Table, View, data},
};

/// List the objects that feed each key, in merge order
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Sources {
    #[command(flatten)]
    choice: Choice,
    /// Only what feeds this key of the target
    #[arg(long)]
    key: Option<String>,
    /// Only what is rejected, and why
    #[arg(long)]
    problems: bool,
    /// Total the bytes, entries and fragments that each namespace has in the target
    #[arg(long, conflicts_with = "problems")]
    by_namespace: bool,
    #[command(flatten)]
    view: View,
}

const EXAMPLES: &str = "\
States:
  Merged     it is in the target
  Shadowed   it is in the target, but another writer gave some of it first
  Pending    it is accepted, and not written yet
  Stale      it is rejected, and its last accepted entries are kept
  Rejected   it is rejected
  Held       nothing is wrong with it, but its key is held
  Pinned     a pin of the MergeTarget stands in for it
  NoKey      it is selected, and lacks the key

ENTRIES-FAIL is shown while a source has entries in the target that fail a check.

Examples:
  # What feeds one key?
  kubectl cmmc sources platform/aws-auth --key mapRoles

  # Who has how much in it?
  kubectl cmmc sources platform/aws-auth --by-namespace

  # Everything in the cluster that is rejected
  kubectl cmmc sources -A --problems";

#[derive(Default, Serialize)]
struct Model {
    items: Vec<Row>,
    problems: Vec<Finding>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    merge_target: String,
    key: String,
    merge_source: String,
    kind: Kind,
    namespace: String,
    name: String,
    source_key: String,
    state: State,
    reason: Option<Reason>,
    message: Option<String>,
    bytes: usize,
    /// How the entries that it has in the target fail a check.
    #[serde(skip_serializing_if = "Option::is_none")]
    failing_entries: Option<Diagnostic>,
    #[serde(skip)]
    usage: Option<Usage>,
}

impl Sources {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let chosen = self.choice.merge_targets(cluster).await?;
        let mut model = Model::default();
        if let Some(first) = chosen.first() {
            self.check_key(chosen.iter().map(AsRef::as_ref))?;
            let world = load::cluster::world(cluster, &chosen).await?;
            model.warnings.clone_from(&world.warnings);
            for merge_target in &chosen {
                model.problems.extend(world.unwatched_of(&merge_target.name()).map(Unwatched::finding));
                if world.is_watched(&merge_target.name()) {
                    self.add(&mut model, &world, merge_target);
                }
            }
            if model.items.is_empty() && model.problems.is_empty() && self.view.syntax().is_none() {
                let own = first.metadata.namespace.as_deref().filter(|_| self.choice.name.is_none());
                output::nothing_found(own.filter(|_| !self.choice.all_namespaces && !self.problems));
            }
        } else if self.view.syntax().is_none() {
            output::nothing_found(self.choice.namespace(cluster));
            output::hint("this lists by MergeTarget; for a ConfigMap of your own, run `kubectl cmmc explain NAME`");
        }
        match self.view.syntax() {
            _ if self.by_namespace => totals::print(&self, &model, &chosen)?,
            Some(syntax) => data::print(syntax, &model)?,
            None => self.page(&model).print()?,
        }
        output::warn(&model.warnings);
        Ok(Outcome::Fine)
    }

    /// A mistyped key must not read as a key without problems.
    fn check_key<'a>(&self, chosen: impl Iterator<Item = &'a MergeTarget> + Clone) -> Result<()> {
        let may_have = |each: &MergeTarget, key| each.spec.undecodable.is_some() || each.settings(key).is_some();
        match &self.key {
            Some(key) if !chosen.clone().any(|each| may_have(each, key)) => {
                Err(Error::new(format!("the key {key:?} is not merged here"), "leave out --key to see those that are")
                    .suggest(key, chosen.flat_map(|each| each.spec.data.keys())))
            }
            _ => Ok(()),
        }
    }

    fn add(&self, model: &mut Model, world: &World, merge_target: &std::sync::Arc<MergeTarget>) {
        let name = merge_target.name();
        let mut plan = world.plan(merge_target);
        let is_complete = load::is_complete(&plan);
        let findings = if is_complete {
            model.warnings.extend(output::warnings_of(&name, &plan.all_warnings()));
            world.findings(&name, &plan)
        } else {
            model.warnings.push(format!("the states for {name} are those that the controller last recorded"));
            plan.verdicts.iter_mut().for_each(|verdict| recall(world, &name, verdict));
            let stored = merge_target.status.iter().flat_map(|status| &status.problems);
            stored.map(|problem| Finding::of_stored(&name, problem)).collect()
        };
        let is_asked = |key: &str| self.key.as_ref().is_none_or(|asked| cmmc_shared::api::name::matches(key, asked));
        model.problems.extend(findings.into_iter().filter(|finding| finding.key.as_deref().is_none_or(is_asked)));
        let verdicts = plan.verdicts.into_iter().filter(|verdict| is_asked(&verdict.key));
        let verdicts = verdicts.filter(|verdict| !self.problems || verdict.state.is_rejected());
        model.items.extend(verdicts.map(|verdict| Row::of(&name, verdict, is_complete)));
    }

    fn page(&self, model: &Model) -> Page {
        let mut page = Page::new();
        let wide = self.view.is_wide();
        let has_failing = model.items.iter().any(|row| row.failing_entries.is_some());
        if !model.items.is_empty() {
            Table::of(&model.items)
                .column_if(self.choice.name.is_none(), "MERGETARGET", |row| &row.merge_target)
                .column("KEY", |row| &row.key)
                .column("SOURCE", |row| format!("{}/{}", row.namespace, row.name))
                .column("STATE", |row| row.state)
                .column("BYTES", |row| row.bytes.to_string())
                .column("REASON", |row| row.reason)
                .column_if(has_failing, "ENTRIES-FAIL", |row| {
                    row.failing_entries.as_ref().map(|problem| problem.reason)
                })
                .column_if(wide, "MERGESOURCE", |row| &row.merge_source)
                .column_if(wide, "SOURCE-KEY", |row| &row.source_key)
                .column_if(wide, "MESSAGE", |row| row.message.as_ref())
                .write(&mut page, !self.view.no_headers);
        }
        if !self.view.no_headers && !model.problems.is_empty() {
            page.heading("Problems");
            model.problems.iter().for_each(|finding| finding.write(&mut page));
        }
        page
    }
}

/// Takes the state from the controller's note on the object, for a user who cannot read all of the plan's inputs.
fn recall(world: &World, merge_target: &Name, verdict: &mut Verdict) {
    let note = world.catalog.objects.get(&verdict.object).and_then(|head| head.own_annotations().status.as_deref());
    let places = Note::parse(note.unwrap_or_default()).0.into_iter();
    let places = places.filter(|place| place.merge_target == merge_target.to_string());
    let mut noted = places.map(|place| place.verdict(verdict.object.clone()));
    match noted.find(|noted| noted.key == verdict.key && noted.source_key == verdict.source_key) {
        Some(noted) => *verdict = Verdict { merge_source: verdict.merge_source.clone(), bytes: verdict.bytes, ..noted },
        None if verdict.state == State::Held => {
            verdict.problem =
                Some(Diagnostic::new(Reason::Incomplete, "its state is not known: it has no status annotation"));
        }
        None => {}
    }
}

impl Row {
    fn of(merge_target: &Name, verdict: Verdict, is_complete: bool) -> Self {
        Self {
            merge_target: merge_target.to_string(),
            key: verdict.key,
            merge_source: verdict.merge_source.to_string(),
            kind: verdict.object.kind,
            namespace: verdict.object.name.namespace.to_string(),
            name: verdict.object.name.name.to_string(),
            source_key: verdict.source_key,
            state: verdict.state,
            reason: verdict.problem.as_ref().map(|problem| problem.reason),
            message: verdict.problem.map(|problem| problem.to_string()).or(verdict.remark),
            bytes: verdict.bytes,
            failing_entries: verdict.warnings.into_iter().find(|it| output::is_of_failing_entries(it.reason)),
            usage: is_complete.then_some(verdict.usage),
        }
    }
}
