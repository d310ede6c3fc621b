//! The keys and values of a source.

use std::{collections::BTreeMap, sync::Arc};

use crate::api::Value;

/// A source's data without its metadata, of which the catalog has all that a plan needs. Copies share their memory.
///
/// It is a sorted list, because most sources have one key, and a map takes room for eleven.
#[derive(Clone)]
pub struct SourceData(Arc<[(String, Value)]>);

impl SourceData {
    /// In the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn get(&self, wanted: &str) -> Option<&Value> {
        let index = self.0.binary_search_by(|(key, _)| key.as_str().cmp(wanted)).ok()?;
        Some(&self.0[index].1)
    }

    /// The bytes of all values.
    pub fn size(&self) -> usize {
        self.iter().map(|(_, value)| value.len()).sum()
    }
}

impl From<&BTreeMap<String, Value>> for SourceData {
    fn from(data: &BTreeMap<String, Value>) -> Self {
        Self(data.iter().map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}

impl From<BTreeMap<String, Value>> for SourceData {
    fn from(data: BTreeMap<String, Value>) -> Self {
        Self(data.into_iter().collect())
    }
}
