//! How many runs of a validator an edit costs. A run takes as long as the cluster needs for a Pod, so none is timed.

use std::{path::Path, time::Duration};

use anyhow::{Result, ensure};
use cmmc_e2e::{Image, Kind, Kubelet, workspace_root};
use serde_json::json;

use super::{
    content::{merge_source, resource},
    stage::{self, NAMESPACE, Stage, config_map},
};

const SOURCES: usize = 32;
const VALIDATORS: &str = "cmmc-validators";

pub fn runs(binary: &Path) -> Result<String> {
    let stage = Stage::new()?;
    for file in ["namespace.yaml", "role.yaml"] {
        stage
            .plane
            .try_apply(&std::fs::read_to_string(workspace_root().join("deploy/components/validators").join(file))?)?;
    }
    let kubelet = Kubelet::start(&stage.plane, VALIDATORS, &[("shell", Image::Programs("/bin".into()))]);
    let validator = json!({"image": "shell", "command": ["sh", "-c", "! grep bad k"]});
    let spec = json!({"target": "out", "data": {"k": {"strategy": "Lines"}}, "validator": validator});
    let name = |index: usize| format!("part-{index:02}");
    let labels = json!({"into": "teams"});
    stage.create((0..SOURCES).map(|index| config_map(&name(index), &labels, &format!("first-{index}\n"))))?;
    stage.create([merge_source("teams", "out"), resource("MergeTarget", "out", &spec)])?;
    let mut watch = stage.watch("metadata.name%3Dout")?;
    let _controller =
        stage.spawn(binary, &[&format!("--validator-namespace={VALIDATORS}"), "--validator-images=shell"])?;
    stage.until(&mut watch, |event| event.contains("first-0"))?;

    // The edits are made during a suspension, so that they all wait together.
    let mut count = |edits: Vec<(usize, String)>, mark: &str| -> Result<usize> {
        let suspend = |on| stage.plane.patch(Kind::MergeTarget, NAMESPACE, "out", json!({"spec": {"suspend": on}}));
        let settle = || stage.settle(Duration::from_secs(1), Duration::from_secs(20));
        suspend(true);
        settle();
        for (index, text) in edits {
            stage.send(stage::patch(&name(index), &json!({"data": {"k": text}}))?)?;
        }
        settle();
        let before = kubelet.pods().len();
        suspend(false);
        stage.until(&mut watch, |event| event.contains(mark))?;
        settle();
        Ok(kubelet.pods().len() - before)
    };
    let good = count(vec![(0, "good\n".into())], "good")?;
    let mut bad = Vec::new();
    for at_fault in [0, 13, SOURCES - 1] {
        let text = |index| if index == at_fault { "bad\n".into() } else { format!("round-{at_fault}-of-{index}\n") };
        bad.push(count((0..SOURCES).map(|index| (index, text(index))).collect(), &format!("round-{at_fault}-"))?);
    }
    ensure!(good == 1 && bad.iter().all(|runs| *runs <= 10), "a good edit took {good} runs, and a bad one {bad:?}");
    Ok(format!("a good edit {good}; one bad edit among {SOURCES}, first, in the middle and last: {bad:?}"))
}
