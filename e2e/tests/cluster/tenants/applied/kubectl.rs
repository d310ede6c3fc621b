//! Each way in which kubectl writes a manifest.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_e2e::{Kind, eventually_eq};
use cmmc_shared::api::{SALT_KEY, annotation};
use serde_json::{Value, json};

use super::{Hooked, hooked, values};
use crate::{fixture::own_plane, install::kubectl, manual::Reader, tenants::ACCOUNT};

const WAYS: [&[&str]; 3] = [&["apply", "--server-side"], &["apply"], &["replace"]];

#[test]
fn no_version_lacks_an_entry_and_the_controller_has_nothing_to_write() {
    for way in WAYS {
        let fixture = hooked();
        let run = |manifest: &Value| kubectl(fixture.plane, way, manifest).success().unwrap();
        let first = if way == ["replace"] { &["create"] } else { way };
        kubectl(fixture.plane, first, &fixture.manifest("base\n")).success().unwrap();
        fixture.give("team", "a\n");
        // A MergeTarget that came before its MergeSource could be written once without it.
        fixture.route("all", "k", "k");
        fixture.merge(&json!({"strategy": "Lines"}));
        fixture.await_ready();
        fixture.await_value("base\na\n");
        eventually_eq("the audit log", || fixture.writes_of_target(), 1);
        let versions = fixture.target_versions();

        run(&fixture.manifest("# new\nnew\n"));
        eventually_eq("the new base", || fixture.status()["data"]["k"]["init"].clone(), json!("# new\nnew\n"));
        let applied = fixture.target();
        run(&fixture.manifest("# new\nnew\n"));
        assert_eq!(fixture.target(), applied, "{way:?}: the same manifest makes a new version");

        let mut without_key = fixture.manifest("");
        without_key["data"] = json!({"own": "1"});
        run(&without_key);
        fixture.give("team", "b\n");
        fixture.await_value("# new\nnew\nb\n");
        assert_eq!(
            values(&versions),
            ["base\na\n", "# new\nnew\na\n", "# new\nnew\na\n", "# new\nnew\nb\n"],
            "{way:?}"
        );
        eventually_eq("one write for each edit", || fixture.writes_of_target(), 2);
        assert_eq!(fixture.value("own").unwrap(), "1");
    }
}

#[test]
fn a_server_side_diff_shows_no_drift_after_a_teams_edit() {
    let fixture = hooked();
    let manifest = fixture.manifest("hosts: [own]\n");
    kubectl(fixture.plane, WAYS[0], &manifest).success().unwrap();
    fixture.merge(&json!({"strategy": "Yaml"}));
    for host in ["a", "b"] {
        fixture.give("team", &format!("hosts: [{host}]\n"));
        fixture.await_value(&format!("hosts:\n- own\n- {host}\n"));
        let diff = kubectl(fixture.plane, &["diff", "--server-side"], &manifest);
        assert_eq!((diff.code, &*diff.stdout), (0, ""), "{diff}");
        let before = fixture.target();
        kubectl(fixture.plane, WAYS[0], &manifest).success().unwrap();
        assert_eq!(fixture.target(), before);
    }
}

#[test]
fn a_target_in_kube_system_is_covered() {
    let fixture = hooked();
    let name = fixture.scope.name("auth");
    let mut manifest = fixture.manifest("base\n");
    manifest["metadata"] = json!({"namespace": "kube-system", "name": name});
    kubectl(fixture.plane, &["create"], &manifest).success().unwrap();
    fixture.give("team", "a\n");
    let spec = json!({"target": format!("kube-system/{name}"), "data": {"k": {"strategy": "Lines"}}});
    fixture.apply("MergeTarget", "auth", &spec);
    fixture.route("all", "k", "k");
    let value = || fixture.plane.get(Kind::ConfigMap, "kube-system", &name).unwrap()["data"]["k"].clone();
    eventually_eq("the merge", value, json!("base\na\n"));

    let versions = fixture.plane.versions(Kind::ConfigMap, "kube-system", &name);
    manifest["data"]["k"] = json!("new\n");
    kubectl(fixture.plane, &["replace"], &manifest).success().unwrap();
    assert_eq!(values(&versions), ["base\na\n", "new\na\n"]);
}

#[test]
fn a_secret_keeps_its_entries_its_salt_and_its_ledger() {
    let fixture = hooked();
    let manifest = |text: &str| {
        let mut manifest = fixture.manifest(&BASE64_STANDARD.encode(text));
        manifest["kind"] = json!("Secret");
        manifest
    };
    kubectl(fixture.plane, WAYS[0], &manifest("OWN=0\n")).success().unwrap();
    fixture.grant_target();
    fixture.give("team", "TEAM=1\n");
    let data = json!({"k": {"strategy": "Env"}});
    let spec = json!({"target": "out", "targetKind": "Secret", "serviceAccountName": ACCOUNT, "data": data});
    fixture.apply("MergeTarget", "auth", &spec);
    fixture.route("all", "k", "k");
    fixture.await_secret_value("OWN=0\nTEAM=1\n");

    let versions = fixture.plane.versions(Kind::Secret, &fixture.platform, "out");
    for (way, own) in [(WAYS[0], 1), (WAYS[2], 2)] {
        kubectl(fixture.plane, way, &manifest(&format!("OWN={own}\n"))).success().unwrap();
    }
    fixture.give("team", "");
    fixture.await_secret_value("OWN=2\n");
    assert_eq!(values(&versions), ["OWN=0\nTEAM=1\n", "OWN=1\nTEAM=1\n", "OWN=2\nTEAM=1\n", "OWN=2\n"]);
    let all = versions.all();
    for version in &all {
        assert_eq!(version["data"][SALT_KEY].as_str().unwrap(), all[0]["data"][SALT_KEY]);
        assert!(version["metadata"]["annotations"][annotation::LEDGER].is_string());
    }
}

#[test]
fn a_suspended_or_detached_target_can_be_edited_by_hand() {
    let fixture = hooked();
    fixture.give("team", "a\n");
    fixture.merge(&json!({"strategy": "Lines"}));
    fixture.await_value("a\n");
    fixture.plane.cmmc(&["suspend", "auth", "-n", &fixture.platform]).success().unwrap();
    fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "True", "targetUpdated");
    let as_flux = ["apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller"];
    kubectl(fixture.plane, &as_flux, &fixture.manifest("synced\n")).success().unwrap();
    assert_eq!(fixture.value("k").unwrap(), "synced\na\n");
    fixture.edit_target("by hand\n");
    assert_eq!(fixture.value("k").unwrap(), "by hand\n");

    fixture.plane.cmmc(&["resume", "auth", "-n", &fixture.platform]).success().unwrap();
    fixture.await_value("by hand\na\n");
    fixture.plane.cmmc(&["detach", "auth", "-n", &fixture.platform]).success().unwrap();
    kubectl(fixture.plane, &["replace"], &fixture.manifest("own\n")).success().unwrap();
    let target = fixture.target().unwrap();
    assert_eq!((&target["data"]["k"], &target["metadata"]["annotations"]), (&json!("own\n"), &Value::Null));
}

#[test]
fn the_manuals_way_of_moving_in_keeps_every_role_in_every_version() {
    let hooked = Hooked::start(own_plane());
    hooked.install_webhook();
    let reader = Reader::of(&hooked.plane, "moving-in.md");
    reader.follow("The example");
    let versions = hooked.plane.versions(Kind::ConfigMap, "kube-system", "aws-auth");
    let steps = [
        "1. Draft the manifests",
        "2. Apply them, and compare",
        "3. Hand the entries over",
        "4. Resume",
        "5. Keep your pipeline",
        "6. Let the teams edit",
    ];
    steps.into_iter().for_each(|step| reader.follow(step));
    for version in versions.all() {
        let roles: Vec<Value> = serde_yaml::from_str(version["data"]["mapRoles"].as_str().unwrap()).unwrap();
        let names: Vec<_> =
            roles.iter().map(|role| role["rolearn"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
        assert_eq!(names, ["shop", "eks-nodes", "blog", "data"]);
    }
}
