//! The words of both statuses, on which users' scripts and a rollback to the Go controller depend.

use cmmc_shared::{
    api::{MergeSourceStatus, Name, condition},
    plan::plan,
    report::{self, Note, NoteItem, WriteFailure},
};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use serde_json::json;

use crate::world::{HOME, World, id};

const NOW: Time = Time(Timestamp::UNIX_EPOCH);

fn two_sources() -> World {
    let mut world = World::new(&json!({}));
    world.put("a", "k", "- p\n- q");
    world.put("b", "k", "- r\n");
    world
}

fn source_status(world: &World) -> MergeSourceStatus {
    let catalog = world.catalog();
    let merge_source = &catalog.merge_sources[&Name::new(HOME, "s")];
    let mut feed = catalog.feed(merge_source);
    for source in &mut feed.sources {
        source.stage = world.read(&source.id).into();
    }
    report::source_status(&feed, report::source_problem(&catalog, merge_source).as_ref(), &NOW)
}

fn words(conditions: &[Condition], type_: &str) -> String {
    let words = |found: &Condition| format!("{} {} {}", found.status, found.reason, found.message);
    condition::find(conditions, type_).map(words).unwrap_or_default()
}

#[test]
fn healthy_resources_say_what_the_go_controller_said() {
    let mut world = two_sources();
    let (target, source) = (world.reconcile("t").1.conditions, source_status(&world));
    assert_eq!(words(&target, "Ready"), "True targetUpdated Target ConfigMap up to date.");
    assert_eq!(words(&target, "cmmc/Validation"), "True noValidationErrors 1 MergeSources reporting valid data.");
    assert_eq!(words(&source.conditions, "Ready"), "True outputAccumulated Data from 2 ConfigMap(s) accumulated.");
    assert_eq!(source.output, "- p\n- q\n- r\n");
}

#[test]
fn a_merge_source_is_not_ready_without_its_merge_target_or_its_key() {
    let mut world = two_sources();
    world.merge_targets["t"]["spec"]["data"] = json!({"other": {}});
    assert!(words(&source_status(&world).conditions, "Ready").starts_with("False unknownKey"));
    world.merge_targets = json!({});
    let status = source_status(&world);
    assert!(words(&status.conditions, "Ready").starts_with("False targetNotFound"));
    assert_eq!(words(&status.conditions, "Stalled"), "");
}

#[test]
fn output_is_whole_or_stays_as_it_was() {
    let mut world = two_sources();
    world.merge_sources["s"]["status"] = json!({"output": "before"});
    world.unread.insert(id("a"));
    assert_eq!(source_status(&world).output, "before");

    world.unread.clear();
    world.put("a", "k", &"<".repeat(200_000));
    let status = source_status(&world);
    assert_eq!(status.output, "before");
    assert!(words(&status.conditions, "cmmc/RollbackSafe").starts_with("False outputTooLarge"));

    world.merge_sources["s"]["spec"]["order"] = 1.into();
    assert_eq!(source_status(&world).output, "");
}

#[test]
fn only_a_write_that_is_refused_stalls() {
    let snapshot = two_sources().snapshot("t");
    for (setback, ready, stalls) in [
        (WriteFailure::Failed("why".into()), "False errorUpdating why", false),
        (WriteFailure::Refused("why".into()), "False errorUpdating why", true),
        (WriteFailure::Contested("why".into()), "False writerConflict why", false),
    ] {
        let conditions =
            report::target_status(&snapshot.merge_target, &plan(&snapshot), Some(&setback), &NOW).conditions;
        assert_eq!(words(&conditions, "Ready"), ready);
        assert_eq!(condition::find(&conditions, "Stalled").is_some(), stalls);
    }
}

#[test]
fn a_note_changes_with_the_state_and_not_with_each_edit() {
    let mut world = World::new(&json!({"strategy": "Yaml"}));
    let mut note = |text: &str| {
        world.put("a", "k", text);
        let verdicts = world.reconcile("t").0.verdicts;
        Note(verdicts.iter().map(|verdict| NoteItem::of(&Name::new(HOME, "t"), verdict, None)).collect())
            .encode()
            .unwrap()
    };
    assert_eq!(note("p: 1"), r#"[{"mergeTarget":"home/t","key":"k","state":"Merged"}]"#);
    assert_eq!(note("p: 22"), note("p: 333"));
    assert!(
        note("p: 1\np: 2").contains(r#""state":"Stale","reason":"Syntax","line":2,"message":"line 2: duplicate key"#)
    );
}
