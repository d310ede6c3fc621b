//! A MergeTarget's object. One in another cluster is kept apart, since this cluster may have one of the same name.

use std::sync::Arc;

use cmmc_shared::{
    api::{Diagnostic, MergeTarget, Object, ObjectRef, Reason},
    select::Body,
};

use super::{
    World,
    cluster::{decode_object, read_each},
};
use crate::{
    connect::{Cluster, Failure, Resource},
    error::Result,
};

impl World {
    pub fn target_body(&self, merge_target: &MergeTarget, id: &ObjectRef) -> &Body {
        let body = if merge_target.is_remote() {
            self.remote.get(&(merge_target.name(), id.clone()))
        } else {
            self.bodies.get(id)
        };
        body.unwrap_or(&Body::Unread)
    }

    pub fn target(&self, merge_target: &MergeTarget, id: &ObjectRef) -> Option<&Object> {
        self.target_body(merge_target, id).object()
    }

    /// None says that it does not exist.
    pub fn set_target(&mut self, merge_target: &MergeTarget, id: &ObjectRef, object: Option<Object>) {
        match object {
            _ if merge_target.is_remote() => {
                let body = object.map_or(Body::Missing, |object| Body::Read(Arc::new(object)));
                self.remote.insert((merge_target.name(), id.clone()), body);
            }
            Some(object) => self.insert(object),
            None => self.remove(id),
        }
    }
}

/// The cluster that has the target, if it can be reached.
pub fn cluster_of<'a>(cluster: &'a Cluster, merge_target: &MergeTarget) -> Option<&'a Cluster> {
    if merge_target.is_remote() { cluster.abroad.as_deref() } else { Some(cluster) }
}

/// Reads it, also if it was read before.
pub async fn read(cluster: &Cluster, world: &mut World, merge_target: &Arc<MergeTarget>, id: &ObjectRef) -> Result<()> {
    if !merge_target.is_remote() {
        world.bodies.remove(id);
        return read_each(cluster, world, [id.clone()].into()).await;
    }
    let name = merge_target.name();
    let answer = match &cluster.abroad {
        Some(abroad) => Some(abroad.get(Resource::Objects(id.kind), &id.name).await),
        None => None,
    };
    let cause = match answer {
        Some(Ok(item)) => {
            world.set_target(merge_target, id, item.map(|item| decode_object(id.kind, item)).transpose()?);
            let mut snapshot = world.catalog.snapshot(merge_target);
            snapshot.live = world.target_body(merge_target, id).clone();
            if !snapshot.lacks_own_mark() {
                return Ok(());
            }
            format!("the cluster of --target-context has no {} {} that {name} has written", id.kind, id.name)
        }
        Some(Err(Failure::Forbidden(_))) => format!("you may not read {} {} in the target's cluster", id.kind, id.name),
        Some(Err(failure)) => return Err(failure.into()),
        None => format!("the target of {name} is in another cluster, and is not read without --target-context"),
    };
    world.remote.insert((name, id.clone()), Body::Refused(Diagnostic::new(Reason::Incomplete, &cause)));
    if !world.warnings.contains(&cause) {
        world.warnings.push(cause);
    }
    Ok(())
}
