//! The report on one MergeTarget. Keys and problems come from a fresh plan, or from the stored status where the user
//! may not read all of the plan's inputs.

use cmmc_shared::api::{KeyState, KeyStatus, MergeTarget, Pin, Problem, Strategy, validator_reason};
use k8s_openapi::{api::core::v1::Event, apimachinery::pkg::apis::meta::v1::Time};
use serde::Serialize;

use crate::{
    connect::{Cluster, Query, Resource},
    error::Result,
    load::Unwatched,
    output::{self, Finding, Page, Table, Text, Tone, View, finding},
    overview::{Overview, Summary, TargetVerdict, summary},
};

const SHOWN_PROBLEMS: usize = 10;
const SHOWN_EVENTS: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    #[serde(flatten)]
    summary: Summary,
    keys: Vec<KeyRow>,
    merge_sources: Vec<MergeSourceRow>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pins: Vec<Pin>,
    /// The warnings of the sources that have entries in the target that fail a check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failing_entries: Vec<Problem>,
    events: Vec<EventRow>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct KeyRow {
    #[serde(rename = "key")]
    name: String,
    strategy: Strategy,
    state: Option<KeyState>,
    /// Whether a change to the value waits to be written.
    pending: bool,
    sources: Option<u32>,
    bytes: Option<u32>,
}

#[derive(Serialize)]
struct MergeSourceRow {
    name: String,
    key: String,
    selector: String,
    /// How many objects it selects, if that is known.
    selected: Option<usize>,
}

#[derive(Serialize)]
struct EventRow {
    time: Option<Time>,
    #[serde(rename = "type")]
    type_: String,
    reason: String,
    message: String,
}

impl Detail {
    /// The overview is of this MergeTarget alone.
    pub async fn load(cluster: &Cluster, overview: &Overview, merge_target: &MergeTarget) -> Result<Self> {
        let name = merge_target.name();
        let inputs = &overview.inputs;
        let mut summary = overview.rows[0].clone();
        let mut warnings = inputs.warnings.clone();
        let events = recent_events(cluster, merge_target).await?;
        if events.is_none() {
            warnings.push(format!("you may not list Events in {}", name.namespace));
        }
        if summary.is_undated() {
            warnings.push(summary::UNDATED.into());
        }
        if inputs.is_watched(&name) {
            warnings.extend(inputs.unwatched_of(&name).map(Unwatched::message));
        }

        let plan = overview.complete_plan(&name);
        let mut keys = Vec::new();
        let mut merge_warnings = Vec::new();
        if let Some(plan) = plan {
            merge_warnings = plan.all_warnings();
            for (key, report) in &plan.keys {
                keys.push(KeyRow { pending: report.changes, ..KeyRow::of(merge_target, key, &report.status) });
            }
        } else if inputs.is_watched(&name) {
            warnings.push("keys and problems are shown as the controller last recorded them".into());
            if let Some(status) = &merge_target.status
                && summary.verdict != TargetVerdict::Unseen
            {
                merge_warnings.clone_from(&status.warnings);
                keys.extend(status.data.iter().map(|(key, status)| KeyRow::of(merge_target, key, status)));
            }
        }
        warnings.extend(finding::warning_lines(&name, &merge_warnings));
        warnings.extend(plan.and_then(|plan| finding::shadowed_warning(&name, plan)));
        let mut failing_entries = merge_warnings;
        failing_entries.retain(|warning| warning.source.is_some() && finding::is_about_failing_entries(warning.reason));

        let mut merge_sources = Vec::new();
        for source in inputs.catalog.sources_of(&name) {
            // A MergeSource's other problems show already, as those of the key that it holds.
            let problem = Finding::of_merge_source(&inputs.catalog, source);
            summary.problems.extend(problem.filter(|problem| problem.reason == finding::UNKNOWN_KEY));
            merge_sources.push(MergeSourceRow {
                name: source.name().to_string(),
                key: source.spec.target.data.clone(),
                selector: source.selector().to_string(),
                selected: plan.is_some().then(|| inputs.catalog.feed(source).sources.len()),
            });
        }
        summary.problem_count = summary.problem_count.map(|count| count.max(summary.problems.len()));
        let pins = merge_target.spec.pins.clone();
        Ok(Self { summary, keys, merge_sources, pins, failing_entries, events: events.unwrap_or_default(), warnings })
    }

    pub fn page(&self, view: &View) -> Page {
        let mut page = Page::new();
        self.write_verdict(&mut page);
        Table::of(&self.keys)
            .column("KEY", |key| &key.name)
            .column("STATE", KeyRow::state)
            .column("STRATEGY", |key| key.strategy.to_string())
            .column("SOURCES", |key| key.sources)
            .column("BYTES", |key| key.bytes)
            .write_under("Keys", &mut page);
        if self.summary.verdict == TargetVerdict::Unwatched {
            return page;
        }
        page.heading("MergeSources");
        if self.merge_sources.is_empty() {
            page.line("  None that names this MergeTarget was found.");
        }
        Table::of(&self.merge_sources)
            .column("NAME", |source| &source.name)
            .column("KEY", |source| &source.key)
            .column("OBJECTS", |source| source.selected)
            .column("SELECTOR", |source| output::non_empty(&source.selector).unwrap_or("<all>"))
            .write_indented(&mut page);
        Table::of(&self.pins)
            .column("SOURCE", |pin| &pin.source)
            .column("KEY", |pin| &pin.key)
            .column("CONTENT", |pin| match pin.text.as_deref() {
                None => "frozen",
                Some("") => "empty",
                Some(_) => "replaced",
            })
            .column("REASON", |pin| &pin.reason)
            .write_under("Pins", &mut page);
        self.write_problems(&mut page, if view.is_wide() { usize::MAX } else { SHOWN_PROBLEMS });
        Table::of(&self.events)
            .column("AGE", |event| output::age(event.time.as_ref()))
            .column("TYPE", |event| if event.type_ == "Warning" { Tone::Warn } else { Tone::Plain }.paint(&event.type_))
            .column("REASON", |event| &event.reason)
            .column("MESSAGE", |event| &event.message)
            .write_under("Events", &mut page);
        page
    }

    fn write_verdict(&self, page: &mut Page) {
        let Summary { namespace, name, target, target_kind, verdict, message, problems, .. } = &self.summary;
        let subject = Tone::Strong.paint(format_args!("{namespace}/{name}"));
        let place = if self.summary.remote { ", in another cluster" } else { "" };
        let mark = verdict.tone().mark(format_args!("{verdict:?}"));
        page.hanging("", mark.then(": ").then(subject).then(format!(" → {target_kind} {target}{place}")));
        let held = self.keys.iter().filter(|key| key.state == Some(KeyState::Held)).count();
        // The controller's message would repeat the problems below.
        let message = match verdict {
            TargetVerdict::Held if held > 0 && !problems.is_empty() => {
                &format!("{} will not change until the problems below are solved.", output::count(held, "key"))
            }
            _ => message,
        };
        page.hanging("  ", message);
        let reason = self.summary.reason.as_deref();
        if let (TargetVerdict::Held | TargetVerdict::Failed | TargetVerdict::Waiting, Some(reason)) = (verdict, reason)
        {
            page.line(format!("  Reason: {reason}"));
        }
        let hint = match verdict {
            TargetVerdict::Failed if reason == Some(validator_reason::UNAVAILABLE) => finding::NO_VERDICT_REMEDY,
            TargetVerdict::Failed if reason == Some(validator_reason::FAILED) => finding::VALIDATOR_REMEDY,
            TargetVerdict::Unseen | TargetVerdict::Deleting => {
                "if this lasts, `kubectl cmmc check` looks for the cause"
            }
            TargetVerdict::Unwatched => Unwatched::REMEDY,
            _ => return,
        };
        page.hint("  ", hint);
    }

    /// Writes the problems, and then the sources with failing entries, at most `limit` of each.
    fn write_problems(&self, page: &mut Page, limit: usize) {
        let Summary { namespace, name, problems, problem_count, .. } = &self.summary;
        let shown = &problems[..limit.min(problems.len())];
        finding::write_section(page, shown);
        let more = problem_count.unwrap_or(0).saturating_sub(shown.len());
        if more > 0 && !shown.is_empty() {
            page.hanging("  ", format!("and {more} more: `kubectl cmmc sources {namespace}/{name} --problems`"));
        }

        let (shown, rest) = self.failing_entries.split_at(limit.min(self.failing_entries.len()));
        Table::of(shown)
            .column("SOURCE", |warning| warning.source.as_ref())
            .column("KEY", |warning| &warning.key)
            .column("REASON", |warning| warning.reason.to_string())
            .write_under("Entries that fail a check", page);
        if !rest.is_empty() {
            page.hanging("  ", format!("and {} more: `kubectl cmmc sources {namespace}/{name}`", rest.len()));
        }
    }
}

impl KeyRow {
    fn of(merge_target: &MergeTarget, key: &str, status: &KeyStatus) -> Self {
        let strategy = merge_target.settings(key).map_or(status.strategy, |(_, settings)| settings.strategy);
        let KeyStatus { state, sources, bytes, .. } = *status;
        Self { name: key.into(), strategy, state, pending: false, sources, bytes }
    }

    fn state(&self) -> Text {
        match self.state {
            _ if self.pending => Tone::Warn.paint("Pending"),
            Some(state) => state.into(),
            None => Tone::Faint.paint("-"),
        }
    }
}

/// Oldest first. None if the user may not list them.
async fn recent_events(cluster: &Cluster, merge_target: &MergeTarget) -> Result<Option<Vec<EventRow>>> {
    let meta = &merge_target.metadata;
    let fields = format!("involvedObject.uid={}", meta.uid.as_deref().unwrap_or_default());
    let query = Query { namespace: meta.namespace.as_deref(), fields: Some(&fields), ..Query::default() };
    let Some(items) = cluster.list_if_allowed(Resource::Events, query).await? else { return Ok(None) };
    let mut events: Vec<_> =
        items.into_iter().filter_map(|item| serde_json::from_value(item).ok()).map(event_row).collect();
    events.sort_by_key(|event| event.time.as_ref().map(|time| time.0));
    Ok(Some(events.split_off(events.len().saturating_sub(SHOWN_EVENTS))))
}

fn event_row(event: Event) -> EventRow {
    let precise = event.series.and_then(|series| series.last_observed_time).or(event.event_time);
    EventRow {
        time: event.last_timestamp.or(precise.map(|time| Time(time.0))).or(event.metadata.creation_timestamp),
        type_: event.type_.unwrap_or_default(),
        reason: event.reason.unwrap_or_default(),
        message: event.message.unwrap_or_default(),
    }
}
