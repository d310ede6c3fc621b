//! The series about each MergeTarget and MergeSource. They are made at each scrape, so they end with the resource.
//!
//! They are written straight as text, since a registry takes 2 KiB for a series, and a MergeTarget has about twenty.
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
    /// The `Ready` condition's status. It is empty until the resource has that condition.
    pub ready: String,
    /// How many objects a MergeSource selects, or how many MergeSources a MergeTarget has.
    pub sources: Option<usize>,
}

#[derive(Default)]
pub struct TargetMetrics {
    pub readiness: Readiness,
    /// How many fragments are rejected, by key and reason.
    pub rejected: BTreeMap<(String, Reason), usize>,
    pub held_keys: Option<usize>,
    pub pinned: Option<usize>,
    pub is_history_failing: bool,
    pub target_bytes: Option<usize>,
    pub ledger_bytes: Option<usize>,
    pub gauges: Vec<Gauge>,
    /// For each key with a certificate that is still valid, when the first expires.
    pub expiries: Vec<(String, i64)>,
    /// How many writes there were, by result.
    pub writes: BTreeMap<&'static str, u64>,
    /// None if it has no validator.
    pub is_validator_unavailable: Option<bool>,
    /// How many runs of its validator have ended, by result.
    pub validator_runs: BTreeMap<&'static str, u64>,
}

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

    fn add(&mut self, resource: &Name, more: &[(&str, &str)], value: impl Display) {
        let mut labels = [&[("namespace", &*resource.namespace), ("name", &*resource.name)], more].concat();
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

    fn add_if_known(&mut self, resource: &Name, more: &[(&str, &str)], value: Option<usize>) {
        if let Some(value) = value {
            self.add(resource, more, value);
        }
    }

    fn append_to(self, text: &mut String) {
        let Self { name, help, series } = self;
        if !series.is_empty() {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let _ = write!(text, "# HELP {name} {help}\n# TYPE {name} {kind}\n{series}");
        }
    }
}

/// Appends the series to `text`. With thousands of targets they take megabytes, so they are copied only once.
pub fn render(text: &mut String, sources: &BTreeMap<Name, Readiness>, targets: &BTreeMap<Name, TargetMetrics>) {
    let mut counts =
        Family::new("cmmc_resource_sources", "Objects of a MergeSource, or MergeSources of a MergeTarget.");
    let mut condition = Family::new("cmmc_resource_condition", "1 for the status that the Ready condition has.");
    let of_sources = sources.iter().map(|(name, readiness)| ("MergeSource", name, readiness));
    let of_targets = targets.iter().map(|(name, target)| ("MergeTarget", name, &target.readiness));
    for (kind, name, readiness) in of_sources.chain(of_targets) {
        counts.add_if_known(name, &[("kind", kind)], readiness.sources);
        if !readiness.ready.is_empty() {
            for status in ["True", "False", "Unknown"] {
                let labels = [("kind", kind), ("type", "Ready"), ("status", status)];
                condition.add(name, &labels, u8::from(readiness.ready == status));
            }
        }
    }

    let mut rejected = Family::new("cmmc_fragments_rejected", "Fragments that a MergeTarget rejects.");
    let mut expiry = Family::new("cmmc_next_expiry_timestamp_seconds", "When the next certificate in a key expires.");
    let mut used =
        Family::new("cmmc_limit_used_ratio", "How much of a limit a target, or a namespace in it, has used.");
    let mut writes = Family::new("cmmc_target_writes_total", "Writes to a MergeTarget's object, by result.");
    let mut held = Family::new("cmmc_keys_held", "Keys of a MergeTarget that keep their live value.");
    let mut pinned = Family::new("cmmc_fragments_pinned", "Fragments that a pin of the MergeTarget stands in for.");
    let mut history = Family::new("cmmc_history_failing", "1 while a MergeTarget's revisions are refused.");
    let mut size = Family::new("cmmc_target_bytes", "The size of a target's data; the limit is 1048576.");
    let mut ledger = Family::new("cmmc_ledger_bytes", "The size of a target's ledger; all annotations share 262144.");
    let mut runs = Family::new("cmmc_validator_runs_total", "Runs of a MergeTarget's validator, by result.");
    let mut unavailable = Family::new("cmmc_validator_unavailable", "1 while a validator gives no verdict.");
    for (name, target) in targets {
        if let Some(is_unavailable) = target.is_validator_unavailable {
            unavailable.add(name, &[], u8::from(is_unavailable));
            for result in ["passed", "failed", "no_verdict"] {
                runs.add(name, &[("result", result)], target.validator_runs.get(result).unwrap_or(&0));
            }
        }
        for ((key, reason), count) in &target.rejected {
            rejected.add(name, &[("key", key), ("reason", &reason.to_string())], count);
        }
        for (key, time) in &target.expiries {
            expiry.add(name, &[("key", key)], time);
        }
        for gauge in &target.gauges {
            let namespace = gauge.namespace.as_deref().unwrap_or_default();
            used.add(name, &[("limit", gauge.limit), ("source_namespace", namespace)], gauge.ratio());
        }
        for result in ["success", "conflict", "error"] {
            writes.add(name, &[("result", result)], target.writes.get(result).unwrap_or(&0));
        }
        held.add_if_known(name, &[], target.held_keys);
        pinned.add_if_known(name, &[], target.pinned);
        history.add(name, &[], u8::from(target.is_history_failing));
        size.add_if_known(name, &[], target.target_bytes);
        ledger.add_if_known(name, &[], target.ledger_bytes);
    }
    let families =
        [counts, condition, rejected, expiry, used, writes, held, pinned, history, size, ledger, runs, unavailable];
    for family in families {
        family.append_to(text);
    }
}
