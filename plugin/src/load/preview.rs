//! A cluster as it would be once some manifests are applied and others deleted, for `diff -f` and `explain -f`.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Kind, MergeSource, MergeTarget, Name, Object, ObjectRef, annotation},
    select::Catalog,
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::{Inputs, cluster, manifests::Manifests, resources, unwatched};
use crate::{
    connect::{Cluster, Resource},
    error::Result,
};

pub struct Preview {
    /// The live objects, under the files' MergeTargets and MergeSources.
    pub before: Inputs,
    /// With the files applied, and not reconciled yet.
    pub after: Inputs,
    /// The MergeTargets that the files affect, directly or down a chain.
    pub affected: Vec<Name>,
}

impl Preview {
    /// What `former` has and `manifests` lacks counts as deleted.
    pub async fn load(cluster: &Cluster, manifests: &Manifests, former: &Manifests) -> Result<Self> {
        let deleted = Deleted::between(cluster, former, manifests).await?;
        let ids: BTreeSet<_> = manifests.objects.iter().map(Object::id).chain(deleted.objects.clone()).collect();
        let namespaces = ids.iter().map(|id| id.name.namespace.to_string()).collect();
        let mut before = cluster::resources(cluster, &[], namespaces).await?;
        let live = before.catalog.clone();
        apply_resources(manifests, &live, &mut before);
        let left_by_deletions = deleted.delete_resources(&mut before.catalog);

        // The live labels of the files' objects say where those go now. For many, a list for each selector is cheaper.
        let mut read = BTreeSet::new();
        if ids.len() <= cluster::CONCURRENT_REQUESTS {
            cluster::read_each(cluster, &mut before, ids.clone()).await?;
        } else {
            let all: Vec<_> = before.catalog.merge_targets.values().cloned().collect();
            cluster::read_objects(cluster, &mut before, &all).await?;
            read.extend(all.iter().map(|merge_target| merge_target.name()));
        }
        // An affected target may be a source of another MergeTarget, so go on until a round finds nothing new.
        let mut affected = named_in(manifests, &live, left_by_deletions);
        loop {
            let mut after = with_objects_applied(manifests, &before);
            deleted.objects.iter().for_each(|id| after.remove(id));
            let known = |name: &Name| after.catalog.merge_targets.get(name).cloned();
            let targets = affected.iter().filter_map(|name| known(name)?.local_target());
            let changed: BTreeSet<_> = targets.chain(ids.iter().cloned()).collect();
            let count = affected.len();
            let relabels = relabels_a_namespace(manifests, &before.catalog, &after.catalog);
            for name in [&before, &after].into_iter().flat_map(|side| affected_by(&side.catalog, &changed, relabels)) {
                if !affected.contains(&name) {
                    affected.push(name);
                }
            }
            let unread: Vec<_> = affected.iter().filter(|name| !read.contains(*name)).filter_map(known).collect();
            if unread.is_empty() && affected.len() == count {
                affected.retain(|name| known(name).is_some());
                unwatched::leave_out(cluster, &mut after, &affected).await?;
                return Ok(Self { before, after, affected });
            }
            cluster::read_objects(cluster, &mut before, &unread).await?;
            read.extend(unread.iter().map(|merge_target| merge_target.name()));
        }
    }
}

/// What a change of some manifests deletes: all that the old ones have and the new ones lack.
struct Deleted {
    objects: BTreeSet<ObjectRef>,
    merge_targets: BTreeSet<Name>,
    merge_sources: BTreeSet<Name>,
    namespaces: BTreeSet<String>,
}

impl Deleted {
    /// A namespace takes its objects with it, so those are listed.
    async fn between(cluster: &Cluster, old: &Manifests, new: &Manifests) -> Result<Self> {
        let (old, new) = (Self::all_of(old), Self::all_of(new));
        let mut deleted = Self {
            objects: &old.objects - &new.objects,
            merge_targets: &old.merge_targets - &new.merge_targets,
            merge_sources: &old.merge_sources - &new.merge_sources,
            namespaces: &old.namespaces - &new.namespaces,
        };
        for namespace in &deleted.namespaces {
            for kind in [Kind::ConfigMap, Kind::Secret] {
                let heads = resources::heads_in(cluster, kind, namespace).await?;
                deleted.objects.extend(heads.iter().map(|meta| ObjectRef { kind, name: Name::of(meta) }));
            }
        }
        Ok(deleted)
    }

    fn all_of(manifests: &Manifests) -> Self {
        Self {
            objects: manifests.objects.iter().map(Object::id).collect(),
            merge_targets: manifests.merge_target_names().into_iter().collect(),
            merge_sources: manifests.merge_sources.iter().map(|source| source.name()).collect(),
            namespaces: manifests.namespaces.iter().filter_map(|meta| meta.name.clone()).collect(),
        }
    }

    /// Removes the MergeSources, and marks the MergeTargets as deleted. Returns the MergeTargets that this affects.
    fn delete_resources(&self, catalog: &mut Catalog) -> Vec<Name> {
        let goes = |name, named: &BTreeSet<Name>| named.contains(name) || self.namespaces.contains(&*name.namespace);
        let mut affected = Vec::new();
        let sources = catalog.merge_sources.clone();
        let merge_targets = catalog.merge_targets.clone();
        for (name, source) in sources.iter().filter(|(name, _)| goes(*name, &self.merge_sources)) {
            affected.extend(source.merge_target());
            catalog.set_merge_source(name, None);
        }
        for (name, live) in merge_targets.iter().filter(|(name, _)| goes(*name, &self.merge_targets)) {
            let mut merge_target = live.clone();
            Arc::make_mut(&mut merge_target).metadata.deletion_timestamp = Some(Time(Timestamp::now()));
            catalog.set_merge_target(name, Some(merge_target));
            affected.push(name.clone());
        }
        affected
    }
}

/// Applies the MergeTargets and MergeSources as the API server would: the live status stays, and so do the live pins
/// unless the manifest has some.
fn apply_resources(manifests: &Manifests, live: &Catalog, inputs: &mut Inputs) {
    for manifest in &manifests.merge_targets {
        let mut next = MergeTarget { status: None, ..(**manifest).clone() };
        if let Some(live) = live.merge_targets.get(&next.name()) {
            next.status.clone_from(&live.status);
            if next.spec.pins.is_empty() {
                next.spec.pins.clone_from(&live.spec.pins);
            }
        }
        inputs.catalog.set_merge_target(&manifest.name(), Some(Arc::new(next)));
    }
    for source in &manifests.merge_sources {
        inputs.catalog.set_merge_source(&source.name(), Some(source.clone()));
    }
}

fn with_objects_applied(manifests: &Manifests, before: &Inputs) -> Inputs {
    let mut after = before.clone();
    manifests.apply_objects(&mut after);
    // A manifest replaces a source whole. Applied to a target, it leaves the keys and the ledger that cmmc wrote.
    for object in &manifests.objects {
        if let Some(target) = before.object(&object.id())
            && target.annotation(annotation::MANAGED_BY).is_some()
        {
            let Object { data, metadata, .. } = object.clone();
            let mut next = target.clone();
            next.data.extend(data);
            next.metadata.labels.get_or_insert_default().extend(metadata.labels.unwrap_or_default());
            next.metadata.annotations.get_or_insert_default().extend(metadata.annotations.unwrap_or_default());
            after.insert(next);
        }
    }
    if after.has_all(Resource::Namespaces) {
        after.add_implied_namespaces();
    }
    after
}

/// The MergeTargets in the files, and those that the files' MergeSources name, or named until now, and `others`.
fn named_in(manifests: &Manifests, live: &Catalog, others: Vec<Name>) -> Vec<Name> {
    let mut names = manifests.merge_target_names();
    names.extend(others);
    for source in &manifests.merge_sources {
        names.extend(source.merge_target());
        names.extend(live.merge_sources.get(&source.name()).and_then(|live| live.merge_target().ok()));
    }
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}

/// Whether the files have a Namespace that is new, or whose labels change.
fn relabels_a_namespace(manifests: &Manifests, before: &Catalog, after: &Catalog) -> bool {
    let mut names = manifests.namespaces.iter().filter_map(|meta| meta.name.as_deref());
    names.any(|name| before.namespaces.get(name) != after.namespaces.get(name))
}

/// The MergeTargets that write or may select one of these objects, or that a namespace's new labels can matter to.
fn affected_by(catalog: &Catalog, ids: &BTreeSet<ObjectRef>, relabels_a_namespace: bool) -> Vec<Name> {
    let is_affected = |source: &&Arc<MergeSource>| {
        let mut heads = ids.iter().filter_map(|id| Some((id, catalog.objects.get(id)?)));
        let merge_target = catalog.merge_target_of(source);
        let limits_namespaces = merge_target.is_some_and(|target| target.spec.allowed_sources.namespaces().is_some());
        (relabels_a_namespace && (limits_namespaces || !source.namespace_selector().is_empty()))
            || heads.any(|(id, head)| catalog.selects(source, id, &head.labels) != Some(false))
    };
    let readers = catalog.active_sources().filter(is_affected).filter_map(|source| source.merge_target().ok());
    let writers =
        catalog.merge_targets.values().filter(|writer| writer.local_target().is_some_and(|id| ids.contains(&id)));
    readers.chain(writers.map(|writer| writer.name())).collect()
}
