//! The workloads. Each starts its own control plane, and returns its figures as text.

use std::{
    collections::BTreeSet,
    path::Path,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use cmmc_e2e::Controller;
use serde_json::json;

use super::{
    content::{Content, TEAMS, merge_source, team},
    stage::{self, NAMESPACE, Stage, Watch, config_map, memory},
    timing::{Floor, Times},
};

/// A slow controller gets fewer samples: no more are started after this long.
const SAMPLING: Duration = Duration::from_secs(40);
/// Long enough for the statuses and the revision that follow an edit.
const QUIET: Duration = Duration::from_millis(1300);
const QUIET_SAMPLES: usize = 11;
const STREAM_SAMPLES: usize = 100;
/// Past this, the controller paces a stream of writes on purpose.
const STREAM_BYTES: usize = 16 << 20;

/// A controller that has merged `out`, and has come to rest if it ever does.
struct Merged {
    controller: Controller,
    watch: Watch,
    content: Content,
    sources: usize,
    stage: Stage,
}

fn stage_with_teams() -> Result<Stage> {
    let stage = Stage::new()?;
    stage.create(
        (0..TEAMS).map(|it| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team(it)}})),
    )?;
    Ok(stage)
}

impl Merged {
    fn start(stage: Stage, binary: &Path, content: Content, sources: usize, merge_sources: usize) -> Result<Self> {
        let into = |index: usize| format!("into-{}", index % merge_sources);
        stage.create((0..sources).map(|index| content.source(index, &into(index))))?;
        stage.create((0..merge_sources).map(|index| merge_source(&into(index), "out")))?;
        stage.create([config_map("out", &json!({}), &content.base()), content.merge_target("out")])?;
        let (mut watch, mut controller) = (stage.watch("metadata.name%3Dout")?, stage.spawn(binary, &[])?);
        controller.wait_until_ready()?;
        stage.until(&mut watch, |event| event.matches(content.sign()).count() > sources)?;
        stage.settle(
            Duration::from_secs(1),
            Duration::from_secs(20) + Duration::from_millis(25) * u32::try_from(sources)?,
        );
        Ok(Self { controller, watch, content, sources, stage })
    }

    fn edit(&mut self, version: usize) -> Result<Duration> {
        let index = version * 7 % self.sources;
        let (text, mark) = self.content.text(index, version);
        let edit = stage::patch(&format!("{}/part-{index}", team(index)), &json!({"data": {"k": text}}))?;
        self.stage.time(edit, &mut self.watch, &mark)
    }

    /// Each edit is timed right after one sample of the floor, so that both meet the same load.
    fn edits(&mut self) -> Result<String> {
        let whole: String = (0..self.sources).map(|index| self.content.text(index, 0).0).collect();
        let mut floor = Floor::new(&self.stage, &self.content.text(0, 0).0, &whole)?;
        let (start, writes, mut quiet) = (Instant::now(), self.stage.writes(), Times::default());
        while quiet.len() < QUIET_SAMPLES && start.elapsed() < SAMPLING {
            sleep(QUIET);
            let least = floor.sample(&self.stage)?;
            sleep(QUIET);
            quiet.add(self.edit(quiet.len() + 1)?, least);
        }
        sleep(QUIET);
        let writes = f64::from(u32::try_from(self.stage.writes() - writes)?) / f64::from(u32::try_from(quiet.len())?);

        let (start, mut stream) = (Instant::now(), Times::default());
        while stream.len() < STREAM_SAMPLES.min(STREAM_BYTES / whole.len()) && start.elapsed() < SAMPLING {
            let least = floor.sample(&self.stage)?;
            stream.add(self.edit(QUIET_SAMPLES + stream.len() + 1)?, least);
        }
        Ok(format!("after quiet {quiet}, {writes:.1} writes; in a stream {stream}; {}", self.peak()?))
    }

    fn peak(&self) -> Result<String> {
        Ok(format!("peak {:.1} MiB", memory(&self.controller, "VmHWM")?))
    }
}

pub fn edits(binary: &Path, sources: usize, content: Content) -> Result<String> {
    Merged::start(stage_with_teams()?, binary, content, sources, 1)?.edits()
}

/// The same 2,000 sources, selected by few MergeSources or by many.
pub fn selectors(binary: &Path, merge_sources: usize) -> Result<String> {
    let stage = stage_with_teams()?;
    stage.create(
        (0..18_000).map(|index| config_map(&format!("other-{index}"), &json!({"app": index.to_string()}), "")),
    )?;
    Merged::start(stage, binary, Content::Yaml, 2000, merge_sources)?.edits()
}

pub fn rest(binary: &Path) -> Result<String> {
    let merged = Merged::start(stage_with_teams()?, binary, Content::Concat, 100, 1)?;
    sleep(QUIET);
    let before = merged.stage.writes();
    sleep(Duration::from_secs(70));
    Ok(format!("{} writes, {}", merged.stage.writes() - before, merged.peak()?))
}

/// `kubectl apply` leaves a copy of each object in an annotation, which even a list of metadata carries.
pub fn crowd(binary: &Path, is_applied: bool) -> Result<String> {
    let (stage, text) = (stage_with_teams()?, "x".repeat(20_000));
    let other = |index| {
        let mut other = config_map(&format!("other-{index}"), &json!({"app": "other"}), &text);
        if is_applied {
            other["metadata"]["annotations"] =
                json!({"kubectl.kubernetes.io/last-applied-configuration": other.to_string()});
        }
        other
    };
    stage.create((0..5000).map(other))?;
    Merged::start(stage, binary, Content::Yaml, 10, 1)?.peak()
}

/// The first start has no rate limit to speak of, so that it is soon over.
pub fn restart(binary: &Path) -> Result<String> {
    const TARGETS: usize = 2000;
    let (stage, content) = (stage_with_teams()?, Content::Yaml);
    let objects = |index: usize| {
        let name = format!("out-{index}");
        [content.source(index, &name), merge_source(&name, &name), content.merge_target(&name)]
    };
    stage.create((0..TARGETS).flat_map(objects))?;
    let (mut watch, mut merged) = (stage.watch("")?, BTreeSet::new());
    let first = stage.spawn(binary, &["--kube-api-qps=5000"])?;
    stage.until(&mut watch, |event| {
        merged.extend(event.split_once(r#""name":"out-"#).and_then(|(_, it)| it.split('"').next()).map(str::to_owned));
        merged.len() == TARGETS
    })?;
    stage.settle(Duration::from_secs(3), Duration::from_mins(5));
    drop((first, watch));

    let (start, writes, mut controller) = (Instant::now(), stage.writes(), stage.spawn(binary, &[])?);
    controller.wait_until_ready()?;
    let figure = |series: &str| -> Option<f64> {
        controller.metrics().lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    };
    for kind in ["mergetarget", "mergesource"] {
        let done = format!("controller_runtime_reconcile_total{{controller=\"{kind}\",result=\"success\"}}");
        while figure(&done) < Some(f64::from(u32::try_from(TARGETS)?)) {
            ensure!(start.elapsed() < Duration::from_mins(5), "it has not seen every {kind} in five minutes");
            sleep(Duration::from_secs(8));
        }
    }
    let (cpu, peak) = (stage::cpu(&controller)?, memory(&controller, "VmHWM")?);
    Ok(format!("{cpu:.1?} of CPU, {} writes, peak {peak:.1} MiB", stage.writes() - writes))
}

/// The plugin is beside the controller.
pub fn plugin(binary: &Path) -> Result<String> {
    let merged = Merged::start(stage_with_teams()?, binary, Content::Yaml, 1000, 1)?;
    let time = |command: &mut Command| {
        let start = Instant::now();
        let status = command.stdout(Stdio::null()).status()?;
        ensure!(status.success(), "{command:?} ended with {status}");
        Ok(start.elapsed())
    };
    let measure = |name: &str| {
        let (mut times, plane) = (Times::default(), &merged.stage.plane);
        for _ in 0..QUIET_SAMPLES {
            let get = time(plane.kubectl().args(["get", "configmaps", "-A", "-l", "into"]))?;
            let mut own = Command::new(binary.with_file_name("kubectl-cmmc"));
            times.add(time(own.args([name, "out", "-n", NAMESPACE, "--kubeconfig"]).arg(plane.kubeconfig()))?, get);
        }
        Ok(format!("{name} {times}"))
    };
    Ok(["status", "sources", "blame"].map(measure).into_iter().collect::<Result<Vec<_>>>()?.join("; "))
}

/// Among 100 sources, each round edits one, breaks one, adds one under a new name and deletes the last one added.
pub fn churn(binary: &Path, length: Duration) -> Result<()> {
    let mut merged = Merged::start(stage_with_teams()?, binary, Content::Yaml, 100, 1)?;
    println!("| Minute | Changes | Resident MiB |\n|---|---|---|");
    let (start, mut minute, name) = (Instant::now(), 0, |index: usize| format!("{}/part-{index}", team(index)));
    for round in 1.. {
        if start.elapsed() >= Duration::from_mins(minute) {
            println!("| {minute} | {} | {:.1} |", 4 * round, memory(&merged.controller, "VmRSS")?);
            minute += 1;
            if start.elapsed() >= length {
                break;
            }
        }
        let stage = &merged.stage;
        stage.create([Content::Yaml.source(1000 + round, "into-0")])?;
        stage
            .send(stage::patch(&name((round + 3) * 7 % 100), &json!({"data": {"k": format!("- [broken {round}")}}))?)?;
        if round > 1 {
            stage.send(stage::delete(&name(999 + round))?)?;
        }
        merged.edit(round)?;
        sleep(Duration::from_millis(400));
    }
    Ok(())
}
