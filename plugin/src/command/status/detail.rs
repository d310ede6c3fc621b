//! The report on one MergeTarget. Keys and problems come from a fresh plan, or from the stored status where the user
//! may not read all of the plan's inputs.

use std::sync::Arc;

use cmmc_shared::api::{KeyState, KeyStatus, MergeSource, MergeTarget, Pin, Problem, Strategy};
use serde::Serialize;

use super::events::{self, Event};
use crate::{
    connect::Cluster,
    error::Result,
    load::{self, Unwatched, World},
    output::{self, Finding, Page, Table, Text, Tone},
    overview::{Overview, Summary, Verdict, summary},
};

const SHOWN_PROBLEMS: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    #[serde(flatten)]
    summary: Summary,
    keys: Vec<Key>,
    merge_sources: Vec<Source>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pins: Vec<Pin>,
    /// The warnings of the sources that have entries in the target that fail a check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failing_entries: Vec<Problem>,
    events: Vec<Event>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Key {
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
struct Source {
    name: String,
    key: String,
    selector: String,
    /// How many objects it selects, if that is known.
    selected: Option<usize>,
}

impl Detail {
    /// The overview is of this MergeTarget alone.
    pub async fn load(cluster: &Cluster, overview: &Overview, merge_target: &MergeTarget) -> Result<Self> {
        let events = events::recent(cluster, merge_target).await?;
        let (name, world, mut summary) = (merge_target.name(), &overview.world, overview.rows[0].clone());
        let plan = overview.plans.get(&name).filter(|plan| load::is_complete(plan));
        let mut warnings = world.warnings.clone();
        warnings.extend(events.is_none().then(|| format!("you may not list Events in {}", name.namespace)));
        warnings.extend(summary.is_undated().then(|| summary::UNDATED.into()));
        warnings.extend(world.unwatched_of(&name).filter(|_| world.is_watched(&name)).map(Unwatched::message));

        let mut of_merge = Vec::new();
        let keys = if let Some(plan) = plan {
            of_merge = plan.all_warnings();
            warnings.extend(output::warnings_of(&name, &of_merge));
            warnings.extend(output::shadowed(&name, plan));
            plan.keys.iter().map(|(key, report)| Key::of(merge_target, key, &report.status, report.changes)).collect()
        } else if !world.is_watched(&name) {
            Vec::new()
        } else {
            warnings.push("keys and problems are shown as the controller last recorded them".into());
            let current = merge_target.status.iter().filter(|_| summary.verdict != Verdict::Unseen);
            of_merge.extend(current.clone().flat_map(|status| status.warnings.clone()));
            warnings.extend(output::warnings_of(&name, &of_merge));
            current.flat_map(|it| &it.data).map(|(key, status)| Key::of(merge_target, key, status, false)).collect()
        };
        let sources = world.catalog.sources_of(&name);
        let problems = sources.iter().filter_map(|each| Finding::of_merge_source(&world.catalog, each));
        // One that does not decode is already the problem of the key that it holds.
        summary.problems.extend(problems.filter(|problem| problem.reason == "unknownKey"));
        summary.problem_count = summary.problem_count.map(|count| count.max(summary.problems.len()));
        let merge_sources = sources.into_iter().map(|each| Source::of(world, each, plan.is_some())).collect();
        let pins = merge_target.spec.pins.clone();
        let is_failing = |warning: &Problem| warning.source.is_some() && output::is_of_failing_entries(warning.reason);
        let failing_entries = of_merge.into_iter().filter(is_failing).collect();
        Ok(Self { summary, keys, merge_sources, pins, failing_entries, events: events.unwrap_or_default(), warnings })
    }

    pub fn page(&self, wide: bool) -> Page {
        let mut page = Page::new();
        self.write_verdict(&mut page);
        if !self.keys.is_empty() {
            page.heading("Keys");
            Table::of(&self.keys)
                .column("KEY", |key| &key.name)
                .column("STATE", Key::state)
                .column("STRATEGY", |key| key.strategy.to_string())
                .column("SOURCES", |key| key.sources)
                .column("BYTES", |key| key.bytes)
                .write_section(&mut page);
        }
        if self.summary.verdict == Verdict::Unwatched {
            return page;
        }
        page.heading("MergeSources");
        if self.merge_sources.is_empty() {
            page.line(&"  None that names this MergeTarget was found.".into());
        } else {
            Table::of(&self.merge_sources)
                .column("NAME", |source| &source.name)
                .column("KEY", |source| &source.key)
                .column("OBJECTS", |source| source.selected)
                .column("SELECTOR", |source| if source.selector.is_empty() { "<all>" } else { &source.selector })
                .write_section(&mut page);
        }
        if !self.pins.is_empty() {
            page.heading("Pins");
            Table::of(&self.pins)
                .column("SOURCE", |pin| &pin.source)
                .column("KEY", |pin| &pin.key)
                .column("GIVES", |pin| {
                    pin.text.as_ref().map_or("what it had", |it| if it.is_empty() { "nothing" } else { "a text" })
                })
                .column("REASON", |pin| &pin.reason)
                .write_section(&mut page);
        }
        let limit = if wide { usize::MAX } else { SHOWN_PROBLEMS };
        self.write_problems(&mut page, limit);
        self.write_failing_entries(&mut page, limit);
        if !self.events.is_empty() {
            page.heading("Events");
            let tone = |event: &Event| if event.type_ == "Warning" { Tone::Warn } else { Tone::Plain };
            Table::of(&self.events)
                .column("AGE", |event| output::age(event.time.as_ref()))
                .column("TYPE", |event| tone(event).paint(&event.type_))
                .column("REASON", |event| &event.reason)
                .column("MESSAGE", |event| &event.message)
                .write_section(&mut page);
        }
        page
    }

    fn write_verdict(&self, page: &mut Page) {
        let Summary { namespace, name, target, target_kind, verdict, message, problems, .. } = &self.summary;
        let subject = Tone::Strong.paint(format_args!("{namespace}/{name}"));
        let place = if self.summary.remote { ", in another cluster" } else { "" };
        let title =
            verdict.tone().mark(verdict).then(": ").then(subject).then(format!(" → {target_kind} {target}{place}"));
        page.hanging(&Text::default(), &title);
        let held = self.keys.iter().filter(|key| key.state == Some(KeyState::Held)).count();
        // The controller's message would repeat the problems below.
        let message = match verdict {
            Verdict::Held if held > 0 && !problems.is_empty() => {
                &format!("{} will not change until the problems below are solved.", output::count(held, "key"))
            }
            _ => message,
        };
        page.hanging(&"  ".into(), &message.into());
        let hint = match verdict {
            Verdict::Unseen | Verdict::Deleting => "if this lasts, `kubectl cmmc check` looks for the cause",
            Verdict::Unwatched => Unwatched::REMEDY,
            _ => return,
        };
        page.hint("  ", hint);
    }

    fn write_failing_entries(&self, page: &mut Page, limit: usize) {
        if self.failing_entries.is_empty() {
            return;
        }
        let (shown, rest) = self.failing_entries.split_at(limit.min(self.failing_entries.len()));
        page.heading("Entries that fail a check");
        Table::of(shown)
            .column("SOURCE", |warning| warning.source.as_ref())
            .column("KEY", |warning| &warning.key)
            .column("REASON", |warning| Some(warning.reason))
            .write_section(page);
        if !rest.is_empty() {
            let Summary { namespace, name, .. } = &self.summary;
            let more = format!("and {} more: `kubectl cmmc sources {namespace}/{name}`", rest.len());
            page.hanging(&"  ".into(), &more.into());
        }
    }

    fn write_problems(&self, page: &mut Page, limit: usize) {
        let Summary { namespace, name, problems, problem_count, .. } = &self.summary;
        if problems.is_empty() {
            return;
        }
        page.heading("Problems");
        problems.iter().take(limit).for_each(|finding| finding.write(page));
        let more = problem_count.unwrap_or(0).saturating_sub(problems.len().min(limit));
        if more > 0 {
            let rest = format!("and {more} more: `kubectl cmmc sources {namespace}/{name} --problems`");
            page.hanging(&"  ".into(), &rest.into());
        }
    }
}

impl Key {
    fn of(merge_target: &MergeTarget, key: &str, status: &KeyStatus, pending: bool) -> Self {
        let strategy = merge_target.settings(key).map_or(status.strategy, |(_, settings)| settings.strategy);
        Self { name: key.into(), strategy, state: status.state, pending, sources: status.sources, bytes: status.bytes }
    }

    fn state(&self) -> Text {
        match self.state {
            _ if self.pending => Tone::Warn.paint("Pending"),
            Some(state) => state.into(),
            None => Tone::Faint.paint("-"),
        }
    }
}

impl Source {
    fn of(world: &World, merge_source: &Arc<MergeSource>, is_complete: bool) -> Self {
        Self {
            name: merge_source.name().to_string(),
            key: merge_source.spec.target.data.clone(),
            selector: merge_source.selector().to_string(),
            selected: is_complete.then(|| world.catalog.feed(merge_source).members.len()),
        }
    }
}
