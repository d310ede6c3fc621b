//! The webhook, called by the real API server with the chart's configuration and certificate.

use std::{fs, path::Path};

use anyhow::Context as _;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_e2e::{Controller, Kind, Plane, Port, eventually, eventually_eq};
use cmmc_shared::api::API_VERSION;
use serde_json::{Value, json};

use super::{ACCOUNT, install_components, secrets::MARKER, webhook_callers::present};
use crate::{
    fixture::{Fixture, own_plane},
    install::{Objects, chart, kubectl},
};

/// Has the chart make a new certificate, and puts it in `folder` with its key and its authority.
pub fn certify(folder: &Path, values: &[&str]) -> Objects {
    let objects = chart(&[&["webhook.enabled=true,impersonation.enabled=true,secrets.enabled=true"], values].concat());
    for file in ["tls.crt", "tls.key", "ca.crt"] {
        let pem = BASE64_STANDARD.decode(objects["Secret/cmmc-webhook"]["data"][file].as_str().unwrap()).unwrap();
        fs::write(folder.join(file), pem).unwrap();
    }
    objects
}

/// Points the API server at this port. Under the policy `Fail`, a write shows that `/validate` gave no answer.
pub fn point(plane: &Plane, mut objects: Objects, port: u16, failure_policy: Option<&str>) {
    // No pod runs here, so the Service names this machine.
    let mut service = objects.remove("Service/cmmc-webhook").unwrap();
    service["spec"] = json!({"type": "ExternalName", "externalName": "localhost"});
    let mut items = vec![service];
    for kind in ["Validating", "Mutating"] {
        let mut configuration = objects.remove(&format!("{kind}WebhookConfiguration/cmmc-webhook")).unwrap();
        for webhook in configuration["webhooks"].as_array_mut().unwrap() {
            webhook["clientConfig"]["service"]["port"] = json!(port);
            if let (Some(policy), "Validating") = (failure_policy, kind) {
                webhook["failurePolicy"] = json!(policy);
            }
        }
        items.push(configuration);
    }
    let applied = kubectl(plane, &["apply"], &json!({"apiVersion": "v1", "kind": "List", "items": items}));
    assert_eq!(applied.code, 0, "{applied}");
}

fn configure(plane: &Plane, folder: &Path, port: u16) {
    point(plane, certify(folder, &[]), port, None);
}

/// The first answer shows that the API server calls the webhook, and that its watches have caught up. From then on
/// every try must give that answer.
#[track_caller]
fn every_time(what: &str, mut attempt: impl FnMut() -> Option<String>) -> String {
    let first = eventually(what, || attempt().context("there is none"));
    for number in 1..=5 {
        assert_eq!(attempt().as_ref(), Some(&first), "{what}, at try {number} after the first");
    }
    first
}

impl Fixture<'_> {
    /// The refusal of a team's object `part`, if it is refused.
    pub(super) fn refusal(&self, kind: &str, namespace: &str, labels: &Value, text: &str) -> Option<String> {
        let metadata = json!({"namespace": namespace, "name": "part", "labels": labels});
        let field = if kind == "Secret" { "stringData" } else { "data" };
        let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: {"k": text}});
        self.plane.try_apply(&object.to_string()).err().map(|error| format!("{error:#}"))
    }

    /// The webhook never judges a stored text again, so one that got through is taken back.
    #[track_caller]
    fn await_refusal(&self, kind: &str, namespace: &str, text: &str) -> String {
        every_time("a refusal", || {
            let refusal = self.refusal(kind, namespace, &self.labels(), text);
            if refusal.is_none() {
                assert_eq!(self.refusal(kind, namespace, &self.labels(), ""), None);
            }
            refusal
        })
    }
}

#[test]
fn a_standby_refuses_what_a_plan_would_reject_allows_the_rest_and_fails_open() {
    let plane = own_plane();
    install_components(&plane, &["impersonation", "secrets"]);
    let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve().unwrap());
    let client = tempfile::tempdir().unwrap();
    certify(client.path(), &[]);
    present(&plane, client.path(), port.number());
    configure(&plane, folder.path(), port.number());
    let common = ["--enable-secrets", "--leader-elect", "--leader-election-namespace=cmmc-system"];
    let leader = Controller::builder(&plane).args(common).start().unwrap();
    eventually_eq("a leader", || leader.logs().contains("became the leader"), true);
    let serving = Controller::builder(&plane).args(common).env("CMMC_WEBHOOK_CERT_DIR", folder.path());
    let serving = serving.env("CMMC_WEBHOOK_CLIENT_CA", client.path().join("ca.crt"));
    let mut standby = serving.args([format!("--webhook-bind-address=127.0.0.1:{}", port.number())]).start().unwrap();

    let fixture = Fixture::on(&plane);
    fixture.give("a", "port: 1\n");
    fixture.merge(&json!({"strategy": "Yaml"}));
    fixture.await_value("port: 1\n");
    let team = fixture.give("b", "");
    let refusal = |text| fixture.refusal("ConfigMap", &team, &fixture.labels(), text);
    let conflict = fixture.await_refusal("ConfigMap", &team, "host: x\nport: 2\n");
    let message = format!("line 2: {}/part already has a different value at /port", fixture.scope.name("a"));
    assert!(conflict.contains(&format!("k: Conflict: {message}")), "{conflict}");
    assert_eq!(refusal("host: x\n"), None);
    assert_eq!(fixture.refusal("ConfigMap", &team, &json!({}), "[unselected"), None);
    let selected = refusal("[unselected").expect("a label that selects a broken text is refused");
    assert!(selected.contains("Syntax"), "{selected}");

    refuses_broken_settings(&fixture);
    passes_a_warning_on(&Fixture::on(&plane));
    tells_nothing_of_a_secret(&Fixture::on(&plane));
    confirms_no_guess_at_a_secret(&Fixture::on(&plane));
    tells_an_outsider_only_what_its_note_would(&Fixture::on(&plane));
    gives_no_say_to_a_merge_source_that_cannot_read(&Fixture::on(&plane));

    configure(&plane, folder.path(), port.number());
    assert!(fixture.await_refusal("ConfigMap", &team, "[open").contains("Syntax"));

    standby.kill();
    assert_eq!(refusal("host: x\nport: 2\n"), None);
    assert_eq!(fixture.await_problem("Conflict")["message"], message);
    standby.restart().unwrap();
    // What is stored and rejected can still be annotated, revoked and deleted.
    plane.patch(Kind::ConfigMap, &team, "part", json!({"metadata": {"annotations": {"a": "b"}, "labels": {"c": "d"}}}));
    plane.delete(Kind::ConfigMap, &team, "part");
    assert!(!standby.logs().contains(MARKER));
}

#[test]
fn a_caller_that_is_not_verified_hears_only_what_is_wrong_with_the_fragment_itself() {
    let (plane, folder, port) = (own_plane(), tempfile::tempdir().unwrap(), Port::reserve().unwrap());
    let fixture = Fixture::on(&plane);
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "base: 1\n"}));
    fixture.give("a", "port: 1\nlist: [x]\n");
    let team = fixture.give("b", "own: 1\n");
    let fragment = json!({"jsonSchema": "properties: {port: {type: integer}}"});
    fixture.merge(
        &json!({"strategy": "Yaml", "init": "first: 1\n", "jsonSchema": "maxProperties: 6", "fragment": fragment}),
    );
    let pins = json!([{"source": format!("{team}/part"), "key": "k"}]);
    point(&plane, certify(folder.path(), &[]), port.number(), None);
    let address = format!("--webhook-bind-address=127.0.0.1:{}", port.number());
    let _controller =
        Controller::builder(&plane).args([address]).env("CMMC_WEBHOOK_CERT_DIR", folder.path()).start().unwrap();
    fixture.await_note(&team, "Merged");
    fixture.amend(&json!({"pins": pins, "perNamespace": {"maxEntries": 3}}));
    fixture.await_ready();

    let ask = |name: &str, text: &str| {
        let metadata = json!({"namespace": team, "name": name, "labels": fixture.labels()});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": text}});
        let output = kubectl(
            &plane,
            &["apply", "--server-side", "--force-conflicts", "--dry-run=server", Plane::NO_VALIDATION],
            &object,
        );
        (output.code, output.stderr)
    };
    eventually_eq("a refusal", || ask("guess", "[open").1.contains("k: Syntax"), true);
    assert!(ask("guess", "port: http\n").1.contains("k: Schema"));
    let guesses = ["port: 1", "port: 2", "list: [x]", "base: 1", "base: 2", "first: 2", "{p: 1, q: 1}", "own: 2"];
    for (name, guess) in ["guess", "part"].into_iter().flat_map(|name| guesses.map(|guess| (name, guess))) {
        assert_eq!(ask(name, guess), (0, String::new()), "{name}: {guess}");
    }
}

fn refuses_broken_settings(fixture: &Fixture<'_>) {
    let metadata = json!({"namespace": fixture.platform, "name": "broken"});
    let data = json!({"k": {"fragment": {"rules": [{"rule": "self.startWith('a')"}]}}});
    let broken = json!({"apiVersion": API_VERSION, "kind": "MergeTarget", "metadata": metadata, "spec": {"target": "x", "data": data}});
    let refusal = every_time("a refusal", || {
        let output = kubectl(fixture.plane, &["create", "--dry-run=server", Plane::NO_VALIDATION], &broken);
        // What comes before has the name of a temporary file.
        Some(output.stderr.split_once("denied the request: ")?.1.to_owned())
    });
    assert!(refusal.contains("k: InvalidSettings: fragment.rules[0]: unknown function"), "{refusal}");
}

fn passes_a_warning_on(fixture: &Fixture<'_>) {
    fixture.merge(&json!({"strategy": "Lines"}));
    let metadata = json!({"namespace": fixture.platform, "name": "part", "labels": fixture.labels()});
    let repeating = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": "p\np\n"}});
    let warning = every_time("a warning", || {
        let output = kubectl(fixture.plane, &["create", "--dry-run=server", Plane::NO_VALIDATION], &repeating);
        assert_eq!(output.code, 0, "{output}");
        Some(output.stderr).filter(|said| !said.is_empty())
    });
    assert!(warning.contains("/auth: k: Repeated: line 2: "), "{warning}");
}

fn tells_nothing_of_a_secret(fixture: &Fixture<'_>) {
    fixture.grant_target();
    let data = json!({"k": {"strategy": "Yaml"}});
    fixture.apply(
        "MergeTarget",
        "auth",
        &json!({"target": "out", "targetKind": "Secret", "serviceAccountName": ACCOUNT, "data": data}),
    );
    let target = json!({"name": "auth", "data": "k"});
    let source = json!({"selector": fixture.labels(), "serviceAccountName": ACCOUNT, "source": {"kind": "Secret", "data": "k"}, "target": target});
    fixture.apply("MergeSource", "all", &source);
    fixture.await_condition(Kind::MergeSource, "all", "Ready", "True", "outputAccumulated");
    let refusal = fixture.await_refusal("Secret", &fixture.platform, &format!("{MARKER}: 1\n{MARKER}: 2\n"));
    assert!(refusal.contains("Syntax: line 2: details are withheld") && !refusal.contains(MARKER), "{refusal}");
}

/// A dry run leaves no trace, so its answer must not depend on what the Secret has.
fn confirms_no_guess_at_a_secret(fixture: &Fixture<'_>) {
    fixture.grant_target();
    let metadata = json!({"namespace": fixture.platform, "name": "out"});
    let base = json!({"k": "pin: 1\nlist: [a]\n"});
    let target = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": base});
    fixture.plane.apply(&target.to_string());
    let data = json!({"k": {"strategy": "Yaml", "fragment": {"jsonSchema": r#"{"type": "object"}"#}}});
    let spec = json!({"target": "out", "targetKind": "Secret", "serviceAccountName": ACCOUNT, "data": data});
    fixture.apply("MergeTarget", "auth", &spec);
    fixture.route("all", "k", "k");
    fixture.await_ready();
    let team = fixture.scope.namespace("guesser");
    assert!(fixture.await_refusal("ConfigMap", &team, "- a list\n").contains("/auth: k: "));
    for guess in ["pin: 1\n", "pin: 2\n", "list: [a]\n", "list: [b]\n"] {
        let metadata = json!({"namespace": team, "name": "guess", "labels": fixture.labels()});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": guess}});
        let output = kubectl(fixture.plane, &["create", "--dry-run=server", Plane::NO_VALIDATION], &object);
        assert_eq!((output.code, &*output.stderr), (0, ""), "{guess}");
    }
}

fn tells_an_outsider_only_what_its_note_would(fixture: &Fixture<'_>) {
    let team = fixture.give("outsider", "stored: 1\n");
    let allowed = json!({"namespaceSelector": {"matchLabels": {"tenant": "yes"}}});
    let data = json!({"k": {"strategy": "Yaml", "init": "port: 1\n"}});
    fixture.apply("MergeTarget", "auth", &json!({"target": "out", "allowedSources": allowed, "data": data}));
    fixture.route("all", "k", "k");
    let note = fixture.await_note(&team, "Rejected");
    let told = format!("MergeTarget {}/auth: k: NotAllowed: {}", fixture.platform, note["message"].as_str().unwrap());
    let answers = ["port: 1\n", "port: 2\n", "[open"].map(|text| fixture.await_refusal("ConfigMap", &team, text));
    assert!(answers.iter().all(|answer| answer.contains(&told) && *answer == answers[0]), "{answers:?}");
}

fn gives_no_say_to_a_merge_source_that_cannot_read(tenant: &Fixture<'_>) {
    tenant.apply("MergeTarget", "auth", &json!({"target": "out", "data": {"k": {"fragment": {"maxBytes": 0}}}}));
    let source = json!({"selector": tenant.labels(), "serviceAccountName": ACCOUNT, "source": {"data": "k"}, "target": {"name": "auth", "data": "k"}});
    tenant.apply("MergeSource", "all", &source);
    tenant.await_condition(Kind::MergeSource, "all", "Ready", "True", "outputAccumulated");
    let other = tenant.scope.namespace("other");
    tenant.grant(ACCOUNT, &other, &["get"]);
    assert!(tenant.await_refusal("ConfigMap", &other, "changed").contains("TooLarge"));
    // Only now is the standby sure to know the MergeSource.
    let third = tenant.scope.namespace("third");
    assert_eq!(tenant.refusal("ConfigMap", &third, &tenant.labels(), "theirs"), None);
}
