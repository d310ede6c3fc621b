//! A first merge has no ledger to show what it leaves out, and no release that would stop it.

use anyhow::Result;
use cmmc_sim::{
    api::Kind,
    format::Entries,
    network::Trouble,
    operations::{change_target, delete_merge_target, move_selector},
    setting,
    stage::Stage,
    world::Fragment,
};

use crate::script::{CONFINED, PLAIN, await_trace, move_entry_west, play, seconds};

#[test]
fn an_entry_that_moves_just_after_the_watches_have_caught_up_is_in_the_first_merge() {
    for left_behind in [Fragment::Valid(Entries::new()), Fragment::Absent] {
        play(CONFINED, async |stage| {
            await_trace(stage, "list configmaps west/ labelSelector").await?;
            stage.network.suffer(Trouble::Lag(Kind::CONFIG_MAP, Some("west")), seconds(5));
            move_entry_west(stage, left_behind.clone())?;
            stage.wait(seconds(5)).await?;
            stage.settle().await
        });
    }
}

#[test]
fn a_first_merge_waits_for_a_namespace_that_is_down_for_a_passing_cause() {
    for kind in [Kind::MERGE_SOURCE, Kind::CONFIG_MAP] {
        play(CONFINED, async |stage| {
            stage.network.suffer(Trouble::Failing(kind, "east"), seconds(30));
            stage.wait(seconds(30)).await?;
            stage.settle().await
        });
    }
}

/// The watch of MergeSources delivers what the catch-up waits for, and the new selector only a moment later.
#[test]
fn a_selector_that_moves_while_the_watches_catch_up_leaves_nothing_out_of_a_first_merge() {
    play(PLAIN, async |stage| {
        stage.settle_for_good().await?;
        stage.network.suffer(Trouble::Lag(Kind::MERGE_SOURCE, None), seconds(5));
        stage.edit("alice")?;
        stage.wait(seconds(1)).await?;
        change_target(stage)?;
        stage.wait(seconds(2)).await?;
        move_selector(stage, None).await?;
        stage.wait(seconds(5)).await?;
        stage.settle().await
    });
}

/// The first write is delayed by ten seconds. `give_up` follows at once, or after a second try has been stored.
fn after_a_late_first_write(give_up: impl AsyncFn(&mut Stage) -> Result<()> + Copy) {
    for (is_fatal, pause) in [(false, 0), (false, 5), (true, 0), (true, 5)] {
        play(PLAIN, async |stage| {
            stage.network.suffer(Trouble::LateMerge { by: seconds(10), is_fatal }, seconds(30));
            await_trace(stage, "delayed by").await?;
            stage.wait(seconds(pause)).await?;
            give_up(stage).await?;
            stage.wait(seconds(60)).await?;
            stage.view().former_targets_are_released()
        });
    }
}

#[test]
fn a_late_first_write_leaves_nothing_once_the_merge_target_is_deleted() {
    after_a_late_first_write(delete_merge_target);
}

#[test]
fn a_late_creation_leaves_nothing_after_a_second_try_and_a_restart() {
    play(PLAIN, async |stage| {
        stage.delete(&stage.target_key())?;
        stage.network.suffer(Trouble::LateMerge { by: seconds(15), is_fatal: false }, seconds(30));
        await_trace(stage, "wrote the target").await?;
        stage.replicas[0].kill();
        delete_merge_target(stage).await?;
        stage.wait(seconds(60)).await?;
        stage.view().former_targets_are_released()
    });
}

#[test]
fn a_late_first_write_leaves_nothing_once_another_target_is_named() {
    after_a_late_first_write(async |stage| change_target(stage));
}

#[test]
fn a_late_first_write_leaves_nothing_once_another_target_is_named_and_the_status_is_lost() {
    after_a_late_first_write(async |stage| {
        change_target(stage)?;
        stage.wipe_status(&setting::merge_target())
    });
}
