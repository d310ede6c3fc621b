//! What a validator costs the teams whose edits are good, and when it is asked again.

use std::time::Duration;

use anyhow::{Result, ensure};
use cmmc_sim::{
    journal,
    kubelet::Mishap,
    setting::{HOME, Setting},
    stage::Stage,
    world::Fragment,
};

use crate::script::{PLAIN, await_trace, play, seconds};

const VALIDATED: Setting = Setting { has_validator: true, ..PLAIN };

/// Lets `other_edit` happen every 150 ms, and returns how many runs start before bob's edit is in the target.
async fn runs_before_bobs_edit(stage: &mut Stage, other_edit: impl Fn(&mut Stage) -> Result<()>) -> Result<usize> {
    for _ in 0..40 {
        other_edit(stage)?;
        stage.wait(Duration::from_millis(150)).await?;
    }
    let entry = stage.edit("bob")?;
    let before = stage.kubelet.runs();
    while stage.view().has(&entry).is_err() && stage.kubelet.runs() < before + 50 {
        other_edit(stage)?;
        stage.wait(Duration::from_millis(150)).await?;
    }
    Ok(stage.kubelet.runs() - before)
}

#[test]
fn a_stream_of_good_edits_that_is_faster_than_the_validator_starves_nobody() {
    play(VALIDATED, async |stage| {
        stage.settle_for_good().await?;
        let runs = runs_before_bobs_edit(stage, |stage| stage.edit("alice").map(drop)).await?;
        ensure!(runs <= 3, "bob has waited for {runs} runs");
        stage.settle().await
    });
}

/// Each catch-up lists every kind, and delays the reconcile that would see the run's verdict.
#[test]
fn a_removal_that_waits_for_its_run_makes_the_watches_catch_up_only_once() {
    play(VALIDATED, async |stage| {
        stage.settle_for_good().await?;
        let catch_ups = || journal::occurrences("list mergetargets /");
        let before = catch_ups();
        stage.give("alice", Fragment::Absent)?;
        stage.settle_for_good().await?;
        ensure!(catch_ups() == before + 1, "the watches have caught up {} times", catch_ups() - before);
        Ok(())
    });
}

#[test]
fn a_team_that_keeps_making_bad_edits_adds_a_few_runs_to_anothers_edit() {
    play(VALIDATED, async |stage| {
        stage.settle_for_good().await?;
        let runs = runs_before_bobs_edit(stage, |stage| stage.poison("alice")).await?;
        ensure!(runs <= 6, "bob has waited for {runs} runs");
        stage.settle().await
    });
}

#[test]
fn a_team_with_many_bad_objects_adds_no_run_for_each() {
    let crowd: Vec<_> = (0..16).map(|index| format!("crowd-{index}")).collect();
    play(VALIDATED, async |stage| {
        stage.settle_for_good().await?;
        for name in &crowd {
            stage.enlist(name, HOME);
        }
        let runs = runs_before_bobs_edit(stage, |stage| crowd.iter().try_for_each(|name| stage.poison(name))).await?;
        ensure!(runs <= 20, "bob has waited for {runs} runs");
        Ok(())
    });
}

#[test]
fn a_rejected_fragment_is_tried_again_at_a_resync_only_if_the_target_has_changed() {
    play(VALIDATED, async |stage| {
        stage.poison("alice")?;
        stage.settle_for_good().await?;
        let before = stage.kubelet.runs();
        stage.wait(seconds(1300)).await?;
        ensure!(stage.kubelet.runs() == before, "it is tried again beside the same data");

        stage.poison("alice")?;
        stage.settle_for_good().await?;
        let before = stage.kubelet.runs();
        stage.edit("bob")?;
        stage.settle_for_good().await?;
        ensure!(stage.kubelet.runs() == before + 1, "a good edit beside a rejected one costs more than one run");
        stage.wait(seconds(1300)).await?;
        ensure!(stage.kubelet.runs() == before + 3, "it is not tried again, once and with a control");
        stage.settle().await
    });
}

#[test]
fn a_pod_that_outlives_a_crash_is_deleted_and_its_edit_lands() {
    play(VALIDATED, async |stage| {
        stage.settle_for_good().await?;
        stage.kubelet.suffer(Mishap::Hangs, seconds(2));
        stage.edit("bob")?;
        await_trace(stage, "startedAt").await?;
        stage.replicas[0].kill();
        stage.kubelet.heal();
        stage.wait(seconds(8)).await?;
        stage.view().is_settled()
    });
}

#[test]
fn a_validator_that_gives_no_verdict_blames_nobody_and_is_named_by_ready() {
    for mishap in [Mishap::Hangs, Mishap::NoImage, Mishap::Evicted, Mishap::Deleted] {
        play(VALIDATED, async |stage| {
            stage.settle_for_good().await?;
            stage.kubelet.suffer(mishap, seconds(3600));
            stage.edit("bob")?;
            stage.wait(seconds(25)).await?;
            for _ in 0..100 {
                let ready = stage.view().ready(&cmmc_sim::setting::merge_target())?;
                ensure!(ready["reason"] == "validatorUnavailable", "{ready}");
                stage.wait(seconds(1)).await?;
            }
            ensure!(!journal::has("reason=Validator"), "a team is blamed");
            stage.settle().await
        });
    }
}
