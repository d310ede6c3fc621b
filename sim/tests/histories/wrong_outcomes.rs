//! The checks can fail. Each test forges what a faulty controller would leave, and expects the check that finds it.

use anyhow::{Context as _, Result};
use cmmc_shared::{api::annotation, history::UndoError};
use cmmc_sim::{
    api::{Call, Key, Kind, Verb},
    check::history::{Edit, check_undo},
    format::{Entries, Format, author, in_slot},
    history::{self, come_to_rest},
    network::CONTROLLER,
    operations::{change_target, rewrite},
    plugin::adopt_all,
    route::Route,
    setting::{HOME, KEY, Setting},
    stage::{Stage, send},
    world::Fragment,
};
use serde_json::{Value, json};

use crate::script::{PLAIN, seconds};

const ALL_ROUTES: Setting = Setting { routes: &Route::ALL, ..PLAIN };

/// The steps start in a cluster that has settled, and has stored its first revision.
#[track_caller]
fn fails_with(cause: &str, setting: Setting, steps: impl AsyncFnOnce(&mut Stage) -> Result<()>) {
    let outcome = history::run_script(0, setting, async |stage| {
        stage.settle_for_good().await?;
        steps(stage).await?;
        stage.wait(seconds(0)).await
    });
    let failure = outcome.failure.unwrap_or_default();
    assert!(failure.contains(cause), "{}expected {cause:?}, and got {failure:?}", outcome.trace);
}

fn write_as_controller(stage: &Stage, verb: Verb, key: &Key, body: Value) -> Result<()> {
    send(&stage.server, &Call { user: CONTROLLER.into(), ..Stage::call(verb, key, body) })
}

fn forge_key(stage: &Stage, key: &str, entries: &[String]) -> Result<()> {
    let data = json!({key: stage.setting.format.write(entries)});
    write_as_controller(stage, Verb::Patch, &stage.target_key(), json!({"data": data}))
}

/// Edits alice's fragment, and waits for the revision.
async fn edit(stage: &mut Stage) -> Result<String> {
    let entry = stage.edit("alice")?;
    stage.wait(seconds(5)).await?;
    Ok(entry)
}

/// Both teams give the same entry and no other. Returns it.
async fn give_one_entry(stage: &mut Stage, teams: [&str; 2]) -> Result<String> {
    let entry = "both.100".to_owned();
    stage.enlist_shared_entry("both", Route::Main);
    let on_invalid = stage.setting.on_invalid;
    stage.source("both").give(Fragment::Valid([entry.clone()].into()), on_invalid);
    for team in teams {
        stage.give_as(team, Fragment::Valid(Entries::new()), std::slice::from_ref(&entry))?;
    }
    stage.settle().await?;
    Ok(entry)
}

fn revision(stage: &Stage, number: u32) -> Result<(Key, Value)> {
    let mut revisions = stage.server.all().into_iter().filter(|(key, _)| key.kind == Kind::MERGE_REVISION);
    let (key, stored) =
        revisions.find(|(_, stored)| stored.value["spec"]["revision"] == number).context("no revision")?;
    Ok((key, stored.value.clone()))
}

fn forge_revision(stage: &Stage, number: u32, pointer: &str, value: Value) -> Result<()> {
    let (key, mut stored) = revision(stage, number)?;
    *stored.pointer_mut(pointer).context("the revision lacks that field")? = value;
    stage.apply(&key, json!({"spec": stored["spec"]}))
}

#[test]
fn a_history_that_lacks_the_last_change_is_found() {
    fails_with("the history is not current", PLAIN, async |stage| {
        edit(stage).await?;
        stage.delete(&revision(stage, 2)?.0)?;
        come_to_rest(stage).await
    });
}

#[test]
fn a_crash_while_no_change_waits_explains_no_loss() {
    fails_with("the history is not current", PLAIN, async |stage| {
        edit(stage).await?;
        stage.replicas[0].kill();
        stage.delete(&revision(stage, 2)?.0)?;
        come_to_rest(stage).await
    });
}

#[test]
fn a_gap_with_no_cause_is_found() {
    fails_with("shows a gap, and no fault", PLAIN, async |stage| {
        let (_, mut forged) = revision(stage, 1)?;
        forged["metadata"] = json!({"name": "forged", "ownerReferences": forged["metadata"]["ownerReferences"]});
        forged["spec"]["gap"] = json!(true);
        write_as_controller(stage, Verb::Create, &Key::new(Kind::MERGE_REVISION, HOME, "forged"), forged)
    });
}

#[test]
fn a_gap_that_is_not_marked_is_found() {
    fails_with("revision 2 hides a gap", PLAIN, async |stage| {
        edit(stage).await?;
        forge_revision(stage, 1, "/spec/digestAfter", json!("0"))?;
        come_to_rest(stage).await
    });
}

#[test]
fn a_wrong_revision_is_found_behind_a_gap() {
    for (text, cause) in [("", "revision 2 gives alice"), ("alice.999\n", "which no target has had")] {
        fails_with(cause, PLAIN, async |stage| {
            edit(stage).await?;
            edit(stage).await?;
            stage.edit("bob")?;
            stage.wait(seconds(1) / 2).await?;
            stage.replicas[0].kill();
            stage.wait(seconds(10)).await?;
            edit(stage).await?;
            assert_eq!(revision(stage, 4)?.1["spec"]["gap"], true);
            forge_revision(stage, 2, "/spec/changes/0/after", json!(text))?;
            come_to_rest(stage).await
        });
    }
}

#[test]
fn a_wrong_revision_is_found_behind_an_adoption() {
    fails_with("revision 3 gives alice", PLAIN, async |stage| {
        let [first, second, adopted] = ["alice.100", "alice.101", "alice.102"].map(String::from);
        for entry in [&first, &second] {
            stage.give("alice", Fragment::Valid([entry.clone()].into()))?;
            stage.wait(seconds(5)).await?;
        }
        let mut entries = stage.view().entries()?;
        entries.push(adopted.clone());
        rewrite(stage, &entries)?;
        stage.give("alice", Fragment::Valid([second, adopted].into()))?;
        assert!(adopt_all(stage)?);
        stage.wait(seconds(5)).await?;
        assert_eq!(revision(stage, 4)?.1["spec"]["changes"][0]["of"], "Adoption");
        forge_revision(stage, 3, "/spec/changes/0/after", json!(first + "\n"))?;
        come_to_rest(stage).await
    });
}

#[test]
fn an_undo_that_refuses_a_recorded_edit_is_found_even_after_a_fault() {
    fails_with("is wrong to answer", PLAIN, async |stage| {
        let entry = edit(stage).await?;
        check_undo(&stage.view(), &Edit { entry: &entry, has_met_a_loss: true }, Some(&UndoError::Unrecorded))
    });
}

#[test]
fn an_undo_of_an_edit_that_is_not_recorded_needs_a_fault_and_the_right_refusal() {
    let cases = [
        (false, Some(UndoError::Unrecorded), "no fault has lost a change"),
        (true, Some(UndoError::Pruned), "is wrong to answer"),
        (true, None, "is wrong to answer"),
    ];
    for (has_met_a_loss, refusal, cause) in cases {
        fails_with(cause, PLAIN, async |stage| {
            let entry = edit(stage).await?;
            stage.delete(&revision(stage, 2)?.0)?;
            check_undo(&stage.view(), &Edit { entry: &entry, has_met_a_loss }, refusal.as_ref())
        });
    }
}

#[test]
fn a_source_that_was_rejected_and_has_been_mended_may_not_be_left_out() {
    fails_with("alice is left out", PLAIN, async |stage| {
        stage.give("alice", Fragment::Invalid)?;
        edit(stage).await?;
        let mut entries = stage.view().entries()?;
        entries.retain(|entry| !["alice", "owner"].contains(&author(entry)));
        change_target(stage)?;
        rewrite(stage, &[])?;
        let annotations = json!({annotation::MANAGED_BY: "home/merged"});
        stage.apply(&stage.target_key(), json!({"metadata": {"annotations": annotations}}))?;
        forge_key(stage, KEY, &entries)
    });
}

#[test]
fn an_entry_that_moves_is_found() {
    fails_with("an entry moves unasked", PLAIN, async |stage| {
        let mut entries = stage.view().entries()?;
        entries.rotate_left(1);
        forge_key(stage, KEY, &entries)
    });
}

#[test]
fn an_entry_of_two_orders_that_moves_while_both_give_it_is_found() {
    fails_with("an entry moves unasked", ALL_ROUTES, async |stage| {
        let entry = give_one_entry(stage, ["alice", "carol"]).await?;
        let mut entries = stage.view().entries()?;
        entries.retain(|other| *other != entry);
        entries.insert(0, entry);
        forge_key(stage, KEY, &entries)
    });
}

#[test]
fn adopted_entries_that_have_lost_their_order_are_found() {
    fails_with("the entries were adopted as", PLAIN, async |stage| {
        stage.world.named_target().adopted = stage.view().entries()?.into_iter().rev().collect();
        stage.view().is_settled()
    });
}

#[test]
fn an_entry_in_another_key_is_found() {
    fails_with("no source that may feed the key has given", ALL_ROUTES, async |stage| {
        let mut entries = stage.view().entries()?;
        entries.extend(stage.view().entries_in("users")?.pop());
        forge_key(stage, KEY, &entries)
    });
}

#[test]
fn a_loss_is_found_in_every_key() {
    for key in ALL_ROUTES.keys() {
        fails_with(&format!("in the key {key}"), ALL_ROUTES, async |stage| forge_key(stage, key, &[]));
    }
}

#[test]
fn a_key_of_a_pattern_that_outlives_its_source_is_found() {
    fails_with("outlives its source", ALL_ROUTES, async |stage| {
        stage.give("frank", Fragment::Absent)?;
        stage.settle().await?;
        forge_key(stage, "east.policy.csv", &[])?;
        stage.view().is_settled()
    });
}

#[test]
fn a_conflict_that_both_teams_win_or_the_wrong_one_is_found() {
    for (keeps_owner, cause) in [(true, "two have one slot"), (false, "alice goes from")] {
        fails_with(cause, Setting { format: Format::Env, ..PLAIN }, async |stage| {
            let owned = in_slot("alice.100", "slot");
            let claimed = in_slot("bob.101", "slot");
            stage.give("alice", Fragment::Valid(Entries::from([owned.clone()])))?;
            stage.settle().await?;
            stage.give_as("bob", Fragment::Invalid, std::slice::from_ref(&claimed))?;
            let mut entries = stage.view().entries()?;
            entries.retain(|entry| keeps_owner || *entry != owned);
            entries.push(claimed);
            forge_key(stage, KEY, &entries)
        });
    }
}

#[test]
fn an_entry_that_two_teams_give_and_that_goes_with_the_first_is_found() {
    fails_with("both goes from", PLAIN, async |stage| {
        let entry = give_one_entry(stage, ["alice", "bob"]).await?;
        stage.give("alice", Fragment::Absent)?;
        let mut entries = stage.view().entries()?;
        entries.retain(|other| *other != entry);
        forge_key(stage, KEY, &entries)
    });
}
