//! Which MergeTarget has which object.

use super::{Catalog, Rival, Snapshot};
use crate::{
    api::{Diagnostic, KeyStatus, MergeTarget, Name, ObjectRef, Reason, annotation},
    format::Hasher,
};

/// What a status knows another cluster by. It shows nothing of the Secret that names the cluster.
pub fn cluster_id(address: &str, authorities: &[Vec<u8>]) -> String {
    let mut hasher = Hasher::new("cluster");
    let digest = authorities.iter().fold(hasher.add(address), Hasher::add).finish();
    format!("{:016x}", u64::from_be_bytes(digest.0))
}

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
            if merge_target.is_remote()
                || !(has_written(merge_target) || may_have_moved_unrecorded(merge_target))
                || current.is_some_and(|head| head.own_annotations().managed_by == name)
            {
                return None;
            }
            // The Go controller left its annotation on earlier targets, so one without a ledger may be long given up.
            let annotated = self.objects.iter().filter(|(_, head)| head.own_annotations().managed_by == name);
            let (id, head) = annotated.max_by_key(|(_, head)| head.own_annotations().has_ledger)?;
            (head.own_annotations().has_ledger || (current.is_some() && has_written(merge_target))).then(|| id.clone())
        })?;
        let is_seen = merge_target.is_remote() || self.policy.sees(&former.name.namespace);
        (Some(&former) != named.as_ref() && is_seen).then_some(former)
    }

    pub(super) fn rivals(&self, merge_target: &MergeTarget, target: &ObjectRef) -> Vec<Rival> {
        let own = merge_target.name();
        let rival = |other: &std::sync::Arc<MergeTarget>| {
            let reports_on_it = other.status_target().is_none() || other.local_status_target().as_ref() == Some(target);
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

    /// The UID of the MergeTarget in another cluster that has marked the target.
    pub(crate) fn remote_mark(&self) -> Option<&str> {
        self.live.object()?.annotation(annotation::MANAGED_REMOTELY)
    }

    /// Whether the status is about another cluster than the one that the MergeTarget now leads to.
    pub(crate) fn has_changed_cluster(&self) -> bool {
        self.merge_target.status.as_ref().is_some_and(|it| it.target.is_some() && it.cluster != self.cluster)
    }

    /// Whether the MergeTarget has written a target, and the object that was read does not show that it is that one.
    pub fn lacks_own_mark(&self) -> bool {
        has_written(&self.merge_target) && self.annotated_owner() != Some(self.merge_target.name())
    }

    /// Why the target must be left alone, as one in the wrong cluster.
    pub(crate) fn cluster_conflict(&self) -> Option<Diagnostic> {
        // One that comes from a file has no UID.
        let is_own = |mark| self.merge_target.metadata.uid.as_ref().is_none_or(|uid| uid == mark);
        let fits = if self.merge_target.is_remote() {
            self.remote_mark().is_some_and(is_own)
        } else {
            self.remote_mark().is_none()
        };
        let detail = if self.annotated_owner() == Some(self.merge_target.name()) && !fits {
            "the target belongs to a MergeTarget of the same name in another cluster, or to an earlier one; if that is gone, \
             remove the target's annotation config.cmmc.k8s.cash.app/managed-by-merge-target"
        } else if self.has_changed_cluster() && self.lacks_own_mark() {
            "spec.kubeConfig, or its Secret, no longer leads to the cluster that has the merged target; put it back, \
             or delete the MergeTarget and create it again to merge in the new cluster"
        } else {
            return None;
        };
        Some(Diagnostic::new(Reason::Conflict, detail))
    }

    /// The other MergeTarget that has the target, if one does.
    ///
    /// Between two that have never written, there is none: the first write wins, and the other then sees its annotation.
    pub fn other_owner(&self) -> Option<Name> {
        let own = self.merge_target.name();
        match self.annotated_owner() {
            Some(owner) if owner == own => None,
            // Whether a MergeTarget in another cluster still exists is not known.
            Some(owner) if self.merge_target.is_remote() || self.remote_mark().is_some() => Some(owner),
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
