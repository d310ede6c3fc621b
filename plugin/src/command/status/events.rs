//! The latest Events about a MergeTarget.

use cmmc_shared::api::MergeTarget;
use k8s_openapi::{api::core::v1, apimachinery::pkg::apis::meta::v1::Time};
use serde::Serialize;

use crate::{
    connect::{Cluster, Query, Resource},
    error::Result,
};

const SHOWN: usize = 5;

#[derive(Serialize)]
pub struct Event {
    pub time: Option<Time>,
    #[serde(rename = "type")]
    pub type_: String,
    pub reason: String,
    pub message: String,
}

/// Oldest first. None if the user may not list them.
pub async fn recent(cluster: &Cluster, merge_target: &MergeTarget) -> Result<Option<Vec<Event>>> {
    let meta = &merge_target.metadata;
    let fields = format!("involvedObject.uid={}", meta.uid.as_deref().unwrap_or_default());
    let query = Query { namespace: meta.namespace.as_deref(), fields: Some(&fields), ..Query::default() };
    let Some(items) = cluster.list_if_allowed(Resource::Events, query).await? else { return Ok(None) };
    let mut events: Vec<_> = items.into_iter().filter_map(|item| serde_json::from_value(item).ok()).map(read).collect();
    events.sort_by_key(|event| event.time.as_ref().map(|time| time.0));
    Ok(Some(events.split_off(events.len().saturating_sub(SHOWN))))
}

fn read(event: v1::Event) -> Event {
    let precise = event.series.and_then(|series| series.last_observed_time).or(event.event_time);
    Event {
        time: event.last_timestamp.or(precise.map(|time| Time(time.0))).or(event.metadata.creation_timestamp),
        type_: event.type_.unwrap_or_default(),
        reason: event.reason.unwrap_or_default(),
        message: event.message.unwrap_or_default(),
    }
}
