//! MergeTarget: the object to write, and how each of its keys is merged.

use std::{collections::BTreeMap, sync::Arc};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    KeySettings, Kind, LabelSelector, MergeTargetStatus, Name, ObjectRef, ParseNameError, SALT_KEY, Selector,
    Validator, finalizer, is_default, name, printable, shorten,
};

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
}, {
    "rule": "!has(self.pins) || !has(self.targetKind) || self.targetKind != 'Secret' \
        || self.pins.all(pin, !has(pin.text) || size(pin.text) == 0)",
    "message": "a pin for a Secret can have no text, because whoever reads the MergeTarget would see it",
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
    /// The way to another cluster, which has the target. Needs a service account. Default: this cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub kube_config: Option<KubeConfig>,
    /// The program's own checker, which must pass the target's data before that is written. Default: none.
    #[serde(skip_serializing_if = "is_default")]
    pub validator: Option<Validator>,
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
    /// How many MergeRevisions to keep. 0 turns history off. Default: 50.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(max = 1000))]
    pub history_limit: Option<u32>,
    /// Stand-ins for fragments, whatever their sources say now, and even if those are gone.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 5000), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["source", "key"]))]
    pub pins: Vec<Pin>,
    /// Why the stored spec could not be read, if it could not.
    #[serde(skip)]
    pub undecodable: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeConfig {
    /// A Secret in this namespace with a kubeconfig, which is read as the service account.
    pub secret_ref: SecretKeyRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    /// The Secret's name.
    #[schemars(regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"), length(max = 253))]
    pub name: String,
    /// The key that has the kubeconfig. Default: value, or else value.yaml.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 253))]
    pub key: String,
}

/// What stands in for one source in one key of the target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    /// The object, as namespace/name.
    #[schemars(regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"), length(max = 317))]
    pub source: String,
    /// The key of the target.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
    /// The fragment to use, which is checked as the source's would be. Empty gives nothing. Default: keep the entries
    /// that the source has in the target.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// What the source's team is told.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The MergeSource whose place in the order it takes while none selects the source. Default: the first that fits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub merge_source: Option<String>,
    /// Set by undo: the revision that this takes back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoes: Option<u32>,
}

impl Pin {
    pub fn source(&self) -> Option<Name> {
        Name::parse(&self.source, "").ok()
    }

    /// What the source's team is told.
    pub fn remark(&self) -> String {
        let colon = if self.reason.is_empty() { "" } else { ": " };
        let reason = printable(&shorten(&self.reason, 300));
        format!(
            "the target's owner has pinned this fragment, so cmmc ignores every change to it, including deleting \
             it{colon}{reason}"
        )
    }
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
        self.namespace_selector.as_ref().map(|labels| Selector::new(&labels.match_labels, &labels.match_expressions))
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
        (self.max_bytes.is_some() || self.max_entries.is_some() || self.max_fragments.is_some())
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

impl MergeTarget {
    pub fn name(&self) -> Name {
        Name::of(&self.metadata)
    }

    /// The object that the spec names.
    pub fn target(&self) -> Result<ObjectRef, ParseNameError> {
        let name = Name::parse(&self.spec.target, self.metadata.namespace.as_deref().unwrap_or_default())?;
        Ok(ObjectRef { kind: self.spec.target_kind, name })
    }

    /// Whether its target is in another cluster.
    pub fn is_remote(&self) -> bool {
        self.spec.kube_config.is_some()
    }

    /// The object that the spec names, if that is in this cluster.
    pub fn local_target(&self) -> Option<ObjectRef> {
        if self.is_remote() { None } else { self.target().ok() }
    }

    /// The object that the status is about, if that is in this cluster.
    pub fn local_status_target(&self) -> Option<ObjectRef> {
        if self.status.as_ref()?.cluster.is_some() { None } else { self.status_target() }
    }

    /// How many revisions to keep.
    pub fn history_limit(&self) -> usize {
        self.spec.history_limit.unwrap_or(50) as usize
    }

    /// Removes the pins of one source and returns them, so that its own text can be judged.
    pub fn unpin(self: &mut Arc<Self>, source: &Name) -> Vec<Pin> {
        let is_of_source = |pin: &Pin| pin.source().as_ref() == Some(source);
        if !self.spec.pins.iter().any(is_of_source) {
            return Vec::new();
        }
        Arc::make_mut(self).spec.pins.extract_if(.., |pin| is_of_source(pin)).collect()
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|name| name == finalizer::MERGE_TARGET)
    }

    pub fn add_finalizer(&mut self) {
        self.metadata.finalizers.get_or_insert_default().push(finalizer::MERGE_TARGET.into());
    }

    /// The object that the status is about.
    pub fn status_target(&self) -> Option<ObjectRef> {
        ObjectRef::parse(self.status.as_ref()?.target.as_deref()?)
    }

    /// The item of `spec.data` that covers `key`. An exact key beats a pattern, and a longer pattern a shorter.
    pub fn settings(&self, key: &str) -> Option<(&str, &KeySettings)> {
        if key == SALT_KEY { None } else { name::best_match(&self.spec.data, key) }
    }
}
