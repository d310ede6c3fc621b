//! Validators in real pods: promtool by its exit code, and CoreDNS by `readyPort`.

use anyhow::{Result, ensure};
use cmmc_e2e::poll;
use cmmc_shared::api::API_VERSION;
use serde_json::{Value, json};

use super::{
    checks::{step, uninstall_chart},
    cluster::{PLATFORM, object},
    images::CHECKERS,
    node::{Node, PATIENCE},
};
use crate::dist::VERSION;

const TEAMS: [&str; 7] = ["team-a", "team-b", "team-c", "team-d", "team-e", "team-f", "team-g"];

pub fn check(node: &Node) -> Result<()> {
    node.helm(None, &json!({"validators": {"enabled": true, "images": [CHECKERS]}}))?;
    node.merge()?;
    node.apply(&TEAMS.map(|team| object("v1", "Namespace", team, json!({}))))?;
    step("promtool refuses one of seven edits, and the other six are merged", || promtool(node))?;
    step("CoreDNS passes by listening, and refuses a zone by ending", || coredns(node))?;
    step("an image that is missing and a command that cannot start blame nobody", || no_verdict(node))?;
    node.kubectl(&["delete", "mergetarget", "prometheus", "dns", PLATFORM])?;
    await_empty_namespace(node)?;
    uninstall_chart(node)?;
    node.await_text(&["get", "namespace", "cmmc-validators", "--ignore-not-found", "-oname"], "")
}

/// Merges the key `k` of the ConfigMaps `name` into a target of that name.
fn merge(node: &Node, name: &str, settings: &Value, mut validator: Value) -> Result<()> {
    validator["image"] = json!(format!("{CHECKERS}:{VERSION}"));
    let source = json!({"selector": {"into": name}, "source": {"data": "k"}, "target": {"name": name, "data": "k"}});
    let target = json!({"target": name, "data": {"k": settings}, "validator": validator});
    node.apply(&[
        object(API_VERSION, "MergeSource", &format!("platform/{name}"), json!({"spec": source})),
        object(API_VERSION, "MergeTarget", &format!("platform/{name}"), json!({"spec": target})),
    ])
}

fn fragment(name: &str, team: &str, text: &str) -> Value {
    let fields = json!({"metadata": {"labels": {"into": name}}, "data": {"k": text}});
    object("v1", "ConfigMap", &format!("{team}/{name}"), fields)
}

fn await_value(node: &Node, name: &str, value: &str) -> Result<()> {
    node.await_text(&["get", "configmap", name, PLATFORM, "--ignore-not-found", "-ojsonpath={.data.k}"], value)
}

fn await_status(node: &Node, name: &str, words: &[&str]) -> Result<()> {
    poll(PATIENCE, || {
        let status = node.kubectl(&["get", "mergetarget", name, PLATFORM, "-ojsonpath={.status}"])?;
        ensure!(words.iter().all(|word| status.contains(word)), "the status lacks one of {words:?}: {status}");
        Ok(())
    })
}

fn await_empty_namespace(node: &Node) -> Result<()> {
    node.await_text(&["get", "pods,secrets", "--namespace=cmmc-validators", "-oname"], "")
}

fn promtool(node: &Node) -> Result<()> {
    const INIT: &str = "global:\n  scrape_interval: 30s\n";
    let job = |team: &str, timeout: u32| format!("- job_name: {team}\n  scrape_timeout: {timeout}s\n");
    let give = |timeout: &dyn Fn(&str) -> u32| {
        node.apply(
            &TEAMS.map(|team| fragment("prometheus", team, &format!("scrape_configs:\n{}", job(team, timeout(team))))),
        )
    };
    let value = |timeout: &dyn Fn(&str) -> u32| {
        format!("{INIT}scrape_configs:\n{}", TEAMS.map(|team| job(team, timeout(team))).concat())
    };
    give(&|_| 10)?;
    let command = ["/bin/promtool", "check", "config", "--syntax-only", "k"];
    merge(node, "prometheus", &json!({"strategy": "Yaml", "init": INIT}), json!({"command": command}))?;
    await_value(node, "prometheus", &value(&|_| 10))?;

    give(&|team| if team == "team-e" { 60 } else { 20 })?;
    await_value(node, "prometheus", &value(&|team| if team == "team-e" { 10 } else { 20 }))?;
    await_status(node, "prometheus", &["team-e/prometheus", "scrape timeout greater than scrape interval"])?;
    node.plugin(&["status", "prometheus", PLATFORM, "--wait"])?;
    await_empty_namespace(node)
}

fn coredns(node: &Node) -> Result<()> {
    let zone = |team: &str, address: &str| format!("{team}.example {{\n  forward . {address}\n}}\n");
    let (good, bad) = (zone("team-a", "192.0.2.53"), zone("team-b", "192.0.2.353"));
    node.apply(&[fragment("dns", "team-a", &good), fragment("dns", "team-b", &bad)])?;
    let init = "example {\n  whoami\n}\n";
    let command = ["/bin/coredns", "-conf", "k", "-dns.port", "1053"];
    let settings = json!({"init": init, "onInvalid": "KeepLast"});
    merge(node, "dns", &settings, json!({"command": command, "readyPort": 1053}))?;
    await_value(node, "dns", &format!("{init}{good}"))?;
    await_status(node, "dns", &["team-b/dns", "not an IP address"])?;
    await_empty_namespace(node)
}

fn no_verdict(node: &Node) -> Result<()> {
    let changes = [
        (json!({"command": ["/bin/absent"]}), "its command cannot start"),
        (json!({"image": format!("{CHECKERS}:absent")}), "ErrImagePull"),
    ];
    for (validator, cause) in changes {
        let patch = json!({"spec": {"validator": validator}}).to_string();
        node.kubectl(&["patch", "mergetarget", "prometheus", PLATFORM, "--type=merge", "--patch", &patch])?;
        await_status(node, "prometheus", &["validatorUnavailable", cause, "noValidationErrors"])?;
    }
    Ok(())
}
