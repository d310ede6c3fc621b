//! One team's slow fragments do not hold up another team's edit.

use cmmc_e2e::{Controller, Kind, eventually_eq};
use serde_json::json;

use crate::fixture::{Fixture, own_plane};

const FRAGMENTS: usize = 12;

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
    let rule = json!({"each": "", "rule": "type(self) != list || self.all(a, self.all(b, a + b >= 0))"});
    fixture.merge(&json!({"strategy": "Yaml", "onInvalid": "Drop", "fragment": {"rules": [rule]}}));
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
