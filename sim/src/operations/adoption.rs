//! The target's owner hands entries of the base over to the teams that give them too.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    other_writers::{rewrite, rewrite_key},
    resources::{delete_merge_target, name_target},
};
use crate::{
    check::{versions::merged, view::View},
    format::{Format, by},
    journal::{count, note},
    plugin::adopt_all,
    setting::{self, KEY},
    stage::{PATIENCE, Stage},
};

/// The owner adds an entry, a team gives it too, and the owner hands it over, all before the controller has looked.
pub async fn adopt(stage: &mut Stage) -> Result<()> {
    let team = stage.pick_team();
    let key = team.target_key();
    let before = stage.view().entries_in(key)?;
    if merged(&before).is_empty() {
        return Ok(());
    }
    let entry = stage.entry(team.name, stage.setting.source_kind);
    let mut entries = before.clone();
    entries.insert(stage.rng.usize(..=before.len()), entry.clone());
    rewrite_key(stage, key, &entries)?;
    stage.add(team.name, &entry)?;
    if adopt_all(stage)? {
        count("met: adoption");
        // From now on, an earlier version of the fragment would take the entry out again.
        stage.source(team.name).adopt(by(team.name, &entries));
    } else {
        rewrite_key(stage, key, &before)?;
    }
    stage.pause().await
}

/// A target that was kept by hand has the teams' entries. Its MergeTarget is created suspended, adopts, and is resumed.
pub async fn move_in(stage: &mut Stage) -> Result<()> {
    stage.mend()?;
    delete_merge_target(stage).await?;
    // A policy against a team's entry would refuse the owner's write too.
    stage.allow_all();
    name_target(stage)?;
    let entries = mix_by_hand(stage)?;
    rewrite(stage, &entries)?;
    note("user", "creates the MergeTarget, suspended");
    let mut manifest = stage.setting.merge_target(&stage.world.target);
    manifest["spec"]["suspend"] = json!(true);
    stage.world.is_first_target = true;
    stage.world.is_suspended = true;
    stage.apply(&setting::merge_target(), manifest)?;
    stage.pause().await?;
    ensure!(adopt_all(stage)?, "adopt hands nothing over");
    stage.world.named_target().adopted = entries;
    stage.pause().await?;
    stage.suspend(false)?;
    // Until then it has no finalizer, and deleting it would leave the entries as they were.
    let is_claimed = |view: &View<'_>| {
        ensure!(view.is_managed(), "the target is not claimed");
        Ok(())
    };
    stage.until(2 * PATIENCE, is_claimed).await
}

/// Lets each team of the main key edit, and returns the base with their entries in it, in no merge order.
fn mix_by_hand(stage: &mut Stage) -> Result<Vec<String>> {
    let mut entries = stage.view().entries()?;
    for team in stage.setting.teams().iter().filter(|team| team.target_key() == KEY) {
        stage.edit(team.name)?;
        stage.source(team.name).forget_earlier_shares();
        let share = stage.source(team.name).shares[0].clone();
        let mut position = stage.pick(&[0, entries.len()]);
        for entry in share {
            // Under `Concat`, the base must have a fragment in one piece.
            if stage.setting.format != Format::Concat {
                position = stage.rng.usize(position..=entries.len());
            }
            entries.insert(position, entry);
            position += 1;
        }
    }
    Ok(entries)
}
