//! Faults that the controller must not have again.

use cmmc_e2e::{Controller, Fate, Kind, Proxy, eventually_eq};
use serde_json::{Value, json};

use crate::fixture::{Fixture, metric, own_plane};

/// Each test has its own plane, since one such object would stop the controller for all.
fn merging_goes_on_with_managed_fields(time: &str, fields: &Value) -> anyhow::Result<()> {
    let plane = own_plane();
    let mut controller = Controller::start(&plane)?;
    let fixture = Fixture::on(&plane);
    let team = fixture.give("team-a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_value("- a\n");

    // The kit's own client cannot read such an object.
    let entry = json!({
        "manager": "odd", "operation": "Update", "apiVersion": "v1", "time": time,
        "fieldsType": "FieldsV1", "fieldsV1": fields,
    });
    let patch = json!({"metadata": {"managedFields": [entry]}, "data": {"k": "- edited\n"}}).to_string();
    let mut kubectl = plane.kubectl();
    kubectl.args(["patch", "configmap", "part", "--type=merge", "-n", &team, "-p", &patch]);
    let output = kubectl.args(["--show-managed-fields", "-o", "json"]).output()?;
    assert!(String::from_utf8_lossy(&output.stdout).contains(time), "{output:?}");
    fixture.await_value("- edited\n");

    controller.restart()?;
    fixture.give("team-b", "- b\n");
    fixture.await_value("- edited\n- b\n");
    Ok(())
}

#[test]
fn deeply_nested_managed_fields_stop_nothing() {
    let fields = (0..200).fold(json!({}), |inner, _| json!({"f:a": inner}));
    merging_goes_on_with_managed_fields("2020-01-01T00:00:00Z", &fields).unwrap();
}

#[test]
fn managed_fields_from_the_last_day_of_9999_stop_nothing() {
    merging_goes_on_with_managed_fields("9999-12-31T23:59:59Z", &json!({"f:a": {}})).unwrap();
}

#[test]
fn a_stored_condition_without_a_reason_is_put_right() {
    let fixture = Fixture::shared();
    fixture.give("team-a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_ready();

    let ready = json!({
        "type": "Ready", "status": "False", "reason": "", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z",
    });
    fixture.plane.patch_status(
        Kind::MergeTarget,
        &fixture.platform,
        "auth",
        json!({"status": {"conditions": [ready]}}),
    );
    fixture.await_ready();
}

/// While a key is held, its value has the entries of sources that the plans in between no longer list.
#[test]
fn a_held_key_keeps_its_sources_when_the_watch_has_not_shown_their_new_selector() {
    let plane = own_plane();
    let proxy = Proxy::start(&plane).unwrap();
    let controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).args(["--kube-api-timeout=3s"]);
    let (controller, fixture) = (controller.start().unwrap(), Fixture::on(&plane));
    let team = fixture.give("team-a", "- a\n");
    fixture.merge(&json!({"jsonSchema": r#"{"items": {"type": "string"}}"#}));
    fixture.await_value("- a\n");
    fixture.give("team-a", "- 5\n");
    fixture.await_note(&team, "Rejected");

    proxy.set_rule(|request| {
        if request.is_watch && request.path.ends_with("/mergesources") { Fate::Silence } else { Fate::Pass }
    });
    proxy.await_fate(Fate::Silence);
    let requeues =
        || metric(&controller, r#"controller_runtime_reconcile_total{controller="mergetarget",result="requeue"}"#);
    let (before, moved) = (requeues(), json!({"into": "elsewhere"}));
    plane.patch(Kind::MergeSource, &fixture.platform, "all", json!({"spec": {"selector": moved}}));
    plane.patch(Kind::ConfigMap, &team, "part", json!({"metadata": {"labels": moved}}));

    let is_kept = || fixture.value("k").as_deref() == Some("- a\n");
    eventually_eq("a wait for the watch, or a write", || requeues() > before || !is_kept(), true);
    assert!(is_kept());
}
