//! Where cmmc cannot keep a promise. The random histories allow or leave out these cases, and each test shows how far
//! the harm goes. `docs/development/simulation.md` lists them.

use anyhow::{Context as _, Result, ensure};
use cmmc_shared::api::annotation;
use cmmc_sim::{
    api::{Denial, Key, Kind},
    check::versions::merged,
    faults::deny,
    format::{Entries, Format, INTRUDER},
    network::{CONTROLLER, Trouble},
    operations::{change_target, create_merge_target, delete_merge_target, move_selector, rewrite},
    setting::{self, HOME, Setting},
    stage::Stage,
    world::{Fragment, FragmentOrder, Tenure},
};
use serde_json::json;
use tokio::time::Instant;

use crate::script::{CONFINED, PLAIN, await_trace, has_moving_entry, move_entry_west, play, seconds};

fn target(stage: &Stage) -> Key {
    stage.setting.target(&stage.world.target)
}

fn merged_in(stage: &Stage, target: &Key) -> Result<Entries> {
    Ok(merged(&stage.setting.entries(stage.targets.get(target).as_deref())?))
}

fn is_ready(stage: &Stage) -> Result<bool> {
    Ok(stage.view().ready(&setting::merge_target())?["status"] == "True")
}

fn remove_annotation(stage: &Stage, name: &str) -> Result<()> {
    stage.apply(&target(stage), json!({"metadata": {"annotations": {name: null}}}))
}

/// The MergeTarget is deleted while the write is on its way. A new one then takes over what that has left.
#[test]
fn a_first_write_that_is_delayed_for_longer_than_twenty_seconds_stays() {
    play(PLAIN, async |stage| {
        stage.delete(&target(stage))?;
        stage.network.suffer(Trouble::LateMerge { by: seconds(40), is_fatal: false }, seconds(30));
        await_trace(stage, "delayed by").await?;
        delete_merge_target(stage).await?;
        stage.world.set_tenure(Tenure::Named);
        stage.wait(seconds(60)).await?;
        ensure!(!merged_in(stage, &target(stage))?.is_empty(), "the write has left nothing");
        create_merge_target(stage).await?;
        stage.settle().await?;
        delete_merge_target(stage).await
    });
}

#[test]
fn an_entry_that_moves_into_a_source_that_cannot_be_read_is_missing_until_it_can() {
    play(CONFINED, async |stage| {
        stage.settle().await?;
        let (user, until) = (CONTROLLER.into(), Instant::now() + seconds(600));
        deny(stage, Denial { user, verbs: None, kind: None, namespace: Some("west"), until });
        stage.network.break_connections();
        stage.wait(seconds(30)).await?;
        move_entry_west(stage, Fragment::Valid(Entries::new()))?;
        stage.wait(seconds(30)).await?;
        ensure!(!has_moving_entry(stage)? && !is_ready(stage)?, "the entry has stayed, or Ready hides that it has not");
        stage.settle().await
    });
}

/// A controller that sees the MergeTarget being created waits for its watches. One that finds it at its start has only
/// just listed everything, and does not list it again for each of thousands of targets.
#[test]
fn a_first_merge_that_pairs_an_old_selector_with_new_labels_lacks_those_sources_until_the_watch_has_caught_up() {
    play(PLAIN, async |stage| {
        // No status can be stored at first, which delays the first merge.
        stage.network.suffer(Trouble::Failing(Kind::MERGE_TARGET, HOME), seconds(10));
        stage.network.suffer(Trouble::Failing(Kind::MERGE_SOURCE, HOME), seconds(28));
        stage.network.suffer(Trouble::Lag(Kind::MERGE_SOURCE, None), seconds(28));
        await_trace(stage, "watch mergesources").await?;
        move_selector(stage, None).await?;
        await_trace(stage, "wrote the target").await?;
        ensure!(merged_in(stage, &target(stage))?.is_empty(), "the first merge has waited");
        stage.settle().await
    });
}

/// Names another target and wipes the status. The new target is merged, and the former keeps what it had.
async fn the_former_target_keeps_its_entries(stage: &mut Stage) -> Result<()> {
    let former = target(stage);
    let entries = merged_in(stage, &former)?;
    change_target(stage)?;
    stage.wipe_status(&setting::merge_target())?;
    stage.replicas[0].kill();
    stage.wait(seconds(60)).await?;
    ensure!(merged_in(stage, &former)? == entries, "the former target has changed");
    ensure!(merged_in(stage, &target(stage))? == entries && is_ready(stage)?, "the new target is not merged");
    Ok(())
}

#[test]
fn a_former_target_keeps_its_entries_if_both_the_status_and_one_of_its_annotations_are_lost() {
    for name in [annotation::MANAGED_BY, annotation::LEDGER] {
        play(PLAIN, async |stage| {
            stage.settle().await?;
            remove_annotation(stage, name)?;
            the_former_target_keeps_its_entries(stage).await
        });
    }
}

#[test]
fn a_former_target_in_another_cluster_keeps_its_entries_if_the_status_is_lost() {
    play(Setting { has_accounts: true, is_remote: true, ..PLAIN }, async |stage| {
        stage.settle().await?;
        the_former_target_keeps_its_entries(stage).await
    });
}

#[test]
fn an_edit_under_concat_joins_the_base_if_both_the_status_and_the_annotation_are_lost() {
    play(Setting { format: Format::Concat, overwrites: true, ..PLAIN }, async |stage| {
        stage.settle().await?;
        let edit = stage.entry(INTRUDER, Kind::CONFIG_MAP);
        let mut entries = stage.view().entries()?;
        // As a part of the base, the edit goes ahead of the fragments.
        let first_merged = merged(&entries).pop_first().context("nothing is merged")?;
        stage.world.orders.push(FragmentOrder { order: 0, entries: vec![edit.clone(), first_merged] });
        entries.push(edit);
        rewrite(stage, &entries)?;
        remove_annotation(stage, annotation::MANAGED_BY)?;
        stage.wipe_status(&setting::merge_target())?;
        stage.replicas[0].kill();
        stage.wait(seconds(60)).await?;
        ensure!(is_ready(stage)?, "the target is not merged");
        entries.iter().try_for_each(|entry| stage.view().has(entry))
    });
}
