//! Which MergeTarget has which object.

use super::{Catalog, Rival, Snapshot};
use crate::{
    api::{KeyStatus, MergeTarget, annotation},
    name::{Name, ObjectRef},
};

/// Whether a MergeTarget's status says that it has written a key.
fn has_written(merge_target: &MergeTarget) -> bool {
    merge_target.status.iter().flat_map(|status| status.data.values()).any(KeyStatus::is_adopted)
}

/// Whether a MergeTarget has lost the status that named its target, and has had another spec.
///
/// A new MergeTarget must not release what an earlier one of its name has left. It gets its finalizer only after its
/// status, under CRDs that keep `target`.
pub fn may_have_moved_unrecorded(merge_target: &MergeTarget) -> bool {
    merge_target.has_finalizer()
        && merge_target.status_target().is_none()
        && merge_target.metadata.generation > Some(1)
        && merge_target.status.as_ref().is_none_or(|status| status.observed_generation.is_some())
}

impl Catalog {
    /// The object that a MergeTarget's status is about, if its spec no longer names it.
    pub(super) fn former_target(&self, merge_target: &MergeTarget) -> Option<ObjectRef> {
        let named = merge_target.target().ok();
        let former = merge_target.status_target().or_else(|| {
            // The status is lost, or is the Go controller's, which has no `target`. Only the annotation can tell.
            let name = Some(merge_target.name());
            let current = named.as_ref().and_then(|named| self.objects.get(named));
            if !(has_written(merge_target) || may_have_moved_unrecorded(merge_target))
                || current.is_some_and(|head| head.marks().managed_by == name)
            {
                return None;
            }
            // That one also left its annotation on every earlier target, so one without a ledger may be long given up.
            let annotated = self.objects.iter().filter(|(_, head)| head.marks().managed_by == name);
            let (id, head) = annotated.max_by_key(|(_, head)| head.marks().has_ledger)?;
            (head.marks().has_ledger || (current.is_some() && has_written(merge_target))).then(|| id.clone())
        })?;
        (Some(&former) != named.as_ref() && self.policy.sees(&former.name.namespace)).then_some(former)
    }

    pub(super) fn rivals(&self, merge_target: &MergeTarget, target: &ObjectRef) -> Vec<Rival> {
        let own = merge_target.name();
        let rival = |other: &std::sync::Arc<MergeTarget>| {
            let reports_on_it = other.status_target().is_none_or(|reported| reported == *target);
            Rival { name: other.name(), has_written: reports_on_it && has_written(other) }
        };
        self.claimants(target).map(rival).filter(|rival| rival.name != own).collect()
    }
}

impl Snapshot {
    /// The MergeTarget that the target's annotation names.
    pub fn annotated_owner(&self) -> Option<Name> {
        Name::parse(self.live.object()?.annotation(annotation::MANAGED_BY)?, "").ok()
    }

    /// The other MergeTarget that has the target, if one does.
    ///
    /// Between two that have never written, there is none: the first write wins, and the other then sees its annotation.
    pub fn other_owner(&self) -> Option<Name> {
        let own = self.merge_target.name();
        match self.annotated_owner() {
            Some(owner) if owner == own => None,
            Some(owner)
                if self.rivals.iter().any(|rival| rival.name == owner) || !self.policy.sees(&owner.namespace) =>
            {
                Some(owner)
            }
            _ => {
                let goes_first =
                    |rival: &&Rival| rival.has_written && (!has_written(&self.merge_target) || rival.name < own);
                self.rivals.iter().find(goes_first).map(|rival| rival.name.clone())
            }
        }
    }
}
