//! The status of both kinds.

use std::{collections::BTreeMap, fmt};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Diagnostic, Reason, Strategy, is_default};

/// What the controller last saw and did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MergeTargetStatus {
    /// The generation that this status is about. It is -1 until a controller has seen the resource.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// The object that this status is about, as Kind/namespace/name.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<String>,
    /// If that object is in another cluster, a digest of the cluster's address and authority.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster: Option<String>,
    /// YES if the controller created the target, NO if it was there.
    #[serde(skip_serializing_if = "is_default")]
    pub newly_created: String,
    /// The state and the base of each managed key.
    #[serde(skip_serializing_if = "is_default")]
    pub data: BTreeMap<String, KeyStatus>,
    /// A copy of the target's ledger. With it, owners and order survive the loss of the target or of that annotation.
    #[serde(skip_serializing_if = "is_default")]
    pub ledger: Option<String>,
    /// A digest of spec.validator and of the data that it passed last, so that a restart needs no run.
    #[serde(skip_serializing_if = "is_default")]
    pub validated: Option<String>,
    /// The first 100 problems.
    #[serde(skip_serializing_if = "is_default")]
    pub problems: Vec<Problem>,
    /// How many problems there are.
    #[serde(skip_serializing_if = "is_default")]
    pub problem_count: u32,
    /// The first 100 warnings: what is merged otherwise than its author may expect. They do not make it Degraded.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<Problem>,
    /// How many warnings there are.
    #[serde(skip_serializing_if = "is_default")]
    pub warning_count: u32,
    /// How many MergeSources in other namespaces name this MergeTarget and are not allowed to. Each says why in its own status.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_merge_sources: u32,
    /// Ready, cmmc/Validation, Available, Progressing, Degraded and Upgradeable; Stalled while a person must act;
    /// cmmc/RollbackSafe while a base is not backed up.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

/// The state of one key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KeyStatus {
    /// The base: what the key has that is not ours. For a Concat key that the controller created, the spec's init.
    #[serde(skip_serializing_if = "is_default")]
    pub init: Option<String>,
    /// YES if the controller created the key.
    #[serde(skip_serializing_if = "is_default")]
    pub newly_created: String,
    /// False until the controller has first written the key.
    #[serde(skip_serializing_if = "is_default")]
    pub adopted: Option<bool>,
    /// The key's strategy, unless it is Concat.
    #[serde(skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// How many objects are in the key.
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Option<u32>,
    /// The size of the value.
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: Option<u32>,
    /// Merged; Degraded if a fragment is rejected; Held if the key keeps its live value.
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<KeyState>,
    /// True while a key that was found in a ledger waits for a MergeSource to name it.
    #[serde(skip_serializing_if = "is_default")]
    pub awaiting_merge_source: bool,
    /// The entries that rejected and pinned sources keep, by their digest, so that they come back if the key is lost.
    /// Those of a Secret are not saved.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: BTreeMap<String, String>,
    /// The whole value, if it has adopted entries and up to 128 KiB, so that they come back among their comments.
    /// That of a Secret is not saved.
    #[serde(skip_serializing_if = "is_default")]
    pub layout: String,
    /// True if the key has a base of which there is no copy here, because it is a Secret's or too large.
    #[serde(skip_serializing_if = "is_default")]
    pub has_unsaved_base: bool,
    /// The generation at which such a base was deleted. The warning BaseLost lasts until there is a base or a new generation.
    #[serde(skip_serializing_if = "is_default")]
    pub base_lost_at: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KeyState {
    Merged,
    Degraded,
    Held,
}

impl fmt::Display for KeyState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A rejected fragment, the cause of a held key, or a warning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The key of the target.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
    /// The object at fault, as namespace/name, if there is one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<String>,
    /// The kind of problem, such as Syntax or Conflict.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// The line and the cause.
    pub message: String,
}

impl From<&Diagnostic> for Problem {
    fn from(problem: &Diagnostic) -> Self {
        let key = problem.key().unwrap_or_default().into();
        Self { key, source: None, reason: problem.reason, message: problem.to_string() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in [self.key.as_str(), self.source.as_deref().unwrap_or_default()] {
            if !part.is_empty() {
                write!(f, "{part}: ")?;
            }
        }
        write!(f, "{}: {}", self.reason, self.message)
    }
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MergeSourceStatus {
    /// The generation that this status is about. It is -1 until a controller has seen the resource.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// The selected fragments, joined. It is kept for a rollback to the Go controller, and only while the spec uses
    /// no field that the Go controller lacks.
    #[serde(skip_serializing_if = "is_default")]
    pub output: String,
    /// Ready; Stalled while a person must act; cmmc/RollbackSafe while output is too large to store.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

pub const YES: &str = "YES";
pub const NO: &str = "NO";

/// The types of condition.
pub mod condition {
    use super::Condition;

    pub const READY: &str = "Ready";
    pub const VALIDATION: &str = "cmmc/Validation";
    pub const AVAILABLE: &str = "Available";
    pub const PROGRESSING: &str = "Progressing";
    pub const DEGRADED: &str = "Degraded";
    pub const UPGRADEABLE: &str = "Upgradeable";
    pub const STALLED: &str = "Stalled";
    pub const ROLLBACK_SAFE: &str = "cmmc/RollbackSafe";

    pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
        conditions.iter().find(|condition| condition.type_ == type_)
    }
}

impl KeyStatus {
    /// Whether this is in the Go controller's form: it wrote it, or its CRDs pruned ours.
    pub fn is_from_go(&self) -> bool {
        self.state.is_none()
    }

    /// The base that this records, if it records one. For a key that it creates, the Go controller stores the spec's
    /// `init` in the place of a base, and it takes a missing `init` for an empty one.
    pub fn base(&self) -> Option<&str> {
        if self.is_created() && self.strategy == Strategy::Concat {
            Some("")
        } else {
            self.init.as_deref().or(self.is_from_go().then_some(""))
        }
    }

    pub fn is_written(&self) -> bool {
        self.adopted != Some(false)
    }

    pub fn is_created(&self) -> bool {
        self.newly_created == YES
    }
}
