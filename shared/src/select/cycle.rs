//! A target never feeds itself, directly or through other MergeTargets.

use std::{cell::LazyCell, collections::BTreeSet};

use super::{Catalog, Feed, rights};
use crate::api::{Diagnostic, MergeTarget, Name, ObjectRef, Reason, name};

/// `owners` has, for each source of the feed, the MergeTarget that writes it.
pub(super) fn exclude_cycles(catalog: &Catalog, merge_target: &MergeTarget, feed: &mut Feed, owners: &[Option<&Name>]) {
    let Ok(target) = merge_target.target() else { return };
    let source_key = &feed.merge_source.spec.source.data;
    let downstream = LazyCell::new(|| downstream(catalog, merge_target));
    for (source, &owner) in feed.sources.iter_mut().zip(owners) {
        // A kubeconfig can lead back to this cluster.
        let is_target = source.id == target && (!merge_target.is_remote() || owner == Some(&merge_target.name()));
        let detail = if is_target {
            "this object is the target, which cannot feed itself"
        } else if owner.is_some()
            && downstream.iter().any(|(id, writer)| *id == source.id && writes(writer, source_key))
        {
            "this object is merged from the target, which cannot feed itself"
        } else {
            continue;
        };
        source.excluded.get_or_insert(Diagnostic::new(Reason::Cycle, detail));
    }
}

/// The targets that the merged keys of `start` flow into, each with its MergeTarget.
fn downstream<'a>(catalog: &'a Catalog, start: &'a MergeTarget) -> Vec<(ObjectRef, &'a MergeTarget)> {
    let mut seen = BTreeSet::from([start.name()]);
    let mut reached = Vec::from_iter(start.local_target().map(|id| (id, start)));
    let mut next = 0;
    while let Some((id, writer)) = reached.get(next).cloned() {
        next += 1;
        let Some(head) = catalog.objects.get(&id) else { continue };
        for merge_source in catalog.sources_selecting(id.kind, &head.labels) {
            let takes_merged_key = writes(writer, &merge_source.spec.source.data)
                && rights::not_allowed(catalog, merge_source).is_none()
                && catalog.selects(merge_source, &id, &head.labels) != Some(false);
            // Naming an object is not enough, or anyone could make up a cycle through it.
            if takes_merged_key
                && let Some(fed) = catalog.merge_target_of(merge_source)
                && seen.insert(fed.name())
                && let Some(target) = fed.local_target()
                && catalog.objects.get(&target).is_some_and(|head| head.is_managed_by(&fed.name()))
            {
                reached.push((target, fed));
            }
        }
    }
    reached
}

fn writes(merge_target: &MergeTarget, key: &str) -> bool {
    merge_target.spec.data.keys().any(|managed| name::overlap(managed, key))
}
