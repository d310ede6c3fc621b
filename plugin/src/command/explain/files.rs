//! Judges manifests as if they were applied: to the cluster, or with no cluster to each other. For a user who may not
//! read the MergeTargets, it falls back on the contracts in the manifests' namespaces, or on saved ones.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cmmc_shared::{
    api::{Name, Object, ObjectRef, Reason, State},
    contract::{self, Contract},
    plan::{Block, Plan},
};

use super::{
    Explain, ExplainReport, Plans,
    answer::{Answer, ObjectVerdict, may_be_selected},
    contracts,
};
use crate::{
    command::default_namespace,
    connect::{Cluster, Connection, Resource},
    error::{Error, Result},
    load::{self, Checker, Inputs, Unwatched, manifests::Manifests, preview::Preview},
    output::{self, Finding, finding},
};

pub async fn explain(connection: &Connection, command: &Explain) -> Result<ExplainReport> {
    let cluster = if command.local { None } else { Some(connection.open()) };
    let opened = cluster.as_ref().and_then(|cluster| cluster.as_ref().ok());
    let mut manifests = command.files.read(default_namespace(connection, opened))?;
    let saved: Vec<_> = manifests.objects.extract_if(.., |object| contract::subject(object).is_some()).collect();
    if manifests.objects.is_empty() {
        output::warn(&manifests.warnings);
        return Err(Error::new(
            "there is no ConfigMap or Secret in these files",
            "add -R to read subfolders too; `render` and `diff` judge a MergeTarget alone",
        ));
    }
    let lacks_kubeconfig = matches!(cluster, Some(Err(_)));
    let mut report = match cluster {
        Some(Ok(cluster)) => judge_in_cluster(&cluster, &manifests, &command.checker).await?,
        // A cluster that is configured and fails must not weaken the gate.
        Some(Err(error)) if !error.is_no_cluster => return Err(error),
        _ if !manifests.merge_sources.is_empty() => judge_alone(&manifests, &command.checker)?,
        _ if !saved.is_empty() => contracts::judge_by_saved(&saved, &manifests, &command.checker)?,
        _ => {
            return Err(Error::new(
                "there is no cluster to ask, and no MergeSource in these files",
                "pass a saved contract with -f too, or the MergeTarget and its MergeSources, or use a kubeconfig",
            ));
        }
    };
    if lacks_kubeconfig {
        report.warnings.insert(0, "there is no kubeconfig, so only these files were compared".into());
    }
    skip_unrelated(&mut report.items);
    Ok(report)
}

/// A folder of manifests has other ConfigMaps too. If it has nothing else, one of them was meant as a fragment.
fn skip_unrelated(answers: &mut [Answer]) {
    if answers.iter().any(|answer| !answer.destinations.is_empty()) {
        for answer in answers.iter_mut().filter(|answer| answer.is_unrelated) {
            answer.verdict = ObjectVerdict::Skipped;
            answer.message =
                "It is not a fragment: neither its labels nor its keys resemble what a MergeSource selects.".into();
        }
    }
}

/// Judges by the resources among the files. A target that is not among them may have a base and other teams' entries,
/// so its value is not checked as a whole.
fn judge_alone(manifests: &Manifests, checker: &Checker) -> Result<ExplainReport> {
    let mut inputs = manifests.inputs();
    let mut unseen = BTreeMap::new();
    for original in &manifests.merge_targets {
        let has_target = original.target().is_ok_and(|id| inputs.object(&id).is_some());
        let mut merge_target = (**original).clone();
        if has_target || has_invalid_settings(&inputs.plan(original)) {
            continue;
        }
        for settings in merge_target.spec.data.values_mut() {
            settings.json_schema.clear();
            settings.rules.clear();
            settings.min_sources = 0;
        }
        let name = original.name();
        if merge_target.spec.data != original.spec.data {
            inputs.warnings.push(format!(
                "the value of {name} was not checked as a whole, because its target is not among the files"
            ));
            unseen.insert(name.clone(), Contract { data: original.spec.data.clone(), ..Contract::default() });
        }
        // The target exists in the cluster, whoever makes it.
        merge_target.spec.create_target = None;
        inputs.catalog.set_merge_target(&name, Some(Arc::new(merge_target)));
    }
    judge(&mut inputs, &manifests.merge_target_names(), manifests, checker, &unseen)
}

fn has_invalid_settings(plan: &Plan) -> bool {
    plan.problems.iter().any(|problem| problem.reason == Reason::InvalidSettings)
}

async fn judge_in_cluster(cluster: &Cluster, manifests: &Manifests, checker: &Checker) -> Result<ExplainReport> {
    let Preview { mut after, mut affected, .. } = Preview::load(cluster, manifests, &Manifests::default()).await?;
    affected.retain(|name| after.is_watched(name));
    let mut report = judge(&mut after, &affected, manifests, checker, &BTreeMap::new())?;
    // Resources among the files are newer than any contract.
    let has_resources = !manifests.merge_sources.is_empty() || !manifests.merge_targets.is_empty();
    let sees_all = after.has_all(Resource::MergeTargets) && after.has_all(Resource::MergeSources);
    if !has_resources && !sees_all {
        contracts::judge_by_published(cluster, manifests, checker, &mut report).await?;
    }
    Ok(report)
}

/// `unseen` has the settings of the MergeTargets whose checks of the whole value were taken out.
fn judge(
    inputs: &mut Inputs,
    merge_targets: &[Name],
    manifests: &Manifests,
    checker: &Checker,
    unseen: &BTreeMap<Name, Contract>,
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
    let mut plans = load::reconcile_all(inputs, merge_targets, checker)?;
    for (name, plan) in &mut plans {
        if let Some(settings) = unseen.get(name) {
            contracts::reject_misfits(plan, settings, inputs);
        }
    }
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

pub fn answer(inputs: &Inputs, plans: &Plans, object: &Object, manifests: &Manifests) -> Answer {
    let mut answer = Answer::new(inputs, plans, object, Some(manifests));
    answer.conclude(inputs, object, may_be_selected(inputs, object));
    let names_cmmc = object.metadata.labels.iter().flatten().any(|(name, _)| name.contains("cmmc"));
    answer.is_unrelated = answer.verdict == ObjectVerdict::Unselected && answer.near_misses.is_empty() && !names_cmmc;
    if answer.verdict == ObjectVerdict::Merged {
        answer.verdict = ObjectVerdict::Accepted;
    } else if answer.verdict == ObjectVerdict::Held && plans.values().any(|plan| skips_checks(plan, &object.id())) {
        answer.verdict = ObjectVerdict::Unknown;
        answer.message = "It cannot be checked until the problem that holds its key is solved.".into();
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
