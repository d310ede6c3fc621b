//! The project's tasks, run as `cargo xtask`.

mod demo;
mod dist;
mod fields;
mod generate;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Merge two teams' roles into one aws-auth, on a local control plane
    Demo(demo::Demo),
    /// Write the files that are derived from the types
    Generate,
    /// Build the image, the plugin's archives and the krew manifest
    Dist(dist::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo(demo) => demo.run(),
        Task::Generate => generate::run(),
        Task::Dist(options) => dist::run(&options),
    }
}
