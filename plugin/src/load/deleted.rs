//! What a change of some manifests deletes: all that the old ones have and the new ones lack.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Kind, Name, Object, ObjectRef},
    select::Catalog,
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::{manifests::Manifests, resources};
use crate::{connect::Cluster, error::Result};

#[derive(Default)]
pub struct Deleted {
    pub objects: BTreeSet<ObjectRef>,
    merge_targets: BTreeSet<Name>,
    merge_sources: BTreeSet<Name>,
    namespaces: BTreeSet<String>,
}

impl Deleted {
    /// A namespace takes its objects with it, so those are listed.
    pub async fn between(cluster: &Cluster, old: &Manifests, new: &Manifests) -> Result<Self> {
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
    pub(super) fn delete_resources(&self, catalog: &mut Catalog) -> Vec<Name> {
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
