//! `spec.validator` with the shipped rights. A stand-in for the kubelet runs each Pod as a process.

use cmmc_e2e::{Controller, Image, Kind, Kubelet, Plane, PooledPlane, eventually, eventually_eq};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, install_components, metric, own_plane},
    telemetry::{VALIDATOR_METRICS, labels},
};

const NAMESPACE: &str = "cmmc-validators";
const FLAGS: [&str; 2] = ["--validator-namespace=cmmc-validators", "--validator-images=shell,missing"];
const INIT: &str = "global:\n  scrape_interval: 30s\nscrape_configs:\n";

fn installed(components: &[&str]) -> PooledPlane {
    let plane = own_plane();
    install_components(&plane, components);
    plane
}

fn kubelet(plane: &Plane) -> Kubelet {
    Kubelet::start(plane, NAMESPACE, &[("shell", Image::Programs("/bin".into()))])
}

/// It refuses a timeout that is longer than the interval, as promtool does in `cargo xtask pods`.
fn checker() -> Value {
    shell("! grep -q 60s k || { echo scrape timeout greater than scrape interval; exit 1; }")
}

fn shell(script: &str) -> Value {
    json!({"image": "shell", "command": ["sh", "-c", script]})
}

fn job(name: &str, timeout: u32) -> String {
    format!("- job_name: {name}\n  scrape_timeout: {timeout}s\n")
}

#[track_caller]
fn await_empty_namespace(plane: &Plane) {
    let left = || [Kind::Pod, Kind::Secret].map(|kind| plane.list(kind, NAMESPACE)).concat();
    eventually_eq("the validators' namespace to be empty", left, Vec::<Value>::new());
}

impl Fixture<'_> {
    fn merge_validated(&self, settings: &Value, validator: &Value) {
        self.route("all", "k", "k");
        self.apply("MergeTarget", "auth", &json!({"target": "out", "data": {"k": settings}, "validator": validator}));
    }

    fn give_job(&self, team: &str, timeout: u32) -> String {
        self.give(team, &format!("scrape_configs:\n{}", job(team, timeout)))
    }

    /// Returns all that it has printed, with its lines joined.
    fn plugin_says(&self, args: &[&str]) -> String {
        let output = self.plane.cmmc(args);
        format!("{} {}", output.stdout, output.stderr).split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_checker_refuses_one_of_seven_edits_and_only_the_owner_sees_why() {
    let plane = installed(&["validators"]);
    let kubelet = kubelet(&plane);
    let mut controller = Controller::builder(&plane).args(FLAGS).start().unwrap();
    let fixture = Fixture::on(&plane);
    let teams = ["a", "b", "c", "d", "e", "f", "g"];
    let value = |timeout: &dyn Fn(&str) -> u32| INIT.to_owned() + &teams.map(|team| job(team, timeout(team))).concat();
    let namespaces = teams.map(|team| fixture.give_job(team, 10));
    fixture.merge_validated(&json!({"strategy": "Yaml", "init": INIT.replace("scrape_configs:\n", "")}), &checker());
    fixture.await_value(&value(&|_| 10));
    fixture.await_ready();
    let versions = plane.versions(Kind::ConfigMap, &fixture.platform, "out");

    // Neither a restart nor a write that changes no data needs a run.
    await_empty_namespace(&plane);
    let runs = kubelet.pods().len();
    controller.restart().unwrap();
    fixture.amend(&json!({"targetMetadata": {"labels": {"a": "b"}}}));
    fixture.await_ready();
    assert_eq!(kubelet.pods().len(), runs);

    for team in teams {
        fixture.give_job(team, if team == "e" { 60 } else { 20 });
    }
    fixture.await_value(&value(&|team| if team == "e" { 10 } else { 20 }));
    let problem = fixture.await_problem("Validator");
    let cause = "scrape timeout greater than scrape interval";
    assert_eq!(problem["source"], format!("{}/part", namespaces[4]));
    assert!(problem["message"].as_str().unwrap().contains(cause), "{problem}");
    let note = fixture.await_note(&namespaces[4], "Stale");
    assert!(note["reason"] == "Validator" && !note.to_string().contains(cause), "{note}");
    fixture.await_ready();
    await_empty_namespace(&plane);
    assert!(versions.all().iter().all(|version| !version["data"].to_string().contains("60s")));
    let series = |result| {
        format!(r#"cmmc_validator_runs_total{{name="auth",namespace="{}",result="{result}"}}"#, fixture.platform)
    };
    assert!(metric(&controller, &series("failed")) >= Some(1.0) && metric(&controller, &series("passed")) >= Some(2.0));

    for (name, expected) in VALIDATOR_METRICS {
        assert_eq!(labels(&controller.metrics(), name).as_deref(), Some(*expected), "{name}");
    }

    let status = fixture.plugin_says(&["status", "auth", "-n", &fixture.platform]);
    assert!(status.contains("Degraded") && status.contains(cause), "{status}");
    let explained = fixture.plugin_says(&["explain", "part", "-n", &namespaces[4]]);
    assert!(explained.contains("Rejected") && explained.contains("Validator"), "{explained}");
    let diff = fixture.plugin_says(&["diff", "auth", "-n", &fixture.platform]);
    assert!(diff.contains("No change") && diff.contains("not checked by the validator"), "{diff}");
    let check = fixture.plugin_says(&["check", "--timeout=1s"]);
    assert!(check.contains("Validators") && check.contains(cause), "{check}");

    let mut sharing = checker();
    sharing["shareOutput"] = json!(true);
    fixture.amend(&json!({"validator": sharing}));
    eventually_eq(
        "the team to be told",
        || fixture.await_note(&namespaces[4], "Stale").to_string().contains(cause),
        true,
    );
    fixture.give_job("e", 20);
    fixture.await_value(&value(&|_| 20));
    fixture.await_note(&namespaces[4], "Merged");

    let pod = &kubelet.pods()[0]["spec"];
    assert_eq!([&pod["automountServiceAccountToken"], &pod["enableServiceLinks"]], [false, false]);
    assert_eq!(pod["volumes"].as_array().unwrap().len(), 2, "{pod}");
    assert!(!controller.metrics().contains(r#"code="403""#), "{}", controller.logs());
}

#[test]
fn a_validator_that_cannot_run_blames_nobody_and_leaves_nothing_behind() {
    let plane = installed(&["validators"]);
    let _kubelet = kubelet(&plane);
    let mut controller = Controller::builder(&plane).args(FLAGS).start().unwrap();
    let fixture = Fixture::on(&plane);
    let team = fixture.give("a", "first\n");
    fixture.merge_validated(&json!({"strategy": "Lines"}), &shell("true"));
    fixture.await_value("first\n");

    let cases = [
        (json!({"image": "other/tool"}), "--validator-images does not allow the image \"other/tool\""),
        (json!({"image": "missing:1"}), "ErrImagePull"),
        (json!({"image": "shell", "command": ["no-such-program"]}), "its command cannot start"),
        (shell("no-such-program"), "its command was not found"),
        (json!({"command": ["sleep", "600"], "timeout": "3s"}), "at its timeout of 3s"),
    ];
    for (validator, cause) in cases {
        fixture.amend(&json!({"validator": validator}));
        fixture.give("a", "second\n");
        fixture.await_not_ready("validatorUnavailable", cause);
        assert_eq!((fixture.value("k").unwrap().as_str(), &fixture.status()["problems"]), ("first\n", &Value::Null));
    }
    fixture.await_note(&team, "Pending");
    assert_eq!(metric(&controller, "cmmc_validator_unavailable"), Some(1.0));
    for args in [
        &["status", "auth", "-n", &fixture.platform][..],
        &["explain", "part", "-n", &team],
        &["check", "--timeout=1s"],
    ] {
        let said = fixture.plugin_says(args);
        assert!(said.contains("The validator gives no verdict"), "{said}");
    }

    // The Pod of a controller that was killed is deleted by the next one.
    fixture.amend(&json!({"validator": {"timeout": "5m"}}));
    fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "Unknown", "validating");
    eventually_eq("a Pod", || plane.list(Kind::Pod, NAMESPACE).len(), 1);
    controller.kill();
    fixture.amend(&json!({"validator": shell("if grep -q loud k; then yes \"$(printf '\\033[2J')\" | head -c 3000000; exit 1; fi")}));
    controller.restart().unwrap();
    fixture.await_value("second\n");
    await_empty_namespace(&plane);

    fixture.give("a", "loud\n");
    let message = fixture.await_problem("Validator")["message"].as_str().unwrap().to_owned();
    assert!(message.len() < 1200 && message.contains(r"\u{1b}[2J") && !message.contains(char::is_control), "{message}");

    // A release needs no validator.
    fixture.amend(&json!({"validator": {"image": "missing:1"}}));
    fixture.remove(Kind::MergeTarget, "auth");
    assert_eq!(fixture.target(), None);
    await_empty_namespace(&plane);
}

#[test]
fn nobody_sees_what_the_validator_of_a_secret_prints() {
    let plane = installed(&["impersonation", "secrets", "validators"]);
    let kubelet = kubelet(&plane);
    let controller = Controller::builder(&plane).args(FLAGS).args(["--enable-secrets"]).start().unwrap();
    let fixture = Fixture::on(&plane);
    let account = json!({"kind": "ServiceAccount", "namespace": fixture.platform, "name": "writer"});
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
        "metadata": {"namespace": fixture.platform, "name": "writer"}, "subjects": [account],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
    });
    plane.apply(&binding.to_string());
    fixture.give("a", "hunter2\n");
    fixture.give("b", "wrong\n");
    fixture.route("all", "k", "k");
    let mut validator = shell("cat k; ! grep -q wrong k && [ \"$(ls -A)\" = k ]");
    validator["shareOutput"] = json!(true);
    let data = json!({"k": {"strategy": "Lines"}});
    let spec = json!({"target": "out", "targetKind": "Secret", "serviceAccountName": "writer", "data": data, "validator": validator});
    fixture.apply("MergeTarget", "auth", &spec);

    let problem = fixture.await_problem("Validator");
    assert!(problem["message"].as_str().unwrap().contains("withheld"), "{problem}");
    eventually("the Secret", || {
        plane.get(Kind::Secret, &fixture.platform, "out").ok_or(anyhow::anyhow!("there is none"))
    });
    fixture.await_ready();
    assert!(kubelet.pods().iter().all(|pod| pod["spec"]["containers"][0]["terminationMessagePolicy"] == "File"));
    assert!(!format!("{}{}", fixture.status(), controller.logs()).contains("hunter2"));
}

#[test]
fn without_the_flags_changes_wait_and_ready_names_them() {
    let fixture = Fixture::shared();
    fixture.give("a", "a\n");
    fixture.merge_validated(&json!({}), &checker());
    fixture.await_not_ready("validatorUnavailable", "--validator-namespace and --validator-images");
    assert_eq!(fixture.target(), None);
    assert!(!fixture.plane.may(Controller::USER, "create", "pods", NAMESPACE).unwrap());
    fixture.amend(&json!({"validator": null}));
    fixture.await_value("a\n");
}
