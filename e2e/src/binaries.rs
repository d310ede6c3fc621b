//! The workspace's own programs, built from the sources as they are now.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

const CONTROLLER: &str = "cmmc-controller";
const PLUGIN: &str = "kubectl-cmmc";

/// Prefixes of the variables by which cargo describes a package to the program that it runs. Build scripts such as
/// ring's watch them, so a nested cargo that inherited them would rebuild, and so would the next outer one.
const PACKAGE_VARIABLES: &[&str] = &[
    "CARGO_PKG_",
    "CARGO_MANIFEST_",
    "CARGO_BIN_",
    "CARGO_CRATE_",
    "CARGO_PRIMARY_",
    "CARGO_TARGET_TMPDIR",
    "OUT_DIR",
];

#[derive(Debug)]
pub struct Binaries {
    pub controller: PathBuf,
    pub plugin: PathBuf,
}

/// The fields that we read of cargo's JSON messages.
#[derive(Deserialize)]
struct Message {
    executable: Option<PathBuf>,
}

impl Binaries {
    /// Runs cargo on the first call. Later calls give the same answer, even a failure.
    pub fn build() -> Result<&'static Self> {
        static BUILT: OnceLock<Result<Binaries>> = OnceLock::new();
        BUILT.get_or_init(run_cargo).as_ref().map_err(|error| anyhow!("{error:#}"))
    }
}

/// The folder of the workspace's `Cargo.toml`.
pub fn workspace_root() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}

/// Cargo in the workspace, as if a person had started it.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    for (name, _) in env::vars_os() {
        if PACKAGE_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(workspace_root());
    cargo
}

fn run_cargo() -> Result<Binaries> {
    // With the whole workspace selected, dependencies get the features that they were already built with.
    let args =
        ["build", "--workspace", "--bin", CONTROLLER, "--bin", PLUGIN, "--message-format=json-render-diagnostics"];
    let output = cargo().args(args).stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "cargo could not build {CONTROLLER} and {PLUGIN}");

    let executables: Vec<_> = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Message>(line).ok()?.executable)
        .collect();
    let find = |name| {
        executables.iter().find(|path| path.ends_with(name)).cloned().with_context(|| format!("cargo built no {name}"))
    };
    Ok(Binaries { controller: find(CONTROLLER)?, plugin: find(PLUGIN)? })
}
