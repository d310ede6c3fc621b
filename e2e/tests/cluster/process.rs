//! The controller as a process: its flags, logs, servers, rights and deadlines.

use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use cmmc_e2e::{Binaries, Controller, Fate, Kind, Output, Plane, Port, Proxy, eventually_eq};
use cmmc_shared::api::{CRD_REVISION, GROUP, LEASE, annotation};
use serde_json::{Value, json};

use crate::fixture::{Fixture, await_resyncs, empty_plane, own_plane};

#[track_caller]
fn await_log(controller: &Controller, text: &str) {
    eventually_eq(&format!("the log to say {text:?}"), || controller.logs().contains(text), true);
}

fn annotations(plane: &Plane, namespace: &str, name: &str) -> Value {
    plane.get(Kind::ConfigMap, namespace, name).unwrap()["metadata"]["annotations"].clone()
}

/// Runs a controller that must refuse to start, with no cluster in its environment. Returns its code and only line.
#[track_caller]
fn refusal(home: &Path, args: &[&str], variables: &[(&str, &str)]) -> (i32, String) {
    let mut command = Command::new(&Binaries::build().unwrap().controller);
    command.env_clear().env("HOME", home).envs(variables.iter().copied()).current_dir(home);
    let output = Output::of(command.args(["--metrics-bind-address=0", "--health-probe-bind-address=0"]).args(args));
    assert_eq!((output.stdout.as_str(), output.stderr.lines().count()), ("", 1), "{output}");
    (output.code, output.stderr)
}

#[test]
fn a_wrong_flag_or_variable_gets_one_line_that_names_it() {
    let home = tempfile::tempdir().unwrap();
    let flags = [
        ("--leader-elct", "--leader-elct"),
        ("-zap-encoder=xml", "--zap-encoder"),
        ("--kube-api-timeout=30", "--kube-api-timeout"),
        ("--kubeconfig", "--kubeconfig"),
        ("--namespaces=Team_A", "--namespaces"),
        ("--leader-election-lease-duration=5s", "--leader-election-lease-duration"),
    ];
    for (flag, named) in flags {
        let (code, line) = refusal(home.path(), &[flag], &[]);
        assert!(code == 2 && line.contains(named), "{flag}: {code}, {line}");
    }
    let (code, line) = refusal(home.path(), &[], &[("CMMC_RESYNC_INTERVAL", "often")]);
    assert!(code == 2 && line.contains("often") && line.contains("--resync-interval"), "{code}, {line}");
}

#[test]
fn a_kubeconfig_or_a_port_that_cannot_be_used_gets_one_line_that_says_why() {
    let home = tempfile::tempdir().unwrap();
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = taken.local_addr().unwrap();
    let usable = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{address}")}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    fs::write(home.path().join("usable"), usable.to_string()).unwrap();
    fs::write(home.path().join("broken"), "users: hunter2").unwrap();
    fs::write(home.path().join("empty"), "").unwrap();

    let on_loopback = format!("--metrics-bind-address={address}");
    let everywhere = format!("--health-probe-bind-address=:{}", address.port());
    let cases: [(&[&str], &str); 7] = [
        (&[], "no cluster is configured"),
        (&["--kubeconfig="], "no cluster is configured"),
        (&["--kubeconfig=absent"], "cannot read kubeconfig absent"),
        (&["--kubeconfig=broken"], "broken is not a valid kubeconfig"),
        (&["--kubeconfig=empty"], "cannot use kubeconfig empty"),
        (&["--kubeconfig=usable", &on_loopback], "--metrics-bind-address: cannot listen"),
        (&["--kubeconfig=usable", &everywhere], "--health-probe-bind-address: cannot listen"),
    ];
    for (args, cause) in cases {
        let (code, line) = refusal(home.path(), args, &[]);
        assert!(code == 1 && line.contains(cause) && !line.contains("hunter2"), "{args:?}: {code}, {line}");
    }
}

#[test]
fn the_go_manuals_arguments_work_beside_our_variables() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    let team = fixture.give("a", "- 1\n");
    fixture.merge(&json!({}));

    let port = Port::reserve().unwrap();
    let mut controller = Controller::builder(&plane)
        .args(["--leader-select", "--merge-target-max-concurrent-reconciles", "1"])
        .args(["--merge-source-max-concurrent-reconciles", "2"])
        .args(["-metrics-bind-address", &format!(":{}", port.number())])
        .env("CMMC_LEADER_ELECTION_NAMESPACE", Controller::NAMESPACE)
        .env("CMMC_ANNOTATE_SOURCES", "false")
        .env("CMMC_RESYNC_INTERVAL", "")
        // The flag wins.
        .env("CMMC_LEADER_ELECT", "false")
        .start()
        .unwrap();
    fixture.await_value("- 1\n");
    fixture.await_condition(Kind::MergeSource, "all", "Ready", "True", "outputAccumulated");
    assert!(plane.get(Kind::Lease, Controller::NAMESPACE, LEASE).is_some());
    TcpStream::connect((Ipv4Addr::LOCALHOST, port.number())).unwrap();
    let has_ipv6 = TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).is_ok();
    assert_eq!(TcpStream::connect((Ipv6Addr::LOCALHOST, port.number())).is_ok(), has_ipv6);
    assert_eq!(controller.terminate().unwrap().code(), Some(0));
    assert_eq!(annotations(&plane, &team, "part"), Value::Null);
    for line in controller.logs().lines() {
        let columns: Vec<_> = line.split('\t').collect();
        assert!(columns[0].ends_with('Z') && ["INFO", "WARN"].contains(&columns[1]), "{line}");
    }

    fixture.give("a", "- 2\n");
    let mut controller = Controller::builder(&plane)
        .args(["--metrics-bind-address=0", "--health-probe-bind-address", "0", "--zap-devel=false"])
        .env("CMMC_ZAP_LOG_LEVEL", "debug")
        .env("CMMC_ZAP_TIME_ENCODING", "epoch")
        .spawn()
        .unwrap();
    fixture.await_note(&team, "Merged");
    assert!(controller.get("/healthz").is_err());
    assert_eq!(controller.terminate().unwrap().code(), Some(0));
    let lines: Vec<Value> = controller.logs().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["ts"].is_f64() && line["level"].is_string()), "{lines:?}");
    let write = lines.iter().find(|line| line["msg"] == "wrote the target").unwrap();
    assert_eq!(write["mergeTarget"], format!("{}/auth", fixture.platform));
}

/// Gives the ServiceAccount `default/narrow` the controller's rights within one namespace.
fn grant(plane: &Plane, namespace: &str) {
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
        "metadata": {"namespace": namespace, "name": "narrow"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cmmc-manager-role"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "narrow"}],
    });
    plane.apply(&binding.to_string());
}

#[test]
fn named_namespaces_need_only_rights_in_them_and_a_missing_one_is_named() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    let team = fixture.give("a", "- a\n");
    fixture.give("b", "- unwatched\n");
    fixture.merge(&json!({}));
    plane.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: narrow}}");
    grant(&plane, &fixture.platform);

    let mut controller = Controller::builder(&plane)
        .kubeconfig(plane.kubeconfig_for("default", "narrow"))
        .args([format!("--namespaces={},{team}", fixture.platform)])
        .spawn()
        .unwrap();
    await_log(
        &controller,
        &format!(r#"cannot list resource \"configmaps\" in API group \"\" in the namespace \"{team}\""#),
    );
    let readiness = controller.get("/readyz").unwrap();
    assert!(readiness.status == 500 && readiness.body.contains("a permission is missing"), "{readiness:?}");
    assert_eq!(controller.get("/healthz").unwrap().status, 200);
    assert_eq!(plane.writes("default:narrow"), []);

    grant(&plane, &team);
    controller.wait_until_ready().unwrap();
    fixture.await_value("- a\n");
    fixture.await_note(&team, "Merged");
    assert!(!controller.logs().contains("cluster scope"), "{}", controller.logs());

    // It cannot read the labels of namespaces, and must not take that for a selector that matches nothing.
    plane.patch(Kind::MergeSource, &fixture.platform, "all", json!({"spec": {"namespaceSelector": {"tenant": "yes"}}}));
    let held = fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "Unknown", "partialUpdate");
    assert!(held["message"].as_str().unwrap().contains("labels"), "{held}");
    assert_eq!(fixture.value("k").unwrap(), "- a\n");
}

#[test]
fn crds_are_created_and_upgraded_but_never_downgraded() {
    let plane = empty_plane();
    let name = format!("mergetargets.{GROUP}");
    let crd = || plane.get(Kind::CustomResourceDefinition, "", &name).unwrap();
    let as_admin = || Controller::builder(&plane).kubeconfig(plane.kubeconfig());

    let mut waiting = as_admin().args(["--skip-crd-creation"]).spawn().unwrap();
    await_log(&waiting, "install the CRDs");
    assert_eq!(waiting.get("/readyz").unwrap().status, 500);
    assert_eq!(plane.list(Kind::CustomResourceDefinition, ""), [] as [Value; 0]);
    assert_eq!(waiting.terminate().unwrap().code(), Some(0));

    let mut controller = as_admin().start().unwrap();
    let ours = crd()["spec"].clone();
    assert_eq!(crd()["metadata"]["annotations"][annotation::CRD_REVISION], CRD_REVISION.to_string());

    let mut start_with_revision = |revision: Value, status_field: &str| {
        let status = json!({"type": "object", "properties": {status_field: {"type": "integer"}}});
        let schema = json!({"type": "object", "properties": {"status": status}});
        let versions = json!([{
            "name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema},
        }]);
        let metadata = json!({"annotations": {annotation::CRD_REVISION: revision, "owner": "someone"}});
        plane.patch(
            Kind::CustomResourceDefinition,
            "",
            &name,
            json!({"metadata": metadata, "spec": {"versions": versions}}),
        );
        controller.restart().unwrap();
        assert_eq!(crd()["metadata"]["annotations"]["owner"], "someone");
        crd()["spec"].clone()
    };
    assert_eq!(start_with_revision(Value::Null, "observedGeneration"), ours);
    // As after a rollback that applied the Go controller's schema over a CRD that we had created.
    assert_eq!(start_with_revision(json!(CRD_REVISION.to_string()), "other"), ours);
    assert_ne!(start_with_revision(json!((CRD_REVISION + 1).to_string()), "observedGeneration"), ours);
}

#[test]
fn merging_goes_on_after_a_hung_request_a_lost_reply_a_silent_watch_and_a_partition() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    let proxy = Proxy::start(&plane).unwrap();
    let controller =
        Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).args(["--kube-api-timeout=3s"]).start().unwrap();
    fixture.give("a", "- first\n");
    fixture.merge(&json!({}));
    fixture.await_value("- first\n");
    let versions = plane.versions(Kind::ConfigMap, &fixture.platform, "out");
    let flow = |word: &str| {
        fixture.give("a", &format!("- {word}\n"));
        fixture.await_value(&format!("- {word}\n"));
    };

    for (fate, word) in [(Fate::Hang, "hung"), (Fate::LoseReply, "lost"), (Fate::Answer(500), "failed")] {
        proxy.once(fate, |request| request.is_write() && request.path.ends_with("/configmaps/out"));
        flow(word);
        proxy.await_fate(fate);
    }
    await_log(&controller, "no answer within 3s");

    proxy.meet(Fate::Silence, |request| request.is_watch && request.path.ends_with("/configmaps"));
    flow("silent");
    await_log(&controller, "the watch went silent");

    let seen = proxy.requests().len();
    proxy.partition();
    fixture.give("a", "- healed\n");
    eventually_eq("a request into the partition", || proxy.requests().len() > seen, true);
    assert_eq!(controller.get("/healthz").unwrap().status, 200);
    proxy.heal();
    fixture.await_value("- healed\n");
    fixture.await_ready();

    let values: Vec<_> = versions.all().iter().map(|version| version["data"]["k"].clone()).collect();
    assert_eq!(values, ["first", "hung", "lost", "failed", "silent", "healed"].map(|word| format!("- {word}\n")));
}

#[test]
fn a_resync_sweeps_a_stale_annotation_that_could_not_be_removed_before() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    fixture.merge(&json!({}));
    fixture.config_map(&fixture.platform, "former", &json!({}), &json!({}));
    let stale = json!({annotation::WATCHED_BY: "gone/gone", "owner": "someone"});
    plane.patch(Kind::ConfigMap, &fixture.platform, "former", json!({"metadata": {"annotations": stale}}));

    let proxy = Proxy::start(&plane).unwrap();
    proxy.set_rule(|it| if it.is_write() && it.path.ends_with("/former") { Fate::Answer(403) } else { Fate::Pass });
    let controller =
        Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).args(["--resync-interval=500ms"]).start().unwrap();
    await_log(&controller, "cannot annotate a source");
    await_resyncs(&controller);
    assert_eq!(annotations(&plane, &fixture.platform, "former"), stale);

    proxy.set_rule(|_| Fate::Pass);
    eventually_eq("the sweep", || annotations(&plane, &fixture.platform, "former"), json!({"owner": "someone"}));
}
