//! `cmmc-sim`, which `cargo xtask sim` builds and runs.

use std::{process::ExitCode, time::Instant};

use clap::Parser;
use cmmc_sim::{batch, history};

/// Runs the controller through random histories with faults, against a model of the API server.
#[derive(Parser)]
#[command(bin_name = "cargo xtask sim")]
struct Options {
    /// How many histories to run. Of a single one, all that happens is printed [default: 1 with --seed, else 1000]
    #[arg(long, value_name = "N")]
    histories: Option<u64>,
    /// The seed of the first history. Each further one has the next [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn main() -> ExitCode {
    let Options { histories, seed } = Options::parse();
    let first = seed.unwrap_or(0);
    let count = histories.unwrap_or(if seed.is_some() { 1 } else { 1000 });
    let has_passed = if count == 1 { replay(first) } else { run(first, count) };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn replay(seed: u64) -> bool {
    let outcome = history::run(seed);
    println!("{}seed {seed}: {}", outcome.trace, outcome.failure.as_deref().unwrap_or("passed"));
    outcome.failure.is_none()
}

fn run(first: u64, count: u64) -> bool {
    let started = Instant::now();
    let totals = batch::run(first..first.saturating_add(count), |totals| {
        if totals.histories % 5000 == 0 {
            eprintln!("{totals}, after {:.0?}", started.elapsed());
        }
    });
    for (what, count) in &totals.tally {
        println!("{count:9} {what}");
    }
    for (seed, cause) in &totals.failures {
        println!("seed {seed}: {cause}");
    }
    println!("{totals}, in {:.0?}", started.elapsed());
    if let Some((seed, _)) = totals.failures.first() {
        println!("hint: `cargo xtask sim --seed {seed}` replays one, and prints all that happens");
    }
    totals.failures.is_empty()
}
