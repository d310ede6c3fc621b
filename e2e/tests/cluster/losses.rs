//! The base, the owners and the order outlast the loss of a key, of the target or of its ledger.

use cmmc_e2e::{Kind, eventually_eq};
use cmmc_shared::api::annotation;
use serde_json::json;

use crate::fixture::Fixture;

/// Team `b` has merged a role, and another writer has then appended one.
fn with_a_role_behind_ours() -> Fixture<'static> {
    let fixture = Fixture::shared();
    fixture.give("b", "- role: b\n");
    fixture.merge(&json!({"strategy": "Yaml", "paths": [{"path": "", "identity": ["role"]}]}));
    fixture.await_value("- role: b\n");
    fixture.edit_target("- role: b\n- role: node\n");
    eventually_eq("the base in the status", || fixture.status()["data"]["k"]["init"].clone(), json!("- role: node\n"));
    fixture
}

#[test]
fn a_deleted_target_comes_back_with_its_base_and_in_its_order() {
    let fixture = with_a_role_behind_ours();
    fixture.plane.delete(Kind::ConfigMap, &fixture.platform, "out");
    fixture.await_value("- role: b\n- role: node\n");
}

#[test]
fn a_deleted_key_comes_back_with_its_base_and_only_an_empty_value_clears_that() {
    let fixture = with_a_role_behind_ours();
    fixture.plane.patch(Kind::ConfigMap, &fixture.platform, "out", json!({"data": {"k": null}}));
    fixture.await_value("- role: b\n- role: node\n");
    fixture.edit_target("");
    fixture.await_value("- role: b\n");
}

#[test]
fn a_contested_entry_keeps_its_owner_when_the_target_is_deleted() {
    let fixture = with_a_role_behind_ours();
    let rival = fixture.give("a", "- {role: b, admin: true}\n");
    fixture.await_problem("Conflict");
    fixture.plane.delete(Kind::ConfigMap, &fixture.platform, "out");
    fixture.await_value("- role: b\n- role: node\n");
    assert_eq!(fixture.await_problem("Conflict")["source"], format!("{rival}/part"));
}

#[test]
fn an_entry_that_is_revoked_while_the_ledger_is_missing_goes() {
    let fixture = with_a_role_behind_ours();
    // Suspended, so that the ledger is not put back first.
    fixture.amend(&json!({"suspend": true}));
    fixture.await_ready();
    let without_ledger = json!({"metadata": {"annotations": {annotation::LEDGER: null}}});
    fixture.plane.patch(Kind::ConfigMap, &fixture.platform, "out", without_ledger);
    fixture.give("b", "");
    fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "suspended");
    fixture.amend(&json!({"suspend": false}));
    fixture.await_value("- role: node\n");
}
