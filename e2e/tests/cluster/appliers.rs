//! Living with tools that apply the target or the sources, where there is no webhook: what docs/gitops.md says of them.

use std::fs;

use cmmc_e2e::{Kind, Output, Plane};
use serde_json::{Value, json};

use crate::{fixture::Fixture, install::kubectl};

fn target(fixture: &Fixture<'_>, data: &Value) -> String {
    let metadata = json!({"namespace": fixture.platform, "name": "out"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).to_string()
}

#[test]
fn a_server_side_apply_leaves_the_keys_and_annotations_that_its_manifest_lacks() {
    let fixture = Fixture::shared();
    fixture.plane.apply(&target(&fixture, &json!({"own": "1"})));
    let team = fixture.give("team-a", "- a\n");
    fixture.merge(&json!({"strategy": "Yaml"}));
    fixture.await_note(&team, "Merged");

    let versions = || [fixture.target(), fixture.plane.get(Kind::ConfigMap, &team, "part")];
    let before = versions();
    fixture.plane.apply(&target(&fixture, &json!({"own": "1"})));
    fixture.give("team-a", "- a\n");
    assert_eq!(versions(), before);
}

/// A pipeline's apply, which does not force conflicts.
fn apply(fixture: &Fixture<'_>, data: &Value) -> Output {
    let manifest = serde_json::from_str(&target(fixture, data)).unwrap();
    kubectl(fixture.plane, &["apply", "--server-side", "--field-manager=pipeline", Plane::NO_VALIDATION], &manifest)
}

#[test]
fn once_cmmc_has_let_go_of_a_key_a_server_side_apply_takes_it_without_a_conflict() {
    type LetGo = fn(&Fixture<'_>);
    let ways: [(&str, LetGo); 6] = [
        ("deleted", |fixture| fixture.remove(Kind::MergeTarget, "auth")),
        ("retained", |fixture| {
            fixture.amend(&json!({"deletionPolicy": "Retain"}));
            fixture.remove(Kind::MergeTarget, "auth");
        }),
        ("key dropped", |fixture| {
            fixture.amend(&json!({"data": {"k": null, "other": {}}}));
            fixture.await_ready();
        }),
        ("key retained", |fixture| {
            fixture.amend(&json!({"deletionPolicy": "Retain", "data": {"k": null, "other": {}}}));
            fixture.await_ready();
        }),
        ("retargeted", |fixture| {
            fixture.amend(&json!({"target": "elsewhere"}));
            fixture.await_ready();
        }),
        ("detached", |fixture| {
            fixture.plane.cmmc(&["detach", "auth", "-n", &fixture.platform]).success().unwrap();
        }),
    ];
    // With the key alone, the pipeline owns nothing once cmmc has written, and its entry in `managedFields` goes.
    for data in [json!({"k": "- base\n"}), json!({"k": "- base\n", "own": "1"})] {
        for (way, let_go) in ways {
            let (fixture, mut next) = (Fixture::shared(), data.clone());
            next["k"] = json!("- next\n");
            apply(&fixture, &data).success().unwrap();
            fixture.give("team-a", "- a\n");
            fixture.merge(&json!({"strategy": "Yaml"}));
            fixture.await_value("- base\n- a\n");
            fixture.await_ready();
            assert!(apply(&fixture, &next).stderr.contains("conflict with \"cmmc\""), "{way}");

            let_go(&fixture);
            let applied = apply(&fixture, &next);
            assert_eq!(applied.code, 0, "{way}: {applied}");
            assert_eq!(fixture.value("k").unwrap(), "- next\n", "{way}");
        }
    }
}

#[test]
fn helm_upgrades_a_target_unless_its_chart_has_a_merged_key() {
    for (data, conflicts) in [(json!({"own": "1"}), false), (json!({"k": "- base\n"}), true)] {
        let (fixture, chart) = (Fixture::shared(), tempfile::tempdir().unwrap());
        fs::create_dir(chart.path().join("templates")).unwrap();
        fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: consumer, version: 1.0.0}").unwrap();
        fs::write(chart.path().join("templates/target.yaml"), target(&fixture, &data)).unwrap();
        let upgrade = || {
            let mut helm = fixture.plane.helm().unwrap();
            Output::of(helm.args(["upgrade", "--install", "-n", &fixture.platform, "consumer"]).arg(chart.path()))
        };
        assert_eq!(upgrade().code, 0);
        fixture.give("team-a", "- a\n");
        fixture.merge(&json!({"strategy": "Yaml"}));
        let merged = format!("{}- a\n", data["k"].as_str().unwrap_or_default());
        fixture.await_value(&merged);

        let upgraded = upgrade();
        assert_eq!(
            (upgraded.code != 0, upgraded.stderr.contains("conflict with \"cmmc\"")),
            (conflicts, conflicts),
            "{upgraded}"
        );
        assert_eq!(fixture.value("k"), Some(merged));
    }
}
