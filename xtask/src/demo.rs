//! Two teams' roles become one `aws-auth`, on a real control plane that lives as long as this process.

use std::{
    io::{self, IsTerminal},
    path::Path,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use cmmc_e2e::{Binaries, Controller, Output, Plane, Tool, poll, workspace_root};
use owo_colors::OwoColorize as _;
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

const PATIENCE: Duration = Duration::from_mins(1);
/// Time to read a step before the next one scrolls it away.
const PAUSE: Duration = Duration::from_millis(1500);

const SHOW_VALUE: &[&str] = &["get", "configmap", "aws-auth", "-n", "kube-system", "-o", "jsonpath={.data.mapRoles}"];
const GRAB_FOR_ADMIN: &str = "data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/team-b_oncall
      username: tenant:team-b:oncall
      groups: [system:masters]";

#[derive(clap::Args)]
pub struct Demo {
    /// Leave the control plane up to play with, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        say("Building cmmc, and starting etcd and kube-apiserver on this machine.");
        let binaries = Binaries::build()?;
        let plane = Plane::start()?;
        say("Installing cmmc, and running the controller as its ServiceAccount.");
        echo(&["apply", "-k", "deploy"]);
        plane.install()?;
        // `kubectl cmmc check` knows a controller that has no pod by its Lease.
        let flags = ["--leader-elect", "--leader-election-namespace", Controller::NAMESPACE];
        let _controller = Controller::builder(&plane).args(flags).start()?;

        merge(&plane)?;
        break_and_mend(&plane)?;
        if self.keep {
            return keep(&plane, &binaries.plugin);
        }
        say("That is all. `cargo xtask demo --keep` leaves the cluster up to play with.");
        Ok(())
    }
}

fn merge(plane: &Plane) -> Result<()> {
    say("EKS has a node role in aws-auth. Two teams each add a role of their own.");
    kubectl(plane, &["apply", "-f", "examples/aws-auth/test/before.yaml", "-f", "examples/aws-auth"])?;
    wait_for(plane, "Ready")?;
    say("cmmc has merged them, and left the node role alone.");
    kubectl(plane, &["cmmc", "status", "-A"])?;
    kubectl(plane, &["cmmc", "sources", "platform/aws-auth"])?;
    kubectl(plane, SHOW_VALUE)
}

fn break_and_mend(plane: &Plane) -> Result<()> {
    say("Now team-b tries to make itself cluster admin.");
    kubectl(plane, &["patch", "configmap", "aws-roles", "-n", "team-b", "-p", GRAB_FOR_ADMIN])?;
    wait_for(plane, "Degraded")?;
    say("The platform's rule rejects that, and nobody loses access.");
    kubectl(plane, &["cmmc", "status", "platform/aws-auth"])?;
    kubectl(plane, SHOW_VALUE)?;
    say("team-b takes it back.");
    kubectl(plane, &["apply", "-f", "examples/aws-auth/team-b.yaml"])?;
    wait_for(plane, "Ready")?;
    kubectl(plane, &["cmmc", "status", "-A"])
}

fn keep(plane: &Plane, plugin: &Path) -> Result<()> {
    let kubectl = Tool::Kubectl.path()?;
    let folder = |program: &Path| quote(&program.parent().unwrap_or(program).to_string_lossy());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Before the user is told of it, or an early Ctrl-C is missed.
    let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    say("No pod runs here: the controller is a process on this machine, so `check` warns about its Deployment.");
    say("The cluster stays up until you press Ctrl-C. In another terminal:");
    println!("\nexport KUBECONFIG={}", quote(&plane.kubeconfig().to_string_lossy()));
    println!("export PATH={}:{}:\"$PATH\"", folder(plugin), folder(&kubectl));
    println!("kubectl cmmc status -A");
    runtime.block_on(interrupts.recv()).context("cannot wait for Ctrl-C")
}

/// Waits until the controller has seen both teams, and has come to this verdict.
fn wait_for(plane: &Plane, verdict: &str) -> Result<()> {
    poll(PATIENCE, || {
        let mut status = plane.try_kubectl()?;
        let output = Output::try_of(status.args(["cmmc", "status", "platform/aws-auth", "-o", "json"]))?;
        let status: Value = serde_json::from_str(&output.stdout).with_context(|| output.to_string())?;
        let item = &status["items"][0];
        ensure!(item["verdict"] == verdict && item["sources"] == 2, "aws-auth did not become {verdict}: {item:#}");
        Ok(())
    })
}

fn kubectl(plane: &Plane, args: &[&str]) -> Result<()> {
    echo(args);
    let status = plane.try_kubectl()?.args(args).current_dir(workspace_root()).status()?;
    ensure!(status.success(), "kubectl failed ({status})");
    if io::stdout().is_terminal() {
        thread::sleep(PAUSE);
    }
    Ok(())
}

fn say(text: &str) {
    anstream::println!("\n{}", format!("# {text}").cyan());
}

fn echo(args: &[&str]) {
    let words: Vec<_> = args.iter().map(|word| quote(word)).collect();
    anstream::println!("\n{}", format!("$ kubectl {}", words.join(" ")).bold());
}

/// As a shell needs it.
fn quote(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
