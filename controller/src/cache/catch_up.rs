//! Asks the API server whether the catalog is behind, where acting on an old view would do harm.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Name, ObjectRef, Selector},
    select::{Catalog, may_have_moved_unrecorded},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{Cache, State, Stored, Stream, ordinal, version};
use crate::client::{Client, Detail, Error, Resource, Result};

impl Cache {
    /// Waits until the watches have shown all that now decides which objects feed this MergeTarget. `unselected` are
    /// objects that fed it before it selected anew.
    pub async fn catch_up(&self, client: &Client, name: &Name, unselected: &[ObjectRef]) -> Result<()> {
        let streams = self.streams();
        for stream in &streams {
            if matches!(stream.resource, Resource::MergeSources | Resource::MergeTargets) {
                self.await_list(client, stream, &Selector::default()).await?;
            }
        }
        for stream in &streams {
            let selectors = selectors(&self.catalog(), name, stream.resource);
            // One that has got the new label and is deleted by now is in no list. It would come back with that label.
            let former = labels_of(&self.catalog(), unselected, stream.resource);
            for selector in [selectors, former].into_iter().flat_map(Selector::cover) {
                self.await_list(client, stream, &selector).await?;
            }
        }
        // The objects that have just arrived may have the labels for a selector that has changed meanwhile.
        for stream in streams.iter().filter(|stream| stream.resource == Resource::MergeSources) {
            self.await_list(client, stream, &Selector::default()).await?;
        }
        Ok(())
    }

    /// Fails if a namespace is down, since a source that has never been seen may then be there.
    pub fn check_all_seen(&self) -> Result<()> {
        let problem = self.catalog().unlisted.values().next().cloned();
        problem.map_or(Ok(()), |problem| Err(Error::Unwatched(problem.detail)))
    }

    async fn await_list(&self, client: &Client, stream: &Stream, selector: &Selector) -> Result<()> {
        let Stream { resource, namespace } = stream;
        if self.catalog().unlisted.contains_key(namespace) {
            return Ok(());
        }
        let (cursor, mut newest) = (self.state.lock().streams.cursor(*resource, namespace), 0);
        // A list does not say when an object left it. One that it lacks must be seen to leave.
        let mut unlisted = self.selected(*resource, namespace, selector);
        let each = |it: Stored| {
            newest = newest.max(version(&it.metadata));
            unlisted.remove(&Name::of(&it.metadata));
        };
        let listed = match client.list(*resource, namespace, &selector.to_string(), Detail::Metadata, each).await {
            // A selector that the server cannot parse may still match something here.
            Err(error) if error.code() == Some(400) && !selector.is_empty() => {
                return Box::pin(self.await_list(client, stream, &Selector::default())).await;
            }
            // A watch outlives its right. Only a new one shows whether the namespace is down.
            Err(error) if error.is_missing_right() && !namespace.is_empty() => {
                self.relist();
                return Err(error);
            }
            listed => ordinal(&listed?),
        };
        if Some(listed) < cursor {
            return Err(self.went_back(*resource));
        }
        self.reach(*resource, namespace, newest).await?;
        let Resource::Objects(kind) = *resource else { return Ok(()) };
        let is_old = |state: &State, name: &Name| {
            let head = state.catalog.objects.get(&ObjectRef { kind, name: name.clone() });
            head.is_some_and(|it| ordinal(&it.version) <= listed && selector.matches(&it.labels))
        };
        self.soon(*resource, |state| !unlisted.iter().any(|name| is_old(state, name))).await
    }

    /// The objects of one stream that a selector matches.
    fn selected(&self, resource: Resource, namespace: &str, selector: &Selector) -> BTreeSet<Name> {
        let catalog = self.catalog();
        let objects = catalog.objects.iter().filter(|(id, head)| {
            Resource::Objects(id.kind) == resource
                && (namespace.is_empty() || *id.name.namespace == *namespace)
                && selector.matches(&head.labels)
        });
        objects.map(|(id, _)| id.name.clone()).collect()
    }

    /// Reads a MergeTarget or MergeSource again, after a write to it has shown that ours is old.
    pub async fn refresh(&self, client: &Client, resource: Resource, of: &ObjectMeta) -> Result<()> {
        match client.get(resource, &Name::of(of), Detail::Whole).await? {
            Some(stored) => self.put(resource, stored),
            None => self.remove(resource, of),
        }
        Ok(())
    }
}

/// For each of the objects of this resource that the catalog still has, a selector of its labels.
fn labels_of(catalog: &Catalog, objects: &[ObjectRef], resource: Resource) -> Vec<Selector> {
    let own = objects.iter().filter(|id| Resource::Objects(id.kind) == resource);
    own.filter_map(|id| Some(Selector::of(&catalog.objects.get(id)?.labels))).collect()
}

/// The selectors by which objects of this resource decide what feeds a MergeTarget.
fn selectors(catalog: &Catalog, name: &Name, resource: Resource) -> Vec<Selector> {
    let counts = |source: &&Arc<_>| catalog.refusal(source).or_else(|| catalog.prohibition(source)).is_none();
    let (sources, merge_target) =
        (catalog.sources_of(name).into_iter().filter(counts), catalog.merge_targets.get(name));
    match resource {
        // Its former target can be any object.
        Resource::Objects(_) if merge_target.is_some_and(|it| may_have_moved_unrecorded(it)) => {
            vec![Selector::default()]
        }
        Resource::Objects(kind) => {
            sources.filter(|source| source.source_kind() == kind).map(|source| source.selector()).collect()
        }
        Resource::Namespaces => {
            let allowed = merge_target.and_then(|it| it.spec.allowed_sources.namespaces());
            sources.map(|source| source.namespace_selector()).chain(allowed).filter(|it| !it.is_empty()).collect()
        }
        _ => Vec::new(),
    }
}
