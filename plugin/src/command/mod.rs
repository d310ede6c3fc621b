//! The commands. Each builds one model, and prints it as a table or as data.

mod blame;
mod diff;
mod explain;
mod render;
mod sources;
mod status;

use crate::{connect::Connection, error::Result};

#[derive(clap::Subcommand)]
pub enum Command {
    Status(status::Status),
    Sources(sources::Sources),
    Explain(explain::Explain),
    Blame(blame::Blame),
    Render(render::Render),
    Diff(diff::Diff),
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
        }
    }
}
