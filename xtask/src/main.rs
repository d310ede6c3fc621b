//! The project's tasks, run as `cargo xtask`.

mod generate;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the files that are derived from the types
    Generate,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Generate => generate::run(),
    }
}
