//! When the API server refuses a target for its content, dry runs find whose change that is.

use super::{Cluster, Failure, Step, View};
use crate::{
    api::{Diagnostic, Reason, State},
    plan::{Plan, Verdict},
    report::Setback,
    select::Refusal,
};

/// Enough to find two sources among five thousand.
const MAX_DRY_RUNS: usize = 64;

fn changed(plan: &Plan) -> impl Iterator<Item = &Verdict> {
    plan.verdicts.iter().filter(|verdict| verdict.state == State::Pending)
}

/// What `Ready` says of a failed write. None if it is only to be planned again.
pub fn setback(failure: &Failure, plan: &Plan) -> Option<Setback> {
    let message = format!("Cannot write the target: {failure}");
    let names: Vec<_> = changed(plan).map(|verdict| verdict.object.name.to_string()).collect();
    Some(match failure {
        Failure::Stale(_) => return None,
        Failure::Passing(_) => Setback::Failed(message),
        Failure::Lasting { is_about_content: true, .. } if !names.is_empty() => {
            let more = names.len().checked_sub(10).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
            let names = names[..names.len().min(10)].join(", ");
            Setback::Refused(format!("{message}. The sources that changed are {names}{}.", more.unwrap_or_default()))
        }
        Failure::Lasting { .. } => Setback::Refused(message),
    })
}

/// The plan without the changes that are refused. None if the target is refused without them too.
pub async fn single_out(cluster: &mut impl Cluster, view: &View) -> Result<Option<View>, Failure> {
    let suspect = |verdict: &Verdict| {
        let problem = Diagnostic::new(Reason::Refused, "");
        if verdict.is_pinned {
            let mut pins = view.snapshot.merge_target.spec.pins.iter();
            let pin = pins.find(|pin| pin.key == verdict.key && pin.source().as_ref() == Some(&verdict.object.name))?;
            let (object, value) = (verdict.object.clone(), pin.text.as_deref()?.into());
            return Some(Some(Refusal { object, key: verdict.source_key.clone(), value, problem }));
        }
        // Each feed has only its own keys of an object.
        let feed = view.snapshot.feeds.iter().find(|feed| feed.merge_source.name() == verdict.merge_source)?;
        let member = feed.members.iter().find(|member| member.id == verdict.object)?;
        let (key, value) = member.body.object()?.data.get_key_value(&verdict.source_key)?;
        Some(Some(Refusal { object: verdict.object.clone(), key: key.clone(), value: value.clone(), problem }))
    };
    // Each is None once its change is known to be taken.
    let mut left_out: Vec<_> = changed(&view.plan).filter_map(suspect).collect();
    if left_out.is_empty() || dry_run(cluster, view, &left_out).await?.is_some() {
        return Ok(None);
    }
    let mut groups = Vec::from([(0, left_out.len())]);
    for _ in 0..MAX_DRY_RUNS {
        let Some((start, end)) = groups.pop() else {
            return Ok(Some(without(cluster, view, &left_out).await));
        };
        let mut trial = left_out.clone();
        trial[start..end].fill(None);
        match (dry_run(cluster, view, &trial).await?, &mut left_out[start..end]) {
            (None, _) => left_out = trial,
            (Some(message), [Some(refusal)]) => {
                let detail = format_args!("with this change, the API server refuses the target: {message}");
                refusal.problem = Diagnostic::new(Reason::Refused, detail);
            }
            _ => groups.extend([(start.midpoint(end), end), (start, start.midpoint(end))]),
        }
    }
    Ok(None)
}

async fn without(cluster: &mut impl Cluster, view: &View, left_out: &[Option<Refusal>]) -> View {
    let mut snapshot = view.snapshot.clone();
    snapshot.refusals.extend(left_out.iter().flatten().cloned());
    cluster.plan(snapshot).await
}

/// The refusal of the target without these changes, if it is refused.
async fn dry_run(
    cluster: &mut impl Cluster,
    view: &View,
    left_out: &[Option<Refusal>],
) -> Result<Option<String>, Failure> {
    let trial = without(cluster, view, left_out).await;
    match cluster.carry_out(Step::DryRun(&trial)).await {
        Ok(()) => Ok(None),
        Err(Failure::Lasting { message, is_about_content: true }) => Ok(Some(message)),
        Err(failure) => Err(failure),
    }
}
