//! What the formats and overrides need of a running controller, and of the plugin.

use std::{fs, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_e2e::{Controller, Output, eventually_eq, workspace_root};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::fixture::{Fixture, metric, own_plane};

/// A certificate of the recipe's with another end. No signature is checked.
fn certificate(end: Timestamp) -> String {
    let bundle = fs::read_to_string(workspace_root().join("examples/ca-bundle/expected/ca.crt")).unwrap();
    let body: String = bundle.lines().skip(1).take_while(|line| !line.starts_with('-')).collect();
    let mut bytes = BASE64_STANDARD.decode(body).unwrap();
    let at = bytes.windows(4).position(|it| it == b"\x18\x0f21").unwrap() + 2;
    bytes[at..at + 14].copy_from_slice(end.strftime("%Y%m%d%H%M%S").to_string().as_bytes());
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(bytes))
}

#[test]
fn a_certificate_leaves_when_it_expires_although_nothing_else_changes() {
    let fixture = Fixture::shared();
    let series =
        format!("cmmc_next_expiry_timestamp_seconds{{key=\"k\",name=\"auth\",namespace=\"{}\"", fixture.platform);
    let next_expiry = || metric(Controller::shared(), &series).map(|it| it.to_string());
    let late = Timestamp::now() + Duration::from_hours(24);
    fixture.merge(&json!({"strategy": "Pem", "dropExpired": true}));
    fixture.give("a", &certificate(late));
    fixture.await_value(&certificate(late));

    let soon = Timestamp::now() + Duration::from_secs(8);
    fixture.give("b", &certificate(soon));
    fixture.await_value(&(certificate(late) + &certificate(soon)));
    eventually_eq("the next expiry", next_expiry, Some(soon.as_second().to_string()));
    fixture.await_value(&certificate(late));
    assert!(Timestamp::now().as_second() > soon.as_second());
    eventually_eq("the next expiry", next_expiry, Some(late.as_second().to_string()));
    eventually_eq("the warning", || fixture.status()["warnings"][0]["reason"].clone(), json!("Expired"));
}

#[test]
fn blame_shows_what_is_overridden_and_check_warns_that_anyone_could() {
    let plane = own_plane();
    let (_controller, fixture) = (Controller::builder(&plane).start().unwrap(), Fixture::on(&plane));
    let paths = json!([{"path": "/log", "override": true}]);
    fixture.merge(&json!({"strategy": "Ini", "init": "[log]\nlevel = warn\nmode = file\n", "paths": paths}));
    let team = fixture.give("a", "[log]\nlevel = info\n");
    fixture.await_value("[log]\nlevel = info\nmode = file\n");

    let name = format!("{}/auth", fixture.platform);
    let blame = fixture.plane.cmmc(&["blame", &name]).stdout;
    assert!(blame.contains(&format!("{team}/part:2 over (init)  2 | level = info")), "{blame}");
    let blame: Value = serde_json::from_str(&fixture.plane.cmmc(&["blame", &name, "-o", "json"]).stdout).unwrap();
    assert_eq!(blame["items"][1]["overrides"], json!([{"type": "Init"}]));
    let check = fixture.plane.cmmc(&["check", "-o", "json"]).stdout;
    assert!(check.contains(&format!("can override others in {name}, key k")), "{check}");
}

#[test]
fn a_dialect_lets_in_what_was_refused_and_the_api_server_refuses_one_of_another_strategy() {
    let fixture = Fixture::shared();
    let unit = "[Service]\nEnvironment=A=1\nEnvironment=B=2\n";
    fixture.give("a", unit);
    fixture.merge(&json!({"strategy": "Ini"}));
    assert!(fixture.await_problem("Syntax")["message"].to_string().contains("Systemd"));
    fixture.amend(&json!({"data": {"k": {"dialect": "Systemd"}}}));
    fixture.await_value(unit);

    let patch = json!({"spec": {"data": {"k": {"dialect": "Literal"}}}}).to_string();
    let mut kubectl = fixture.plane.kubectl();
    let refusal = Output::of(kubectl.args([
        "patch",
        "mergetarget",
        "auth",
        "-n",
        &fixture.platform,
        "--type=merge",
        "-p",
        &patch,
    ]));
    assert!(refusal.code != 0 && refusal.stderr.contains("need strategy Env"), "{refusal}");
}
