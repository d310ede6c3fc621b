//! Bad input gets a clear condition or error, other targets go on, and nothing is lost.

use cmmc_e2e::{Controller, Kind, eventually_eq};
use cmmc_shared::api::{API_VERSION, annotation};
use serde_json::json;

use crate::fixture::{Fixture, empty_plane, own_plane};

/// A target with a base and one merged fragment.
fn merged(fixture: &Fixture<'_>) {
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "- nodes\n"}));
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_value("- nodes\n- a\n");
    fixture.await_ready();
}

#[test]
fn a_malformed_target_name_releases_nothing_and_forgets_no_base() {
    let fixture = Fixture::shared();
    merged(&fixture);
    fixture.amend(&json!({"target": "a/b/c"}));
    let ready = fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "invalidTarget");
    assert!(ready["message"].to_string().contains("a/b/c"), "{ready}");
    fixture.await_condition(Kind::MergeTarget, "auth", "Stalled", "True", "invalidTarget");
    assert_eq!(fixture.value("k").unwrap(), "- nodes\n- a\n");

    fixture.remove(Kind::MergeTarget, "auth");
    assert_eq!(fixture.value("k").unwrap(), "- nodes\n");
}

#[test]
fn resources_without_a_spec_say_so_and_can_be_deleted() {
    let fixture = Fixture::shared();
    let metadata = json!({"namespace": fixture.platform, "name": "bare"});
    fixture.plane.apply(&json!({"apiVersion": API_VERSION, "kind": "MergeTarget", "metadata": metadata}).to_string());
    fixture.apply("MergeSource", "bare", &json!({"selector": fixture.labels()}));
    for kind in [Kind::MergeTarget, Kind::MergeSource] {
        fixture.await_condition(kind, "bare", "Ready", "False", "invalidTarget");
        fixture.remove(kind, "bare");
    }
}

#[test]
fn a_key_that_the_source_or_the_merge_target_lacks_is_told() {
    let fixture = Fixture::shared();
    merged(&fixture);
    let keyless = fixture.scope.namespace("b");
    fixture.config_map(&keyless, "part", &fixture.labels(), &json!({"other": "x"}));
    fixture.await_note(&keyless, "NoKey");

    fixture.route("typo", "k", "kk");
    fixture.await_condition(Kind::MergeSource, "typo", "Ready", "False", "unknownKey");
    assert_eq!(fixture.await_problem("UnknownKey")["key"], "kk");
    fixture.await_ready();
    assert_eq!(fixture.target().unwrap()["data"], json!({"k": "- nodes\n- a\n"}));
}

#[test]
fn a_schema_that_does_not_compile_holds_its_key_blames_no_source_and_lets_other_keys_go_on() {
    let fixture = Fixture::shared();
    merged(&fixture);
    fixture.amend(&json!({"data": {"k": {"jsonSchema": "{\"type\": \"lst\"}"}, "l": {}}}));
    assert_eq!(fixture.await_problem("InvalidSettings")["source"], json!(null));
    fixture.route("second", "k", "l");
    fixture.give("a", "- a2\n");
    eventually_eq("the other key", || fixture.value("l"), Some("- a2\n".to_owned()));
    assert_eq!(fixture.value("k").unwrap(), "- nodes\n- a\n");
}

#[test]
fn an_immutable_target_is_reported_and_does_not_hold_up_deletion() {
    let fixture = Fixture::shared();
    merged(&fixture);
    fixture.plane.patch(Kind::ConfigMap, &fixture.platform, "out", json!({"immutable": true}));
    fixture.give("a", "- a2\n");
    let ready = fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "errorUpdating");
    assert!(ready["message"].to_string().contains("immutable"), "{ready}");

    fixture.remove(Kind::MergeTarget, "auth");
    assert!(fixture.await_event(&fixture.platform, "auth", "Retained").contains("immutable"));
    assert_eq!(fixture.value("k").unwrap(), "- nodes\n- a\n");
}

#[test]
fn a_target_in_a_namespace_that_does_not_exist_is_written_once_it_does() {
    let fixture = Fixture::shared();
    fixture.apply("MergeTarget", "auth", &json!({"target": fixture.scope.name("later/out"), "data": {"k": {}}}));
    let ready = fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "errorUpdating");
    assert!(ready["message"].to_string().contains("not found"), "{ready}");
    fixture.scope.namespace("later");
    fixture.await_ready();
}

#[test]
fn a_result_over_one_mebibyte_is_laid_on_the_newcomer_and_makes_a_rollback_unsafe() {
    let fixture = Fixture::shared();
    let large = "x".repeat(600_000);
    fixture.give("b", &large);
    fixture.merge(&json!({}));
    fixture.await_value(&large);
    let newcomer = fixture.give("a", &large);
    assert_eq!(fixture.await_problem("TooLarge")["source"], format!("{newcomer}/part"));
    fixture.await_condition(Kind::MergeSource, "all", "cmmc/RollbackSafe", "False", "outputTooLarge");
    assert_eq!(fixture.value("k").unwrap().len(), large.len());
}

#[test]
fn a_ledger_of_a_later_format_holds_the_target() {
    let fixture = Fixture::shared();
    merged(&fixture);
    fixture.plane.patch(
        Kind::ConfigMap,
        &fixture.platform,
        "out",
        json!({"metadata": {"annotations": {annotation::LEDGER: "9:AAAA"}}}),
    );
    let before = fixture.target();
    let team = fixture.give("b", "- b\n");
    fixture.await_note(&team, "Held");
    assert!(fixture.await_problem("Unreadable")["message"].to_string().contains("upgrade cmmc"));
    assert_eq!(fixture.target(), before);
}

#[test]
fn the_crds_refuse_fields_that_cannot_go_together() {
    let fixture = Fixture::shared();
    let impossible = [
        (json!({"strategy": "Yaml", "separator": ","}), "separator needs"),
        (json!({"paths": [{"path": ""}]}), "paths needs"),
        (json!({"foreignEntries": "Keep"}), "Keep needs"),
        (json!({"strategy": "Copy", "init": "x"}), "Copy takes no"),
    ];
    for (settings, cause) in impossible {
        let metadata = json!({"namespace": fixture.platform, "name": "auth"});
        let resource = json!({"apiVersion": API_VERSION, "kind": "MergeTarget", "metadata": metadata, "spec": {"data": {"k": settings}}});
        let error = format!("{:#}", fixture.plane.try_apply(&resource.to_string()).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_merge_source_that_does_not_decode_holds_its_key_and_stops_no_other_target() {
    let plane = own_plane();
    let (fixture, other) = (Fixture::on(&plane), Fixture::on(&plane));
    let mut controller = Controller::start(&plane).unwrap();
    merged(&fixture);

    // As the CRD of a later version might have it.
    let mut crd = plane.get(Kind::CustomResourceDefinition, "", "mergesources.config.cmmc.k8s.cash.app").unwrap();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["order"] =
        json!({"type": "string"});
    plane.replace(&crd);
    let mut source = plane.get(Kind::MergeSource, &fixture.platform, "all").unwrap();
    source["spec"]["order"] = json!("first");
    source["metadata"] = json!({"namespace": fixture.platform, "name": "all"});
    cmmc_e2e::eventually("the new schema", || plane.try_apply(&source.to_string()));
    controller.restart().unwrap();

    fixture.await_condition(Kind::MergeSource, "all", "Ready", "False", "invalidSpec");
    assert!(fixture.await_problem("InvalidSettings")["message"].to_string().contains("spec.order"));
    assert_eq!(fixture.value("k").unwrap(), "- nodes\n- a\n");
    merged(&other);
}

#[test]
fn without_crds_or_a_cluster_the_controller_says_why_it_is_not_ready_and_recovers() {
    let plane = empty_plane();
    let controller =
        Controller::builder(&plane).kubeconfig(plane.kubeconfig()).args(["--skip-crd-creation"]).spawn().unwrap();
    let readiness = || controller.get("/readyz").map(|response| response.body).unwrap_or_default();
    eventually_eq("the missing CRDs to be named", || readiness().contains("install the CRDs"), true);
    plane.install().unwrap();
    eventually_eq("readiness", readiness, "ok");

    plane.stop_api_server();
    eventually_eq("the outage to be logged", || controller.logs().contains("cannot reach the API server"), true);
    assert_eq!(controller.get("/healthz").unwrap().status, 200);
    plane.restart_api_server().unwrap();
    merged(&Fixture::on(&plane));
}

#[test]
fn a_failure_that_lasts_before_any_plan_shows_in_ready() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    let mut role = plane.get(Kind::ClusterRole, "", "cmmc-manager-role").unwrap();
    let rules = role["rules"].clone();
    let is_its_rule =
        |rule: &&mut serde_json::Value| rule["resources"].as_array().unwrap().contains(&json!("mergetargets"));
    role["rules"].as_array_mut().unwrap().iter_mut().find(is_its_rule).unwrap()["verbs"] =
        json!(["get", "list", "watch"]);
    plane.replace(&role);
    let _controller = Controller::start(&plane).unwrap();
    fixture.merge(&json!({}));
    let ready = fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "errorUpdating");
    assert!(ready["message"].to_string().contains("cannot patch"), "{ready}");

    plane.patch(Kind::ClusterRole, "", "cmmc-manager-role", json!({"rules": rules}));
    fixture.await_ready();
}
