//! Finds what a controller that runs with `--namespaces` never sees, and leaves it out of the inputs, so that the
//! plugin plans as that controller does.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{MergeSource, MergeTarget, Name, ObjectRef},
    plan::Write,
};

use super::{Inputs, installation, resources::current_ready};
use crate::{
    connect::{Cluster, Resource},
    error::Result,
    output::Finding,
};

/// A MergeTarget, a MergeSource or a selected object in a namespace that is not watched.
#[derive(Clone)]
pub struct Unwatched {
    resource: Resource,
    name: Name,
    /// The MergeTarget that it is, or that it would feed.
    pub merge_target: Option<Name>,
    /// The objects that are not merged because of it.
    pub objects: BTreeSet<ObjectRef>,
}

impl Unwatched {
    pub const REMEDY: &str = "add the namespace to the controller's --namespaces";

    /// Whether it is a ConfigMap or a Secret.
    pub fn is_object(&self) -> bool {
        matches!(self.resource, Resource::Objects(_))
    }

    pub fn message(&self) -> String {
        format!("{} {} is ignored: {}", self.resource.kind(), self.name, self.cause())
    }

    pub fn finding(&self) -> Finding {
        Finding::new(self.resource.kind(), &self.name, "Unwatched", self.cause(), Self::REMEDY)
    }

    fn cause(&self) -> String {
        format!("the controller does not watch namespace {}", self.name.namespace)
    }
}

/// Reads the controller's Deployment only if something about these MergeTargets looks as if no controller saw it.
pub async fn leave_out(cluster: &Cluster, inputs: &mut Inputs, merge_targets: &[Name]) -> Result<()> {
    let mut known = merge_targets.iter().filter_map(|name| inputs.catalog.merge_targets.get(name));
    if inputs.catalog.active_sources().all(|source| is_seen(source))
        && !known.any(|merge_target| looks_unseen(inputs, merge_target))
    {
        return Ok(());
    }
    inputs.catalog.policy.namespaces = installation::watched_namespaces(cluster).await?;
    inputs.unwatched = find(inputs, merge_targets);
    let catalog = &mut inputs.catalog;
    let sees = |name: &Name| catalog.policy.sees(&name.namespace);
    // A resource that is being deleted stays: it feeds nothing, and `check` must still find it stuck.
    catalog.merge_targets.retain(|name, target| sees(name) || target.metadata.deletion_timestamp.is_some());
    catalog.merge_sources.retain(|name, source| sees(name) || source.metadata.deletion_timestamp.is_some());
    catalog.objects.retain(|id, _| sees(&id.name));
    Ok(())
}

/// Whether a controller has seen the latest change to the MergeSource.
pub fn is_seen(source: &MergeSource) -> bool {
    source.status.as_ref().and_then(|status| current_ready(&source.metadata, &status.conditions)).is_some()
}

fn looks_unseen(inputs: &Inputs, merge_target: &Arc<MergeTarget>) -> bool {
    let mut sources = inputs.catalog.snapshot(merge_target).feeds.into_iter().flat_map(|feed| feed.sources);
    merge_target.status.as_ref().and_then(|status| current_ready(&merge_target.metadata, &status.conditions)).is_none()
        || sources.any(|source| inputs.catalog.objects[&source.id].own_annotations().watched_by.is_none())
        || inputs.plan(merge_target).write != Write::Nothing
}

fn find(inputs: &Inputs, merge_targets: &[Name]) -> Vec<Unwatched> {
    let catalog = &inputs.catalog;
    let selected = |source: &Arc<MergeSource>| catalog.feed(source).sources.into_iter().map(|source| source.id);
    let mut found = Vec::new();
    let mut add = |resource, name: &Name, merge_target, objects| {
        found.push(Unwatched { resource, name: name.clone(), merge_target, objects });
    };
    for name in merge_targets.iter().filter(|name| catalog.merge_targets.contains_key(name)) {
        let sources = catalog.sources_of(name).into_iter();
        if inputs.is_watched(name) {
            let ids: BTreeSet<_> =
                sources.filter(|source| inputs.is_watched(&source.name())).flat_map(selected).collect();
            for id in ids.iter().filter(|id| !inputs.is_watched(&id.name)) {
                add(Resource::Objects(id.kind), &id.name, Some(name.clone()), BTreeSet::from([id.clone()]));
            }
        } else {
            add(Resource::MergeTargets, name, Some(name.clone()), sources.flat_map(selected).collect());
        }
    }
    for source in catalog.active_sources().filter(|source| !inputs.is_watched(&source.name())) {
        add(Resource::MergeSources, &source.name(), source.merge_target().ok(), selected(source).collect());
    }
    found
}
