//! What one tenant can cost. Each workload times another team's edits, and fails if one is late or memory is past
//! its bound.

use std::{
    path::Path,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use cmmc_e2e::Controller;
use serde_json::{Value, json};

use super::{
    content::{merge_source, resource},
    stage::{self, NAMESPACE, Stage, Watch, config_map, memory, memory_of},
    timing::{Floor, percentile, token},
};

const SAMPLES: usize = 7;
const BOUND: f64 = 64.0;
const LONGEST_EDIT: Duration = Duration::from_secs(1);

/// The tenant's fragments and another team's go into the key `k` of `out`.
struct Scene {
    controller: Controller,
    watch: Watch,
    floor: Duration,
    stage: Stage,
}

fn resources(target: &str, mut spec: Value) -> [Value; 2] {
    spec["target"] = target.into();
    [resource("MergeTarget", target, &spec), merge_source(target, target)]
}

fn fragment(index: usize, target: &str, text: &str) -> Value {
    let mut fragment = config_map(&format!("part-{index}"), &json!({"into": target}), text);
    fragment["metadata"]["namespace"] = "tenant".into();
    fragment
}

impl Scene {
    fn start(binary: &Path, spec: Value, objects: impl IntoIterator<Item = Value>) -> Result<Self> {
        let stage = Stage::new()?;
        let mut floor = Floor::new(&stage, "", "")?;
        let floors = (0..SAMPLES).map(|_| floor.sample(&stage).inspect(|_| sleep(Duration::from_millis(400))));
        let floor = percentile(floors.collect::<Result<_>>()?, 50);
        stage.create([json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "tenant"}})])?;
        let other = config_map("other", &json!({"into": "out"}), "- the-first\n");
        stage.create(objects.into_iter().chain([other]).chain(resources("out", spec)))?;
        let (mut watch, mut controller) = (stage.watch("metadata.name%3Dout")?, stage.spawn(binary, &[])?);
        controller.wait_until_ready()?;
        stage.until(&mut watch, |event| event.contains("the-first"))?;
        stage.settle(Duration::from_secs(2), Duration::from_mins(2));
        Ok(Self { controller, watch, floor, stage })
    }

    fn edit(&mut self, sample: usize) -> Result<Duration> {
        let edit = stage::patch("other", &json!({"data": {"k": format!("- {}\n", token(sample))}}))?;
        self.stage.time(edit, &mut self.watch, &token(sample))
    }

    /// `meanwhile` is what the tenant does just before each edit.
    fn measure(mut self, binary: &Path, bound: f64, meanwhile: impl Fn(&Stage, usize) -> Result<()>) -> Result<String> {
        let mut times = Vec::new();
        for sample in 0..SAMPLES {
            meanwhile(&self.stage, sample)?;
            times.push(self.edit(sample)?);
            sleep(Duration::from_millis(400));
        }
        self.report(binary, bound, times)
    }

    fn report(&self, binary: &Path, bound: f64, times: Vec<Duration>) -> Result<String> {
        let (longest, time) = (times.iter().max().copied().unwrap_or_default(), percentile(times, 50));
        let ratio = time.as_secs_f64() / self.floor.as_secs_f64();
        let (peak, plugin) = (memory(&self.controller, "VmHWM")?, self.plugin_peak(binary)?);
        let figures = format!(
            "{ratio:.1} times the floor ({time:.0?}, at most {longest:.0?}), peak {peak:.1} MiB, the plugin {plugin:.1} MiB"
        );
        ensure!(peak.max(plugin) < bound, "over {bound} MiB: {figures}");
        ensure!(longest < LONGEST_EDIT, "an edit took over {LONGEST_EDIT:?}: {figures}");
        Ok(figures)
    }

    /// The peak memory of `sources -A`, as last seen before it ended. The plugin is beside the controller.
    fn plugin_peak(&self, controller: &Path) -> Result<f64> {
        let mut command = Command::new(controller.with_file_name("kubectl-cmmc"));
        command.args(["sources", "-A", "--kubeconfig"]).arg(self.stage.plane.kubeconfig()).stdout(Stdio::null());
        let (mut plugin, mut peak) = (command.spawn()?, 0.0);
        loop {
            peak = memory_of(plugin.id(), "VmHWM").unwrap_or(peak);
            if let Some(status) = plugin.try_wait()? {
                ensure!(status.success(), "the plugin ended with {status}");
                return Ok(peak);
            }
            sleep(Duration::from_millis(1));
        }
    }
}

pub fn aliases(binary: &Path, count: usize) -> Result<String> {
    let level = |level: usize| {
        let item = level.checked_sub(1).map_or_else(|| "0".into(), |below| format!("*a{below}"));
        format!("- &a{level} [{}]\n", vec![item; 6].join(","))
    };
    let text: String = (0..7).map(level).collect();
    let fragments = (0..count).map(|index| fragment(index, "out", &text));
    Scene::start(binary, json!({"data": {"k": {"strategy": "Json"}}}), fragments)?.measure(binary, BOUND, |_, _| Ok(()))
}

fn megabytes() -> impl Iterator<Item = Value> {
    (0..300).map(|index| fragment(index, "out", &format!("- {index}{}\n", "x".repeat(1_040_000))))
}

pub fn not_allowed(binary: &Path) -> Result<String> {
    let allowed = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}}});
    let spec = json!({"allowedSources": allowed, "data": {"k": {"strategy": "Yaml"}}});
    Scene::start(binary, spec, megabytes())?.measure(binary, BOUND, |_, _| Ok(()))
}

pub fn large(binary: &Path, max_bytes: Option<u32>) -> Result<String> {
    let spec = json!({"data": {"k": {"strategy": "Yaml", "fragment": {"maxBytes": max_bytes}}}});
    // Without a limit they are valid, and as many as a plan has memory for are parsed.
    let bound = if max_bytes.is_some() { BOUND } else { 2.0 * BOUND };
    Scene::start(binary, spec, megabytes())?.measure(binary, bound, |_, _| Ok(()))
}

/// Each has a target of its own, and all of them change before each edit.
pub fn documents(binary: &Path) -> Result<String> {
    let document = |version: usize| {
        let panel = |id: usize| json!({"id": id, "title": format!("panel {id} {version}"), "grid": {"h": 8, "w": 12}, "on": true});
        let rows = (0..1000).map(|row| json!({"row": row, "panels": (0..4).map(panel).collect::<Value>()}));
        serde_json::to_string_pretty(&json!({"rows": rows.collect::<Value>()})).unwrap_or_default()
    };
    let spec = json!({"data": {"k": {"strategy": "Json"}}});
    let objects = (0..8).flat_map(|index| {
        let target = format!("json-{index}");
        resources(&target, spec.clone()).into_iter().chain([fragment(index, &target, &document(0))])
    });
    Scene::start(binary, spec.clone(), objects)?.measure(binary, 2.0 * BOUND, |stage, sample| {
        let change = json!({"data": {"k": document(sample + 1)}});
        (0..8).try_for_each(|index| stage.send(stage::patch(&format!("tenant/part-{index}"), &change)?))
    })
}

/// Each takes nearly all the steps of a rule, and passes it.
pub fn slow_to_check(binary: &Path) -> Result<String> {
    let rule = json!({"each": "", "rule": "type(self) != list || self.all(a, self.all(b, a + b >= 0))"});
    let text = |index: usize| format!("- {:?}\n", (index..index + 300).collect::<Vec<_>>());
    let spec = json!({"data": {"k": {"strategy": "Yaml", "fragment": {"rules": [rule]}}}});
    let scene = Scene::start(binary, spec, (0..50).map(|index| fragment(index, "out", &text(index))))?;
    scene.measure(binary, BOUND, |stage, sample| {
        stage.send(stage::patch("tenant/part-0", &json!({"data": {"k": text(100 + sample)}}))?)
    })
}

pub fn hasty(binary: &Path) -> Result<String> {
    let objects = [fragment(0, "out", "- small\n"), fragment(1, "out", &format!("- {}\n", "x".repeat(500_000)))];
    let mut scene = Scene::start(binary, json!({"data": {"k": {"strategy": "Yaml"}}}), objects)?;
    let writes = |stage: &Stage| {
        stage.plane.writes(Controller::USER).iter().filter(|it| it.name == "out" && it.resource == "configmaps").count()
    };
    let (start, before, mut times) = (Instant::now(), writes(&scene.stage), Vec::new());
    for edit in 1..=800 {
        scene.stage.send(stage::patch("tenant/part-0", &json!({"data": {"k": format!("- small {edit}\n")}}))?)?;
        sleep(Duration::from_millis(20));
        if edit % 100 == 0 {
            times.push(scene.edit(edit)?);
        }
    }
    let (writes, took) = (writes(&scene.stage) - before, start.elapsed());
    Ok(format!("{writes} writes of 500 KB in {took:.0?}; {}", scene.report(binary, BOUND, times)?))
}
