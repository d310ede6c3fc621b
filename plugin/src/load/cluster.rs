//! A world from a cluster, in a handful of requests: a few lists for each kind, and a GET for each target.
//!
//! What the user may not read stays unread, and the world's warnings say so.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Kind, MergeSource, MergeTarget, Name, Object, ObjectRef, Selector, name::distance},
    select::{Head, Snapshot},
};
use futures::{StreamExt, TryStreamExt, stream, try_join};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, de::value::MapDeserializer};
use serde_json::Value;

use super::World;
use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::{Error, Result},
};

pub(super) const AT_ONCE: usize = 16;
/// Sources that take more than this are read and sifted a few at a time.
const MAX_LISTED: usize = 12 << 20;

/// Fails if there is none of that name, and suggests a near one.
pub async fn merge_target(cluster: &Cluster, name: &Name) -> Result<Arc<MergeTarget>> {
    if let Some(found) = cluster.get(Resource::MergeTargets, name).await? {
        return Ok(decode_merge_target(&found));
    }
    // This also tells a missing MergeTarget from a missing CRD.
    let query = Query { metadata_only: true, ..Query::default() };
    let others =
        list_visible(cluster, Resource::MergeTargets, query, &[&name.namespace].map(|own| &**own).into()).await?;
    let others: Vec<_> = others.items.iter().map(|item| Name::of(&metadata(item))).collect();
    let nearest =
        others.iter().min_by_key(|other| (distance(&other.name, &name.name), other.namespace != name.namespace));
    let error =
        Error::new(format!("MergeTarget {name} does not exist"), "`kubectl cmmc status -A` lists those that do");
    Err(match nearest {
        Some(other) => error.suggest(&format!("{}/{}", other.namespace, name.name), [other.to_string()]),
        None => error,
    })
}

/// All that the plans of these MergeTargets need, as the controller sees it.
pub async fn world(cluster: &Cluster, chosen: &[Arc<MergeTarget>]) -> Result<World> {
    let mut world = whole_world(cluster, chosen).await?;
    world.leave_out_unwatched(cluster, &chosen.iter().map(|each| each.name()).collect::<Vec<_>>()).await?;
    Ok(world)
}

/// The same, whether it is watched or not.
pub async fn whole_world(cluster: &Cluster, chosen: &[Arc<MergeTarget>]) -> Result<World> {
    let mut world = resources(cluster, chosen).await?;
    read_objects(cluster, &mut world, chosen).await?;
    Ok(world)
}

/// The MergeTargets, MergeSources and namespaces.
pub async fn resources(cluster: &Cluster, chosen: &[Arc<MergeTarget>]) -> Result<World> {
    // Three lists at once make a large future, which every caller's would hold.
    Box::pin(resources_near(cluster, chosen, BTreeSet::new())).await
}

/// `also` has more namespaces to try for a user who may not list across the cluster.
pub async fn resources_near(cluster: &Cluster, chosen: &[Arc<MergeTarget>], also: BTreeSet<String>) -> Result<World> {
    let (near, nowhere) = (near(cluster, chosen, &also), BTreeSet::new());
    let (merge_targets, merge_sources, namespaces) = try_join!(
        list_visible(cluster, Resource::MergeTargets, Query::default(), &near),
        list_visible(cluster, Resource::MergeSources, Query::default(), &near),
        list_visible(cluster, Resource::Namespaces, Query { metadata_only: true, ..Query::default() }, &nowhere),
    )?;
    let mut world = World { near: also.clone(), ..World::default() };
    let lists = [
        (Resource::MergeTargets, &merge_targets),
        (Resource::MergeSources, &merge_sources),
        (Resource::Namespaces, &namespaces),
    ];
    world.unlisted.extend(lists.iter().filter(|(_, listed)| listed.only.is_some()).map(|(resource, _)| *resource));
    let all = merge_targets.items.iter().map(decode_merge_target).chain(chosen.iter().cloned());
    world.catalog.merge_targets.extend(all.map(|each| (each.name(), each)));
    let all = merge_sources.items.iter().map(|item| MergeSource::decode(metadata(item), item));
    world.catalog.merge_sources.extend(all.map(|each| (each.name(), Arc::new(each))));
    for meta in namespaces.items.iter().map(metadata) {
        world.catalog.namespaces.insert(meta.name.unwrap_or_default().into(), meta.labels.iter().flatten().collect());
    }
    world.catalog.reindex();
    world.warnings.extend(merge_targets.shortfall("MergeTargets"));
    world.warnings.extend(merge_sources.shortfall("MergeSources"));
    Ok(world)
}

/// Adds the targets of these MergeTargets, and what their MergeSources in `world` select.
pub async fn read_objects(cluster: &Cluster, world: &mut World, chosen: &[Arc<MergeTarget>]) -> Result<()> {
    if !world.has_all(Resource::MergeSources) {
        world.obscured.extend(chosen.iter().map(|each| each.name()));
    }
    let has_heads = read_sources(cluster, world, chosen).await?;
    read_each(cluster, world, chosen.iter().filter_map(|each| each.local_target()).collect()).await?;
    if chosen.iter().any(|each| needs_other_targets(world, each)) {
        let query = Query { metadata_only: true, ..Query::default() };
        let all = list_visible(cluster, Resource::Objects(Kind::ConfigMap), query, &BTreeSet::new()).await?;
        for meta in all.items.iter().map(metadata) {
            let (id, head) = (ObjectRef { kind: Kind::ConfigMap, name: Name::of(&meta) }, Head::of(&meta));
            if head.own_annotations().managed_by.is_some() && !world.catalog.objects.contains_key(&id) {
                world.catalog.set_object(&id, Some(head));
            }
        }
    }
    let snapshots: Vec<_> = chosen.iter().map(|each| world.catalog.snapshot(each)).collect();
    if snapshots.iter().flat_map(|each| &each.feeds).any(|feed| !feed.unknown_namespaces.is_empty()) {
        world.warnings.push("you may not list namespaces, whose labels decide what is selected".into());
    }
    let feeds = snapshots.iter().flat_map(|each| &each.feeds).filter(|feed| feed.refusal.is_none());
    let age_keys = feeds.filter_map(|feed| feed.merge_source.age_keys());
    let (remote, local): (Vec<_>, Vec<_>) = snapshots.iter().partition(|each| each.merge_target.is_remote());
    let former = local.iter().filter(|each| each.releasing).filter_map(|each| each.target.clone().ok());
    read_each(cluster, world, former.chain(age_keys).collect()).await?;
    for Snapshot { merge_target, target, .. } in remote {
        for id in target.clone().into_iter().chain(merge_target.target()).collect::<BTreeSet<_>>() {
            super::target::read(cluster, world, merge_target, &id).await?;
        }
    }
    for merge_target in chosen.iter().filter(|_| has_heads) {
        super::large::read(cluster, world, merge_target).await?;
    }
    Ok(())
}

/// Returns whether some were too large to list, so that only their heads are known.
async fn read_sources(cluster: &Cluster, world: &mut World, chosen: &[Arc<MergeTarget>]) -> Result<bool> {
    let sources_of = |merge_target: &MergeTarget| -> Vec<Arc<MergeSource>> {
        let sources = world.catalog.sources_of(&merge_target.name()).into_iter();
        sources.filter(|source| source.spec.undecodable.is_none()).cloned().collect()
    };
    let wanted: Vec<_> = chosen.iter().map(|each| (each.name(), sources_of(each))).collect();
    let cover = |kind| {
        let sources = wanted.iter().flat_map(|(_, sources)| sources).filter(|it| it.source_kind() == kind);
        Selector::cover(sources.map(|it| it.selector()).collect()).into_iter().map(move |it| (kind, it.to_string()))
    };
    let distinct: Vec<_> = [Kind::ConfigMap, Kind::Secret].into_iter().flat_map(cover).collect();
    let (also, max_bytes) = (world.near.clone(), Some(MAX_LISTED / distinct.len().clamp(1, AT_ONCE)));
    let near = &near(cluster, chosen, &also);
    let list = |selector @ (kind, labels): &'_ (Kind, String)| {
        let (selector, resource, labels) = (selector.clone(), Resource::Objects(*kind), labels.clone());
        async move {
            let mut query = Query { labels: Some(&labels), max_bytes, ..Query::default() };
            loop {
                query = match list_visible(cluster, resource, query, near).await {
                    // The controller matches in process, so it takes selectors that the API server does not.
                    Err(Failure::BadRequest(_)) if query.labels.is_some() => Query { labels: None, ..query },
                    Err(Failure::TooLarge) => Query { metadata_only: true, max_bytes: None, ..query },
                    listed => return listed.map(|listed| (selector, listed, query.metadata_only)),
                };
            }
        }
    };
    let (mut lists, mut has_heads) = (stream::iter(&distinct).map(list).buffered(AT_ONCE), false);
    while let Some((selector, listed, are_heads)) = lists.try_next().await? {
        has_heads |= are_heads;
        if let Some(warning) = listed.shortfall(&format!("{}s", selector.0)) {
            let fed = wanted.iter().filter(|(_, sources)| sources.iter().any(|it| it.source_kind() == selector.0));
            world.obscured.extend(fed.map(|(name, _)| name.clone()));
            if !world.warnings.contains(&warning) {
                world.warnings.push(warning);
            }
        }
        for item in listed.items {
            if are_heads {
                let meta = metadata(&item);
                let id = ObjectRef { kind: selector.0, name: Name::of(&meta) };
                if !world.catalog.objects.contains_key(&id) {
                    world.catalog.set_object(&id, Some(Head::of(&meta)));
                }
            } else {
                world.insert(decode_object(selector.0, item)?);
            }
        }
    }
    Ok(has_heads)
}

/// A GET for each object that is still unread.
pub async fn read_each(cluster: &Cluster, world: &mut World, mut ids: BTreeSet<ObjectRef>) -> Result<()> {
    ids.retain(|id| !world.bodies.contains_key(id));
    let get = async |id: ObjectRef| (cluster.get(Resource::Objects(id.kind), &id.name).await, id);
    let mut answers = stream::iter(ids).map(get).buffered(AT_ONCE);
    while let Some((answer, id)) = answers.next().await {
        match answer {
            Ok(Some(item)) => world.insert(decode_object(id.kind, item)?),
            Ok(None) => world.remove(&id),
            Err(Failure::Forbidden(_)) => world.warnings.push(format!("you may not read {} {}", id.kind, id.name)),
            Err(failure) => return Err(failure.into()),
        }
    }
    Ok(())
}

/// A cycle runs through other targets, and only an annotation tells where the Go controller last wrote.
fn needs_other_targets(world: &World, merge_target: &Arc<MergeTarget>) -> bool {
    let owner = |id: &ObjectRef| world.catalog.objects.get(id)?.own_annotations().managed_by.as_ref();
    let snapshot = world.catalog.snapshot(merge_target);
    let is_chained = snapshot.feeds.iter().flat_map(|feed| &feed.members).any(|member| owner(&member.id).is_some());
    let may_have_moved = merge_target.status.as_ref().is_some_and(|it| it.target.is_none() && !it.data.is_empty())
        && merge_target.local_target().as_ref().and_then(owner) != Some(&merge_target.name());
    is_chained || may_have_moved
}

/// The namespaces to try for a user who may not list across the cluster.
fn near<'a>(cluster: &'a Cluster, chosen: &'a [Arc<MergeTarget>], also: &'a BTreeSet<String>) -> BTreeSet<&'a str> {
    let own = chosen.iter().filter_map(|each| each.metadata.namespace.as_deref());
    own.chain(also.iter().map(String::as_str)).chain([&*cluster.namespace]).collect()
}

pub(super) struct Listed {
    pub items: Vec<Value>,
    /// The namespaces that could be read, unless all could.
    pub only: Option<Vec<String>>,
}

impl Listed {
    fn shortfall(&self, what: &str) -> Option<String> {
        Some(match self.only.as_deref()? {
            [] => format!("you may not list {what}"),
            only => format!("you may not list {what} in all namespaces; only those in {} are known", only.join(", ")),
        })
    }
}

/// Lists across the cluster, or else in those of `near` that the user may read.
pub(super) async fn list_visible(
    cluster: &Cluster,
    resource: Resource,
    query: Query<'_>,
    near: &BTreeSet<&str>,
) -> Result<Listed, Failure> {
    if let Some(items) = cluster.list_if_allowed(resource, query).await? {
        return Ok(Listed { items, only: None });
    }
    let (mut items, mut only) = (Vec::new(), Vec::new());
    for namespace in near {
        if let Some(more) = cluster.list_if_allowed(resource, Query { namespace: Some(namespace), ..query }).await? {
            items.extend(more);
            only.push((*namespace).to_owned());
        }
    }
    Ok(Listed { items, only: Some(only) })
}

/// Without `managedFields`, in which the server stores dates that our types refuse.
pub fn metadata(item: &Value) -> ObjectMeta {
    let fields = item["metadata"].as_object().into_iter().flatten().filter(|(name, _)| *name != "managedFields");
    ObjectMeta::deserialize(MapDeserializer::new(fields.map(|(name, value)| (name.as_str(), value))))
        .unwrap_or_default()
}

pub fn decode_merge_target(item: &Value) -> Arc<MergeTarget> {
    Arc::new(MergeTarget::decode(metadata(item), item))
}

pub fn decode_object(kind: Kind, mut item: Value) -> Result<Object> {
    item.get_mut("metadata").and_then(Value::as_object_mut).and_then(|fields| fields.remove("managedFields"));
    Object::deserialize_as(kind, item).map_err(|error| {
        Error::new(format!("the server sent a {kind} that cannot be read: {error}"), "check any proxy on the way")
    })
}
