//! `check` and `version`. They look at the whole cluster, so each test has its own.

use cmmc_e2e::{Controller, Kind, Plane, eventually_eq};
use cmmc_shared::api::{LEASE, annotation};
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::Teams;
use crate::fixture::{Fixture, empty_plane, own_plane};

const DEPLOYMENT: &str = "cmmc-controller-manager";

/// No pod runs here, so this writes the status that Kubernetes would.
pub fn deploy(plane: &Plane, args: &[&str], replicas: u32, available: u32) {
    let pod = json!({"containers": [{"name": "manager", "image": "controller:v1", "args": args}]});
    let spec = json!({"spec": {"replicas": replicas, "template": {"spec": pod}}});
    plane.patch(Kind::Deployment, Controller::NAMESPACE, DEPLOYMENT, spec);
    let status = json!({"status": {"replicas": replicas, "readyReplicas": available, "availableReplicas": available}});
    plane.patch_status(Kind::Deployment, Controller::NAMESPACE, DEPLOYMENT, status);
}

fn item(plane: &Plane, name: &str) -> Value {
    let output = plane.cmmc(&["check", "--timeout", "0", "-o", "json"]);
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
    assert_eq!(output.code, i32::from(report["result"] == "Failed"));
    report["items"].as_array().unwrap().iter().find(|item| item["name"] == name).unwrap().clone()
}

#[test]
fn an_installation_is_judged_from_nothing_to_sound_to_abandoned() {
    let plane = empty_plane();
    plane.apply(
        "apiVersion: apps/v1
kind: Deployment
metadata: {namespace: default, name: other-operator, labels: &labels {control-plane: controller-manager}}
spec:
  selector: {matchLabels: *labels}
  template: {metadata: {labels: *labels}, spec: {containers: [{name: manager, image: other}]}}",
    );
    let mut told = format!("$ check\n{}\n$ version\n{}\n", plane.cmmc(&["check"]), plane.cmmc(&["version"]));

    plane.install_as_a_user_would().unwrap();
    deploy(&plane, &["--leader-elect"], 2, 2);
    let flags = ["--leader-elect", "--leader-election-namespace", Controller::NAMESPACE];
    let mut controller = Controller::builder(&plane).args(flags).start().unwrap();
    let teams = Teams::apply(&plane);
    teams.wait_for("Ready");
    teams.add_reader();
    told += &teams.transcript(&["check --timeout 30s", "version", "check --as reader -n scope-platform"]);
    let lease = plane.get(Kind::Lease, Controller::NAMESPACE, LEASE).unwrap();

    controller.terminate().unwrap();
    deploy(&plane, &["--leader-elect"], 2, 0);
    teams.give("team-a", "- new\n");
    plane.delete(Kind::MergeSource, &teams.scope.name("platform"), "teams");
    told = told + "\n" + &teams.transcript(&["check --timeout 200ms"]);
    let told = told.replace(lease["spec"]["holderIdentity"].as_str().unwrap(), "[holder]");
    assert_snapshot!(told.replace(env!("CARGO_PKG_VERSION"), "[version]"));

    let narrow = json!({"spec": {"namespaceSelector": {"team": "yes"}}});
    teams.apply_text("{apiVersion: config.cmmc.k8s.cash.app/v1beta1, kind: MergeSource, metadata: {namespace: scope-platform, name: more}, spec: {target: {name: roles}}}");
    assert_eq!(item(&plane, "Access")["result"], "Warning");
    plane.patch(Kind::MergeSource, &teams.scope.name("platform"), "more", narrow);
    assert_eq!(item(&plane, "Access")["result"], "Warning");
    let allowed = |allowed: Value| teams.patch_spec(&json!({"allowedSources": allowed}));
    allowed(json!({"mergeSourceNamespaces": []}));
    assert_eq!(item(&plane, "Access")["result"], "Passed");

    plane.patch(Kind::MergeSource, &teams.scope.name("platform"), "more", json!({"spec": {"namespaceSelector": null}}));
    assert_eq!(item(&plane, "Access")["result"], "Warning");
    allowed(json!({"mergeSourceNamespaces": null, "namespaceSelector": {"matchLabels": {"team": "yes"}}}));
    assert_eq!(item(&plane, "Access")["result"], "Passed");
}

#[test]
fn old_crds_replicas_with_no_election_and_missing_rights_are_named() {
    let plane = own_plane();
    let old = json!({"metadata": {"annotations": {annotation::CRD_REVISION: null}}});
    plane.patch(Kind::CustomResourceDefinition, "", "mergetargets.config.cmmc.k8s.cash.app", old);
    deploy(&plane, &[], 2, 1);
    let rules = json!({"rules": [
        {"apiGroups": [""], "resources": ["configmaps", "namespaces"], "verbs": ["get", "list", "watch", "create"]},
        {"apiGroups": ["config.cmmc.k8s.cash.app"], "resources": ["*"], "verbs": ["*"]},
    ]});
    plane.patch(Kind::ClusterRole, "", "cmmc-manager-role", rules);
    eventually_eq("the role to take effect", || item(&plane, "Rights")["result"].clone(), json!("Failed"));
    assert_snapshot!(plane.cmmc(&["check"]));

    for (flag, needs_secrets) in [("--enable-secrets", true), ("--default-service-account=cmmc", false)] {
        deploy(&plane, &[flag], 1, 1);
        let said = item(&plane, "Rights").to_string();
        assert!(said.contains("may not impersonate serviceaccounts"), "{said}");
        assert_eq!(said.contains("may not get, list, watch, patch secrets"), needs_secrets, "{said}");
    }
}

#[test]
fn a_doubled_base_is_found_and_its_remedy_works() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "base\na\n"}));
    fixture.give("team-a", "a\n");
    fixture.merge(&json!({}));
    let _controller = Controller::start(&plane).unwrap();
    fixture.await_value("base\na\na\n");
    fixture.await_ready();
    assert_snapshot!(fixture.scope.redact(&format!("{:#}", item(&plane, "Bases"))));

    let mended = json!({"status": {"data": {"k": {"init": "base\n"}}}});
    plane.patch_status(Kind::MergeTarget, &fixture.platform, "auth", mended);
    fixture.await_value("base\na\n");
    assert_eq!(item(&plane, "Bases")["result"], "Passed");
}
