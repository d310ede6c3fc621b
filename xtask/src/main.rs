//! The project's tasks, run as `cargo xtask`.

mod bench;
mod demo;
mod dialects;
mod dist;
mod fields;
mod flags;
mod generate;
mod lint;
mod pods;
mod sim;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Merge two teams' roles into one aws-auth, on a local control plane
    Demo(demo::Demo),
    /// Write the files that are derived from the types
    Generate,
    /// Check licences, duplicate and unused crates, shell scripts and workflows
    Lint,
    /// Measure speed, writes and memory, beside a peer and the API server's own floor
    Bench(bench::Options),
    /// Run the controller through random histories with faults, against a model of the API server
    Sim(sim::Options),
    /// Build the image, the plugin's archives and the krew manifest
    Dist(dist::Options),
    /// Install, use, upgrade and remove the image on a node with real pods; needs root
    Pods(pods::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo(demo) => demo.run(),
        Task::Generate => generate::run(),
        Task::Lint => lint::run(),
        Task::Bench(options) => bench::run(&options),
        Task::Sim(options) => sim::run(&options),
        Task::Dist(options) => dist::run(&options),
        Task::Pods(options) => pods::run(&options),
    }
}
