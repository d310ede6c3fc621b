//! Faults that start or end while the controller is finding out what they are.

use std::time::Duration;

use anyhow::{Result, ensure};
use cmmc_sim::{
    api::Kind,
    faults::{ban, restore_etcd},
    journal,
    network::Trouble,
    operations::change_target,
    stage::Stage,
    trials::a_closed_namespace_without_sources_stops_nobody,
    world::Fragment,
};

use crate::script::{CONFINED, PLAIN, await_trace, play, seconds};

/// Both teams' edits come into one write, which a policy refuses.
async fn refuse_alice_beside_bob(stage: &mut Stage) -> Result<()> {
    stage.settle_for_good().await?;
    stage.suspend(true)?;
    stage.wait(seconds(2)).await?;
    ban(stage, "alice", seconds(60))?;
    stage.edit("bob")?;
    stage.wait(seconds(2)).await?;
    stage.suspend(false)
}

async fn settle_without_blaming_bob(stage: &mut Stage) -> Result<()> {
    stage.settle().await?;
    ensure!(!journal::has("source=\"west/bob\" reason=Refused"), "bob is blamed for alice's entry");
    Ok(())
}

#[test]
fn a_policy_that_is_lifted_between_two_dry_runs_gets_no_other_team_blamed() {
    play(PLAIN, async |stage| {
        refuse_alice_beside_bob(stage).await?;
        await_trace(stage, "dryRun=All: 4").await?;
        settle_without_blaming_bob(stage).await
    });
}

#[test]
fn a_refusal_of_everything_that_starts_between_two_dry_runs_gets_no_other_team_blamed() {
    play(PLAIN, async |stage| {
        refuse_alice_beside_bob(stage).await?;
        await_trace(stage, "dryRun=All").await?;
        stage.network.suffer(Trouble::TooLarge(Kind::CONFIG_MAP), seconds(5));
        stage.wait(seconds(5)).await?;
        settle_without_blaming_bob(stage).await
    });
}

/// By the time that the server answers, the restored etcd has passed the versions that the watches had seen.
#[test]
fn a_server_that_is_silent_about_a_broken_watch_is_listed_again() {
    play(PLAIN, async |stage| {
        stage.settle_for_good().await?;
        stage.back_up();
        stage.edit("alice")?;
        stage.settle_for_good().await?;
        stage.network.suffer(Trouble::Partition("first"), Duration::from_millis(300));
        restore_etcd(stage).await?;
        change_target(stage)?;
        for _ in 0..20 {
            stage.edit("bob")?;
        }
        stage.settle().await
    });
}

#[test]
fn a_namespace_that_cannot_be_watched_and_has_no_source_stalls_no_target() {
    play(CONFINED, async |stage| {
        stage.give("alice", Fragment::Absent)?;
        stage.settle_for_good().await?;
        a_closed_namespace_without_sources_stops_nobody(stage).await
    });
}

/// The edit after the restore gets the version of the edit that was lost, which the controller has read.
#[test]
fn a_restore_just_after_the_watches_were_opened_again_is_noticed() {
    play(PLAIN, async |stage| {
        stage.suspend(true)?;
        stage.wait(seconds(60)).await?;
        stage.back_up();
        stage.network.break_connections();
        stage.wait(Duration::from_millis(300)).await?;
        stage.edit("alice")?;
        stage.wait(Duration::from_millis(300)).await?;
        restore_etcd(stage).await?;
        stage.edit("alice")?;
        for _ in 0..20 {
            stage.edit("bob")?;
        }
        stage.suspend(false)?;
        stage.settle().await
    });
}
