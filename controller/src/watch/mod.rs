//! The first stage: what the controller knows about the cluster, and what has to be reconciled.
//!
//! One [`Watcher`] for each [`Stream`] feeds the [`Store`]. Its catalog has the MergeTargets and MergeSources, and only
//! the heads of other objects. Each change adds to the [`Queues`](queues::Queues) what it touches. The answers to our
//! own writes go in too, so that we never act on an older view.

mod bodies;
mod catch_up;
mod queue;
mod queues;
mod state;
mod store;
mod streams;
mod watcher;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
pub use queue::Queue;
pub use queues::{Cause, Causes};
use serde::Deserialize;
pub use state::State;
pub use store::Store;
use streams::Stream;
pub use watcher::Watcher;

/// Any object as it comes from the API server. With only its metadata asked for, the body is empty.
#[derive(Clone, Deserialize)]
pub struct Stored {
    pub metadata: ObjectMeta,
    #[serde(flatten)]
    body: serde_json::Value,
}

/// The resourceVersions of one resource are ordered as numbers.
pub fn parse_version(version: &str) -> u128 {
    version.parse().unwrap_or_default()
}

pub fn version_of(meta: &ObjectMeta) -> u128 {
    parse_version(meta.resource_version.as_deref().unwrap_or_default())
}
