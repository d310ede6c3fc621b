//! A target from its adoption to its release.

use cmmc_e2e::{Controller, Kind, eventually_eq};
use cmmc_shared::api::annotation;
use serde_json::{Value, json};

use crate::fixture::{Fixture, metric};

#[test]
fn fragments_are_merged_after_the_base_and_deleting_the_merge_target_puts_it_back() {
    let fixture = Fixture::shared();
    let (plane, platform) = (fixture.plane, &fixture.platform);
    fixture.config_map(platform, "out", &json!({}), &json!({"k": "- nodes\n", "other": "kept"}));
    let team = fixture.give("team-a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_value("- nodes\n- a\n");
    fixture.await_ready();

    fixture.give("team-b", "- b\n");
    fixture.await_value("- nodes\n- a\n- b\n");
    fixture.await_condition(Kind::MergeSource, "all", "Ready", "True", "outputAccumulated");
    let watchers = || {
        plane.get(Kind::ConfigMap, &team, "part").unwrap()["metadata"]["annotations"][annotation::WATCHED_BY].clone()
    };
    eventually_eq("the source's annotation", watchers, json!(format!("{platform}/all")));

    plane.delete(Kind::ConfigMap, &team, "part");
    fixture.await_value("- nodes\n- b\n");

    plane.delete(Kind::MergeTarget, platform, "auth");
    eventually_eq("the MergeTarget to go", || plane.get(Kind::MergeTarget, platform, "auth"), None);
    let target = fixture.target().unwrap();
    assert_eq!(target["data"], json!({"k": "- nodes\n", "other": "kept"}));
    assert_eq!(target["metadata"]["annotations"], json!(null));
}

#[test]
fn a_created_target_that_another_tools_finalizer_holds_loses_its_entries_when_it_is_released() {
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_value("- a\n");
    let finalizer = json!({"metadata": {"finalizers": ["example.com/f"]}});
    fixture.plane.patch(Kind::ConfigMap, &fixture.platform, "out", finalizer);

    fixture.remove(Kind::MergeTarget, "auth");
    let target = fixture.target().unwrap();
    assert_eq!((&target["data"], &target["metadata"]["annotations"]), (&Value::Null, &Value::Null));
}

#[test]
fn other_writers_keys_labels_annotations_and_binary_data_survive() {
    let fixture = Fixture::shared();
    let theirs = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"theirs": "x"}, "binaryData": {"blob": "/wA="},
        "metadata": {"namespace": fixture.platform, "name": "out", "labels": {"l": "1"}, "annotations": {"a": "2"}, "finalizers": ["example.com/f"]},
    });
    fixture.plane.apply(&theirs.to_string());
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_value("- a\n");
    let target = fixture.target().unwrap();
    for pointer in
        ["/data/theirs", "/binaryData", "/metadata/labels", "/metadata/annotations/a", "/metadata/finalizers"]
    {
        assert_eq!(target.pointer(pointer), theirs.pointer(pointer), "{pointer}");
    }
}

#[test]
fn the_finalizer_and_the_base_are_stored_before_the_first_write() {
    let fixture = Fixture::shared();
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "base,"}));
    let versions = fixture.plane.versions(Kind::MergeTarget, &fixture.platform, "auth");
    fixture.merge(&json!({}));
    fixture.await_ready();
    // Both kinds are in one etcd, so their versions can be compared.
    let version = |object: &Value| object["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
    let is_prepared =
        |it: &&Value| it["metadata"]["finalizers"][0].is_string() && it["status"]["data"]["k"]["init"] == "base,";
    assert!(version(versions.all().iter().find(is_prepared).unwrap()) < version(&fixture.target().unwrap()));
}

#[test]
fn parts_follow_order_separator_and_footer_and_expressions_select() {
    let fixture = Fixture::shared();
    fixture.give("a", "a");
    let team = fixture.scope.namespace("z");
    let tier = fixture.scope.name("tier");
    for value in ["gold", "tin"] {
        fixture.config_map(&team, value, &json!({&tier: value}), &json!({"k": value}));
    }
    fixture.merge(&json!({"init": "first", "separator": ",", "footer": "last"}));
    let expressions =
        json!([{"key": tier, "operator": "Exists"}, {"key": tier, "operator": "NotIn", "values": ["tin"]}]);
    let spec = json!({"order": -1, "selectorExpressions": expressions, "source": {"data": "k"}, "target": {"name": "auth", "data": "k"}});
    fixture.apply("MergeSource", "early", &spec);
    fixture.await_value("first,gold,a,last");
}

#[test]
fn a_suspended_merge_target_reports_what_waits_and_its_deletion_leaves_the_data() {
    let fixture = Fixture::shared();
    let team = fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_value("- a\n");
    fixture.amend(&json!({"suspend": true}));
    fixture.await_ready();
    fixture.give("a", "- a2\n");
    fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "suspended");
    fixture.await_condition(Kind::MergeTarget, "auth", "Progressing", "True", "changeWaiting");
    fixture.await_note(&team, "Pending");

    fixture.remove(Kind::MergeTarget, "auth");
    assert!(fixture.await_event(&fixture.platform, "auth", "Retained").contains("suspended"));
    assert_eq!(fixture.value("k").unwrap(), "- a\n");
}

#[test]
fn create_target_false_waits_for_the_owner_and_keeps_what_the_owner_wrote() {
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    fixture.route("all", "k", "k");
    fixture.apply("MergeTarget", "auth", &json!({"target": "out", "createTarget": false, "data": {"k": {}}}));
    fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "targetMissing");
    assert_eq!(fixture.target(), None);
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "- owner\n"}));
    fixture.await_value("- owner\n- a\n");
    fixture.await_ready();
    assert_eq!(fixture.status()["newlyCreated"], "NO");
}

#[test]
fn retained_entries_wait_for_a_merge_source_and_are_then_owned_again() {
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.amend(&json!({"deletionPolicy": "Retain"}));
    fixture.await_value("- a\n");
    fixture.remove(Kind::MergeTarget, "auth");
    fixture.remove(Kind::MergeSource, "all");

    fixture.apply("MergeTarget", "auth", &json!({"target": "out", "data": {"k": {}}}));
    fixture.await_problem("NoMergeSource");
    fixture.give("a", "- a2\n");
    assert_eq!(fixture.value("k").unwrap(), "- a\n");
    fixture.route("all", "k", "k");
    fixture.await_value("- a2\n");
}

#[test]
fn target_metadata_is_kept_and_removed_when_no_longer_asked_for() {
    let fixture = Fixture::shared();
    fixture.merge(&json!({}));
    fixture.amend(&json!({"targetMetadata": {"labels": {"app": "x"}}}));
    let labels = || fixture.target().unwrap_or_default()["metadata"]["labels"].clone();
    eventually_eq("the label", labels, json!({"app": "x"}));
    fixture.plane.patch(
        Kind::ConfigMap,
        &fixture.platform,
        "out",
        json!({"metadata": {"labels": {"app": null, "theirs": "y"}}}),
    );
    eventually_eq("the label to return", labels, json!({"app": "x", "theirs": "y"}));
    fixture.amend(&json!({"targetMetadata": null}));
    eventually_eq("the label to go", labels, json!({"theirs": "y"}));
}

#[test]
fn min_sources_holds_the_key_when_sources_vanish() {
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    fixture.merge(&json!({"minSources": 1}));
    fixture.await_value("- a\n");
    fixture.await_ready();
    fixture.remove(Kind::MergeSource, "all");
    fixture.await_problem("MinSources");
    assert_eq!(fixture.value("k").unwrap(), "- a\n");
}

#[test]
fn a_deleted_merge_source_takes_its_entries_its_annotations_and_its_metrics_with_it() {
    let fixture = Fixture::shared();
    let team = fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_note(&team, "Merged");
    let labels = format!(r#"kind="MergeSource",name="all",namespace="{}""#, fixture.platform);
    let sources = || metric(Controller::shared(), &format!("cmmc_resource_sources{{{labels}}}"));
    eventually_eq("the count of sources", sources, Some(1.0));
    let ready = |status| {
        metric(Controller::shared(), &format!(r#"cmmc_resource_condition{{{labels},status="{status}",type="Ready"}}"#))
    };
    eventually_eq("the condition", || ["True", "False", "Unknown"].map(ready), [Some(1.0), Some(0.0), Some(0.0)]);

    fixture.remove(Kind::MergeSource, "all");
    assert_eq!(fixture.plane.get(Kind::ConfigMap, &team, "part").unwrap()["metadata"]["annotations"], json!(null));
    fixture.await_value("");
    eventually_eq("the count to go", sources, None);
}

#[test]
fn pattern_keys_come_and_go_with_their_sources_and_a_target_can_feed_another() {
    let fixture = Fixture::shared();
    let team = fixture.give("a", "p, a\n");
    let chained = json!({"chain": fixture.scope.name("next")});
    let data = json!({"policy.*.csv": {"strategy": "Lines"}});
    fixture.apply(
        "MergeTarget",
        "auth",
        &json!({"target": "out", "data": data, "targetMetadata": {"labels": chained}}),
    );
    fixture.route("all", "k", "policy.{namespace}.csv");
    fixture.apply("MergeTarget", "next", &json!({"target": "flat", "data": {"all": {}}}));
    fixture.apply(
        "MergeSource",
        "next",
        &json!({"selector": chained, "source": {"data": "*.csv"}, "target": {"name": "next", "data": "all"}}),
    );
    let data = |name| fixture.plane.get(Kind::ConfigMap, &fixture.platform, name).unwrap_or_default()["data"].clone();
    eventually_eq(
        "the chain",
        || [data("out"), data("flat")],
        [json!({format!("policy.{team}.csv"): "p, a\n"}), json!({"all": "p, a\n"})],
    );

    fixture.plane.delete(Kind::ConfigMap, &team, "part");
    eventually_eq("the key to go", || [data("out"), data("flat")], [json!(null), json!({"all": ""})]);
}
