//! How far each watch has come.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cmmc_shared::{name::Kind, select::Policy};
use tokio::time::Instant;

use super::Cache;
use crate::client::{Error, Resource, Result};

/// One watch: a resource, in one namespace or, if that is empty, in all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stream {
    pub resource: Resource,
    pub namespace: Arc<str>,
}

pub struct Progress {
    /// Every change up to this version is in the catalog. None while the stream has to list.
    pub cursor: Option<u128>,
    /// Raised to make the stream list again.
    pub epoch: u64,
    pub last_sign_of_life: Instant,
    pub trouble: Option<String>,
}

pub struct Streams(BTreeMap<Stream, Progress>);

impl Streams {
    pub fn new(policy: &Policy) -> Self {
        let namespaces = policy.namespaces.clone().unwrap_or_else(|| [String::new()].into());
        let mut resources = vec![Resource::MergeTargets, Resource::MergeSources, Resource::Objects(Kind::ConfigMap)];
        resources.extend((policy.enable_secrets == Some(true)).then_some(Resource::Objects(Kind::Secret)));
        resources.extend(policy.namespaces.is_none().then_some(Resource::Namespaces));
        let streams = resources.into_iter().flat_map(|resource| {
            namespaces.iter().map(move |name| Stream { resource, namespace: name.as_str().into() })
        });
        let start = || Progress { cursor: None, epoch: 0, last_sign_of_life: Instant::now(), trouble: None };
        Self(streams.map(|stream| (stream, start())).collect())
    }

    pub fn get(&mut self, stream: &Stream) -> &mut Progress {
        self.0.get_mut(stream).expect("streams come from this map")
    }

    /// The first stream that has not finished its list.
    pub fn unlisted(&self) -> Option<(&Stream, &Progress)> {
        self.0.iter().find(|(_, progress)| progress.cursor.is_none())
    }

    pub fn has_reached(&self, resource: Resource, namespace: &str, version: u128) -> bool {
        let carries = |stream: &Stream| {
            stream.resource == resource && (stream.namespace.is_empty() || *stream.namespace == *namespace)
        };
        self.0
            .iter()
            .filter(|(stream, _)| carries(stream))
            .all(|(_, progress)| progress.cursor.is_some_and(|cursor| cursor >= version))
    }
}

impl Cache {
    pub fn streams(&self) -> Vec<Stream> {
        self.state.lock().streams.0.keys().cloned().collect()
    }

    /// Why the catalog is not complete, if it is not.
    pub fn incompleteness(&self) -> Option<String> {
        let state = self.state.lock();
        let (stream, progress) = state.streams.unlisted()?;
        Some(format!(
            "{} are not listed yet{}",
            stream.resource.plural(),
            progress.trouble.as_ref().map(|why| format!(": {why}")).unwrap_or_default()
        ))
    }

    pub async fn complete(&self) {
        self.until(|streams| streams.unlisted().is_none()).await;
    }

    pub fn ages(&self) -> Vec<(Stream, Duration)> {
        self.state
            .lock()
            .streams
            .0
            .iter()
            .map(|(stream, progress)| (stream.clone(), progress.last_sign_of_life.elapsed()))
            .collect()
    }

    /// Makes every stream list again. Nothing is planned until they have.
    pub fn relist(&self) {
        for progress in self.state.lock().streams.0.values_mut() {
            (progress.cursor, progress.epoch) = (None, progress.epoch + 1);
        }
        self.progress.notify_waiters();
    }

    pub(super) async fn until(&self, condition: impl Fn(&mut Streams) -> bool) {
        loop {
            let moved = self.progress.notified();
            if condition(&mut self.state.lock().streams) {
                return;
            }
            moved.await;
        }
    }

    /// Waits until the watch has delivered a version that a read has shown to exist.
    pub(super) async fn reach(&self, resource: Resource, namespace: &str, version: u128) -> Result<()> {
        /// A healthy watch is milliseconds behind.
        const PATIENCE: Duration = Duration::from_secs(2);
        let reached = self.until(|streams| streams.has_reached(resource, namespace, version));
        tokio::time::timeout(PATIENCE, reached).await.map_err(|_| Error::Incomplete(resource.plural()))
    }
}
