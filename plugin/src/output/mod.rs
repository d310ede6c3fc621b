//! Everything that is printed. For people there is a [`Page`] of [`Text`], which can hold no control sequence; for
//! programs there is [`data`]. The content of objects passes through [`value`].

pub mod change;
pub mod data;
mod page;
mod problem;
pub mod progress;
mod table;
mod text;
pub mod value;

use std::io::{self, Write};

use cmmc_shared::{
    api::{Name, Problem, Reason},
    plan::Plan,
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
pub use page::Page;
pub use problem::{Finding, Position};
pub use table::Table;
pub use text::{Text, Tone};

use crate::error::{Error, Result};

/// The flags of a command that prints a table.
#[derive(clap::Args)]
pub struct View {
    /// Print data, or more columns
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Print the rows alone
    #[arg(long)]
    pub no_headers: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Json,
    Yaml,
    Wide,
}

impl View {
    pub fn is_wide(&self) -> bool {
        self.output == Some(Format::Wide)
    }

    /// None if the output is for people.
    pub fn syntax(&self) -> Option<data::Syntax> {
        match self.output? {
            Format::Json => Some(data::Syntax::Json),
            Format::Yaml => Some(data::Syntax::Yaml),
            Format::Wide => None,
        }
    }
}

pub fn choose_color(choice: clap::ColorChoice) {
    match choice {
        clap::ColorChoice::Auto => anstream::ColorChoice::Auto,
        clap::ColorChoice::Always => anstream::ColorChoice::Always,
        clap::ColorChoice::Never => anstream::ColorChoice::Never,
    }
    .write_global();
}

pub fn report(error: &Error) {
    let mut page = Page::unwrapped();
    page.line(&Tone::Bad.paint("error:").then(" ").then(&error.message));
    page.hint("", &error.hint);
    page.eprint();
}

/// Says on stderr what the answer lacks, or what a person should know about it.
pub fn warn(warnings: &[String]) {
    let mut page = Page::new();
    for warning in warnings {
        page.hanging(&Tone::Warn.paint("warning:").then(" "), &warning.into());
    }
    page.eprint();
}

/// A plan's warnings, each on a line that names the object and the key.
pub fn warnings_of(merge_target: &Name, warnings: &[Problem]) -> Vec<String> {
    let tell = |Problem { key, source, reason, message, .. }: &Problem| {
        let subject = source.clone().unwrap_or_else(|| format!("MergeTarget {merge_target}"));
        format!("{subject}, key {key}: {reason}: {message}")
    };
    warnings.iter().map(tell).collect()
}

/// Whether a source's warning says that it has entries in the target that fail a check.
pub fn is_of_failing_entries(warning: Reason) -> bool {
    matches!(warning, Reason::Syntax | Reason::Schema | Reason::Rule | Reason::TooLarge)
}

/// How many entries are another writer's although sources give them, if any are.
pub fn shadowed(merge_target: &Name, plan: &Plan) -> Option<String> {
    let entries = match plan.verdicts.iter().map(|verdict| verdict.shadowed).sum() {
        0 => return None,
        1 => "1 entry is".into(),
        count => format!("{count} entries are"),
    };
    Some(format!("{entries} shadowed by another writer's copy; see `kubectl cmmc adopt {merge_target}`"))
}

/// kubectl's words for an empty table. `namespace` is None for all of them.
pub fn nothing_found(namespace: Option<&str>) {
    let place = namespace.map(|namespace| format!(" in {namespace} namespace.")).unwrap_or_default();
    let mut page = Page::unwrapped();
    page.line(&format!("No resources found{place}").into());
    page.eprint();
    if namespace.is_some() {
        hint("-A looks in all namespaces");
    }
}

/// Says on stderr what to try next.
pub fn hint(text: &str) {
    let mut page = Page::unwrapped();
    page.hint("", text);
    page.eprint();
}

/// How long ago, in the one largest unit that has at least two.
pub fn age(time: Option<&Time>) -> String {
    let Some(time) = time else { return "-".into() };
    let seconds = (Timestamp::now().as_second() - time.0.as_second()).max(0);
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= 2 * length).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}

/// Such as `1 key` and `2 keys`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A reader that has seen enough, such as `head`, is no error.
fn write(mut stream: impl Write, bytes: &[u8]) -> Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {error}"), "check the file or disk that it goes to"))
        }
        _ => Ok(()),
    }
}
