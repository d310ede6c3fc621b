//! The plugin with no cluster: snapshots of exit code, stdout and stderr.

#![cfg(test)]

mod bad_input;
mod completion;
mod connection;
mod explain;
mod recipes;
mod render;
mod split;
#[cfg(target_os = "linux")]
mod validate;

use std::{
    fs,
    process::{Command, Output},
};

use tempfile::TempDir;

/// A MergeTarget `t` that writes key `k` of `out`, fed by key `k` of whatever has the label `into: t`.
const PLATFORM: &str = "\
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata: {name: t}
spec:
  target: out
  data:
    k:
      strategy: Yaml
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata: {name: s}
spec:
  selector: {into: t}
  source: {data: k}
  target: {name: t, data: k}
";

/// The text starts on line 6.
fn fragment(namespace: &str, text: &str) -> String {
    let metadata = format!("{{namespace: {namespace}, name: part, labels: {{into: t}}}}");
    let text = text.replace('\n', "\n    ");
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}\ndata:\n  k: |\n    {text}\n")
}

/// The plugin's working folder and its home, so that it can find no kubeconfig but a test's.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-cmmc"));
        command.env_clear().env("HOME", self.0.path()).current_dir(self.0.path()).args(args.split(' '));
        command
    }

    fn run(&self, args: &str) -> String {
        show(&self.command(args).output().unwrap())
    }
}

/// Leaves out the ledger, whose bytes are the planner's business.
fn show(output: &Output) -> String {
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let stdout: String = stdout.split_inclusive('\n').filter(|line| !line.contains("cash.app/ledger")).collect();
    format!("exit code: {}\n----- stdout -----\n{stdout}----- stderr -----\n{stderr}", output.status.code().unwrap())
}
