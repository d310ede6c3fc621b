//! Writes that the API server refuses for what they hold.

use cmmc_e2e::eventually_eq;
use serde_json::json;

use crate::fixture::Fixture;

const REFUSAL: &str = "the house rules forbid this";

impl Fixture<'_> {
    /// Lets a ConfigMap of the platform be written only if this CEL expression holds, which it must not for `banned`.
    fn enforce(&self, expression: &str) {
        let name = &self.platform;
        self.plane.apply(&format!(
            "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: {name}}}
spec:
  matchConstraints:
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}
    resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}}]
  validations: [{{expression: {expression:?}, message: {REFUSAL}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: {name}}}
spec: {{policyName: {name}, validationActions: [Deny]}}"
        ));
        let metadata = json!({"namespace": name, "name": "probe"});
        let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": "banned"}});
        let is_refused =
            || self.plane.try_apply(&probe.to_string()).is_err_and(|error| format!("{error:#}").contains(REFUSAL));
        eventually_eq("the policy to take effect", is_refused, true);
    }
}

#[test]
fn a_source_whose_content_a_policy_refuses_is_rejected_and_the_rest_flow() {
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    let culprit = fixture.give("b", "- b\n");
    fixture.merge(&json!({"strategy": "Yaml"}));
    fixture.await_value("- a\n- b\n");
    fixture.enforce("!object.data.k.contains('banned')");

    fixture.give("b", "- banned\n");
    fixture.give("a", "- a2\n");
    fixture.await_value("- a2\n- b\n");
    let problem = fixture.await_problem("Refused");
    assert_eq!(problem["source"], format!("{culprit}/part"));
    assert!(problem["message"].to_string().contains(REFUSAL), "{problem}");
    assert_eq!(fixture.await_note(&culprit, "Stale")["reason"], "Refused");

    fixture.give("b", "- b2\n");
    fixture.await_value("- a2\n- b2\n");
    fixture.await_note(&culprit, "Merged");
}

#[test]
fn a_refusal_that_no_one_source_explains_is_in_ready_with_the_sources_that_changed() {
    let fixture = Fixture::shared();
    let teams = ["a", "b", "c"].map(|team| fixture.give(team, &format!("- {team}\n")));
    fixture.merge(&json!({"strategy": "Yaml"}));
    fixture.await_value("- a\n- b\n- c\n");
    fixture.await_ready();
    fixture.enforce("false");

    fixture.give("a", "- a2\n");
    fixture.give("b", "- b2\n");
    let [a, b, unchanged] = teams.map(|team| format!("{team}/part"));
    fixture.await_unready(&[REFUSAL, &a, &b]);
    let status = fixture.status();
    assert!(status["problems"].is_null() && !status.to_string().contains(&unchanged), "{status}");
}

/// As JSON, which is how etcd stores a status, each `<` takes six bytes.
#[test]
fn a_base_that_is_too_large_for_the_status_stops_neither_merging_nor_revocation() {
    let fixture = Fixture::shared();
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "base\n"}));
    fixture.give("a", "a\n");
    fixture.merge(&json!({"strategy": "Lines"}));
    fixture.await_value("base\na\n");
    fixture.await_ready();

    let base = format!("base\n{}\n", "<".repeat(300_000));
    let after_base = || fixture.value("k")?.strip_prefix(&base).map(str::to_owned);
    fixture.edit_target(&format!("{base}a\n"));
    for text in ["a2\n", ""] {
        fixture.give("a", text);
        eventually_eq("what follows the base", after_base, Some(text.to_owned()));
    }
    eventually_eq("a warning", || fixture.status()["warnings"][0]["reason"].take(), "TooLarge");
    fixture.await_ready();
    let status = fixture.status();
    assert!(status["warnings"][0]["message"].to_string().contains("not backed up"), "{status}");
    assert_eq!(status["data"]["k"]["init"], json!(null));
}
