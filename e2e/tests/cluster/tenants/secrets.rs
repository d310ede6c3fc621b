//! Secrets as sources and targets. Every one of them has a marker, which must show nowhere else.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_e2e::{Controller, Fate, Kind, Output, Proxy, eventually_eq};
use cmmc_shared::api::{SALT_KEY, annotation};
use serde_json::{Value, json};

use super::{ACCOUNT, CONTROLLER, locked_down};
use crate::fixture::Fixture;

pub const MARKER: &str = "hunter2marker";

impl Fixture<'_> {
    pub(super) fn secret(&self, namespace: &str, name: &str, labels: &Value, data: &Value) {
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
        self.plane.apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}).to_string(),
        );
    }

    /// Gives `text` as the key `k` of a team's Secret `part`, which the default account may read.
    fn give_secret(&self, team: &str, text: &str) -> String {
        let namespace = self.scope.namespace(team);
        self.grant(ACCOUNT, &namespace, &["get"]);
        self.secret(&namespace, "part", &self.labels(), &json!({"k": text}));
        namespace
    }

    fn merge_secrets(&self, key: &str, settings: &Value, more: &Value) {
        self.grant_target();
        let mut spec = json!({"target": "out", "targetKind": "Secret", "data": {key: settings}});
        spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.apply("MergeTarget", "auth", &spec);
        let source = json!({"selector": self.labels(), "source": {"kind": "Secret", "data": "k"}, "target": {"name": "auth", "data": key}});
        self.apply("MergeSource", "all", &source);
    }

    pub(super) fn secret_value(&self, key: &str) -> Option<String> {
        let secret = self.plane.get(Kind::Secret, &self.platform, "out")?;
        String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok()
    }

    #[track_caller]
    pub(super) fn await_secret_value(&self, text: &str) {
        eventually_eq("the merged Secret", || self.secret_value("k"), Some(text.to_owned()));
    }

    /// Searches statuses, Events, annotations, ConfigMaps, logs, metrics and the plugin's output.
    #[track_caller]
    pub(super) fn assert_nothing_is_told(&self) {
        let mut told = vec![CONTROLLER.logs(), CONTROLLER.metrics()];
        for kind in [Kind::MergeTarget, Kind::MergeSource, Kind::MergeRevision, Kind::Event, Kind::ConfigMap] {
            told.push(json!(self.plane.list(kind, "")).to_string());
        }
        told.extend(
            self.plane.list(Kind::Secret, "").iter().map(|secret| secret["metadata"]["annotations"].to_string()),
        );
        let (name, team) = (format!("{}/auth", self.platform), self.scope.name("a"));
        let commands: [&[&str]; 6] = [
            &["history", &name],
            &["status", &name],
            &["sources", &name],
            &["blame", &name],
            &["diff", "-n", &self.platform],
            &["explain", "secret/part", "-n", &team],
        ];
        for command in commands {
            for output in [&[][..], &["-o", "json"]].map(|format| self.plane.cmmc(&[command, format].concat())) {
                assert!(output.code < 2 || output.stderr.contains("does not exist"), "{command:?}\n{output}");
                told.push(output.to_string());
            }
        }
        // Base64 spells the marker in one of three ways, by where it starts.
        let encoded = (0..3).map(|skip| BASE64_STANDARD.encode(&MARKER.as_bytes()[skip..skip + 9]));
        for marker in encoded.chain([MARKER.to_owned()]) {
            let leak = told
                .iter()
                .flat_map(|text| text.lines())
                .find_map(|line| Some(&line[line.find(&marker)?.saturating_sub(300)..]));
            assert_eq!(leak.map(|leak| leak.chars().take(400).collect::<String>()), None);
        }
    }
}

#[test]
fn secrets_merge_beside_a_base_and_no_problem_tells_their_content() {
    let fixture = locked_down();
    let base = format!("base: {MARKER}\n");
    fixture.secret(&fixture.platform, "out", &json!({}), &json!({"k": base}));
    let team = fixture.give_secret("a", &format!("a: {MARKER}\n"));
    fixture.give_secret("b", &format!("{MARKER}: b\n"));
    let settings = json!({
        "strategy": "Yaml", "jsonSchema": "additionalProperties: {maxLength: 20}",
        "fragment": {"rules": [{"rule": "!has(self.pick) || self[self.pick] == 1"}]},
    });
    fixture.merge_secrets("k", &settings, &json!({}));
    let merged = format!("{base}a: {MARKER}\n{MARKER}: b\n");
    fixture.await_secret_value(&merged);
    let revisions = || json!(fixture.plane.list(Kind::MergeRevision, &fixture.platform)).to_string();
    eventually_eq("a revision that names the source", || revisions().contains(&format!("{team}/part")), true);
    let pin = json!({"spec": {"pins": [{"source": format!("{team}/part"), "key": "k", "text": "a: 1"}]}}).to_string();
    let mut patch = fixture.plane.kubectl();
    patch.args(["patch", "mergetarget", "auth", "-n", &fixture.platform, "--type=merge", "-p", &pin]);
    let refusal = Output::of(&mut patch);
    assert!(refusal.code != 0 && refusal.stderr.contains("Secret"), "{refusal}");

    let faults = [
        ("Syntax", format!("{MARKER}1: 1\n{MARKER}1: 2\n"), "line 2: "),
        ("Schema", format!("x: 1\na: {MARKER}{MARKER}\n"), "line 2: "),
        ("Rule", format!("pick: {MARKER}\n"), ""),
        ("Conflict", format!("{MARKER}: a\n"), "line 1: "),
    ];
    for (reason, text, line) in faults {
        fixture.secret(&team, "part", &fixture.labels(), &json!({"k": text}));
        assert_eq!(
            fixture.await_problem(reason)["message"],
            format!("{line}details are withheld, because the content is secret")
        );
        fixture.await_event(&team, "part", reason);
        fixture.assert_nothing_is_told();
    }
    assert_eq!(fixture.secret_value("k").unwrap(), merged);

    fixture.secret(&fixture.platform, "out", &json!({}), &json!({"k": format!("{MARKER}: 1\n{MARKER}: 2\n")}));
    fixture.await_problem("Unreadable");
    fixture.assert_nothing_is_told();
    fixture.secret(&fixture.platform, "out", &json!({}), &json!({"k": merged}));
    fixture.remove(Kind::MergeTarget, "auth");
    assert_eq!(fixture.secret_value("k").unwrap(), base);
}

#[test]
fn pull_secrets_merge_into_a_typed_secret_and_a_refusal_quotes_nothing() {
    let fixture = locked_down();
    let auths = |host: &str| json!({"auths": {host: {"auth": MARKER}}});
    fixture.give_secret("a", &auths("a.example").to_string());
    fixture.give_secret("b", &auths("b.example").to_string());
    let settings = json!({"strategy": "Json", "paths": [{"path": "/auths/*", "atomic": true}]});
    fixture.merge_secrets(".dockerconfigjson", &settings, &json!({"secretType": "kubernetes.io/dockerconfigjson"}));
    let value = || serde_json::from_str::<Value>(&fixture.secret_value(".dockerconfigjson")?).ok();
    eventually_eq(
        "both registries",
        value,
        Some(json!({"auths": {"a.example": {"auth": MARKER}, "b.example": {"auth": MARKER}}})),
    );
    assert_eq!(
        fixture.plane.get(Kind::Secret, &fixture.platform, "out").unwrap()["type"],
        "kubernetes.io/dockerconfigjson"
    );

    // Two joined documents are not JSON, which the API server says with a piece of the content.
    fixture.amend(&json!({"data": {".dockerconfigjson": {"strategy": "Concat", "paths": null}}}));
    let ready = fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "errorUpdating");
    assert!(ready["message"].to_string().contains("422 Invalid; details are withheld"), "{ready}");
    fixture.assert_nothing_is_told();
    fixture.remove(Kind::MergeTarget, "auth");
    assert_eq!(fixture.plane.get(Kind::Secret, &fixture.platform, "out"), None);
}

#[test]
fn a_secret_cannot_be_moved_into_a_config_map() {
    let fixture = locked_down();
    fixture.give_secret("a", MARKER);
    fixture.merge_secrets("k", &json!({}), &json!({"targetKind": "ConfigMap"}));
    assert!(fixture.await_problem("NotAllowed")["message"].to_string().contains("only go into a Secret"));
    fixture.await_condition(Kind::MergeSource, "all", "Ready", "False", "notAllowed");
    fixture.await_value("");
    fixture.assert_nothing_is_told();
}

#[test]
fn turning_a_secret_target_into_a_config_map_releases_it_and_carries_nothing_over() {
    let fixture = locked_down();
    fixture.secret(&fixture.platform, "out", &json!({}), &json!({"k": format!("base: {MARKER}\n")}));
    fixture.give_secret("a", &format!("a: {MARKER}\n"));
    fixture.merge_secrets("k", &json!({"strategy": "Yaml"}), &json!({}));
    fixture.await_secret_value(&format!("base: {MARKER}\na: {MARKER}\n"));
    fixture.amend(&json!({"targetKind": "ConfigMap"}));
    fixture.await_value("");
    fixture.await_secret_value(&format!("base: {MARKER}\n"));
    fixture.assert_nothing_is_told();
}

#[test]
fn overwrite_does_not_adopt_a_secret_key_that_is_not_empty() {
    let fixture = locked_down();
    fixture.secret(&fixture.platform, "out", &json!({}), &json!({"k": MARKER}));
    fixture.give_secret("a", "more");
    fixture.merge_secrets("k", &json!({}), &json!({}));
    assert!(fixture.await_problem("InvalidSettings")["message"].to_string().contains("not empty"));
    assert_eq!(fixture.secret_value("k").unwrap(), MARKER);
    fixture.assert_nothing_is_told();
}

#[test]
fn secrets_need_the_flag_and_a_service_account() {
    let secret_target = json!({"target": "out", "targetKind": "Secret", "data": {"k": {}}});
    let cause = |fixture: &Fixture<'_>| {
        fixture.apply("MergeTarget", "auth", &secret_target);
        fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "invalidTarget")["message"].to_string()
    };
    assert!(cause(&Fixture::shared()).contains("--enable-secrets"));

    let plane = crate::fixture::own_plane();
    super::install_components(&plane, &["impersonation", "secrets"]);
    let _controller = Controller::builder(&plane).args(["--enable-secrets"]).start().unwrap();
    let fixture = Fixture::on(&plane);
    assert!(cause(&fixture).contains("serviceAccountName"));
    fixture.give_secret("a", MARKER);
    fixture.merge_secrets("k", &json!({}), &json!({"serviceAccountName": ACCOUNT}));
    assert!(fixture.await_problem("Forbidden")["message"].to_string().contains("serviceAccountName"));
    assert_eq!(fixture.secret_value("k").unwrap_or_default(), "");
}

/// The version that the watch has shown is then taken from a list, in which a Secret does not say that it is one.
#[test]
fn a_secret_that_changes_while_it_is_read_is_not_merged_as_base64() {
    let plane = crate::fixture::own_plane();
    super::install_components(&plane, &["impersonation", "secrets"]);
    let proxy = Proxy::start(&plane).unwrap();
    let flags = ["--enable-secrets", "--default-service-account=cmmc"];
    let _controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).args(flags).start().unwrap();
    let fixture = Fixture::on(&plane);
    let team = fixture.give_secret("a", "one\n");
    fixture.merge_secrets("k", &json!({"strategy": "Lines"}), &json!({}));
    fixture.await_secret_value("one\n");
    let has_note = || plane.get(Kind::Secret, &team, "part").unwrap().to_string().contains(annotation::STATUS);
    eventually_eq("the note on the source", has_note, true);
    let versions = plane.versions(Kind::Secret, &fixture.platform, "out");

    let mut next_edit = plane.kubectl();
    next_edit.args(["patch", "secret", "part", "-n", &team, "-p", r#"{"stringData": {"k": "one\ntwo\nthree\n"}}"#]);
    let mut next_edit = Some(next_edit);
    proxy.set_rule(move |request| {
        if let Some(mut edit) = next_edit.take_if(|_| !request.is_write() && request.path.ends_with("/secrets/part")) {
            Output::of(&mut edit).success().unwrap();
        }
        Fate::Pass
    });
    fixture.secret(&team, "part", &fixture.labels(), &json!({"k": "one\ntwo\n"}));
    fixture.await_secret_value("one\ntwo\nthree\n");

    assert!(proxy.requests().iter().any(|(request, _)| request.query.contains("resourceVersionMatch=Exact")));
    for version in versions.all() {
        let value = BASE64_STANDARD.decode(version["data"]["k"].as_str().unwrap()).unwrap();
        assert!(value.starts_with(b"one\n"), "{}", String::from_utf8_lossy(&value));
    }
}

#[test]
fn a_copy_of_binary_data_that_is_text_comes_to_rest_in_a_secret() {
    let fixture = locked_down();
    let team = fixture.scope.namespace("a");
    fixture.grant_target();
    fixture.grant(ACCOUNT, &team, &["get"]);
    let metadata = json!({"namespace": team, "name": "part", "labels": fixture.labels()});
    let data = json!({"k": BASE64_STANDARD.encode("text\n")});
    fixture
        .plane
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data}).to_string());
    fixture.route("all", "k", "k");
    let spec = json!({"target": "out", "targetKind": "Secret", "data": {"k": {"strategy": "Copy"}}});
    fixture.apply("MergeTarget", "auth", &spec);
    fixture.await_secret_value("text\n");
    fixture.await_ready();

    // A plan for a new generation shows that the stored value has been compared with the fragment's.
    fixture.amend(&json!({"reservedBytes": 1}));
    fixture.await_ready();
    let name = format!("{}/auth", fixture.platform);
    let logs = CONTROLLER.logs();
    let writes = logs.lines().filter(|line| line.contains("wrote the target") && line.contains(&name));
    assert_eq!(writes.count(), 1);
}

#[test]
fn adopt_salts_a_secret_and_a_release_takes_the_salt_away() {
    let fixture = locked_down();
    let by_hand = format!("a: {MARKER}\nbase: 1\n");
    fixture.secret(&fixture.platform, "out", &json!({}), &json!({"k": by_hand}));
    let team = fixture.give_secret("a", &format!("a: {MARKER}\n"));
    fixture.merge_secrets("k", &json!({"strategy": "Yaml"}), &json!({"suspend": true}));
    fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "suspended");
    let adopted = fixture.plane.cmmc(&["adopt", "auth", "-n", &fixture.platform, "--all"]);
    assert_eq!(adopted.code, 0, "{adopted}");
    let salt = fixture.secret_value(SALT_KEY).unwrap();
    assert_eq!((salt.len(), fixture.secret_value("k")), (64, Some(by_hand)));

    fixture.amend(&json!({"suspend": false}));
    fixture.secret(&team, "part", &fixture.labels(), &json!({"k": "a: 2\n"}));
    fixture.await_secret_value("a: 2\nbase: 1\n");
    assert_eq!(fixture.secret_value(SALT_KEY).as_ref(), Some(&salt));
    assert!(!fixture.status().to_string().contains(&salt));

    fixture.remove(Kind::MergeTarget, "auth");
    assert_eq!((fixture.secret_value("k").unwrap().as_str(), fixture.secret_value(SALT_KEY)), ("base: 1\n", None));
}

#[test]
fn the_owner_is_told_that_a_deleted_key_of_a_secret_has_lost_its_base() {
    let fixture = locked_down();
    fixture.secret(&fixture.platform, "out", &json!({}), &json!({"k": format!("base: {MARKER}\n")}));
    fixture.give_secret("a", "a: 1\n");
    fixture.merge_secrets("k", &json!({"strategy": "Yaml"}), &json!({}));
    fixture.await_secret_value(&format!("base: {MARKER}\na: 1\n"));
    fixture.await_ready();
    fixture.plane.patch(Kind::Secret, &fixture.platform, "out", json!({"data": {"k": null}}));
    fixture.await_secret_value("a: 1\n");
    fixture.await_event(&fixture.platform, "auth", "BaseLost");
    eventually_eq("the warning", || fixture.status()["warnings"][0]["reason"].clone(), json!("BaseLost"));
    fixture.assert_nothing_is_told();
}
