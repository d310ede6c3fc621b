//! What a command printed, and how it ended.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use anyhow::{Context, Result};

use crate::wait::OrPanic;

/// Displays all three parts together, for a snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// As a shell reports it: 128 plus the signal, if one ended the process.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs the command to its end.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Self::try_of(command).or_panic("a command did not start")
    }

    /// What it printed, unless it failed.
    pub fn success(self) -> Result<String> {
        anyhow::ensure!(self.code == 0, "{self}");
        Ok(self.stdout)
    }

    pub fn try_of(command: &mut Command) -> Result<Self> {
        let output = command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self {
            code: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap_or_default()),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "exit code: {}", self.code)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            write!(f, "----- {name} -----\n{text}")?;
            if !text.is_empty() && !text.ends_with('\n') {
                writeln!(f, "\n(no newline at the end)")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_display_shows_the_code_both_streams_and_a_missing_newline() {
        let output = Output::of(Command::new("sh").args(["-c", "echo out; printf err >&2; exit 3"]));
        assert_eq!(
            output.to_string(),
            "exit code: 3\n----- stdout -----\nout\n----- stderr -----\nerr\n(no newline at the end)\n"
        );
    }
}
