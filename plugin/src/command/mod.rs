//! The commands. Each loads what it needs, builds one report, and prints it as a table or as data.

mod adopt;
mod blame;
mod check;
mod completion;
mod detach;
mod diff;
mod explain;
mod history;
mod new;
mod options;
mod pins;
mod render;
mod sources;
mod split;
mod status;
mod suspend;
mod targets;
mod version;

pub use self::options::with_short_help;
use crate::{
    connect::{Cluster, Connection},
    error::Result,
};

/// Shows what cmmc merged, from where, and why not.
#[derive(clap::Parser)]
#[command(name = "kubectl-cmmc", bin_name = "kubectl cmmc", version, max_term_width = 100, after_help = EXAMPLES)]
#[command(args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 100)]
    pub color: clap::ColorChoice,
    #[command(flatten)]
    pub connection: Connection,
}

const EXAMPLES: &str = "\
Examples:
  # How is every MergeTarget doing?
  kubectl cmmc status -A

  # Which objects feed this one?
  kubectl cmmc sources platform/aws-auth

  # What can my namespace feed?
  kubectl cmmc targets -n team-a

  # Why is my ConfigMap not merged?
  kubectl cmmc explain roles -n team-a

  # Who changed it?
  kubectl cmmc history platform/aws-auth

  # What would these manifests give?
  kubectl cmmc render -f manifests/

Exit codes: 0 for success, 1 for a problem that a command found, 2 for an error.";

#[derive(clap::Subcommand)]
pub enum Command {
    Status(status::Status),
    Sources(sources::Sources),
    Explain(explain::Explain),
    Targets(targets::Targets),
    New(new::New),
    Blame(blame::Blame),
    Render(render::Render),
    Diff(diff::Diff),
    Check(check::Check),
    Split(split::Split),
    Adopt(adopt::Adopt),
    History(history::History),
    Undo(pins::Undo),
    Pin(pins::Pin),
    Unpin(pins::Unpin),
    Suspend(suspend::Suspend),
    Resume(suspend::Resume),
    Detach(detach::Detach),
    /// List the connection flags, which every command takes
    #[command(after_help = options::EXAMPLES)]
    Options,
    Completion(completion::Completion),
    #[command(name = "__complete", hide = true)]
    Complete(completion::Complete),
    Version(version::Version),
}

/// How a command that ran to its end exits.
pub enum Exit {
    Success,
    Problems,
}

impl Exit {
    fn problems_if(found_any: bool) -> Self {
        if found_any { Self::Problems } else { Self::Success }
    }
}

/// The namespace of a manifest that names none.
fn default_namespace<'a>(connection: &'a Connection, cluster: Option<&'a Cluster>) -> &'a str {
    cluster.map(|cluster| &*cluster.namespace).or(connection.namespace.as_deref()).unwrap_or("default")
}

impl Command {
    pub async fn run(self, connection: &Connection) -> Result<Exit> {
        match self {
            Self::Status(command) => command.run(&connection.open()?).await,
            Self::Sources(command) => command.run(&connection.open()?).await,
            Self::Explain(command) => command.run(connection).await,
            Self::Targets(command) => command.run(&connection.open()?).await,
            Self::New(command) => command.run(&connection.open()?).await,
            Self::Blame(command) => command.run(&connection.open()?).await,
            Self::Diff(command) => command.run(&connection.open()?).await,
            Self::Render(command) => command.run(default_namespace(connection, None)),
            Self::Check(command) => command.run(&connection.open()?).await,
            Self::Split(command) => command.run(connection).await,
            Self::Adopt(command) => command.run(&connection.open()?).await,
            Self::History(command) => command.run(&connection.open()?).await,
            Self::Undo(command) => command.run(&connection.open()?).await,
            Self::Pin(command) => command.run(&connection.open()?).await,
            Self::Unpin(command) => command.run(&connection.open()?).await,
            Self::Suspend(command) => command.run(&connection.open()?).await,
            Self::Resume(command) => command.run(&connection.open()?).await,
            Self::Detach(command) => command.run(&connection.open()?).await,
            Self::Options => options::run(),
            Self::Completion(command) => command.run(),
            Self::Complete(command) => command.run().await,
            Self::Version(command) => command.run(connection).await,
        }
    }
}
