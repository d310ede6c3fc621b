//! History, pins and undo, with the runbook's two drills.

mod undo;

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Instant,
};

use cmmc_e2e::{Controller, Kind, Output, eventually, eventually_eq};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, metric, own_plane},
    manual::Reader,
};

impl Fixture<'_> {
    fn cmmc(&self, command: &str) -> Output {
        self.plane.cmmc(&[&command.split(' ').collect::<Vec<_>>()[..], &["auth", "-n", &self.platform]].concat())
    }

    /// Each row as `revision source +added -removed`, with teams' names as they are in the test.
    fn rows(&self) -> Vec<String> {
        let model: Value = serde_json::from_str(&self.cmmc("history -o json").stdout).unwrap_or_default();
        let row = |it: &Value| {
            format!("{} {} +{} -{}", it["revision"], it["source"].as_str().unwrap(), it["added"], it["removed"])
        };
        model["items"].as_array().into_iter().flatten().map(|it| row(it).replace(self.scope.prefix(), "")).collect()
    }

    #[track_caller]
    fn await_last_row(&self, row: &str) {
        eventually_eq("the last row of the history", || self.rows().pop(), Some(row.to_owned()));
    }

    /// Gives one line, and waits for its revision.
    #[track_caller]
    fn record(&self, team: &str, line: &str, revision: u32) -> String {
        let namespace = self.give(team, line);
        let is_recorded = || self.rows().last().is_some_and(|row| row.starts_with(&format!("{revision} {team}/part")));
        eventually_eq(&format!("revision {revision}"), is_recorded, true);
        format!("{namespace}/part")
    }

    #[track_caller]
    fn assert_refuses(&self, command: &str, cause: &str) {
        let output = self.cmmc(&format!("{command} --timeout 0"));
        assert!(output.code == 2 && output.stderr.contains(cause), "{output}");
    }
}

fn lines(fixture: Fixture<'_>) -> Fixture<'_> {
    fixture.merge(&json!({"strategy": "Lines"}));
    fixture.await_ready();
    fixture
}

#[test]
fn the_runbooks_drills_undo_a_harmful_edit_and_a_mass_deletion() {
    let plane = own_plane();
    let (controller, reader) = (Controller::start(&plane).unwrap(), Reader::of(&plane, "on-call.md"));
    reader.follow("A cluster to practise on");
    let pinned = || metric(&controller, "cmmc_fragments_pinned");
    reader.follow("A harmful edit");

    // The team's GitOps tool keeps applying it.
    let (is_fixed, versions) = (AtomicBool::new(false), plane.versions(Kind::ConfigMap, "platform", "hosts"));
    let harmful = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"hosts": "*"},
        "metadata": {"namespace": "shop", "name": "hosts", "labels": {"merge-into": "hosts"}},
    });
    thread::scope(|scope| {
        scope.spawn(|| {
            let started = Instant::now();
            for round in (0..).take_while(|_| !is_fixed.load(SeqCst) && started.elapsed().as_secs() < 120) {
                let mut manifest = harmful.clone();
                manifest["metadata"]["annotations"] = json!({"round": round.to_string()});
                plane.apply(&manifest.to_string());
                thread::park_timeout(std::time::Duration::from_millis(200));
            }
        });
        reader.follow("Undo it");
        assert!(reader.run("kubectl cmmc undo platform/hosts").starts_with("Nothing to do"));
        reader.follow("While it is pinned");
        is_fixed.store(true, SeqCst);
    });
    assert_eq!(pinned(), Some(1.0));
    eventually_eq("the team's Event", || plane.events("shop", "hosts").iter().any(|it| it["reason"] == "Pinned"), true);
    reader.follow("After the fix");
    let is_harmed: Vec<_> =
        versions.all().iter().map(|it| it["data"]["hosts"].as_str().unwrap().contains('*')).collect();
    assert!(is_harmed[0] && is_harmed.is_sorted_by(|a, b| a >= b), "{is_harmed:?}");
    eventually_eq("the gauge", pinned, Some(0.0));

    reader.follow("Forty fragments are deleted");
    let values: Vec<_> =
        versions.all().into_iter().map(|it| it["data"]["hosts"].as_str().unwrap().to_owned()).collect();
    let (last, earlier) = values.split_last().unwrap();
    assert!(last.lines().count() == 42 && earlier.contains(last), "{last}");
    let left = || plane.events("platform", "hosts").iter().filter(|it| it["reason"] == "SourceLeft").count();
    eventually_eq("an Event for each", left, 40);
    reader.follow("After the restore");
    assert!(controller.logs().contains("shop/hosts +1 -1"));
}

#[test]
fn undo_goes_back_to_a_revision_or_one_sources_change_and_blame_dates_the_entries() {
    let fixture = lines(Fixture::shared());
    let a = fixture.record("a", "a1", 1);
    fixture.record("b", "b1", 2);
    fixture.record("a", "a2", 3);
    fixture.record("b", "b2", 4);
    assert!(
        fixture.cmmc("history --revision 3").stdout.contains("by e2e")
            && fixture.cmmc("history --revision 9").code == 2
    );
    let blame = fixture.cmmc("blame -o wide").stdout;
    assert!(blame.contains("a/part:1 r3, ") && blame.contains("b/part:1 r4, "), "{blame}");

    assert!(fixture.cmmc("undo --to 1 --dry-run").stdout.contains("-a2\n-b2\n+a1\n"));
    assert_eq!(fixture.cmmc(&format!("undo --source {a}")).code, 0);
    fixture.await_value("a1\nb2\n");
    fixture.await_last_row("5 a/part +1 -1");
    fixture.assert_refuses("undo", "revision 3 is undone already");
    for _ in 0..2 {
        assert_eq!(fixture.cmmc("undo --to 1").code, 0);
        fixture.await_value("a1\n");
    }
    assert!(fixture.cmmc("status").stdout.contains("Pinned") && fixture.cmmc("sources").stdout.contains("Pinned"));
    assert_eq!(fixture.cmmc("unpin --all").code, 0);
    fixture.await_value("a2\nb2\n");
}

#[test]
fn pin_freezes_silences_and_replaces_and_refuses_what_would_be_rejected() {
    let fixture = Fixture::shared();
    fixture.merge(&json!({"strategy": "Yaml"}));
    let team = fixture.give("a", "- one\n");
    fixture.await_value("- one\n");
    let pin = |flags: &str| fixture.cmmc(&format!("pin --source {team}/part{flags}"));
    assert_eq!(pin(" --reason audit").code, 0);
    assert!(fixture.await_note(&team, "Pinned")["message"].as_str().unwrap().ends_with(": audit"));
    fixture.give("a", "- two\n");
    let explained = fixture.plane.cmmc(&["explain", "part", "-n", &team]).stdout;
    assert!(explained.contains("Pinned") && explained.contains("audit"), "{explained}");
    fixture.give("b", "- other\n");
    fixture.await_value("- one\n- other\n");
    // The manifest in Git has no pins, and to apply it leaves them.
    let mut in_git = fixture.plane.get(Kind::MergeTarget, &fixture.platform, "auth").unwrap();
    in_git["spec"].as_object_mut().unwrap().remove("pins").unwrap();
    let manifest = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(manifest.path(), in_git.to_string()).unwrap();
    let diff = fixture.plane.cmmc(&["diff", "-f", manifest.path().to_str().unwrap()]);
    assert!(diff.code == 0 && !diff.stdout.contains("two"), "{diff}");
    assert_eq!(pin(" --empty").code, 0);
    fixture.await_value("- other\n");

    let file = tempfile::NamedTempFile::new().unwrap();
    let from_file = |text: &str| {
        std::fs::write(file.path(), text).unwrap();
        pin(&format!(" --from-file {}", file.path().display()))
    };
    assert!(from_file("- [").stderr.contains("would be rejected in key k: Syntax"));
    assert_eq!(from_file("\u{feff}- mine\r\n").code, 0);
    fixture.await_value("- mine\n- other\n");
    for command in ["pin", "unpin"] {
        assert!(
            fixture
                .cmmc(&format!("{command} --source {team}/prat"))
                .stderr
                .contains(&format!("did you mean {team}/part"))
        );
    }
}

#[test]
fn the_base_and_the_settings_are_recorded_and_are_not_undone_by_a_guess() {
    let fixture = lines(Fixture::shared());
    fixture.record("a", "a1", 1);
    fixture.edit_target("a1\nforeign\n");
    fixture.await_last_row("2 (base) +1 -0");
    fixture.assert_refuses("undo", "revision 2 changed only the base or the settings");
    fixture.amend(&json!({"reservedBytes": 9}));
    fixture.await_last_row("3 (settings) +2 -1");
    assert!(fixture.cmmc("history --revision 3").stdout.contains("+  \"reservedBytes\": 9"));
}

#[test]
fn a_busy_team_prunes_its_own_revisions_and_undo_refuses_where_that_matters() {
    let fixture = lines(Fixture::shared());
    fixture.amend(&json!({"historyLimit": 4}));
    fixture.record("a", "a1", 1);
    let a = fixture.record("a", "a2", 2);
    for revision in 3..8 {
        fixture.record("b", &format!("b{revision}"), revision);
    }
    let numbers = || {
        fixture
            .plane
            .list(Kind::MergeRevision, &fixture.platform)
            .iter()
            .map(|it| it["spec"]["revision"].clone())
            .collect::<Vec<_>>()
    };
    eventually_eq("the pruning", || json!(numbers()), json!([1, 2, 6, 7]));
    fixture.assert_refuses("undo --to 2", "pruned");
    assert!(fixture.cmmc("undo --to 5 --dry-run").stdout.contains("-b7\n+b5\n"));
    assert!(fixture.cmmc(&format!("undo --source {a} --dry-run")).stdout.contains("-a2\n+a1\n"));
    fixture.amend(&json!({"historyLimit": 0}));
    eventually_eq("no history", || numbers().len(), 0);
}

#[test]
fn without_the_right_or_the_crd_merging_goes_on_and_what_was_missed_is_a_gap() {
    let plane = own_plane();
    let controller = Controller::start(&plane).unwrap();
    let fixture = lines(Fixture::on(&plane));
    fixture.record("a", "a1", 1);
    let check = || plane.cmmc(&["check", "--timeout=0s"]).stdout;
    let mut role = plane.get(Kind::ClusterRole, "", "cmmc-manager-role").unwrap();
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"][0] != "mergerevisions");
    plane.replace(&role);
    eventually_eq("the right to go", || check().contains("so there is no history"), true);

    fixture.give("a", "a2");
    fixture.await_value("a2\n");
    fixture.await_event(&fixture.platform, "auth", "HistoryFailed");
    assert!(check().contains("Cannot record history") && metric(&controller, "cmmc_history_failing") == Some(1.0));
    assert_eq!(fixture.rows(), ["1 a/part +1 -0", "null (gap) +0 -0"]);
    fixture.assert_refuses("undo", "not recorded");

    plane.install().unwrap();
    eventually_eq("the right to be back", || check().contains("so there is no history"), false);
    fixture.record("b", "b1", 2);
    assert_eq!(fixture.rows()[1..], ["null (gap) +0 -0", "2 b/part +1 -0"]);
    fixture.assert_refuses("undo --to 1", "a change before revision 2 was not recorded");

    plane.delete(Kind::CustomResourceDefinition, "", "mergerevisions.config.cmmc.k8s.cash.app");
    eventually_eq("the CRD to go", || check().contains("the CRD of MergeRevision is not installed"), true);
    fixture.give("b", "b2");
    fixture.await_value("a2\nb2\n");
    fixture.await_ready();
}

#[test]
fn a_burst_makes_one_revision() {
    let fixture = lines(Fixture::shared());
    fixture.record("a", "a0", 1);
    // On a busy machine, a pause between two edits can end the burst.
    let mut last = 1;
    eventually("twenty edits in one revision", || {
        (0..20).for_each(|edit| drop(fixture.give("a", &format!("a{last}-{edit}"))));
        let is_recorded = |it: &Value| it["spec"]["changes"][0]["after"] == format!("a{last}-19\n");
        let revision = eventually("their revision", || {
            let found = fixture.plane.list(Kind::MergeRevision, &fixture.platform).into_iter().find(is_recorded);
            found.and_then(|it| it["spec"]["revision"].as_u64()).ok_or_else(|| anyhow::anyhow!("there is none"))
        });
        let made = revision - std::mem::replace(&mut last, revision);
        anyhow::ensure!(made == 1, "they made {made}");
        Ok(())
    });
}

#[test]
fn undo_leaves_a_pin_by_hand_and_what_has_come_since_its_first_run() {
    let fixture = lines(Fixture::shared());
    let a = fixture.record("a", "a1", 1);
    fixture.record("b", "b1", 2);
    fixture.record("a", "a2", 3);
    fixture.assert_refuses("undo --to 0", "no such change");
    assert_eq!(fixture.cmmc("undo --to 2").code, 0);
    fixture.await_last_row("4 a/part +1 -1");
    fixture.record("b", "b2", 5);
    fixture.assert_refuses("undo --to 2", "undone already");

    assert_eq!(fixture.cmmc(&format!("pin --source {a} --empty")).code, 0);
    fixture.await_last_row("6 a/part +0 -1");
    for command in ["undo".to_owned(), format!("undo --source {a}")] {
        fixture.assert_refuses(&command, "pinned by hand");
    }
}

#[test]
fn undo_brings_back_the_sources_that_are_still_allowed_and_a_new_selector_blames_no_team() {
    let fixture = lines(Fixture::shared());
    let a = fixture.record("a", "a1", 1);
    fixture.record("b", "b1", 2);
    fixture.plane.patch(Kind::MergeSource, &fixture.platform, "all", json!({"spec": {"selector": {"no": "one"}}}));
    fixture.await_last_row("3 b/part +0 -1");
    assert!(!fixture.cmmc("history --revision 3").stdout.contains("by e2e"));

    let allowed = json!({"kubernetes.io/metadata.name": a.split('/').next()});
    fixture.amend(&json!({"allowedSources": {"namespaceSelector": {"matchLabels": allowed}}}));
    eventually_eq("revision 4", || fixture.rows().last().is_some_and(|row| row.starts_with("4 (settings)")), true);
    let told = fixture.cmmc("undo --to 2").stderr;
    assert!(
        told.contains("b/part stays out") && told.contains("revision 4 changed the base or the settings"),
        "{told}"
    );
    fixture.await_value("a1\n");
}
