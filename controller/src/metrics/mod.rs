//! The Prometheus metrics. The client and the workers update them, and the server renders them at each scrape.

mod resources;

use std::collections::BTreeMap;

use cmmc_shared::api::Name;
use parking_lot::Mutex;
use prometheus::{
    GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder,
    core::Collector,
};
pub use resources::{Readiness, TargetMetrics};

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
    pub targets: Mutex<BTreeMap<Name, TargetMetrics>>,
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    collector: prometheus::Result<C>,
) -> prometheus::Result<C> {
    let collector = collector?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name, help, labels| register(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let gauge = |name, help, labels| register(&registry, IntGaugeVec::new(Opts::new(name, help), labels));
        let histogram = |name, help| {
            HistogramOpts::new(name, help)
                .buckets(vec![0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0])
        };
        gauge("cmmc_build_info", "Always 1, with the version.", &["version"])?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let reconcile_time = histogram("controller_runtime_reconcile_time_seconds", "How long a reconcile takes.");
        let write_latency =
            histogram("cmmc_write_latency_seconds", "The time from seeing a change to having written it.");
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
            reconcile_time: register(&registry, HistogramVec::new(reconcile_time, &["controller"]))?,
            queue_depth: gauge("workqueue_depth", "Work that is due and has not started.", &["name"])?,
            requests: counter(
                "rest_client_requests_total",
                "Requests to the API server.",
                &["code", "host", "method"],
            )?,
            leader: gauge("leader_election_master_status", "1 while this process holds the Lease.", &["name"])?,
            write_latency: register(&registry, Histogram::with_opts(write_latency))?,
            watch_age: register(&registry, GaugeVec::new(watch_age, &["resource", "namespace"]))?,
            sources: Mutex::default(),
            targets: Mutex::default(),
            registry,
        })
    }

    /// Returns all metrics in Prometheus' text format.
    pub fn render(&self) -> prometheus::Result<String> {
        let mut text = TextEncoder::new().encode_to_string(&self.registry.gather())?;
        resources::render(&mut text, &self.sources.lock(), &self.targets.lock());
        Ok(text)
    }
}
