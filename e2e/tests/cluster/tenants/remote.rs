//! Targets in a second real API server.

use std::{fs, net::TcpListener};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_e2e::{Controller, Kind, Output, Plane, PooledPlane, eventually_eq};
use cmmc_shared::api::annotation;
use serde_json::{Value, json};

use super::{ACCOUNT, locked_down, secrets::MARKER};
use crate::fixture::{Fixture, empty_plane, install_components, own_plane};

const NAMESPACE: &str = "default";

fn home() -> (PooledPlane, Controller) {
    let plane = own_plane();
    install_components(&plane, &["impersonation", "remote-targets"]);
    let args = ["--enable-remote-targets", "--default-service-account=cmmc", "--release-timeout=2s"];
    let controller =
        Controller::builder(&plane).args(args).args(["--merge-target-max-concurrent-reconciles=1"]).start();
    (plane, controller.unwrap())
}

fn kubectl(plane: &Plane, args: &str) {
    Output::of(plane.kubectl().args(args.split(' '))).success().unwrap();
}

/// A kubeconfig with all that it needs within it, for a new account that has only the rights which the manual lists.
pub fn kubeconfig(far: &Plane, account: &str) -> Value {
    far.apply(&format!(
        "{{apiVersion: v1, kind: ServiceAccount, metadata: {{namespace: {NAMESPACE}, name: {account}}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{namespace: {NAMESPACE}, name: {account}}}
rules: [{{apiGroups: [''], resources: [configmaps], verbs: [get, watch, create, update, delete]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{namespace: {NAMESPACE}, name: {account}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: {account}}}
subjects: [{{kind: ServiceAccount, namespace: {NAMESPACE}, name: {account}}}]"
    ));
    let user = format!("system:serviceaccount:{NAMESPACE}:{account}");
    eventually_eq("the role to take effect", || far.may(&user, "get", "configmaps", NAMESPACE).unwrap(), true);
    let mut file: Value = serde_yaml::from_slice(&fs::read(far.kubeconfig_for(NAMESPACE, account)).unwrap()).unwrap();
    let authority = BASE64_STANDARD.encode(fs::read(far.ca_file()).unwrap());
    file["clusters"][0]["cluster"] = json!({"server": far.url(), "certificate-authority-data": authority});
    file
}

fn out(plane: &Plane) -> Value {
    plane.get(Kind::ConfigMap, NAMESPACE, "out").unwrap_or_default()
}

fn put_out(plane: &Plane, annotations: &Value, text: &str) {
    let metadata = json!({"namespace": NAMESPACE, "name": "out", "annotations": annotations});
    plane.apply(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": text}}).to_string(),
    );
}

#[track_caller]
pub fn await_out(plane: &Plane, text: &str) {
    eventually_eq("the far value", || out(plane)["data"]["k"].clone(), json!(text));
}

fn remote_spec(secret: &str) -> Value {
    let (target, data) = (format!("{NAMESPACE}/out"), json!({"k": {"strategy": "Lines"}}));
    json!({"target": target, "kubeConfig": {"secretRef": {"name": secret}}, "data": data})
}

impl Fixture<'_> {
    pub(super) fn lead_to(&self, kubeconfig: &Value) {
        self.secret(&self.platform, "far", &json!({}), &json!({"value.yaml": kubeconfig.to_string()}));
    }

    pub(super) fn merge_abroad(&self) {
        self.grant_target();
        self.grant(ACCOUNT, &self.give("a", "a\n"), &["get"]);
        self.route("all", "k", "k");
        self.apply("MergeTarget", "auth", &remote_spec("far"));
    }
}

#[test]
fn a_target_in_a_cluster_that_goes_away_and_comes_back_is_merged_and_stalls_no_other() {
    let ((plane, controller), far) = (home(), empty_plane());
    let (fixture, first) = (Fixture::on(&plane), kubeconfig(&far, "first"));
    put_out(&far, &json!({}), "base\n");
    put_out(&plane, &json!({}), "namesake\n");
    let namesake = out(&plane);
    fixture.merge_abroad();
    fixture.await_not_ready("errorUpdating", "/far of spec.kubeConfig does not exist");
    fixture.lead_to(&first);
    await_out(&far, "base\na\n");
    fixture.await_ready();
    far.patch(Kind::ConfigMap, NAMESPACE, "out", json!({"data": {"k": "base\nother\n"}}));
    await_out(&far, "base\nother\na\n");

    // The one worker is free for a local target, while another cluster takes connections and never answers.
    let (silent, mut stuck) = (TcpListener::bind("127.0.0.1:0").unwrap(), first.clone());
    stuck["clusters"][0]["cluster"]["server"] = json!(format!("https://{}", silent.local_addr().unwrap()));
    fixture.secret(&fixture.platform, "silent", &json!({}), &json!({"value": stuck.to_string()}));
    (0..5).for_each(|index| fixture.apply("MergeTarget", &format!("stuck-{index}"), &remote_spec("silent")));
    let _connections: Vec<_> = silent.incoming().take(5).collect();
    far.stop_api_server();
    fixture.give("a", "a2\n");
    fixture.apply("MergeTarget", "near", &json!({"target": "out", "data": {"k": {"init": "near\n"}}}));
    fixture.await_value("near\n");
    fixture.await_not_ready("errorUpdating", "(in the target's cluster)");
    far.restart_api_server().unwrap();
    await_out(&far, "base\nother\na2\n");
    fixture.await_ready();

    fixture.lead_to(&kubeconfig(&far, "second"));
    kubectl(&far, "delete rolebinding first");
    fixture.give("a", "a3\n");
    await_out(&far, "base\nother\na3\n");
    fixture.remove(Kind::MergeTarget, "auth");
    await_out(&far, "base\nother\n");
    assert!(!out(&far)["metadata"]["annotations"].to_string().contains(annotation::PREFIX));
    assert_eq!(out(&plane), namesake);
    assert!(!controller.logs().contains(first["users"][0]["user"]["token"].as_str().unwrap()));
}

#[test]
fn a_secret_that_comes_to_name_another_cluster_releases_and_adopts_nothing() {
    let ((plane, _controller), far) = (home(), own_plane());
    let (fixture, there, here) = (Fixture::on(&plane), kubeconfig(&far, "far"), kubeconfig(&plane, "near"));
    fixture.lead_to(&there);
    fixture.merge_abroad();
    await_out(&far, "a\n");
    fixture.await_ready();

    // Another address of the same cluster is no other cluster.
    let mut renamed = there.clone();
    renamed["clusters"][0]["cluster"]["server"] = json!(far.url().replace("127.0.0.1", "localhost"));
    renamed["clusters"][0]["cluster"]["tls-server-name"] = json!("127.0.0.1");
    fixture.lead_to(&renamed);
    fixture.give("a", "a\nb\n");
    await_out(&far, "a\nb\n");
    fixture.await_ready();

    put_out(&plane, &json!({}), "a\nb\n");
    fixture.lead_to(&here);
    fixture.give("a", "c\n");
    fixture.await_not_ready("targetConflict", "no longer leads to the cluster");
    assert_eq!(out(&plane)["data"]["k"], "a\nb\n");
    put_out(&plane, &json!({annotation::MANAGED_BY: format!("{}/auth", fixture.platform)}), "a\nb\n");
    fixture.await_not_ready("targetConflict", "of the same name in another cluster");
    fixture.lead_to(&there);
    await_out(&far, "c\n");

    put_out(&plane, &json!({}), "c\n");
    let strangers = out(&plane);
    fixture.await_ready();
    fixture.lead_to(&here);
    fixture.remove(Kind::MergeTarget, "auth");
    fixture.await_event(&fixture.platform, "auth", "Retained");
    assert_eq!((out(&plane), &out(&far)["data"]["k"]), (strangers, &json!("c\n")));

    // A new MergeTarget of the same name could be another home's.
    fixture.lead_to(&there);
    fixture.merge_abroad();
    fixture.await_not_ready("targetConflict", "or to an earlier one");
    kubectl(&far, &format!("annotate configmap out {}-", annotation::MANAGED_BY));
    await_out(&far, "a\n");

    // A cluster that is gone for good keeps no MergeTarget.
    far.stop_api_server();
    fixture.remove(Kind::MergeTarget, "auth");
}

#[test]
fn a_kubeconfig_needs_the_flag_the_accounts_right_and_no_program() {
    let fixture = locked_down();
    fixture.merge_abroad();
    fixture.await_not_ready("invalidTarget", "--enable-remote-targets");

    let (plane, controller) = home();
    let (fixture, mut file) = (Fixture::on(&plane), kubeconfig(&plane, "near"));
    let ran = plane.folder().join(MARKER);
    file["users"][0]["user"] =
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [ran]}});
    fixture.lead_to(&file);
    fixture.apply("MergeTarget", "auth", &remote_spec("far"));
    fixture.await_not_ready("errorUpdating", r#"cmmc" cannot get resource "secrets""#);
    fixture.grant_target();
    fixture.await_not_ready("errorUpdating", "it runs a program");
    assert!(!ran.exists() && !format!("{}{}", fixture.status(), controller.logs()).contains(MARKER));
}

#[test]
fn the_plugin_reaches_the_target_through_a_context_and_says_what_it_cannot_see_without_one() {
    let ((plane, _controller), far) = (home(), own_plane());
    let fixture = Fixture::on(&plane);
    put_out(&far, &json!({}), "base\na\n");
    put_out(&plane, &json!({}), "namesake\na\n");
    let (namesake, both) = (out(&plane), plane.folder().join("far.kubeconfig"));
    fs::write(&both, fs::read_to_string(far.kubeconfig()).unwrap().replace(": local", ": far")).unwrap();
    fixture.lead_to(&kubeconfig(&far, "far"));
    fixture.merge_abroad();
    fixture.await_ready();
    let cmmc = |args: &str| {
        let mut plugin = plane.plugin();
        plugin.env("KUBECONFIG", std::env::join_paths([plane.kubeconfig(), &both]).unwrap());
        Output::of(plugin.args(["-n", &fixture.platform]).args(args.split(' ')))
    };
    for command in ["status auth", "sources auth", "blame auth", "diff", "history auth", "adopt auth --all"] {
        let blind = cmmc(command).to_string();
        assert!(blind.contains("--target-context") && !blind.contains("namesake"), "{command}\n{blind}");
    }
    let wrong = cmmc("adopt auth --all --target-context=local");
    assert!(wrong.code == 2 && wrong.stderr.contains("has no ConfigMap default/out that"), "{wrong}");

    cmmc("adopt auth --all --target-context=far").success().unwrap();
    fixture.give("a", "b\n");
    await_out(&far, "base\nb\n");
    let blame = cmmc("blame auth --target-context=far").success().unwrap();
    assert!(blame.contains(&fixture.scope.name("a/part")) && blame.contains("base"), "{blame}");
    fixture.await_ready();
    assert_eq!(cmmc("diff --target-context=far").code, 0);
    eventually_eq("the edit's revision", || cmmc("history auth --target-context=far").stdout.contains("a/part"), true);
    fixture.give("a", "c\n");
    await_out(&far, "base\nc\n");
    cmmc(&format!("undo auth --source={} --target-context=far", fixture.scope.name("a/part"))).success().unwrap();
    await_out(&far, "base\nb\n");
    assert_eq!(out(&plane), namesake);
}
