//! Real Helm, with no flag after the install.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use cmmc_e2e::{Kind, eventually_eq};
use serde_json::json;

use super::{Release, hooked, values};

fn chart_text(revision: usize) -> String {
    format!("# Revision {revision}.\nglobal: {{revision: {revision}}}\njobs:\n- name: own   # the chart's\n")
}

/// A team edits all the while. Every version must be a text of the chart and one entry, and neither may go back.
fn upgrades_and_rolls_back_while_a_team_edits(method: &str) {
    let fixture = hooked();
    let release = Release::install(&fixture, &fixture.manifest(&chart_text(0)), &[method]);
    let entry = |edit: usize| format!("- name: team-{edit}\n");
    fixture.give("team", &format!("jobs:\n{}", entry(0)));
    fixture.merge(&json!({"strategy": "Yaml", "paths": [{"path": "/jobs", "identity": ["name"]}]}));
    fixture.amend(&json!({"createTarget": false}));
    fixture.await_value(&(chart_text(0) + &entry(0)));
    let versions = fixture.target_versions();

    let is_done = AtomicBool::new(false);
    let (edits, runs) = thread::scope(|scope| {
        let team = scope.spawn(|| {
            let mut edits = 0;
            while !is_done.load(Ordering::Relaxed) {
                edits += 1;
                fixture.give("team", &format!("jobs:\n{}", entry(edits)));
                eventually_eq("the edit", || fixture.value("k").unwrap().ends_with(&entry(edits)), true);
            }
            edits
        });
        let mut runs: Vec<_> =
            (1..=7).map(|revision| release.upgrade(&fixture.manifest(&chart_text(revision)))).collect();
        runs.push(release.helm(&["rollback", "consumer", "4"]));
        is_done.store(true, Ordering::Relaxed);
        (team.join().unwrap(), runs)
    });
    for run in runs {
        assert_eq!((run.code, &*run.stderr), (0, ""), "{run}");
    }

    let mut revisions = Vec::new();
    let mut edits_seen = Vec::new();
    for value in values(&versions) {
        let revision = (0..=7).find(|revision| value.starts_with(&chart_text(*revision)));
        let revision = revision.unwrap_or_else(|| panic!("a version lacks the chart's text:\n{value}"));
        let edit = (0..=edits).find(|edit| value == chart_text(revision) + &entry(*edit));
        edits_seen.push(edit.unwrap_or_else(|| panic!("a version lacks the team's entry:\n{value}")));
        revisions.push(revision);
    }
    revisions.dedup();
    assert_eq!(revisions, [0, 1, 2, 3, 4, 5, 6, 7, 3]);
    assert!(edits_seen.is_sorted() && edits_seen.last() == Some(&edits), "{edits_seen:?}");
    fixture.await_ready();

    release.helm(&["uninstall", "consumer"]).success().unwrap();
    fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "False", "targetMissing");
    assert_eq!((fixture.target(), versions.deletions()), (None, 1));
    release.helm(&["install", "consumer", ".", method]).success().unwrap();
    fixture.await_value(&(chart_text(7) + &entry(edits)));
    release.upgrade(&fixture.manifest(&chart_text(8))).success().unwrap();
    assert_eq!(fixture.value("k"), Some(chart_text(8) + &entry(edits)));
}

#[test]
fn a_release_that_is_applied_on_the_server_loses_no_entry() {
    upgrades_and_rolls_back_while_a_team_edits("--server-side=true");
}

#[test]
fn a_release_that_is_applied_on_the_client_loses_no_entry() {
    upgrades_and_rolls_back_while_a_team_edits("--server-side=false");
}

#[test]
fn a_chart_that_still_has_an_adopted_entry_does_not_undo_its_teams_edit() {
    const CHART: &str = "- role: shop\n  group: viewers\n- role: nodes\n";
    let fixture = hooked();
    let release = Release::install(&fixture, &fixture.manifest(CHART), &[]);
    fixture.give("shop", "- role: shop\n  group: viewers\n");
    fixture.merge(&json!({"strategy": "Yaml", "paths": [{"path": "", "identity": ["role"]}]}));
    fixture.await_note(&fixture.scope.name("shop"), "Shadowed");
    fixture.plane.cmmc(&["adopt", "auth", "-n", &fixture.platform, "--all"]).success().unwrap();
    fixture.await_note(&fixture.scope.name("shop"), "Merged");
    release.upgrade(&fixture.manifest(CHART)).success().unwrap();
    assert_eq!(fixture.value("k").unwrap(), CHART);

    let edited = CHART.replace("viewers", "editors");
    fixture.give("shop", "- role: shop\n  group: editors\n");
    fixture.await_value(&edited);
    let versions = fixture.target_versions();
    let upgraded = release.upgrade(&fixture.manifest(CHART));
    assert!(upgraded.code == 0 && upgraded.stderr.contains("k: line 1 is left out"), "{upgraded}");
    release.upgrade(&fixture.manifest("- role: nodes\n")).success().unwrap();
    assert_eq!(values(&versions), [edited]);
}

#[test]
fn a_key_under_overwrite_still_stops_a_server_side_upgrade() {
    let fixture = hooked();
    let release = Release::install(&fixture, &fixture.manifest("base\n"), &[]);
    fixture.give("team", "a\n");
    fixture.merge(&json!({"strategy": "Concat"}));
    fixture.await_value("base\na\n");
    let versions = fixture.target_versions();
    let upgraded = release.upgrade(&fixture.manifest("new\n"));
    assert!(upgraded.stderr.contains("conflict with \"cmmc\""), "{upgraded}");
    assert_eq!(values(&versions), ["base\na\n"]);

    let status = fixture.plane.cmmc(&["status", "auth", "-n", &fixture.platform]);
    assert!(status.stderr.contains("Helm may also write the key k, and cmmc undoes each such write"), "{status}");
}
