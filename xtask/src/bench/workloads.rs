//! The workloads. Each starts its own control plane, and returns its figures as text.

use std::{
    collections::BTreeSet,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;
use cmmc_e2e::Controller;
use serde_json::{Value, json};

use super::stage::{self, Stage, Watch, config_map, memory};

const SAMPLES: usize = 15;
/// A slow controller gets fewer samples: no more are started after this long.
const SAMPLING: Duration = Duration::from_secs(25);
/// An edit has had all its writes once there is none for this long.
const QUIET: Duration = Duration::from_millis(400);
/// Some controllers never come to rest.
const AFTERMATH: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Strategy {
    Concat,
    Yaml,
}

/// One `aws-auth` role. `token` tells its versions apart.
fn role(index: usize, token: &str) -> String {
    format!(
        "- rolearn: arn:aws:iam::111122223333:role/r{index}\n  username: tenant:bench:{token}\n  groups:\n  - tenant:bench:g\n"
    )
}

fn source(index: usize, target: &str, token: &str) -> Value {
    config_map(&format!("part-{index}"), &json!({"into": target}), &role(index, token))
}

fn resources(target: &str, strategy: Strategy) -> [Value; 2] {
    let rule = "(self.groups + [self.username]).all(n, n.startsWith('tenant:' + source.namespace + ':'))";
    let settings = match strategy {
        Strategy::Concat => json!({}),
        Strategy::Yaml => json!({
            "strategy": "Yaml",
            "paths": [{"path": "", "identity": ["rolearn"], "ignoreCase": true}],
            "fragment": {"rules": [{"each": "", "rule": rule}]},
        }),
    };
    let resource = |kind, spec| json!({"apiVersion": cmmc_shared::api::API_VERSION, "kind": kind, "metadata": {"name": format!("{target}-merge")}, "spec": spec});
    let route = json!({"name": format!("{target}-merge"), "data": "k"});
    [
        resource("MergeTarget", json!({"target": target, "data": {"k": settings}})),
        resource("MergeSource", json!({"selector": {"into": target}, "source": {"data": "k"}, "target": route})),
    ]
}

/// A controller that has merged `out`, and has come to rest if it ever does.
struct Merged {
    controller: Controller,
    watch: Watch,
    stage: Stage,
}

impl Merged {
    fn start(stage: Stage, binary: &Path, sources: usize, strategy: Strategy, token: &str) -> Result<Self> {
        stage.create((0..sources).map(|index| source(index, "out", token)).chain(resources("out", strategy)))?;
        let (mut watch, mut controller) = (stage.watch("metadata.name%3Dout")?, stage.spawn(binary)?);
        controller.wait_until_ready()?;
        stage.until(&mut watch, |event| event.matches("rolearn").count() >= sources)?;
        stage.settle(Duration::from_secs(1), Duration::from_secs(20));
        Ok(Self { controller, watch, stage })
    }

    /// The median time of `write`, which gets a number and a token that must reach the target, and the writes for each.
    fn sample(
        &mut self,
        floor: Duration,
        write: impl Fn(usize, &str) -> Result<http::Request<Vec<u8>>>,
    ) -> Result<String> {
        let (start, writes, mut times) = (Instant::now(), self.stage.writes(), Vec::new());
        while times.len() < SAMPLES && start.elapsed() < SAMPLING {
            let token = token(times.len());
            times.push(self.stage.time(write(times.len(), &token)?, &mut self.watch, &token)?);
            self.stage.settle(QUIET, AFTERMATH);
        }
        let samples = u32::try_from(times.len())?;
        let writes = f64::from(u32::try_from(self.stage.writes() - writes)?) / f64::from(samples);
        let time = median(times);
        let ratio = time.as_secs_f64() / floor.as_secs_f64();
        Ok(format!(
            "{ratio:.1} times the floor ({time:.1?} against {floor:.1?}, {samples} samples), {writes:.1} writes, {}",
            self.peak()?
        ))
    }

    fn edit(&mut self, floor: Duration, sources: usize) -> Result<String> {
        self.sample(floor, |sample, token| {
            let index = sample * 7 % sources;
            stage::patch(&format!("part-{index}"), &json!({"data": {"k": role(index, token)}}))
        })
    }

    fn peak(&self) -> Result<String> {
        Ok(format!("peak {:.1} MiB", memory(&self.controller, "VmHWM")?))
    }
}

pub fn token(sample: usize) -> String {
    format!("edit-{sample}-end")
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// What no controller can beat: one source write and its event, and one write of the whole target and its event.
pub fn floor(stage: &Stage, sources: usize, filler: &str) -> Result<Duration> {
    let rest: String = (1..sources).map(|index| role(index, filler)).collect();
    stage.create(["floor-source", "floor-target"].map(|name| config_map(name, &json!({}), "")))?;
    let (mut source, mut target) =
        (stage.watch("metadata.name%3Dfloor-source")?, stage.watch("metadata.name%3Dfloor-target")?);
    let mut sample = |sample| {
        // The same pause as between edits, so that both find the machine equally awake.
        stage.settle(QUIET, AFTERMATH);
        let token = token(sample);
        let first = stage::patch("floor-source", &json!({"data": {"k": role(0, &token)}}))?;
        let second = stage::replace(&config_map("floor-target", &json!({}), &(role(0, &token) + &rest)))?;
        Ok(stage.time(first, &mut source, &token)? + stage.time(second, &mut target, &token)?)
    };
    Ok(median((0..SAMPLES).map(&mut sample).collect::<Result<_>>()?))
}

pub fn edits(binary: &Path, sources: usize, strategy: Strategy) -> Result<String> {
    let stage = Stage::new()?;
    let floor = floor(&stage, sources, "first")?;
    Merged::start(stage, binary, sources, strategy, "first")?.edit(floor, sources)
}

pub fn full_target(binary: &Path) -> Result<String> {
    let (stage, filler) = (Stage::new()?, "x".repeat(940));
    let floor = floor(&stage, 1000, &filler)?;
    Merged::start(stage, binary, 1000, Strategy::Yaml, &filler)?.edit(floor, 1000)
}

pub fn labelling(binary: &Path) -> Result<String> {
    let stage = Stage::new()?;
    let floor = floor(&stage, 10, "first")?;
    stage.create((0..SAMPLES).map(|sample| source(100 + sample, "nothing", &token(sample))))?;
    let label = json!({"metadata": {"labels": {"into": "out"}}});
    Merged::start(stage, binary, 10, Strategy::Concat, "first")?
        .sample(floor, |sample, _| stage::patch(&format!("part-{}", 100 + sample), &label))
}

pub fn rest(binary: &Path) -> Result<String> {
    let merged = Merged::start(Stage::new()?, binary, 100, Strategy::Concat, "first")?;
    let before = merged.stage.writes();
    sleep(Duration::from_secs(70));
    Ok(format!("{} writes, {}", merged.stage.writes() - before, merged.peak()?))
}

/// `kubectl apply` leaves a copy of each object in an annotation, which even a list of metadata carries.
pub fn crowd(binary: &Path, is_applied: bool) -> Result<String> {
    let (stage, text) = (Stage::new()?, "x".repeat(20_000));
    let other = |index| {
        let mut other = config_map(&format!("other-{index}"), &json!({"app": "other"}), &text);
        if is_applied {
            other["metadata"]["annotations"] =
                json!({"kubectl.kubernetes.io/last-applied-configuration": other.to_string()});
        }
        other
    };
    stage.create((0..5000).map(other))?;
    Merged::start(stage, binary, 10, Strategy::Concat, "first")?.peak()
}

pub fn first_start(binary: &Path) -> Result<String> {
    const TARGETS: usize = 200;
    let stage = Stage::new()?;
    let objects = |index: usize| {
        let target = format!("out-{index}");
        [2 * index, 2 * index + 1]
            .map(|part| source(part, &target, "first"))
            .into_iter()
            .chain(resources(&target, Strategy::Concat))
    };
    stage.create((0..TARGETS).flat_map(objects))?;
    let (mut watch, mut merged) = (stage.watch("")?, BTreeSet::new());
    let (start, mut controller) = (Instant::now(), stage.spawn(binary)?);
    controller.wait_until_ready()?;
    stage.until(&mut watch, |event| {
        let name = event.split_once(r#""name":"out-"#).and_then(|(_, rest)| rest.split('"').next());
        merged.extend(name.filter(|_| event.matches("rolearn").count() == 2).map(str::to_owned));
        merged.len() == TARGETS
    })?;
    Ok(format!("{:.1?}, peak {:.1} MiB", start.elapsed(), memory(&controller, "VmHWM")?))
}

/// Among 100 sources, each round edits one, breaks one, adds one under a new name and deletes the last one added.
pub fn churn(binary: &Path, length: Duration) -> Result<()> {
    let Merged { controller, mut watch, stage } = Merged::start(Stage::new()?, binary, 100, Strategy::Yaml, "first")?;
    println!("| Minute | Changes | Resident MiB |\n|---|---|---|");
    let (start, mut minute) = (Instant::now(), 0);
    for round in 0.. {
        if start.elapsed() >= Duration::from_mins(minute) {
            println!("| {minute} | {} | {:.1} |", 4 * round, memory(&controller, "VmRSS")?);
            minute += 1;
            if start.elapsed() >= length {
                break;
            }
        }
        stage.create([source(1000 + round, "out", "new")])?;
        stage.send(stage::patch(
            &format!("part-{}", (round + 3) % 100),
            &json!({"data": {"k": format!("- [broken {round}")}}),
        )?)?;
        if round > 0 {
            stage.send(stage::delete(&format!("part-{}", 999 + round))?)?;
        }
        let edit = json!({"data": {"k": role(round % 100, &token(round))}});
        stage.time(stage::patch(&format!("part-{}", round % 100), &edit)?, &mut watch, &token(round))?;
        sleep(QUIET);
    }
    Ok(())
}
