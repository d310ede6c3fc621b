//! Prometheus metrics. Those about a resource are built at each scrape, so that they go when the resource does.
//!
//! A figure that is not known is None, and has no series.

use std::collections::BTreeMap;

use cmmc_shared::{name::Name, plan::Gauge, problem::Reason};
use parking_lot::Mutex;
use prometheus::{
    GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder,
    core::Collector,
};

pub struct Metrics {
    registry: Registry,
    pub reconciles: IntCounterVec,
    pub reconcile_errors: IntCounterVec,
    pub reconcile_time: HistogramVec,
    pub queue_depth: IntGaugeVec,
    pub requests: IntCounterVec,
    pub leader: IntGaugeVec,
    pub write_latency: Histogram,
    pub watch_age: GaugeVec,
    pub sources: Mutex<BTreeMap<Name, Readiness>>,
    pub targets: Mutex<BTreeMap<Name, TargetFigures>>,
}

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

pub const WRITE_RESULTS: [&str; 3] = ["success", "conflict", "error"];

fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: prometheus::Result<C>) -> prometheus::Result<C> {
    let collector = collector?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

pub fn level(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name, help, labels| add(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let gauge = |name, help, labels| add(&registry, IntGaugeVec::new(Opts::new(name, help), labels));
        let seconds = |name, help| {
            HistogramOpts::new(name, help)
                .buckets(vec![0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0])
        };
        gauge("cmmc_build_info", "Always 1, with the version.", &["version"])?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let reconcile_time = seconds("controller_runtime_reconcile_time_seconds", "How long a reconcile takes.");
        let write_latency =
            seconds("cmmc_write_latency_seconds", "The time from seeing a change to having written it.");
        let watch_age = Opts::new("cmmc_watch_age_seconds", "The time since a watch last showed a sign of life.");
        Ok(Self {
            reconciles: counter(
                "controller_runtime_reconcile_total",
                "Reconciles, by result.",
                &["controller", "result"],
            )?,
            reconcile_errors: counter(
                "controller_runtime_reconcile_errors_total",
                "Reconciles that failed.",
                &["controller"],
            )?,
            reconcile_time: add(&registry, HistogramVec::new(reconcile_time, &["controller"]))?,
            queue_depth: gauge("workqueue_depth", "Work that is due and has not started.", &["name"])?,
            requests: counter(
                "rest_client_requests_total",
                "Requests to the API server.",
                &["code", "host", "method"],
            )?,
            leader: gauge("leader_election_master_status", "1 while this process holds the Lease.", &["name"])?,
            write_latency: add(&registry, Histogram::with_opts(write_latency))?,
            watch_age: add(&registry, GaugeVec::new(watch_age, &["resource", "namespace"]))?,
            sources: Mutex::default(),
            targets: Mutex::default(),
            registry,
        })
    }

    /// Prometheus' text format.
    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&[self.registry.gather(), self.of_resources()?.gather()].concat())
    }

    fn of_resources(&self) -> prometheus::Result<Registry> {
        let registry = Registry::new();
        let labels = |more: &[&'static str]| [&["namespace", "name"], more].concat();
        let gauge = |name, help, more| add(&registry, IntGaugeVec::new(Opts::new(name, help), &labels(more)));
        let sources =
            gauge("cmmc_resource_sources", "Objects of a MergeSource, or MergeSources of a MergeTarget.", &["kind"])?;
        let condition = gauge(
            "cmmc_resource_condition",
            "1 for the status that the Ready condition has.",
            &["kind", "type", "status"],
        )?;
        let rejected = gauge("cmmc_fragments_rejected", "Fragments that a MergeTarget rejects.", &["key", "reason"])?;
        let held = gauge("cmmc_keys_held", "Keys of a MergeTarget that keep their live value.", &[])?;
        let pinned = gauge("cmmc_fragments_pinned", "Fragments that a pin of the MergeTarget stands in for.", &[])?;
        let failing = gauge("cmmc_history_failing", "1 while a MergeTarget's revisions are refused.", &[])?;
        let target_bytes = gauge("cmmc_target_bytes", "The size of a target's data; the limit is 1048576.", &[])?;
        let ledger_bytes =
            gauge("cmmc_ledger_bytes", "The size of a target's ledger; all annotations share 262144.", &[])?;
        let expiry =
            gauge("cmmc_next_expiry_timestamp_seconds", "When the next certificate in a key expires.", &["key"])?;
        let used = Opts::new("cmmc_limit_used_ratio", "How much of a limit a target, or a namespace in it, has used.");
        let used = add(&registry, GaugeVec::new(used, &labels(&["limit", "source_namespace"])))?;
        let writes = Opts::new("cmmc_target_writes_total", "Writes to a MergeTarget's object, by result.");
        let writes = add(&registry, IntCounterVec::new(writes, &labels(&["result"])))?;

        let readiness = |kind, id: &Name, figures: &Readiness| {
            let (namespace, name) = (&*id.namespace, &*id.name);
            if let Some(count) = figures.sources {
                sources.with_label_values(&[namespace, name, kind]).set(level(count));
            }
            for status in ["True", "False", "Unknown"].into_iter().filter(|_| !figures.ready.is_empty()) {
                condition
                    .with_label_values(&[namespace, name, kind, "Ready", status])
                    .set((figures.ready == status).into());
            }
        };
        self.sources.lock().iter().for_each(|(name, figures)| readiness("MergeSource", name, figures));
        for (id, figures) in self.targets.lock().iter() {
            readiness("MergeTarget", id, &figures.readiness);
            let (namespace, name) = (&*id.namespace, &*id.name);
            for ((key, reason), count) in &figures.rejected {
                rejected.with_label_values(&[namespace, name, key, &reason.to_string()]).set(level(*count));
            }
            for (gauge, count) in [
                (&held, figures.held_keys),
                (&pinned, figures.pinned),
                (&failing, Some(figures.is_history_failing.into())),
                (&target_bytes, figures.target_bytes),
                (&ledger_bytes, figures.ledger_bytes),
            ] {
                if let Some(count) = count {
                    gauge.with_label_values(&[namespace, name]).set(level(count));
                }
            }
            figures.expiries.iter().for_each(|(key, end)| expiry.with_label_values(&[namespace, name, key]).set(*end));
            for gauge in &figures.gauges {
                let whose = gauge.namespace.as_deref().unwrap_or_default();
                used.with_label_values(&[namespace, name, gauge.limit, whose]).set(gauge.ratio());
            }
            for result in WRITE_RESULTS {
                writes
                    .with_label_values(&[namespace, name, result])
                    .inc_by(figures.writes.get(result).copied().unwrap_or(0));
            }
        }
        Ok(registry)
    }
}
