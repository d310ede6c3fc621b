//! Two teams add to a chart's config, on a real control plane that lives as long as this process.

mod cluster;

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::Command,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use cmmc_e2e::{Binaries, Output, Plane, Tool, poll, workspace_root};
use owo_colors::OwoColorize as _;
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use self::cluster::Cluster;

const PATIENCE: Duration = Duration::from_mins(1);
/// Time to read a step before the next one scrolls it away.
const PAUSE: Duration = Duration::from_millis(1500);
const BLAME: &str = "cmmc blame monitoring/prometheus";

#[derive(clap::Args)]
pub struct Demo {
    /// Leave the control plane up to play with, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        say("Building cmmc, and starting etcd, kube-apiserver and the controller on this machine.");
        let binaries = Binaries::build()?;
        let cluster = Cluster::start()?;
        add_teams(&cluster.plane)?;
        upgrade_chart(&cluster.plane)?;
        refuse_one_edit(&cluster.plane)?;
        if self.keep {
            return keep(&cluster.plane, &binaries.plugin);
        }
        say("That is all. `cargo xtask demo --keep` leaves the cluster up to play with.");
        Ok(())
    }
}

fn add_teams(plane: &Plane) -> Result<()> {
    say("A Helm chart renders Prometheus's config.");
    helm(plane, "install prometheus xtask/demo/chart -n monitoring --create-namespace")?;
    say("The platform team adds a MergeTarget, and two teams each add a scrape job in their own namespace.");
    kubectl(plane, "apply -f xtask/demo/platform.yaml -f xtask/demo/teams.yaml")?;
    wait_for(plane, "Ready")?;
    kubectl(plane, BLAME)
}

fn upgrade_chart(plane: &Plane) -> Result<()> {
    say("The chart is upgraded. cmmc's webhook puts the teams' jobs into Helm's own write.");
    helm(plane, "upgrade prometheus xtask/demo/chart -n monitoring --set interval=15s")?;
    wait_for(plane, "Ready")?;
    kubectl(plane, BLAME)
}

fn refuse_one_edit(plane: &Plane) -> Result<()> {
    say("Both teams edit at once. One sets a timeout of 60s, for which Prometheus would refuse the whole file.");
    kubectl(plane, "apply -f xtask/demo/edits.yaml")?;
    wait_for(plane, "Degraded")?;
    say("promtool has refused that edit. There is no kubelet here, so it ran as a process and not in a Pod.");
    let rejected = show("kubectl", plane.try_kubectl()?, "cmmc explain jobs -n search --wait")?;
    ensure!(rejected == Some(1), "the edit was not rejected");
    say("That team keeps its last good job, and the other team's edit is merged.");
    kubectl(plane, BLAME)
}

fn keep(plane: &Plane, plugin: &Path) -> Result<()> {
    say("The manual's examples use the aws-auth recipe, so it is applied too.");
    kubectl(plane, "apply -f examples/aws-auth/test/before.yaml -f examples/aws-auth")?;
    let kubectl = Tool::Kubectl.path()?;
    let helm = Tool::Helm.path()?;
    let folder = |program: &Path| quote(&program.parent().unwrap_or(program).to_string_lossy());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Before the user is told of it, or an early Ctrl-C is missed.
    let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    say("The controller is a process on this machine, so `kubectl cmmc check` warns about its Deployment.");
    say("The cluster stays up until you press Ctrl-C. In another terminal:");
    println!("\nexport KUBECONFIG={}", quote(&plane.kubeconfig().to_string_lossy()));
    println!("export PATH={}:{}:{}:\"$PATH\"", folder(plugin), folder(&kubectl), folder(&helm));
    println!("kubectl cmmc status -A");
    runtime.block_on(interrupts.recv()).context("cannot wait for Ctrl-C")
}

/// Waits until the controller has seen both teams, and has come to this verdict.
fn wait_for(plane: &Plane, verdict: &str) -> Result<()> {
    poll(PATIENCE, || {
        let mut status = plane.try_kubectl()?;
        let output = Output::try_of(status.args(["cmmc", "status", "monitoring/prometheus", "-o", "json"]))?;
        let status: Value = serde_json::from_str(&output.stdout).with_context(|| output.to_string())?;
        let item = &status["items"][0];
        let has_verdict = item["verdict"] == verdict && item["ready"] == true && item["sources"] == 2;
        ensure!(has_verdict, "the MergeTarget did not become {verdict}: {item:#}");
        Ok(())
    })
}

fn kubectl(plane: &Plane, args: &str) -> Result<()> {
    ensure!(show("kubectl", plane.try_kubectl()?, args)? == Some(0), "kubectl failed");
    Ok(())
}

fn helm(plane: &Plane, args: &str) -> Result<()> {
    ensure!(show("helm", plane.helm()?, args)? == Some(0), "helm failed");
    Ok(())
}

/// Prints a command, runs it, and returns its exit code.
fn show(name: &str, mut program: Command, args: &str) -> Result<Option<i32>> {
    anstream::println!("\n{}", format!("$ {name} {args}").bold());
    let status = program.args(args.split(' ')).current_dir(workspace_root()).status()?;
    if io::stdout().is_terminal() {
        thread::sleep(PAUSE);
    }
    Ok(status.code())
}

fn say(text: &str) {
    anstream::println!("\n{}", format!("# {text}").cyan());
}

/// As a shell needs it.
fn quote(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
