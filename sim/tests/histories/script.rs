//! Histories with fixed steps. Each version of a target is checked as in the random ones.

use std::time::Duration;

use anyhow::{Result, ensure};
use cmmc_shared::api::OnInvalid;
use cmmc_sim::{
    api::Kind,
    format::{Entries, Format, MOVER, by},
    history, journal,
    operations::CARRIERS,
    route::Route,
    setting::Setting,
    stage::Stage,
    world::Fragment,
};

pub const PLAIN: Setting = Setting {
    format: Format::Lines,
    on_invalid: OnInvalid::KeepLast,
    overwrites: false,
    source_kind: Kind::CONFIG_MAP,
    target_kind: Kind::CONFIG_MAP,
    has_accounts: false,
    is_confined: false,
    has_standby: false,
    has_large_base: false,
    has_quota: false,
    history_limit: 50,
    asks_for_contracts: false,
    is_remote: false,
    has_validator: false,
    routes: &[Route::Main],
};

/// Under `--namespaces`.
pub const CONFINED: Setting = Setting { is_confined: true, ..PLAIN };

/// Runs the steps on fast and slow networks, for targets that exist already and for ones that do not.
#[track_caller]
pub fn play(setting: Setting, steps: impl AsyncFn(&mut Stage) -> Result<()> + Copy) {
    for seed in 0..8 {
        let outcome = history::run_script(seed, setting, steps);
        if let Some(cause) = outcome.failure {
            panic!("{}seed {seed}: {cause}", outcome.trace);
        }
    }
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Waits for the very moment at which the trace has this text.
pub async fn await_trace(stage: &mut Stage, text: &str) -> Result<()> {
    for _ in 0..30_000 {
        if journal::has(text) {
            break;
        }
        stage.wait(Duration::from_millis(1)).await?;
    }
    ensure!(journal::has(text), "the trace does not have {text:?}");
    Ok(())
}

/// The source in `west` gives the entry that moves. Then the one in `home`, which had it, becomes `left_behind`.
pub fn move_entry_west(stage: &mut Stage, left_behind: Fragment) -> Result<()> {
    let [(home, _), (west, _)] = CARRIERS;
    stage.world.carrier = Some(west);
    stage.give(west, Fragment::Valid(Entries::new()))?;
    stage.give(home, left_behind)
}

pub fn has_moving_entry(stage: &Stage) -> Result<bool> {
    Ok(!by(MOVER, &stage.view().entries()?).is_empty())
}
