//! Every version of an object, for proving that a bad one never existed.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::StreamExt;
use kube::api::{DynamicObject, ListParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::Kind;
use crate::plane::Plane;
use crate::runtime::{RUNTIME, call};
use crate::wait::{OrPanic, PATIENCE, poll};

const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// Records one object until it is dropped. If it misses a version, as it may when the API server restarts, reading
/// from it panics.
pub struct Versions {
    api: Api<DynamicObject>,
    name: String,
    history: Arc<Mutex<History>>,
    watch: JoinHandle<()>,
}

#[derive(Clone, Default)]
struct History {
    versions: Vec<DynamicObject>,
    exists: bool,
    deletions: usize,
    /// Why the server would not continue the watch.
    gap: Option<String>,
}

impl Plane {
    /// Starts to record an object, which need not exist yet. If it does, its present version is the first.
    #[track_caller]
    pub fn versions(&self, kind: Kind, namespace: &str, name: &str) -> Versions {
        let api = kind.api(self, namespace);
        let selector = format!("metadata.name={name}");
        let list = call(api.list(&ListParams::default().fields(&selector)))
            .or_panic(&format!("cannot record {kind:?} {namespace}/{name}"));
        let history = History { exists: !list.items.is_empty(), versions: list.items, ..History::default() };
        let history = Arc::new(Mutex::new(history));
        let from = list.metadata.resource_version.unwrap_or_default();
        let watch = RUNTIME.spawn(record(api.clone(), selector, from, Arc::clone(&history)));
        Versions { api, name: name.to_owned(), history, watch }
    }
}

impl Versions {
    /// Every version up to the live one, oldest first.
    #[track_caller]
    pub fn all(&self) -> Vec<Value> {
        self.catch_up().versions.iter().map(|object| json!(object)).collect()
    }

    /// How often the object has been deleted.
    #[track_caller]
    pub fn deletions(&self) -> usize {
        self.catch_up().deletions
    }

    #[track_caller]
    fn catch_up(&self) -> History {
        let caught_up = || -> Result<History> {
            let live = call(self.api.get_opt(&self.name))?;
            let history = lock(&self.history).clone();
            let seen = match live {
                Some(live) => history.versions.iter().any(|seen| seen.resource_version() == live.resource_version()),
                None => !history.exists,
            };
            ensure!(seen || history.gap.is_some(), "the watch is behind");
            Ok(history)
        };
        let history = poll(PATIENCE, caught_up).or_panic(&format!("cannot follow {}", self.name));
        if let Some(gap) = &history.gap {
            panic!("versions of {} may have been missed: {gap}", self.name);
        }
        history
    }
}

impl Drop for Versions {
    fn drop(&mut self) {
        self.watch.abort();
    }
}

/// Resumes from the last version seen and never lists again, since a list would skip versions silently.
async fn record(api: Api<DynamicObject>, selector: String, mut from: String, history: Arc<Mutex<History>>) {
    let params = WatchParams::default().fields(&selector);
    loop {
        if let Ok(events) = api.watch(&params, &from).await {
            let mut events = pin!(events);
            while let Some(Ok(event)) = events.next().await {
                let mut history = lock(&history);
                match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                        from = object.resource_version().unwrap_or_default();
                        history.exists = true;
                        history.versions.push(object);
                    }
                    WatchEvent::Deleted(object) => {
                        from = object.resource_version().unwrap_or_default();
                        history.exists = false;
                        history.deletions += 1;
                    }
                    WatchEvent::Bookmark(bookmark) => from = bookmark.metadata.resource_version,
                    WatchEvent::Error(status) if status.code == 410 => {
                        history.gap = Some(status.message);
                        return;
                    }
                    WatchEvent::Error(_) => break,
                }
            }
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

fn lock(history: &Mutex<History>) -> MutexGuard<'_, History> {
    history.lock().unwrap_or_else(PoisonError::into_inner)
}
