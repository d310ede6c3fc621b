//! A MergeTarget that loses its record of a target, or the target itself.

use cmmc_e2e::Kind;
use cmmc_shared::api::annotation;
use serde_json::json;

use super::{PLANE, controller_for};
use crate::fixture::Fixture;

/// Merges a team's `a` after the target's own `base`. Returns the team's namespace.
fn merge_after_a_base(fixture: &Fixture<'_>) -> String {
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "base\n"}));
    let team = fixture.give("a", "a\n");
    fixture.merge(&json!({"strategy": "Lines"}));
    team
}

#[test]
fn a_new_target_releases_the_old_one_although_the_status_is_lost() {
    let fixture = Fixture::on(&PLANE);
    let team = merge_after_a_base(&fixture);
    let mut controller = controller_for(&[&fixture.platform, &team]).start().unwrap();
    fixture.await_value("base\na\n");
    fixture.await_ready();

    controller.kill();
    PLANE.patch_status(Kind::MergeTarget, &fixture.platform, "auth", json!({"status": null}));
    fixture.amend(&json!({"target": "next"}));
    controller.restart().unwrap();
    fixture.await_ready();
    assert_eq!(PLANE.get(Kind::ConfigMap, &fixture.platform, "next").unwrap()["data"]["k"], "a\n");
    let old = fixture.target().unwrap();
    assert_eq!((&old["data"]["k"], &old["metadata"]["annotations"]), (&json!("base\n"), &json!(null)));
}

#[test]
fn a_merge_target_that_loses_the_annotation_to_a_rival_keeps_its_stored_base() {
    let fixture = Fixture::shared();
    merge_after_a_base(&fixture);
    fixture.await_value("base\na\n");
    fixture.await_ready();
    let stored = fixture.status()["data"].take();
    assert_eq!(stored["k"]["init"], "base\n");

    fixture.apply("MergeTarget", "rival", &json!({"target": "out", "data": {"other": {}}}));
    fixture.await_condition(Kind::MergeTarget, "rival", "Ready", "False", "targetConflict");
    let taken = json!({"metadata": {"annotations": {annotation::MANAGED_BY: format!("{}/rival", fixture.platform)}}});
    fixture.plane.patch(Kind::ConfigMap, &fixture.platform, "out", taken);
    fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "targetConflict");
    assert_eq!(fixture.status()["data"], stored);
}
