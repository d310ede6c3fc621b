//! Which MergeTarget has which object.

use super::Catalog;
use crate::{
    api::{KeyStatus, MergeTarget, Name, ObjectRef},
    format::Hasher,
};

/// Another MergeTarget with a claim on the same object.
#[derive(Clone, Debug)]
pub struct Rival {
    pub(super) name: Name,
    pub(super) has_written: bool,
}

/// What a status knows another cluster by. It shows nothing of the Secret that names the cluster.
pub fn cluster_id(address: &str, authorities: &[Vec<u8>]) -> String {
    let mut hasher = Hasher::new("cluster");
    let digest = authorities.iter().fold(hasher.add(address), Hasher::add).finish();
    format!("{:016x}", u64::from_be_bytes(digest.0))
}

/// Whether a MergeTarget's status says that it has written a key.
pub(super) fn has_written(merge_target: &MergeTarget) -> bool {
    merge_target.status.as_ref().is_some_and(|status| status.data.values().any(KeyStatus::is_written))
}

/// Whether a MergeTarget has lost the status that named its target, and has had another spec.
///
/// A new MergeTarget must not release what an earlier one of its name has left. It never counts here, because it gets
/// its finalizer only after its status has `target`.
pub fn may_have_moved_unrecorded(merge_target: &MergeTarget) -> bool {
    merge_target.has_finalizer()
        && merge_target.status_target().is_none()
        && merge_target.metadata.generation > Some(1)
        && merge_target.status.as_ref().is_none_or(|status| status.observed_generation.is_some())
}

/// The object that a MergeTarget has written, if its spec no longer names that.
pub(super) fn former_target(catalog: &Catalog, merge_target: &MergeTarget) -> Option<ObjectRef> {
    let former = merge_target.status_target().or_else(|| annotated_target(catalog, merge_target))?;
    let is_visible = merge_target.is_remote() || catalog.policy.sees(&former.name.namespace);
    let is_still_named = merge_target.target().is_ok_and(|named| named == former);
    if is_visible && !is_still_named { Some(former) } else { None }
}

/// Finds a former target by its annotation, when the status is lost or is the Go controller's, which has no `target`.
fn annotated_target(catalog: &Catalog, merge_target: &MergeTarget) -> Option<ObjectRef> {
    let own_name = merge_target.name();
    let current = merge_target.target().ok().and_then(|named| catalog.objects.get(&named));
    if merge_target.is_remote()
        || !(has_written(merge_target) || may_have_moved_unrecorded(merge_target))
        || current.is_some_and(|head| head.is_managed_by(&own_name))
    {
        return None;
    }
    // The Go controller left its annotation on earlier targets, so one without a ledger may be long released.
    let annotated = catalog.objects.iter().filter(|(_, head)| head.is_managed_by(&own_name));
    let (id, head) = annotated.max_by_key(|(_, head)| head.own_annotations().has_ledger)?;
    let is_believable = head.own_annotations().has_ledger || (current.is_some() && has_written(merge_target));
    is_believable.then(|| id.clone())
}

pub(super) fn rivals(catalog: &Catalog, merge_target: &MergeTarget, target: &ObjectRef) -> Vec<Rival> {
    let mut rivals = Vec::new();
    for other in catalog.claimants(target).filter(|other| other.name() != merge_target.name()) {
        let is_about_it = other.status_target().is_none() || other.local_status_target().as_ref() == Some(target);
        rivals.push(Rival { name: other.name(), has_written: is_about_it && has_written(other) });
    }
    rivals
}
