//! `diff`: what the next write would change in the live targets, with some manifests applied or with none.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{KeyStatus, Kind, Name},
    plan::Block,
};
use serde::Serialize;

use super::Outcome;
use crate::{
    connect::{Cluster, Resource},
    error::{Error, Result},
    load::{self, Unwatched, World, choice::Choice, files::Files, manifests::Manifests, preview::Preview},
    output::{
        self, Finding, Page, Tone,
        change::{Action, Change},
        data::{self, Syntax},
        value::Secrets,
    },
};

/// Show what would change in the live targets
///
/// With -f, in each target that the files bear on, as if they were applied. Without, on the next write: for a
/// suspended MergeTarget that is what resuming would write, and under the Go controller what an upgrade would. Nothing
/// is changed. A preview knows neither the controller's flags nor its rights.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("paths", |paths| paths.conflicts_with_all(["name", "selector"])))]
pub struct Diff {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    files: Files,
    /// Print data instead
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Syntax>,
    #[command(flatten)]
    secrets: Secrets,
}

const EXAMPLES: &str = "\
Examples:
  # What will my change do?
  kubectl cmmc diff -f roles.yaml

  # What would resuming this MergeTarget write?
  kubectl cmmc diff platform/aws-auth

  # What would an upgrade from the Go controller change?
  kubectl cmmc diff -A

Exit codes: 0 for no change, 1 for a change or a problem, 2 if it cannot tell.";

#[derive(Default, Serialize)]
struct Model {
    /// The targets that would change.
    items: Vec<Item>,
    problems: Vec<Finding>,
    /// The MergeTargets that could not be compared.
    unknown: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    merge_target: String,
    kind: Kind,
    namespace: String,
    name: String,
    action: Action,
    suspended: bool,
    changes: Vec<Change>,
}

impl Diff {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let manifests = self.files.read(&cluster.namespace)?;
        if !self.files.is_empty() && manifests.items.is_empty() {
            output::warn(&manifests.warnings);
            return Err(Error::new(
                "there is no ConfigMap, Secret, Namespace, MergeTarget or MergeSource in these files",
                "-R reads the folders within a folder",
            ));
        }
        let preview = if self.files.is_empty() {
            let chosen = self.choice.merge_targets(cluster).await?;
            let world =
                if chosen.is_empty() { World::default() } else { load::cluster::world(cluster, &chosen).await? };
            Preview { before: world.clone(), after: world, touched: chosen.iter().map(|each| each.name()).collect() }
        } else {
            Preview::load(cluster, &manifests).await?
        };
        let compared = preview.touched.iter().filter(|name| preview.after.is_watched(name)).count();
        let sees_all = preview.after.has_all(Resource::MergeSources)
            && (self.files.is_empty() || preview.after.has_all(Resource::MergeTargets));
        let has_some = !preview.touched.is_empty();
        let model = self.compare(preview, &manifests);
        let is_whole = sees_all && model.unknown.is_empty();

        let mut notes = Page::new();
        match self.output {
            Some(syntax) => data::print(syntax, &model)?,
            None if !model.items.is_empty() => page(&model).print()?,
            None if !is_whole => {}
            None if compared > 0 => notes.line(&format!("No change in {}.", output::count(compared, "target")).into()),
            None if has_some => {}
            None if self.files.is_empty() => output::nothing_found(self.choice.namespace(cluster)),
            None => notes.line(&"No change: no MergeSource selects these objects.".into()),
        }
        if !model.problems.is_empty() {
            notes.heading("Problems");
            model.problems.iter().for_each(|finding| finding.write(&mut notes));
        }
        output::warn(&model.warnings);
        notes.eprint();
        if !is_whole {
            return Err(Error::new(
                "cannot tell all that would change, because some inputs cannot be read",
                "the warnings above say what is missing; `kubectl cmmc explain` needs fewer rights",
            ));
        }
        Ok(if model.items.is_empty() && model.problems.is_empty() { Outcome::Fine } else { Outcome::Problems })
    }

    fn compare(&self, Preview { before, mut after, mut touched }: Preview, manifests: &Manifests) -> Model {
        let mut model = Model::default();
        after.catalog.policy.shows_secrets = self.secrets.show_secrets;
        model.problems.extend(touched.iter().flat_map(|name| after.unwatched_of(name)).map(Unwatched::finding));
        touched.retain(|name| after.is_watched(name));
        let start = after.catalog.clone();
        for merge_target in after.catalog.merge_targets.values_mut().filter(|each| each.spec.suspend) {
            Arc::make_mut(merge_target).spec.suspend = false;
        }
        let plans = after.settle(&touched);
        model.warnings.clone_from(&after.warnings);
        model.warnings.extend(touched.iter().filter_map(|name| after.caveat(name)));

        let mut seen = BTreeSet::new();
        for (name, plan) in &plans {
            let merge_target = &start.merge_targets[name];
            if !load::is_complete(plan) {
                model.unknown.push(name.to_string());
                continue;
            }
            model.problems.extend(after.findings(name, plan));
            model.warnings.extend(output::warnings_of(name, &plan.all_warnings()));
            model.warnings.extend(output::shadowed(name, plan));
            if merge_target.status.iter().flat_map(|status| status.data.values()).any(KeyStatus::is_from_go) {
                model.warnings.push(format!("the Go controller runs {name}; this is what an upgrade would write"));
            }
            match &plan.block {
                Some(block @ Block::Absent) => {
                    model.warnings.push(format!("MergeTarget {name} writes nothing: {block}"));
                }
                Some(Block::Conflict(_)) => continue,
                _ => {}
            }
            // A MergeTarget that names a new target also releases its former one.
            let ids = [start.snapshot(merge_target).target.ok(), plan.target.clone()];
            let elsewhere = merge_target.is_remote().then(|| name.clone());
            for id in ids.into_iter().flatten().filter(|id| seen.insert((elsewhere.clone(), id.clone()))) {
                let (old, new) = (before.target(merge_target, &id), after.target(merge_target, &id));
                let changes = Change::all(old, new, self.secrets);
                if !changes.is_empty() || old.is_some() != new.is_some() {
                    model.items.push(Item {
                        merge_target: name.to_string(),
                        kind: id.kind,
                        namespace: id.name.namespace.to_string(),
                        name: id.name.name.to_string(),
                        action: Action::between(old, new),
                        suspended: merge_target.spec.suspend,
                        changes,
                    });
                }
            }
        }

        let is_ours = |name: &Name| manifests.origin("MergeSource", &name.to_string()).is_some();
        for source in after.catalog.active_sources().filter(|_| after.has_all(Resource::MergeTargets)) {
            if is_ours(&source.name()) || source.merge_target().is_ok_and(|name| plans.contains_key(&name)) {
                model.problems.extend(Finding::of_merge_source(&after.catalog, source));
            }
        }
        model.problems.iter_mut().for_each(|finding| manifests.locate(finding));
        model.problems.extend(manifests.problems.iter().cloned());
        model
    }
}

fn page(model: &Model) -> Page {
    let mut page = Page::new();
    for item in &model.items {
        let target = format!("{}/{}", item.namespace, item.name);
        let fate = match item.action {
            Action::Create => "be created",
            Action::Update => "change",
            Action::Delete => "be deleted",
        };
        let when = if item.suspended { format!(" once {} is resumed", item.merge_target) } else { String::new() };
        page.gap();
        page.hanging(&"".into(), &Tone::Warn.paint(format_args!("{} {target} would {fate}{when}", item.kind)));
        item.changes.iter().for_each(|change| change.write(&mut page, &target));
    }
    page
}
