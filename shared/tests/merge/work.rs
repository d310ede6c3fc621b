//! What one team's fragments add to the work for another team's edit, counted in allocated bytes.

use std::fmt::Write as _;

use cmmc_shared::{
    api::{Reason, State},
    fragment::Budget,
    plan::Plan,
};
use serde_json::{Value, json};

use crate::{
    meter::{MIB, Meter},
    world::patch,
};

const TREES: [&str; 4] = ["Ini", "Json", "Toml", "Yaml"];

/// A section with a name of so many bytes, and so many keys.
fn section(strategy: &str, name_bytes: usize, keys: usize, value: usize) -> String {
    let name = "n".repeat(name_bytes);
    let (mut text, equals) = if matches!(strategy, "Ini" | "Toml") {
        (format!("[{name}]\n"), "=")
    } else {
        (format!("? {name}\n:\n"), ": ")
    };
    (0..keys).for_each(|key| writeln!(text, " k{key}{equals}{value}").unwrap());
    text
}

/// What a small edit by team `z` allocates, once all else has been planned.
fn cost_of_an_edit(meter: &mut Meter, strategy: &str) -> u64 {
    let edits = [1, 2].map(|value| {
        meter.put("z", "k", &section(strategy, 1, 1, value));
        meter.plan().allocated
    });
    edits[1]
}

#[test]
fn a_long_name_above_many_keys_costs_the_name_and_the_keys_and_not_their_product() {
    for strategy in TREES {
        // A base makes the value be edited, and the higher order gives a warning for each key.
        let cost = |name_bytes, keys| {
            let mut meter = Meter::new(&json!({"strategy": strategy, "paths": [{"path": "/*", "override": true}]}));
            meter.world.merge_sources["high"] = meter.world.merge_sources["s"].clone();
            patch(&mut meter.world.merge_sources["high"], &json!({"spec": {"order": 1, "source": {"data": "high"}}}));
            meter.world.put("home/out", "k", &section(strategy, 2, 1, 0));
            meter.put("a", "k", &section(strategy, name_bytes, keys, 1));
            meter.put("b", "high", &section(strategy, name_bytes, keys, 2));
            let first = meter.plan();
            assert_eq!(first.reasons(), [], "{strategy}");
            first.allocated + cost_of_an_edit(&mut meter, strategy)
        };
        let (name, keys, both) = (cost(50_000, 1), cost(500, 500), cost(50_000, 500));
        assert!(both < (name + keys) * 5 / 4, "{strategy}: {name} and {keys}, and together {both}");
    }
}

#[test]
fn under_checks_a_long_name_above_many_keys_is_refused_before_any_path_is_copied() {
    let schema = r#"{"additionalProperties": {"additionalProperties": false}}"#;
    let rules = json!([{"each": "/*", "rule": "false"}]);
    for strategy in TREES {
        for mut settings in [json!({"fragment": {"rules": rules}}), json!({"jsonSchema": schema})] {
            settings["strategy"] = strategy.into();
            let mut meter = Meter::new(&settings);
            meter.put("a", "k", &section(strategy, 100_000, 1000, 1));
            let planned = meter.plan();
            assert_eq!(planned.reasons(), [Reason::TooLarge], "{settings}");
            assert!(planned.allocated < 8 * MIB, "{settings}: {}", planned.allocated);
        }
    }
}

#[test]
fn a_fragment_that_has_no_room_or_quota_is_neither_parsed_nor_written_for_anothers_edit() {
    for strategy in TREES {
        for (keys, quota, reason) in
            [(14_000, json!({}), Reason::TooLarge), (100, json!({"maxBytes": 1000}), Reason::Quota)]
        {
            let mut meter = Meter::new(&json!({"strategy": strategy}));
            meter.world.merge_targets["t"]["spec"]["perNamespace"] = quota;
            let alone = cost_of_an_edit(&mut meter, strategy);
            meter.put("a", "k", &section(strategy, 840_000, keys, 1));
            assert_eq!(meter.plan().reasons(), [reason], "{strategy}");
            let beside = cost_of_an_edit(&mut meter, strategy);
            assert!(beside < alone + 100_000 + 400 * keys as u64, "{strategy}, {reason}: {alone}, and then {beside}");
        }
    }
}

#[test]
fn a_fragment_that_is_rejected_by_itself_adds_nothing_to_anothers_edit() {
    for (strategy, keys, reason) in [("Json", 30_000, Reason::TooLarge), ("Ini", 20_001, Reason::TooLarge)] {
        let mut meter = Meter::new(&json!({"strategy": strategy}));
        let alone = cost_of_an_edit(&mut meter, strategy);
        meter.put("a", "k", &section(strategy, 1_000_000 - 10 * keys, keys, 1));
        assert_eq!(meter.plan().reasons(), [reason], "{strategy}");
        let beside = cost_of_an_edit(&mut meter, strategy);
        assert!(beside < alone + 20_000, "{strategy}: {alone}, and then {beside}");
    }
}

fn with_a_slow_rule(action: &str) -> Value {
    let rule = json!({"each": "", "rule": "type(self) != list || self.all(a, self.all(b, a + b >= 0))"});
    json!({"strategy": "Yaml", "fragment": {"action": action, "rules": [rule]}})
}

/// Two of these take one plan's budget.
fn slow(first: usize) -> String {
    format!("- {:?}\n", (first..first + 160).collect::<Vec<_>>())
}

#[test]
fn the_entries_that_a_rejected_fragment_keeps_are_not_checked_again() {
    for action in ["Reject", "Evict"] {
        let mut meter = Meter::new(&with_a_slow_rule(action));
        meter.put("a", "k", &slow(0));
        let checked = meter.plan().allocated;
        meter.put("a", "k", "[");
        for edit in 0..2 {
            meter.put("z", "k", &format!("- edit {edit}\n"));
            let planned = meter.plan();
            assert_eq!(planned.plan.verdicts[0].state, State::Stale);
            assert!(planned.allocated < checked / 4, "{action}: {checked}, and then {}", planned.allocated);
        }
    }
}

fn states(plan: &Plan) -> Vec<State> {
    plan.verdicts.iter().map(|verdict| verdict.state).collect()
}

#[test]
fn past_its_budget_a_namespaces_newest_changes_wait_and_keep_their_entries() {
    let mut settings = with_a_slow_rule("Reject");
    settings["onInvalid"] = "Drop".into();
    let mut meter = Meter::new(&settings);
    (1..=4).for_each(|index| meter.put(&format!("a/{index}"), "k", &format!("- old {index}\n")));
    meter.plan();
    for index in [4, 3, 2, 1, 5] {
        meter.put(&format!("a/{index}"), "k", &slow(1000 * index));
    }
    meter.put("z", "k", "- other\n");

    let (merged, pending) = (State::Merged, State::Pending);
    let first = meter.plan_within(Budget::for_one_plan()).plan;
    assert_eq!(states(&first), [pending, pending, merged, merged, pending, merged]);
    assert_eq!(first.problems(), []);
    let value = meter.world.value().unwrap();
    assert!(value.starts_with("- old 1\n- old 2\n- - 3000\n") && value.ends_with("4159\n- other\n"), "{value}");

    let second = meter.plan_within(Budget::for_one_plan()).plan;
    assert_eq!(states(&second), [merged, merged, merged, merged, pending, merged]);
    assert_eq!(states(&meter.plan_within(Budget::for_one_plan()).plan), [merged; 6]);
    let value = meter.world.value().unwrap().to_owned();
    meter.world.reconcile("t");
    assert_eq!(meter.world.value(), Some(&*value));
}

#[test]
fn a_change_that_needs_no_check_does_not_overtake_an_older_one_that_waits() {
    let mut meter = Meter::new(&with_a_slow_rule("Reject"));
    meter.put("a/from", "k", "- moves\n");
    meter.plan();
    (1..=2).for_each(|index| meter.put(&format!("a/slow-{index}"), "k", &slow(1000 * index)));
    meter.put("a/to", "k", "- moves\n");
    meter.put("a/from", "unused", "");
    meter.world.object("a/from").data.remove("k");
    meter.put("z", "k", "- other\n");

    let first = meter.plan_within(Budget::for_one_plan()).plan;
    assert!(states(&first).contains(&State::Pending));
    let value = meter.world.value().unwrap();
    assert!(value.contains("- moves\n") && value.contains("- other\n"), "{value}");

    let second = meter.plan_within(Budget::for_one_plan()).plan;
    assert!(!states(&second).contains(&State::Pending));
    assert!(meter.world.value().unwrap().contains("- moves\n"));
}

#[test]
fn the_keys_of_one_object_are_checked_over_several_plans_and_land_together() {
    let mut meter = Meter::new(&with_a_slow_rule("Reject"));
    patch(&mut meter.world.merge_sources["s"], &json!({"spec": {"source": {"data": "k*"}}}));
    meter.put("a", "k0", "- old\n");
    meter.plan();
    (0..5).for_each(|index| meter.put("a", &format!("k{index}"), &slow(1000 * index)));
    for _ in 0..2 {
        let plan = meter.plan_within(Budget::for_one_plan()).plan;
        assert_eq!((states(&plan), plan.problems()), (vec![State::Pending], vec![]));
        assert_eq!(meter.world.value(), Some("- old\n"));
    }
    assert_eq!(states(&meter.plan_within(Budget::for_one_plan()).plan), [State::Merged; 5]);
}
