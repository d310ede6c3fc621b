//! Watches. One from a version that is yet to come is no error: it says nothing until the store has passed it.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt as _, stream, stream::BoxStream};
use serde_json::json;
use tokio::{
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::{Instant, timeout_at},
};

use super::{Call, Change, Failure, Kind, Object, failure::Result, selector::Selector, store::Store};

/// The lines of a watch's answer.
pub type Events = BoxStream<'static, String>;

/// The server's end of a watch. To drop it ends the watch.
pub struct Watcher {
    call: Call,
    selector: Selector,
    after: u64,
    events: UnboundedSender<String>,
}

impl Watcher {
    /// `current` gives the store's version, for the bookmark that a watch ends with if something was written meanwhile.
    pub fn open(store: &Store, call: &Call, current: impl Fn() -> u64 + Send + 'static) -> Result<(Self, Events)> {
        let (events, inbox) = unbounded_channel();
        let asked = call.number("resourceVersion").filter(|version| *version > 0);
        let after = asked.unwrap_or(store.version());
        let watcher = Self { call: call.clone(), selector: call.selector()?, after, events };
        match store.changes_after(after) {
            Ok(changes) => changes.iter().for_each(|change| watcher.tell(change)),
            Err(failure) => return Ok((watcher, stream::iter([error(&failure)]).boxed())),
        }
        if asked.is_none() {
            let objects = store.snapshot(call.kind, &call.namespace, after)?;
            let selected = objects.values().filter(|object| watcher.selector.matches(&object.value));
            selected.for_each(|object| watcher.send("ADDED", object));
        }

        let end = Instant::now() + Duration::from_secs(call.number("timeoutSeconds").unwrap_or(1800));
        let (kind, wants_bookmarks) = (call.kind, call.parameter("allowWatchBookmarks") == "true");
        let opened_at = after.max(store.version());
        let bookmark = move || {
            let version = Some(current()).filter(|version| wants_bookmarks && *version > opened_at)?;
            let metadata = json!({"resourceVersion": version.to_string()});
            let object = json!({"kind": kind.name, "apiVersion": kind.api_version, "metadata": metadata});
            Some(line("BOOKMARK", &object.to_string()))
        };
        let lines = stream::unfold(Some((inbox, bookmark)), move |open| async move {
            let (mut inbox, bookmark) = open?;
            match timeout_at(end, inbox.recv()).await {
                Ok(event) => Some((event?, Some((inbox, bookmark)))),
                Err(_) => Some((bookmark()?, None)),
            }
        });
        Ok((watcher, lines.boxed()))
    }

    /// Ends a watch of this kind with a 410, as the server does with one that has fallen too far behind.
    pub fn expire(&self, kind: Kind, oldest: u64) -> bool {
        self.call.kind == kind && self.events.send(error(&Failure::expired(self.after, oldest))).is_ok()
    }

    pub fn is_open(&self) -> bool {
        !self.events.is_closed()
    }

    /// An object that stops matching is deleted, as far as this watch can tell.
    pub fn tell(&self, change: &Change) {
        if change.version <= self.after || !change.key.is_in(self.call.kind, &self.call.namespace) {
            return;
        }
        let is_selected = |object: &&Arc<Object>| self.selector.matches(&object.value);
        match (change.before.as_ref().filter(is_selected), change.after.as_ref().filter(is_selected)) {
            (None, None) => {}
            (None, Some(after)) => self.send("ADDED", after),
            (Some(_), Some(after)) => self.send("MODIFIED", after),
            (Some(before), None) => {
                let mut last = before.value.clone();
                last["metadata"]["resourceVersion"] = json!(change.version.to_string());
                self.send("DELETED", &Object::new(last));
            }
        }
    }

    fn send(&self, type_: &str, object: &Object) {
        // Nobody may be listening any more.
        let _ = self.events.send(line(type_, object.text(self.call.wants_metadata)));
    }
}

fn error(failure: &Failure) -> String {
    line("ERROR", &failure.status().to_string())
}

fn line(type_: &str, object: &str) -> String {
    format!("{{\"type\":\"{type_}\",\"object\":{object}}}\n")
}
