//! `options`: lists the connection flags, which every other help leaves out.

use clap::{Args as _, Command, CommandFactory as _};

use super::{Cli, Exit};
use crate::{connect::Connection, error::Result, output::value};

const POINTER: &str = "`kubectl cmmc options` lists the connection flags, such as -n and --context.";

pub const EXAMPLES: &str = "\
Examples:
  # Which flags choose the cluster?
  kubectl cmmc options";

pub fn run() -> Result<Exit> {
    let mut flags = connection_flags().disable_help_flag(true).max_term_width(100).help_template("{all-args}");
    value::print_raw(&flags.render_help().to_string().as_str().into()).map(|()| Exit::Success)
}

fn connection_flags() -> Command {
    Connection::augment_args(Command::new("options"))
}

/// The command line, in which each help has one line in the place of the connection flags.
pub fn with_short_help() -> Command {
    let with_pointer = |command: Command| {
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        command.after_help(format!("{POINTER}\n\n{examples}"))
    };
    let mut root = with_pointer(Cli::command()).mut_subcommands(with_pointer);
    for flag in connection_flags().get_arguments() {
        root = root.mut_arg(flag.get_id(), |flag| flag.hide(true));
    }
    root
}
