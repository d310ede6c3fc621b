//! What can be wrong, and the states that a fragment can be in.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a fragment is rejected, a key is held, or a warning is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Reason {
    Syntax,
    Schema,
    Rule,
    Conflict,
    TooLarge,
    NotAllowed,
    Forbidden,
    Cycle,
    Decryption,
    UnknownKey,
    /// A MergeTarget or MergeSource cannot be used as it is written.
    InvalidSettings,
    /// The live value, or the ledger, cannot be read.
    Unreadable,
    /// Fewer objects would be in the key than `minSources` asks for.
    MinSources,
    /// A ledger was found, and no MergeSource names its key yet.
    NoMergeSource,
    /// An input is not known.
    Incomplete,
    /// With a source's change, the API server refuses the target.
    Refused,
    /// A warning: something is given twice.
    Repeated,
    /// A warning: a value is written in another spelling, which may not be what was meant.
    Respelled,
    /// A warning: two parts share a line.
    Joined,
    /// A warning: an entry is in the base too, so removing it here does not remove it from the target.
    Foreign,
    /// A warning: a setting or a key does nothing.
    NoEffect,
    /// The fragment would take its namespace past `perNamespace`.
    Quota,
    /// A warning: a fragment of a higher order has its entry written in the place of this one.
    Overridden,
    /// A warning: a certificate is left out, because it has expired.
    Expired,
    /// A warning: a key was deleted, and there was no copy of its base.
    BaseLost,
}

impl Reason {
    /// What a person can do about it. A fragment's author may not be able to read anything but the fragment.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Syntax => "correct the text at that line",
            Self::Schema => "change the value so that it fits the schema, as the message says",
            Self::Rule => "change the fragment as the message says",
            Self::Conflict => "remove or rename the entry, or have its owner give it up",
            Self::TooLarge => "make the fragment smaller, or spread the data over several targets",
            Self::NotAllowed => "ask the MergeTarget's owner to allow this source",
            Self::Forbidden => "grant the right, or change the setting, that the message names",
            Self::Cycle => "remove the selected label from this object, or have the MergeSource's owner narrow it",
            Self::Decryption => "encrypt the fragment with sops, for a key that the MergeSource's owner names",
            Self::UnknownKey => "correct the object's key, or have the owner add it to the MergeTarget's spec.data",
            Self::InvalidSettings => "correct the field that the message names",
            Self::Unreadable => "correct the target by hand; cmmc leaves it alone until then",
            Self::MinSources => "add the missing sources, or lower minSources",
            Self::NoMergeSource => "apply the key's MergeSource; one that selects nothing removes the old entries",
            Self::Incomplete => "restore what the message names, or give the reader access to it",
            Self::Refused => "make the fragment pass the cluster's admission policy for the target",
            Self::Quota => "shrink or remove fragments of this namespace, or ask the target's owner for a larger quota",
            Self::Overridden => "nothing, if that is meant; otherwise ask the source that the message names",
            Self::Expired => "replace or remove the certificate",
            Self::BaseLost => {
                "write the base into the target again; any edit of the MergeTarget's spec ends the warning"
            }
            Self::Repeated => "remove one of the copies",
            Self::Respelled => "put the value in quotes, or write it as JSON does",
            Self::Joined => "end the text with a newline, or set the key's separator",
            Self::Foreign => "have the target's owner adopt or remove the base's copy",
            Self::NoEffect => "correct or remove what the message names",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Where a fragment stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// It is in the target.
    Merged,
    /// It is in the target, but some of it was there first and belongs to another writer.
    Shadowed,
    /// It is accepted, and not written yet.
    Pending,
    /// It is rejected, and its last accepted entries are kept.
    Stale,
    /// It is rejected.
    Rejected,
    /// Nothing is wrong with it, but its key is held.
    Held,
    /// The object is selected and lacks the key.
    NoKey,
    /// A pin of the MergeTarget stands in for it.
    Pinned,
}

impl State {
    pub fn is_rejected(self) -> bool {
        matches!(self, Self::Stale | Self::Rejected)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// One thing that is wrong with a text, or that its author should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct Diagnostic {
    pub reason: Reason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Short and printable, since it goes into statuses, annotations and Events.
    #[serde(rename = "message")]
    pub detail: String,
    /// The other checks that the same fragment fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more: Vec<Diagnostic>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.detail)?;
        self.more.iter().try_for_each(|other| write!(f, "{}{}: {other}", Self::ALSO, other.reason))
    }
}

impl Diagnostic {
    /// The most failed checks that one fault names.
    pub const MAX_CHECKS: usize = 10;
    const MAX_DETAIL: usize = 400;
    /// Less for the further checks, so that all of them fit in a source's annotation.
    const MAX_FURTHER_DETAIL: usize = 200;
    const ALSO: &str = "; also ";

    pub fn new(reason: Reason, detail: impl fmt::Display) -> Self {
        Self {
            reason,
            line: None,
            detail: printable(&shorten(&detail.to_string(), Self::MAX_DETAIL)),
            more: Vec::new(),
        }
    }

    /// The first of these, with the others as `more`.
    pub(crate) fn of_all(problems: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut problems = problems.into_iter().take(Self::MAX_CHECKS);
        let first = problems.next()?;
        let brief = |problem: Self| Self { detail: shorten(&problem.detail, Self::MAX_FURTHER_DETAIL), ..problem };
        Some(Self { more: problems.map(brief).collect(), ..first })
    }

    /// Reads back what `Display` wrote after the first line number.
    pub(crate) fn from_message(reason: Reason, line: Option<u32>, message: &str) -> Self {
        let further = |text: &str| {
            let (reason, text) = text.split_once(": ")?;
            let reason = [Reason::Schema, Reason::Rule].into_iter().find(|it| it.to_string() == reason)?;
            let placed = || {
                let (line, detail) = text.strip_prefix("line ")?.split_once(": ")?;
                Some(Self::new(reason, detail).at(line.parse().ok()?))
            };
            Some(placed().unwrap_or_else(|| Self::new(reason, text)))
        };
        let (mut end, mut more) = (message.len(), Vec::new());
        for (start, _) in message.rmatch_indices(Self::ALSO) {
            if let Some(problem) = further(&message[start + Self::ALSO.len()..end]) {
                more.insert(0, problem);
                end = start;
            }
        }
        Self { line, more, ..Self::new(reason, &message[..end]) }
    }

    /// Each failed check alone.
    pub fn each(&self) -> impl Iterator<Item = Self> {
        [self].into_iter().chain(&self.more).map(|problem| Self { more: Vec::new(), ..problem.clone() })
    }

    pub fn at(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }

    /// The same fault under another reason, said to be about `subject`.
    pub fn about(&self, reason: Reason, subject: &str) -> Self {
        Self::new(reason, format_args!("{subject}: {self}"))
    }

    /// The fault without anything that could quote the text.
    pub fn withheld(mut self) -> Self {
        self.more = self.more.into_iter().map(Self::withheld).collect();
        match self.reason {
            Reason::Syntax | Reason::Schema | Reason::Rule | Reason::Conflict | Reason::Unreadable => {
                Self { detail: "details are withheld, because the content is secret".into(), ..self }
            }
            _ => self,
        }
    }
}

/// Keeps the first fault of each reason, and says how many more there were, so that one text has few warnings.
pub(crate) fn first_of_each(problems: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut firsts: Vec<(Diagnostic, usize)> = Vec::new();
    for problem in problems {
        match firsts.iter_mut().find(|(first, _)| first.reason == problem.reason) {
            Some((_, more)) => *more += 1,
            None => firsts.push((problem, 0)),
        }
    }
    let counted = |(problem, more): (Diagnostic, usize)| match more {
        0 => problem,
        _ => Diagnostic { detail: format!("{} (and {more} more like it)", problem.detail), ..problem },
    };
    firsts.into_iter().map(counted).collect()
}

/// Cuts `text` to about `limit` bytes.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.to_owned() } else { format!("{}...", &text[..text.floor_char_boundary(limit)]) }
}

/// Spells out the characters that would steer a terminal, reorder a line or start a new one.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if steers_a_terminal(c) {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// Whether a character is a control, breaks the line, changes the direction of text or is a byte order mark.
pub fn steers_a_terminal(c: char) -> bool {
    let is_directional =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || is_directional || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_one_short_printable_line() {
        let problem = Diagnostic::new(Reason::Syntax, "a\u{1b}[2J\nb\u{202e}").at(3);
        assert_eq!(problem.to_string(), r"line 3: a\u{1b}[2J\nb\u{202e}");
        assert_eq!(Diagnostic::new(Reason::Syntax, "é".repeat(999)).detail.len(), 403);
    }

    #[test]
    fn several_failed_checks_are_bounded_read_back_and_withheld() {
        let (first, second) =
            (Diagnostic::new(Reason::Schema, "a; also b").at(1), Diagnostic::new(Reason::Rule, "c").at(4));
        let problem = Diagnostic::of_all([first, second, Diagnostic::new(Reason::Rule, "d")]).unwrap();
        assert_eq!(problem.to_string(), "line 1: a; also b; also Rule: line 4: c; also Rule: d");
        assert_eq!(
            Diagnostic::from_message(Reason::Schema, Some(1), &problem.to_string()["line 1: ".len()..]),
            problem
        );
        assert!(problem.withheld().each().all(|it| it.detail.starts_with("details are withheld")));

        let many = Diagnostic::of_all(vec![Diagnostic::new(Reason::Rule, "x".repeat(999)); 99]).unwrap();
        assert!(many.each().count() == 10 && many.to_string().len() < 2500);
    }
}
