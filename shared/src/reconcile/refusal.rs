//! When the API server refuses a target for its content, dry runs find whose change is at fault.

use super::{Cluster, Failure, Step, View};
use crate::{
    api::{Diagnostic, Reason, State},
    bisect::Bisection,
    plan::{Plan, Verdict},
    report::WriteFailure,
    select::{RefusedFragment, Snapshot},
};

/// Enough to find two sources among five thousand.
const MAX_DRY_RUNS: usize = 64;
/// How many of the changed sources `Ready` names.
const MAX_NAMES: usize = 10;

/// What `Ready` says of a failed write. None if the write only has to be planned again.
pub fn write_failure(failure: &Failure, plan: &Plan) -> Option<WriteFailure> {
    let message = format!("Cannot write the target: {failure}");
    let names: Vec<_> = changed(plan).map(|verdict| verdict.object.name.to_string()).collect();
    match failure {
        Failure::Stale(_) => None,
        Failure::Passing(_) => Some(WriteFailure::Failed(message)),
        Failure::Lasting { is_about_content: true, .. } if !names.is_empty() => {
            let names = if names.len() > MAX_NAMES {
                format!("{} and {} more", names[..MAX_NAMES].join(", "), names.len() - MAX_NAMES)
            } else {
                names.join(", ")
            };
            Some(WriteFailure::Refused(format!("{message}. The sources that changed are {names}.")))
        }
        Failure::Lasting { .. } => Some(WriteFailure::Refused(message)),
    }
}

/// None if the target is refused without any change too, or if the dry runs are used up.
pub async fn plan_without_refused(cluster: &mut impl Cluster, view: &View) -> Result<Option<View>, Failure> {
    let suspects: Vec<_> = changed(&view.plan).filter_map(|verdict| refusal_of(verdict, &view.snapshot)).collect();
    if suspects.is_empty() || dry_run(cluster, view, &suspects, &[]).await?.is_err() {
        return Ok(None);
    }
    let all: Vec<_> = (0..suspects.len()).collect();
    let mut search = Bisection::new(vec![all.clone()]);
    // One dry run comes before the search, and two after it.
    for _ in 3..MAX_DRY_RUNS {
        let Some(applied) = search.next_trial() else { break };
        search.record(dry_run(cluster, view, &suspects, &applied).await?);
    }
    let mut findings = search.finish();
    if !findings.untried.is_empty() {
        return Ok(None);
    }
    // If the server has come to refuse everything during the search, every change since has been found at fault.
    if dry_run(cluster, view, &suspects, &[]).await?.is_err() {
        return Ok(None);
    }
    // If the policy was lifted during the search, the refusal has been put down to a change that came after its cause.
    if suspects.len() > 1 && dry_run(cluster, view, &suspects, &all).await?.is_ok() {
        findings.at_fault.clear();
    }
    let mut snapshot = view.snapshot.clone();
    for (index, message) in findings.at_fault {
        let detail = format_args!("with this change, the API server refuses the target: {message}");
        let problem = Diagnostic::new(Reason::Refused, detail);
        snapshot.refused_fragments.push(RefusedFragment { problem, ..suspects[index].clone() });
    }
    Ok(Some(cluster.plan(snapshot).await))
}

fn changed(plan: &Plan) -> impl Iterator<Item = &Verdict> {
    plan.verdicts.iter().filter(|verdict| verdict.state == State::Pending)
}

/// The input that keeps this fragment's change out of a plan.
pub fn refusal_of(verdict: &Verdict, snapshot: &Snapshot) -> Option<RefusedFragment> {
    let value = if verdict.is_pinned {
        let mut pins = snapshot.merge_target.spec.pins.iter();
        let pin = pins.find(|pin| pin.key == verdict.key && pin.source().as_ref() == Some(&verdict.object.name))?;
        pin.text.as_deref()?.into()
    } else {
        // Each feed has only its own keys of an object.
        let feed = snapshot.feeds.iter().find(|feed| feed.merge_source.name() == verdict.merge_source)?;
        feed.source(&verdict.object)?.data()?.get(&verdict.source_key)?.clone()
    };
    let problem = Diagnostic::new(Reason::Refused, "");
    Some(RefusedFragment { object: verdict.object.clone(), key: verdict.source_key.clone(), value, problem })
}

/// Tries the target with only those of `suspects` whose indices are in `applied`, which is sorted. The inner error is
/// the API server's message if it refuses that content.
async fn dry_run(
    cluster: &mut impl Cluster,
    view: &View,
    suspects: &[RefusedFragment],
    applied: &[usize],
) -> Result<Result<(), String>, Failure> {
    let left_out = (0..suspects.len()).filter(|index| applied.binary_search(index).is_err());
    let mut snapshot = view.snapshot.clone();
    snapshot.refused_fragments.extend(left_out.map(|index| suspects[index].clone()));
    let trial = cluster.plan(snapshot).await;
    match cluster.carry_out(Step::DryRun(&trial)).await {
        Ok(()) => Ok(Ok(())),
        Err(Failure::Lasting { message, is_about_content: true }) => Ok(Err(message)),
        Err(failure) => Err(failure),
    }
}
