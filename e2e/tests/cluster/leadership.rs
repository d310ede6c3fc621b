//! One writer at a time: among our replicas, and beside a client-go holder of the same Lease.

use std::time::Duration;

use anyhow::{Context as _, ensure};
use cmmc_e2e::{Controller, ControllerBuilder, Fate, Kind, Plane, Proxy, Rival, eventually, eventually_eq, poll};
use cmmc_shared::api::LEASE;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::fixture::{Fixture, metric, own_plane};

const LEASE_SECONDS: i64 = 14;
/// For what takes a whole lease duration, or the start of kube-controller-manager.
const LONG_WAIT: Duration = Duration::from_mins(2);

/// A candidate whose identity starts with `name`.
fn replica<'a>(plane: &'a Plane, name: &str) -> ControllerBuilder<'a> {
    Controller::builder(plane).env("HOSTNAME", name).args([
        "--leader-elect",
        &format!("--leader-election-namespace={}", Controller::NAMESPACE),
        &format!("--leader-election-lease-duration={LEASE_SECONDS}s"),
        "--leader-election-renew-deadline=10s",
        "--leader-election-retry-period=500ms",
    ])
}

fn rival(plane: &Plane) -> Rival {
    let duration = format!("--leader-elect-lease-duration={LEASE_SECONDS}s");
    Rival::spawn(plane, &[&duration, "--leader-elect-renew-deadline=10s", "--leader-elect-retry-period=500ms"]).unwrap()
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn time(lease: &Value, field: &str) -> Timestamp {
    lease["spec"][field].as_str().unwrap().parse().unwrap()
}

#[track_caller]
fn await_lease(plane: &Plane, wanted: impl Fn(&Value) -> bool) -> Value {
    let found = poll(LONG_WAIT, || {
        let lease = plane.get(Kind::Lease, Controller::NAMESPACE, LEASE).context("there is no Lease")?;
        ensure!(wanted(&lease), "{}", lease["spec"]);
        Ok(lease)
    });
    found.unwrap()
}

#[track_caller]
fn await_holder(plane: &Plane, name: &str) -> Value {
    await_lease(plane, |lease| holder(lease).starts_with(&format!("{name}_")))
}

/// Waits until the Lease has been renewed for longer than it lasts. Returns it.
#[track_caller]
fn outlast_one_term(plane: &Plane) -> Value {
    let start = Timestamp::now();
    await_lease(plane, |lease| time(lease, "renewTime").duration_since(start).as_secs() > LEASE_SECONDS)
}

/// Each change of holder but a release came a whole duration after the last renewal.
#[track_caller]
fn assert_terms_never_overlap(leases: &[Value], changes: usize) {
    let takeovers: Vec<_> = leases.windows(2).filter(|pair| holder(&pair[0]) != holder(&pair[1])).collect();
    assert_eq!(takeovers.len(), changes, "{takeovers:#?}");
    for pair in takeovers.iter().filter(|pair| pair.iter().all(|lease| !holder(lease).is_empty())) {
        let gap = time(&pair[1], "acquireTime").duration_since(time(&pair[0], "renewTime"));
        // client-go compares records in whole seconds, so it can miss the renewals within the last one.
        assert!(gap.as_secs() >= LEASE_SECONDS - 1, "{gap:?}: {pair:#?}");
    }
}

fn leads(controller: &Controller) -> bool {
    metric(controller, "leader_election_master_status") == Some(1.0)
}

#[test]
fn a_standby_is_ready_and_writes_nothing_until_sigterm_releases_the_lease() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    // This Lease outlives the test, so only a release can hand it over.
    let lasting = ["--leader-election-lease-duration=1h", "--leader-election-renew-deadline=30m"];
    let mut first = replica(&plane, "first").args(lasting).start().unwrap();
    await_holder(&plane, "first");
    let proxy = Proxy::start(&plane).unwrap();
    let second = replica(&plane, "second").kubeconfig(proxy.kubeconfig()).start().unwrap();

    let team = fixture.give("a", "- 1\n");
    fixture.merge(&json!({}));
    fixture.await_value("- 1\n");
    fixture.await_note(&team, "Merged");
    eventually_eq("the standby to wait", || second.logs().contains("waiting for the Lease"), true);
    assert_eq!(second.get("/readyz").unwrap().status, 200);
    assert_eq!([leads(&first), leads(&second)], [true, false]);
    assert_eq!(proxy.requests().iter().find(|(request, _)| request.is_write()), None);

    assert_eq!(first.terminate().unwrap().code(), Some(0));
    assert_eq!(await_holder(&plane, "second")["spec"]["leaseTransitions"], 1);
    fixture.give("a", "- 2\n");
    fixture.await_value("- 2\n");
    assert!(leads(&second));
}

/// A renewal that SIGTERM cuts short can still reach the server, between the release's read and its write.
#[test]
fn the_lease_is_released_also_after_a_conflict() {
    let plane = own_plane();
    let proxy = Proxy::start(&plane).unwrap();
    let no_renewal = [
        "--leader-election-lease-duration=1h",
        "--leader-election-renew-deadline=30m",
        "--leader-election-retry-period=10m",
    ];
    let mut leader = replica(&plane, "only").args(no_renewal).kubeconfig(proxy.kubeconfig()).start().unwrap();
    eventually_eq("a leader", || leads(&leader), true);
    proxy.once(Fate::Answer(409), |request| request.is_write() && request.path.ends_with(LEASE));
    assert_eq!(leader.terminate().unwrap().code(), Some(0));
    proxy.await_fate(Fate::Answer(409));
    assert_eq!(holder(&plane.get(Kind::Lease, Controller::NAMESPACE, LEASE).unwrap()), "");
}

#[test]
fn after_a_partition_or_a_kill_the_next_leader_waits_until_the_last_one_must_have_stopped() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    let leases = plane.versions(Kind::Lease, Controller::NAMESPACE, LEASE);
    let proxy = Proxy::start(&plane).unwrap();
    let mut first = replica(&plane, "first").kubeconfig(proxy.kubeconfig()).start().unwrap();
    fixture.give("a", "- 1\n");
    fixture.merge(&json!({}));
    fixture.await_value("- 1\n");
    let targets = plane.versions(Kind::ConfigMap, &fixture.platform, "out");
    let mut second = replica(&plane, "second").start().unwrap();

    proxy.partition();
    fixture.give("a", "- 2\n");
    await_holder(&plane, "second");
    assert!(first.logs().contains("lost the Lease"), "the old leader still runs");
    assert_eq!(first.wait().unwrap().code(), Some(1));
    fixture.await_value("- 2\n");

    proxy.heal();
    first.restart().unwrap();
    second.kill();
    fixture.give("a", "- 3\n");
    await_holder(&plane, "first");
    fixture.await_value("- 3\n");

    assert_terms_never_overlap(&leases.all(), 2);
    let values: Vec<_> = targets.all().iter().map(|target| target["data"]["k"].clone()).collect();
    assert_eq!(values, ["- 1\n", "- 2\n", "- 3\n"]);
}

#[test]
fn a_client_go_holder_and_ours_wait_for_each_other() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    let leases = plane.versions(Kind::Lease, Controller::NAMESPACE, LEASE);
    let old = rival(&plane);
    let theirs = await_lease(&plane, |lease| !holder(lease).is_empty());
    fixture.give("a", "- 1\n");
    fixture.merge(&json!({}));

    let mut ours = replica(&plane, "ours").start().unwrap();
    assert_eq!(holder(&outlast_one_term(&plane)), holder(&theirs));
    assert_eq!(plane.writes(Controller::USER), []);
    drop(old);
    let new = rival_once_we_lead(&plane);
    fixture.await_value("- 1\n");

    assert!(holder(&outlast_one_term(&plane)).starts_with("ours_"));
    assert_eq!(ours.terminate().unwrap().code(), Some(0));
    eventually("client-go to lead", || {
        let logs = new.logs();
        ensure!(logs.to_lowercase().contains("successfully acquired lease"), "{logs}");
        Ok(())
    });
    assert_terms_never_overlap(&leases.all(), 3);
}

fn rival_once_we_lead(plane: &Plane) -> Rival {
    await_holder(plane, "ours");
    let rival = rival(plane);
    let is_candidate = || {
        let logs = rival.logs();
        ensure!(logs.to_lowercase().contains("attempting to acquire"), "{logs}");
        Ok(())
    };
    poll(LONG_WAIT, is_candidate).unwrap();
    rival
}
