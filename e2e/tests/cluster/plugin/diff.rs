//! `diff`.

use cmmc_e2e::{Kind, eventually_eq};
use insta::assert_snapshot;
use serde_json::json;

use super::{Teams, explain::part};
use crate::migration::plane_left_by_go;

#[test]
fn files_are_compared_with_the_live_target_and_nothing_is_written() {
    let teams = Teams::merged();
    let merge_target = |spec: &str| {
        let head = "apiVersion: config.cmmc.k8s.cash.app/v1beta1\nkind: MergeTarget";
        format!("{head}\nmetadata: {{namespace: scope-platform, name: roles}}\nspec: {spec}")
    };
    let runs = [
        teams.with_file("diff", &part("- b")),
        teams.with_file("diff", &part("- c")),
        teams.with_file("diff -o yaml", &part("- c")),
        teams.with_file("diff", &part("- b").replace("into: scope-roles", "")),
        teams.with_file("diff", &part("- b\n- {x: 1, x: 2}")),
        teams.with_file("diff", &merge_target("{target: out, data: {list: {strategy: Yaml}}}")),
        teams.with_file("diff", &merge_target("{target: moved, data: {list: {strategy: Yaml}}}")),
        teams.transcript(&["diff scope-platform/roles"]),
    ];
    assert_snapshot!(runs.join("\n"));
}

#[test]
fn a_suspended_target_shows_what_resuming_would_write() {
    let teams = Teams::merged();
    teams.patch_spec(&json!({"suspend": true, "targetMetadata": {"labels": {"tier": "gold"}}}));
    teams.wait_for("Suspended");
    teams.give("team-b", "- c\n");
    assert_snapshot!(teams.run("diff -n scope-platform"));
}

#[test]
fn a_partial_view_is_never_called_unchanged() {
    let teams = Teams::merged();
    teams.add_reader();
    teams.add_tenant();
    let reader = teams.transcript(&["diff scope-platform/roles -n scope-team-b --as reader"]);
    assert_snapshot!(reader + "\n" + &teams.with_file("diff -n scope-team-b --as tenant", &part("- c")));
}

#[test]
fn under_the_go_controller_it_shows_what_an_upgrade_would_change() {
    let plane = plane_left_by_go();
    let run = |args: &str| format!("$ {args}\n{}", plane.cmmc(&args.split(' ').collect::<Vec<_>>()));
    assert_snapshot!(["diff -A", "blame infra/gateway", "sources infra/gateway"].map(run).join("\n"));
}

#[test]
fn a_change_is_followed_down_a_chain_from_few_files_or_many() {
    let teams = Teams::merged();
    teams.patch_spec(&json!({"targetMetadata": {"labels": {"onto": teams.scope.name("copy")}}}));
    teams.apply_text(
        "apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata: {namespace: scope-platform, name: copy}
spec: {selector: {onto: scope-copy}, source: {data: list}, target: {name: copy, data: list}}
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata: {namespace: scope-platform, name: copy}
spec: {target: copy, data: {list: {strategy: Copy}}}",
    );
    let copy = || teams.scope.plane().get(Kind::ConfigMap, &teams.scope.name("platform"), "copy").unwrap_or_default();
    eventually_eq("the copy", || copy()["data"]["list"].clone(), json!("- a\n- b\n"));
    let few = teams.with_file("diff", &part("- c"));
    let other = |n| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: other-{n}}}}}\n");
    assert_eq!(teams.with_file("diff", &(part("- c") + &(0..20).map(other).collect::<Vec<_>>().concat())), few);
    assert_snapshot!(few);
}

#[test]
fn files_with_nothing_to_compare_are_an_error() {
    let empty = tempfile::NamedTempFile::new().unwrap();
    let output = cmmc_e2e::Plane::shared().cmmc(&["diff", "-f", empty.path().to_str().unwrap()]);
    assert!(output.code == 2 && output.stderr.starts_with("error: there is no ConfigMap"), "{output}");
}
