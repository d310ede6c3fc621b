//! A fragment as a plan sees it.

use std::borrow::Cow;

use crate::{
    api::{Diagnostic, Kind, MergeTarget, Name, ObjectRef, Pin, Reason, State, shorten},
    check::{CheckResult, SourceFacts},
    fragment::FragmentText,
    ledger::Owner,
    plan::{Usage, Verdict},
    select::Source,
};

/// One key of one source, on its way to one key of the target.
#[derive(Clone)]
pub struct Fragment<'a> {
    pub merge_target: &'a MergeTarget,
    pub merge_source: Name,
    /// That of the MergeSource.
    pub order: i32,
    pub source: Cow<'a, Source>,
    /// The key of the target.
    pub key: String,
    pub source_key: Cow<'a, str>,
    pub owner: Owner,
    pub content: FragmentText,
    /// None if the plan has yet to check it.
    pub known: Option<&'a CheckResult>,
    /// Whether its problems must be reported without details, because its content is secret.
    pub is_withheld: bool,
    /// If the pin has a text, that is the content.
    pub pin: Option<&'a Pin>,
}

impl Fragment<'_> {
    pub fn verdict(&self, key: &str, state: State, problem: Option<Diagnostic>) -> Verdict {
        Verdict {
            // A template can make far more than a key may have.
            key: shorten(key, 253),
            merge_source: self.merge_source.clone(),
            object: self.source.id.clone(),
            source_key: self.source_key.to_string(),
            state,
            problem,
            remark: self.pin.map(Pin::remark),
            is_pinned: self.pin.is_some(),
            shadowed: 0,
            warnings: Vec::new(),
            bytes: self.known.map_or_else(|| self.content.bytes(), |known| known.bytes),
            usage: Usage::default(),
        }
    }

    pub fn facts(&self) -> SourceFacts<'_> {
        SourceFacts {
            object: &self.source.id.name,
            key: &self.source_key,
            namespace_labels: self.source.namespace_labels.as_ref(),
            feeds_a_secret: self.merge_target.spec.target_kind == Kind::Secret,
            is_from_undo: self.pin.is_some_and(|pin| pin.undoes.is_some()),
        }
    }

    /// A problem with its content, in the form that may be reported.
    pub fn redact(&self, problem: Diagnostic) -> Diagnostic {
        if self.pin.is_some_and(|pin| pin.text.is_some()) {
            // Its line is not one of the source's.
            problem.about(problem.reason, "the text that is pinned in its place")
        } else if self.is_withheld {
            problem.withheld()
        } else {
            problem
        }
    }

    /// Whether it keeps just what it has in the target: a pin says so, or its change waits to be checked.
    pub fn is_frozen(&self) -> bool {
        self.pin.map_or(self.source.is_waiting(), |pin| pin.text.is_none())
    }

    pub fn how_to_adopt(&self) -> String {
        let (merge_target, source) = (self.merge_target.name(), &self.source.id.name);
        format!("the target's owner can transfer it with `kubectl cmmc adopt {merge_target} --source {source}`")
    }

    /// Its place in merge order, among those of other objects.
    pub fn rank(&self) -> (i32, Name, ObjectRef) {
        (self.order, self.merge_source.clone(), self.source.id.clone())
    }

    /// Whether it keeps its entries whatever `onInvalid` says, since nothing is known to be wrong with its text.
    pub fn always_keeps_entries(&self) -> bool {
        let reason = self.content.clear().err().map(|problem| problem.reason);
        self.is_frozen() || self.never_holds_key() || matches!(reason, Some(Reason::Forbidden | Reason::Incomplete))
    }

    /// Whether its key goes on whatever `onInvalid` says: it is misspelled, refused by a policy, or too large to read.
    pub fn never_holds_key(&self) -> bool {
        let reason = self.content.clear().err().map(|problem| problem.reason);
        self.source.is_over_memory_limit() || matches!(reason, Some(Reason::UnknownKey | Reason::Refused))
    }
}
