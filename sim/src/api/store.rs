//! What etcd has: the objects, one counter of versions for them all, and the changes since the last compaction.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{Failure, Kind, failure::Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// An empty namespace is all.
    pub(super) fn is_in(&self, kind: Kind, namespace: &str) -> bool {
        self.kind.plural == kind.plural && (namespace.is_empty() || self.namespace == namespace)
    }
}

/// One version of an object. Each of its two texts is made once.
#[derive(Debug)]
pub struct Object {
    pub value: Value,
    whole: OnceLock<String>,
    metadata: OnceLock<String>,
}

impl Object {
    pub fn new(value: Value) -> Arc<Self> {
        Arc::new(Self { value, whole: OnceLock::new(), metadata: OnceLock::new() })
    }

    pub fn text(&self, metadata_only: bool) -> &str {
        if !metadata_only {
            return self.whole.get_or_init(|| self.value.to_string());
        }
        self.metadata.get_or_init(|| {
            let metadata = &self.value["metadata"];
            format!(r#"{{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":{metadata}}}"#)
        })
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub version: u64,
    pub time: Timestamp,
    pub key: Key,
    /// Who sent the request, whomever it impersonated.
    pub user: String,
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
}

#[derive(Clone, Default)]
pub struct Store {
    objects: BTreeMap<Key, Arc<Object>>,
    /// The version at the last compaction.
    oldest: u64,
    changes: Vec<Change>,
}

impl Store {
    pub(super) fn version(&self) -> u64 {
        self.changes.last().map_or(self.oldest.max(1), |change| change.version)
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        self.objects.get(key)
    }

    pub(super) fn all(&self) -> Vec<(Key, Arc<Object>)> {
        self.objects.clone().into_iter().collect()
    }

    pub(super) fn apply(&mut self, change: Change) {
        set(&mut self.objects, &change.key, change.after.as_ref());
        self.changes.push(change);
    }

    pub(super) fn compact(&mut self) {
        self.oldest = self.version();
        self.changes.clear();
    }

    pub(super) fn changes_after(&self, version: u64) -> Result<&[Change]> {
        if version < self.oldest {
            return Err(Failure::expired(version, self.oldest));
        }
        Ok(&self.changes[self.changes.partition_point(|change| change.version <= version)..])
    }

    /// The objects of one kind as they were at this version.
    pub(super) fn snapshot(&self, kind: Kind, namespace: &str, version: u64) -> Result<BTreeMap<Key, Arc<Object>>> {
        let now = self.objects.iter().filter(|(key, _)| key.is_in(kind, namespace));
        let mut objects = now.map(|(key, object)| (key.clone(), object.clone())).collect();
        for change in self.changes_after(version)?.iter().rev().filter(|change| change.key.is_in(kind, namespace)) {
            set(&mut objects, &change.key, change.before.as_ref());
        }
        Ok(objects)
    }
}

fn set(objects: &mut BTreeMap<Key, Arc<Object>>, key: &Key, object: Option<&Arc<Object>>) {
    match object {
        Some(object) => objects.insert(key.clone(), object.clone()),
        None => objects.remove(key),
    };
}
