//! Writes to a MergeTarget or a MergeSource itself: its finalizer and its status.

use cmmc_shared::api::Name;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde_json::json;

use super::Reconciler;
use crate::{
    cache::Stored,
    client::{Client, Detail, Resource, Result},
};

pub fn has_finalizer(meta: &ObjectMeta, finalizer: &str) -> bool {
    meta.finalizers.iter().flatten().any(|name| name == finalizer)
}

impl Reconciler {
    fn client_for(&self, resource: Resource) -> &Client {
        if resource == Resource::MergeTargets { &self.client } else { &self.background }
    }

    /// Like [`Self::set_status`], returns the metadata of the version that results.
    pub(super) async fn set_finalizer(
        &self,
        resource: Resource,
        meta: &ObjectMeta,
        finalizer: &str,
        present: bool,
    ) -> Result<ObjectMeta> {
        if has_finalizer(meta, finalizer) == present {
            return Ok(meta.clone());
        }
        let others = meta.finalizers.iter().flatten().map(String::as_str).filter(|name| *name != finalizer);
        let finalizers: Vec<_> = others.chain(present.then_some(finalizer)).collect();
        let patch = json!({"metadata": {"resourceVersion": meta.resource_version, "finalizers": finalizers}});
        let answer = self.client_for(resource).patch(resource, &Name::of(meta), &patch, Detail::Whole).await;
        // If that lets it go, it stays in the cache until the watch says so. Otherwise a watch that is behind could
        // bring back a version from before the deletion, and we would merge into a target that we have released.
        self.take_answer(resource, meta, answer).await
    }

    pub(super) async fn set_status(
        &self,
        resource: Resource,
        meta: &ObjectMeta,
        status: &impl Serialize,
    ) -> Result<ObjectMeta> {
        let answer = self.client_for(resource).replace_status(resource, meta, status).await;
        self.take_answer(resource, meta, answer).await
    }

    async fn take_answer(&self, resource: Resource, meta: &ObjectMeta, answer: Result<Stored>) -> Result<ObjectMeta> {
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
