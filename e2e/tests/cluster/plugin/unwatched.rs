//! What is outside the controller's `--namespaces`.

use std::fs;

use cmmc_e2e::{Controller, eventually_eq};
use insta::assert_snapshot;

use super::{Teams, check::deploy};
use crate::fixture::own_plane;

#[test]
fn what_is_in_a_namespace_that_is_not_watched_is_told_so_and_keeps_nothing_else_unseen() {
    let plane = own_plane();
    let teams = Teams::apply(&plane);
    teams.scope.namespace("far");
    teams.apply_text(&super::PLATFORM.replace("scope-platform", "scope-far"));
    let flag = format!("--namespaces={0}platform,{0}team-a", teams.scope.prefix());
    let _controller = Controller::builder(&plane).args([&flag]).start().unwrap();
    deploy(&plane, &[&flag], 1, 1);
    assert_eq!(teams.output("status scope-platform/roles --wait --timeout 30s").code, 0);
    eventually_eq("the MergeSource", || teams.run("check --timeout 0").contains("latest change"), false);

    let file = plane.folder().join("new.yaml");
    let part = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: scope-team-b, name: new, labels: {into: scope-roles}}, data: {list: '- new'}}";
    fs::write(&file, part.replace("scope-", teams.scope.prefix())).unwrap();
    let by_file = |command| teams.output(&format!("{command} -f {} -o json", file.display()));
    for output in ["explain", "diff"].map(by_file) {
        assert!(output.code == 1 && output.stdout.contains("-team-b/new") && output.stdout.contains("Unwatched"));
    }
    assert_snapshot!(teams.transcript(&[
        "status -A",
        "status scope-far/roles",
        "explain scope-team-b/part",
        "sources -A",
        "diff -A",
        "check",
    ]));

    // Without the right to read the Deployment, there is no telling.
    teams.scope.plane().apply(
        "apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cmmc-manager-role}
subjects: [{kind: User, name: reader}]",
    );
    eventually_eq("the role", || teams.output("status scope-far/roles --as reader").code, 0);
    assert_eq!(teams.json("status scope-far/roles --as reader")["items"][0]["verdict"], "Unseen");
}
