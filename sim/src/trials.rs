//! Faults that last, each in a cluster that was settled. What the controller must do meanwhile is then known exactly.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use cmmc_shared::{
    api::{Action, Name, OnInvalid, Pin},
    history::UndoScope,
};
use serde_json::json;
use tokio::time::Instant;

use crate::{
    api::{Denial, Verb},
    check::{
        history::{Edit, check_undo},
        view::View,
    },
    faults::{ban, deny, start_some_fault},
    format::{Entries, by},
    journal::{count, note},
    kubelet::Mishap,
    network::{CONTROLLER, Trouble},
    operations::{TEAMS, move_selector},
    setting::{self, HOME, KEY, WRITER, account},
    stage::{PATIENCE, Stage, send},
    step::{Step, steps},
    world::Fragment,
};

pub const TRIALS: &[Step] = steps![
    ready_tells_of_a_change_that_waits: 12,
    a_policy_stops_only_its_team: 4,
    a_pin_holds_while_the_others_flow: 10,
    a_new_check_does_what_its_action_says: 10,
    another_cluster_is_left_alone: 12 if |setting| setting.is_remote,
    a_deleted_source_stays_away: 8 if |setting| setting.is_confined,
    deletions_starve_no_edit: 1 if |setting| !setting.has_large_base,
];

/// Until the trial ends it.
const LASTING: Duration = Duration::from_hours(1);

async fn prepare(stage: &mut Stage) -> Result<()> {
    stage.mend()?;
    stage.settle_for_good().await
}

async fn ready_tells_of_a_change_that_waits(stage: &mut Stage) -> Result<()> {
    let (team, namespace) = TEAMS[0];
    prepare(stage).await?;
    let setting = stage.setting;
    let until = Instant::now() + LASTING;
    let denial = Denial { user: CONTROLLER.into(), verbs: None, kind: None, namespace: None, until };
    match stage.rng.u8(..5) {
        0 | 1 if setting.has_validator => {
            let mishap = stage.pick(&[Mishap::Hangs, Mishap::NoImage, Mishap::Evicted, Mishap::Deleted]);
            stage.kubelet.suffer(mishap, LASTING);
        }
        0 => stage.suspend(true)?,
        4 if setting.is_remote => stage.network.suffer(Trouble::Away { hangs: stage.rng.bool() }, LASTING),
        1 => stage.network.suffer(Trouble::TooLarge(setting.target_kind), LASTING),
        2 if setting.is_confined && !stage.world.has_source_in(namespace) => {
            return a_closed_namespace_without_sources_stops_nobody(stage).await;
        }
        2 if setting.is_confined => deny(stage, Denial { namespace: Some(namespace), ..denial }),
        2 | 3 => deny(stage, Denial { verbs: Some(Verb::READS), kind: Some(setting.source_kind), ..denial }),
        _ => {
            let user = if setting.has_accounts { account(WRITER) } else { CONTROLLER.into() };
            deny(stage, Denial { user, verbs: Some(Verb::WRITES), kind: Some(setting.target_kind), ..denial });
        }
    }
    stage.pause().await?;
    let entry = stage.edit(team)?;
    let is_honest = |view: &View<'_>| {
        let is_ready = view.ready(&setting::merge_target())?["status"] == "True";
        ensure!(!is_ready || view.has(&entry).is_ok(), "Ready is True, while {entry} cannot be written");
        Ok(())
    };
    stage.until(PATIENCE, is_honest).await?;
    stage.wait(Duration::from_secs(10)).await?;
    is_honest(&stage.view())?;
    stage.settle().await
}

/// Under `--namespaces`, a namespace that is deleted must not stall the MergeTargets that have no source in it. That
/// looks the same as a lost Role, so a first fragment there waits unseen until the Role is back.
pub async fn a_closed_namespace_without_sources_stops_nobody(stage: &mut Stage) -> Result<()> {
    let [(team, namespace), (other, _)] = TEAMS;
    let until = Instant::now() + LASTING;
    deny(stage, Denial { user: CONTROLLER.into(), verbs: None, kind: None, namespace: Some(namespace), until });
    stage.wait(Duration::from_secs(10)).await?;
    let entry = stage.edit(other)?;
    let goes_on = |view: &View<'_>| {
        let ready = view.ready(&setting::merge_target())?;
        ensure!(ready["status"] == "True", "a namespace with no source stalls the MergeTarget: {ready}");
        view.has(&entry)
    };
    stage.until(PATIENCE, goes_on).await?;
    count("met: closed namespace without sources");
    stage.edit(team)?;
    stage.pause().await?;
    stage.settle().await
}

/// The Secret comes to name a cluster that may have an object of the same name, with the same entries.
async fn another_cluster_is_left_alone(stage: &mut Stage) -> Result<()> {
    prepare(stage).await?;
    let key = stage.setting.target(&stage.world.target);
    if let Some(target) = stage.targets.get(&key)
        && stage.rng.bool()
    {
        let twin = json!({"metadata": {"name": key.name}, "data": target.value["data"]});
        send(&stage.network.stranger, &Stage::call(Verb::Create, &key, twin))?;
    }
    stage.lead_to(setting::STRANGER)?;
    stage.edit(TEAMS[0].0)?;
    let is_told = |view: &View<'_>| {
        let ready = view.ready(&setting::merge_target())?;
        ensure!(ready["reason"] == "targetConflict", "Ready does not tell of the other cluster: {ready}");
        Ok(())
    };
    stage.until(PATIENCE, is_told).await?;
    stage.lead_to(setting::FAR)?;
    stage.settle().await
}

async fn a_policy_stops_only_its_team(stage: &mut Stage) -> Result<()> {
    prepare(stage).await?;
    let [(refused, _), (other, _)] = TEAMS;
    ban(stage, refused, LASTING)?;
    stage.pause().await?;
    let entry = stage.edit(other)?;
    let others_flow = |view: &View<'_>| {
        ensure!(view.blamed()?.contains(refused), "the status does not name {refused}");
        view.has(&entry)
    };
    stage.until(PATIENCE, others_flow).await?;
    stage.settle().await
}

/// A team is frozen, silenced, or has its edit undone. It then edits or deletes its fragment, while a fault strikes.
async fn a_pin_holds_while_the_others_flow(stage: &mut Stage) -> Result<()> {
    prepare(stage).await?;
    let [(team, namespace), (other, _)] = TEAMS;
    let on_invalid = stage.setting.on_invalid;
    let mut share = by(team, &stage.view().entries()?);
    let mut pins = vec![Pin { source: format!("{namespace}/{team}"), key: KEY.into(), ..Pin::default() }];
    match stage.rng.u8(..4) {
        // A pin with no text freezes the source.
        0 => {}
        1 => {
            pins[0].text = Some(String::new());
            share = Entries::new();
        }
        _ => match edit_and_undo(stage, team, namespace).await? {
            Some(undoing) => pins = undoing,
            None => share = by(team, &stage.view().entries()?),
        },
    }
    note("user", format_args!("sets {pins:?}"));
    stage.source(team).pin(share);
    stage.apply(&setting::merge_target(), json!({"spec": {"pins": pins}}))?;
    stage.settle().await?;

    start_some_fault(stage).await?;
    match stage.rng.u8(..3) {
        0 => stage.give(team, Fragment::Absent)?,
        1 => stage.give(team, Fragment::Invalid)?,
        _ => {
            stage.edit(team)?;
        }
    }
    stage.edit(other)?;
    stage.pause().await?;
    stage.settle().await?;
    note("user", "removes the pin");
    stage.source(team).unpin(on_invalid);
    stage.apply(&setting::merge_target(), json!({"spec": {"pins": null}}))?;
    stage.pause().await
}

/// Returns the pins of `undo --source` for a new edit, or None if it rightly refuses.
async fn edit_and_undo(stage: &mut Stage, team: &str, namespace: &str) -> Result<Option<Vec<Pin>>> {
    let losses_before = stage.backlog.losses;
    let entry = stage.edit(team)?;
    match stage.rng.u8(..4) {
        0 => stage.network.suffer(Trouble::FatalWrite, Duration::from_secs(3)),
        1 => stage.network.suffer(Trouble::LostReplies, Duration::from_secs(3)),
        2 => {
            // The edit is written by then, and its revision is not.
            stage.wait(Duration::from_millis(700)).await?;
            for replica in &stage.replicas {
                replica.kill();
            }
        }
        _ => {}
    }
    stage.wait(Duration::from_secs(3)).await?;
    prepare(stage).await?;
    let history = stage.view().history()?;
    let target = stage.view().target()?.context("there is no target")?;
    let answer = history.undo(&UndoScope::LastChangeOf(Name::new(namespace, team)), &target, &[]);
    let edit = Edit { entry: &entry, has_met_a_loss: stage.backlog.losses > losses_before };
    check_undo(&stage.view(), &edit, answer.as_ref().err())?;
    count(if answer.is_ok() { "met: undo" } else { "met: undo that rightly refuses" });
    Ok(answer.ok())
}

/// The owner adds a rule that all of one team's entries fail. Both teams then edit, while a fault strikes.
async fn a_new_check_does_what_its_action_says(stage: &mut Stage) -> Result<()> {
    let [(team, namespace), (other, _)] = TEAMS;
    let setting = stage.setting;
    stage.edit(team)?;
    prepare(stage).await?;
    let had = by(team, &stage.view().entries()?);
    let action = stage.pick(&[Action::Warn, Action::Reject, Action::Evict]);
    let set_rules = |stage: &Stage, rules| {
        note("user", format_args!("sets the rules {rules}"));
        stage.apply(&setting::merge_target(), json!({"spec": {"data": {KEY: {"fragment": {"rules": rules}}}}}))
    };
    let goes = match setting.on_invalid {
        OnInvalid::KeepLast => action == Action::Evict,
        OnInvalid::Drop => action != Action::Warn,
        OnInvalid::Hold => false,
    };
    if action != Action::Warn {
        stage.source(team).give(Fragment::Invalid, setting.on_invalid);
    }
    if goes {
        stage.source(team).deselect();
    }
    set_rules(stage, json!([{"rule": format!("source.namespace != '{namespace}'"), "action": action}]))?;
    stage.settle().await?;
    let has = by(team, &stage.view().entries()?);
    ensure!(if goes { has.is_empty() } else { has == had }, "under {action:?}, {team} goes from {had:?} to {has:?}");

    start_some_fault(stage).await?;
    stage.edit(other)?;
    let edited = Entries::from([stage.entry(team, setting.source_kind)]);
    if action == Action::Warn {
        stage.give(team, Fragment::Valid(edited.clone()))?;
    } else {
        stage.give_as(team, Fragment::Invalid, &Vec::from_iter(edited.clone()))?;
    }
    stage.pause().await?;
    stage.settle_for_good().await?;
    stage.source(team).give(Fragment::Valid(edited), setting.on_invalid);
    set_rules(stage, json!(null))?;
    stage.pause().await
}

/// Its watch lags, and then shows it with the label for a new selector before it shows that it is gone.
async fn a_deleted_source_stays_away(stage: &mut Stage) -> Result<()> {
    let (team, namespace) = TEAMS[0];
    stage.edit(team)?;
    prepare(stage).await?;
    stage.network.suffer(Trouble::Lag(stage.setting.source_kind, Some(namespace)), Duration::from_millis(1500));
    move_selector(stage, Some(team)).await?;
    stage.wait(Duration::from_secs(3)).await?;
    stage.settle().await
}

/// Sources are deleted faster than the controller can ask the server about them.
pub async fn deletions_starve_no_edit(stage: &mut Stage) -> Result<()> {
    const INTERVAL: Duration = Duration::from_millis(200);
    let crowd: Vec<_> = (0..26).map(|_| stage.word("crowd").replace('.', "-")).collect();
    for name in &crowd {
        stage.enlist(name, HOME);
        stage.edit(name)?;
    }
    prepare(stage).await?;
    note("fault", "every request is slow");
    stage.network.suffer(Trouble::Slow(INTERVAL / 3), LASTING);
    let mut crowd = crowd.iter();
    let mut entry = None;
    for name in crowd.by_ref() {
        stage.give(name, Fragment::Absent)?;
        stage.wait(INTERVAL).await?;
        match &entry {
            None => entry = Some(stage.edit(TEAMS[0].0)?),
            Some(entry) if stage.view().has(entry).is_ok() => break,
            Some(_) => {}
        }
    }
    let has_landed = entry.is_some_and(|entry| stage.view().has(&entry).is_ok());
    ensure!(has_landed, "an edit has waited for 5s, while sources were deleted");
    for name in crowd {
        stage.give(name, Fragment::Absent)?;
    }
    stage.settle().await
}
