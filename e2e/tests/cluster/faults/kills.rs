//! A kill before and after each write in turn, from a target's adoption to its release.

use std::sync::atomic::Ordering::SeqCst;

use cmmc_e2e::{Fate, Kind, Plane, Request, eventually, eventually_eq};
use serde_json::json;

use super::{
    checker::{check, roles},
    replica::Replica,
};
use crate::fixture::{Fixture, own_plane};

const BASE: &str = "- role: base\n";
/// The role that the source keeps through its edit.
const LASTING: &str = "- role: a\n";

#[test]
fn a_kill_before_any_write_is_harmless() {
    sweep_all_writes(Fate::Hang);
}

#[test]
fn a_kill_after_any_write_is_harmless() {
    sweep_all_writes(Fate::LoseReply);
}

#[test]
fn a_kill_before_any_write_of_the_target_is_harmless() {
    sweep_the_targets_writes(Fate::Hang);
}

#[test]
fn a_kill_after_any_write_of_the_target_is_harmless() {
    sweep_the_targets_writes(Fate::LoseReply);
}

fn sweep_all_writes(fate: Fate) {
    let kills = sweep(Request::is_write, fate);
    assert!((10..100).contains(&kills), "{kills} writes met {fate:?}");
}

/// The other writes differ in number and order from life to life, so a sweep of all can step over the target's.
fn sweep_the_targets_writes(fate: Fate) {
    let kills = sweep(|request| request.is_write() && request.path.ends_with("/out"), fate);
    assert!((3..100).contains(&kills), "{kills} of the merge, the edit and the release met {fate:?}");
}

/// Kills the controller at the first write that counts, in the next life at the second, and so on. Returns how often.
fn sweep(counts: fn(&Request) -> bool, fate: Fate) -> usize {
    let plane = own_plane();
    let mut replica = Replica::start(&plane, &[]);
    (0..100).take_while(|passing| live_a_life(&plane, &mut replica, counts, *passing, fate)).count()
}

/// Returns whether the life had as many writes that count, so that the controller was killed.
fn live_a_life(plane: &Plane, replica: &mut Replica, counts: fn(&Request) -> bool, passing: usize, fate: Fate) -> bool {
    let fixture = Fixture::on(plane);
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": BASE}));
    let versions = plane.versions(Kind::ConfigMap, &fixture.platform, "out");
    let (met, mut was_killed) = (replica.proxy.count(fate), false);
    let has_struck = replica.fail_from(counts, passing, fate);
    let mut until = |what: &str, is_done: &dyn Fn() -> bool| {
        eventually(&format!("{what}, with {fate:?} after {passing} writes"), || {
            if !was_killed && replica.proxy.count(fate) > met {
                was_killed = true;
                replica.restart();
            }
            anyhow::ensure!(is_done(), "{:?}", fixture.value("k"));
            Ok(())
        });
    };
    let is = |roles: &str| fixture.value("k") == Some(format!("{BASE}{roles}"));
    let is_gone = |kind, name| plane.get(kind, &fixture.platform, name).is_none();

    let (first, second) = (format!("{LASTING}- role: old\n"), format!("{LASTING}- role: new\n"));
    let check_versions = |wanted: &str| {
        let values = versions.all().into_iter().map(|version| version["data"]["k"].as_str().unwrap().to_owned());
        check(values, &roles(wanted).unwrap()).unwrap();
    };

    let team = fixture.give("a", &first);
    let is_noted = || !plane.get(Kind::ConfigMap, &team, "part").unwrap()["metadata"]["annotations"].is_null();
    let output = || plane.get(Kind::MergeSource, &fixture.platform, "all").unwrap()["status"]["output"].clone();
    fixture.route("all", "k", "k");
    fixture.apply("MergeTarget", "auth", &json!({"target": "out", "data": {"k": {}}}));
    until("the first merge", &|| is(&first) && is_noted() && output() == first);
    fixture.give("a", &second);
    until("the edit", &|| is(&second) && output() == second);
    check_versions(&format!("{BASE}{second}"));
    plane.delete(Kind::MergeTarget, &fixture.platform, "auth");
    until("the release", &|| is_gone(Kind::MergeTarget, "auth"));
    plane.delete(Kind::MergeSource, &fixture.platform, "all");
    until("the clean-up", &|| is_gone(Kind::MergeSource, "all") && !is_noted());
    // From here on nothing strikes. The last write may have, with its effect in sight and its reply still on the way.
    replica.proxy.set_rule(|_| Fate::Pass);
    if has_struck.load(SeqCst) && !was_killed {
        eventually_eq("the last write to meet its fate", || replica.proxy.count(fate) > met, true);
        replica.restart();
    }

    let target = fixture.target().unwrap();
    assert_eq!((&target["data"], &target["metadata"]["annotations"]), (&json!({"k": BASE}), &json!(null)));
    check_versions(BASE);
    has_struck.load(SeqCst)
}
