//! Judges manifests as if they were applied: to the cluster, or with no cluster to each other. For a user who may not
//! read the MergeTargets, it falls back on the contracts in the manifests' namespaces.

use std::collections::BTreeSet;

use cmmc_shared::{
    api::{Name, Object, ObjectRef, Reason, State},
    contract::Contract,
    plan::{Block, Plan},
};

use super::{
    Explain, ExplainReport, Plans,
    answer::{Answer, ObjectVerdict, may_be_selected},
};
use crate::{
    command::default_namespace,
    connect::{Cluster, Connection, Failure, Resource},
    error::{Error, Result},
    load::{self, Checker, Inputs, Unwatched, contracts::Contracts, manifests::Manifests, preview::Preview},
    output::{self, Finding, finding},
};

pub async fn explain(connection: &Connection, command: &Explain) -> Result<ExplainReport> {
    let cluster = if command.local { None } else { Some(connection.open()) };
    let opened = cluster.as_ref().and_then(|cluster| cluster.as_ref().ok());
    let manifests = command.files.read(default_namespace(connection, opened))?;
    if manifests.objects.is_empty() {
        output::warn(&manifests.warnings);
        return Err(Error::new(
            "there is no ConfigMap or Secret in these files",
            "-R reads the folders within a folder; `render` and `diff` judge a MergeTarget alone",
        ));
    }
    match cluster {
        Some(Ok(cluster)) => return judge_in_cluster(&cluster, &manifests, &command.checker).await,
        // A cluster that is configured and fails must not weaken the gate.
        Some(Err(error)) if !error.is_no_cluster => return Err(error),
        _ => {}
    }
    if manifests.merge_sources.is_empty() {
        return Err(Error::new(
            "there is no cluster to ask, and no MergeSource in these files",
            "pass the MergeTarget and its MergeSources with -f too, or use a kubeconfig",
        ));
    }
    let mut inputs = manifests.inputs();
    if !command.local {
        inputs.warnings.push("there is no kubeconfig, so only these files were compared".into());
    }
    judge(&mut inputs, &manifests.merge_target_names(), &manifests, &command.checker)
}

async fn judge_in_cluster(cluster: &Cluster, manifests: &Manifests, checker: &Checker) -> Result<ExplainReport> {
    let Preview { mut after, mut affected, .. } = Preview::load(cluster, manifests).await?;
    affected.retain(|name| after.is_watched(name));
    let mut report = judge(&mut after, &affected, manifests, checker)?;
    // Resources among the files are newer than any contract.
    let has_resources = !manifests.merge_sources.is_empty() || !manifests.merge_targets.is_empty();
    let sees_all = after.has_all(Resource::MergeTargets) && after.has_all(Resource::MergeSources);
    if !has_resources && !sees_all {
        judge_by_contracts(cluster, manifests, checker, &mut report).await?;
    }
    Ok(report)
}

fn judge(
    inputs: &mut Inputs,
    merge_targets: &[Name],
    manifests: &Manifests,
    checker: &Checker,
) -> Result<ExplainReport> {
    for name in merge_targets {
        inputs.warnings.extend(inputs.caveat(name));
        let Some(merge_target) = inputs.catalog.merge_targets.get_mut(name) else { continue };
        // A team must be able to check its fix while it is pinned.
        for id in manifests.objects.iter().map(Object::id) {
            for pin in merge_target.unpin(&id.name) {
                inputs.warnings.push(format!("{}, key {}: {}", id.name, pin.key, pin.remark()));
            }
        }
        let merge_target = merge_target.clone();
        if inputs.treat_unread_as_absent(&merge_target) {
            inputs.warnings.push(format!("conflicts in {name} with what you may not read are not checked"));
        }
    }
    let plans = load::reconcile_all(inputs, merge_targets, checker)?;
    let mut report =
        ExplainReport { items: Vec::new(), problems: manifests.problems.clone(), warnings: inputs.warnings.clone() };
    for (name, plan) in plans.iter().filter(|(name, _)| manifests.origin("MergeTarget", &name.to_string()).is_some()) {
        let own = plan.all_warnings().into_iter().filter(|warning| warning.source.is_none());
        report.warnings.extend(own.map(|warning| finding::warning_line(name, &warning)));
    }
    let mut seen = BTreeSet::new();
    for id in manifests.objects.iter().map(Object::id).filter(|id| seen.insert(id.clone())) {
        report.items.extend(inputs.object(&id).map(|object| answer(inputs, &plans, object, manifests)));
    }
    for problem in problems_of_resources(inputs, &plans, manifests) {
        let mut reported = report.items.iter().flat_map(|answer| &answer.problems);
        if !reported.any(|reported| reported.source == problem.source && reported.message == problem.message) {
            report.problems.push(problem);
        }
    }
    report.problems.extend(inputs.validator_failures.values().cloned());
    Ok(report)
}

/// What is wrong with the MergeTargets and MergeSources among the files, and what in the files is not watched.
fn problems_of_resources(inputs: &Inputs, plans: &Plans, manifests: &Manifests) -> Vec<Finding> {
    let mut problems: Vec<_> = plans.iter().flat_map(|(name, plan)| inputs.findings(name, plan)).collect();
    problems.retain(|problem| problem.reason == Reason::InvalidSettings.to_string());
    for problem in manifests.merge_sources.iter().filter_map(|source| Finding::of_merge_source(&inputs.catalog, source))
    {
        if problem.reason != finding::TARGET_NOT_FOUND || inputs.has_all(Resource::MergeTargets) {
            problems.push(problem);
        }
    }
    problems.extend(inputs.unwatched.iter().map(Unwatched::finding));
    manifests.locate(&mut problems);
    problems.retain(|problem| problem.at.is_some());
    problems
}

fn answer(inputs: &Inputs, plans: &Plans, object: &Object, manifests: &Manifests) -> Answer {
    let mut answer = Answer::new(inputs, plans, object, Some(manifests));
    answer.conclude(inputs, object, may_be_selected(inputs, object));
    if answer.verdict == ObjectVerdict::Merged {
        answer.verdict = ObjectVerdict::Accepted;
    } else if answer.verdict == ObjectVerdict::Held && plans.values().any(|plan| skips_checks(plan, &object.id())) {
        answer.verdict = ObjectVerdict::Unknown;
        answer.message = "It cannot be checked while its key is held like this.".into();
    } else if answer.verdict == ObjectVerdict::Pending && !inputs.validator_failures.is_empty() {
        answer.verdict = ObjectVerdict::Unknown;
        answer.message =
            "It cannot be judged, because the checker refuses data for which no fragment is at fault.".into();
    }
    answer
}

/// Whether the plan held a fragment of the object without putting it through every check.
fn skips_checks(plan: &Plan, id: &ObjectRef) -> bool {
    let is_blocked = matches!(plan.block, Some(Block::InvalidTarget(_) | Block::Conflict(_) | Block::Held(_)));
    let early = [Reason::InvalidSettings, Reason::Unreadable, Reason::Incomplete];
    let mut held = plan.verdicts.iter().filter(|verdict| verdict.object == *id && verdict.state == State::Held);
    held.any(|verdict| {
        is_blocked || finding::problems_of_key(plan, &verdict.key).any(|problem| early.contains(&problem.reason))
    })
}

/// Replaces the answers that are `Unknown`, wherever there is a contract.
async fn judge_by_contracts(
    cluster: &Cluster,
    manifests: &Manifests,
    checker: &Checker,
    report: &mut ExplainReport,
) -> Result<()> {
    let unknown = report.items.iter().filter(|answer| answer.verdict == ObjectVerdict::Unknown);
    let namespaces: BTreeSet<_> = unknown.map(|answer| answer.id().name.namespace).collect();
    let mut warnings = Vec::new();
    let mut judged = 0;
    let mut merge_targets = BTreeSet::new();
    for namespace in namespaces {
        let contracts = match Contracts::load(cluster, &namespace).await {
            Err(Failure::Forbidden(_)) => continue,
            loaded => loaded?,
        };
        warnings.extend(contracts.warnings.iter().cloned());
        if contracts.items.is_empty() {
            continue;
        }
        let mut inputs = contracts.inputs(cluster).await?;
        for object in manifests.objects.iter().filter(|object| object.id().name.namespace == namespace) {
            inputs.insert(object.clone());
        }
        let mut plans = load::reconcile_all(&mut inputs, &contracts.names(), checker)?;
        warnings.append(&mut inputs.warnings);
        if checker.is_given() {
            warnings.push(
                "the checker has seen only this namespace's fragments, so the cluster's verdict may differ".into(),
            );
            warnings.extend(inputs.validator_failures.values().map(|failure| failure.message.clone()));
        }
        for (name, contract) in &contracts.items {
            if let Some(plan) = plans.get_mut(name) {
                reject_misfits(plan, contract, &inputs);
            }
        }
        for item in report.items.iter_mut().filter(|item| item.id().name.namespace == namespace) {
            if item.verdict == ObjectVerdict::Unknown
                && let Some(object) = inputs.object(&item.id())
            {
                *item = answer(&inputs, &plans, object, manifests);
                if item.verdict == ObjectVerdict::Unselected && item.near_misses.is_empty() {
                    item.verdict = ObjectVerdict::Unknown;
                    item.message = "No contract takes it, though a MergeTarget without one may. \
                                    `kubectl cmmc targets` lists the labels and keys to use."
                        .into();
                }
                merge_targets.extend(item.destinations.iter().map(|destination| destination.merge_target.clone()));
                judged += 1;
            }
        }
    }
    // If contracts gave every answer, the warnings about what could not be read no longer matter.
    if judged == report.items.len() {
        report.warnings.clone_from(&manifests.warnings);
    }
    let caveat =
        |name| format!("judged by the contract of {name}: conflicts with other teams and the base were not checked");
    report.warnings.extend(warnings.into_iter().chain(merge_targets.into_iter().map(caveat)));
    Ok(())
}

/// Rejects the fragments that cannot fit the schema of the whole value.
fn reject_misfits(plan: &mut Plan, contract: &Contract, inputs: &Inputs) {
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
