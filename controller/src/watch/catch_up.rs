//! Asks the API server whether the catalog is behind, where acting on an old view would do harm.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Kind, Name, ObjectRef, Selector},
    select::{self, Catalog, may_have_moved_unrecorded},
};
use futures::future::{try_join, try_join_all, try_join3};

use super::{State, Store, Stored, Stream, parse_version, version_of};
use crate::client::{Client, Detail, Resource, Result};

/// How many lists of one resource are asked for at once.
const PARALLEL_LISTS: usize = 8;

pub async fn catch_up(store: &Store, client: &Client, name: &Name, unselected: &[ObjectRef]) -> Result<()> {
    let everything = [Selector::default()];
    let all_of = |resource| await_lists(store, client, resource, &everything);
    try_join(all_of(Resource::MergeTargets), all_of(Resource::MergeSources)).await?;

    let selected = async |resource| {
        let current = selectors(&store.catalog(), name, resource);
        // An unselected object may have got a label that is selected now, and then have been deleted. No list shows
        // that, and the late watch would bring it back. So we also wait for it to leave the list of its old labels.
        let former = selectors_of_labels(&store.catalog(), unselected, resource);
        let selectors: Vec<_> = Selector::cover(current).into_iter().chain(Selector::cover(former)).collect();
        await_lists(store, client, resource, &selectors).await
    };
    let [config_maps, secrets] = [Kind::ConfigMap, Kind::Secret].map(Resource::Objects);
    try_join3(selected(config_maps), selected(secrets), selected(Resource::Namespaces)).await?;

    // The objects that have just arrived may have the labels for a selector that has changed meanwhile.
    all_of(Resource::MergeSources).await
}

/// Waits for the list of each selector, in each stream of this resource.
async fn await_lists(store: &Store, client: &Client, resource: Resource, selectors: &[Selector]) -> Result<()> {
    let streams = store.streams();
    let mut wanted = Vec::new();
    for stream in streams.iter().filter(|stream| stream.resource == resource) {
        wanted.extend(selectors.iter().map(|selector| (stream, selector)));
    }
    for batch in wanted.chunks(PARALLEL_LISTS) {
        let mut lists = Vec::new();
        for (stream, selector) in batch {
            lists.push(await_list(store, client, stream, selector));
        }
        try_join_all(lists).await?;
    }
    Ok(())
}

/// Lists what `selector` matches in a stream, and waits until the catalog agrees with that list.
async fn await_list(store: &Store, client: &Client, stream: &Stream, selector: &Selector) -> Result<()> {
    let Stream { resource, namespace } = stream;
    if store.catalog().unlisted.contains_key(namespace) {
        return Ok(());
    }
    let cursor = store.state().streams.cursor(*resource, namespace);
    let mut newest = 0;
    // A list does not say when an object left it, so the watch must be seen to drop each one that it lacks.
    let mut missing = matching(&store.catalog(), stream, selector);
    let each = |stored: Stored| {
        newest = newest.max(version_of(&stored.metadata));
        missing.remove(&Name::of(&stored.metadata));
    };
    let listed_at = match client.list(*resource, namespace, &selector.to_string(), Detail::Metadata, each).await {
        // A selector that the server cannot parse may still match something here.
        Err(error) if error.code() == Some(400) && !selector.is_empty() => {
            return Box::pin(await_list(store, client, stream, &Selector::default())).await;
        }
        // An open watch goes on after its right is revoked. Only a new one shows whether the namespace is down.
        Err(error) if error.is_missing_right() && !namespace.is_empty() => {
            store.relist();
            return Err(error);
        }
        version => parse_version(&version?),
    };
    if Some(listed_at) < cursor {
        return Err(store.versions_went_back(*resource));
    }
    store.until_version(*resource, namespace, newest).await?;
    let Resource::Objects(kind) = *resource else { return Ok(()) };
    let is_outdated = |state: &State, name: &Name| {
        let head = state.catalog.objects.get(&ObjectRef { kind, name: name.clone() });
        head.is_some_and(|head| parse_version(&head.version) <= listed_at && selector.matches(&head.labels))
    };
    store.until_shown(*resource, |state| !missing.iter().any(|name| is_outdated(state, name))).await
}

/// The objects of one stream that a selector matches.
fn matching(catalog: &Catalog, stream: &Stream, selector: &Selector) -> BTreeSet<Name> {
    let objects = catalog.objects.iter().filter(|(id, head)| {
        Resource::Objects(id.kind) == stream.resource
            && stream.covers(&id.name.namespace)
            && selector.matches(&head.labels)
    });
    objects.map(|(id, _)| id.name.clone()).collect()
}

/// For each of the objects of this resource that the catalog still has, a selector of its labels.
fn selectors_of_labels(catalog: &Catalog, objects: &[ObjectRef], resource: Resource) -> Vec<Selector> {
    let own = objects.iter().filter(|id| Resource::Objects(id.kind) == resource);
    own.filter_map(|id| Some(Selector::of(&catalog.objects.get(id)?.labels))).collect()
}

/// The selectors by which objects of this resource decide what feeds a MergeTarget.
fn selectors(catalog: &Catalog, name: &Name, resource: Resource) -> Vec<Selector> {
    let is_allowed = |source: &&Arc<_>| {
        select::not_allowed(catalog, source).is_none() && select::forbidden(catalog, source).is_none()
    };
    let sources = catalog.sources_of(name).into_iter().filter(is_allowed);
    let merge_target = catalog.merge_targets.get(name);
    match resource {
        // Its former target can be any object.
        Resource::Objects(_) if merge_target.is_some_and(|merge_target| may_have_moved_unrecorded(merge_target)) => {
            vec![Selector::default()]
        }
        Resource::Objects(kind) => {
            sources.filter(|source| source.source_kind() == kind).map(|source| source.selector()).collect()
        }
        Resource::Namespaces => {
            let allowed = merge_target.and_then(|merge_target| merge_target.spec.allowed_sources.namespaces());
            let selectors = sources.map(|source| source.namespace_selector()).chain(allowed);
            selectors.filter(|selector| !selector.is_empty()).collect()
        }
        _ => Vec::new(),
    }
}
