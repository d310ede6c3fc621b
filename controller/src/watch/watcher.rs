//! Lists and watches one stream, for ever.
//!
//! This is not kube's `watcher`, which hides bookmarks, has no deadline for a page of a list, and does not say how far
//! it has come. Telling a quiet watch from a dead one, and a partial view from a whole one, needs all three.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{Name, ObjectRef},
    select::{Catalog, Policy},
};
use futures::TryStreamExt as _;
use kube::api::WatchEvent;
use parking_lot::{MappedMutexGuard, MutexGuard};
use tokio::time::Instant;
use tracing::{debug, info, warn};

use super::{
    State, Store, Stored, Stream, parse_version,
    queues::Queues,
    streams::{Progress, WatchFailure},
    version_of,
};
use crate::client::{Backoff, Client, Detail, Error, HEALTHY_WATCH, Resource, Result};

/// A request that fails sooner than this has not waited for a server that is away.
const AT_ONCE: Duration = Duration::from_millis(500);

pub struct Watcher {
    pub store: Arc<Store>,
    pub client: Client,
    pub stream: Stream,
}

impl Watcher {
    pub async fn run(self) {
        let mut failures = 0;
        let mut is_just_confirmed = false;
        loop {
            let cursor = self.progress().cursor;
            let started = Instant::now();
            let attempt =
                async { if let Some(cursor) = cursor { self.follow(cursor).await } else { self.list().await } };
            let mut result = tokio::select! {
                biased;
                () = self.store.next_relist() => continue,
                result = attempt => result,
            };
            let was_watch = cursor.is_some();
            let broke_off = match &result {
                Ok(()) => started.elapsed() < self.client.watch_lifetime() / 2,
                Err(error) => error.code().is_none(),
            };
            // A list does not reset the backoff: with no right to watch, we would list without a pause.
            let was_healthy = was_watch && started.elapsed() >= HEALTHY_WATCH;
            // Nothing is planned during a confirmation, so a watch that keeps breaking at once gets only one.
            if was_healthy {
                is_just_confirmed = false;
            }
            if was_watch && broke_off && !is_just_confirmed {
                let confirmed = tokio::select! {
                    biased;
                    () = self.store.next_relist() => continue,
                    confirmed = self.confirm() => confirmed,
                };
                is_just_confirmed = confirmed.is_ok();
                match confirmed {
                    Ok(()) if matches!(result, Err(Error::Cut(_))) => result = Ok(()),
                    // After a watch that went silent or never opened, the next could do the same, so this stream lists.
                    Ok(()) => {}
                    Err(error) => {
                        self.store.relist();
                        result = Err(error);
                    }
                }
            }
            // This list stands in for the confirmation that was left out, and the server has not answered it.
            if is_just_confirmed && !was_watch && matches!(result, Err(Error::Unanswered(_))) {
                is_just_confirmed = false;
                self.store.relist();
            }
            // Plans start as soon as a list is in, so the watch must too.
            if !was_watch && result.is_ok() {
                continue;
            }
            failures = if was_healthy { 0 } else { failures + 1 };
            let mut pause = Duration::ZERO;
            if let Err(error) = &result {
                self.failed(error);
                pause = error.pause();
            }
            if failures > 0 || !pause.is_zero() {
                tokio::time::sleep(Backoff::WATCH.after_failures(failures).max(pause)).await;
            }
        }
    }

    fn detail(&self) -> Detail {
        if self.stream.is_of_our_kinds() { Detail::Whole } else { Detail::Metadata }
    }

    /// It holds the store's lock.
    fn progress(&self) -> MappedMutexGuard<'_, Progress> {
        MutexGuard::map(self.store.state(), |state| state.streams.get(&self.stream))
    }

    /// Fails if the server is at an older version than this stream has already shown.
    fn check_not_older(&self, version: u128) -> Result<()> {
        let highest = self.progress().highest;
        if highest > Some(version) { Err(self.store.versions_went_back(self.stream.resource)) } else { Ok(()) }
    }

    /// Lists into a catalog of its own, and swaps that in only when it is complete.
    async fn list(&self) -> Result<()> {
        let Stream { resource, namespace } = &self.stream;
        let mut listed = State::new(Policy::default());
        let closed_queues = Queues::default();
        let add = |stored: Stored| listed.apply(*resource, stored.metadata, Some(&stored.body), &closed_queues);
        let version = parse_version(&self.client.list(*resource, namespace, "", self.detail(), add).await?);
        self.check_not_older(version)?;

        let mut state = self.store.state();
        let State { catalog, bodies, fragments, .. } = &mut *state;
        // A list does not say what is gone, so all that was known before it is queued too.
        self.store.queues.add_all(catalog);
        self.swap_in(catalog, listed.catalog);
        fragments.sweep(catalog);
        bodies.retain_current(catalog);
        self.advance(&mut state, version);
        state.streams.get(&self.stream).has_ever_listed = true;
        self.store.queues.add_all(&state.catalog);
        Ok(())
    }

    fn swap_in(&self, catalog: &mut Catalog, mut listed: Catalog) {
        fn swap<K: Ord, V>(old: &mut BTreeMap<K, V>, new: &mut BTreeMap<K, V>, is_listed: impl Fn(&K) -> bool) {
            old.retain(|key, _| !is_listed(key));
            old.append(new);
        }
        let covers = |name: &Name| self.stream.covers(&name.namespace);
        match self.stream.resource {
            Resource::Objects(kind) => {
                swap(&mut catalog.objects, &mut listed.objects, |id: &ObjectRef| id.kind == kind && covers(&id.name));
            }
            Resource::MergeTargets => swap(&mut catalog.merge_targets, &mut listed.merge_targets, covers),
            Resource::MergeSources => swap(&mut catalog.merge_sources, &mut listed.merge_sources, covers),
            _ => catalog.namespaces = listed.namespaces,
        }
        catalog.reindex();
    }

    /// Follows changes until the server ends the watch.
    async fn follow(&self, cursor: u128) -> Result<()> {
        let Stream { resource, namespace } = &self.stream;
        let from = cursor.to_string();
        let open = || self.client.watch::<Stored>(*resource, namespace, &from, self.detail());
        let events = self.retry_on_new_connection(open).await?;
        let failure = self.progress().failure.take();
        self.update_outages();
        if failure.is_some() {
            info!(resource = resource.plural(), "watching again");
        }
        let follow = async {
            let mut events = pin!(events);
            while let Some(event) = events.try_next().await.map_err(|error| Error::Cut(error.to_string()))? {
                let mut state = self.store.state();
                let (metadata, body) = match event {
                    WatchEvent::Added(stored) | WatchEvent::Modified(stored) => (stored.metadata, Some(stored.body)),
                    WatchEvent::Deleted(stored) => (stored.metadata, None),
                    WatchEvent::Bookmark(bookmark) => {
                        self.advance(&mut state, parse_version(&bookmark.metadata.resource_version));
                        continue;
                    }
                    WatchEvent::Error(status) => return Err(Error::from(status)),
                };
                let version = version_of(&metadata);
                state.apply(*resource, metadata, body.as_ref(), &self.store.queues);
                self.advance(&mut state, version);
            }
            self.advance(&mut self.store.state(), cursor);
            Ok(())
        };
        // Opening has its own deadline, so the watch's lifetime counts from here.
        self.client.until_silent(follow).await
    }

    /// After a watch has broken off, checks that it can go on where it was. Nothing is planned meanwhile.
    ///
    /// A proxy that has cut the watch leaves a server that answers at once. One that does not answer may come back with
    /// etcd restored from a backup. Its versions are then used again, and no later answer need show it.
    async fn confirm(&self) -> Result<()> {
        let Stream { resource, namespace } = &self.stream;
        self.progress().is_unconfirmed = true;
        let version = self.retry_on_new_connection(|| self.client.current_version(*resource, namespace)).await?;
        self.check_not_older(parse_version(&version))?;
        let mut progress = self.progress();
        progress.is_unconfirmed = false;
        progress.last_sign_of_life = Instant::now();
        self.store.progress.notify_waiters();
        Ok(())
    }

    /// A request that fails at once may have gone out on an idle connection that was cut along with the watch.
    async fn retry_on_new_connection<T, F: Future<Output = Result<T>>>(&self, request: impl Fn() -> F) -> Result<T> {
        let started = Instant::now();
        match request().await {
            Err(Error::Unanswered(_)) if started.elapsed() < AT_ONCE => self.client.reconnect(),
            answer => return answer,
        }
        request().await
    }

    fn advance(&self, state: &mut State, version: u128) {
        let progress = state.streams.get(&self.stream);
        progress.cursor = progress.cursor.max(Some(version));
        progress.highest = progress.highest.max(progress.cursor);
        progress.last_sign_of_life = Instant::now();
        self.store.progress.notify_waiters();
    }

    /// Records and logs a failure. The stream starts again with a list, unless the server only asks for a pause.
    fn failed(&self, error: &Error) {
        let resource = self.stream.resource.plural();
        let message = match error.code() {
            Some(404) => format!("the server has no {resource}: install the CRDs"),
            Some(403) if error.is_missing_right() => format!("a permission is missing: {error}"),
            _ => error.to_string(),
        };
        if error.code() != Some(429) {
            self.progress().cursor = None;
        }
        let only_needs_a_list = error.code() == Some(410) || matches!(error, Error::Incomplete(_));
        let mut is_new = false;
        if !only_needs_a_list {
            let previous = self.progress().failure.take();
            is_new = previous.as_ref().is_none_or(|previous| previous.message != message);
            self.progress().failure = Some(WatchFailure::after(previous.as_ref(), message.clone(), error.code()));
            self.update_outages();
        }
        if is_new {
            warn!(resource, server = self.client.host(), error = message, "cannot watch; trying again");
        } else {
            debug!(resource, error = message, "cannot watch; trying again");
        }
    }

    /// Tells the catalog which namespaces are down, if that has changed.
    fn update_outages(&self) {
        let mut state = self.store.state();
        let down = state.streams.down();
        if !down.keys().eq(state.catalog.unlisted.keys()) {
            state.catalog.unlisted = down;
            self.store.queues.add_all(&state.catalog);
            self.store.progress.notify_waiters();
        }
    }
}
