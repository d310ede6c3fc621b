//! The check on history and pins.

use cmmc_shared::api::MergeTarget;

use super::report::{
    Item,
    Level::{Passed, Unknown, Warning},
    Note,
};
use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::{INSTALL_PAGE, Result},
    load::{self, World},
    output,
    overview::Overview,
};

/// None if there is no MergeTarget.
pub async fn check(cluster: &Cluster, overview: Option<&Overview>) -> Result<Option<Item>> {
    let Some(Overview { chosen, world, .. }) = overview.filter(|it| !it.chosen.is_empty()) else { return Ok(None) };
    let install = format!("apply this version's CRDs and roles, as {INSTALL_PAGE} says");
    let mut notes = Vec::new();
    let query = Query { metadata_only: true, fields: Some("metadata.name=none"), ..Query::default() };
    match cluster.list(Resource::MergeRevisions, query).await {
        Err(Failure::NotFound) => {
            notes.push(
                Warning.note("there is no history, because the CRD of MergeRevision is not installed").remedy(install),
            );
        }
        Err(Failure::Forbidden(_)) => notes.push(Unknown.note("you may not list MergeRevisions")),
        answer => {
            answer?;
            let query = Query { fields: Some("reason=HistoryFailed"), ..Query::default() };
            let events = cluster.list_if_allowed(Resource::Events, query).await?.unwrap_or_default();
            for merge_target in chosen.iter().filter(|it| it.history_limit() > 0) {
                let mut own = events
                    .iter()
                    .filter(|it| it["involvedObject"]["uid"].as_str() == merge_target.metadata.uid.as_deref());
                let message = own.next_back().and_then(|event| event["message"].as_str());
                // The Event outlives its cause.
                if let Some(message) = message
                    && !is_recorded(cluster, world, merge_target).await?
                {
                    notes
                        .push(Warning.note(format!("MergeTarget {}: {message}", merge_target.name())).remedy(&install));
                }
            }
        }
    }
    notes.extend(chosen.iter().filter_map(|it| pins(it)));
    if notes.is_empty() {
        let off = chosen.iter().filter(|it| it.history_limit() == 0).map(|it| it.name().to_string());
        let off = Some(off.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
        let off = off.map(|names| format!("; historyLimit 0 turns it off for {names}")).unwrap_or_default();
        notes.push(Passed.note(format!("no failure to record a change is known{off}")));
    }
    Ok(Some(Item::new("History", notes)))
}

async fn is_recorded(cluster: &Cluster, world: &World, merge_target: &MergeTarget) -> Result<bool> {
    let history = load::history::read(cluster, merge_target).await?;
    Ok(merge_target
        .target()
        .ok()
        .and_then(|id| world.target(merge_target, &id))
        .is_some_and(|target| history.is_current(target)))
}

fn pins(merge_target: &MergeTarget) -> Option<Note> {
    let (name, count) = (merge_target.name(), Some(merge_target.spec.pins.len()).filter(|count| *count > 0)?);
    let message = format!(
        "MergeTarget {name} has {}; a pinned source can neither change nor revoke its entries",
        output::count(count, "pin")
    );
    Some(Warning.note(message).remedy("`kubectl cmmc status NAME` lists them, and `kubectl cmmc unpin` removes them"))
}
