//! `cmmc-controller` keeps each MergeTarget's object merged.
//!
//! ```text
//! watches ──► cache ──► queues ──► reconcile: gather, plan, write, report
//! ```
//!
//! Each module below uses only those above it.

mod options;

mod log;
mod metrics;
mod queue;

mod client;

mod cache;
mod planning;

mod reconcile;

mod crds;
mod leader;
mod serve;

mod webhook;

mod run;

use std::process::ExitCode;

fn main() -> ExitCode {
    let options = options::Options::from_command_line();
    log::init(&options.log);
    match run::run(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
