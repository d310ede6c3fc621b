//! What a controller that runs with `--namespaces` never sees. It is left out of the world, so no plan waits for it.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{MergeSource, Name, ObjectRef},
    plan::Write,
};

use super::{World, current_ready, installation};
use crate::{connect::Cluster, error::Result, output::Finding};

/// A MergeTarget, a MergeSource or a selected object in a namespace that is not watched.
#[derive(Clone)]
pub struct Unwatched {
    pub kind: String,
    pub name: Name,
    /// The MergeTarget that it is, or that it would feed.
    pub merge_target: Option<Name>,
    /// The objects that are not merged because of it.
    pub objects: BTreeSet<ObjectRef>,
}

impl Unwatched {
    pub const REASON: &str = "Unwatched";
    pub const REMEDY: &str = "add the namespace to the controller's --namespaces";

    pub fn cause(&self) -> String {
        format!("the controller does not watch namespace {}", self.name.namespace)
    }

    pub fn message(&self) -> String {
        format!("{} {} is ignored: {}", self.kind, self.name, self.cause())
    }

    pub fn finding(&self) -> Finding {
        Finding::new(&self.kind, &self.name, Self::REASON, self.cause(), Self::REMEDY)
    }
}

impl World {
    /// Asks which namespaces are watched, if anything about these MergeTargets looks as if no controller has seen it.
    pub async fn leave_out_unwatched(&mut self, cluster: &Cluster, merge_targets: &[Name]) -> Result<()> {
        if !self.looks_unseen(merge_targets) {
            return Ok(());
        }
        self.catalog.policy.namespaces = installation::watched_namespaces(cluster).await?;
        self.unwatched = self.find_unwatched(merge_targets);
        let catalog = &mut self.catalog;
        let sees = |name: &Name| catalog.policy.sees(&name.namespace);
        // One that is deleted feeds nothing, and `check` must still find it stuck.
        catalog.merge_targets.retain(|name, it| sees(name) || it.metadata.deletion_timestamp.is_some());
        catalog.merge_sources.retain(|name, it| sees(name) || it.metadata.deletion_timestamp.is_some());
        catalog.objects.retain(|id, _| sees(&id.name));
        Ok(())
    }

    pub fn is_watched(&self, name: &Name) -> bool {
        self.catalog.policy.sees(&name.namespace)
    }

    pub fn unwatched_of(&self, merge_target: &Name) -> impl Iterator<Item = &Unwatched> {
        self.unwatched.iter().filter(move |it| it.merge_target.as_ref() == Some(merge_target))
    }

    fn looks_unseen(&self, merge_targets: &[Name]) -> bool {
        let catalog = &self.catalog;
        catalog.active_sources().any(|source| !is_seen(source))
            || merge_targets.iter().filter_map(|name| catalog.merge_targets.get(name)).any(|each| {
                let mut members = catalog.snapshot(each).feeds.into_iter().flat_map(|feed| feed.members);
                each.status.as_ref().and_then(|status| current_ready(&each.metadata, &status.conditions)).is_none()
                    || members.any(|member| catalog.objects[&member.id].own_annotations().watched_by.is_none())
                    || self.plan(each).write != Write::Nothing
            })
    }

    fn find_unwatched(&self, merge_targets: &[Name]) -> Vec<Unwatched> {
        let catalog = &self.catalog;
        let selected = |source: &Arc<MergeSource>| catalog.feed(source).members.into_iter().map(|member| member.id);
        let mut all = Vec::new();
        let mut add = |kind: &str, name: &Name, merge_target, objects| {
            all.push(Unwatched { kind: kind.into(), name: name.clone(), merge_target, objects });
        };
        for name in merge_targets.iter().filter(|name| catalog.merge_targets.contains_key(name)) {
            let sources = catalog.sources_of(name).into_iter();
            if self.is_watched(name) {
                let ids: BTreeSet<_> = sources.filter(|it| self.is_watched(&it.name())).flat_map(selected).collect();
                for id in ids.iter().filter(|id| !self.is_watched(&id.name)) {
                    add(&id.kind.to_string(), &id.name, Some(name.clone()), BTreeSet::from([id.clone()]));
                }
            } else {
                add("MergeTarget", name, Some(name.clone()), sources.flat_map(selected).collect());
            }
        }
        for source in catalog.active_sources().filter(|source| !self.is_watched(&source.name())) {
            add("MergeSource", &source.name(), source.merge_target().ok(), selected(source).collect());
        }
        all
    }
}

/// Whether a controller has seen the latest change to it.
pub fn is_seen(source: &MergeSource) -> bool {
    source.status.as_ref().and_then(|status| current_ready(&source.metadata, &status.conditions)).is_some()
}
