//! MergeRevision: the record of one change of a target.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// What changed, and when.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "config.cmmc.k8s.cash.app", version = "v1beta1", kind = "MergeRevision", namespaced)]
#[kube(derive = "PartialEq", derive = "Default")]
#[kube(
    doc = "A MergeRevision records one change of a MergeTarget's target. The controller writes it, and no merge reads it."
)]
#[serde(default, rename_all = "camelCase")]
pub struct MergeRevisionSpec {
    /// The MergeTarget, which is in this namespace.
    pub merge_target: String,
    /// The object that changed, as Kind/namespace/name.
    pub target: String,
    /// Its number. The first is 1.
    pub revision: u32,
    /// When the last of its changes was made.
    pub time: Option<Time>,
    /// True if a change before this one was not recorded.
    #[serde(skip_serializing_if = "is_default")]
    pub gap: bool,
    /// True if the target had no ledger before: it was new to cmmc, or had been deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub first: bool,
    /// A digest of all that sources had in the target before.
    pub digest_before: String,
    /// The same afterwards.
    pub digest_after: String,
    /// A digest of the MergeTarget's settings afterwards.
    pub settings_digest: String,
    /// What changed.
    pub changes: Vec<Change>,
}

/// How one source's entries in one key changed, or one key's base, or the settings, or what a source adopted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Change {
    /// What changed. Default: Source.
    #[serde(skip_serializing_if = "is_default")]
    pub of: Subject,
    /// The key of the target.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
    /// The object, as namespace/name. It is missing for one that went while no controller ran.
    #[serde(skip_serializing_if = "is_default")]
    pub source: String,
    /// In place of a source that is missing, the digest that the ledger had for it.
    #[serde(skip_serializing_if = "is_default")]
    pub source_digest: String,
    /// The MergeSource that selected it.
    #[serde(skip_serializing_if = "is_default")]
    pub merge_source: String,
    /// The field manager that last wrote the object, if it still exists.
    #[serde(skip_serializing_if = "is_default")]
    pub manager: String,
    /// True if a pin made the change.
    #[serde(skip_serializing_if = "is_default")]
    pub pinned: bool,
    /// How many entries came. For the base, the settings and an undone edit, how many lines.
    pub added: u32,
    /// How many went.
    pub removed: u32,
    /// The entries that the source gave before, overridden ones too; for anything else, the lines that changed. It is
    /// missing for a Secret, and where it was too large or not known.
    #[serde(skip_serializing_if = "is_default")]
    pub before: Option<String>,
    /// The same afterwards.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<String>,
    /// The source's part of the revision's digestBefore. It is missing for a Secret.
    #[serde(skip_serializing_if = "is_default")]
    pub digest_before: String,
    /// The same for digestAfter.
    #[serde(skip_serializing_if = "is_default")]
    pub digest_after: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Subject {
    #[default]
    Source,
    Base,
    Settings,
    UndoneEdit,
    Adoption,
}

impl Change {
    /// Who or what changed, in a word.
    pub fn who(&self) -> &str {
        match self.of {
            Subject::Source | Subject::Adoption if self.source.is_empty() => "(unknown)",
            Subject::Source | Subject::Adoption => &self.source,
            Subject::Base => "(base)",
            Subject::Settings => "(settings)",
            Subject::UndoneEdit => "(undone)",
        }
    }

    /// Whether the source gave the same throughout, and only an override or the base changed what is written of it.
    pub fn is_indirect(&self) -> bool {
        self.of == Subject::Source && self.before.is_some() && self.before == self.after
    }
}
