//! A temporary folder and a process group that end with their owner, even if it is killed.
//!
//! ```text
//! owner ──pipe──► anchor ──pipe──► sweeper
//! ```
//!
//! Nothing is ever written to either pipe. The kernel closes the first when the owner dies, and the anchor then kills
//! the process group that it leads. That closes the second, and the sweeper removes the folder. Signalling a group
//! from within it leaves no moment when a child is unguarded, and no process ID that could have been reused.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result};

const ANCHOR: &str = "read -r _; kill -s KILL 0";
/// A process that is still dying can add a file under the first attempt.
const SWEEPER: &str = r#"read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;

pub struct Sandbox {
    folder: PathBuf,
    anchor: Child,
    sweeper: Child,
}

impl Sandbox {
    pub fn new(name: &str) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(&format!("cmmc-{name}-"))
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot create a temporary folder")?;
        let (reader, writer) = io::pipe()?;
        let sweeper = shell(SWEEPER).arg(folder.path()).stdin(reader).spawn().context("cannot run sh")?;
        let anchor = shell(ANCHOR).stdin(Stdio::piped()).stdout(writer).spawn().context("cannot run sh")?;
        Ok(Self { folder: folder.keep(), anchor, sweeper })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Spawns a process that, with its descendants, ends no later than the sandbox.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.anchor.id().cast_signed()).spawn()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        drop(self.anchor.stdin.take());
        let _ = self.anchor.wait();
        let _ = self.sweeper.wait();
    }
}

/// A shell in a process group of its own, where a Ctrl-C meant for the owner does not reach it.
fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script, "sh"]).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    command
}
