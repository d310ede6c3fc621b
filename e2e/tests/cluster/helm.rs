//! Helm releases on a real API server: under any name, and applied on the client.

use std::fs;

use cmmc_e2e::{Controller, Kind, Plane, eventually_eq};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, empty_plane},
    install::{Objects, helm, kubectl, objects},
};

const EVERY_OPTION: &str = "--set=image.repository=localhost/cmmc,impersonation.enabled=true,lockdown.enabled=true,\
    secrets.enabled=true,webhook.enabled=true,prometheus.enabled=true,grafana.enabled=true";

/// The output of a Helm command that must succeed on this plane.
#[track_caller]
fn helm_on(plane: &Plane, args: &[&str]) -> String {
    let output = helm(&[args, &[&format!("--kubeconfig={}", plane.kubeconfig().display())]].concat());
    assert_eq!(output.code, 0, "helm {args:?}\n{output}");
    output.stdout
}

/// Serves the kinds of cert-manager and the Prometheus Operator, with no schema.
fn serve_other_operators_kinds(plane: &Plane) {
    let crd = |(group, kind): (&str, &str)| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        })
    };
    let kinds = [
        ("cert-manager.io", "Certificate"),
        ("cert-manager.io", "Issuer"),
        ("monitoring.coreos.com", "PrometheusRule"),
        ("monitoring.coreos.com", "ServiceMonitor"),
    ];
    let applied = kubectl(plane, &["apply"], &json!({"apiVersion": "v1", "kind": "List", "items": kinds.map(crd)}));
    assert_eq!(applied.code, 0, "{applied}");
    for (group, kind) in kinds {
        let is_served = || plane.kubectl().args(["get", &format!("{kind}.{group}")]).output().unwrap().status.success();
        eventually_eq(kind, is_served, true);
    }
}

fn of_kind<'a>(objects: &'a Objects, kind: &str) -> &'a Value {
    objects.values().find(|object| object["kind"] == kind).unwrap()
}

/// All go into one namespace, where Helm refuses an object that another release has.
#[test]
fn any_release_name_installs_with_every_option_and_no_two_share_an_object() {
    let plane = empty_plane();
    serve_other_operators_kinds(&plane);
    let long = "x".repeat(52);
    for (name, cert_manager) in [
        ("x".repeat(29), false),
        (format!("{long}a"), false),
        (format!("{long}b"), true),
        ("eu-west".to_owned(), false),
        ("eu.west".to_owned(), true),
        ("7".to_owned(), false),
        (format!("{}1", "1.".repeat(26)), true),
    ] {
        let values = format!("--set=crds.install=false,webhook.certManager={cert_manager}");
        let install = ["install", &name, "deploy/helm/cmmc", EVERY_OPTION, &values, "--create-namespace", "-ojson"];
        let release: Value = serde_json::from_str(&helm_on(&plane, &install)).unwrap();
        let objects = objects(release["manifest"].as_str().unwrap());

        let webhook = &of_kind(&objects, "ValidatingWebhookConfiguration")["webhooks"][0];
        let service = webhook["clientConfig"]["service"]["name"].as_str().unwrap();
        assert_eq!(objects[&format!("Service/{service}")]["spec"]["ports"][0]["name"], "webhook");
        let mounted = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"]["volumes"][0]["secret"];
        if cert_manager {
            let certificate = &of_kind(&objects, "Certificate")["spec"];
            assert_eq!(certificate["secretName"], mounted["secretName"]);
            assert_eq!(certificate["dnsNames"], json!([format!("{service}.{}.svc", Controller::NAMESPACE)]));
        } else {
            assert_eq!(of_kind(&objects, "Secret")["metadata"]["name"], mounted["secretName"]);
        }
    }
}

#[test]
fn a_service_is_named_after_its_release_wherever_that_name_is_legal() {
    let services = |name: &str| {
        let output = helm(&["template", name, "deploy/helm/cmmc", EVERY_OPTION]);
        assert_eq!(output.code, 0, "{output}");
        let ids = objects(&output.stdout).into_keys();
        ids.filter_map(|id| Some(id.strip_prefix("Service/")?.to_owned())).collect::<Vec<_>>()
    };
    let (fits, longest) = ("x".repeat(28), "x".repeat(53));
    assert_eq!(services(&fits), [format!("{fits}-controller-manager-metrics-service"), format!("{fits}-webhook")]);
    assert_eq!(services(&longest)[1], format!("{longest}-webhook"));
    assert_eq!(
        services("1.eu"),
        ["cmmc-1-eu-71ee74ad-controller-manager-metrics-service", "cmmc-1-eu-71ee74ad-webhook"]
    );
}

#[test]
fn an_upgrade_of_a_release_that_was_applied_on_the_client_takes_the_merged_entries_out_for_a_moment() {
    let (fixture, chart) = (Fixture::shared(), tempfile::tempdir().unwrap());
    let metadata = json!({"namespace": fixture.platform, "name": "out"});
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": "- base\n"}});
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: consumer, version: 1.0.0}").unwrap();
    fs::write(chart.path().join("templates/target.yaml"), target.to_string()).unwrap();
    let (name, chart) = (fixture.scope.name("consumer"), chart.path().to_str().unwrap());
    helm_on(fixture.plane, &["install", &name, chart, "--server-side=false"]);
    fixture.give("team-a", "- a\n");
    fixture.merge(&json!({"strategy": "Yaml"}));
    fixture.await_value("- base\n- a\n");

    let versions = fixture.plane.versions(Kind::ConfigMap, &fixture.platform, "out");
    helm_on(fixture.plane, &["upgrade", &name, chart]);
    assert!(versions.all().iter().any(|version| version["data"]["k"] == "- base\n"));
    fixture.await_value("- base\n- a\n");
}
