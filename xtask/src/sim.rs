//! `cargo xtask sim`: builds the simulation with optimisation, and runs it.

use std::process::Command;

use anyhow::{Result, ensure};
use cmmc_e2e::workspace_root;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    /// The simulation's own flags, which --help lists
    #[arg(allow_hyphen_values = true)]
    flags: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["run", "--profile=sim", "--bin=cmmc-sim", "--"]).args(&options.flags);
    let status = cargo.current_dir(workspace_root()).status()?;
    ensure!(status.success(), "the simulation ended with {status}");
    Ok(())
}
