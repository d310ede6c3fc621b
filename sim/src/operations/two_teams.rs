//! What two teams do with one entry: they pass it on, give it alike, or claim its slot with different values.
//!
//! Who wins a conflict depends on what the controller has seen. So these operations let the cluster settle where that
//! matters, and start their own faults. The outcome is then known exactly.

use std::time::Duration;

use anyhow::{Result, ensure};
use cmmc_shared::api::OnInvalid;

use super::{
    CARRIERS,
    other_writers::{delete_key, delete_target, lose_ledger},
    resources::wipe_status,
};
use crate::{
    check::view::View,
    faults::start_some_fault,
    format::{Entries, Format, in_slot},
    journal::{count, note},
    route::Team,
    stage::Stage,
    world::Fragment,
};

/// The new source gives the entry before the old one drops it.
pub async fn move_entry(stage: &mut Stage) -> Result<()> {
    let [(left, _), (right, _)] = CARRIERS;
    let (from, to) = if stage.world.carrier == Some(left) { (left, right) } else { (right, left) };
    note("user", format_args!("an entry moves from {from} to {to}"));
    stage.world.carrier = Some(to);
    stage.let_a_move_go_unseen();
    for name in [to, from] {
        if stage.rng.bool() {
            stage.edit(name)?;
        } else {
            stage.give(name, Fragment::Valid(Entries::new()))?;
        }
        stage.pause().await?;
    }
    Ok(())
}

/// The entry is written once, and stays in its place until neither team has it.
pub async fn give_alike(stage: &mut Stage) -> Result<()> {
    let (first, second) = pick_pair(stage);
    let on_invalid = stage.setting.on_invalid;
    let author = stage.word("both").replace('.', "-");
    let entry = stage.entry(&author, stage.setting.source_kind);
    stage.mend()?;
    stage.enlist_shared_entry(&author, first.route);
    stage.source(&author).give(Fragment::Valid([entry.clone()].into()), on_invalid);
    for team in [first, second] {
        let own = stage.entry(team.name, stage.setting.source_kind);
        stage.give_as(team.name, Fragment::Valid([own.clone()].into()), &[own, entry.clone()])?;
        stage.pause().await?;
    }
    stage.settle().await?;

    start_some_fault(stage).await?;
    let is_kept = on_invalid == OnInvalid::KeepLast && stage.rng.bool();
    if is_kept {
        stage.give(first.name, Fragment::Invalid)?;
        stage.pause().await?;
    }
    let (leaving, last) = if is_kept { (second, first) } else { (first, second) };
    withdraw(stage, leaving)?;
    stage.pause().await?;
    stage.settle().await?;
    count("met: entry that outlives one of its two teams");

    stage.source(&author).give(Fragment::Absent, on_invalid);
    withdraw(stage, last)?;
    stage.settle().await
}

/// The team that has the slot keeps it, whatever its place in merge order, and whatever is lost meanwhile.
pub async fn conflict_with_an_owner(stage: &mut Stage) -> Result<()> {
    let (owner, loser) = pick_pair(stage);
    let slot = stage.entry("slot", stage.setting.source_kind);
    stage.mend()?;
    let owned = new_claim(stage, owner, &slot);
    stage.give(owner.name, Fragment::Valid(owned))?;
    stage.settle().await?;

    start_some_fault(stage).await?;
    let rejected = give_losing_claim(stage, loser, &slot)?;
    stage.pause().await?;
    match stage.rng.u8(..6) {
        0 => wipe_status(stage).await?,
        1 if stage.setting.has_backups() => delete_target(stage).await?,
        2 if stage.setting.has_backups() => delete_key(stage).await?,
        3 if !stage.setting.has_large_base => {
            lose_ledger(stage).await?;
            // The next step may wipe the status, which has the only copy until the ledger is back.
            stage.settle_for_good().await?;
        }
        4 => {
            let edited = new_claim(stage, owner, &slot);
            stage.give(owner.name, Fragment::Valid(edited))?;
        }
        _ => {}
    }
    resolve(stage, owner, loser, rejected).await
}

/// Both claims come into one plan, and the earlier in merge order wins.
pub async fn conflict_of_newcomers(stage: &mut Stage) -> Result<()> {
    let (one, other) = pick_pair(stage);
    let rank = |team: Team| (team.route.order(), team.namespace, team.object);
    let (winner, loser) = if rank(one) < rank(other) { (one, other) } else { (other, one) };
    let slot = stage.entry("slot", stage.setting.source_kind);
    stage.mend()?;
    stage.settle_for_good().await?;
    stage.suspend(true)?;
    stage.wait(Duration::from_secs(2)).await?;
    let rejected = give_losing_claim(stage, loser, &slot)?;
    let accepted = new_claim(stage, winner, &slot);
    stage.give(winner.name, Fragment::Valid(accepted))?;
    stage.wait(Duration::from_secs(2)).await?;
    stage.suspend(false)?;
    resolve(stage, winner, loser, rejected).await
}

/// Checks that the loser is blamed. Then one of the two gives the slot up, and the other must get it.
async fn resolve(stage: &mut Stage, winner: Team, loser: Team, rejected: Entries) -> Result<()> {
    let is_blamed = |view: &View<'_>| {
        let problem = view.problem_of(loser.name)?.unwrap_or_default();
        ensure!(problem["reason"] == "Conflict", "{} has lost a conflict, and is told {problem}", loser.name);
        Ok(())
    };
    stage.settle_and(is_blamed).await?;
    count("met: conflict");

    start_some_fault(stage).await?;
    if stage.rng.bool() {
        let on_invalid = stage.setting.on_invalid;
        stage.source(loser.name).give(Fragment::Valid(rejected), on_invalid);
        withdraw(stage, winner)?;
    } else {
        withdraw(stage, loser)?;
    }
    stage.pause().await?;
    stage.settle().await
}

/// Two teams that feed one key, in either order.
fn pick_pair(stage: &mut Stage) -> (Team, Team) {
    let teams = stage.setting.teams();
    let mut pairs = Vec::new();
    for one in &teams {
        for other in &teams {
            // The histories set `override` under `Ini`, where the higher order replaces an entry with no conflict.
            let overrides = stage.setting.format == Format::Ini && one.route != other.route;
            if one != other && one.target_key() == other.target_key() && !overrides {
                pairs.push((*one, *other));
            }
        }
    }
    stage.pick(&pairs)
}

/// Two new entries, of which one takes the slot. They must be accepted or rejected together.
fn new_claim(stage: &mut Stage, team: Team, slot: &str) -> Entries {
    let kind = stage.setting.source_kind;
    [stage.entry(team.name, kind), in_slot(&stage.entry(team.name, kind), slot)].into()
}

fn give_losing_claim(stage: &mut Stage, team: Team, slot: &str) -> Result<Entries> {
    let entries = new_claim(stage, team, slot);
    stage.give_as(team.name, Fragment::Invalid, &Vec::from_iter(entries.clone()))?;
    Ok(entries)
}

/// The team replaces its whole fragment, or deletes its object.
fn withdraw(stage: &mut Stage, team: Team) -> Result<()> {
    if stage.rng.u8(..3) == 0 {
        return stage.give(team.name, Fragment::Absent);
    }
    let entry = stage.entry(team.name, stage.setting.source_kind);
    stage.give(team.name, Fragment::Valid([entry].into()))
}
