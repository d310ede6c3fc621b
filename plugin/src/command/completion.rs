//! `completion`, and the hidden command that kubectl's own completion calls through a shim.

use std::time::Duration;

use clap::{Arg, CommandFactory, FromArgMatches};
use clap_complete::Shell;
use cmmc_shared::api::{Name, Value, printable};

use super::{Cli, Exit};
use crate::{
    connect::{Connection, Failure, Query, Resource},
    error::Result,
    load::contracts::Contracts,
    output::value,
};

const SHIM: &str = "#!/bin/sh\nexec kubectl cmmc __complete -- \"$@\"\n";
/// The shell is frozen while it waits for us.
const TIMEOUT: Duration = Duration::from_secs(5);
/// The last line of the answer tells kubectl whether the shell may offer files too.
const FILES: &str = ":0";
const NO_FILES: &str = ":4";

/// Print a completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completion {
    /// kubectl, to complete `kubectl cmmc` in any shell; or a shell, to complete `kubectl-cmmc`
    #[arg(value_name = "FOR", value_parser = ["kubectl", "bash", "zsh", "fish", "powershell", "elvish"])]
    reader: String,
}

const EXAMPLES: &str = "\
Examples:
  # Complete `kubectl cmmc`, with names from the cluster; use a folder on PATH
  kubectl cmmc completion kubectl > ~/.local/bin/kubectl_complete-cmmc
  chmod +x ~/.local/bin/kubectl_complete-cmmc

  # Complete the commands and flags of `kubectl-cmmc` in this bash
  source <(kubectl cmmc completion bash)";

/// Print the candidates for the last word
#[derive(clap::Args)]
pub struct Complete {
    words: Vec<String>,
}

impl Completion {
    pub fn run(self) -> Result<Exit> {
        let mut script = Vec::new();
        match self.reader.parse::<Shell>() {
            Ok(shell) => clap_complete::generate(shell, &mut Cli::command(), "kubectl-cmmc", &mut script),
            Err(_) => script.extend(SHIM.bytes()),
        }
        value::print_raw(&Value::from_bytes(&script)).map(|()| Exit::Success)
    }
}

/// What may come next.
enum Expected {
    Words(Vec<String>),
    Files,
    MergeTargets,
    Contracts,
    Namespaces,
    Contexts,
}

impl Complete {
    /// A failure gives no candidates, since an error would garble the line that is being typed.
    pub async fn run(self) -> Result<Exit> {
        let mut before: Vec<_> = self.words.iter().map(String::as_str).collect();
        let mut typed = before.pop().unwrap_or_default();
        if let Some((flag, value)) = typed.split_once('=')
            && flag.starts_with('-')
        {
            before.push(flag);
            typed = value;
        }
        let (expected, whole) = expect(&before, typed);
        let directive = if matches!(expected, Expected::Files) { FILES } else { NO_FILES };
        let found = tokio::time::timeout(TIMEOUT, candidates(expected, whole)).await.ok().flatten();
        let found = found.into_iter().flatten().filter(|word| word.starts_with(typed));
        let lines: String = found.map(|word| printable(&word) + "\n").collect();
        value::print_raw(&format!("{lines}{directive}\n").as_str().into()).map(|()| Exit::Success)
    }
}

/// What may follow these words. Also returns the words that clap can parse, which leaves out a last flag that still
/// lacks its value.
fn expect<'a>(before: &'a [&'a str], typed: &str) -> (Expected, &'a [&'a str]) {
    let mut root = Cli::command();
    root.build();
    let mut command = &root;
    let mut open_flag: Option<&Arg> = None;
    let mut positionals = 0;
    for word in before {
        if open_flag.is_some() {
            open_flag = None;
        } else if word.starts_with('-') {
            let takes_next = |arg: &&Arg| arg.get_action().takes_values() && !arg.is_require_equals_set();
            open_flag = command.get_arguments().filter(takes_next).find(|arg| spellings(arg).any(|flag| flag == *word));
        } else if let Some(inner) = command.find_subcommand(word) {
            command = inner;
        } else {
            positionals += 1;
        }
    }
    let expected = match open_flag {
        Some(flag) => values(flag),
        None if typed.starts_with('-') => Expected::Words(command.get_arguments().flat_map(spellings).collect()),
        None if let Some(positional) = command.get_positionals().nth(positionals) => values(positional),
        None => {
            let shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
            Expected::Words(shown.map(|inner| inner.get_name().to_owned()).collect())
        }
    };
    (expected, &before[..before.len() - usize::from(open_flag.is_some())])
}

fn spellings(arg: &Arg) -> impl Iterator<Item = String> {
    let long = arg.get_long().map(|long| format!("--{long}"));
    long.into_iter().chain(arg.get_short().map(|short| format!("-{short}")))
}

fn values(arg: &Arg) -> Expected {
    let is_path = arg.get_value_names().into_iter().flatten().any(|name| name == "FILE" || name == "PATH");
    match arg.get_id().as_str() {
        "name" => Expected::MergeTargets,
        "contract" => Expected::Contracts,
        "namespace" => Expected::Namespaces,
        "context" | "target_context" => Expected::Contexts,
        _ if is_path => Expected::Files,
        _ => Expected::Words(arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect()),
    }
}

async fn candidates(expected: Expected, words: &[&str]) -> Option<Vec<String>> {
    let connection = || {
        let matches = Cli::command().no_binary_name(true).ignore_errors(true).try_get_matches_from(words).ok()?;
        Connection::from_arg_matches(&matches).ok()
    };
    let resource = match expected {
        Expected::Words(words) => return Some(words),
        Expected::Files => return None,
        Expected::Contexts => return connection()?.contexts().ok(),
        Expected::Contracts => {
            let cluster = connection()?.open().ok()?;
            let names = Contracts::load(&cluster, &cluster.namespace).await.ok()?.names();
            let is_unique = |name: &Name| names.iter().filter(|other| other.name == name.name).count() == 1;
            let shortest = |name: &Name| if is_unique(name) { name.name.to_string() } else { name.to_string() };
            return Some(names.iter().map(shortest).collect());
        }
        Expected::MergeTargets => Resource::MergeTargets,
        Expected::Namespaces => Resource::Namespaces,
    };
    let connection = connection()?;
    let cluster = connection.open().ok()?;
    let everywhere = Query { metadata_only: true, ..Query::default() };
    let here = Query { namespace: Some(&cluster.namespace), ..everywhere };
    let is_narrowed = resource == Resource::MergeTargets && connection.namespace.is_some();
    let items = match cluster.list(resource, if is_narrowed { here } else { everywhere }).await {
        Err(Failure::Forbidden(_)) => cluster.list(resource, here).await,
        listed => listed,
    };
    let word = |item: &serde_json::Value| {
        let name = item["metadata"]["name"].as_str()?;
        let elsewhere = item["metadata"]["namespace"].as_str().filter(|namespace| *namespace != cluster.namespace);
        Some(elsewhere.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}")))
    };
    Some(items.ok()?.iter().filter_map(word).collect())
}
