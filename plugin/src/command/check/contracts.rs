//! The check on contracts: each allowed namespace has its own, and the examples parse.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Kind, MergeTarget, Name, label},
    contract::{self, Wanted},
};

use super::report::{
    Item,
    Level::{Passed, Unknown, Warning},
    Note,
};
use crate::{
    connect::{Cluster, Query, Resource},
    error::Result,
    load::cluster::metadata,
    overview::Overview,
};

/// None if no MergeTarget publishes one, and no example is broken.
pub async fn check(cluster: &Cluster, overview: Option<&Overview>) -> Result<Option<Item>> {
    let Some(Overview { chosen, world, .. }) = overview else { return Ok(None) };
    let mut notes: Vec<_> = chosen.iter().flat_map(|it| broken_examples(it)).collect();
    let publishing: Vec<&Arc<MergeTarget>> = chosen.iter().filter(|it| it.spec.publish_contract).collect();
    if publishing.is_empty() {
        return Ok((!notes.is_empty()).then(|| Item::new("Contracts", notes)));
    }
    let query = Query { labels: Some(label::CONTRACT), metadata_only: true, ..Query::default() };
    let listed = cluster.list_if_allowed(Resource::Objects(Kind::ConfigMap), query).await?;
    let Some(listed) = listed.filter(|_| world.has_all(Resource::Namespaces)) else {
        notes.push(Unknown.note("you may not list ConfigMaps and namespaces across the cluster"));
        return Ok(Some(Item::new("Contracts", notes)));
    };
    let published: BTreeSet<_> = listed.iter().map(|item| Name::of(&metadata(item))).collect();
    for merge_target in publishing {
        let is_wanted =
            |it: &Name| matches!(Wanted::of(&world.catalog, merge_target, &it.namespace), Wanted::Contract(_));
        let missing =
            contract::places(&world.catalog, merge_target).filter(|it| !published.contains(it) && is_wanted(it));
        notes.extend(missing.map(|place| {
            Warning.note(format!("namespace {} has no contract of {}", place.namespace, merge_target.name())).remedy(
                "the MergeTarget's Events say why; its service account must create, update and delete ConfigMaps there",
            )
        }));
    }
    if notes.is_empty() {
        notes.push(Passed.note("every allowed namespace has its own"));
    }
    Ok(Some(Item::new("Contracts", notes)))
}

fn broken_examples(merge_target: &MergeTarget) -> impl Iterator<Item = Note> {
    merge_target.spec.data.iter().filter_map(move |(key, settings)| {
        let message =
            format!("MergeTarget {}, key {key}: {}", merge_target.name(), contract::broken_example(settings)?);
        Some(Warning.note(message).remedy("correct the example, since teams start from it"))
    })
}
