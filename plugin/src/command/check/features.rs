//! The checks that are listed only where their feature is in use: contracts, history with its pins, validators and
//! appliers.

use std::collections::BTreeSet;

use cmmc_shared::{
    api::{Kind, MergeTarget, Name, Reason, label, validator_reason},
    contract::{self, Wanted},
};

use super::report::{
    CheckResult,
    Level::{Failed, Passed, Unknown, Warning},
    found_or,
};
use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::{Result, install_hint},
    load::{Inputs, resources},
    output::{self, finding},
    overview::{Overview, appliers},
};

/// None if no MergeTarget publishes a contract, and no example is broken.
pub async fn contracts(cluster: &Cluster, Overview { chosen, inputs, .. }: &Overview) -> Result<Option<CheckResult>> {
    let mut found = Vec::new();
    for merge_target in chosen {
        for (key, settings) in &merge_target.spec.data {
            if let Some(problem) = contract::broken_example(settings) {
                let message = format!("MergeTarget {}, key {key}: {problem}", merge_target.name());
                found.push(Warning.because(message).remedy("correct the example, since teams start from it"));
            }
        }
    }
    let publishing: Vec<_> = chosen.iter().filter(|merge_target| merge_target.spec.publish_contract).collect();
    if publishing.is_empty() {
        return Ok((!found.is_empty()).then(|| CheckResult::new("Contracts", found)));
    }
    let query = Query { labels: Some(label::CONTRACT), metadata_only: true, ..Query::default() };
    if let Some(listed) = cluster.list_if_allowed(Resource::Objects(Kind::ConfigMap), query).await?
        && inputs.has_all(Resource::Namespaces)
    {
        let published: BTreeSet<_> = listed.iter().map(|item| Name::of(&resources::metadata(item))).collect();
        let remedy =
            "the MergeTarget's Events say why; its service account must create, update and delete ConfigMaps there";
        for merge_target in publishing {
            for name in contract::places(&inputs.catalog, merge_target).filter(|name| !published.contains(name)) {
                if let Wanted::Contract(_) = Wanted::of(&inputs.catalog, merge_target, &name.namespace) {
                    let message = format!("namespace {} has no contract of {}", name.namespace, merge_target.name());
                    found.push(Warning.because(message).remedy(remedy));
                }
            }
        }
    } else {
        found.push(Unknown.because("you may not list ConfigMaps and namespaces across the cluster"));
    }
    Ok(Some(CheckResult::new("Contracts", found_or(found, Passed.because("every allowed namespace has its contract")))))
}

/// None if there is no MergeTarget.
pub async fn history(cluster: &Cluster, Overview { chosen, inputs, .. }: &Overview) -> Result<Option<CheckResult>> {
    if chosen.is_empty() {
        return Ok(None);
    }
    let (with_history, without): (Vec<_>, Vec<_>) = chosen.iter().partition(|target| target.history_limit() > 0);
    let install = install_hint("CRDs and roles");
    let mut found = Vec::new();
    // This list matches nothing. It only shows whether MergeRevisions are served and may be read.
    let query = Query { metadata_only: true, fields: Some("metadata.name=none"), ..Query::default() };
    match cluster.list(Resource::MergeRevisions, query).await {
        Err(Failure::NotFound) => found.push(Warning.because(resources::NO_HISTORY_CRD).remedy(install)),
        Err(Failure::Forbidden(_)) => found.push(Unknown.because("you may not list MergeRevisions")),
        Err(failure) => return Err(failure.into()),
        Ok(_) => {
            let query = Query { fields: Some("reason=HistoryFailed"), ..Query::default() };
            let events = cluster.list_if_allowed(Resource::Events, query).await?.unwrap_or_default();
            for merge_target in with_history {
                let uid = merge_target.metadata.uid.as_deref();
                // An Event outlives its cause, so it counts only while the latest change is not recorded.
                if let Some(event) = events.iter().rfind(|event| event["involvedObject"]["uid"].as_str() == uid)
                    && let Some(message) = event["message"].as_str()
                    && !is_recorded(cluster, inputs, merge_target).await?
                {
                    let message = format!("MergeTarget {}: {message}", merge_target.name());
                    found.push(Warning.because(message).remedy(&install));
                }
            }
        }
    }
    for merge_target in chosen.iter().filter(|merge_target| !merge_target.spec.pins.is_empty()) {
        let name = merge_target.name();
        let pins = output::count(merge_target.spec.pins.len(), "pin");
        let message =
            format!("MergeTarget {name} has {pins}; a pinned source can neither change nor revoke its entries");
        let remedy = "`kubectl cmmc status NAME` lists them, and `kubectl cmmc unpin` removes them";
        found.push(Warning.because(message).remedy(remedy));
    }
    let mut passed = "no change has failed to be recorded".to_owned();
    if !without.is_empty() {
        let names: Vec<_> = without.iter().map(|merge_target| merge_target.name().to_string()).collect();
        passed = format!("{passed}; historyLimit 0 turns it off for {}", names.join(", "));
    }
    Ok(Some(CheckResult::new("History", found_or(found, Passed.because(passed)))))
}

/// None if no MergeTarget has a validator.
pub fn validators(Overview { chosen, .. }: &Overview) -> Option<CheckResult> {
    let validated: Vec<_> = chosen.iter().filter(|merge_target| merge_target.spec.validator.is_some()).collect();
    if validated.is_empty() {
        return None;
    }
    let mut found = Vec::new();
    for merge_target in validated {
        let name = merge_target.name();
        if let Some(ready) = resources::validator_wait(merge_target) {
            let message = format!("MergeTarget {name}: {}", ready.message);
            found.push(match ready.reason.as_str() {
                validator_reason::UNAVAILABLE => Failed.because(message).remedy(finding::NO_VERDICT_REMEDY),
                validator_reason::FAILED => Failed.because(message).remedy(finding::VALIDATOR_REMEDY),
                _ => Unknown.because(message),
            });
        } else if merge_target.status.as_ref().is_none_or(|status| status.validated.is_none()) {
            found.push(Unknown.because(format!("MergeTarget {name}: its validator has passed nothing yet")));
        }
        let problems = merge_target.status.iter().flat_map(|status| &status.problems);
        for problem in problems.filter(|problem| problem.reason == Reason::Validator) {
            found.push(Warning.because(finding::warning_line(&name, problem)).remedy(problem.reason.remedy()));
        }
    }
    Some(CheckResult::new(
        "Validators",
        found_or(found, Passed.because("every validator has passed its target's data")),
    ))
}

/// None if no tool such as Helm writes a merged key.
pub async fn appliers(cluster: &Cluster, overview: &Overview) -> Result<Option<CheckResult>> {
    let Some(shared) = appliers::shared_keys(cluster, overview).await? else { return Ok(None) };
    let found = shared.into_iter().map(|key| Warning.because(key.message).remedy(key.remedy)).collect();
    let passed = Passed.because("no tool that writes a target would drop merged entries");
    Ok(Some(CheckResult::new("Appliers", found_or(found, passed))))
}

async fn is_recorded(cluster: &Cluster, inputs: &Inputs, merge_target: &MergeTarget) -> Result<bool> {
    let history = resources::history(cluster, merge_target).await?;
    let target = merge_target.target().ok().and_then(|id| inputs.target(merge_target, &id));
    Ok(target.is_some_and(|target| history.is_current(target)))
}
