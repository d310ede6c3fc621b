//! Problems and warnings as users see them. This module turns what the planner found into a [`Finding`], which is
//! both an item of the JSON and a block of text, or into a line for stderr.

use std::fmt;

use cmmc_shared::{
    api::{Diagnostic, MergeSource, Name, Object, ObjectRef, Problem, Reason, State, shorten},
    plan::{Block, Plan, Verdict},
    report::{source_problem, source_reason},
    select::Catalog,
};
use serde::Serialize;

use super::{Page, Text, Tone, non_empty, value};

/// The reason of a MergeSource whose MergeTarget does not exist.
pub const TARGET_NOT_FOUND: &str = "targetNotFound";
/// The reason of a MergeSource that feeds a key which its MergeTarget does not have.
pub const UNKNOWN_KEY: &str = "unknownKey";

/// For a validator that cannot run.
pub const NO_VERDICT_REMEDY: &str = "fix what the message names, or remove spec.validator to merge without it";
/// For data that a validator refuses while no fragment is at fault.
pub const VALIDATOR_REMEDY: &str = "fix the base, the settings or the removal that the validator's output points to";

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// The kind of the object to fix, where that is known.
    pub kind: Option<String>,
    /// That object, as `namespace/name`.
    pub source: String,
    /// The key of the target.
    pub key: Option<String>,
    /// The key of the object.
    pub source_key: Option<String>,
    /// The line in that key's text.
    pub line: Option<u32>,
    pub reason: String,
    pub message: String,
    pub remedy: String,
    /// The file and line, if the object came from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Position>,
    #[serde(skip)]
    excerpt: Option<String>,
    #[serde(skip)]
    is_kept: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Position {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Finding {
    pub fn new(kind: &str, name: &Name, reason: &str, message: String, remedy: &str) -> Self {
        let source = name.to_string();
        Self {
            kind: Some(kind.into()),
            source,
            reason: reason.into(),
            message,
            remedy: remedy.into(),
            ..Self::default()
        }
    }

    /// A problem of a whole ConfigMap or Secret.
    pub fn of_object(id: &ObjectRef, reason: &str, message: String, remedy: &str) -> Self {
        Self::new(&id.kind.to_string(), &id.name, reason, message, remedy)
    }

    /// `key` is the target's, or None for a problem of a whole MergeTarget.
    fn of_diagnostic(kind: &str, name: &Name, key: Option<&str>, problem: &Diagnostic) -> Self {
        let remedy = match problem.reason {
            Reason::Conflict if key.is_none() => "move these keys to that MergeTarget, or name another target",
            Reason::Forbidden if key.is_none() => "give the controller a target that it may write",
            reason => reason.remedy(),
        };
        let finding = Self::new(kind, name, &problem.reason.to_string(), problem.to_string(), remedy);
        Self { key: key.map(str::to_owned), ..finding }
    }

    /// The problems of the whole target, and then those of its keys.
    pub fn of_merge_target(name: &Name, plan: &Plan) -> Vec<Self> {
        let whole = plan.block.as_ref().and_then(Block::problem);
        let whole = whole.iter().map(|problem| Self::of_diagnostic("MergeTarget", name, None, problem));
        let keys = plan.problems.iter();
        whole.chain(keys.map(|problem| Self::of_diagnostic("MergeTarget", name, problem.key(), problem))).collect()
    }

    /// One for each check that the fragment fails. `object` is where the quoted line comes from.
    pub fn of_fragment(verdict: &Verdict, object: Option<&Object>) -> Vec<Self> {
        let Verdict { object: id, key, source_key, .. } = verdict;
        let finding = |problem: Diagnostic| Self {
            source_key: Some(source_key.clone()),
            line: problem.line,
            excerpt: object.and_then(|object| value::line(object, source_key, problem.line?)),
            ..Self::of_diagnostic(&id.kind.to_string(), &id.name, non_empty(key), &problem)
        };
        let mut findings: Vec<_> = verdict.problem.iter().flat_map(Diagnostic::each).map(finding).collect();
        if let Some(last) = findings.last_mut() {
            last.is_kept = verdict.state == State::Stale;
        }
        findings
    }

    /// None if nothing is wrong with the MergeSource.
    pub fn of_merge_source(catalog: &Catalog, source: &MergeSource) -> Option<Self> {
        let Diagnostic { reason, detail, .. } = source_problem(catalog, source)?;
        let remedy = if reason == Reason::Forbidden { Reason::InvalidSettings.remedy() } else { reason.remedy() };
        Some(Self::new("MergeSource", &source.name(), source_reason(reason), detail, remedy))
    }

    /// A problem as the controller stored it in a MergeTarget's status.
    pub fn of_stored(merge_target: &Name, Problem { key, source, reason, message, .. }: &Problem) -> Self {
        let problem = Diagnostic { detail: message.clone(), ..Diagnostic::new(*reason, "") };
        let finding = Self::of_diagnostic("MergeTarget", merge_target, non_empty(key), &problem);
        match source {
            Some(source) => Self { kind: None, source: source.clone(), ..finding },
            None => finding,
        }
    }

    /// A finding in a file starts with `file:line:`, as a compiler's does. Any other is an indented block.
    pub fn write(&self, page: &mut Page) {
        if let Some(at) = &self.at {
            let lead = Tone::Strong.paint(format_args!("{at}: ")).then(Tone::Bad.paint(&self.reason));
            // A message about a fragment's line starts with "line N", which reads on from the key.
            let separator = if self.line.is_some() { ", " } else { ": " };
            page.hanging("", lead.then(": ").then(self.subject()).then(separator).then(&self.message));
        } else {
            page.hanging("  ", Tone::Bad.mark(&self.reason).then(": ").then(self.subject()));
            page.hanging("    ", &self.message);
        }
        if let Some(excerpt) = &self.excerpt
            && let Some(line) = self.at.as_ref().map(|at| at.line).or(self.line)
        {
            page.line(Tone::Faint.paint(format_args!("    {line} | ")).then(shorten(excerpt, 68)));
        }
        if self.is_kept {
            page.hanging("    ", Tone::Faint.paint("Its last accepted entries stay in the target."));
        }
        page.hint("    ", &self.remedy);
    }

    fn subject(&self) -> Text {
        let kind = self.kind.as_ref().map(|kind| format!("{kind} ")).unwrap_or_default();
        let key = match (&self.source_key, &self.key) {
            (Some(own), Some(key)) if own != key => format!(", key {own} (into {key})"),
            (_, Some(key)) => format!(", key {key}"),
            (_, None) => String::new(),
        };
        Text::from(kind).then(Tone::Strong.paint(&self.source)).then(key)
    }
}

pub fn write_all(page: &mut Page, findings: &[Finding]) {
    for finding in findings {
        finding.write(page);
    }
}

/// Writes them under the heading "Problems", if there are any.
pub fn write_section(page: &mut Page, findings: &[Finding]) {
    if !findings.is_empty() {
        page.heading("Problems");
        write_all(page, findings);
    }
}

/// A warning of a plan, on a line that names the object and the key.
pub fn warning_line(merge_target: &Name, Problem { key, source, reason, message, .. }: &Problem) -> String {
    let subject = source.clone().unwrap_or_else(|| format!("MergeTarget {merge_target}"));
    format!("{subject}, key {key}: {reason}: {message}")
}

pub fn warning_lines(merge_target: &Name, warnings: &[Problem]) -> Vec<String> {
    warnings.iter().map(|warning| warning_line(merge_target, warning)).collect()
}

/// The warnings about a write itself, which the next plan does not repeat.
pub fn write_warnings(merge_target: &Name, plan: &Plan) -> Vec<String> {
    let warnings = plan.keys.iter().filter_map(|(key, report)| Some((key, report.loss.as_ref()?)));
    warnings.map(|(key, warning)| format!("MergeTarget {merge_target}, key {key}: {warning}")).collect()
}

/// Says how many entries are shadowed, if any are.
pub fn shadowed_warning(merge_target: &Name, plan: &Plan) -> Option<String> {
    let entries = match plan.verdicts.iter().map(|verdict| verdict.shadowed).sum() {
        0 => return None,
        1 => "1 entry is".into(),
        count => format!("{count} entries are"),
    };
    Some(format!("{entries} shadowed by another writer's copy; see `kubectl cmmc adopt {merge_target}`"))
}

/// The problems that hold one key of the target.
pub fn problems_of_key<'a>(plan: &'a Plan, key: &'a str) -> impl Iterator<Item = &'a Diagnostic> {
    plan.problems.iter().filter(move |problem| problem.key() == Some(key))
}

/// Whether a source's warning says that it has entries in the target that fail a check.
pub fn is_about_failing_entries(warning: Reason) -> bool {
    matches!(warning, Reason::Syntax | Reason::Schema | Reason::Rule | Reason::TooLarge)
}
