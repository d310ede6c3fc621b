//! A problem as it is told to whoever can fix it: object, key, line, cause and remedy.

use cmmc_shared::{
    api::{Diagnostic, MergeSource, Name, Object, ObjectRef, Problem, Reason, State, shorten},
    plan::Verdict,
    report::{SourceFault, source_fault},
    select::Catalog,
};
use serde::Serialize;

use super::{Page, Text, Tone, value};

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
    /// Where it stands, if the object came from a file.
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

impl Finding {
    pub fn new(kind: &str, name: &Name, reason: &str, message: String, remedy: &str) -> Self {
        let (kind, source) = (Some(kind.into()), name.to_string());
        Self { kind, source, reason: reason.into(), message, remedy: remedy.into(), ..Self::default() }
    }

    /// A problem of a whole object.
    pub fn of_object(id: &ObjectRef, reason: &str, message: String, remedy: &str) -> Self {
        Self::new(&id.kind.to_string(), &id.name, reason, message, remedy)
    }

    /// `key` is the target's, or empty for a problem of a whole MergeTarget.
    pub fn of_fault(kind: &str, name: &Name, key: &str, problem: &Diagnostic) -> Self {
        let remedy = match problem.reason {
            Reason::Conflict if key.is_empty() => "move these keys to that MergeTarget, or name another target",
            Reason::Forbidden if key.is_empty() => "give the controller a target that it may write",
            reason => reason.remedy(),
        };
        let key = Some(key.to_owned()).filter(|key| !key.is_empty());
        Self { key, ..Self::new(kind, name, &problem.reason.to_string(), problem.to_string(), remedy) }
    }

    /// One for each check that the fragment fails.
    pub fn of_fragment(verdict: &Verdict, object: Option<&Object>) -> Vec<Self> {
        let finding = |problem: Diagnostic| Self {
            source_key: Some(verdict.source_key.clone()),
            line: problem.line,
            excerpt: object.zip(problem.line).and_then(|(object, line)| value::line(object, &verdict.source_key, line)),
            ..Self::of_fault(&verdict.object.kind.to_string(), &verdict.object.name, &verdict.key, &problem)
        };
        let mut findings: Vec<_> = verdict.problem.iter().flat_map(Diagnostic::each).map(finding).collect();
        if let Some(last) = findings.last_mut() {
            last.is_kept = verdict.state == State::Stale;
        }
        findings
    }

    /// None if nothing is wrong with the MergeSource.
    pub fn of_merge_source(catalog: &Catalog, source: &MergeSource) -> Option<Self> {
        let SourceFault { reason, message } = source_fault(catalog, source)?;
        let remedy = match reason {
            "targetNotFound" => "add that MergeTarget, or correct spec.target.name",
            "unknownKey" => Reason::UnknownKey.remedy(),
            "notAllowed" => Reason::NotAllowed.remedy(),
            _ => Reason::InvalidSettings.remedy(),
        };
        Some(Self::new("MergeSource", &source.name(), reason, message, remedy))
    }

    /// A problem as the controller stored it in a MergeTarget's status.
    pub fn of_stored(merge_target: &Name, Problem { key, source, reason, message, .. }: &Problem) -> Self {
        let problem = Diagnostic { reason: *reason, line: None, detail: message.clone(), more: Vec::new() };
        let whole = Self::of_fault("MergeTarget", merge_target, key, &problem);
        match source {
            Some(source) => Self { kind: None, source: source.clone(), ..whole },
            None => whole,
        }
    }

    /// An indented block, for a report, unless it has a place in a file.
    pub fn write(&self, page: &mut Page) {
        if let Some(Position { file, line }) = &self.at {
            return self.write_at(page, file, *line);
        }
        page.hanging(&"  ".into(), &Tone::Bad.mark(&self.reason).then(": ").then(self.subject()));
        page.hanging(&"    ".into(), &Text::from(&self.message));
        self.write_advice(page, self.line);
    }

    /// As a compiler does: all that identifies it is on one line, which starts with the place in a file.
    fn write_at(&self, page: &mut Page, file: &str, line: u32) {
        let lead = Tone::Strong.paint(format_args!("{file}:{line}: ")).then(Tone::Bad.paint(&self.reason));
        // The message then starts with a line that is not the file's.
        let joint = if self.line.is_some() { ", " } else { ": " };
        page.hanging(&Text::default(), &lead.then(": ").then(self.subject()).then(joint).then(&self.message));
        self.write_advice(page, Some(line));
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

    fn write_advice(&self, page: &mut Page, line: Option<u32>) {
        if let Some((line, excerpt)) = line.zip(self.excerpt.as_ref()) {
            page.line(&Tone::Faint.paint(format_args!("    {line} | ")).then(shorten(excerpt, 68)));
        }
        if self.is_kept {
            page.hanging(&"    ".into(), &Tone::Faint.paint("Its last accepted entries stay in the target."));
        }
        page.hint("    ", &self.remedy);
    }
}
