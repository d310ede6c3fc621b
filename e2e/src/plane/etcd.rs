//! One etcd process. Several API servers can use it, each under a key prefix of its own.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::lock;
use super::tuning::Tuning;
use crate::port::Port;
use crate::process::{Process, isolated};
use crate::sandbox::Sandbox;
use crate::tools::Tool;

const DATA: &str = "data";
const BACKUP: &str = "backup";

pub struct Etcd {
    // Fields drop in this order, so the server stops before its folder goes.
    process: Mutex<Process>,
    command: Mutex<Command>,
    clients: Port,
    _peers: Port,
    sandbox: Sandbox,
}

impl Etcd {
    pub fn start(tuning: Tuning) -> Result<Self> {
        let sandbox = Sandbox::new("etcd")?;
        let (clients, peers) = (Port::reserve()?, Port::reserve()?);
        let mut command = isolated(&Tool::Etcd.path()?);
        command.envs(tuning.go.iter().copied()).current_dir(sandbox.folder()).args([
            &format!("--data-dir={DATA}"),
            &format!("--listen-client-urls=http://{clients}"),
            &format!("--advertise-client-urls=http://{clients}"),
            &format!("--listen-peer-urls=http://{peers}"),
            &format!("--initial-advertise-peer-urls=http://{peers}"),
            &format!("--initial-cluster=default=http://{peers}"),
            "--unsafe-no-fsync",
            // A lone member still waits out an election before it serves. This is the shortest that etcd allows without
            // faster heartbeats.
            "--election-timeout=500",
        ]);
        command.args(tuning.etcd_flags);
        let process = run(&sandbox, &mut command, &clients)?;
        Ok(Self { process: Mutex::new(process), command: Mutex::new(command), clients, _peers: peers, sandbox })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.clients)
    }

    pub fn folder(&self) -> &Path {
        self.sandbox.folder()
    }

    pub fn pid(&self) -> u32 {
        lock(&self.process).pid()
    }

    /// Calls etcd's own API, in JSON.
    pub fn post(&self, path: &str, request: &Value) -> Result<String> {
        self.clients.post(path, &request.to_string())
    }

    /// The process is paused meanwhile, so the copy is what a crash would have left.
    pub fn back_up(&self) -> Result<()> {
        let mut process = lock(&self.process);
        process.signal("STOP")?;
        let copied = Command::new("cp").current_dir(self.sandbox.folder()).args(["-R", DATA, BACKUP]).status();
        process.signal("CONT")?;
        ensure!(copied?.success(), "cannot copy etcd's data");
        Ok(())
    }

    pub fn restore(&self) -> Result<()> {
        let mut process = lock(&self.process);
        process.kill();
        let data = self.sandbox.folder().join(DATA);
        fs::remove_dir_all(&data)?;
        fs::rename(self.sandbox.folder().join(BACKUP), data)?;
        *process = run(&self.sandbox, &mut lock(&self.command), &self.clients)?;
        Ok(())
    }
}

fn run(sandbox: &Sandbox, command: &mut Command, clients: &Port) -> Result<Process> {
    let mut process = Process::spawn(sandbox, command)?;
    process.wait_until_ready(|| clients.get_ok("/health").map(drop))?;
    Ok(process)
}
