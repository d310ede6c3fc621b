//! The metrics of a live controller, and the alerts, dashboard and health check that are built on what it reports.

use std::{collections::BTreeSet, process::Command};

use cmmc_e2e::{Controller, Kind, Port, Tool, eventually, eventually_eq, tools::Prometheus, workspace_root};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, own_plane},
    install::{kustomize, read, run},
};

/// Every metric that users may depend on, with its labels.
const METRICS: &[(&str, &[&str])] = &[
    ("cmmc_build_info", &["version"]),
    ("cmmc_fragments_pinned", &["name", "namespace"]),
    ("cmmc_fragments_rejected", &["key", "name", "namespace", "reason"]),
    ("cmmc_history_failing", &["name", "namespace"]),
    ("cmmc_keys_held", &["name", "namespace"]),
    ("cmmc_ledger_bytes", &["name", "namespace"]),
    ("cmmc_limit_used_ratio", &["limit", "name", "namespace", "source_namespace"]),
    ("cmmc_resource_condition", &["kind", "name", "namespace", "status", "type"]),
    ("cmmc_resource_sources", &["kind", "name", "namespace"]),
    ("cmmc_target_bytes", &["name", "namespace"]),
    ("cmmc_target_writes_total", &["name", "namespace", "result"]),
    ("cmmc_watch_age_seconds", &["namespace", "resource"]),
    ("cmmc_write_latency_seconds_bucket", &["le"]),
    ("controller_runtime_reconcile_errors_total", &["controller"]),
    ("controller_runtime_reconcile_time_seconds_bucket", &["controller", "le"]),
    ("controller_runtime_reconcile_total", &["controller", "result"]),
    ("leader_election_master_status", &["name"]),
    ("process_cpu_seconds_total", &[]),
    ("process_resident_memory_bytes", &[]),
    ("rest_client_requests_total", &["code", "host", "method"]),
    ("workqueue_depth", &["name"]),
];

/// Those that only a MergeTarget with a validator has.
pub const VALIDATOR_METRICS: &[(&str, &[&str])] = &[
    ("cmmc_validator_runs_total", &["name", "namespace", "result"]),
    ("cmmc_validator_unavailable", &["name", "namespace"]),
];

fn all_metrics() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    METRICS.iter().chain(VALIDATOR_METRICS).copied()
}

fn yaml(path: &str) -> Value {
    serde_yaml::from_str(&read(path)).unwrap()
}

/// Every string at any depth whose field has this name.
fn strings<'a>(value: &'a Value, field: &str) -> Vec<&'a str> {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    };
    value[field].as_str().into_iter().chain(children.into_iter().flat_map(|child| strings(child, field))).collect()
}

/// The sorted label names of a metric's first series.
pub fn labels<'a>(metrics: &'a str, name: &str) -> Option<Vec<&'a str>> {
    let rest = metrics.lines().find_map(|line| line.strip_prefix(name).filter(|rest| rest.starts_with(['{', ' '])))?;
    let mut labels: Vec<_> = rest.split(['{', ',']).filter_map(|pair| Some(pair.split_once('=')?.0)).collect();
    labels.sort_unstable();
    Some(labels)
}

#[test]
fn a_leader_reports_every_metric_that_the_dashboard_and_the_alerts_read_and_forgets_deleted_resources() {
    let plane = own_plane();
    let election = ["--leader-elect", "--leader-election-namespace", Controller::NAMESPACE];
    let port = Port::reserve().unwrap();
    let controller = Controller::builder(&plane).args(election).args([format!("--metrics-bind-address={port}")]);
    let _controller = controller.start().unwrap();
    let prometheus = Prometheus::start(port, &yaml("deploy/prometheus/alerts.yaml")["spec"]).unwrap();
    let fixture = Fixture::on(&plane);
    fixture.give("a", "a: 1\n");
    fixture.give("b", "b: [\n");
    fixture.merge(&json!({"strategy": "Yaml"}));
    fixture.await_value("a: 1\n");

    let namespace = &fixture.platform;
    let target = format!(r#"name="auth",namespace="{namespace}""#);
    let expected = [
        format!(r#"cmmc_fragments_rejected{{key="k",{target},reason="Syntax"}} 1"#),
        format!("cmmc_keys_held{{{target}}} 0"),
        format!(r#"cmmc_resource_condition{{kind="MergeTarget",{target},status="True",type="Ready"}} 1"#),
        format!(r#"cmmc_resource_condition{{kind="MergeTarget",{target},status="False",type="Ready"}} 0"#),
        format!(r#"cmmc_resource_sources{{kind="MergeTarget",{target}}} 1"#),
        format!(r#"cmmc_resource_sources{{kind="MergeSource",name="all",namespace="{namespace}"}} 2"#),
        r#"leader_election_master_status{name="6952adb5.cmmc.k8s.cash.app"} 1"#.to_owned(),
    ];
    let metrics = eventually("the figures of the merge", || {
        let metrics = prometheus.scrape()?;
        let missing = expected.iter().find(|series| metrics.lines().all(|line| line != *series));
        anyhow::ensure!(missing.is_none(), "no {missing:?} in\n{metrics}");
        Ok(metrics)
    });
    for (name, expected) in METRICS {
        assert_eq!(labels(&metrics, name).as_deref(), Some(*expected), "{name}");
    }

    fixture.route("astray", "absent", "other");
    let dashboard = yaml("deploy/grafana/cmmc.json");
    let panels = strings(&dashboard, "expr").into_iter();
    let panels = panels.map(|query| query.replace("$__rate_interval", "1m").replace("$namespace", namespace));
    let alerts = ["CmmcFragmentRejected", "CmmcResourceNotReady"];
    for query in panels.chain(alerts.map(|name| format!(r#"ALERTS{{alertname="{name}", namespace="{namespace}"}}"#))) {
        eventually(&query, || {
            anyhow::ensure!(!prometheus.query(&query)?.is_empty(), "it gives no series");
            Ok(())
        });
    }

    fixture.remove(Kind::MergeSource, "astray");
    fixture.remove(Kind::MergeTarget, "auth");
    fixture.remove(Kind::MergeSource, "all");
    eventually_eq("the series to go", || prometheus.scrape().unwrap().contains(namespace), false);
}

#[test]
fn every_alert_has_a_case_for_promtool() {
    let (rules, cases) = (yaml("deploy/prometheus/alerts.yaml"), yaml("deploy/prometheus/alerts.test.yaml"));
    assert_eq!(BTreeSet::from_iter(strings(&rules, "alert")), BTreeSet::from_iter(strings(&cases, "alertname")));
}

#[test]
fn the_dashboard_and_the_alerts_name_only_metrics_and_labels_that_exist() {
    let sources = json!([yaml("deploy/grafana/cmmc.json"), yaml("deploy/prometheus/alerts.yaml")]);
    for query in strings(&sources, "expr") {
        // Each selector has a `job`, so each metric's name ends at a brace.
        let parts: Vec<_> = query.split('{').collect();
        assert!(parts.len() > 1, "{query} selects no job");
        for pair in parts.windows(2) {
            let name = pair[0].rsplit(['(', ' ']).next().unwrap();
            let known = [("up", &[][..])].into_iter().chain(all_metrics()).find(|(it, _)| *it == name);
            let (_, labels) = known.unwrap_or_else(|| panic!("{query} names {name}"));
            let matchers = pair[1].split('}').next().unwrap().split(", ");
            let groups = pair[0].split("by (").skip(1).flat_map(|rest| rest.split(')').next().unwrap().split(", "));
            for label in matchers.map(|matcher| matcher.split(['=', '!']).next().unwrap()).chain(groups) {
                assert!(labels.contains(&label) || ["job", "pod"].contains(&label), "{name} has no {label}: {query}");
            }
        }
    }
}

#[test]
fn the_manual_lists_every_metric_and_every_alert() {
    let (manual, rules) = (read("docs/metrics.md"), yaml("deploy/prometheus/alerts.yaml"));
    for name in all_metrics().map(|(name, _)| name.trim_end_matches("_bucket")).chain(strings(&rules, "alert")) {
        assert!(manual.contains(&format!("| `{name}` |")), "docs/metrics.md lacks {name}");
    }
}

/// A Lua expression for a JSON value.
fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[==[{text}]==]"),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(name, it)| format!("[ [==[{name}]==] ]={}", lua(it))).collect())
        }
        scalar => scalar.to_string(),
    }
}

/// What Argo CD would show. As there, the script has `obj` and `ipairs`, and no library.
fn health(object: &Value) -> String {
    let script = format!(
        "local health = setfenv(assert(loadfile('deploy/argocd/health.lua')), {{obj = {}, ipairs = ipairs}})()
         io.write(health.status, ': ', health.message)",
        lua(object)
    );
    run(Command::new(Tool::Lua.path().unwrap()).args(["-e", &script]).current_dir(workspace_root()))
}

#[test]
fn argo_cd_reads_the_health_of_both_kinds_from_their_live_status() {
    let fixture = Fixture::shared();
    let live = |kind, name| fixture.plane.get(kind, &fixture.platform, name).unwrap();
    let settled = |kind, name, ready, reason| {
        fixture.await_condition(kind, name, "Ready", ready, reason);
        health(&live(kind, name))
    };
    let verdict = |kind, name, ready, reason| settled(kind, name, ready, reason).split(':').next().unwrap().to_owned();

    fixture.route("all", "k", "k");
    assert_eq!(verdict(Kind::MergeSource, "all", "False", "targetNotFound"), "Progressing");
    fixture.give("a", "a\n");
    fixture.merge(&json!({}));
    assert_eq!(verdict(Kind::MergeSource, "all", "True", "outputAccumulated"), "Healthy");
    fixture.await_value("a\n");
    assert_eq!(settled(Kind::MergeTarget, "auth", "True", "targetUpdated"), "Healthy: Target ConfigMap up to date.");

    let mut unseen = live(Kind::MergeTarget, "auth");
    unseen["metadata"]["generation"] = json!(100);
    for status in [unseen["status"].clone(), json!({"observedGeneration": -1}), Value::Null] {
        unseen["status"] = status;
        assert_eq!(health(&unseen), "Progressing: Waiting for cmmc to see this generation.");
    }

    fixture.route("astray", "k", "other");
    assert_eq!(verdict(Kind::MergeSource, "astray", "False", "unknownKey"), "Degraded");
    fixture.apply("MergeTarget", "second", &json!({"target": "out", "data": {"k": {}}}));
    assert_eq!(verdict(Kind::MergeTarget, "second", "False", "targetConflict"), "Degraded");
    fixture.amend(&json!({"suspend": true}));
    fixture.await_ready();
    fixture.give("a", "waiting\n");
    assert_eq!(verdict(Kind::MergeTarget, "auth", "False", "suspended"), "Suspended");
}

#[test]
fn the_argo_cd_component_adds_the_check_for_both_kinds_and_keeps_the_other_settings() {
    let existing = "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {other: kept}}";
    let kustomization = json!({"namespace": "argocd", "resources": ["cm.yaml"], "components": ["deploy/argocd"]});
    let script = read("deploy/argocd/health.lua");
    assert_eq!(
        kustomize(&kustomization, &[("cm.yaml", existing)])["ConfigMap/argocd-cm"]["data"],
        json!({
            "other": "kept",
            "resource.customizations.health.config.cmmc.k8s.cash.app_MergeSource": script,
            "resource.customizations.health.config.cmmc.k8s.cash.app_MergeTarget": script,
        })
    );
}
