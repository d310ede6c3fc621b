//! A watch that starts again whenever it ends. It only says what has changed, and the caller reads that again.

use std::time::Duration;

use futures::{
    AsyncBufReadExt, StreamExt, TryStreamExt,
    stream::{self, LocalBoxStream},
};
use http_body_util::BodyExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::{ListParams, WatchParams};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::sleep;

use super::{Cluster, Failure, Resource};
use crate::error::Error;

/// The server ends a watch after this many seconds. One that outlives them is dead.
const LIFETIME: u32 = 120;
const PAUSE: Duration = Duration::from_secs(1);

pub enum Change {
    /// Anything may have changed before now, and nothing later will be missed.
    Started,
    Object(Resource, Box<ObjectMeta>),
    /// The watch is down, and will be tried again.
    Lost(Error),
    /// The last item: trying again would not help.
    Refused(Resource, Failure),
}

enum State {
    New,
    Open(LocalBoxStream<'static, Change>),
    Down,
    Refused,
}

/// `namespace` is None for all.
pub fn changes<'a>(cluster: &'a Cluster, resource: Resource, namespace: Option<&'a str>) -> LocalBoxStream<'a, Change> {
    let step = move |mut state| async move {
        if let State::Open(changes) = &mut state
            && let Some(change) = changes.next().await
        {
            return Some((change, state));
        }
        match state {
            State::Refused => return None,
            State::New => {}
            State::Open(_) | State::Down => sleep(PAUSE).await,
        }
        Some(match (open(cluster, resource, namespace).await, state) {
            (Ok(changes), _) => (Change::Started, State::Open(changes)),
            // A server that has just started refuses for a moment what it allowed before.
            (Err(failure @ Failure::Forbidden(_)), State::New) | (Err(failure @ Failure::Credentials(_)), _) => {
                (Change::Refused(resource, failure), State::Refused)
            }
            (Err(failure), _) => (Change::Lost(failure.into()), State::Down),
        })
    };
    stream::unfold(State::New, step).boxed_local()
}

async fn open(
    cluster: &Cluster,
    resource: Resource,
    namespace: Option<&str>,
) -> Result<LocalBoxStream<'static, Change>, Failure> {
    let path = resource.path(namespace.unwrap_or_default());
    // From no version, the server would first send every object.
    let now = cluster.send(path.list_metadata(&ListParams::default().limit(1))).await?;
    let version = now["metadata"]["resourceVersion"].as_str().unwrap_or_default();
    let request = path.watch_metadata(&WatchParams::default().timeout(LIFETIME).disable_bookmarks(), version);
    let body = cluster.call(request, async |body| Ok(body)).await?;
    let lines = body.into_data_stream().map_err(std::io::Error::other).into_async_read().lines();
    let changes = lines.scan((), move |(), line| std::future::ready(line.ok().and_then(|line| read(resource, &line))));
    Ok(changes.take_until(sleep(Duration::from_secs(u64::from(LIFETIME) + 5))).boxed_local())
}

/// None for the error with which a server ends a watch.
fn read(resource: Resource, line: &str) -> Option<Change> {
    let event = cmmc_shared::api::json::decode::<Value>(line).ok().filter(|event| event["type"] != "ERROR")?;
    Some(Change::Object(resource, ObjectMeta::deserialize(&event["object"]["metadata"]).ok()?.into()))
}
