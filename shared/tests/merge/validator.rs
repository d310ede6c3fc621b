//! The program that the cases of `validator.yaml` have as their validator, and how many runs a change costs.

use cmmc_shared::{
    api::{KeyState, condition},
    reconcile::{Candidate, RunState},
};
use serde_json::{Value, json};

use crate::world::World;

/// It refuses a word that starts with `bad`, the word `broken` without `mended`, and `uses-x` without `has-x`. Its
/// arguments are files that must be there.
pub fn check(Candidate { validator, files, .. }: &Candidate) -> RunState {
    if validator.command[0] != "check" {
        return RunState::of_exit(127, "", validator);
    }
    if let Some(missing) = validator.command[1..].iter().find(|name| !files.contains_key(*name)) {
        return RunState::Failed(format!("no file {missing}"));
    }
    let texts = files.values().filter_map(|value| value.text());
    let words: Vec<_> = texts.flat_map(str::split_whitespace).collect();
    let is_wrong = |word: &&&str| match word.strip_prefix("uses-") {
        Some(name) => !words.contains(&format!("has-{name}").as_str()),
        None => word.starts_with("bad") || (**word == "broken" && !words.contains(&"mended")),
    };
    words.iter().find(is_wrong).map_or(RunState::Passed, |word| RunState::Failed(format!("{word}?")))
}

fn checked_world(settings: &Value) -> World {
    let mut world = World::new(settings);
    world.merge_targets["t"]["spec"]["validator"] = json!({"image": "i", "command": ["check"], "shareOutput": true});
    world
}

fn merged_world(teams: usize) -> World {
    let mut world = checked_world(&json!({"strategy": "Lines"}));
    for team in 0..teams {
        world.put(&format!("team-{team:02}"), "k", &format!("first-{team}"));
    }
    assert_eq!(world.count_runs(), 1);
    world
}

#[test]
fn a_good_edit_costs_one_run_and_a_restart_or_a_write_of_metadata_costs_none() {
    let mut world = merged_world(3);
    assert_eq!(world.count_runs(), 0);
    world.put("team-01", "k", "second");
    assert_eq!(world.count_runs(), 1);
    world.merge_targets["t"]["spec"]["targetMetadata"] = json!({"labels": {"a": "b"}});
    assert_eq!(world.count_runs(), 0);
}

#[test]
fn one_bad_edit_among_32_costs_at_most_ten_runs_and_stops_no_other() {
    let merged = merged_world(32);
    for bad in 0..32 {
        let mut world = merged.clone();
        let mut expected = Vec::new();
        for team in 0..32 {
            let good = format!("second-{team}");
            world.put(&format!("team-{team:02}"), "k", if team == bad { "bad" } else { &good });
            expected.push(if team == bad { format!("first-{team}") } else { good });
        }
        let runs = world.count_runs();
        assert!(runs <= 10, "{runs} runs for team {bad}");
        assert_eq!(world.value().unwrap().lines().collect::<Vec<_>>(), expected);
    }
}

/// This is no case in `validator.yaml`, because those expect the same status after a restart. A restart forgets the
/// rejection, and no validator runs for a key that is held.
#[test]
fn a_held_key_that_is_deleted_comes_back_without_a_waiting_change_that_the_validator_refuses() {
    let mut world = checked_world(&json!({"strategy": "Yaml", "onInvalid": "Hold"}));
    for (first, second) in [("- a1", "- b1"), ("- [", "- bad")] {
        world.put("a", "k", first);
        world.put("b", "k", second);
        world.reconcile("t");
        assert_eq!(world.value(), Some("- a1\n- b1\n"));
    }

    world.object("home/out").data.remove("k");
    assert!(world.count_runs() > 0);
    assert_eq!(world.value(), Some("- a1\n- b1\n"));

    let (_, status) = world.reconcile("t");
    assert_eq!(world.value(), Some("- a1\n- b1\n"));
    assert_eq!(status.data["k"].state, Some(KeyState::Held));
}

#[test]
fn a_new_target_that_fails_for_want_of_a_held_key_says_so() {
    let mut world = checked_world(&json!({"init": "i\n"}));
    let spec = &mut world.merge_targets["t"]["spec"];
    spec["data"]["other"] = json!({"init": "o\n"});
    spec["validator"]["command"] = json!(["check", "k"]);
    world.put("b", "k", "bad\n");

    let (_, status) = world.reconcile("t");
    let ready = condition::find(&status.conditions, condition::READY).unwrap();
    assert!(ready.message.contains("refuses the target without the keys that are held"), "{}", ready.message);
    assert!(world.target().is_none());
}
