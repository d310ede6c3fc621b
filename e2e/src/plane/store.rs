//! Objects as etcd stores them, for cleaning up after a test.
//!
//! The API server follows etcd, so its clients see a key that is deleted here as an object that is deleted. No finalizer
//! holds that up, and no namespace stays `Terminating`.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Plane;

/// The resources that tests fill their namespaces with, as the keys name them.
const ORDINARY_RESOURCES: [&str; 15] = [
    "config.cmmc.k8s.cash.app/mergerevisions",
    "config.cmmc.k8s.cash.app/mergesources",
    "config.cmmc.k8s.cash.app/mergetargets",
    "configmaps",
    "deployments",
    "events",
    "leases",
    "namespaces",
    "networkpolicies",
    "pods",
    "resourcequotas",
    "rolebindings",
    "roles",
    "secrets",
    "serviceaccounts",
];

/// etcd refuses a transaction with more operations.
const MAX_OPERATIONS: usize = 128;

/// What etcd has for one key.
#[derive(Deserialize)]
pub struct Stored {
    key: ByteString,
    /// Empty after [`Plane::stored_keys`].
    #[serde(default)]
    pub value: ByteString,
    /// When the key was last written.
    pub mod_revision: String,
}

/// A key here is `RESOURCE/NAME` or `RESOURCE/NAMESPACE/NAME`, without the API server's prefix.
pub enum Operation<'a> {
    Put { key: &'a str, value: &'a ByteString },
    Delete { key: &'a str },
    DeleteAll { prefix: String },
}

impl Plane {
    pub(super) fn stored_objects(&self) -> Result<BTreeMap<String, Stored>> {
        self.read_range(&self.range(""))
    }

    pub(super) fn stored_keys(&self) -> Result<BTreeMap<String, Stored>> {
        let mut request = self.range("");
        request["keys_only"] = json!(true);
        self.read_range(&request)
    }

    /// Removes each namespace whose name starts with `prefix`, together with its ordinary objects.
    pub(crate) fn remove_namespaces(&self, prefix: &str) -> Result<()> {
        self.store(&ORDINARY_RESOURCES.map(|resource| Operation::DeleteAll { prefix: format!("{resource}/{prefix}") }))
    }

    pub(super) fn store(&self, operations: &[Operation<'_>]) -> Result<()> {
        for batch in operations.chunks(MAX_OPERATIONS) {
            let requests: Vec<_> = batch.iter().map(|operation| self.request(operation)).collect();
            self.etcd.post("/v3/kv/txn", &json!({"success": requests}))?;
        }
        Ok(())
    }

    fn read_range(&self, request: &Value) -> Result<BTreeMap<String, Stored>> {
        #[derive(Deserialize)]
        struct Answer {
            kvs: Vec<Stored>,
        }
        let answer: Answer = serde_json::from_str(&self.etcd.post("/v3/kv/range", request)?)?;
        let key_of =
            |stored: &Stored| String::from_utf8_lossy(&stored.key.0[self.api_server.key_prefix.len()..]).into_owned();
        Ok(answer.kvs.into_iter().map(|stored| (key_of(&stored), stored)).collect())
    }

    fn request(&self, operation: &Operation<'_>) -> Value {
        match operation {
            Operation::Put { key, value } => json!({"request_put": {"key": self.full_key(key), "value": value}}),
            Operation::Delete { key } => json!({"request_delete_range": {"key": self.full_key(key)}}),
            Operation::DeleteAll { prefix } => json!({"request_delete_range": self.range(prefix)}),
        }
    }

    fn full_key(&self, key: &str) -> ByteString {
        ByteString(format!("{}{key}", self.api_server.key_prefix).into_bytes())
    }

    /// All keys that start with `prefix`. No key has the byte 255, so all of them sort before that end.
    fn range(&self, prefix: &str) -> Value {
        let mut end = self.full_key(prefix);
        end.0.push(u8::MAX);
        json!({"key": self.full_key(prefix), "range_end": end})
    }
}
