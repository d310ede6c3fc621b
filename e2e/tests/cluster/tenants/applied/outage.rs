//! The webhook is not installed yet, is down, is slow, or restarts.

use cmmc_e2e::{Controller, eventually_eq};
use serde_json::json;

use super::{Hooked, Release, values};
use crate::{
    fixture::{Fixture, own_plane},
    install::kubectl,
    tenants::webhook::{certify, point},
};

const CONFLICT: &str = "conflict with \"cmmc\"";

/// What `check`, and `status` of one and of all, say of appliers.
fn told(fixture: &Fixture<'_>) -> [String; 3] {
    let commands: [&[&str]; 3] = [&["check", "-o", "json"], &["status", "auth"], &["status"]];
    commands.map(|command| fixture.plane.cmmc(&[command, &["-n", &fixture.platform]].concat()).to_string())
}

#[test]
fn helm_fails_safely_and_the_plugin_says_why_until_the_webhook_is_there() {
    let hooked = Hooked::start(own_plane());
    let fixture = Fixture::on(&hooked.plane);
    let release = Release::install(&fixture, &fixture.manifest("- own\n- team\n"), &[]);
    let by = format!("self == 'team' ? '{}' : ''", fixture.platform);
    let split = || fixture.plane.cmmc(&["split", "out", "-n", &fixture.platform, "--by", &by]);
    assert!(split().stderr.contains("Helm also writes the key k, and without cmmc's webhook"), "{}", split());

    fixture.give("team", "- a\n");
    fixture.merge(&json!({"strategy": "Yaml"}));
    fixture.await_value("- own\n- team\n- a\n");
    let versions = fixture.target_versions();
    assert!(release.upgrade(&fixture.manifest("- new\n")).stderr.contains(CONFLICT));
    for text in told(&fixture) {
        assert!(text.contains("Helm may also write the key k") && text.contains("webhook.enabled"), "{text}");
    }

    // No team has to edit for the claim to go.
    hooked.install_webhook();
    eventually_eq("the claim to go", || fixture.is_claimed(), false);
    release.upgrade(&fixture.manifest("- new\n")).success().unwrap();
    for text in told(&fixture) {
        assert!(!text.contains("the key k"), "{text}");
    }
    assert!(values(&versions).iter().all(|value| value.ends_with("- a\n")), "{:?}", values(&versions));
}

#[test]
fn no_write_waits_for_a_webhook_that_is_down_or_slow_and_entries_come_back() {
    let mut hooked = Hooked::start(own_plane());
    hooked.install_webhook();
    let Hooked { controller: serving, plane, certificate, port } = &mut hooked;
    let fixture = Fixture::on(plane);
    let release = Release::install(&fixture, &fixture.manifest("base\n"), &[]);
    fixture.give("team", "a\n");
    fixture.merge(&json!({"strategy": "Lines"}));
    fixture.await_value("base\na\n");
    fixture.await_ready();
    let versions = fixture.target_versions();

    // A replica that is told to stop answers for a while.
    serving.signal("TERM").unwrap();
    eventually_eq("the signal", || serving.logs().contains("stopping"), true);
    fixture.edit_target("draining\n");
    assert_eq!(fixture.value("k").unwrap(), "draining\na\n");
    assert!(serving.wait().unwrap().success());

    // A write by cmmc that misses the webhook keeps the claim.
    let mut other = Controller::builder(plane).start().unwrap();
    fixture.give("team", "b\n");
    fixture.await_value("draining\nb\n");
    assert!(fixture.is_claimed());
    assert!(release.upgrade(&fixture.manifest("new\n")).stderr.contains(CONFLICT));
    assert!(told(&fixture)[1].contains("the webhook missed cmmc's last write"));
    other.kill();
    serving.restart().unwrap();
    eventually_eq("the claim to go", || fixture.is_claimed(), false);
    release.upgrade(&fixture.manifest("new\n")).success().unwrap();
    let mut seen = values(&versions);
    seen.dedup();
    assert_eq!(seen, ["base\na\n", "draining\na\n", "draining\nb\n", "new\nb\n"]);

    // An update that gets no answer goes through as it is, and the controller mends it.
    let mut objects = certify(certificate.path(), &[]);
    objects.get_mut("MutatingWebhookConfiguration/cmmc-webhook").unwrap()["webhooks"][0]["timeoutSeconds"] = json!(1);
    point(plane, objects, port.number(), None);
    serving.signal("STOP").unwrap();
    let replaced = kubectl(plane, &["replace"], &fixture.manifest("slow\n"));
    assert_eq!((replaced.code, fixture.value("k").unwrap()), (0, "slow\n".into()), "{replaced}");
    serving.signal("CONT").unwrap();
    fixture.await_value("slow\nb\n");
    eventually_eq("the claim to go", || fixture.is_claimed(), false);
}
