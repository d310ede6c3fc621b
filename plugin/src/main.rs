//! `kubectl cmmc`: what cmmc merged, from where, and why not.
//!
//! ```text
//! cluster or files ──load──► World ──plan──► a command's model ──output──► table, JSON or YAML
//! ```
//!
//! Each module below uses only those above it.

mod error;

mod connect;
mod output;

mod load;

mod command;

use std::process::ExitCode;

use clap::{ColorChoice, Parser, error::ErrorKind};

use crate::{
    command::{Command, Outcome},
    connect::Connection,
    error::{Error, Result},
};

/// Shows what cmmc merged, from where, and why not.
#[derive(Parser)]
#[command(name = "kubectl-cmmc", bin_name = "kubectl cmmc", version, max_term_width = 100, after_help = EXAMPLES)]
#[command(args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 100)]
    color: ColorChoice,
    #[command(flatten)]
    connection: Connection,
}

const EXAMPLES: &str = "\
Examples:
  # How is every MergeTarget doing?
  kubectl cmmc status -A

  # Which objects feed this one?
  kubectl cmmc sources platform/aws-auth

  # Why is my ConfigMap not merged?
  kubectl cmmc explain roles -n team-a

  # What would these manifests give?
  kubectl cmmc render -f manifests/

Exit codes: 0 for success, 1 for a problem that a command found, 2 for an error.";

fn main() -> ExitCode {
    match run() {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Problems) => ExitCode::from(1),
        Err(error) => {
            output::report(&error);
            ExitCode::from(2)
        }
    }
}

fn run() -> Result<Outcome> {
    let cli = Cli::try_parse().map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand | ErrorKind::DisplayVersion => {
            error.exit()
        }
        _ => Error::from(error),
    })?;
    output::choose_color(cli.color);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::new(format!("cannot start: {error}"), "raise the open file limit"))?;
    let outcome = runtime.block_on(cli.command.run(&cli.connection));
    // A name look-up that missed its deadline may still be running.
    runtime.shutdown_background();
    outcome
}
