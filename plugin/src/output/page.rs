//! Lines for a person, gathered and then written at once.

use std::{env, fmt::Write as _, io};

use super::{Text, Tone, write};
use crate::error::Result;

/// Text in a column narrower than this reads worse than a line that runs over.
const MIN_COLUMN: usize = 24;

pub struct Page {
    text: String,
    /// None in a pipe, where a message stays on one line for `grep`.
    width: Option<usize>,
}

impl Page {
    pub fn new() -> Self {
        let terminal = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
        let asked = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        Self { text: String::new(), width: asked.or(terminal).filter(|width| *width > 0) }
    }

    pub fn unwrapped() -> Self {
        Self { text: String::new(), width: None }
    }

    pub fn line(&mut self, line: impl Into<Text>) {
        let _ = writeln!(self.text, "{}", line.into());
    }

    /// An empty line, unless the page is empty.
    pub fn gap(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.line(Tone::Strong.paint(title));
    }

    /// Writes `lead`, and wraps `body` in the column to the right of it.
    pub fn hanging(&mut self, lead: impl Into<Text>, body: impl Into<Text>) {
        let mut lead = lead.into();
        let lines = match self.width {
            Some(width) if width >= lead.width() + MIN_COLUMN => body.into().wrap(width - lead.width()),
            _ => vec![body.into()],
        };
        for line in lines {
            let _ = writeln!(self.text, "{lead}{line}");
            lead = " ".repeat(lead.width()).into();
        }
    }

    /// What to try next. A command stays on one line, so that it can be pasted.
    pub fn hint(&mut self, indent: impl Into<Text>, text: &str) {
        let lead = indent.into().then(Tone::Hint.paint("hint:")).then(" ");
        if text.starts_with("kubectl ") { self.line(lead.then(text)) } else { self.hanging(lead, text) }
    }

    pub fn print(self) -> Result<()> {
        write(anstream::stdout().lock(), self.text.as_bytes())
    }

    pub fn eprint(self) {
        // There is nowhere left to say that this failed.
        let _ = write(anstream::stderr().lock(), self.text.as_bytes());
    }
}
