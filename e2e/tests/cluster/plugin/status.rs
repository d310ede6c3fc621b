//! `status` and `status NAME`.

use cmmc_e2e::{Controller, Kind};
use insta::assert_snapshot;
use serde_json::json;

use super::Teams;
use crate::fixture::empty_plane;

#[test]
fn a_sound_merge_target_is_ready() {
    let teams = Teams::merged();
    assert_snapshot!(teams.transcript(&[
        "status -n scope-platform",
        "status -n scope-platform -l tier=gold --no-headers",
        "status -n scope-platform -l tier=lead",
        "status roles -n scope-platform",
    ]));
    let all = teams.output("status -A -o json").stdout;
    assert!(all.contains(&teams.scope.name("platform/out")), "{all}");
    let item = &teams.json("status -n scope-platform")["items"][0];
    let fields = ["namespace", "name", "target", "ready", "sources", "problems"].map(|field| &item[field]);
    assert_eq!(json!(fields), json!(["scope-platform", "roles", "scope-platform/out", true, 2, []]));
}

#[test]
fn a_problem_has_its_object_key_line_and_remedy() {
    let teams = Teams::merged();
    teams.give("team-b", "- b\n- {x: 1, x: 2}\n");
    teams.wait_for("Degraded");
    let degraded = teams.transcript(&["status -n scope-platform", "status scope-platform/roles"]);
    teams.patch_spec(&json!({"data": {"list": {"onInvalid": "Hold"}}}));
    teams.wait_for("Held");
    assert_snapshot!(degraded + "\n" + &teams.transcript(&["status scope-platform/roles"]));
}

#[test]
fn a_reader_with_few_rights_gets_the_stored_status_and_is_told_what_is_missing() {
    let teams = Teams::merged();
    teams.add_reader();
    teams.give("team-a", "- {x: 1, x: 2}\n");
    teams.wait_for("Degraded");
    assert_snapshot!(teams.transcript(&["status scope-platform/roles --as reader", "status -A --as reader"]));
}

#[test]
fn recent_events_are_listed() {
    let teams = Teams::merged();
    let owner = teams.scope.plane().get(Kind::MergeTarget, &teams.scope.name("platform"), "roles").unwrap();
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "scope-platform", "name": "note"},
        "involvedObject": {"namespace": "scope-platform", "name": "roles", "uid": owner["metadata"]["uid"]},
        "type": "Warning", "reason": "Noted", "message": "a\u{1b}[2Jb",
    });
    teams.apply_text(&event.to_string());
    let shown = teams.output("status scope-platform/roles --color always").stdout;
    assert!(shown.contains("Noted") && shown.contains(r"a\u{1b}[2Jb"), "{shown}");
}

#[test]
fn no_crds_no_controller_and_an_old_verdict_are_each_told_as_they_are() {
    let plane = empty_plane();
    let mut told = format!("{}{}", plane.cmmc(&["status"]), plane.cmmc(&["status", "roles"]));
    plane.install().unwrap();
    let teams = Teams::apply(&plane);
    told += &teams.transcript(&["status scope-platform/roles"]);

    let controller = Controller::start(&plane).unwrap();
    teams.wait_for("Ready");
    drop(controller);
    teams.give("team-a", "- new\n");
    told += &teams.transcript(&["status scope-platform/roles", "sources scope-platform/roles"]);
    teams.patch_spec(&json!({"createTarget": false}));
    told += &teams.transcript(&["status -n scope-platform"]);

    // What the Go controller writes.
    let ready = json!({
        "type": "Ready", "status": "True", "reason": "targetUpdated", "message": "Target ConfigMap up to date.",
        "lastTransitionTime": "2024-01-01T00:00:00Z",
    });
    let status = json!({"status": {"observedGeneration": null, "conditions": [ready]}});
    plane.patch_status(Kind::MergeTarget, &teams.scope.name("platform"), "roles", status);
    assert_snapshot!(told + &teams.transcript(&["status -n scope-platform"]));
}
