//! Lists and watches one stream, for ever.
//!
//! This is not kube's `watcher`, which hides bookmarks, has no deadline for a page of a list, and does not say how far
//! it has come. Telling a quiet watch from a dead one, and a partial view from a whole one, needs all three.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{Name, ObjectRef},
    select::Catalog,
};
use futures::TryStreamExt as _;
use kube::api::WatchEvent;
use tokio::time::Instant;
use tracing::{debug, info, warn};

use super::{
    Cache, State, Stored, Stream, ordinal,
    streams::{Progress, Trouble},
    version,
};
use crate::{
    client::{Client, Detail, Error, MAX_WATCH, Resource, Result},
    queue::{HEALTHY_WATCH, watch_backoff},
};

/// How long a stream is waited for while the server refuses it, and while the server does not answer. In the second
/// case no status can be written either, so there is no hurry.
const DOWN_AFTER: [Duration; 2] = [Duration::from_secs(5), Duration::from_mins(1)];

/// A request that fails sooner has not waited for a server that is away.
const AT_ONCE: Duration = Duration::from_millis(500);

pub async fn watch(cache: Arc<Cache>, client: Client, stream: Stream) {
    let watcher = Watcher { cache: &cache, client: &client, stream: &stream };
    let mut failures = 0;
    loop {
        let (cursor, started) = (watcher.update(|progress| progress.cursor), Instant::now());
        let mut result = tokio::select! {
            biased;
            () = cache.relisting() => continue,
            result = async { if let Some(cursor) = cursor { watcher.follow(cursor).await } else { watcher.list().await } } => result,
        };
        let ended_early = started.elapsed() < client.timeout().min(MAX_WATCH) / 2;
        let broke = result.as_ref().map_or_else(|error| error.code().is_none(), |()| ended_early);
        // A list does not reset the backoff: with no right to watch, we would list without a pause.
        let was_healthy = cursor.is_some() && started.elapsed() >= HEALTHY_WATCH;
        // One that keeps breaking at once must not keep the others from ever being whole.
        if cursor.is_some() && broke && (was_healthy || failures == 0) {
            let confirmed = tokio::select! {
                biased;
                () = cache.relisting() => continue,
                confirmed = watcher.confirm() => confirmed,
            };
            match confirmed {
                Ok(()) if matches!(result, Err(Error::Cut(_))) => result = Ok(()),
                // After a watch that went silent or never opened, the next could do the same, so this stream lists.
                Ok(()) => {}
                Err(error) => {
                    cache.relist();
                    result = Err(error);
                }
            }
        }
        failures = if was_healthy { 0 } else { failures + u32::from(cursor.is_some() || result.is_err()) };
        let pause = result.as_ref().err().map(Error::pause).unwrap_or_default();
        if let Err(error) = &result {
            watcher.report(error);
        }
        // Plans start as soon as a list is in, so the watch must too.
        let has_listed = cursor.is_none() && result.is_ok();
        if (failures > 0 && !has_listed) || !pause.is_zero() {
            tokio::time::sleep(watch_backoff(failures).max(pause)).await;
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

        if self.update(|progress| progress.highest) > Some(ordinal(&version)) {
            return Err(self.cache.went_back(*resource));
        }
        let mut state = self.cache.state.lock();
        let State { catalog, bodies, sources, .. } = &mut *state;
        // A list does not say what is gone.
        self.cache.queues.add_all(catalog);
        self.swap_in(catalog, listed.catalog);
        sources.sweep(catalog, false);
        bodies.retain_current(|id| catalog.objects.get(id).map(|head| &*head.version));
        self.advance(&mut state, ordinal(&version));
        state.streams.get(self.stream).has_ever_listed = true;
        self.cache.queues.add_all(&state.catalog);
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
        catalog.reindex();
    }

    /// Follows changes until the server ends the watch.
    async fn follow(&self, cursor: u128) -> Result<()> {
        let Stream { resource, namespace } = self.stream;
        // Opening has its own deadline, and a pause before it is no part of the watch's life.
        let (from, started) = (cursor.to_string(), Instant::now());
        let open = || self.client.watch::<Stored>(*resource, namespace, &from, self.detail());
        let events = match open().await {
            // It went out on an idle connection that had been cut.
            Err(Error::Unanswered(_)) if started.elapsed() < AT_ONCE => {
                self.client.reconnect();
                open().await
            }
            opened => opened,
        }?;
        if self.set_trouble(None) {
            info!(resource = resource.plural(), "watching again");
        }
        let follow = async {
            let mut events = pin!(events);
            while let Some(event) = events.try_next().await.map_err(|error| Error::Cut(error.to_string()))? {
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
        self.client.until_silent(follow).await
    }

    /// After a watch has broken off, checks that it can go on where it was. Nothing is planned meanwhile.
    ///
    /// A proxy that has cut the watch leaves a server that answers at once. One that does not answer may come back with
    /// etcd restored from a backup. Its versions are then used again, and no later answer need show it.
    async fn confirm(&self) -> Result<()> {
        let Stream { resource, namespace } = self.stream;
        self.update(|progress| progress.is_unconfirmed = true);
        let mut answer = self.client.current_version(*resource, namespace).await;
        // The idle connection that it went out on may have been cut along with the watch.
        if matches!(answer, Err(Error::Unanswered(_))) {
            self.client.reconnect();
            answer = self.client.current_version(*resource, namespace).await;
        }
        let current = ordinal(&answer?);
        if self.update(|progress| progress.highest) > Some(current) {
            return Err(self.cache.went_back(*resource));
        }
        self.update(|progress| (progress.is_unconfirmed, progress.last_sign_of_life) = (false, Instant::now()));
        self.cache.progress.notify_waiters();
        Ok(())
    }

    fn advance(&self, state: &mut State, version: u128) {
        let progress = state.streams.get(self.stream);
        progress.cursor = progress.cursor.max(Some(version));
        progress.highest = progress.highest.max(progress.cursor);
        progress.last_sign_of_life = Instant::now();
        self.cache.progress.notify_waiters();
    }

    /// A watch that fails starts again with a list, unless the server only asks for a pause.
    fn report(&self, error: &Error) {
        let resource = self.stream.resource.plural();
        let message = match error.code() {
            Some(404) => format!("the server has no {resource}: install the CRDs"),
            Some(403) if error.is_missing_right() => format!("a right is missing: {error}"),
            _ => error.to_string(),
        };
        self.update(|progress| progress.cursor = progress.cursor.filter(|_| error.code() == Some(429)));
        let is_trouble = error.code() != Some(410) && !matches!(error, Error::Incomplete(_));
        if is_trouble && self.set_trouble(Some((message.clone(), error.code()))) {
            warn!(resource, server = self.client.host(), error = message, "cannot watch; trying again");
        } else {
            debug!(resource, error = message, "cannot watch; trying again");
        }
    }

    /// Takes a message, and the HTTP status if the server has answered. Returns whether the message is news.
    fn set_trouble(&self, trouble: Option<(String, Option<u16>)>) -> bool {
        let mut state = self.cache.state.lock();
        let progress = state.streams.get(self.stream);
        let old = progress.trouble.take();
        let is_news = old.as_ref().map(|old| &old.message) != trouble.as_ref().map(|(message, _)| message);
        progress.trouble = trouble.map(|(message, code)| {
            let same = old.as_ref().filter(|old| old.code.is_some() == code.is_some());
            let since = same.map_or_else(Instant::now, |old| old.since);
            let is_down =
                old.is_some_and(|old| old.is_down) || since.elapsed() >= DOWN_AFTER[usize::from(code.is_none())];
            Trouble { message, since, code, is_down }
        });
        let down = state.streams.down();
        if !down.keys().eq(state.catalog.unlisted.keys()) {
            state.catalog.unlisted = down;
            self.cache.queues.add_all(&state.catalog);
            self.cache.progress.notify_waiters();
        }
        is_news
    }
}
