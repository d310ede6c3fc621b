//! `cargo xtask sim`: builds the simulation with optimisation, and runs it.

use anyhow::{Result, ensure};
use cmmc_e2e::cargo;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    /// The simulation's own flags, which --help lists
    #[arg(allow_hyphen_values = true)]
    flags: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let status = cargo().args(["run", "--profile=sim", "--bin=cmmc-sim", "--"]).args(&options.flags).status()?;
    ensure!(status.success(), "the simulation ended with {status}");
    Ok(())
}
