//! `sources`: which objects feed which key, in merge order and in what state, or each namespace's totals.

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::{
    api::{Diagnostic, Kind, MergeTarget, Name, Reason, State, name},
    plan::{Usage, Verdict},
    report::Note,
};
use serde::Serialize;
use serde_json::json;

use super::Exit;
use crate::{
    connect::Cluster,
    error::{Error, Result},
    load::{self, Inputs, Unwatched, resources::Selection},
    output::{self, Finding, Page, View, finding},
};

/// List the objects that feed each key, in merge order
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Sources {
    #[command(flatten)]
    selection: Selection,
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
struct SourcesReport {
    items: Vec<SourceRow>,
    problems: Vec<Finding>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SourceRow {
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
    /// None if the plan lacked inputs.
    #[serde(skip)]
    usage: Option<Usage>,
}

/// What one namespace has in a target, beside its quota.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Total<'a> {
    merge_target: &'a str,
    namespace: &'a str,
    bytes: usize,
    entries: usize,
    fragments: usize,
    rejected: usize,
    max_bytes: Option<u32>,
    max_entries: Option<u32>,
    max_fragments: Option<u32>,
}

impl Sources {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let chosen = self.selection.merge_targets(cluster).await?;
        let mut report = SourcesReport::default();
        if let Some(first) = chosen.first() {
            self.check_key(&chosen)?;
            let inputs = load::cluster::inputs(cluster, &chosen).await?;
            report.warnings.clone_from(&inputs.warnings);
            for merge_target in &chosen {
                report.problems.extend(inputs.unwatched_of(&merge_target.name()).map(Unwatched::finding));
                if inputs.is_watched(&merge_target.name()) {
                    self.add(&mut report, &inputs, merge_target);
                }
            }
            if report.items.is_empty() && report.problems.is_empty() && self.view.syntax().is_none() {
                let is_of_one_namespace =
                    self.selection.name.is_none() && !self.selection.all_namespaces && !self.problems;
                output::nothing_found(if is_of_one_namespace { first.metadata.namespace.as_deref() } else { None });
            }
        } else if self.view.syntax().is_none() {
            output::nothing_found(self.selection.namespace(cluster));
            output::hint("this lists by MergeTarget; for a ConfigMap of your own, run `kubectl cmmc explain NAME`");
        }
        if self.by_namespace {
            let totals = totals(&report.items, &chosen)?;
            let data = json!({"items": totals, "warnings": report.warnings});
            output::print(self.view.syntax(), &data, || self.totals_page(&totals))?;
        } else {
            output::print(self.view.syntax(), &report, || self.page(&report))?;
        }
        output::warn(&report.warnings);
        Ok(Exit::Success)
    }

    /// A mistyped key must not look like a key without problems.
    fn check_key(&self, chosen: &[Arc<MergeTarget>]) -> Result<()> {
        let Some(key) = &self.key else { return Ok(()) };
        if chosen.iter().any(|target| target.spec.undecodable.is_some() || target.settings(key).is_some()) {
            return Ok(());
        }
        let known = chosen.iter().flat_map(|merge_target| merge_target.spec.data.keys());
        Err(Error::unmerged_key(key, "leave out --key to see those that are").suggest(key, known))
    }

    fn add(&self, report: &mut SourcesReport, inputs: &Inputs, merge_target: &Arc<MergeTarget>) {
        let name = merge_target.name();
        let plan = inputs.plan(merge_target);
        let is_complete = load::is_complete(&plan);
        let findings = if is_complete {
            report.warnings.extend(finding::warning_lines(&name, &plan.all_warnings()));
            inputs.findings(&name, &plan)
        } else {
            report.warnings.push(format!("the states for {name} are those that the controller last recorded"));
            let stored = merge_target.status.iter().flat_map(|status| &status.problems);
            stored.map(|problem| Finding::of_stored(&name, problem)).collect()
        };
        let is_asked = |key: &str| self.key.as_ref().is_none_or(|asked| name::matches(key, asked));
        report.problems.extend(findings.into_iter().filter(|finding| finding.key.as_deref().is_none_or(is_asked)));
        for mut verdict in plan.verdicts {
            let usage = is_complete.then_some(verdict.usage);
            if !is_complete {
                use_annotation(inputs, &name, &mut verdict);
            }
            if is_asked(&verdict.key) && (!self.problems || verdict.state.is_rejected()) {
                report.items.push(SourceRow::of(&name, verdict, usage));
            }
        }
    }

    fn page(&self, report: &SourcesReport) -> Page {
        let wide = self.view.is_wide();
        let has_failing = report.items.iter().any(|row| row.failing_entries.is_some());
        let mut page = self
            .view
            .table(&report.items)
            .column_if(self.selection.name.is_none(), "MERGETARGET", |row| &row.merge_target)
            .column("KEY", |row| &row.key)
            .column("SOURCE", |row| format!("{}/{}", row.namespace, row.name))
            .column("STATE", |row| row.state)
            .column("BYTES", |row| row.bytes.to_string())
            .column("REASON", |row| row.reason)
            .column_if(has_failing, "ENTRIES-FAIL", |row| row.failing_entries.as_ref().map(|problem| problem.reason))
            .column_if(wide, "MERGESOURCE", |row| &row.merge_source)
            .column_if(wide, "SOURCE-KEY", |row| &row.source_key)
            .column_if(wide, "MESSAGE", |row| row.message.as_ref())
            .page();
        if !self.view.no_headers {
            finding::write_section(&mut page, &report.problems);
        }
        page
    }

    fn totals_page(&self, totals: &[Total<'_>]) -> Page {
        let of =
            |used: usize, most: Option<u32>| most.map_or_else(|| used.to_string(), |most| format!("{used}/{most}"));
        self.view
            .table(totals)
            .column_if(self.selection.name.is_none(), "MERGETARGET", |total| total.merge_target)
            .column("NAMESPACE", |total| total.namespace)
            .column("BYTES", |total| of(total.bytes, total.max_bytes))
            .column("ENTRIES", |total| of(total.entries, total.max_entries))
            .column("FRAGMENTS", |total| of(total.fragments, total.max_fragments))
            .column("REJECTED", |total| total.rejected.to_string())
            .page()
    }
}

fn totals<'a>(rows: &'a [SourceRow], chosen: &[Arc<MergeTarget>]) -> Result<Vec<Total<'a>>> {
    let quotas: BTreeMap<_, _> =
        chosen.iter().map(|target| (target.name().to_string(), &target.spec.per_namespace)).collect();
    let mut totals = BTreeMap::new();
    for SourceRow { merge_target, namespace, usage, state, .. } in rows {
        let Some(usage) = usage else {
            let cause =
                format!("the totals of {merge_target} are not known, since not all of its inputs could be read");
            return Err(Error::new(cause, "leave out --by-namespace to see what is known"));
        };
        let quota = quotas.get(merge_target).filter(|quota| quota.limits(namespace));
        let total = totals.entry((merge_target, namespace)).or_insert_with(|| Total {
            merge_target,
            namespace,
            max_bytes: quota.and_then(|quota| quota.max_bytes),
            max_entries: quota.and_then(|quota| quota.max_entries),
            max_fragments: quota.and_then(|quota| quota.max_fragments),
            ..Total::default()
        });
        total.bytes += usage.bytes;
        total.entries += usage.entries;
        total.fragments += usage.fragments;
        total.rejected += usize::from(state.is_rejected());
    }
    Ok(totals.into_values().collect())
}

/// Takes the state from the controller's annotation on the source, for a user who cannot read all of a plan's inputs.
fn use_annotation(inputs: &Inputs, merge_target: &Name, verdict: &mut Verdict) {
    let note = inputs.catalog.objects.get(&verdict.object).and_then(|head| head.own_annotations().status.as_deref());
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

impl SourceRow {
    fn of(merge_target: &Name, verdict: Verdict, usage: Option<Usage>) -> Self {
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
            failing_entries: verdict
                .warnings
                .into_iter()
                .find(|warning| finding::is_about_failing_entries(warning.reason)),
            usage,
        }
    }
}
