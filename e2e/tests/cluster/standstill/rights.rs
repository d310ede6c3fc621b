//! A right that is missing for a while, as when a role is replaced. No resync comes to the rescue.

use cmmc_e2e::{Controller, Kind, eventually_eq};
use cmmc_shared::api::GROUP;
use serde_json::json;

use super::{PLANE, controller_for, values};
use crate::fixture::{Fixture, own_plane};

const CONTROLLER: &str = "controller";
const ALL: &[&str] = &["get", "list", "watch", "create", "update", "patch", "delete"];
/// A watch keeps its right until it is renewed, and this is how long one lasts.
const SHORT_WATCHES: &str = "--kube-api-timeout=3s";

impl Fixture<'_> {
    /// Gives an account of the fixture these verbs on the ConfigMaps of a namespace, and all else that cmmc needs.
    fn set_role(&self, account: &str, namespace: &str, verbs: &[&str]) {
        let rules = json!([
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs},
            {"apiGroups": [""], "resources": ["events", "serviceaccounts"], "verbs": ["*"]},
            {"apiGroups": [GROUP], "resources": ["*"], "verbs": ["*"]},
        ]);
        self.plane.apply(&format!(
            "apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{namespace: {namespace}, name: {account}}}
rules: {rules}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{namespace: {namespace}, name: {account}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: {account}}}
subjects: [{{kind: ServiceAccount, namespace: {}, name: {account}}}]",
            self.platform
        ));
    }

    /// Takes these verbs from an account, gives it all others, and waits until the API server goes by that.
    fn deny(&self, account: &str, namespace: &str, denied: &[&str]) {
        let verbs: Vec<_> = ALL.iter().copied().filter(|verb| !denied.contains(verb)).collect();
        self.set_role(account, namespace, &verbs);
        let user = format!("system:serviceaccount:{}:{account}", self.platform);
        let may = || self.plane.may(&user, denied.first().unwrap_or(&"get"), "configmaps", namespace).unwrap();
        eventually_eq("the right to change", may, denied.is_empty());
    }

    /// A controller that has nothing but a Role in each of these namespaces.
    fn controller_with_roles(&self, namespaces: &[&str], flags: &[&str]) -> Controller {
        let metadata = json!({"namespace": self.platform, "name": CONTROLLER});
        self.plane.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}).to_string());
        for namespace in namespaces {
            self.set_role(CONTROLLER, namespace, ALL);
        }
        let kubeconfig = self.plane.kubeconfig_for(&self.platform, CONTROLLER);
        controller_for(namespaces).kubeconfig(kubeconfig).args(flags).start().unwrap()
    }
}

#[test]
fn a_source_that_its_account_may_not_read_keeps_its_entries_and_is_tried_again() {
    let fixture = Fixture::on(&PLANE);
    let team = fixture.give("a", "- a\n");
    fixture.deny("reader", &team, &[]);
    fixture.merge(&json!({"strategy": "Yaml", "onInvalid": "Drop"}));
    PLANE.patch(Kind::MergeSource, &fixture.platform, "all", json!({"spec": {"serviceAccountName": "reader"}}));
    let _controller = fixture.controller_with_roles(&[&fixture.platform, &team], &[]);
    fixture.await_value("- a\n");
    let versions = PLANE.versions(Kind::ConfigMap, &fixture.platform, "out");

    fixture.deny("reader", &team, &["get"]);
    fixture.give("a", "- a2\n");
    fixture.await_problem("Forbidden");
    assert_eq!(values(&versions), ["- a\n"]);

    fixture.deny("reader", &team, &[]);
    fixture.await_value("- a2\n");
    assert_eq!(values(&versions), ["- a\n", "- a2\n"]);
}

#[test]
fn a_source_that_the_controller_may_not_read_holds_its_key_and_is_tried_again() {
    let fixture = Fixture::on(&PLANE);
    let team = fixture.give("a", "- a\n");
    fixture.merge(&json!({"strategy": "Yaml", "onInvalid": "Drop"}));
    let _controller = fixture.controller_with_roles(&[&fixture.platform, &team], &[]);
    fixture.await_value("- a\n");
    fixture.await_ready();
    let versions = PLANE.versions(Kind::ConfigMap, &fixture.platform, "out");

    fixture.deny(CONTROLLER, &team, &["get"]);
    fixture.give("a", "- a2\n");
    fixture.await_unready(&["cannot get"]);
    assert_eq!(values(&versions), ["- a\n"]);

    fixture.deny(CONTROLLER, &team, &[]);
    fixture.await_value("- a2\n");
    fixture.await_ready();
    assert_eq!(values(&versions), ["- a\n", "- a2\n"]);
}

#[test]
fn a_release_that_is_refused_is_tried_again_before_the_finalizer_goes() {
    let fixture = Fixture::on(&PLANE);
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "base\n"}));
    let team = fixture.give("a", "a\n");
    fixture.merge(&json!({}));
    let _controller = fixture.controller_with_roles(&[&fixture.platform, &team], &[]);
    fixture.await_value("base\na\n");

    fixture.deny(CONTROLLER, &fixture.platform, &["update"]);
    PLANE.delete(Kind::MergeTarget, &fixture.platform, "auth");
    fixture.await_unready(&["cannot update"]);

    fixture.deny(CONTROLLER, &fixture.platform, &[]);
    eventually_eq("the finalizer to go", || PLANE.get(Kind::MergeTarget, &fixture.platform, "auth"), None);
    assert_eq!(fixture.value("k").unwrap(), "base\n");
}

#[test]
fn a_lost_role_stops_only_the_sources_in_its_namespace_and_only_their_targets_say_so() {
    let (waiting, other) = (Fixture::on(&PLANE), Fixture::on(&PLANE));
    let (lost, kept) = (waiting.give("a", "a\n"), other.give("b", "b\n"));
    waiting.merge(&json!({}));
    other.merge(&json!({}));
    let namespaces = [&*waiting.platform, &lost, &other.platform, &kept];
    let mut controller = waiting.controller_with_roles(&namespaces, &[SHORT_WATCHES]);
    waiting.await_value("a\n");
    waiting.await_ready();
    let versions = PLANE.versions(Kind::ConfigMap, &waiting.platform, "out");

    PLANE.delete(Kind::Role, &lost, CONTROLLER);
    let has_noticed = || {
        assert_eq!(controller.get("/readyz").unwrap().body.trim(), "ok");
        waiting.status()["conditions"].to_string().contains(&lost)
    };
    eventually_eq("the loss to be noticed", has_noticed, true);
    waiting.await_unready(&[&lost]);
    waiting.await_condition(Kind::MergeSource, "all", "Ready", "False", "errorReading");
    let is_unharmed = |text: &str| {
        other.give("b", text);
        other.await_value(text);
        other.await_ready();
        other.await_condition(Kind::MergeSource, "all", "Ready", "True", "outputAccumulated");
    };
    is_unharmed("b2\n");
    controller.restart().unwrap();
    is_unharmed("b3\n");
    waiting.await_unready(&[&lost]);

    waiting.give("a", "a2\n");
    waiting.set_role(CONTROLLER, &lost, ALL);
    waiting.await_value("a2\n");
    waiting.await_ready();
    other.await_ready();
    assert_eq!(values(&versions), ["a\n", "a2\n"]);
}

#[test]
fn a_new_selector_drops_no_source_whose_new_label_cannot_be_seen() {
    let fixture = Fixture::on(&PLANE);
    let lost = fixture.give("a", "a\n");
    fixture.merge(&json!({}));
    let _controller = fixture.controller_with_roles(&[&fixture.platform, &lost], &[SHORT_WATCHES]);
    fixture.await_value("a\n");
    fixture.await_ready();
    let versions = PLANE.versions(Kind::ConfigMap, &fixture.platform, "out");

    PLANE.delete(Kind::Role, &lost, CONTROLLER);
    fixture.await_unready(&[&lost]);
    PLANE.patch(Kind::ConfigMap, &lost, "part", json!({"metadata": {"labels": {"moved": "yes"}}}));
    PLANE.patch(Kind::MergeSource, &fixture.platform, "all", json!({"spec": {"selector": {"moved": "yes"}}}));
    fixture.await_unready(&["cannot plan", &lost]);
    fixture.set_role(CONTROLLER, &lost, ALL);
    fixture.await_ready();
    assert_eq!(values(&versions), ["a\n"]);
}

#[test]
fn a_watch_of_the_whole_cluster_that_is_refused_shows_in_ready() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    fixture.give("a", "a\n");
    fixture.merge(&json!({}));
    let _controller = Controller::builder(&plane).args([SHORT_WATCHES]).start().unwrap();
    fixture.await_ready();
    let versions = plane.versions(Kind::ConfigMap, &fixture.platform, "out");

    let set_rules = |rules| plane.patch(Kind::ClusterRole, "", "cmmc-manager-role", json!({"rules": rules}));
    let rules = plane.get(Kind::ClusterRole, "", "cmmc-manager-role").unwrap()["rules"].take();
    set_rules(json!([
        {"apiGroups": [""], "resources": ["namespaces", "events"], "verbs": ["*"]},
        {"apiGroups": [GROUP], "resources": ["*"], "verbs": ["*"]},
    ]));
    fixture.await_unready(&["configmaps"]);

    fixture.give("a", "a2\n");
    set_rules(rules);
    fixture.await_value("a2\n");
    fixture.await_ready();
    assert_eq!(values(&versions), ["a\n", "a2\n"]);
}
