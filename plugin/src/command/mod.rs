//! The commands. Each builds one model, and prints it as a table or as data.

mod blame;
mod check;
mod completion;
mod detach;
mod diff;
mod explain;
mod render;
mod sources;
mod status;
mod suspend;
mod version;

use crate::{connect::Connection, error::Result};

#[derive(clap::Subcommand)]
pub enum Command {
    Status(status::Status),
    Sources(sources::Sources),
    Explain(explain::Explain),
    Blame(blame::Blame),
    Render(render::Render),
    Diff(diff::Diff),
    Check(check::Check),
    Suspend(suspend::Suspend),
    Resume(suspend::Resume),
    Detach(detach::Detach),
    Completion(completion::Completion),
    #[command(name = "__complete", hide = true)]
    Complete(completion::Complete),
    Version(version::Version),
}

/// How a command that ran to its end exits.
pub enum Outcome {
    Fine,
    Problems,
}

impl Command {
    pub async fn run(self, connection: &Connection) -> Result<Outcome> {
        match self {
            Self::Status(command) => command.run(&connection.open()?).await,
            Self::Sources(command) => command.run(&connection.open()?).await,
            Self::Explain(command) => command.run(connection).await,
            Self::Blame(command) => command.run(&connection.open()?).await,
            Self::Diff(command) => command.run(&connection.open()?).await,
            Self::Render(command) => command.run(connection.namespace.as_deref().unwrap_or("default")),
            Self::Check(command) => command.run(&connection.open()?).await,
            Self::Suspend(command) => command.run(&connection.open()?).await,
            Self::Resume(command) => command.run(&connection.open()?).await,
            Self::Detach(command) => command.run(&connection.open()?).await,
            Self::Completion(command) => command.run(),
            Self::Complete(command) => command.run().await,
            Self::Version(command) => command.run(connection).await,
        }
    }
}
