//! One history: a cluster is set up, things happen to it, the faults stop, and it must come to rest.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use fastrand::Rng;
use serde_json::json;
use tokio::{runtime, task::LocalSet, time::Instant};

use crate::{
    api::{Key, Kind, Verb},
    check::{self, progress},
    faults::FAULTS,
    format::{Entries, Format, MOVER, OWNER},
    journal::{self, Tally},
    operations::{CARRIERS, OPERATIONS, delete_merge_target, name_target, rewrite},
    replica::Replica,
    route::Route,
    setting::{self, FAR, HOME, KEY, NAMESPACES, Setting, VALIDATORS, encode},
    stage::{PATIENCE, Stage, send},
    step::Step,
    trials::TRIALS,
    world::Fragment,
};

/// Longer than any backoff, and than the time between two checks of a right.
const QUIET: Duration = Duration::from_secs(65);

pub struct Outcome {
    pub seed: u64,
    /// The first check that failed.
    pub failure: Option<String>,
    /// All that happened. The same seed gives the same text.
    pub trace: String,
    pub tally: Tally,
}

/// The name of every operation, fault and trial.
pub fn step_names() -> impl Iterator<Item = &'static str> {
    [OPERATIONS, FAULTS, TRIALS].into_iter().flatten().map(|step| step.name)
}

pub fn run(seed: u64) -> Outcome {
    run_with(seed, Setting::draw, play)
}

/// A history with steps of its own, which start once the controller has. The seed decides only the delays and the base.
pub fn run_script(seed: u64, setting: Setting, script: impl AsyncFnOnce(&mut Stage) -> Result<()>) -> Outcome {
    run_with(seed, |_| setting, script)
}

fn run_with(
    seed: u64,
    setting: impl FnOnce(&mut Rng) -> Setting,
    steps: impl AsyncFnOnce(&mut Stage) -> Result<()>,
) -> Outcome {
    let mut rng = Rng::with_seed(seed);
    // The controller's jitter.
    fastrand::seed(rng.u64(..));
    let runtime = runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    let (result, journal) = LocalSet::new().block_on(&runtime.expect("a runtime with no I/O starts"), async {
        journal::open();
        let mut stage = Stage::new(setting(&mut rng), rng);
        journal::note("setting", format_args!("{:?}", stage.setting));
        let result = match set_up(&mut stage) {
            Ok(()) => steps(&mut stage).await,
            Err(error) => Err(error),
        };
        (result, journal::close())
    });
    let failure = result.err().map(|error| format!("{error:#}").replace("<<", ""));
    Outcome { seed, failure, trace: journal.text, tally: journal.tally }
}

async fn play(stage: &mut Stage) -> Result<()> {
    if stage.rng.u8(..4) > 0 {
        stage.wait(Duration::from_secs(2)).await?;
    }
    // A history that has only a few kinds of step repeats and combines them, as one that has all would not.
    let operations = menu(stage, OPERATIONS, 5);
    let faults = menu(stage, FAULTS, 3);
    for _ in 0..stage.rng.usize(4..12) {
        if stage.backup.is_none() || stage.rng.u8(..4) == 0 {
            stage.back_up();
        }
        let menu = if stage.rng.u8(..3) == 0 { &faults } else { &operations };
        let step = stage.pick(menu);
        take(stage, step).await?;
    }
    if stage.rng.u8(..5) == 0 {
        let trial = menu(stage, TRIALS, 1)[0];
        take(stage, trial).await?;
    }
    // A fault that has only just begun must have time to strike.
    stage.pause().await?;
    stage.settle().await?;
    come_to_rest(stage).await?;
    delete_merge_target(stage).await?;
    stage.until(PATIENCE, progress::contracts_are_gone).await
}

/// Draws so many steps that suit the setting, by their weights.
fn menu(stage: &mut Stage, table: &'static [Step], count: usize) -> Vec<&'static Step> {
    let suitable = table.iter().filter(|step| (step.suits)(&stage.setting));
    let lots: Vec<_> = suitable.flat_map(|step| std::iter::repeat_n(step, step.weight)).collect();
    (0..count).map(|_| stage.pick(&lots)).collect()
}

async fn take(stage: &mut Stage, step: &Step) -> Result<()> {
    journal::count(step.name);
    (step.take)(stage).await.context(step.name)
}

fn set_up(stage: &mut Stage) -> Result<()> {
    let setting = stage.setting;
    for name in NAMESPACES {
        stage.apply(&Key::new(Kind::NAMESPACE, "", name), json!({"metadata": {"labels": {"tenant": "yes"}}}))?;
    }
    if setting.has_validator {
        stage.apply(&Key::new(Kind::NAMESPACE, "", VALIDATORS), json!({}))?;
        stage.kubelet.start();
    }
    if setting.is_remote {
        let home = Stage::call(Verb::Create, &Key::new(Kind::NAMESPACE, "", HOME), json!({"metadata": {"name": HOME}}));
        send(&stage.targets, &home)?;
        send(&stage.network.stranger, &home)?;
        stage.lead_to(FAR)?;
    }
    stage.world.label = stage.word("label");
    if setting.format != Format::Concat {
        let entry = stage.entry(MOVER, setting.source_kind);
        stage.enlist_shared_entry(MOVER, Route::Main);
        stage.source(MOVER).give(Fragment::Valid([entry].into()), setting.on_invalid);
        stage.world.carrier = Some(CARRIERS[0].0);
        for (name, namespace) in CARRIERS {
            stage.enlist(name, namespace);
            stage.give(name, Fragment::Valid(Entries::new()))?;
        }
    }
    for team in setting.teams() {
        stage.enlist_team(team);
        stage.edit(team.name)?;
    }
    // No controller has seen the time before this.
    for source in stage.world.sources.values_mut() {
        source.forget_earlier_shares();
    }

    stage.world.is_first_target = true;
    name_target(stage)?;
    if setting.has_large_base {
        journal::count("met: base too large for the status");
        // Each takes six bytes in the status, as Go writes JSON.
        let base = stage.word(OWNER) + &"<".repeat(270_000);
        rewrite(stage, &[base])?;
    }
    for route in setting.routes {
        stage.create_merge_source(*route)?;
    }
    stage.apply(&setting::merge_target(), setting.merge_target(&stage.world.target))?;
    if setting.has_accounts && setting.target_kind == Kind::CONFIG_MAP {
        aim_a_secret_at_the_config_map(stage)?;
    }

    for name in ["first", "second"].into_iter().take(1 + usize::from(setting.has_standby)) {
        stage.replicas.push(Replica::start(name, setting.flags(), &stage.server, &stage.network, stage.rng.fork()));
    }
    Ok(())
}

fn aim_a_secret_at_the_config_map(stage: &mut Stage) -> Result<()> {
    let text = stage.setting.format.write([&stage.entry("smuggled", Kind::SECRET)]);
    let fields = json!({"metadata": {"labels": {"smuggled": "yes"}}, "data": {KEY: encode(Kind::SECRET, &text)}});
    stage.apply(&Key::new(Kind::SECRET, HOME, "smuggled"), fields)?;
    let mut manifest = stage.setting.merge_source(Route::Main, "smuggled");
    manifest["spec"]["source"]["kind"] = json!(Kind::SECRET.name);
    stage.apply(&Key::new(Kind::MERGE_SOURCE, HOME, "smuggler"), manifest)
}

/// The controller must stop writing, and one that starts afresh must find nothing to write.
pub async fn come_to_rest(stage: &mut Stage) -> Result<()> {
    let end = Instant::now() + PATIENCE;
    stage.wait(QUIET).await?;
    while let Some((time, write)) = stage.network.last_write().filter(|(time, _)| time.elapsed() < QUIET) {
        if time > end {
            bail!("the controller does not stop writing: {write}");
        }
        stage.wait(time + QUIET - Instant::now()).await?;
    }
    stage.view().is_settled().context("at rest")?;
    let restarts = stage.replicas.iter().map(|replica| replica.restarts.get()).sum();
    check::history::check(&stage.view(), &stage.backlog, restarts)?;

    let before = stage.network.last_write();
    let version = |stage: &Stage| stage.view().stored_target().map(|target| target.value["metadata"].clone());
    let version_before = version(stage);
    let has_rejections = stage.view().has_problem("Validator")?;
    for replica in &stage.replicas {
        replica.stop();
    }
    stage.wait(Duration::from_secs(8)).await?;
    // Only the validator can say again what it has rejected, so then its Pods and the statuses are written.
    if has_rejections {
        stage.settle().await?;
        ensure!(version(stage) == version_before, "a new controller writes the target at rest");
        return Ok(());
    }
    match stage.network.last_write() {
        Some((_, write)) if stage.network.last_write() != before => bail!("a new controller writes at rest: {write}"),
        _ => Ok(()),
    }
}
