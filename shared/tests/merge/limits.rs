//! Inputs that are too large or too deep to write out as cases.

use cmmc_shared::{
    api::{MAX_DATA_BYTES, MAX_KEYS, Reason},
    plan::Plan,
};
use serde_json::{Value, json};

use crate::world::{World, patch};

fn with_identities() -> Value {
    json!({"strategy": "Yaml", "paths": [{"path": "", "identity": ["id"]}]})
}

/// The namespace of each rejected source. All must be rejected for this reason.
#[track_caller]
fn rejected(plan: &Plan, reason: Reason) -> Vec<&str> {
    assert!(plan.problems().iter().all(|problem| problem.reason == reason), "{:?}", plan.problems());
    plan.verdicts.iter().filter(|each| each.problem.is_some()).map(|each| &*each.object.name.namespace).collect()
}

#[test]
fn a_target_can_be_filled_to_its_last_byte() {
    let mut world = World::new(&json!({"onInvalid": "KeepLast", "separator": ""}));
    world.put("home/out", "other", "12345");
    world.put("a", "k", &"a".repeat(MAX_DATA_BYTES - 6));
    world.put("b", "k", "b");
    assert_eq!(world.reconcile("t").0.problems(), []);
    assert_eq!(world.target().unwrap().size(), MAX_DATA_BYTES);

    world.put("b", "k", "bb");
    assert_eq!(rejected(&world.reconcile("t").0, Reason::TooLarge), ["b"]);
    assert!(world.value().unwrap().ends_with("ab"));
}

#[test]
fn newcomers_are_refused_room_before_those_who_grow() {
    let tenths = |letter: &str, count: usize| letter.repeat(MAX_DATA_BYTES / 10 * count);
    let mut world = World::new(&json!({"strategy": "Lines"}));
    world.put("m", "k", &tenths("m", 3));
    world.reconcile("t");
    world.put("m", "k", &tenths("m", 6));
    world.put("a", "k", &tenths("a", 5));
    world.put("z", "k", "small");
    assert_eq!(rejected(&world.reconcile("t").0, Reason::TooLarge), ["a"]);
    assert_eq!(world.value().unwrap().len(), tenths("m", 6).len() + "\nsmall\n".len());
}

#[test]
fn keys_share_the_room_and_the_one_that_has_it_keeps_it() {
    let mut world = World::new(&Value::Null);
    world.merge_targets["t"]["spec"]["data"] = json!({"*": {"strategy": "Copy"}});
    patch(&mut world.merge_sources["s"], &json!({"spec": {"target": {"data": "{namespace}"}}}));
    world.put("m", "k", &"m".repeat(600_000));
    world.reconcile("t");
    world.put("a", "k", &"a".repeat(600_000));
    assert_eq!(rejected(&world.reconcile("t").0, Reason::TooLarge), ["a"]);
    world.put("m", "k", "m");
    assert_eq!(world.reconcile("t").0.problems(), []);
    assert_eq!(world.target().unwrap().size(), 600_001);
}

#[test]
fn a_target_has_a_thousand_keys_and_refuses_a_newcomer() {
    let mut world = World::new(&Value::Null);
    world.merge_targets["t"]["spec"]["data"] = json!({"*": {"strategy": "Copy"}});
    patch(&mut world.merge_sources["s"], &json!({"spec": {"source": {"data": "*"}, "target": {"data": "{key}"}}}));
    (0..MAX_KEYS).for_each(|index| world.put("m", &format!("m{index}"), "text"));
    assert_eq!(world.reconcile("t").0.problems(), []);
    world.put("a", "a", "text");
    assert_eq!(rejected(&world.reconcile("t").0, Reason::TooLarge), ["a"]);
    assert_eq!(world.target().unwrap().data.len(), MAX_KEYS);

    world.object("m").data.remove("m0");
    assert_eq!(world.reconcile("t").0.problems(), []);
    assert!(world.target().unwrap().data.contains_key("a"));
}

#[test]
fn empty_fragments_use_up_no_keys() {
    let mut world = World::new(&Value::Null);
    world.merge_targets["t"]["spec"]["data"] = json!({"*": {"strategy": "Copy"}});
    patch(&mut world.merge_sources["s"], &json!({"spec": {"source": {"data": "*"}, "target": {"data": "{key}"}}}));
    (0..=MAX_KEYS).for_each(|index| world.put("a", &format!("a{index}"), ""));
    world.put("z", "z", "text");
    assert_eq!(world.reconcile("t").0.problems(), []);
    assert_eq!(world.target().unwrap().data.len(), 1);
}

#[test]
fn the_ledger_has_room_for_5000_fragments() {
    let mut world = World::new(&with_identities());
    (0..5000).for_each(|index| world.put(&format!("n{index}"), "k", &format!("- id: {index}\n")));
    assert_eq!(world.reconcile("t").0.problems(), []);
    assert_eq!(world.value().unwrap().lines().count(), 5000);
}

#[test]
fn the_ledger_has_room_for_8000_entries_from_100_sources_and_then_refuses_newcomers() {
    let items =
        |source, count| (0..count).map(|index| format!("- id: {source}-{index}")).collect::<Vec<_>>().join("\n");
    let mut world = World::new(&with_identities());
    (0..100).for_each(|source| world.put(&format!("n{source}"), "k", &items(source, 80)));
    assert_eq!(world.reconcile("t").0.problems(), []);
    world.put("a", "k", &items(100, 4000));
    assert_eq!(rejected(&world.reconcile("t").0, Reason::TooLarge), ["a"]);
    assert_eq!(world.value().unwrap().lines().count(), 8000);
}

#[test]
fn status_lists_a_hundred_problems_and_counts_all() {
    let mut world = World::new(&with_identities());
    (0..150).for_each(|index| world.put(&format!("n{index}"), "k", "["));
    let (_, status) = world.reconcile("t");
    assert_eq!((status.problems.len(), status.problem_count), (100, 150));
}

#[test]
fn nesting_stops_at_100() {
    let mut world =
        World::new(&json!({"strategy": "Json", "jsonSchema": "{}", "fragment": {"rules": [{"rule": "self != 1"}]}}));
    let brackets = |depth: usize| format!("\n{}1{}", "{a: ".repeat(depth), "}".repeat(depth));
    world.put("a", "k", &brackets(100));
    world.put("b", "k", &brackets(101));
    world.put("c", "k", &format!("\n{}", "[".repeat(100_000)));
    world.put("d", "k", &format!("\n{}1", "- ".repeat(100_000)));
    let (plan, status) = world.reconcile("t");
    assert_eq!(rejected(&plan, Reason::Syntax), ["b", "c", "d"]);
    for problem in status.problems {
        assert_eq!(problem.message, "line 2: nested more than 100 levels deep");
    }
}

#[test]
fn a_rule_that_would_exhaust_the_stack_holds_the_key() {
    let rules = [
        format!("{}true{}", "(".repeat(90), ")".repeat(90)),
        format!("{}1{} == 1", "[".repeat(90), "]".repeat(90)),
        format!("{}1{} == 1", "{1:".repeat(1000), "}".repeat(1000)),
        format!("{}1{} == 1", "size(".repeat(500), ")".repeat(500)),
        format!("1{} == 1", "+1".repeat(390)),
        format!("1{} == 1", "+1".repeat(2000)),
        format!("self{} == 1", ".a".repeat(390)),
        format!("self{} == 1", "[0]".repeat(390)),
        format!("self{} == ''", ".trim()".repeat(390)),
        format!("{}true", "false?true:".repeat(300)),
        format!("1{}", " in []".repeat(390)),
        format!("1{}", " in 1".repeat(800)),
    ];
    for rule in rules {
        let mut world = World::new(&json!({"fragment": {"rules": [{"rule": rule}]}}));
        world.put("a", "k", "text");
        let (plan, status) = world.reconcile("t");
        assert!(rejected(&plan, Reason::InvalidSettings).is_empty());
        assert_eq!((status.problem_count, world.value()), (1, None), "{rule}");
    }
}

#[test]
fn a_long_or_fairly_deep_rule_runs() {
    let rules = [
        format!("{}true", "true&&".repeat(600)),
        format!("{}self == 'text'", "self == 'other' || ".repeat(150)),
        format!("{}true{}", "(".repeat(15), ")".repeat(15)),
        format!("self{} == 'text'", ".trim()".repeat(25)),
        format!("{}true{}", "[1].all(x, ".repeat(12), ")".repeat(12)),
        format!("0{} == 25", "+1".repeat(25)),
    ];
    for rule in rules {
        let mut world = World::new(&json!({"fragment": {"rules": [{"rule": rule}]}}));
        world.put("a", "k", "text");
        assert_eq!(world.reconcile("t").0.problems(), [], "{rule}");
        assert_eq!(world.value(), Some("text"));
    }
}

#[test]
fn a_key_that_min_sources_holds_keeps_its_room() {
    let mut world = World::new(&json!({"strategy": "Lines", "minSources": 2}));
    world.merge_targets["t"]["spec"]["data"]["j"] = json!({"strategy": "Lines"});
    patch(&mut world.merge_sources["s"], &json!({"spec": {"source": {"data": "*"}, "target": {"data": "{key}"}}}));
    world.put("a", "k", "a");
    world.put("m", "k", &"m".repeat(600_000));
    world.reconcile("t");
    world.object("m").data.clear();
    world.put("z", "j", &"z".repeat(600_000));
    let reasons: Vec<_> = world.reconcile("t").0.problems().iter().map(|problem| problem.reason).collect();
    assert_eq!(reasons, [Reason::MinSources, Reason::TooLarge]);
    assert_eq!(world.value().unwrap().len(), 600_003);
}

#[test]
fn a_namespace_past_its_share_of_a_plans_memory_crowds_out_only_itself_and_keeps_its_entries() {
    let mut world = World::new(&json!({"strategy": "Yaml", "onInvalid": "Drop"}));
    world.put("a/last", "k", "- kept\n");
    world.put("b", "k", &format!("- {}\n", "b".repeat(300_000)));
    world.reconcile("t");
    let comment = format!("# {}\n", "x".repeat(1_000_000));
    (0..17).for_each(|index| world.put(&format!("a/more{index}"), "k", &comment));
    world.put("a/last", "k", &format!("- a larger one\n{comment}"));
    world.put("c", "k", "- new\n");
    assert_eq!(rejected(&world.reconcile("t").0, Reason::TooLarge), ["a"; 2]);
    assert!(world.value().is_some_and(|it| it.starts_with("- kept\n- bbb") && it.ends_with("b\n- new\n")));
}

#[test]
fn aliases_and_depth_swell_a_fragment_only_so_far() {
    let level = |level: usize| format!("- &a{} [{}]\n", level + 1, vec![format!("*a{level}"); 6].join(","));
    let aliases = format!("- &a0 0\n{}", (0..7).map(level).collect::<String>());
    let deep = format!("{}{}{}", "[".repeat(90), "0,".repeat(12_000), "]".repeat(90));
    for (text, reason, figure) in
        [(aliases, Reason::Syntax, "more than 31232 bytes"), (deep, Reason::TooLarge, "room for 1048576")]
    {
        let mut world = World::new(&json!({"strategy": "Json"}));
        world.put("a", "k", &text);
        let problems = world.reconcile("t").0.problems();
        assert!(matches!(&problems[..], [it] if it.reason == reason && it.message.contains(figure)), "{problems:?}");
    }
}

#[test]
fn the_keys_of_one_object_share_its_memory() {
    let mut world = World::new(&json!({"strategy": "Yaml"}));
    patch(&mut world.merge_sources["s"], &json!({"spec": {"source": {"data": "k*"}}}));
    let text = format!("- [{}]", "0,".repeat(70_000));
    (0..3).for_each(|index| world.put("a", &format!("k{index}"), &text));
    let problems = cmmc_shared::plan::plan(&world.snapshot("t")).problems();
    assert!(
        matches!(&problems[..], [it] if it.message.contains("8 MiB of memory that one object has")),
        "{problems:?}"
    );
}
