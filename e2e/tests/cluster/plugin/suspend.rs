//! `suspend`, `resume` and `detach`.

use std::thread;

use cmmc_e2e::{Controller, Fate, Kind, Proxy, Request, eventually_eq};
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::Teams;
use crate::fixture::own_plane;

impl Teams<'_> {
    fn stored(&self, kind: Kind, name: &str) -> Value {
        self.scope.plane().get(kind, &self.scope.name("platform"), name).unwrap_or_default()
    }

    fn merged_list(&self) -> Value {
        self.stored(Kind::ConfigMap, "out")["data"]["list"].clone()
    }

    fn await_source_finalizer(&self) {
        let is_set = || self.stored(Kind::MergeSource, "teams")["metadata"]["finalizers"].is_array();
        eventually_eq("the MergeSource's finalizer", is_set, true);
    }
}

#[test]
fn a_suspended_target_stays_as_it_is_until_it_is_resumed() {
    let teams = Teams::merged();
    teams.add_reader();
    let mut told = teams.transcript(&[
        "suspend scope-platform/roles --as reader",
        "suspend roles -n scope-platform --timeout 30s",
        "suspend scope-platform/roles",
    ]);
    let managers = teams.stored(Kind::MergeTarget, "roles")["metadata"]["managedFields"].clone();
    let owns_it = |entry: &&Value| entry["fieldsV1"]["f:spec"]["f:suspend"].is_object();
    assert_eq!(managers.as_array().unwrap().iter().find(owns_it).unwrap()["manager"], "cmmc-plugin");

    teams.wait_for("Suspended");
    teams.give("team-a", "- new\n");
    assert_eq!(teams.output("status scope-platform/roles --wait --timeout 0").code, 1);
    assert_eq!(teams.merged_list(), "- a\n- b\n");

    told = told + "\n" + &teams.transcript(&["resume scope-platform/roles", "resume scope-platform/roles"]);
    assert_eq!(teams.output("status scope-platform/roles --wait").code, 0);
    assert_eq!(teams.merged_list(), "- new\n- b\n");
    assert_snapshot!(told);
}

#[test]
fn an_edit_after_suspend_is_not_merged_by_a_controller_whose_watch_is_behind() {
    let plane = own_plane();
    let (teams, proxy) = (Teams::apply(&plane), Proxy::start(&plane).unwrap());
    let controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).args(["--kube-api-timeout=3s"]);
    let controller = controller.start().unwrap();
    teams.wait_for("Ready");
    proxy.meet(Fate::Silence, |request| request.is_watch && request.path.ends_with("/mergetargets"));

    assert_eq!(teams.output("suspend scope-platform/roles --timeout 30s").stderr, "");
    teams.give("team-a", "- new\n");
    teams.wait_for("Suspended");
    assert_eq!(teams.merged_list(), "- a\n- b\n");

    drop(controller);
    teams.patch_spec(&json!({"suspend": false}));
    assert_snapshot!(teams.run("suspend scope-platform/roles --timeout 200ms"));
}

#[test]
fn a_suspension_that_is_undone_or_cannot_be_read_back_gets_a_warning_and_a_failed_read_stops_detach() {
    let plane = own_plane();
    let teams = Teams::apply(&plane);
    let assert_warns = |flags: &str| {
        let output = teams.output(&format!("suspend scope-platform/roles {flags}"));
        assert!(output.code == 0 && output.stderr.contains("it may still write the target"), "{output}");
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            eventually_eq(
                "the suspension",
                || teams.stored(Kind::MergeTarget, "roles")["spec"]["suspend"].clone(),
                true,
            );
            teams.patch_spec(&json!({"suspend": false}));
            let seen = json!({"status": {"observedGeneration": 3}});
            plane.patch_status(Kind::MergeTarget, &teams.scope.name("platform"), "roles", seen);
        });
        assert_warns("--timeout 2s");
    });

    // The plugin sends no credentials to the proxy, which speaks plain HTTP.
    teams.apply_text(
        "apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: scope-platform, name: anonymous}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cmmc-manager-role}
subjects: [{kind: User, name: 'system:anonymous'}]",
    );
    let proxy = Proxy::start(&plane).unwrap();
    let by_proxy = format!("--kubeconfig {}", proxy.kubeconfig().display());
    eventually_eq("the role", || teams.output(&format!("resume scope-platform/roles {by_proxy}")).code, 0);
    let fail_reads_after_a_write = || {
        let mut is_patched = false;
        move |request: &Request| {
            let fails = is_patched && request.path.ends_with("/roles");
            is_patched |= request.is_write();
            if fails { Fate::Answer(500) } else { Fate::Pass }
        }
    };
    proxy.set_rule(fail_reads_after_a_write());
    assert_warns(&format!("--timeout 2s {by_proxy}"));

    proxy.once(Fate::Answer(400), Request::is_write);
    let output = teams.output(&format!("resume scope-platform/roles {by_proxy}"));
    assert!(output.code == 2 && output.stderr.contains("a policy may refuse this"), "{output}");

    // `detach` cannot go on with a warning: a controller may have seen the suspension or not.
    let finalizers = json!([cmmc_shared::api::finalizer::MERGE_SOURCE]);
    let platform = teams.scope.name("platform");
    plane.patch(Kind::MergeSource, &platform, "teams", json!({"metadata": {"finalizers": finalizers}}));
    proxy.set_rule(fail_reads_after_a_write());
    let output = teams.output(&format!("detach scope-platform/roles --timeout 200ms {by_proxy}"));
    assert!(output.code == 2 && output.stderr.contains("answered 500"), "{output}");
    assert_eq!(teams.stored(Kind::MergeSource, "teams")["metadata"]["finalizers"], finalizers);
}

#[test]
fn detached_resources_go_at_once_and_the_data_stays() {
    let teams = Teams::merged();
    teams.await_source_finalizer();
    assert_snapshot!(teams.run("detach scope-platform/roles --timeout 30s"));
    for (kind, name) in [(Kind::MergeSource, "teams"), (Kind::MergeTarget, "roles")] {
        teams.scope.plane().delete(kind, &teams.scope.name("platform"), name);
        assert_eq!(teams.stored(kind, name), Value::Null);
    }
    assert_eq!(teams.merged_list(), "- a\n- b\n");
}

#[test]
fn with_no_controller_detach_ends_a_deletion_and_keeps_the_finalizers_of_others() {
    let plane = own_plane();
    let (teams, controller) = (Teams::apply(&plane), Controller::start(&plane).unwrap());
    teams.wait_for("Ready");
    teams.await_source_finalizer();
    drop(controller);
    let platform = teams.scope.name("platform");
    let finalizers = [cmmc_shared::api::finalizer::MERGE_SOURCE, "example.com/other"];
    plane.patch(Kind::MergeSource, &platform, "teams", json!({"metadata": {"finalizers": finalizers}}));
    plane.delete(Kind::MergeTarget, &platform, "roles");

    assert_snapshot!(teams.run("detach scope-platform/roles --timeout 200ms"));
    assert_eq!(teams.stored(Kind::MergeTarget, "roles"), Value::Null);
    assert_eq!(teams.stored(Kind::MergeSource, "teams")["metadata"]["finalizers"], json!(["example.com/other"]));
    assert_eq!(teams.merged_list(), "- a\n- b\n");
}

#[test]
fn nothing_is_detached_under_crds_that_drop_the_suspension() {
    let plane = own_plane();
    let teams = Teams::apply(&plane);
    let mut crd = plane.get(Kind::CustomResourceDefinition, "", "mergetargets.config.cmmc.k8s.cash.app").unwrap();
    let fields = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties").unwrap();
    fields.as_object_mut().unwrap().remove("suspend");
    crd["metadata"]["resourceVersion"].take();
    plane.replace(&crd);
    eventually_eq("the CRD to take effect", || teams.output("suspend scope-platform/roles --timeout 0").code, 2);
    assert_snapshot!(teams.run("detach scope-platform/roles"));
}
