//! A problem or a warning, as every stage reports it.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Reason, printable, shorten};

/// One thing that is wrong, or that someone should know. A status stores it as a [`Problem`](super::Problem).
///
/// A check can make one for each node of a fragment, so its fields are kept small.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct Diagnostic {
    pub reason: Reason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Short and printable, since it goes into statuses, annotations and Events.
    #[serde(rename = "message")]
    pub detail: String,
    /// The other checks that the same fragment fails.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub more: Box<[Diagnostic]>,
    /// The key or pattern of the target that it concerns, unless a verdict says that or it concerns no single key.
    #[serde(skip)]
    pub key: Option<Arc<String>>,
    /// Set if a fragment is rejected because the target is full.
    #[serde(skip)]
    pub full_of: Option<FullOf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FullOf {
    Bytes,
    Entries,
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
    /// The most failed checks that one problem names.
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
            more: Box::default(),
            key: None,
            full_of: None,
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
            let reason = [Reason::Schema, Reason::Rule].into_iter().find(|known| known.to_string() == reason)?;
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
        Self { line, more: more.into(), ..Self::new(reason, &message[..end]) }
    }

    /// Each failed check alone.
    pub fn each(&self) -> impl Iterator<Item = Self> {
        [self].into_iter().chain(&self.more).map(|problem| Self { more: Box::default(), ..problem.clone() })
    }

    pub fn key(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.as_str())
    }

    pub fn in_key(self, key: &str) -> Self {
        Self { key: Some(Arc::new(key.into())), ..self }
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
        assert!(problem.withheld().each().all(|check| check.detail.starts_with("details are withheld")));

        let many = Diagnostic::of_all(vec![Diagnostic::new(Reason::Rule, "x".repeat(999)); 99]).unwrap();
        assert!(many.each().count() == 10 && many.to_string().len() < 2500);
    }
}
