//! One team's slow fragments do not hold up another team's edit.

use cmmc_e2e::{Controller, Kind, eventually_eq};
use serde_json::{Value, json};

use crate::fixture::{Fixture, own_plane};

const FRAGMENTS: usize = 12;

/// A list of 230 numbers spends a namespace's whole budget on this rule.
fn with_a_slow_rule() -> Value {
    let rule = json!({"each": "", "rule": "type(self) != list || self.all(a, self.all(b, a + b >= 0))"});
    json!({"strategy": "Yaml", "onInvalid": "Drop", "fragment": {"rules": [rule]}})
}

#[test]
fn another_teams_edit_goes_ahead_of_slow_changes_which_all_land_with_no_further_event() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    // Without notes, nothing writes to the sources, so no event follows the edits.
    let mut controller = Controller::builder(&plane).args(["--annotate-sources=false"]).start().unwrap();
    let (slow, other) = (fixture.scope.namespace("a"), fixture.give("z", "- first\n"));
    let give = |index: usize, text: String| {
        fixture.config_map(&slow, &format!("part-{index:02}"), &fixture.labels(), &json!({"k": text}));
    };
    (0..FRAGMENTS).for_each(|index| give(index, format!("- old {index}\n")));
    fixture.merge(&with_a_slow_rule());
    let old_entries = |value: &str| value.matches("- old").count();
    eventually_eq("the first merge", || fixture.value("k").as_deref().map(old_entries), Some(FRAGMENTS));
    fixture.await_ready();

    // The controller is stopped meanwhile, so that all changes reach it at once.
    let targets = plane.versions(Kind::ConfigMap, &fixture.platform, "out");
    let statuses = plane.versions(Kind::MergeTarget, &fixture.platform, "auth");
    controller.signal("STOP").unwrap();
    for index in 0..FRAGMENTS {
        give(index, format!("- {:?}\n", (1000 * index..1000 * index + 230).collect::<Vec<_>>()));
    }
    fixture.config_map(&other, "part", &fixture.labels(), &json!({"k": "- second\n"}));
    controller.signal("CONT").unwrap();

    let values = || targets.all().iter().map(|it| it["data"]["k"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
    eventually_eq("all changes", || values().last().map(|value| old_entries(value)), Some(0));
    let with_the_edit = values().into_iter().find(|value| value.contains("second")).unwrap();
    assert!(old_entries(&with_the_edit) >= FRAGMENTS / 2, "the edit waited for the slow checks");
    for value in values() {
        assert_eq!(value.lines().filter(|line| line.starts_with('-')).count(), FRAGMENTS + 1, "an entry is missing");
    }

    fixture.await_condition(Kind::MergeTarget, "auth", "Progressing", "False", "nothingToWrite");
    let statuses = statuses.all().iter().map(|it| it["status"].to_string()).collect::<Vec<_>>();
    assert!(statuses.iter().any(|status| status.contains("checksWaiting")));
    assert!(statuses.iter().all(|status| !status.contains("problemsFound")));

    // A target that is made anew has no entries to keep, so nothing waits.
    (0..FRAGMENTS)
        .for_each(|index| give(index, format!("- {:?}\n", (1000 * index..1000 * index + 231).collect::<Vec<_>>())));
    plane.delete(Kind::ConfigMap, &fixture.platform, "out");
    eventually_eq("the target to be back", || fixture.value("k").is_some_and(|value| value.contains("11230")), true);
    for value in values() {
        assert_eq!(value.lines().filter(|line| line.starts_with('-')).count(), FRAGMENTS + 1, "an entry is missing");
    }
}

/// So many changes are listed, in the order of their names, and are too large to be parsed all at once.
#[test]
fn an_entry_that_moves_arrives_before_it_leaves_although_the_newer_change_is_fetched_first() {
    const SOURCES: usize = 130;
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    let mut controller = Controller::builder(&plane).args(["--annotate-sources=false"]).start().unwrap();
    let team = fixture.scope.namespace("a");
    let give = |index: usize, data: Value| {
        fixture.config_map(&team, &format!("part-{index:03}"), &fixture.labels(), &data);
    };
    give(0, json!({"k": "- moves\n"}));
    fixture.merge(&with_a_slow_rule());
    fixture.await_value("- moves\n");
    fixture.await_ready();

    let targets = plane.versions(Kind::ConfigMap, &fixture.platform, "out");
    controller.signal("STOP").unwrap();
    (1..SOURCES).for_each(|index| give(index, json!({"k": "", "unused": "x".repeat(36_000)})));
    give(SOURCES, json!({"k": "- moves\n"}));
    give(0, json!({"k": format!("- {:?}\n", (0..230).collect::<Vec<_>>())}));
    controller.signal("CONT").unwrap();

    let has_both = |value: String| value.contains("229") && value.contains("moves");
    eventually_eq("both changes", || fixture.value("k").is_some_and(has_both), true);
    for version in targets.all() {
        assert!(version["data"]["k"].as_str().unwrap().contains("moves"), "the entry is missing");
    }
}
