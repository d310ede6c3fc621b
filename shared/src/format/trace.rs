//! Reads merged entries as one document for the checks, and traces a node of it back to the entries that it came from.

use std::ops::RangeInclusive;

use super::{
    Entry, Footprint, MAX_FRAGMENT_COST, Trace,
    document::{Keys, Node},
    text,
    tree_join::Branch,
};
use crate::api::{Diagnostic, Reason, Value};

pub struct Document {
    /// `None` if the value is empty. The line of a syntax error is that of the joined text.
    pub root: Result<Option<Node>, Diagnostic>,
    made_of: MadeOf,
}

enum MadeOf {
    Tree(Option<Branch>),
    Text(Vec<Span>),
}

/// The lines of the joined text that one entry covers, and where it starts in its own text.
type Span = (RangeInclusive<u32>, u32);

/// A text that is too large to check is reported as a syntax error, since in both cases there is no tree to check.
fn tree_of(text: &str) -> Result<Option<Node>, Diagnostic> {
    let root =
        Keys::Decoded.parse_for_checks(text).map_err(|problem| Diagnostic { reason: Reason::Syntax, ..problem })?;
    if root.as_ref().is_some_and(|root| Footprint::of_tree(root).paths > MAX_FRAGMENT_COST) {
        let most = MAX_FRAGMENT_COST >> 20;
        let detail = format_args!(
            "the keys above each of its values add up to more than the {most} MiB that a schema can check"
        );
        return Err(Diagnostic::new(Reason::Syntax, detail));
    }
    Ok(root)
}

impl Document {
    pub(super) fn of_tree(entries: &[&Entry]) -> Self {
        let branch = Branch::of(entries);
        Self { root: Ok(branch.as_ref().map(Branch::node)), made_of: MadeOf::Tree(branch) }
    }

    pub(super) fn of_text(value: &Value, spans: impl Iterator<Item = Span>) -> Self {
        Self { root: text(value).and_then(|text| tree_of(text)), made_of: MadeOf::Text(spans.collect()) }
    }

    /// Traces the node that `steps` lead to.
    pub fn trace(&self, steps: &[String]) -> Option<Trace> {
        match &self.made_of {
            MadeOf::Tree(root) => Some(root.as_ref()?.trace(steps)),
            MadeOf::Text(_) => {
                let (line, node) = self.root.as_ref().ok()?.as_ref()?.nearest(steps);
                let trace = self.trace_lines(line, node.last_line().max(line))?;
                Some(Trace { enclosed: !steps.is_empty(), ..trace })
            }
        }
    }

    /// Traces a range of lines of the joined text.
    pub fn trace_lines(&self, from: u32, to: u32) -> Option<Trace> {
        let MadeOf::Text(spans) = &self.made_of else { return None };
        let first = spans.partition_point(|(lines, _)| *lines.end() < from).min(spans.len().checked_sub(1)?);
        let last = spans.partition_point(|(lines, _)| *lines.start() <= to).saturating_sub(1).max(first);
        let (lines, own_line) = &spans[first];
        let line = own_line + from.saturating_sub(*lines.start());
        Some(Trace { first, last, line, enclosed: false })
    }
}
