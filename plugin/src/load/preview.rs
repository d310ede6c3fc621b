//! A cluster as it would be once some manifests are applied.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{MergeSource, MergeTarget, Name, Object, ObjectRef, annotation},
    select::Catalog,
};

use super::{
    World, cluster,
    manifests::{Manifest, Manifests},
};
use crate::{
    connect::{Cluster, Resource},
    error::Result,
};

pub struct Preview {
    /// Its objects are the live ones.
    pub before: World,
    /// With the files applied, and not settled yet.
    pub after: World,
    /// The MergeTargets that the files bear on, directly or down a chain.
    pub touched: Vec<Name>,
}

impl Preview {
    pub async fn load(cluster: &Cluster, manifests: &Manifests) -> Result<Self> {
        let ids: BTreeSet<_> = manifests.objects().map(Object::id).collect();
        let near = ids.iter().map(|id| id.name.namespace.to_string()).collect();
        let mut before = cluster::resources_near(cluster, &[], near).await?;
        let live = before.catalog.clone();
        put_resources(manifests, &live, &mut before);

        // The live labels of the files' objects say where those go now. For many, a list for each selector is cheaper.
        let mut read = BTreeSet::new();
        if ids.len() <= cluster::AT_ONCE {
            cluster::read_each(cluster, &mut before, ids.clone()).await?;
        } else {
            let all: Vec<_> = before.catalog.merge_targets.values().cloned().collect();
            cluster::read_objects(cluster, &mut before, &all).await?;
            read.extend(all.iter().map(|each| each.name()));
        }
        let mut touched = named_in(manifests, &live);
        loop {
            let mut after = applied(manifests, &live, &before);
            let known = |name: &Name| after.catalog.merge_targets.get(name).cloned();
            let targets = touched.iter().filter_map(known).filter_map(|each| each.local_target());
            let changed: BTreeSet<_> = targets.chain(ids.iter().cloned()).collect();
            let count = touched.len();
            for name in [&before, &after].into_iter().flat_map(|world| bearing_on(&world.catalog, &changed, manifests))
            {
                if !touched.contains(&name) {
                    touched.push(name);
                }
            }
            let unread: Vec<_> = touched.iter().filter_map(known).filter(|each| read.insert(each.name())).collect();
            if unread.is_empty() && touched.len() == count {
                touched.retain(|name| known(name).is_some());
                after.leave_out_unwatched(cluster, &touched).await?;
                return Ok(Self { before, after, touched });
            }
            cluster::read_objects(cluster, &mut before, &unread).await?;
        }
    }
}

/// The API server takes no status from a manifest, and keeps the one that it has. Pins stay too, unless
/// the manifest has some.
fn put_resources(manifests: &Manifests, live: &Catalog, world: &mut World) {
    for each in manifests.merge_targets() {
        let live = live.merge_targets.get(&each.name());
        let mut next = MergeTarget { status: live.and_then(|live| live.status.clone()), ..(**each).clone() };
        if let Some(live) = live.filter(|_| next.spec.pins.is_empty()) {
            next.spec.pins.clone_from(&live.spec.pins);
        }
        world.catalog.set_merge_target(&each.name(), Some(Arc::new(next)));
    }
    manifests.merge_sources().for_each(|each| drop(world.catalog.set_merge_source(&each.name(), Some(each.clone()))));
}

fn applied(manifests: &Manifests, live: &Catalog, before: &World) -> World {
    let mut after = before.clone();
    manifests.apply(&mut after);
    put_resources(manifests, live, &mut after);
    // A file is the whole of a source. Applied to a target, it leaves the keys and the ledger that we wrote.
    for object in manifests.objects() {
        let Some(live) = before.object(&object.id()).filter(|live| live.annotation(annotation::MANAGED_BY).is_some())
        else {
            continue;
        };
        let (mut next, own) = (live.clone(), object.clone());
        next.data.extend(own.data);
        next.metadata.labels.get_or_insert_default().extend(own.metadata.labels.unwrap_or_default());
        next.metadata.annotations.get_or_insert_default().extend(own.metadata.annotations.unwrap_or_default());
        after.insert(next);
    }
    if after.has_all(Resource::Namespaces) {
        after.add_bare_namespaces();
    }
    after
}

/// The MergeTargets in the files, and those that the files' MergeSources name, or named until now.
fn named_in(manifests: &Manifests, live: &Catalog) -> Vec<Name> {
    let versions = manifests.merge_sources().flat_map(|each| [Some(each), live.merge_sources.get(&each.name())]);
    let named = versions.flatten().filter_map(|each| each.merge_target().ok());
    let mut seen = BTreeSet::new();
    manifests.merge_targets().map(|each| each.name()).chain(named).filter(|name| seen.insert(name.clone())).collect()
}

/// The MergeTargets that write or may select one of these objects, or that a Namespace in the files can matter to.
fn bearing_on(catalog: &Catalog, ids: &BTreeSet<ObjectRef>, manifests: &Manifests) -> Vec<Name> {
    let has_namespace = manifests.items.iter().any(|item| matches!(item, Manifest::Namespace(_)));
    let bears = |source: &&Arc<MergeSource>| {
        let mut heads = ids.iter().filter_map(|id| Some((id, catalog.objects.get(id)?)));
        let merge_target = source.merge_target().ok().and_then(|name| catalog.merge_targets.get(&name));
        let allows_some = merge_target.is_some_and(|it| it.spec.allowed_sources.namespaces().is_some());
        (has_namespace && (allows_some || !source.namespace_selector().is_empty()))
            || heads.any(|(id, head)| catalog.selects(source, id, &head.labels) != Some(false))
    };
    let writers = catalog.merge_targets.values().filter(|each| each.local_target().is_some_and(|id| ids.contains(&id)));
    let readers = catalog.active_sources().filter(bears).filter_map(|source| source.merge_target().ok());
    readers.chain(writers.map(|each| each.name())).collect()
}
