//! Judges manifests by contracts: those in their namespaces, or saved ones among the files.

use std::collections::BTreeSet;

use cmmc_shared::{
    api::{Name, Object, State},
    contract::Contract,
    plan::Plan,
};

use super::{
    ExplainReport,
    answer::{Answer, ObjectVerdict},
    files::answer,
};
use crate::{
    connect::{Cluster, Failure},
    error::Result,
    load::{self, Checker, Inputs, contracts::Contracts, manifests::Manifests},
};

/// Replaces the answers that are `Unknown`, wherever the cluster has a contract.
pub async fn judge_by_published(
    cluster: &Cluster,
    manifests: &Manifests,
    checker: &Checker,
    report: &mut ExplainReport,
) -> Result<()> {
    let mut warnings = Vec::new();
    let mut judged = 0;
    for namespace in undecided_namespaces(report) {
        let contracts = match Contracts::load(cluster, &namespace).await {
            Err(Failure::Forbidden(_)) => continue,
            loaded => loaded?,
        };
        let live = contracts.live_objects(cluster).await?;
        judged += judge(&contracts, live, manifests, checker, &mut report.items, &mut warnings)?;
    }
    // If contracts gave every answer, the warnings about what could not be read no longer matter.
    if judged == report.items.len() {
        report.warnings.clone_from(&manifests.warnings);
    }
    report.warnings.extend(warnings);
    Ok(())
}

/// A contract says what applies to one namespace, so it judges no object of another.
pub fn judge_by_saved(saved: &[Object], manifests: &Manifests, checker: &Checker) -> Result<ExplainReport> {
    let mut report =
        ExplainReport { items: Vec::new(), problems: manifests.problems.clone(), warnings: manifests.warnings.clone() };
    for id in manifests.objects.iter().map(Object::id).collect::<BTreeSet<_>>() {
        let message = format!(
            "No saved contract is for the namespace {}. If the manifest names none, pass -n.",
            id.name.namespace
        );
        let is_labelled = |object: &Object| object.id() == id && object.metadata.labels.iter().any(|it| !it.is_empty());
        let mut answer = Answer::unknown(&id, message);
        answer.is_unrelated = !manifests.objects.iter().any(is_labelled);
        report.items.push(answer);
    }
    for namespace in undecided_namespaces(&report) {
        let contracts = Contracts::among(saved, &namespace);
        judge(&contracts, Vec::new(), manifests, checker, &mut report.items, &mut report.warnings)?;
    }
    Ok(report)
}

fn undecided_namespaces(report: &ExplainReport) -> BTreeSet<String> {
    let unknown = report.items.iter().filter(|answer| answer.verdict == ObjectVerdict::Unknown);
    unknown.map(|answer| answer.id().name.namespace.to_string()).collect()
}

/// Replaces the `Unknown` answers in the contracts' namespace, whose `live` objects are merged first. Returns how many.
fn judge(
    contracts: &Contracts,
    live: Vec<Object>,
    manifests: &Manifests,
    checker: &Checker,
    answers: &mut [Answer],
    warnings: &mut Vec<String>,
) -> Result<usize> {
    warnings.extend(contracts.warnings.iter().cloned());
    if contracts.items.is_empty() {
        return Ok(0);
    }
    let is_here = |name: &Name| *name.namespace == contracts.namespace;
    let mut inputs = contracts.inputs(live)?;
    for object in manifests.objects.iter().filter(|object| is_here(&object.id().name)) {
        inputs.insert(object.clone());
    }
    let mut plans = load::reconcile_all(&mut inputs, &contracts.names(), checker)?;
    warnings.append(&mut inputs.warnings);
    if checker.is_given() {
        warnings
            .push("the checker has seen only this namespace's fragments, so the cluster's verdict may differ".into());
        warnings.extend(inputs.validator_failures.values().map(|failure| failure.message.clone()));
    }
    for (name, contract) in &contracts.items {
        if let Some(plan) = plans.get_mut(name) {
            reject_misfits(plan, contract, &inputs);
        }
    }

    let mut judged = 0;
    let mut merge_targets = BTreeSet::new();
    for item in answers.iter_mut().filter(|item| item.verdict == ObjectVerdict::Unknown && is_here(&item.id().name)) {
        let Some(object) = inputs.object(&item.id()) else { continue };
        *item = answer(&inputs, &plans, object, manifests);
        if item.verdict == ObjectVerdict::Unselected && item.near_misses.is_empty() {
            item.verdict = ObjectVerdict::Unknown;
            item.message = "No contract matches it, though a MergeTarget that publishes none may select it. \
                            `kubectl cmmc targets` lists the labels and keys to use."
                .into();
        }
        merge_targets.extend(item.destinations.iter().map(|destination| destination.merge_target.clone()));
        judged += 1;
    }
    warnings.extend(merge_targets.into_iter().map(|name| {
        format!(
            "judged by the contract of {name}: conflicts with other teams and the base were not checked, and neither \
             was the value as a whole"
        )
    }));
    Ok(judged)
}

/// Rejects the fragments that cannot fit the schema of the whole value.
pub fn reject_misfits(plan: &mut Plan, contract: &Contract, inputs: &Inputs) {
    for verdict in plan.verdicts.iter_mut().filter(|verdict| verdict.problem.is_none()) {
        let fragment = inputs.object(&verdict.object).and_then(|object| object.data.get(&verdict.source_key));
        if let Some(problem) = fragment.and_then(|fragment| contract.misfit(&verdict.key, fragment)) {
            let merge_source = inputs.catalog.merge_sources.get(&verdict.merge_source);
            let is_secret = merge_source.is_some_and(|source| source.is_secret());
            verdict.state = State::Rejected;
            verdict.problem = Some(if is_secret { problem.withheld() } else { problem });
        }
    }
}
