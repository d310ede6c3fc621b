//! Allow-lists and service accounts.

use cmmc_e2e::{Controller, Kind, Output, eventually_eq};
use cmmc_shared::api::API_VERSION;
use serde_json::json;

use super::{ACCOUNT, PLANE, locked_down};
use crate::fixture::Fixture;

#[test]
fn the_default_role_may_neither_read_secrets_nor_impersonate() {
    let fixture = Fixture::shared();
    for (verb, resource) in [("list", "secrets"), ("get", "secrets"), ("impersonate", "serviceaccounts")] {
        let answer =
            Output::of(fixture.plane.kubectl().args(["auth", "can-i", verb, resource, "-A", "--as", Controller::USER]));
        assert_eq!(answer.stdout, "no\n", "{verb} {resource}");
    }
    // So a resource that names an account gets nothing, and not the controller's own rights.
    fixture.apply("MergeTarget", "auth", &json!({"target": "out", "serviceAccountName": "writer", "data": {"k": {}}}));
    assert!(fixture.await_problem("Forbidden")["message"].to_string().contains("cannot impersonate"));
    assert_eq!(fixture.target(), None);
}

#[test]
fn a_merge_source_that_the_target_does_not_allow_feeds_nothing_holds_nothing_and_reads_nothing() {
    let (fixture, tenant) = (Fixture::shared(), Fixture::shared());
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    let team = tenant.give("b", "- intruder\n");
    let target = json!({"name": format!("{}/auth", fixture.platform), "data": "k"});
    tenant.apply(
        "MergeSource",
        "mine",
        &json!({"selector": tenant.labels(), "source": {"data": "k"}, "target": target}),
    );
    fixture.await_value("- a\n- intruder\n");

    fixture.amend(&json!({"allowedSources": {"mergeSourceNamespaces": []}}));
    fixture.await_value("- a\n");
    tenant.await_condition(Kind::MergeSource, "mine", "Ready", "False", "notAllowed");
    assert_eq!(tenant.plane.get(Kind::MergeSource, &tenant.platform, "mine").unwrap()["status"]["output"], json!(null));
    assert_eq!(tenant.await_note(&team, "Rejected")["reason"], "NotAllowed");
    fixture.give("a", "- a2\n");
    fixture.await_value("- a2\n");

    fixture.amend(&json!({"allowedSources": {"mergeSourceNamespaces": [tenant.platform]}}));
    fixture.await_value("- a2\n- intruder\n");
}

#[test]
fn a_fragment_from_a_namespace_that_is_not_allowed_goes_and_is_not_kept() {
    let fixture = Fixture::shared();
    let team = fixture.give("a", "- a\n");
    let label =
        |value| fixture.plane.patch(Kind::Namespace, "", &team, json!({"metadata": {"labels": {"tenant": value}}}));
    label("yes");
    fixture.merge(&json!({"strategy": "Yaml"}));
    fixture.amend(&json!({"allowedSources": {"namespaceSelector": {"matchLabels": {"tenant": "yes"}}}}));
    fixture.await_ready();
    fixture.await_value("- a\n");
    label("no");
    fixture.await_value("[]\n");
    assert!(fixture.await_problem("NotAllowed")["message"].to_string().contains("tenant=yes"));
}

#[test]
fn the_crd_refuses_an_empty_namespace_selector() {
    let fixture = Fixture::shared();
    let metadata = json!({"namespace": fixture.platform, "name": "auth"});
    let spec = json!({"allowedSources": {"namespaceSelector": {}}});
    let resource = json!({"apiVersion": API_VERSION, "kind": "MergeTarget", "metadata": metadata, "spec": spec});
    let error = format!("{:#}", fixture.plane.try_apply(&resource.to_string()).unwrap_err());
    assert!(error.contains("would allow every namespace"), "{error}");
}

#[test]
fn references_to_other_namespaces_are_refused() {
    let (owner, tenant) = (locked_down(), locked_down());
    owner.grant_target();
    owner.merge(&json!({"init": "owner"}));
    owner.await_ready();
    let before = owner.target();

    tenant.grant(ACCOUNT, &owner.platform, &["get", "create", "update"]);
    tenant.apply("MergeTarget", "auth", &json!({"target": format!("{}/other", owner.platform), "data": {"k": {}}}));
    tenant.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "invalidTarget");
    tenant.give("a", "intruder");
    let target = json!({"name": format!("{}/auth", owner.platform), "data": "k"});
    tenant.apply(
        "MergeSource",
        "mine",
        &json!({"selector": tenant.labels(), "source": {"data": "k"}, "target": target}),
    );
    tenant.await_condition(Kind::MergeSource, "mine", "Ready", "False", "notAllowed");
    eventually_eq("the count", || owner.status()["refusedMergeSources"].clone(), json!(1));
    owner.await_condition(Kind::MergeTarget, "auth", "Degraded", "False", "noProblems");
    assert_eq!((owner.target(), PLANE.get(Kind::ConfigMap, &owner.platform, "other")), (before, None));
}

#[test]
fn what_one_account_has_read_is_not_served_to_another_and_rights_take_effect_by_the_next_resync() {
    let (owner, tenant) = (locked_down(), locked_down());
    let team = owner.give("a", "- private\n");
    owner.grant_target();
    owner.grant(ACCOUNT, &team, &["get"]);
    owner.merge(&json!({"strategy": "Yaml"}));
    owner.await_value("- private\n");

    tenant.grant_target();
    tenant.apply("MergeTarget", "auth", &json!({"target": "out", "data": {"k": {"strategy": "Yaml"}}}));
    tenant.apply(
        "MergeSource",
        "spy",
        &json!({"selector": owner.labels(), "source": {"data": "k"}, "target": {"name": "auth", "data": "k"}}),
    );
    assert!(tenant.await_problem("Forbidden")["message"].to_string().contains("cannot get"));
    tenant.await_condition(Kind::MergeSource, "spy", "Ready", "False", "errorReading");
    let visible =
        json!([PLANE.list(Kind::MergeSource, &tenant.platform), tenant.status(), tenant.target()]).to_string();
    assert!(!visible.contains("private"), "{visible}");

    tenant.grant(ACCOUNT, &team, &["get"]);
    tenant.await_value("- private\n");
    eventually_eq("the problem to go", || tenant.status()["problems"].is_null(), true);
    tenant.grant(ACCOUNT, &team, &[]);
    tenant.await_problem("Forbidden");
    owner.give("a", "- later\n");
    owner.await_value("- later\n");
    assert_eq!(tenant.value("k").unwrap(), "- private\n");
}

#[test]
fn a_target_is_touched_only_with_its_accounts_rights_and_a_lost_right_holds_up_deletion_only_for_a_time() {
    let fixture = locked_down();
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "base,"}));
    fixture.grant_target();
    fixture.grant("reader", &fixture.platform, &["get"]);
    fixture.apply(
        "MergeTarget",
        "auth",
        &json!({"target": "out", "serviceAccountName": "reader", "data": {"k": {"footer": "end"}}}),
    );
    let ready = fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "errorUpdating");
    assert!(ready["message"].to_string().contains(":reader\\\" cannot update"), "{ready}");
    assert_eq!(fixture.value("k").unwrap(), "base,");

    fixture.grant("reader", &fixture.platform, &["get", "update"]);
    fixture.await_value("base,end");
    fixture.grant("reader", &fixture.platform, &[]);
    fixture.remove(Kind::MergeTarget, "auth");
    fixture.await_event(&fixture.platform, "auth", "Retained");
    assert_eq!(fixture.value("k").unwrap(), "base,end");
}

#[test]
fn a_tenant_cannot_take_over_another_teams_entry_or_forge_its_way_into_the_ledger() {
    let fixture = Fixture::shared();
    fixture.give("z", "- {role: Ops, group: z}\n");
    fixture.merge(&json!({"strategy": "Yaml", "paths": [{"path": "", "identity": ["role"], "ignoreCase": true}]}));
    let held = "- role: Ops\n  group: z\n";
    fixture.await_value(held);

    let tenant = fixture.give("a", "- {role: ops, group: a}\n");
    let forged = fixture.target().unwrap()["metadata"]["annotations"].clone();
    fixture.plane.patch(Kind::ConfigMap, &tenant, "part", json!({"metadata": {"annotations": forged}}));
    assert_eq!(fixture.await_note(&tenant, "Rejected")["reason"], "Conflict");
    // Giving the same entry and withdrawing it must not remove it either.
    fixture.give("a", "- {role: Ops, group: z}\n");
    fixture.await_note(&tenant, "Merged");
    fixture.give("a", "- role: own\n");
    fixture.await_value(&format!("- role: own\n{held}"));
}

#[test]
fn a_tenants_huge_merge_source_swells_no_status_and_no_annotation() {
    let (fixture, tenant) = (Fixture::shared(), Fixture::shared());
    let team = fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.amend(&json!({"allowedSources": {"mergeSourceNamespaces": []}}));
    fixture.await_ready();
    let target = json!({"name": format!("{}/auth", fixture.platform), "data": "{key}".repeat(50_000)});
    tenant.apply(
        "MergeSource",
        "huge",
        &json!({"selector": fixture.labels(), "source": {"data": "k"}, "target": target}),
    );
    tenant.await_condition(Kind::MergeSource, "huge", "Ready", "False", "invalidSpec");
    fixture.give("a", "- a2\n");
    fixture.await_value("- a2\n");
    fixture.await_note(&team, "Merged");
    assert!(json!([fixture.status(), fixture.plane.get(Kind::ConfigMap, &team, "part")]).to_string().len() < 10_000);
}

#[test]
fn a_tenant_cannot_make_up_a_cycle_through_another_teams_chain() {
    let (fixture, tenant) = (Fixture::shared(), Fixture::shared());
    let upstream =
        json!({"target": "link", "targetMetadata": {"labels": fixture.labels()}, "data": {"k": {"init": "chained,"}}});
    fixture.apply("MergeTarget", "link", &upstream);
    fixture.merge(&json!({}));
    fixture.amend(&json!({"targetMetadata": {"labels": tenant.labels()}}));
    fixture.await_value("chained,");

    tenant.apply("MergeTarget", "auth", &json!({"target": format!("{}/link", fixture.platform), "data": {"k": {}}}));
    tenant.route("back", "k", "k");
    tenant.await_condition(Kind::MergeSource, "back", "Ready", "True", "outputAccumulated");
    fixture.give("z", "more");
    fixture.await_value("chained,more");
}
