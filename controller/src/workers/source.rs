//! Keeps a MergeSource's finalizer and status. Its data reaches the target without either.

use std::collections::HashMap;

use cmmc_shared::{
    api::{MergeSource, Name, condition, finalizer},
    report::{source_problem, source_status, unread_source_status},
};
use futures::{StreamExt as _, TryStreamExt as _, stream};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Annotations, BACKGROUND_CONCURRENCY, Context,
    context::{Finalizer, has_finalizer},
    pace::ONE_WRITER,
    pool::{PANICKED, Worker},
};
use crate::{
    client::{Resource, Result, TokenBucket},
    metrics::Readiness,
};

pub struct Sources<'a> {
    context: &'a Context,
    annotations: &'a Annotations<'a>,
    /// A status repeats the fragments, so its writes are paced by their bytes.
    paces: Mutex<HashMap<Name, TokenBucket>>,
}

impl<'a> Sources<'a> {
    pub fn new(context: &'a Context, annotations: &'a Annotations<'a>) -> Self {
        Self { context, annotations, paces: Mutex::default() }
    }

    async fn update_status(&self, name: &Name) -> Result<()> {
        let Context { cache, background, metrics, .. } = self.context;
        let Some(feed) = cache.feed(background, name).await? else { return Ok(()) };
        if let Some(retry) = cache.next_retry(std::slice::from_ref(&feed)) {
            cache.queues.sources.add_after(name.clone(), retry.duration_since(Instant::now()));
        }
        let source = &feed.merge_source;
        let problem = source_problem(&cache.catalog(), source);
        let status = source_status(&feed, problem.as_ref(), &self.context.now());
        let ready = condition::find(&status.conditions, condition::READY).map(|ready| ready.status.clone());
        let is_counted = source.spec.undecodable.is_none() && feed.unknown_namespaces.is_empty();
        let sources = is_counted.then_some(feed.sources.len());
        metrics.sources.lock().insert(name.clone(), Readiness { ready: ready.unwrap_or_default(), sources });
        if source.status.as_ref() == Some(&status) {
            return Ok(());
        }
        self.paces
            .lock()
            .entry(name.clone())
            .or_insert_with(|| TokenBucket::full(ONE_WRITER))
            .take(status.output.len());
        self.context.set_status(Resource::MergeSources, &source.metadata, &status).await.map(drop)
    }

    /// Takes a deleted MergeSource's name off the objects that it watched, and then removes its finalizer.
    async fn finalize(&self, source: &MergeSource) -> Result<()> {
        let name = source.name().to_string();
        let mut watched = Vec::new();
        for (id, head) in &self.context.cache.catalog().objects {
            if let Some(names) = &head.own_annotations().watched_by
                && names.split(',').any(|listed| listed == name)
            {
                watched.push(id.clone());
            }
        }
        let updates = stream::iter(&watched).map(|id| self.annotations.reconcile(id, Instant::now()));
        updates.buffer_unordered(BACKGROUND_CONCURRENCY).try_collect::<()>().await?;
        self.context.set_finalizer(Resource::MergeSources, &source.metadata, Finalizer::Remove).await.map(drop)
    }
}

impl Worker for Sources<'_> {
    type Key = Name;
    const NAME: &'static str = "mergesource";

    async fn reconcile(&self, name: &Name, _: Instant) -> Result<()> {
        let Context { cache, metrics, .. } = self.context;
        let known = cache.catalog().merge_sources.get(name).cloned();
        let Some(source) = known.as_ref().filter(|source| source.metadata.deletion_timestamp.is_none()) else {
            metrics.sources.lock().remove(name);
            self.paces.lock().remove(name);
            return match known {
                Some(deleted) if has_finalizer(&deleted.metadata, finalizer::MERGE_SOURCE) => {
                    self.finalize(&deleted).await
                }
                _ => Ok(()),
            };
        };
        // A new spec is answered at once.
        let observed = source.status.as_ref().and_then(|status| status.observed_generation);
        let pause = self.paces.lock().get(name).map(|pace| pace.time_until(0.0)).unwrap_or_default();
        if (observed.is_none() || observed == source.metadata.generation) && !pause.is_zero() {
            cache.queues.sources.add_after(name.clone(), pause);
            return Ok(());
        }
        // `kubectl cmmc detach` suspends the MergeTarget, and drops these finalizers for good.
        let merge_target = source.merge_target().ok().and_then(|name| self.context.merge_target(&name));
        if !merge_target.is_some_and(|merge_target| merge_target.spec.suspend) {
            self.context.set_finalizer(Resource::MergeSources, &source.metadata, Finalizer::Add).await?;
        }
        self.update_status(name).await
    }

    async fn report_panic(&self, name: &Name) -> Result<()> {
        let Some(source) = self.context.cache.catalog().merge_sources.get(name).cloned() else { return Ok(()) };
        self.context.metrics.sources.lock().entry(name.clone()).or_default().ready = "False".into();
        let status = unread_source_status(&source, PANICKED, &self.context.now());
        if source.status.as_ref() != Some(&status) {
            self.context.set_status(Resource::MergeSources, &source.metadata, &status).await?;
        }
        Ok(())
    }
}
