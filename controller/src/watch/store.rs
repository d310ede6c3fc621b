//! The [`State`] behind its lock: how our own writes get into it, and how to wait for the watches.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{Name, Object, ObjectRef},
    fragment::FragmentCache,
    select::{Catalog, Head, OwnAnnotations, Policy},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::{sync::Notify, time::timeout};

use super::{State, Stored, Stream, bodies::Bodies, catch_up::catch_up, parse_version, queues::Queues, version_of};
use crate::client::{Client, Detail, Error, Resource, Result};

/// How long to wait for a change that a watch is about to show. A healthy watch is milliseconds behind.
const MAX_LAG: Duration = Duration::from_secs(2);

pub struct Store {
    state: Mutex<State>,
    /// Notified whenever a stream moves.
    pub(super) progress: Notify,
    pub queues: Queues,
}

impl Store {
    pub fn new(policy: Policy) -> Self {
        Self { state: Mutex::new(State::new(policy)), progress: Notify::new(), queues: Queues::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// It holds the same lock as [`Self::state`].
    pub fn catalog(&self) -> MappedMutexGuard<'_, Catalog> {
        MutexGuard::map(self.state(), |state| &mut state.catalog)
    }

    /// Stores the answer to one of our requests, unless a newer version is known.
    pub fn put(&self, resource: Resource, stored: Stored) {
        let mut state = self.state();
        let name = Name::of(&stored.metadata);
        let is_known = match resource {
            Resource::MergeTargets => state.catalog.merge_targets.contains_key(&name),
            Resource::MergeSources => state.catalog.merge_sources.contains_key(&name),
            _ => false,
        };
        if is_known || !state.has_passed(resource, &stored.metadata) {
            state.apply(resource, stored.metadata, Some(&stored.body), &self.queues);
        }
    }

    /// Stores the answer to a write of a target, with its body.
    pub fn put_target(&self, account: Option<&Name>, object: Object) {
        let mut state = self.state();
        let meta = &object.metadata;
        if !state.has_passed(Resource::Objects(object.kind), meta) {
            state.apply_head(&object.id(), Some(&Head::of(meta)), version_of(meta), &self.queues);
        }
        state.bodies.put(account, Arc::new(object));
    }

    /// Reads a MergeTarget or MergeSource again, after a write to it has shown that ours is old.
    pub async fn refresh(&self, client: &Client, resource: Resource, of: &ObjectMeta) -> Result<()> {
        match client.get(resource, &Name::of(of), Detail::Whole).await? {
            Some(stored) => self.put(resource, stored),
            None => self.state().apply(resource, of.clone(), None, &self.queues),
        }
        Ok(())
    }

    /// Announces that we are about to replace `version` of an object, and change only our annotations.
    pub fn expect_annotations(&self, id: &ObjectRef, version: Box<str>, annotations: OwnAnnotations) {
        self.state().annotating.insert(id.clone(), (version, annotations));
    }

    /// Says that the announced write has failed. If a version was taken for it, that may have been another writer's.
    pub fn cancel_annotations(&self, id: &ObjectRef) {
        let mut state = self.state();
        if state.annotating.remove(id).is_none() {
            state.bodies.remove(id);
            state.fragments.remove(id);
            if let Some(version) = state.catalog.objects.get(id).map(|head| parse_version(&head.version)) {
                state.set_change_order(id, version);
            }
            self.queues.object_changed(&state.catalog, id, None);
        }
    }

    /// Queues everything, and forgets the bodies that nothing has used since the last time.
    pub fn resync(&self) {
        let State { catalog, bodies, fragments, .. } = &mut *self.state();
        bodies.sweep();
        catalog.reindex();
        fragments.sweep(catalog);
        fragments.forget_impersonated();
        self.queues.add_all(catalog);
    }

    /// Makes every stream list again, and forgets all that depends on a version. Nothing is planned until they have.
    pub fn relist(&self) {
        let mut state = self.state();
        state.streams.restart();
        state.bodies = Bodies::default();
        state.fragments = FragmentCache::default();
        state.annotating.clear();
        self.progress.notify_waiters();
    }

    /// Handles an answer that is older than what a watch has shown, as after a restore of etcd.
    pub fn versions_went_back(&self, resource: Resource) -> Error {
        tracing::warn!(resource = resource.plural(), "versions have gone back; listing everything again");
        self.relist();
        Error::Incomplete(resource.plural())
    }

    pub fn streams(&self) -> Vec<Stream> {
        self.state().streams.all.keys().cloned().collect()
    }

    /// For each stream, the time since its last sign of life.
    pub fn ages(&self) -> Vec<(Stream, Duration)> {
        let all = &self.state().streams.all;
        all.iter().map(|(stream, progress)| (stream.clone(), progress.last_sign_of_life.elapsed())).collect()
    }

    /// Why this process is not ready: it has yet to list, or it can watch no namespace at all. One namespace that is
    /// down must not take the webhook away from the others, or stop a rollout.
    pub fn why_not_ready(&self) -> Option<String> {
        let State { streams, catalog, .. } = &*self.state();
        let unlisted = || streams.all.iter().filter(|(_, progress)| progress.cursor.is_none());
        let failing = unlisted().filter(|(_, progress)| progress.failure.is_some());
        let failing: BTreeSet<_> = failing.map(|(stream, _)| &stream.namespace).collect();
        let do_all_fail = streams.all.keys().all(|stream| failing.contains(&stream.namespace));
        let (stream, progress) = unlisted().find(|(stream, progress)| {
            do_all_fail || !(progress.has_ever_listed || catalog.unlisted.contains_key(&stream.namespace))
        })?;
        let cause = progress.failure.as_ref().map(|failure| format!(": {}", failure.message));
        Some(format!("{} are not listed yet{}", stream.resource.plural(), cause.unwrap_or_default()))
    }

    /// Waits until there is something to plan from.
    pub async fn until_complete(&self) {
        self.until(|state| state.check_complete().is_ok()).await;
    }

    /// Waits until there is something to plan from, or a lasting cause to report why not.
    pub async fn until_complete_or_down(&self) {
        self.until(|state| state.awaited().is_none()).await;
    }

    /// Ends at the next [`Self::relist`] after this call.
    pub fn next_relist(&self) -> impl Future<Output = ()> {
        let relists = self.state().streams.relists;
        self.until(move |state| state.streams.relists != relists)
    }

    /// Waits until the watches have shown all that now decides which objects feed this MergeTarget. `unselected` are
    /// objects that fed it before its selectors changed.
    pub async fn catch_up(&self, client: &Client, name: &Name, unselected: &[ObjectRef]) -> Result<()> {
        catch_up(self, client, name, unselected).await
    }

    /// Waits until the watch has delivered a version that a read has shown to exist.
    pub async fn until_version(&self, resource: Resource, namespace: &Arc<str>, version: u128) -> Result<()> {
        self.until_shown(resource, |state| state.streams.cursor(resource, namespace) >= Some(version)).await
    }

    /// Waits for what the watch of `resource` is about to show, and fails if it lags.
    pub(super) async fn until_shown(&self, resource: Resource, condition: impl Fn(&State) -> bool) -> Result<()> {
        timeout(MAX_LAG, self.until(condition)).await.map_err(|_| Error::Incomplete(resource.plural()))
    }

    async fn until(&self, condition: impl Fn(&State) -> bool) {
        loop {
            let moved = self.progress.notified();
            if condition(&self.state()) {
                return;
            }
            moved.await;
        }
    }
}
