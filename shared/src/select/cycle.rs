//! A target never feeds itself, directly or through other MergeTargets.

use std::collections::BTreeSet;

use super::{Catalog, Feed};
use crate::api::{Diagnostic, MergeTarget, ObjectRef, Reason, name};

impl Catalog {
    pub(super) fn bar_cycles(&self, merge_target: &MergeTarget, feed: &mut Feed) {
        let Ok(target) = merge_target.target() else { return };
        let source_key = &feed.merge_source.spec.source.data;
        let mut downstream = None;
        for member in &mut feed.members {
            let owner = self.objects.get(&member.id).and_then(|head| head.own_annotations().managed_by.as_ref());
            // A kubeconfig can lead back to this cluster.
            let is_here = || !merge_target.is_remote() || owner == Some(&merge_target.name());
            let detail = if member.id == target && is_here() {
                "this object is the target, which cannot feed itself"
            } else if owner.is_some()
                && downstream
                    .get_or_insert_with(|| self.downstream(merge_target))
                    .iter()
                    .any(|(id, writer)| *id == member.id && writes(writer, source_key))
            {
                "this object is merged from the target, which cannot feed itself"
            } else {
                continue;
            };
            member.excluded.get_or_insert(Diagnostic::new(Reason::Cycle, detail));
        }
    }

    /// The targets that the merged keys of `start` flow into, each with its MergeTarget.
    fn downstream<'a>(&'a self, start: &'a MergeTarget) -> Vec<(ObjectRef, &'a MergeTarget)> {
        let mut seen = BTreeSet::from([start.name()]);
        let mut reached = Vec::from_iter(start.local_target().map(|id| (id, start)));
        let mut next = 0;
        while let Some((id, writer)) = reached.get(next).cloned() {
            next += 1;
            let Some(head) = self.objects.get(&id) else { continue };
            for source in self
                .sources_selecting(id.kind, &head.labels)
                .into_iter()
                .filter(|source| writes(writer, &source.spec.source.data) && self.refusal(source).is_none())
            {
                let fed = source.merge_target().ok().and_then(|name| self.merge_targets.get(&name));
                if let Some(fed) = fed.filter(|_| self.selects(source, &id, &head.labels) != Some(false))
                    && seen.insert(fed.name())
                {
                    // Naming an object is not enough, or anyone could make up a cycle through it.
                    let owns = |id: &ObjectRef| {
                        self.objects.get(id).is_some_and(|head| head.own_annotations().managed_by == Some(fed.name()))
                    };
                    reached.extend(fed.local_target().filter(owns).map(|id| (id, &**fed)));
                }
            }
        }
        reached
    }
}

fn writes(merge_target: &MergeTarget, key: &str) -> bool {
    merge_target.spec.data.keys().any(|managed| name::overlap(managed, key))
}
