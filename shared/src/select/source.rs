//! A selected object, and how far it has come on its way into a plan.

use std::sync::Arc;

use super::{EditMark, SourceData};
use crate::{
    api::{Diagnostic, Kind, LabelSet, Object, ObjectRef, Reason},
    check::CheckResult,
    format::MAX_PLAN_COST,
    sops::Unwrapped,
};

/// What fetching an object gave.
#[derive(Clone, Debug)]
pub enum Body {
    /// It was not fetched. Whatever depends on it is held.
    Unread,
    Read(Arc<Object>),
    /// The API server says that there is no such object.
    Missing,
    /// The account may not read it, or it is out of reach.
    Refused(Diagnostic),
}

/// An object that a MergeSource selects.
#[derive(Clone)]
pub struct Source {
    pub id: ObjectRef,
    pub labels: LabelSet,
    /// None if they are not known.
    pub namespace_labels: Option<LabelSet>,
    /// Its resourceVersion.
    pub version: Box<str>,
    /// See [`Head::change_order`](super::Head::change_order).
    pub change_order: u128,
    /// See [`Self::edit_mark`]. A ConfigMap's is set when it is parsed, which drops the keys that no plan needs.
    pub mark: Option<EditMark>,
    /// Why it is left out, whatever its data.
    pub excluded: Option<Diagnostic>,
    /// What the key service has answered for its fragments.
    pub unwrapped: Option<Arc<Unwrapped>>,
    pub stage: Stage,
}

/// A source goes from `Selected` over `Fetched` to `Parsed`, or ends in one of the other stages.
#[derive(Clone)]
pub enum Stage {
    Selected,
    Fetched(SourceData),
    Parsed(Arc<ParsedSource>),
    /// It was deleted before it could be fetched.
    Missing,
    /// The account may not read it, or it is out of reach.
    Refused(Diagnostic),
    /// It has changed, but its namespace has used up its budget for this plan. Its entries in the target stay.
    /// It carries what was parsed so far, for the cache.
    Waiting(Option<Arc<ParsedSource>>),
    /// A plan has no memory left for it. It would need so many bytes.
    OverMemoryLimit(usize),
}

/// What one feed needs of an object, with its fragments parsed and checked. Their entries are in the
/// [`ParseCache`](crate::format::ParseCache), as far as that has room.
pub struct ParsedSource {
    /// It has all keys that the feed cares about, and only the texts that a plan needs.
    pub(crate) data: SourceData,
    /// Sorted by key.
    pub(crate) fragments: Box<[ParsedFragment]>,
    /// About how much memory it takes in a plan.
    pub(crate) cost: usize,
    /// Whether some fragments are still to be parsed.
    pub(crate) is_unfinished: bool,
}

#[derive(Clone)]
pub struct ParsedFragment {
    pub key: Box<str>,
    pub result: CheckResult,
    /// Whether its text is not kept, because it is large and rejected.
    pub is_text_dropped: bool,
}

impl Body {
    pub fn object(&self) -> Option<&Object> {
        if let Self::Read(object) = self { Some(object) } else { None }
    }
}

impl From<Body> for Stage {
    fn from(body: Body) -> Self {
        match body {
            Body::Unread => Self::Selected,
            Body::Read(object) => Self::Fetched(SourceData::from(&object.data)),
            Body::Missing => Self::Missing,
            Body::Refused(problem) => Self::Refused(problem),
        }
    }
}

impl Source {
    /// None until it is fetched.
    pub fn data(&self) -> Option<&SourceData> {
        match &self.stage {
            Stage::Fetched(data) => Some(data),
            Stage::Parsed(parsed) => Some(&parsed.data),
            _ => None,
        }
    }

    /// Which edit of the object this is. None if that is not known.
    pub fn edit_mark(&self) -> Option<EditMark> {
        match &self.stage {
            Stage::Fetched(data) if self.mark.is_none() && self.id.kind == Kind::ConfigMap => {
                Some(EditMark::of_content(&self.labels, data.iter()))
            }
            _ => self.mark,
        }
    }

    /// Why a plan cannot have its data.
    pub fn problem(&self) -> Option<Diagnostic> {
        match &self.stage {
            Stage::Refused(problem) => Some(problem.clone()),
            Stage::OverMemoryLimit(_) => {
                let detail = format_args!(
                    "the fragments for this target need more than the {} MiB of memory that one merge has, and this \
                     namespace is over its share",
                    MAX_PLAN_COST >> 20
                );
                Some(Diagnostic::new(Reason::TooLarge, detail))
            }
            _ => None,
        }
    }

    /// An object that is not allowed is never fetched.
    pub fn needs_fetching(&self) -> bool {
        let is_allowed = self.excluded.as_ref().is_none_or(|problem| problem.reason != Reason::NotAllowed);
        matches!(self.stage, Stage::Selected) && is_allowed
    }

    pub fn needs_parsing(&self) -> bool {
        match &self.stage {
            Stage::Fetched(_) => true,
            Stage::Parsed(parsed) => parsed.is_unfinished,
            _ => false,
        }
    }

    /// Whether the key service must be asked about it again.
    pub fn awaits_a_key(&self) -> bool {
        self.unwrapped.as_ref().is_some_and(|unwrapped| unwrapped.is_pending)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting(_))
    }

    pub(crate) fn is_over_memory_limit(&self) -> bool {
        matches!(self.stage, Stage::OverMemoryLimit(_))
    }

    pub(crate) fn parsed(&self) -> Option<&Arc<ParsedSource>> {
        match &self.stage {
            Stage::Parsed(parsed) | Stage::Waiting(Some(parsed)) => Some(parsed),
            _ => None,
        }
    }

    pub(crate) fn parsed_fragment(&self, key: &str) -> Option<&ParsedFragment> {
        let fragments = &self.parsed()?.fragments;
        let index = fragments.binary_search_by(|fragment| (*fragment.key).cmp(key)).ok()?;
        Some(&fragments[index])
    }

    /// About how much memory it takes in a plan, or would. None until it is parsed.
    pub(crate) fn cost(&self) -> Option<usize> {
        match self.stage {
            Stage::OverMemoryLimit(cost) => Some(cost),
            _ => Some(self.parsed()?.cost),
        }
    }

    pub(crate) fn has_dropped_text(&self) -> bool {
        self.is_over_memory_limit() || self.parsed().is_some_and(|parsed| parsed.has_dropped_text())
    }
}

impl ParsedSource {
    pub(crate) fn has_dropped_text(&self) -> bool {
        self.fragments.iter().any(|fragment| fragment.is_text_dropped)
    }
}
