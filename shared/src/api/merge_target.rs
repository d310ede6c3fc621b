//! MergeTarget: the object to write, and how each of its keys is merged.

use std::{collections::BTreeMap, fmt};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LabelSelector, MergeTargetStatus, Selector, finalizer, is_default};
use crate::name::{self, Kind, Name, ObjectRef, ParseNameError};

/// The object to write, and how each of its keys is merged.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "config.cmmc.k8s.cash.app", version = "v1beta1", kind = "MergeTarget", namespaced)]
#[kube(status = "MergeTargetStatus", derive = "PartialEq", derive = "Default")]
#[kube(doc = "A MergeTarget keeps keys of one object merged from the fragments that MergeSources route to it.")]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.secretType) || (has(self.targetKind) && self.targetKind == 'Secret')",
    "message": "secretType needs targetKind Secret",
}, {
    "rule": "!has(self.publishContract) || !self.publishContract \
             || (has(self.allowedSources) && has(self.allowedSources.namespaceSelector))",
    "message": "publishContract needs allowedSources.namespaceSelector",
}]))]
pub struct MergeTargetSpec {
    /// The object to write, as name or namespace/name.
    pub target: String,
    /// Settings for each key to manage, or for each pattern in which * stands for any characters.
    #[serde(skip_serializing_if = "is_default")]
    // More than fit in etcd. The API server needs some bound to accept the cost of the rules on each key.
    #[schemars(extend("maxProperties" = 200_000))]
    pub data: BTreeMap<String, KeySettings>,
    /// The kind of the target. Default: ConfigMap.
    #[serde(skip_serializing_if = "is_default")]
    pub target_kind: Kind,
    /// The type of a Secret that cmmc creates. Default: Opaque.
    #[serde(skip_serializing_if = "is_default")]
    pub secret_type: Option<String>,
    /// A service account in this namespace, as which the target is read and written.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"), length(max = 253))]
    pub service_account_name: Option<String>,
    /// Who may feed the target. Default: anyone.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_sources: AllowedSources,
    /// The most that the fragments of one namespace may have in the target, over all keys. Default: no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub per_namespace: Quota,
    /// Room in the target that fragments may not take, so that other writers still fit. Default: 0.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(max = 1_048_576))]
    pub reserved_bytes: u32,
    /// True keeps a ConfigMap in each allowed namespace that says how to feed the target. Default: false.
    #[serde(skip_serializing_if = "is_default")]
    pub publish_contract: bool,
    /// Labels and annotations to keep on the target. They are removed when no longer asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub target_metadata: TargetMetadata,
    /// False waits for the target's owner to create it. Default: true.
    #[serde(skip_serializing_if = "is_default")]
    pub create_target: Option<bool>,
    /// True plans and reports, and writes nothing to the target. Default: false.
    #[serde(skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// What happens to merged entries when a key is dropped, the target changes or this is deleted. Revert removes
    /// them; Retain leaves them and the ledger. Default: Revert.
    #[serde(skip_serializing_if = "is_default")]
    pub deletion_policy: DeletionPolicy,
    /// Why the stored spec could not be read, if it could not.
    #[serde(skip)]
    pub undecodable: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AllowedSources {
    /// The namespaces where MergeSources may live, besides this one. An empty list is this one alone. Default: all.
    #[serde(skip_serializing_if = "is_default")]
    pub merge_source_namespaces: Option<Vec<String>>,
    /// The namespaces where fragments may live. Default: all.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: Option<LabelSelector>,
}

impl AllowedSources {
    pub fn namespaces(&self) -> Option<Selector> {
        self.namespace_selector.as_ref().map(|it| Selector::new(&it.match_labels, &it.match_expressions))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Quota {
    /// The most bytes of the fragments' own text.
    #[serde(skip_serializing_if = "is_default")]
    pub max_bytes: Option<u32>,
    /// The most entries.
    #[serde(skip_serializing_if = "is_default")]
    pub max_entries: Option<u32>,
    /// The most fragments that have an entry.
    #[serde(skip_serializing_if = "is_default")]
    pub max_fragments: Option<u32>,
    /// Namespaces that have no quota.
    #[serde(skip_serializing_if = "is_default")]
    pub exempt_namespaces: Vec<String>,
}

impl Quota {
    /// Whether it limits this namespace at all.
    pub fn limits(&self, namespace: &str) -> bool {
        self.max_bytes.or(self.max_entries).or(self.max_fragments).is_some()
            && self.exempt_namespaces.iter().all(|exempt| exempt != namespace)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TargetMetadata {
    /// Labels to keep on the target.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to keep on the target.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Revert,
    Retain,
}

/// How one key is merged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.separator) || !has(self.strategy) || self.strategy == 'Concat'",
        "message": "separator needs strategy Concat",
    },
    {
        "rule": "!has(self.paths) || (has(self.strategy) && self.strategy in ['Yaml', 'Json'])",
        "message": "paths needs strategy Yaml or Json",
    },
    {
        "rule": "!has(self.foreignEntries) || self.foreignEntries == 'Overwrite' \
                 || (has(self.strategy) && self.strategy in ['Lines', 'Yaml', 'Json'])",
        "message": "foreignEntries Keep needs strategy Lines, Yaml or Json",
    },
    {
        "rule": "!has(self.strategy) || self.strategy != 'Copy' || !(has(self.init) || has(self.footer))",
        "message": "strategy Copy takes no init or footer",
    },
]))]
pub struct KeySettings {
    /// How fragments are merged. Concat joins them as they are, Lines unites their lines, Yaml and Json merge maps
    /// and lists, and Copy takes the whole value from one. Default: Concat.
    #[serde(skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// The first part, before every fragment. Under Concat it is used only for a key that cmmc creates.
    #[serde(skip_serializing_if = "is_default")]
    pub init: String,
    /// The last part, after every fragment.
    #[serde(skip_serializing_if = "is_default")]
    pub footer: String,
    /// A JSON Schema, in JSON or YAML, for the whole value read as YAML. An empty value passes.
    #[serde(skip_serializing_if = "is_default")]
    pub json_schema: String,
    /// For Concat: exactly this goes between parts. Without it, a newline is added where lines would run together.
    #[serde(skip_serializing_if = "is_default")]
    pub separator: Option<String>,
    /// For Yaml and Json: how to merge at certain paths. Other paths are merged too.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub paths: Vec<PathSettings>,
    /// What a rejected fragment does. KeepLast keeps its last accepted entries, Drop removes them, and Hold keeps the
    /// whole key as it is. Default: Hold for Concat, else KeepLast.
    #[serde(skip_serializing_if = "is_default")]
    pub on_invalid: Option<OnInvalid>,
    /// What happens to other writers' edits of the key. Keep follows them and Overwrite undoes them. Default:
    /// Overwrite for Concat and Copy, which allow nothing else, else Keep.
    #[serde(skip_serializing_if = "is_default")]
    pub foreign_entries: Option<ForeignEntries>,
    /// Hold the key, or all keys of a pattern, while fewer objects than this would be in it. Default: 0.
    #[serde(skip_serializing_if = "is_default")]
    pub min_sources: u32,
    /// Checks on each fragment alone. An empty fragment passes them all.
    #[serde(skip_serializing_if = "is_default")]
    pub fragment: FragmentChecks,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Strategy {
    #[default]
    Concat,
    Lines,
    Yaml,
    Json,
    Copy,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnInvalid {
    KeepLast,
    Drop,
    Hold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ForeignEntries {
    Keep,
    Overwrite,
}

/// How to merge at one path. Where several match, the one with the fewest * counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PathSettings {
    /// A JSON pointer over map keys, in which * stands for any one key. Empty is the whole value.
    #[schemars(regex(pattern = "^(/.*)?$"))]
    pub path: String,
    /// For a list: the field names, or JSON pointers into an item, that tell its items apart. Unequal items with the
    /// same identity conflict.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Vec<String>,
    /// Compare identities, and their field names, without case.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_case: bool,
    /// Take the subtree here as one entry, so that two of them conflict instead of blending.
    #[serde(skip_serializing_if = "is_default")]
    pub atomic: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FragmentChecks {
    /// The most bytes that a fragment may have.
    #[serde(skip_serializing_if = "is_default")]
    pub max_bytes: Option<u32>,
    /// A JSON Schema, in JSON or YAML, for a fragment read as YAML.
    #[serde(skip_serializing_if = "is_default")]
    pub json_schema: String,
    /// CEL rules that a fragment must pass.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub rules: Vec<Rule>,
    /// Namespaces whose fragments skip these checks.
    #[serde(skip_serializing_if = "is_default")]
    pub exempt_namespaces: Vec<String>,
    /// What a fragment is for, in words for its author. It is published in the contract.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// A fragment to start from, in which {namespace} stands for the author's. It is published in the contract.
    #[serde(skip_serializing_if = "is_default")]
    pub example: String,
}

/// A CEL expression that must be true.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    /// The expression. self is the parsed fragment (Yaml, Json), its list of lines (Lines) or its text. source has
    /// namespace, name, key and namespaceLabels.
    #[schemars(length(min = 1, max = 4096))]
    pub rule: String,
    /// What to tell the fragment's author when the rule is false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// A JSON pointer to a list or map, in which * stands for any one key or index. The rule then runs with each
    /// member as self and its index or name as key, and a failure cites its line.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = "^(/.*)?$"))]
    pub each: Option<String>,
}

impl KeySettings {
    pub fn on_invalid(&self) -> OnInvalid {
        self.on_invalid.unwrap_or(if self.strategy == Strategy::Concat { OnInvalid::Hold } else { OnInvalid::KeepLast })
    }

    pub fn foreign_entries(&self) -> ForeignEntries {
        match self.strategy {
            Strategy::Concat | Strategy::Copy => ForeignEntries::Overwrite,
            _ => self.foreign_entries.unwrap_or(ForeignEntries::Keep),
        }
    }

    /// A combination of fields that cannot work. The CRD refuses most of these, but files have not met the CRD.
    pub fn impossibility(&self) -> Option<&'static str> {
        let strategy = self.strategy;
        if self.separator.is_some() && strategy != Strategy::Concat {
            Some("separator needs strategy Concat")
        } else if !self.paths.is_empty() && !matches!(strategy, Strategy::Yaml | Strategy::Json) {
            Some("paths needs strategy Yaml or Json")
        } else if self.foreign_entries.is_some_and(|asked| asked != self.foreign_entries()) {
            Some("foreignEntries Keep needs strategy Lines, Yaml or Json")
        } else if strategy == Strategy::Copy && !(self.init.is_empty() && self.footer.is_empty()) {
            Some("strategy Copy takes no init or footer")
        } else if self.paths.iter().any(|path| path.atomic && !path.identity.is_empty()) {
            Some("a path cannot be atomic and have an identity")
        } else if self.paths.iter().any(|path| !path.path.is_empty() && !path.path.starts_with('/')) {
            Some("a path must be empty or start with /")
        } else if self.paths.iter().any(|path| path.path.ends_with('/')) {
            Some("a path must not end with /; the whole value is \"\"")
        } else {
            None
        }
    }
}

impl MergeTarget {
    pub fn name(&self) -> Name {
        Name::of(&self.metadata)
    }

    /// The object that the spec names.
    pub fn target(&self) -> Result<ObjectRef, ParseNameError> {
        let name = Name::parse(&self.spec.target, self.metadata.namespace.as_deref().unwrap_or_default())?;
        Ok(ObjectRef { kind: self.spec.target_kind, name })
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|name| name == finalizer::MERGE_TARGET)
    }

    /// The object that the status is about.
    pub fn status_target(&self) -> Option<ObjectRef> {
        ObjectRef::parse(self.status.as_ref()?.target.as_deref()?)
    }

    /// The item of `spec.data` that covers `key`. An exact key beats a pattern, and a longer pattern a shorter.
    pub fn settings(&self, key: &str) -> Option<(&str, &KeySettings)> {
        let data = &self.spec.data;
        let patterns = data.iter().rev().filter(|(pattern, _)| name::matches(pattern, key));
        let (item, settings) = data.get_key_value(key).or_else(|| patterns.max_by_key(|(pattern, _)| pattern.len()))?;
        Some((item, settings))
    }
}
