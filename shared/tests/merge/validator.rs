//! The program that the cases of `validator.yaml` have as their validator, and how many runs a change costs.

use cmmc_shared::reconcile::{Candidate, RunState};
use serde_json::json;

use crate::world::World;

/// It refuses a word that starts with `bad`, the word `broken` without `mended`, and `uses-x` without `has-x`.
pub fn check(Candidate { validator, files, .. }: &Candidate) -> RunState {
    if validator.command != ["check"] {
        return RunState::of_exit(127, "", validator);
    }
    let texts = files.values().filter_map(|value| value.text());
    let words: Vec<_> = texts.flat_map(str::split_whitespace).collect();
    let is_wrong = |word: &&&str| match word.strip_prefix("uses-") {
        Some(name) => !words.contains(&format!("has-{name}").as_str()),
        None => word.starts_with("bad") || (**word == "broken" && !words.contains(&"mended")),
    };
    words.iter().find(is_wrong).map_or(RunState::Passed, |word| RunState::Failed(format!("{word}?")))
}

fn merged_world(teams: usize) -> World {
    let mut world = World::new(&json!({"strategy": "Lines"}));
    world.merge_targets["t"]["spec"]["validator"] = json!({"image": "i", "command": ["check"], "shareOutput": true});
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
