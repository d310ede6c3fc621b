//! A Helm release whose chart has the merged key, through the webhook's Service and with no flag.

use std::thread;

use anyhow::{Context as _, Result, ensure};
use cmmc_e2e::{Tool, poll};
use serde_json::json;

use super::{
    checks::{uninstall_chart, watch_target},
    cluster::{BASE, DEPLOYMENT, PLATFORM, SYSTEM, object},
    node::{Node, PATIENCE},
};

pub fn check(node: &Node) -> Result<()> {
    node.helm(None, &json!({"webhook": {"enabled": true}}))?;
    node.kubectl(&["delete", "configmap/out", PLATFORM, "--ignore-not-found"])?;
    upgrade(node, BASE)?;
    node.merge()?;
    let versions = watch_target(node, "helm.versions")?;

    let mut round = 0;
    let mut next_round = || {
        round += 1;
        node.give("team-a", &format!("a{round}\n"))?;
        upgrade(node, &format!("base{round}\n"))?;
        node.await_value(&format!("base{round}\na{round}\nb\n"))
    };
    for _ in 0..7 {
        next_round()?;
    }
    thread::scope(|scope| {
        let roll = || node.kubectl(&["rollout", "restart", SYSTEM, DEPLOYMENT]).and_then(|_| node.await_rollout());
        let rolling = scope.spawn(roll);
        while !rolling.is_finished() {
            next_round()?;
        }
        rolling.join().ok().context("a thread has panicked")?
    })?;
    helm(node, &["rollback", "consumer", "1"])?;

    let last = format!("{BASE}a{round}\nb\n");
    poll(PATIENCE, || {
        ensure!(versions()?.last() == Some(&last), "the last version is not {last:?}");
        Ok(())
    })?;
    for version in versions()? {
        let lines: Vec<_> = version.lines().collect();
        let is_whole = matches!(lines[..], [base, team, "b"] if base.starts_with("base") && team.starts_with('a'));
        ensure!(is_whole, "a version has {version:?}");
    }
    uninstall_chart(node)?;
    helm(node, &["uninstall", "consumer"])
}

fn upgrade(node: &Node, text: &str) -> Result<()> {
    node.write("consumer/Chart.yaml", json!({"apiVersion": "v2", "name": "consumer", "version": "1.0.0"}))?;
    node.write("consumer/templates/out.yaml", object("v1", "ConfigMap", "platform/out", json!({"data": {"k": text}})))?;
    helm(node, &["upgrade", "--install", "consumer", "./consumer", "--history-max=0"])
}

fn helm(node: &Node, args: &[&str]) -> Result<()> {
    node.run(&Tool::Helm.path()?, &[args, &[PLATFORM]].concat()).map(drop)
}
