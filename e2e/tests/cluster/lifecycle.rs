//! A target from its adoption to its release.

use cmmc_e2e::{Kind, eventually_eq};
use cmmc_shared::api::annotation;
use serde_json::json;

use crate::fixture::Fixture;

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
