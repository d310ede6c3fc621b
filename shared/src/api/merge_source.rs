//! MergeSource: which objects feed which key.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, LabelSet, MergeSourceStatus, Name, ObjectRef, ParseNameError, Requirement, Selector, is_default};

/// Which objects to select, which of their keys to take, and where to send it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "config.cmmc.k8s.cash.app", version = "v1beta1", kind = "MergeSource", namespaced)]
#[kube(status = "MergeSourceStatus", derive = "PartialEq", derive = "Default")]
#[kube(doc = "A MergeSource selects objects by label, and routes one key of each to a key of a MergeTarget.")]
#[serde(default, rename_all = "camelCase")]
pub struct MergeSourceSpec {
    /// Labels that an object must have. Without a selector, every object is selected.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: BTreeMap<String, String>,
    /// Further tests of an object's labels.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub selector_expressions: Vec<Requirement>,
    /// Labels that an object's namespace must have.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: BTreeMap<String, String>,
    /// Further tests of the labels of an object's namespace.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub namespace_selector_expressions: Vec<Requirement>,
    /// What to take from each selected object.
    pub source: SourceKey,
    /// Where the fragments go.
    pub target: TargetKey,
    /// The place of these fragments among those of other MergeSources. Lower comes first. Default: 0.
    #[serde(skip_serializing_if = "is_default")]
    pub order: i32,
    /// A service account in this namespace, as which the selected objects are read. It needs only get on them.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"), length(max = 253))]
    pub service_account_name: Option<String>,
    /// Decrypts every fragment. The target must then be a Secret.
    #[serde(skip_serializing_if = "is_default")]
    pub decryption: Option<Decryption>,
    /// Why the stored spec could not be read, if it could not.
    #[serde(skip)]
    pub undecodable: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SourceKey {
    /// A key, or a pattern in which * stands for any characters. An object without it gives nothing.
    pub data: String,
    /// The kind of object to select. A Secret may only feed a Secret. Default: ConfigMap.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decryption {
    /// What has encrypted the fragments.
    pub provider: Provider,
    /// A Secret in this namespace, whose *.agekey entries are age keys. Default: only the controller's key service.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_ref: SecretRef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Sops,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"), length(max = 253))]
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TargetKey {
    /// The MergeTarget, as name or namespace/name.
    pub name: String,
    /// The key of the target. {key}, {namespace} and {name} stand for those of the fragment.
    pub data: String,
}

impl MergeSource {
    /// Whether the Go controller would read this as we do.
    pub fn uses_only_go_fields(&self) -> bool {
        let go = MergeSourceSpec {
            selector: self.spec.selector.clone(),
            namespace_selector: self.spec.namespace_selector.clone(),
            source: SourceKey { data: self.spec.source.data.replace('*', ""), kind: Kind::ConfigMap },
            target: TargetKey { name: self.spec.target.name.clone(), data: self.spec.target.data.replace('{', "") },
            ..MergeSourceSpec::default()
        };
        self.spec == go
    }

    pub fn name(&self) -> Name {
        Name::of(&self.metadata)
    }

    pub fn merge_target(&self) -> Result<Name, ParseNameError> {
        Name::parse(&self.spec.target.name, self.metadata.namespace.as_deref().unwrap_or_default())
    }

    pub fn source_kind(&self) -> Kind {
        self.spec.source.kind
    }

    /// Whether its fragments are secret: from Secrets, or decrypted.
    pub fn is_secret(&self) -> bool {
        self.source_kind() == Kind::Secret || self.spec.decryption.is_some()
    }

    /// The Secret with the keys that decrypt its fragments.
    pub fn age_keys(&self) -> Option<ObjectRef> {
        let name = &self.spec.decryption.as_ref()?.secret_ref.name;
        (!name.is_empty()).then(|| ObjectRef { kind: Kind::Secret, name: Name::new(&self.name().namespace, name) })
    }

    pub fn selector(&self) -> Selector {
        Selector::new(&self.spec.selector, &self.spec.selector_expressions)
    }

    /// Whether an object's labels meet its selector.
    pub fn selects(&self, labels: &LabelSet) -> bool {
        Selector::would_match(&self.spec.selector, &self.spec.selector_expressions, labels)
    }

    pub fn selects_namespace(&self, labels: &LabelSet) -> bool {
        Selector::would_match(&self.spec.namespace_selector, &self.spec.namespace_selector_expressions, labels)
    }

    /// Whether it is not being deleted.
    pub fn is_active(&self) -> bool {
        self.metadata.deletion_timestamp.is_none()
    }

    pub fn namespace_selector(&self) -> Selector {
        Selector::new(&self.spec.namespace_selector, &self.spec.namespace_selector_expressions)
    }

    /// The key of the target that `key` of `object` goes to.
    pub fn target_key(&self, object: &Name, key: &str) -> String {
        self.fill_target_key(&object.namespace, &object.name, key)
    }

    /// A pattern for every key that this can produce.
    pub fn target_pattern(&self) -> String {
        self.fill_target_key("*", "*", &self.spec.source.data)
    }

    fn fill_target_key(&self, namespace: &str, name: &str, key: &str) -> String {
        let template = &self.spec.target.data;
        if !template.contains('{') {
            return template.clone();
        }
        template.replace("{namespace}", namespace).replace("{name}", name).replace("{key}", key)
    }
}
