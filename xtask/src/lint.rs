//! `cargo xtask lint`: the checks on the tree that are neither the compiler's nor tests.

use std::process::Command;

use anyhow::{Result, ensure};
use cmmc_e2e::{Tool, workspace_root};

const LINTS: [(Tool, &[&str]); 4] = [
    (Tool::CargoDeny, &["--locked", "check", "licenses", "bans"]),
    (Tool::CargoMachete, &["shared", "controller", "plugin", "sim", "e2e", "xtask"]),
    (
        Tool::Shellcheck,
        &[".ci/run", ".ci/debian-checks", "deploy/prometheus/test-alerts", "examples/ca-bundle/test/sign", "fuzz/run"],
    ),
    // Its helpers would be whichever are on this machine.
    (Tool::Actionlint, &["-shellcheck=", "-pyflakes=", ".github/workflows/ci.yaml", ".github/workflows/release.yaml"]),
];

pub fn run() -> Result<()> {
    for (tool, args) in LINTS {
        // With this variable, cargo-machete takes its first argument for its own name.
        let status =
            Command::new(tool.path()?).args(args).env_remove("CARGO").current_dir(workspace_root()).status()?;
        ensure!(status.success(), "{tool:?} ended with {status}");
    }
    Ok(())
}
