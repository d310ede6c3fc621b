//! Fills [`Inputs`] from a cluster, in a handful of requests: a few lists for each kind, and a GET for each target.
//!
//! What the user may not read stays unread, and the warnings say so.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Kind, MergeSource, MergeTarget, Name, Object, ObjectRef, Selector},
    fragment,
    select::{Head, Snapshot, Stage},
};
use futures::{StreamExt, TryStreamExt, stream, try_join};
use serde_json::Value;

use super::{
    Inputs,
    resources::{Visible, decode_merge_target, decode_object, list_visible, metadata, object},
    unwatched,
};
use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::Result,
};

pub(super) const CONCURRENT_REQUESTS: usize = 16;
/// Sources that take more bytes than this are not listed whole, but read and parsed a few at a time.
const MAX_LISTED: usize = 12 << 20;
const CONCURRENT_LARGE_READS: usize = 4;

/// All that the plans of these MergeTargets need, as the controller sees it.
pub async fn inputs(cluster: &Cluster, chosen: &[Arc<MergeTarget>]) -> Result<Inputs> {
    let mut inputs = resources(cluster, chosen, BTreeSet::new()).await?;
    read_objects(cluster, &mut inputs, chosen).await?;
    let names: Vec<_> = chosen.iter().map(|merge_target| merge_target.name()).collect();
    unwatched::leave_out(cluster, &mut inputs, &names).await?;
    Ok(inputs)
}

/// The MergeTargets, MergeSources and namespaces, and no ConfigMap or Secret yet.
pub async fn resources(
    cluster: &Cluster,
    chosen: &[Arc<MergeTarget>],
    extra_namespaces: BTreeSet<String>,
) -> Result<Inputs> {
    let fallback = fallback_namespaces(cluster, chosen, &extra_namespaces);
    let no_fallback = BTreeSet::new();
    let heads = Query { metadata_only: true, ..Query::default() };
    // These are boxed, because three lists at once would make every caller's future large.
    let (merge_targets, merge_sources, namespaces) = try_join!(
        Box::pin(list_visible(cluster, Resource::MergeTargets, Query::default(), &fallback)),
        Box::pin(list_visible(cluster, Resource::MergeSources, Query::default(), &fallback)),
        Box::pin(list_visible(cluster, Resource::Namespaces, heads, &no_fallback)),
    )?;
    let mut inputs = Inputs::default();
    inputs.extra_namespaces.clone_from(&extra_namespaces);
    for (resource, listed) in [(Resource::MergeTargets, &merge_targets), (Resource::MergeSources, &merge_sources)] {
        if let Some(warning) = listed.warning(resource) {
            inputs.unlisted.push(resource);
            inputs.warnings.push(warning);
        }
    }
    if namespaces.is_partial() {
        inputs.unlisted.push(Resource::Namespaces);
    }
    for merge_target in merge_targets.items.iter().map(decode_merge_target).chain(chosen.iter().cloned()) {
        inputs.catalog.merge_targets.insert(merge_target.name(), merge_target);
    }
    for merge_source in merge_sources.items.iter().map(|item| MergeSource::decode(metadata(item), item)) {
        inputs.catalog.merge_sources.insert(merge_source.name(), Arc::new(merge_source));
    }
    for meta in namespaces.items.iter().map(metadata) {
        inputs.catalog.namespaces.insert(meta.name.unwrap_or_default().into(), meta.labels.iter().flatten().collect());
    }
    inputs.catalog.reindex();
    Ok(inputs)
}

/// Adds the targets of these MergeTargets, and what their MergeSources select.
pub async fn read_objects(cluster: &Cluster, inputs: &mut Inputs, chosen: &[Arc<MergeTarget>]) -> Result<()> {
    if !inputs.has_all(Resource::MergeSources) {
        inputs.with_hidden_sources.extend(chosen.iter().map(|merge_target| merge_target.name()));
    }
    let has_large_sources = list_sources(cluster, inputs, chosen).await?;
    read_each(cluster, inputs, chosen.iter().filter_map(|merge_target| merge_target.local_target()).collect()).await?;
    if chosen.iter().any(|merge_target| needs_other_targets(inputs, merge_target)) {
        let query = Query { metadata_only: true, ..Query::default() };
        let all = list_visible(cluster, Resource::Objects(Kind::ConfigMap), query, &BTreeSet::new()).await?;
        for meta in all.items.iter().map(metadata) {
            let head = Head::of(&meta);
            if head.own_annotations().managed_by.is_some() {
                inputs.insert_head(&ObjectRef { kind: Kind::ConfigMap, name: Name::of(&meta) }, head);
            }
        }
    }
    let snapshots: Vec<_> = chosen.iter().map(|merge_target| inputs.catalog.snapshot(merge_target)).collect();
    let feeds: Vec<_> = snapshots.iter().flat_map(|snapshot| &snapshot.feeds).collect();
    if feeds.iter().any(|feed| !feed.unknown_namespaces.is_empty()) {
        inputs.warnings.push("you may not list namespaces, whose labels decide what is selected".into());
    }
    let age_keys =
        feeds.iter().filter(|feed| feed.not_allowed.is_none()).filter_map(|feed| feed.merge_source.age_keys());
    let (remote, local): (Vec<_>, Vec<_>) = snapshots.iter().partition(|snapshot| snapshot.merge_target.is_remote());
    let releasing = local.iter().filter(|snapshot| snapshot.releasing);
    let former_targets = releasing.filter_map(|snapshot| snapshot.target.clone().ok());
    read_each(cluster, inputs, former_targets.chain(age_keys).collect()).await?;
    for Snapshot { merge_target, target, .. } in remote {
        for id in target.clone().into_iter().chain(merge_target.target()).collect::<BTreeSet<_>>() {
            read_target(cluster, inputs, merge_target, &id).await?;
        }
    }
    if has_large_sources {
        for merge_target in chosen {
            read_large_sources(cluster, inputs, merge_target).await?;
        }
    }
    for merge_target in chosen.iter().filter(|merge_target| merge_target.spec.validator.is_some()) {
        let rejections = inputs.snapshot(merge_target).stored_rejections();
        inputs.rejections.insert(merge_target.name(), rejections);
    }
    Ok(())
}

/// Returns whether some sources were too large to list, so that only their metadata is known.
async fn list_sources(cluster: &Cluster, inputs: &mut Inputs, chosen: &[Arc<MergeTarget>]) -> Result<bool> {
    let names = chosen.iter().map(|merge_target| merge_target.name());
    let mut sources: Vec<_> = names.flat_map(|name| inputs.catalog.sources_of(&name)).cloned().collect();
    sources.retain(|source| source.spec.undecodable.is_none());
    let of_kind = |kind| sources.iter().filter(move |source| source.source_kind() == kind);
    let mut selectors = Vec::new();
    for kind in [Kind::ConfigMap, Kind::Secret] {
        let covering = Selector::cover(of_kind(kind).map(|source| source.selector()).collect());
        selectors.extend(covering.into_iter().map(|selector| (kind, selector.to_string())));
    }
    let max_bytes = MAX_LISTED / selectors.len().clamp(1, CONCURRENT_REQUESTS);
    let extra_namespaces = inputs.extra_namespaces.clone();
    let fallback = fallback_namespaces(cluster, chosen, &extra_namespaces);
    let lists = selectors.iter().map(|(kind, labels)| list_selected(cluster, *kind, labels, max_bytes, &fallback));
    let mut lists = stream::iter(lists).buffered(CONCURRENT_REQUESTS);

    let mut has_large_sources = false;
    while let Some(SourceList { kind, listed, metadata_only }) = lists.try_next().await? {
        has_large_sources |= metadata_only;
        if let Some(warning) = listed.warning(Resource::Objects(kind)) {
            inputs.with_hidden_sources.extend(of_kind(kind).filter_map(|source| source.merge_target().ok()));
            inputs.warn_once(warning);
        }
        for item in listed.items {
            if metadata_only {
                let meta = metadata(&item);
                inputs.insert_head(&ObjectRef { kind, name: Name::of(&meta) }, Head::of(&meta));
            } else {
                inputs.insert(decode_object(kind, item)?);
            }
        }
    }
    Ok(has_large_sources)
}

struct SourceList {
    kind: Kind,
    listed: Visible<Value>,
    metadata_only: bool,
}

async fn list_selected(
    cluster: &Cluster,
    kind: Kind,
    labels: &str,
    max_bytes: usize,
    fallback: &BTreeSet<&str>,
) -> Result<SourceList, Failure> {
    let mut query = Query { labels: Some(labels), max_bytes: Some(max_bytes), ..Query::default() };
    loop {
        query = match list_visible(cluster, Resource::Objects(kind), query, fallback).await {
            // The controller matches in process, so it takes selectors that the API server does not.
            Err(Failure::BadRequest(_)) if query.labels.is_some() => Query { labels: None, ..query },
            Err(Failure::TooLarge) => Query { metadata_only: true, max_bytes: None, ..query },
            listed => return Ok(SourceList { kind, listed: listed?, metadata_only: query.metadata_only }),
        };
    }
}

/// Reads the sources of which only the metadata was listed. To save memory, it keeps only their parsed fragments.
async fn read_large_sources(cluster: &Cluster, inputs: &mut Inputs, merge_target: &Arc<MergeTarget>) -> Result<()> {
    let mut feeds = inputs.snapshot(merge_target).feeds;
    let mut positions = Vec::new();
    let mut ids = Vec::new();
    for (feed_index, feed) in feeds.iter().enumerate() {
        for (source_index, source) in feed.sources.iter().enumerate().filter(|(_, source)| source.needs_fetching()) {
            positions.push((feed_index, source_index));
            ids.push(source.id.clone());
        }
    }
    let mut answers = stream::iter(&ids).map(|id| object(cluster, id)).buffered(CONCURRENT_LARGE_READS).enumerate();
    let mut unparsed_bytes = 0;
    while let Some((index, answer)) = answers.next().await {
        if let Some(object) = found_object(inputs, &ids[index], answer)? {
            unparsed_bytes += object.size();
            let (feed, source) = positions[index];
            feeds[feed].sources[source].stage = Stage::Fetched(object.data.into());
        }
        if unparsed_bytes >= fragment::BATCH {
            fragment::parse_sources(Some(merge_target), &mut feeds);
            unparsed_bytes = 0;
        }
    }
    fragment::parse_sources(Some(merge_target), &mut feeds);
    inputs.large_sources.keep(Some(merge_target), &feeds, &inputs.catalog);
    Ok(())
}

/// Sends a GET for each object that is still unread.
pub(super) async fn read_each(cluster: &Cluster, inputs: &mut Inputs, ids: BTreeSet<ObjectRef>) -> Result<()> {
    let ids: Vec<_> = ids.into_iter().filter(|id| !inputs.bodies.contains_key(id)).collect();
    let mut answers = stream::iter(&ids).map(|id| object(cluster, id)).buffered(CONCURRENT_REQUESTS).enumerate();
    while let Some((index, answer)) = answers.next().await {
        if let Some(object) = found_object(inputs, &ids[index], answer)? {
            inputs.insert(object);
        }
    }
    Ok(())
}

/// The object in the answer to a GET. If there is none, this records why in `inputs`.
fn found_object(
    inputs: &mut Inputs,
    id: &ObjectRef,
    answer: Result<Option<Object>, Failure>,
) -> Result<Option<Object>> {
    match answer {
        Ok(Some(object)) => return Ok(Some(object)),
        Ok(None) => inputs.remove(id),
        Err(Failure::Forbidden(_)) => inputs.warnings.push(format!("you may not read {} {}", id.kind, id.name)),
        Err(failure) => return Err(failure.into()),
    }
    Ok(None)
}

/// The cluster that has the target. None if that is another one, and no `--target-context` names it.
pub fn of_targets<'a>(cluster: &'a Cluster, merge_target: &MergeTarget) -> Option<&'a Cluster> {
    if merge_target.is_remote() { cluster.of_targets.as_deref() } else { Some(cluster) }
}

/// Reads a target from its cluster, even if it was read before.
pub async fn read_target(
    cluster: &Cluster,
    inputs: &mut Inputs,
    merge_target: &Arc<MergeTarget>,
    id: &ObjectRef,
) -> Result<()> {
    if !merge_target.is_remote() {
        inputs.bodies.remove(id);
        return read_each(cluster, inputs, [id.clone()].into()).await;
    }
    let name = merge_target.name();
    let cause = match of_targets(cluster, merge_target) {
        None => format!("the target of {name} is in another cluster, and is not read without --target-context"),
        Some(remote) => match object(remote, id).await {
            Err(Failure::Forbidden(_)) => format!("you may not read {} {} in the target's cluster", id.kind, id.name),
            answer => {
                inputs.set_target(merge_target, id, answer?);
                let mut snapshot = inputs.catalog.snapshot(merge_target);
                snapshot.live = inputs.target_body(merge_target, id).clone();
                if !snapshot.lacks_own_mark() {
                    return Ok(());
                }
                format!("the cluster of --target-context has no {} {} that {name} has written", id.kind, id.name)
            }
        },
    };
    inputs.set_remote_target_unreadable(name, id, cause);
    Ok(())
}

/// Whether the plan must know every ConfigMap that cmmc writes. It must if a source is itself a target, to find a
/// cycle. It also must if the Go controller may have written another target, since only an annotation there says so.
fn needs_other_targets(inputs: &Inputs, merge_target: &Arc<MergeTarget>) -> bool {
    let owner = |id: &ObjectRef| inputs.catalog.objects.get(id)?.own_annotations().managed_by.as_ref();
    let snapshot = inputs.catalog.snapshot(merge_target);
    let is_chained = snapshot.sources().any(|source| owner(&source.id).is_some());
    let status = merge_target.status.as_ref();
    let may_have_moved = status.is_some_and(|status| status.target.is_none() && !status.data.is_empty())
        && merge_target.local_target().as_ref().and_then(owner) != Some(&merge_target.name());
    is_chained || may_have_moved
}

/// The namespaces to try for a user who may not list across the cluster.
fn fallback_namespaces<'a>(
    cluster: &'a Cluster,
    chosen: &'a [Arc<MergeTarget>],
    extra: &'a BTreeSet<String>,
) -> BTreeSet<&'a str> {
    let own = chosen.iter().filter_map(|merge_target| merge_target.metadata.namespace.as_deref());
    own.chain(extra.iter().map(String::as_str)).chain([&*cluster.namespace]).collect()
}
