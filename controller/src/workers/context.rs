//! What all workers share, and their writes to a MergeTarget or a MergeSource itself.

use std::sync::Arc;

use cmmc_shared::api::{MergeTarget, Name, finalizer};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;

use super::{events::Events, verdicts::Verdicts};
use crate::{
    client::{Client, Detail, Lane, Resource, Result},
    fetch::cache::Cache,
    metrics::Metrics,
    watch::Stored,
};

pub struct Context {
    pub cache: Arc<Cache>,
    /// For all that a target's write depends on.
    pub client: Client,
    /// For everything else.
    pub background: Client,
    pub metrics: Arc<Metrics>,
    pub events: Events,
    /// The target worker writes these, and the annotation worker reads them. Lock the catalog first.
    pub verdicts: Mutex<Verdicts>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Finalizer {
    Add,
    Remove,
}

pub fn has_finalizer(meta: &ObjectMeta, finalizer: &str) -> bool {
    meta.finalizers.iter().flatten().any(|name| name == finalizer)
}

impl Context {
    pub fn new(cache: Arc<Cache>, client: Client, events: Events) -> Self {
        let metrics = client.surroundings().metrics.clone();
        Self {
            cache,
            background: client.in_lane(Lane::Background),
            client,
            metrics,
            events,
            verdicts: Mutex::default(),
        }
    }

    pub fn now(&self) -> Time {
        self.client.surroundings().now()
    }

    pub fn merge_target(&self, name: &Name) -> Option<Arc<MergeTarget>> {
        self.cache.catalog().merge_targets.get(name).cloned()
    }

    /// Returns the metadata of the version that results.
    pub async fn set_finalizer(&self, resource: Resource, meta: &ObjectMeta, change: Finalizer) -> Result<ObjectMeta> {
        let ours = if resource == Resource::MergeTargets { finalizer::MERGE_TARGET } else { finalizer::MERGE_SOURCE };
        if has_finalizer(meta, ours) == (change == Finalizer::Add) {
            return Ok(meta.clone());
        }
        let mut finalizers = meta.finalizers.clone().unwrap_or_default();
        match change {
            Finalizer::Add => finalizers.push(ours.into()),
            Finalizer::Remove => finalizers.retain(|name| name != ours),
        }
        let patch = json!({"metadata": {"resourceVersion": meta.resource_version, "finalizers": finalizers}});
        let answer = self.client_for(resource).patch(resource, &Name::of(meta), &patch, Detail::Whole).await;
        // If that completes its deletion, it stays in the catalog until the watch says so. Otherwise a watch that is
        // behind could bring back a version from before the deletion, and we would merge into a released target.
        self.store_answer(resource, meta, answer).await
    }

    /// Returns the metadata of the version that results.
    pub async fn set_status(
        &self,
        resource: Resource,
        meta: &ObjectMeta,
        status: &impl Serialize,
    ) -> Result<ObjectMeta> {
        let answer = self.client_for(resource).replace_status(resource, meta, status).await;
        self.store_answer(resource, meta, answer).await
    }

    fn client_for(&self, resource: Resource) -> &Client {
        if resource == Resource::MergeTargets { &self.client } else { &self.background }
    }

    async fn store_answer(&self, resource: Resource, meta: &ObjectMeta, answer: Result<Stored>) -> Result<ObjectMeta> {
        match answer {
            Ok(stored) => {
                let meta = stored.metadata.clone();
                self.cache.put(resource, stored);
                Ok(meta)
            }
            Err(error) if error.is_stale() || error.is_not_found() => {
                self.cache.refresh(self.client_for(resource), resource, meta).await?;
                Err(error.into_stale())
            }
            Err(error) => Err(error),
        }
    }
}
