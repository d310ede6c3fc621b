//! Tells which edit of a source a verdict is about.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::{
    api::{Kind, LabelSet, Object, Value, managed_fields},
    format::{Digest, Hasher},
};

/// It changes with each edit of an object's data or labels, and not when cmmc annotates the object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EditMark(Digest);

impl EditMark {
    pub fn of(object: &Object) -> Option<Self> {
        match object.kind {
            Kind::ConfigMap => Some(Self::of_content(&object.metadata.labels.iter().flatten().collect(), &object.data)),
            Kind::Secret => Self::of_write_times(&object.metadata),
        }
    }

    /// For a ConfigMap.
    pub(super) fn of_content<'a>(labels: &LabelSet, data: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Self {
        let mut hasher = Hasher::new("edit");
        for (name, value) in labels.iter() {
            hasher.add(name).add(value);
        }
        hasher.add("");
        for (key, value) in data {
            hasher.add(key).add(value.bytes());
        }
        Self(hasher.finish())
    }

    /// For a Secret, since a digest of its data would let whoever sees its annotations test a guess. Kubernetes keeps
    /// these times to the second. None if the object has none.
    pub(super) fn of_write_times(meta: &ObjectMeta) -> Option<Self> {
        let others = meta.managed_fields.iter().flatten().filter(|entry| !managed_fields::is_ours(entry));
        let mut writes: Vec<_> =
            others.filter_map(|entry| Some((entry.time.as_ref()?.0.as_second(), entry.manager.as_ref()?))).collect();
        writes.sort_unstable();
        let mut hasher = Hasher::new("writes");
        for (second, manager) in &writes {
            hasher.add(second.to_le_bytes()).add(manager);
        }
        (!writes.is_empty()).then(|| Self(hasher.finish()))
    }

    pub fn text(self) -> String {
        hex::encode(self.0)
    }
}
