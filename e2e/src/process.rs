//! A server that runs in a sandbox and writes to a log file.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use crate::sandbox::Sandbox;
use crate::wait::{PATIENCE, poll};

/// Long enough for several API servers that start at once on two cores.
const START_TIMEOUT: Duration = Duration::from_mins(2);
const TAIL_LINES: usize = 40;

/// Killed when dropped.
pub struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Both output streams go to `<program>.log` in the sandbox, after those of earlier runs.
    pub fn spawn(sandbox: &Sandbox, command: &mut Command) -> Result<Self> {
        let program = Path::new(command.get_program()).to_owned();
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let log = sandbox.folder().join(format!("{name}.log"));
        let output = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let child = sandbox.spawn(command).with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Self { name, child, log })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        match fs::read(&self.log) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => format!("cannot read {}: {error}", self.log.display()),
        }
    }

    /// The last lines of the log that contain `needle`, under a heading.
    pub fn tail(&self, needle: &str) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().filter(|line| line.contains(needle)).collect();
        format!("--- log of {} ---\n{}", self.name, lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
    }

    /// Waits until `probe` passes. Gives up at once if the process exits; either failure quotes the log.
    pub fn wait_until_ready(&mut self, mut probe: impl FnMut() -> Result<()>) -> Result<()> {
        let outcome = poll(START_TIMEOUT, || match self.child.try_wait()? {
            Some(status) => Ok(Err(anyhow!("it ended with {status}"))),
            None => probe().map(Ok),
        });
        outcome.flatten().map_err(|error| anyhow!("{} did not get ready: {error:#}\n{}", self.name, self.tail("")))
    }

    /// Sends the signal that `kill -s` knows by this name, unless the process has ended.
    pub fn signal(&mut self, name: &str) -> Result<()> {
        // Until we reap the child, its ID cannot pass to another process.
        if self.child.try_wait()?.is_none() {
            let status = Command::new("sh")
                .args(["-c", r#"kill -s "$1" "$2""#, "sh", name, &self.pid().to_string()])
                .status()?;
            ensure!(status.success(), "cannot send {name} to {}", self.name);
        }
        Ok(())
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        poll(PATIENCE, || self.child.try_wait()?.with_context(|| format!("{} is still running", self.name)))
    }

    pub fn kill(&mut self) {
        // Both fail only if the process has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A command that reaches loopback directly, and takes none of the user's settings for etcd or cmmc.
pub fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.ends_with("_PROXY") || upper.starts_with("ETCD_") || upper.starts_with("CMMC_") {
            command.env_remove(name);
        }
    }
    command
}
