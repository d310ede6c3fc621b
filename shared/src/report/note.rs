//! The `status` annotation of a selected object, from which its owner learns its state without any other right.

use serde::{Deserialize, Serialize};

use crate::{
    api::{Diagnostic, Name, Object, ObjectRef, Reason, State},
    plan::{Usage, Verdict},
    select::EditMark,
};

/// A note shares the object's room for annotations, so it lists only what fits in this, problems first.
const MAX_BYTES: usize = 8 << 10;

/// The state of an object in one key of one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NoteItem {
    pub merge_target: String,
    pub key: String,
    /// The key of the object, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_key: Option<String>,
    pub state: State,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The problem's line in the object's text. A note of release 0.2.0 has it only in the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The problem as it is shown, with its line, or else a remark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Diagnostic>,
    /// The [`EditMark`] of what was judged. A verdict that was reached without the content has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<String>,
}

impl NoteItem {
    pub fn of(merge_target: &Name, verdict: &Verdict, edit: Option<EditMark>) -> Self {
        Self {
            merge_target: merge_target.to_string(),
            key: verdict.key.clone(),
            source_key: (verdict.source_key != verdict.key).then(|| verdict.source_key.clone()),
            state: verdict.state,
            reason: verdict.problem.as_ref().map(|problem| problem.reason),
            line: verdict.problem.as_ref().and_then(|problem| problem.line),
            message: verdict.problem.as_ref().map(ToString::to_string).or_else(|| verdict.remark.clone()),
            warnings: verdict.warnings.clone(),
            edit: edit.map(EditMark::text),
        }
    }

    /// Whether this is about the object as it is now.
    pub fn is_about(&self, object: &Object) -> bool {
        match self.edit {
            Some(_) => self.edit == EditMark::of(object).map(EditMark::text),
            None => !matches!(self.state, State::Merged | State::Shadowed),
        }
    }

    /// The problem that this was made from. The annotation stores only its text, which has to be parsed.
    fn problem(&self) -> Option<Diagnostic> {
        let bare = Diagnostic { line: self.line, ..Diagnostic::new(self.reason?, "") };
        let message = self.message.as_deref().unwrap_or_default();
        let detail = message.strip_prefix(&bare.to_string()).unwrap_or(message);
        Some(Diagnostic::from_message(bare.reason, self.line, detail))
    }

    /// The verdict that this was made from. A note has neither its MergeSource, which is left empty, nor its size.
    pub fn verdict(self, object: ObjectRef) -> Verdict {
        let problem = self.problem();
        Verdict {
            source_key: self.source_key.unwrap_or_else(|| self.key.clone()),
            key: self.key,
            merge_source: Name::new("", ""),
            object,
            state: self.state,
            remark: if problem.is_none() { self.message } else { None },
            problem,
            warnings: self.warnings,
            shadowed: 0,
            is_pinned: self.state == State::Pinned,
            bytes: 0,
            usage: Usage::default(),
        }
    }
}

/// The annotation's value: a JSON list of places.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note(pub Vec<NoteItem>);

impl Note {
    /// An annotation that cannot be read says nothing.
    pub fn parse(text: &str) -> Self {
        Self(serde_json::from_str(text).unwrap_or_default())
    }

    /// None if there is nothing to say.
    pub fn encode(mut self) -> Option<String> {
        // Any tenant's MergeSource can add a place that it may not read or feed, so those must displace no other.
        let rank = |place: &NoteItem| match place.reason {
            Some(Reason::Forbidden | Reason::NotAllowed) => 3,
            Some(_) => 0,
            None if !place.warnings.is_empty() => 1,
            None => 2,
        };
        self.0.sort_by(|a, b| (rank(a), &a.merge_target, &a.key).cmp(&(rank(b), &b.merge_target, &b.key)));
        let mut bytes = 0;
        self.0.retain(|place| {
            bytes += serde_json::to_string(place).map_or(0, |text| text.len() + 1);
            bytes < MAX_BYTES
        });
        if self.0.is_empty() { None } else { serde_json::to_string(&self.0).ok() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_reads_the_same_from_a_note_with_a_line_and_from_one_of_release_0_2() {
        let problem = |line| {
            let rest = r#""mergeTarget":"p/t","key":"k","state":"Stale","reason":"Rule","message":"line 3: no""#;
            Note::parse(&format!("[{{{line}{rest}}}]")).0[0].problem().unwrap()
        };
        assert_eq!(problem(r#""line":3,"#), Diagnostic::new(Reason::Rule, "no").at(3));
        assert_eq!(problem("").to_string(), "line 3: no");
    }
}
