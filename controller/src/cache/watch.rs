//! Lists and watches one stream, for ever.
//!
//! This is not kube's `watcher`, which hides bookmarks, has no deadline for a page of a list, and does not say how far
//! it has come. Telling a quiet watch from a dead one, and a partial view from a whole one, needs all three.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use cmmc_shared::{
    name::{Name, ObjectRef},
    select::Catalog,
};
use futures::TryStreamExt as _;
use kube::api::WatchEvent;
use tokio::time::Instant;
use tracing::{debug, info, warn};

use super::{Cache, State, Stored, Stream, ordinal, streams::Progress, version};
use crate::{
    client::{Client, Detail, Error, Resource, Result},
    queue::backoff,
};

/// How long after its end a watch may stay open before it counts as dead.
const GRACE: Duration = Duration::from_secs(3);
/// The backoff stops growing here, since nothing is merged while a stream is down.
const MAX_FAILURES: u32 = 8;

pub async fn watch(cache: Arc<Cache>, client: Client, stream: Stream) {
    let watcher = Watcher { cache: &cache, client: &client, stream: &stream };
    let mut failures = 0;
    loop {
        let (cursor, epoch) = watcher.update(|progress| (progress.cursor, progress.epoch));
        let started = Instant::now();
        let superseded = cache.until(|streams| streams.get(&stream).epoch != epoch);
        let result = tokio::select! {
            biased;
            () = superseded => continue,
            result = async { if let Some(cursor) = cursor { watcher.follow(cursor).await } else { watcher.list().await } } => result,
        };
        // A list does not reset the backoff: with no right to watch, we would list without a pause.
        let was_healthy = cursor.is_some() && started.elapsed() >= Duration::from_millis(900);
        failures = if was_healthy { 0 } else { failures + u32::from(cursor.is_some() || result.is_err()) };
        let pause = result.as_ref().err().map(Error::pause).unwrap_or_default();
        if let Err(error) = &result {
            watcher.report(error);
        }
        // Plans start as soon as a list is in, so the watch must too.
        let has_listed = cursor.is_none() && result.is_ok();
        if (failures > 0 && !has_listed) || !pause.is_zero() {
            tokio::time::sleep(backoff(failures.min(MAX_FAILURES)).max(pause)).await;
        }
    }
}

struct Watcher<'a> {
    cache: &'a Cache,
    client: &'a Client,
    stream: &'a Stream,
}

impl Watcher<'_> {
    fn detail(&self) -> Detail {
        if matches!(self.stream.resource, Resource::MergeTargets | Resource::MergeSources) {
            Detail::Whole
        } else {
            Detail::Metadata
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> T {
        change(self.cache.state.lock().streams.get(self.stream))
    }

    /// Builds the stream's part of the catalog aside, and swaps it in only when it is whole.
    async fn list(&self) -> Result<()> {
        let Stream { resource, namespace } = self.stream;
        let (mut listed, unheard) = (State::new(cmmc_shared::select::Policy::default()), super::Queues::default());
        let version = self
            .client
            .list(*resource, namespace, "", self.detail(), |stored| listed.change(*resource, stored, true, &unheard))
            .await?;

        let mut state = self.cache.state.lock();
        let State { catalog, bodies, .. } = &mut *state;
        // A list does not say what is gone.
        self.cache.queues.add_all(catalog);
        self.swap_in(catalog, listed.catalog);
        bodies.retain_current(|id| catalog.objects.get(id).map(|head| &*head.version));
        self.advance(&mut state, ordinal(&version));
        if state.streams.unlisted().is_none() {
            self.cache.queues.add_all(&state.catalog);
        }
        Ok(())
    }

    fn swap_in(&self, catalog: &mut Catalog, mut listed: Catalog) {
        fn swap<K: Ord, V>(old: &mut BTreeMap<K, V>, new: &mut BTreeMap<K, V>, is_listed: impl Fn(&K) -> bool) {
            old.retain(|key, _| !is_listed(key));
            old.append(new);
        }
        let Stream { resource, namespace } = self.stream;
        let covers = |name: &Name| namespace.is_empty() || name.namespace == *namespace;
        match resource {
            Resource::Objects(kind) => {
                swap(&mut catalog.objects, &mut listed.objects, |id: &ObjectRef| id.kind == *kind && covers(&id.name));
            }
            Resource::MergeTargets => swap(&mut catalog.merge_targets, &mut listed.merge_targets, covers),
            Resource::MergeSources => swap(&mut catalog.merge_sources, &mut listed.merge_sources, covers),
            _ => catalog.namespaces = listed.namespaces,
        }
    }

    /// Follows changes until the server ends the watch. One that stays open past its end is dead.
    async fn follow(&self, cursor: u128) -> Result<()> {
        let Stream { resource, namespace } = self.stream;
        // Opening has its own deadline, and a pause before it is no part of the watch's life.
        let events = self.client.watch::<Stored>(*resource, namespace, &cursor.to_string(), self.detail()).await?;
        let follow = async {
            let mut events = pin!(events);
            while let Some(event) = events.try_next().await? {
                let (stored, exists) = match event {
                    WatchEvent::Added(stored) | WatchEvent::Modified(stored) => (stored, true),
                    WatchEvent::Deleted(stored) => (stored, false),
                    WatchEvent::Bookmark(bookmark) => {
                        self.advance(&mut self.cache.state.lock(), ordinal(&bookmark.metadata.resource_version));
                        continue;
                    }
                    WatchEvent::Error(status) => return Err(Error::from(status)),
                };
                let (mut state, version) = (self.cache.state.lock(), version(&stored.metadata));
                state.change(*resource, stored, exists, &self.cache.queues);
                self.advance(&mut state, version);
            }
            self.advance(&mut self.cache.state.lock(), cursor);
            Ok(())
        };
        let silent = |_| Err(Error::Unanswered("the watch went silent".into()));
        tokio::time::timeout(self.client.timeout() + GRACE, follow).await.unwrap_or_else(silent)
    }

    fn advance(&self, state: &mut State, version: u128) {
        let progress = state.streams.get(self.stream);
        let was_listed = progress.cursor.is_some();
        progress.cursor = progress.cursor.max(Some(version));
        progress.last_sign_of_life = Instant::now();
        if was_listed && progress.trouble.take().is_some() {
            info!(resource = self.stream.resource.plural(), "watching again");
        }
        self.cache.progress.notify_waiters();
    }

    /// A watch that the server will not resume starts again with a list. One that only lost its connection goes on.
    fn report(&self, error: &Error) {
        let resource = self.stream.resource.plural();
        let message = match error.code() {
            Some(404) => format!("the server has no {resource}: install the CRDs"),
            Some(403) if error.is_missing_right() => format!("a right is missing: {error}"),
            _ => error.to_string(),
        };
        let is_new = self.update(|progress| {
            if error.code().is_some_and(|code| code != 429) {
                progress.cursor = None;
            }
            error.code() != Some(410) && progress.trouble.replace(message.clone()).as_ref() != Some(&message)
        });
        if is_new {
            warn!(resource, server = self.client.host(), error = message, "cannot watch; trying again");
        } else {
            debug!(resource, error = message, "cannot watch; trying again");
        }
    }
}
