//! One MergeSource: its finalizer and its status. Its data reaches the target without either.

use std::sync::Arc;

use cmmc_shared::{
    api::{MergeSource, Name, condition, finalizer},
    report::{source_fault, source_status},
};
use futures::{StreamExt as _, TryStreamExt as _, stream};
use tokio::time::Instant;

use super::{CONCURRENT_NOTES, Reconciler, pace::OF_ONE, resource::has_finalizer};
use crate::{
    client::{Resource, Result},
    metrics::Readiness,
};

impl Reconciler {
    pub(super) async fn reconcile_source(&self, name: &Name) -> Result<()> {
        let known = self.cache.catalog().merge_sources.get(name).cloned();
        let Some(source) = known.clone().filter(|source| source.metadata.deletion_timestamp.is_none()) else {
            self.metrics.sources.lock().remove(name);
            self.debts.lock().remove(name);
            return self.finalize_source(known).await;
        };
        let is_seen = source
            .status
            .as_ref()
            .and_then(|it| it.observed_generation)
            .is_none_or(|it| Some(it) == source.metadata.generation);
        let pause = self.debts.lock().get(name).map(|debt| debt.pause(&OF_ONE)).unwrap_or_default();
        if is_seen && !pause.is_zero() {
            self.cache.queues.sources.add_after(name.clone(), pause);
            return Ok(());
        }
        // `kubectl cmmc detach` suspends the MergeTarget, and drops these finalizers for good.
        if !source.merge_target().ok().and_then(|name| self.merge_target(&name)).is_some_and(|it| it.spec.suspend) {
            self.set_finalizer(Resource::MergeSources, &source.metadata, finalizer::MERGE_SOURCE, true).await?;
        }

        let Some(feed) = self.cache.feed(&self.background, name).await? else { return Ok(()) };
        if let Some(retry) = self.cache.next_retry(std::slice::from_ref(&feed), None) {
            self.cache.queues.sources.add_after(name.clone(), retry.duration_since(Instant::now()));
        }
        let source = &feed.merge_source;
        let problem = source_fault(&self.cache.catalog(), source);
        let status = source_status(&feed, problem.as_ref(), &self.client.around().now());
        let ready =
            condition::find(&status.conditions, condition::READY).map(|ready| ready.status.clone()).unwrap_or_default();
        let is_counted = source.spec.undecodable.is_none() && feed.unknown_namespaces.is_empty();
        let sources = is_counted.then_some(feed.members.len());
        self.metrics.sources.lock().insert(name.clone(), Readiness { ready, sources });
        if source.status.as_ref() == Some(&status) {
            return Ok(());
        }
        self.debts.lock().entry(name.clone()).or_default().add(status.output.len(), &OF_ONE);
        self.set_status(Resource::MergeSources, &source.metadata, &status).await.map(drop)
    }

    /// Takes the MergeSource's name off the objects that it watched, and lets it go.
    async fn finalize_source(&self, source: Option<Arc<MergeSource>>) -> Result<()> {
        let Some(source) = source.filter(|source| has_finalizer(&source.metadata, finalizer::MERGE_SOURCE)) else {
            return Ok(());
        };
        let name = source.name().to_string();
        let watched: Vec<_> = {
            let catalog = self.cache.catalog();
            let lists_it = |names: &String| names.split(',').any(|listed| listed == name);
            catalog
                .objects
                .iter()
                .filter(|(_, head)| head.own_annotations().watched_by.as_ref().is_some_and(lists_it))
                .map(|(id, _)| id.clone())
                .collect()
        };
        stream::iter(&watched)
            .map(|id| self.reconcile_note(id))
            .buffer_unordered(CONCURRENT_NOTES)
            .try_collect::<()>()
            .await?;
        self.set_finalizer(Resource::MergeSources, &source.metadata, finalizer::MERGE_SOURCE, false).await.map(drop)
    }
}
