//! `diff`: what the next write would change in the live targets, with some manifests applied or with none.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use cmmc_shared::{
    api::{KeyStatus, Kind},
    plan::Block,
};
use serde::Serialize;

use super::Exit;
use crate::{
    connect::{Cluster, Resource},
    error::{Error, Result},
    load::{
        self, Checker, Inputs, Unwatched, files::Files, manifests::Manifests, preview::Preview, resources::Selection,
    },
    output::{
        self, Finding, Page, Tone,
        change::{Action, KeyChange},
        data::{self, Syntax},
        finding,
        value::Secrets,
    },
};

/// Show what would change in the live targets
///
/// With -f, it shows how each target would change if the files were applied. Without -f, it shows the next write: for a
/// suspended MergeTarget that is what resuming would write, and under the Go controller what an upgrade would. Nothing
/// is changed. A preview does not take the controller's flags or permissions into account.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("paths", |paths| paths.conflicts_with_all(["name", "selector"])))]
pub struct Diff {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    files: Files,
    /// The manifests before the change; an object that is here and not in -f counts as deleted
    #[arg(long, value_name = "PATH", num_args = 1.., value_delimiter = ',', requires = "paths")]
    from: Vec<PathBuf>,
    /// Print JSON or YAML instead
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Syntax>,
    #[command(flatten)]
    checker: Checker,
    #[command(flatten)]
    secrets: Secrets,
}

const EXAMPLES: &str = "\
Examples:
  # What will my change do?
  kubectl cmmc diff -f roles.yaml

  # What would this pull request do, with the files that it deletes or renames?
  kubectl cmmc diff -R -f new/ --from old/

  # What would resuming this MergeTarget write?
  kubectl cmmc diff platform/aws-auth

  # What would an upgrade from the Go controller change?
  kubectl cmmc diff -A

Exit codes: 0 for no change, 1 for a change or a problem, 2 if it cannot tell.";

#[derive(Default, Serialize)]
struct DiffReport {
    /// The targets that would change.
    items: Vec<TargetDiff>,
    problems: Vec<Finding>,
    /// The MergeTargets that could not be compared.
    unknown: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TargetDiff {
    merge_target: String,
    kind: Kind,
    namespace: String,
    name: String,
    action: Action,
    suspended: bool,
    changes: Vec<KeyChange>,
}

impl Diff {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let manifests = self.files.read(&cluster.namespace)?;
        let former = self.files.at(&self.from).read(&cluster.namespace)?;
        if !self.files.is_empty() && manifests.is_empty() && former.is_empty() {
            output::warn(&manifests.warnings);
            return Err(Error::new(
                "there is no ConfigMap, Secret, Namespace, MergeTarget or MergeSource in these files",
                "add -R to read subfolders too",
            ));
        }
        let preview = if self.files.is_empty() {
            let chosen = self.selection.merge_targets(cluster).await?;
            let live =
                if chosen.is_empty() { Inputs::default() } else { load::cluster::inputs(cluster, &chosen).await? };
            let affected = chosen.iter().map(|merge_target| merge_target.name()).collect();
            Preview { before: live.clone(), after: live, affected }
        } else {
            Preview::load(cluster, &manifests, &former).await?
        };
        let compared = preview.affected.iter().filter(|name| preview.after.is_watched(name)).count();
        let sees_all = preview.after.has_all(Resource::MergeSources)
            && (self.files.is_empty() || preview.after.has_all(Resource::MergeTargets));
        let affects_any = !preview.affected.is_empty();
        let report = self.compare(preview, &manifests)?;
        let is_whole = sees_all && report.unknown.is_empty();

        let mut notes = Page::new();
        match self.output {
            Some(syntax) => data::print(syntax, &report)?,
            None if !report.items.is_empty() => page(&report).print()?,
            None if !is_whole => {}
            None if compared > 0 => notes.line(format!("No change in {}.", output::count(compared, "target"))),
            None if affects_any => {}
            None if self.files.is_empty() => output::nothing_found(self.selection.namespace(cluster)),
            None => notes.line("No change: no MergeSource selects these objects."),
        }
        finding::write_section(&mut notes, &report.problems);
        output::warn(&report.warnings);
        notes.eprint();
        if !is_whole {
            return Err(Error::new(
                "cannot tell all that would change, because some inputs cannot be read",
                "the warnings above say what is missing; `kubectl cmmc explain` needs fewer permissions",
            ));
        }
        Ok(Exit::problems_if(!report.items.is_empty() || !report.problems.is_empty()))
    }

    fn compare(
        &self,
        Preview { before, mut after, mut affected }: Preview,
        manifests: &Manifests,
    ) -> Result<DiffReport> {
        let mut report = DiffReport::default();
        after.catalog.policy.shows_secrets = self.secrets.show_secrets;
        report.problems.extend(affected.iter().flat_map(|name| after.unwatched_of(name)).map(Unwatched::finding));
        affected.retain(|name| after.is_watched(name));
        let start = after.catalog.clone();
        // A suspended MergeTarget shows what resuming it would write.
        for merge_target in after.catalog.merge_targets.values_mut().filter(|target| target.spec.suspend) {
            Arc::make_mut(merge_target).spec.suspend = false;
        }
        let plans = load::reconcile_all(&mut after, &affected, &self.checker)?;
        report.warnings.clone_from(&after.warnings);
        report.warnings.extend(affected.iter().filter_map(|name| after.caveat(name)));

        let mut seen = BTreeSet::new();
        for (name, plan) in &plans {
            let merge_target = &start.merge_targets[name];
            if !load::is_complete(plan) {
                report.unknown.push(name.to_string());
                continue;
            }
            report.problems.extend(after.findings(name, plan));
            report.warnings.extend(finding::warning_lines(name, &plan.all_warnings()));
            report.warnings.extend(finding::shadowed_warning(name, plan));
            if merge_target.status.iter().flat_map(|status| status.data.values()).any(KeyStatus::is_from_go) {
                report.warnings.push(format!("the Go controller runs {name}; this is what an upgrade would write"));
            }
            match &plan.block {
                Some(block @ Block::Absent) => {
                    report.warnings.push(format!("MergeTarget {name} writes nothing: {block}"));
                }
                Some(Block::Conflict(_)) => continue,
                _ => {}
            }
            // A MergeTarget that names a new target also releases its former one.
            let ids = start.snapshot(merge_target).target.into_iter().chain(plan.target.clone());
            let remote_owner = merge_target.is_remote().then(|| name.clone());
            for id in ids.filter(|id| seen.insert((remote_owner.clone(), id.clone()))) {
                let old = before.target(merge_target, &id);
                let new = after.target(merge_target, &id);
                let changes = KeyChange::all(old, new, self.secrets);
                if !changes.is_empty() || old.is_some() != new.is_some() {
                    report.items.push(TargetDiff {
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

        for source in after.catalog.active_sources() {
            let is_in_files = manifests.origin("MergeSource", &source.name().to_string()).is_some();
            let is_planned = source.merge_target().is_ok_and(|name| plans.contains_key(&name));
            if (is_in_files || is_planned) && after.has_all(Resource::MergeTargets) {
                report.problems.extend(Finding::of_merge_source(&after.catalog, source));
            }
        }
        manifests.locate(&mut report.problems);
        report.problems.extend(manifests.problems.iter().cloned());
        Ok(report)
    }
}

fn page(report: &DiffReport) -> Page {
    let mut page = Page::new();
    for item in &report.items {
        let target = format!("{}/{}", item.namespace, item.name);
        let verb = match item.action {
            Action::Create => "be created",
            Action::Update => "change",
            Action::Delete => "be deleted",
        };
        let when = if item.suspended { format!(" once {} is resumed", item.merge_target) } else { String::new() };
        page.gap();
        page.hanging("", Tone::Warn.paint(format_args!("{} {target} would {verb}{when}", item.kind)));
        for change in &item.changes {
            change.write(&mut page, &target, "live");
        }
    }
    page
}
