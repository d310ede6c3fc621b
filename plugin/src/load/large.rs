//! Sources that are too large to list. They are read a few at a time, and only what a plan needs of them is kept.

use std::sync::Arc;

use cmmc_shared::{
    api::{MergeTarget, ObjectRef},
    fragment,
    select::Body,
};
use futures::{StreamExt as _, stream};

use super::{World, cluster::decode_object};
use crate::{
    connect::{Cluster, Failure, Resource},
    error::Result,
};

const AT_ONCE: usize = 4;

pub async fn read(cluster: &Cluster, world: &mut World, merge_target: &Arc<MergeTarget>) -> Result<()> {
    let (mut feeds, mut wanted) = (world.snapshot(merge_target).feeds, Vec::new());
    for (index, feed) in feeds.iter().enumerate() {
        let members = feed.members.iter().enumerate().filter(|(_, member)| member.wants_body());
        wanted.extend(members.map(|(at, member)| (index, at, member.id.clone())));
    }
    let get = async |(feed, at, id): (usize, usize, ObjectRef)| {
        (cluster.get(Resource::Objects(id.kind), &id.name).await, feed, at, id)
    };
    let (mut answers, mut raw) = (stream::iter(wanted).map(get).buffered(AT_ONCE), 0);
    while let Some((answer, feed, at, id)) = answers.next().await {
        match answer {
            Ok(Some(item)) => {
                let object = decode_object(id.kind, item)?;
                raw += object.size();
                feeds[feed].members[at].body = Body::Read(Arc::new(object));
            }
            Ok(None) => world.remove(&id),
            Err(Failure::Forbidden(_)) => world.warnings.push(format!("you may not read {} {}", id.kind, id.name)),
            Err(failure) => return Err(failure.into()),
        }
        if raw >= fragment::BATCH {
            fragment::parse_sources(Some(merge_target), &mut feeds);
            raw = 0;
        }
    }
    fragment::parse_sources(Some(merge_target), &mut feeds);
    world.shelf.keep(Some(merge_target), &feeds, &world.catalog);
    Ok(())
}
