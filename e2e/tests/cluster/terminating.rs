//! A 403 that is no missing right: from a namespace that is being deleted, or from a policy.
//!
//! The plane runs no namespace controller, so a namespace that is deleted stays terminating.

use cmmc_e2e::{Controller, Kind, Output, eventually, eventually_eq};
use serde_json::json;

use crate::fixture::{Fixture, own_plane};

const FREEZE: &str = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [UPDATE], resources: [mergetargets]}]
  validations: [{expression: 'false', reason: Forbidden, message: changes are frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}";

/// Waits until the API server refuses to create things there.
fn terminate(fixture: &Fixture<'_>, namespace: &str) {
    fixture.plane.delete(Kind::Namespace, "", namespace);
    let create = ["create", "configmap", "probe", "--dry-run=server", "-n", namespace];
    let refusal = || Output::of(fixture.plane.kubectl().args(create)).stderr;
    eventually_eq("the namespace to refuse", || refusal().contains("being terminated"), true);
}

#[test]
fn an_event_or_a_target_in_a_terminating_namespace_is_told_as_that() {
    let plane = own_plane();
    let controller = Controller::start(&plane).unwrap();
    let fixture = Fixture::on(&plane);
    fixture.merge(&json!({"strategy": "Yaml"}));
    let team = fixture.give("a", "- one\n");
    fixture.await_value("- one\n");

    terminate(&fixture, &team);
    plane.patch(Kind::ConfigMap, &team, "part", json!({"data": {"k": "[ broken"}}));
    fixture.await_note(&team, "Stale");
    let line = eventually("a word on the Event", || {
        let logs = controller.logs();
        logs.lines().find(|line| line.contains("Event")).map(str::to_owned).ok_or_else(|| anyhow::anyhow!("{logs}"))
    });
    assert!(line.contains("namespace is terminating") && !line.contains("right"), "{line}");

    terminate(&fixture, &fixture.platform);
    plane.delete(Kind::ConfigMap, &fixture.platform, "out");
    let ready = || fixture.status()["conditions"][0]["message"].as_str().unwrap_or_default().to_owned();
    eventually("Ready to name the cause", || {
        let message = ready();
        anyhow::ensure!(message.contains("namespace is terminating") && !message.contains("forbidden"), "{message}");
        Ok(())
    });
    assert!(!controller.logs().contains("right is missing"));
}

#[test]
fn the_plugin_does_not_take_a_policy_for_a_missing_right() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    fixture.merge(&json!({}));
    let file = plane.folder().join("policy.yaml");
    std::fs::write(&file, FREEZE).unwrap();
    assert_eq!(Output::of(plane.kubectl().args(["create", "-f"]).arg(&file)).code, 0);
    let label = ["label", "mergetarget", "auth", "a=b", "--dry-run=server", "-n", &fixture.platform];
    let is_refused = || Output::of(plane.kubectl().args(label)).stderr.contains("changes are frozen");
    eventually_eq("the policy to take effect", is_refused, true);

    let output = plane.cmmc(&["suspend", "auth", "-n", &fixture.platform]);
    assert!(output.stderr.contains("changes are frozen") && !output.stderr.contains("ask for that right"), "{output}");
}
