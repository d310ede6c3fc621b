//! What the Go controller gets wrong, one test for each fault.

use std::{io::ErrorKind, net::TcpListener};

use cmmc_e2e::{Controller, Kind, Proxy, eventually_eq};
use cmmc_shared::api::annotation;
use serde_json::json;

use crate::fixture::{Fixture, await_resyncs, metric, own_plane};

const STRINGS: &str = r#"{"type": "array", "items": {"type": "string"}}"#;

#[test]
fn fragments_have_a_stated_order_so_that_nothing_is_written_at_rest_or_after_a_restart() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    let teams = ["c", "a", "d", "b"].map(|team| fixture.give(team, &format!("- {team}\n")));
    fixture.merge(&json!({}));
    let proxy = Proxy::start(&plane).unwrap();
    let controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).args(["--resync-interval=250ms"]);
    let mut controller = controller.start().unwrap();
    fixture.await_value("- a\n- b\n- c\n- d\n");
    fixture.await_ready();
    fixture.await_condition(Kind::MergeSource, "all", "Ready", "True", "outputAccumulated");
    teams.iter().for_each(|team| drop(fixture.await_note(team, "Merged")));
    eventually_eq("the revision", || plane.list(Kind::MergeRevision, &fixture.platform).len(), 1);

    let writes = proxy.writes().len();
    await_resyncs(&controller);
    controller.restart().unwrap();
    await_resyncs(&controller);
    assert_eq!(proxy.writes()[writes..], []);
}

#[test]
fn a_fragment_without_a_last_newline_does_not_hand_its_role_the_next_ones_groups() {
    let fixture = Fixture::shared();
    fixture.give("a", "- role: a\n  groups:\n  - view");
    fixture.give("b", "- role: b\n  groups:\n  - admin\n");
    fixture.merge(&json!({}));
    fixture.await_value("- role: a\n  groups:\n  - view\n- role: b\n  groups:\n  - admin\n");
}

#[test]
fn duplicate_keys_or_trailing_content_hold_the_key() {
    let fixture = Fixture::shared();
    fixture.give("a", "port: 1\n");
    fixture.merge(&json!({"jsonSchema": "type: object"}));
    fixture.await_value("port: 1\n");
    for (text, cause) in [("port: 2\n", "duplicate key"), ("---\nhost: x\n", "second document")] {
        fixture.give("b", text);
        eventually_eq(cause, || fixture.status()["problems"][0]["message"].to_string().contains(cause), true);
        fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "Unknown", "partialUpdate");
        assert_eq!(fixture.value("k").unwrap(), "port: 1\n");
    }
}

#[test]
fn the_invalid_source_is_named_with_its_line_in_status_in_its_note_and_in_an_event() {
    let fixture = Fixture::shared();
    let good = fixture.give("a", "- x\n- y2\n");
    let bad = fixture.give("b", "- z\n- 8080\n");
    fixture.merge(&json!({"jsonSchema": STRINGS}));
    let message = r#"line 2: 8080 is not of type "string""#;
    let problem = json!({"key": "k", "source": format!("{bad}/part"), "reason": "Schema", "message": message});
    assert_eq!(fixture.await_problem("Schema"), problem);
    fixture.await_condition(Kind::MergeTarget, "auth", "cmmc/Validation", "False", "validationErrors");
    assert_eq!(fixture.await_note(&bad, "Rejected")["message"], message);
    assert!(fixture.await_event(&bad, "part", "Schema").contains(message));
    fixture.await_note(&good, "Held");
}

// The shared controller resyncs every ten minutes, so in the next two tests only a watch can be in time.

#[test]
fn a_newly_labelled_config_map_or_namespace_is_noticed_at_once() {
    let fixture = Fixture::shared();
    let team = fixture.scope.namespace("a");
    fixture.config_map(&team, "part", &json!({}), &json!({"k": "- a\n"}));
    fixture.merge(&json!({}));
    fixture.await_ready();
    fixture.plane.patch(Kind::ConfigMap, &team, "part", json!({"metadata": {"labels": fixture.labels()}}));
    fixture.await_value("- a\n");

    fixture.plane.patch(
        Kind::MergeSource,
        &fixture.platform,
        "all",
        json!({"spec": {"namespaceSelector": {"tenant": "yes"}}}),
    );
    fixture.await_value("");
    fixture.plane.patch(Kind::Namespace, "", &team, json!({"metadata": {"labels": {"tenant": "yes"}}}));
    fixture.await_value("- a\n");
}

#[test]
fn an_edit_to_a_config_map_that_two_merge_sources_select_arrives_at_once() {
    let fixture = Fixture::shared();
    let team = fixture.scope.namespace("a");
    fixture.apply("MergeTarget", "auth", &json!({"target": "out", "data": {"k": {}, "l": {}}}));
    fixture.route("one", "k", "k");
    fixture.route("two", "l", "l");
    for text in ["1", "2"] {
        let data = json!({"k": text, "l": text});
        fixture.config_map(&team, "part", &fixture.labels(), &data);
        eventually_eq("both keys", || fixture.target().unwrap_or_default()["data"].clone(), data);
    }
    let watchers = || {
        fixture.plane.get(Kind::ConfigMap, &team, "part").unwrap()["metadata"]["annotations"][annotation::WATCHED_BY]
            .clone()
    };
    eventually_eq("both watchers", watchers, json!(format!("{0}/one,{0}/two", fixture.platform)));
}

#[test]
fn a_lost_status_doubles_nothing_with_the_ledger_or_without() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "- nodes\n"}));
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    let mut controller = Controller::start(&plane).unwrap();
    fixture.await_ready();

    let versions = plane.versions(Kind::ConfigMap, &fixture.platform, "out");
    for annotations in [json!({}), json!({annotation::LEDGER: null})] {
        controller.kill();
        plane.patch_status(Kind::MergeTarget, &fixture.platform, "auth", json!({"status": null}));
        plane.patch(Kind::ConfigMap, &fixture.platform, "out", json!({"metadata": {"annotations": annotations}}));
        controller.restart().unwrap();
        fixture.await_ready();
        assert_eq!(fixture.status()["data"]["k"]["init"], "- nodes\n");
    }
    assert!(versions.all().iter().all(|version| version["data"]["k"] == "- nodes\n- a\n"));
}

#[test]
fn an_object_that_two_merge_sources_route_to_one_key_counts_once() {
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    fixture.route("again", "k", "k");
    fixture.merge(&json!({}));
    fixture.await_value("- a\n");
    let validation = || {
        fixture.await_condition(Kind::MergeTarget, "auth", "cmmc/Validation", "True", "noValidationErrors")["message"]
            .clone()
    };
    eventually_eq("both MergeSources", validation, json!("2 MergeSources reporting valid data."));
    fixture.await_ready();
    assert_eq!(fixture.value("k").unwrap(), "- a\n");
}

#[test]
fn a_merge_source_is_not_ready_until_its_merge_target_exists() {
    let fixture = Fixture::shared();
    let team = fixture.give("a", "- a\n");
    fixture.route("all", "k", "k");
    fixture.await_condition(Kind::MergeSource, "all", "Ready", "False", "targetNotFound");
    assert_eq!(
        fixture.await_note(&team, "Pending")["message"],
        format!("MergeTarget {}/auth does not exist.", fixture.platform)
    );

    fixture.merge(&json!({}));
    let ready = fixture.await_condition(Kind::MergeSource, "all", "Ready", "True", "outputAccumulated");
    assert_eq!(ready["message"], "Data from 1 ConfigMap(s) accumulated.");
    assert_eq!(fixture.plane.get(Kind::MergeSource, &fixture.platform, "all").unwrap()["status"]["output"], "- a\n");
}

#[test]
fn a_merge_source_may_have_the_name_of_a_config_map_beside_it() {
    let fixture = Fixture::shared();
    fixture.config_map(&fixture.platform, "all", &fixture.labels(), &json!({"k": "- namesake\n"}));
    fixture.merge(&json!({}));
    fixture.await_value("- namesake\n");
}

#[test]
fn a_dropped_key_and_a_former_target_are_released() {
    let fixture = Fixture::shared();
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "- nodes\n"}));
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.amend(&json!({"data": {"extra": {"init": "# made\n"}}}));
    eventually_eq("the new key", || fixture.value("extra"), Some("# made\n".to_owned()));
    fixture.amend(&json!({"data": {"extra": null}}));
    eventually_eq("the dropped key", || fixture.value("extra"), None);

    fixture.amend(&json!({"target": "next"}));
    fixture.await_ready();
    let former = fixture.target().unwrap();
    assert_eq!((&former["data"], &former["metadata"]["annotations"]), (&json!({"k": "- nodes\n"}), &json!(null)));
    assert_eq!(fixture.plane.get(Kind::ConfigMap, &fixture.platform, "next").unwrap()["data"], json!({"k": "- a\n"}));
}

#[test]
fn a_target_that_we_created_stays_while_it_has_other_writers_keys() {
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_value("- a\n");
    fixture.remove(Kind::MergeTarget, "auth");
    assert_eq!(fixture.target(), None);

    fixture.merge(&json!({}));
    fixture.await_value("- a\n");
    fixture.plane.patch(Kind::ConfigMap, &fixture.platform, "out", json!({"data": {"theirs": "x"}}));
    fixture.remove(Kind::MergeTarget, "auth");
    assert_eq!(fixture.target().unwrap()["data"], json!({"theirs": "x"}));
}

#[test]
fn a_second_merge_target_reports_the_conflict_touches_nothing_and_takes_over_when_the_first_is_gone() {
    let fixture = Fixture::shared();
    fixture.merge(&json!({"init": "first"}));
    fixture.await_ready();
    let before = fixture.target();
    for name in ["second", "third"] {
        fixture.apply("MergeTarget", name, &json!({"target": "out", "data": {"k": {"init": name}}}));
        let ready = fixture.await_condition(Kind::MergeTarget, name, "Ready", "False", "targetConflict");
        assert!(ready["message"].to_string().contains(&format!("{}/auth", fixture.platform)), "{ready}");
    }
    fixture.remove(Kind::MergeTarget, "third");
    assert_eq!(fixture.target(), before);

    fixture.remove(Kind::MergeTarget, "auth");
    fixture.await_value("second");
}

#[test]
fn a_target_that_carries_a_sources_labels_does_not_feed_itself() {
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.amend(&json!({"targetMetadata": {"labels": fixture.labels()}}));
    assert_eq!(fixture.await_problem("Cycle")["source"], format!("{}/out", fixture.platform));
    fixture.give("b", "- b\n");
    fixture.await_value("- a\n- b\n");
    fixture.await_ready();
}

#[test]
#[cfg(target_os = "linux")]
fn config_maps_that_are_not_merged_are_not_kept_in_memory() {
    const UNRELATED: u32 = 100;
    const SIZE: u32 = 500_000;
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    fixture.merge(&json!({}));
    let controller = Controller::start(&plane).unwrap();
    fixture.await_ready();
    let memory = || metric(&controller, "process_resident_memory_bytes").unwrap();
    let before = memory();

    let data = json!({"blob": "x".repeat(SIZE as usize)});
    (0..UNRELATED)
        .for_each(|index| fixture.config_map(&fixture.platform, &format!("other-{index}"), &json!({}), &data));
    fixture.give("a", "- a\n");
    fixture.await_value("- a\n");
    assert!(memory() - before < f64::from(UNRELATED * SIZE) / 10.0, "grew from {before} to {}", memory());
}

#[test]
fn a_schema_with_a_remote_ref_is_refused_and_nothing_is_loaded() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    let schema = json!({"$ref": format!("http://{}/schema.json", server.local_addr().unwrap())});
    fixture.merge(&json!({"jsonSchema": schema.to_string()}));
    assert!(fixture.await_problem("InvalidSettings")["message"].to_string().contains("$ref"));
    assert_eq!(fixture.value("k"), None);
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
