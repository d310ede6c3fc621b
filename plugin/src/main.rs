//! `kubectl cmmc`: what cmmc merged, from where, and why not.
//!
//! ```text
//! cluster or files ──load──► Inputs ──plan──► a command's report ──output──► table, JSON or YAML
//! ```
//!
//! Each module below uses only those above it.

mod error;

mod connect;
mod output;

mod load;

mod overview;

mod command;

use std::process::ExitCode;

use clap::{FromArgMatches as _, error::ErrorKind};

use crate::{
    command::{Cli, Exit},
    error::{Error, Result},
};

fn main() -> ExitCode {
    match run() {
        Ok(Exit::Success) => ExitCode::SUCCESS,
        Ok(Exit::Problems) => ExitCode::from(1),
        Err(error) => {
            output::report(&error);
            ExitCode::from(2)
        }
    }
}

fn run() -> Result<Exit> {
    let matches = command::with_short_help().try_get_matches();
    let cli = matches.and_then(|matches| Cli::from_arg_matches(&matches)).map_err(|error| match error.kind() {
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
