//! The `status` annotation of a selected object, from which its owner learns its state without any other right.

use serde::{Deserialize, Serialize};

use crate::{
    name::Name,
    plan::Verdict,
    problem::{Reason, State},
};

/// The most places that one note lists. Those with a problem come first.
const MAX_PLACES: usize = 32;

/// One place that an object feeds. It has nothing that changes with every edit, since each change is a write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub merge_target: String,
    pub key: String,
    /// The key of the object, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_key: Option<String>,
    pub state: State,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Place {
    pub fn of(merge_target: &Name, verdict: &Verdict) -> Self {
        Self {
            merge_target: merge_target.to_string(),
            key: verdict.key.clone(),
            source_key: Some(verdict.source_key.clone()).filter(|key| *key != verdict.key),
            state: verdict.state,
            reason: verdict.fault.as_ref().map(|fault| fault.reason),
            message: verdict.fault.as_ref().map(ToString::to_string).or_else(|| verdict.remark.clone()),
        }
    }
}

/// The annotation's value: a JSON list of places.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note(pub Vec<Place>);

impl Note {
    /// An annotation that cannot be read says nothing.
    pub fn parse(text: &str) -> Self {
        Self(serde_json::from_str(text).unwrap_or_default())
    }

    /// None if there is nothing to say.
    pub fn encode(mut self) -> Option<String> {
        self.0.sort_by(|a, b| {
            (a.reason.is_none(), &a.merge_target, &a.key).cmp(&(b.reason.is_none(), &b.merge_target, &b.key))
        });
        self.0.truncate(MAX_PLACES);
        serde_json::to_string(&self.0).ok().filter(|_| !self.0.is_empty())
    }
}
