//! The series about each resource. They are made at each scrape, so that they go when the resource does.
//!
//! They are written straight as text, since a registry takes 2 KiB for each, and a MergeTarget has some twenty.
//! A figure that is not known is None, and has no series.

use std::{
    collections::BTreeMap,
    fmt::{Display, Write as _},
};

use cmmc_shared::{
    api::{Name, Reason},
    plan::Gauge,
};

#[derive(Default)]
pub struct Readiness {
    /// The `Ready` condition's status. It is empty before the first.
    pub ready: String,
    /// The objects of a MergeSource, or the MergeSources of a MergeTarget.
    pub sources: Option<usize>,
}

#[derive(Default)]
pub struct TargetFigures {
    pub readiness: Readiness,
    pub rejected: BTreeMap<(String, Reason), usize>,
    pub held_keys: Option<usize>,
    pub pinned: Option<usize>,
    pub is_history_failing: bool,
    pub target_bytes: Option<usize>,
    pub ledger_bytes: Option<usize>,
    pub gauges: Vec<Gauge>,
    /// For each key with a certificate that is still valid, when the first expires.
    pub expiries: Vec<(String, i64)>,
    pub writes: BTreeMap<&'static str, u64>,
}

const WRITE_RESULTS: [&str; 3] = ["success", "conflict", "error"];

/// The series of one metric.
struct Family {
    name: &'static str,
    help: &'static str,
    series: String,
}

impl Family {
    fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, series: String::new() }
    }

    fn add(&mut self, of: &Name, more: &[(&str, &str)], value: impl Display) {
        let mut labels = [&[("namespace", &*of.namespace), ("name", &*of.name)], more].concat();
        labels.sort_unstable();
        self.series.push_str(self.name);
        for (index, (label, text)) in labels.into_iter().enumerate() {
            self.series.extend([if index == 0 { "{" } else { "," }, label, "=\""]);
            for c in text.chars() {
                if matches!(c, '"' | '\\' | '\n') {
                    self.series.extend(c.escape_default());
                } else {
                    self.series.push(c);
                }
            }
            self.series.push('"');
        }
        let _ = writeln!(self.series, "}} {value}");
    }

    fn text(self) -> String {
        let Self { name, help, series } = self;
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        if series.is_empty() { series } else { format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{series}") }
    }
}

pub fn render(sources: &BTreeMap<Name, Readiness>, targets: &BTreeMap<Name, TargetFigures>) -> String {
    let mut counts =
        Family::new("cmmc_resource_sources", "Objects of a MergeSource, or MergeSources of a MergeTarget.");
    let mut condition = Family::new("cmmc_resource_condition", "1 for the status that the Ready condition has.");
    let of_sources = sources.iter().map(|(name, readiness)| ("MergeSource", name, readiness));
    for (kind, name, it) in of_sources.chain(targets.iter().map(|(name, it)| ("MergeTarget", name, &it.readiness))) {
        it.sources.into_iter().for_each(|count| counts.add(name, &[("kind", kind)], count));
        for status in ["True", "False", "Unknown"].into_iter().filter(|_| !it.ready.is_empty()) {
            let labels = [("kind", kind), ("type", "Ready"), ("status", status)];
            condition.add(name, &labels, u8::from(it.ready == status));
        }
    }

    let mut rejected = Family::new("cmmc_fragments_rejected", "Fragments that a MergeTarget rejects.");
    let mut expiry = Family::new("cmmc_next_expiry_timestamp_seconds", "When the next certificate in a key expires.");
    let mut used =
        Family::new("cmmc_limit_used_ratio", "How much of a limit a target, or a namespace in it, has used.");
    let mut writes = Family::new("cmmc_target_writes_total", "Writes to a MergeTarget's object, by result.");
    let mut plain = [
        Family::new("cmmc_keys_held", "Keys of a MergeTarget that keep their live value."),
        Family::new("cmmc_fragments_pinned", "Fragments that a pin of the MergeTarget stands in for."),
        Family::new("cmmc_history_failing", "1 while a MergeTarget's revisions are refused."),
        Family::new("cmmc_target_bytes", "The size of a target's data; the limit is 1048576."),
        Family::new("cmmc_ledger_bytes", "The size of a target's ledger; all annotations share 262144."),
    ];
    for (name, it) in targets {
        for ((key, reason), count) in &it.rejected {
            rejected.add(name, &[("key", key), ("reason", &reason.to_string())], count);
        }
        it.expiries.iter().for_each(|(key, end)| expiry.add(name, &[("key", key)], end));
        for gauge in &it.gauges {
            let whose = gauge.namespace.as_deref().unwrap_or_default();
            used.add(name, &[("limit", gauge.limit), ("source_namespace", whose)], gauge.ratio());
        }
        for result in WRITE_RESULTS {
            writes.add(name, &[("result", result)], it.writes.get(result).unwrap_or(&0));
        }
        let figures = [it.held_keys, it.pinned, Some(it.is_history_failing.into()), it.target_bytes, it.ledger_bytes];
        for (family, figure) in plain.iter_mut().zip(figures) {
            figure.into_iter().for_each(|figure| family.add(name, &[], figure));
        }
    }
    [counts, condition, rejected, expiry, used, writes].into_iter().chain(plain).map(Family::text).collect()
}
