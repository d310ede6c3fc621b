//! Manifests, judged by their namespace's contracts, for a user who may not read the resources.

use std::collections::BTreeSet;

use cmmc_shared::{
    api::{Object, State},
    contract::Contract,
    plan::Plan,
};

use super::{
    Model,
    answer::{Answer, Verdict},
};
use crate::{
    connect::{Cluster, Failure},
    error::Result,
    load::{World, contracts::Contracts, manifests::Manifests},
};

/// Replaces the answers that are `Unknown`, wherever there is a contract. `judge` words what the plans say.
pub async fn refine(
    cluster: &Cluster,
    manifests: &Manifests,
    model: &mut Model,
    judge: impl Fn(&World, &super::Plans, &Object) -> Answer,
) -> Result<()> {
    let unknown = model.items.iter().filter(|answer| answer.verdict == Verdict::Unknown);
    let namespaces: BTreeSet<_> = unknown.map(|answer| answer.id().name.namespace).collect();
    let (mut warnings, mut judged, mut fed) = (Vec::new(), 0, BTreeSet::new());
    for namespace in namespaces {
        let contracts = match Contracts::load(cluster, &namespace).await {
            Err(Failure::Forbidden(_)) => continue,
            loaded => loaded?,
        };
        warnings.extend(contracts.warnings.iter().cloned());
        if contracts.items.is_empty() {
            continue;
        }
        let mut world = contracts.world(cluster).await?;
        let own = manifests.objects().filter(|object| object.id().name.namespace == namespace);
        own.for_each(|object| world.insert(object.clone()));
        let mut plans = world.settle(&contracts.names());
        for (name, contract) in &contracts.items {
            plans.get_mut(name).into_iter().for_each(|plan| add_misfits(plan, contract, &world));
        }
        for answer in model.items.iter_mut().filter(|it| it.verdict == Verdict::Unknown) {
            let id = answer.id();
            let Some(object) = world.object(&id).filter(|_| id.name.namespace == namespace) else { continue };
            *answer = judge(&world, &plans, object);
            if answer.verdict == Verdict::Unselected && answer.near_misses.is_empty() {
                answer.verdict = Verdict::Unknown;
                answer.message = "No contract takes it, though a MergeTarget without one may. \
                                  `kubectl cmmc targets` lists the labels and keys to use."
                    .into();
            }
            fed.extend(answer.places.iter().map(|place| place.merge_target.clone()));
            judged += 1;
        }
    }
    // What could not be read no longer matters.
    if judged == model.items.len() {
        model.warnings.clone_from(&manifests.warnings);
    }
    let caveat =
        |name| format!("judged by the contract of {name}: conflicts with other teams and the base were not checked");
    model.warnings.extend(warnings.into_iter().chain(fed.into_iter().map(caveat)));
    Ok(())
}

/// Rejects the fragments that cannot fit the schema of the whole value.
fn add_misfits(plan: &mut Plan, contract: &Contract, world: &World) {
    for verdict in plan.verdicts.iter_mut().filter(|verdict| verdict.problem.is_none()) {
        let object = world.object(&verdict.object);
        let fragment = object.and_then(|object| object.data.get(&verdict.source_key));
        if let Some(problem) = fragment.and_then(|fragment| contract.misfit(&verdict.key, fragment)) {
            let is_secret = world.catalog.merge_sources.get(&verdict.merge_source).is_some_and(|it| it.is_secret());
            (verdict.state, verdict.problem) =
                (State::Rejected, Some(if is_secret { problem.withheld() } else { problem }));
        }
    }
}
