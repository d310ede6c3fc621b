//! Everything that is printed. For people there is a [`Page`] of [`Text`], which can hold no control sequence; for
//! programs there is [`data`]. The content of objects passes through [`value`], which masks Secrets.

pub mod change;
pub mod data;
pub mod finding;
mod page;
pub mod progress;
mod table;
mod text;
pub mod value;

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

pub use finding::{Finding, Position};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
pub use page::Page;
pub use table::Table;
pub use text::{Text, Tone};

use crate::error::{Error, Result};

/// The flags of a command that prints a table.
#[derive(clap::Args)]
pub struct View {
    /// Print JSON or YAML, or more columns
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Do not print the header row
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

    pub fn table<'a, R>(&self, rows: &'a [R]) -> Table<'a, R> {
        Table::of(rows).hide_headers_if(self.no_headers)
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

/// Prints a command's report: as data if a syntax was asked for, and otherwise as its page.
pub fn print(syntax: Option<data::Syntax>, report: &impl serde::Serialize, page: impl FnOnce() -> Page) -> Result<()> {
    match syntax {
        Some(syntax) => data::print(syntax, report),
        None => page().print(),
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
    eprint_line(Tone::Bad.paint("error:").then(" ").then(&error.message));
    hint(&error.hint);
}

/// Says on stderr what the answer lacks, or what a person should know about it.
pub fn warn(warnings: &[String]) {
    let mut page = Page::new();
    for warning in warnings {
        page.hanging(Tone::Warn.paint("warning:").then(" "), warning);
    }
    page.eprint();
}

/// kubectl's words for an empty table. `namespace` is None for all of them.
pub fn nothing_found(namespace: Option<&str>) {
    if let Some(namespace) = namespace {
        eprint_line(format!("No resources found in {namespace} namespace."));
        hint("-A looks in all namespaces");
    } else {
        eprint_line("No resources found");
    }
}

fn eprint_line(line: impl Into<Text>) {
    let mut page = Page::unwrapped();
    page.line(line);
    page.eprint();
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

/// Such as `app=web,tier=gold`.
pub fn labels(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

pub fn non_empty(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}

/// A closed pipe, as after `| head`, is no error.
fn write(mut stream: impl Write, bytes: &[u8]) -> Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {error}"), "check the file or disk that it goes to"))
        }
        _ => Ok(()),
    }
}
