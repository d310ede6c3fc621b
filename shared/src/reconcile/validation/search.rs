//! Finds the data that a validator passes, and the fragments that it refuses.
//!
//! A run takes seconds, and no reconcile waits for one. So the search stops at the first candidate without a verdict,
//! and the next reconcile repeats it from the start. It takes the same way, and now gets one step further.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    changes::{Changes, Unit, leave_waiting, may_write_in_parts, revocations, without_revocations},
    run::{Candidate, RunState},
};
use crate::{
    api::{Diagnostic, KeyState, Kind, Object, Reason, Validator},
    bisect::Bisection,
    reconcile::{Cluster, View},
    select::{RefusedFragment, Snapshot},
};

/// Rejecting a fragment can change the data in a way that no trial has had, as under `onInvalid: Drop`.
const MAX_ROUNDS: usize = 4;
/// If the data fails without any team's change, so many of the latest are tried alone, since one may mend it.
const MAX_MENDING_TRIALS: usize = 8;

/// The verdict on each candidate, by its digest. A failure has what the checker printed.
pub type Verdicts = BTreeMap<String, Result<(), String>>;

/// Why the search cannot go on now.
pub enum Stop {
    Running,
    NoVerdict(String),
}

pub struct Decision {
    /// The plan without the changes that are rejected, or left to the next search.
    pub view: View,
    pub rejected: Vec<Rejected>,
    /// Why that plan also leaves out removals, if it does. Nobody is blamed for those.
    pub held_back: Option<String>,
    /// Whether it leaves out changes that were not tried, for the next search.
    pub has_untried: bool,
    /// Set if even that plan fails, so that nothing may be written.
    pub failure: Option<Unblamed>,
}

#[derive(Clone)]
pub struct Rejected {
    pub fragment: RefusedFragment,
    /// What the checker printed, if only the target's owner may see that.
    pub owners_output: Option<String>,
}

/// A failure for which no fragment is at fault.
pub struct Unblamed {
    pub message: String,
    pub live_fails: bool,
}

pub struct Search<'a, C> {
    pub cluster: &'a mut C,
    pub validator: &'a Validator,
    /// The verdicts that the last attempt at this search had.
    pub known: Verdicts,
    /// Those that this attempt has needed.
    pub used: Verdicts,
    /// The digest of data that has passed before. A control is run all the same, since the checker may have changed.
    pub passed: Option<&'a str>,
    pub lately_at_fault: &'a BTreeSet<Arc<str>>,
}

impl<C: Cluster> Search<'_, C> {
    pub async fn decide(&mut self, snapshot: Snapshot) -> Result<Decision, Stop> {
        let mut view = self.cluster.plan(snapshot).await;
        let mut rejected = Vec::new();
        let mut held_back = None;
        let mut has_untried = false;
        let mut rounds = 0;
        loop {
            let candidate = Candidate::new(self.validator, view.plan.next.as_ref());
            let verdict = if self.passed == Some(&candidate.digest) { Ok(()) } else { self.run(candidate)? };
            let Err(output) = verdict else {
                return Ok(Decision { view, rejected, held_back, has_untried, failure: None });
            };
            rounds += 1;
            let mut changes = Changes::of(&view);
            let mut objects = changes.by_object();
            let mut can_blame = rounds <= MAX_ROUNDS && self.trial(&changes, &[]).await?.is_ok();
            if !can_blame
                && held_back.is_none()
                && let Some(next) = without_revocations(&view)
                && self.judge(view.snapshot.live.object())?.is_ok()
            {
                let what =
                    format!("a change that no single fragment causes, so that change waits{}", revocations(&view));
                held_back = Some(refusal_message(&view, &what, &output));
                view = self.cluster.plan(next).await;
                continue;
            }
            can_blame = can_blame || (rounds <= MAX_ROUNDS && self.accept_a_mend(&mut changes, &mut objects).await?);
            if !can_blame {
                let failure = Some(self.explain(&view, &output)?);
                return Ok(Decision { view, rejected, held_back, has_untried, failure });
            }
            let next = self.without_faults(&view, changes, objects, &mut rejected).await?;
            has_untried |= next.waiting().len() > view.plan.waiting.len();
            view = self.cluster.plan(next).await;
        }
    }

    /// The snapshot with the fragments at fault rejected. The data must pass with the changes that are accepted.
    async fn without_faults(
        &mut self,
        view: &View,
        mut changes: Changes<'_>,
        objects: Vec<Unit>,
        rejected: &mut Vec<Rejected>,
    ) -> Result<Snapshot, Stop> {
        // A namespace that has lately been at fault comes last, so that its next bad edits delay no other team.
        let (last, first) =
            objects.into_iter().partition(|object| self.lately_at_fault.contains(changes.namespace(object)));
        let trials = if C::IS_WATCHED && may_write_in_parts(view) { changes.trials_for_one_fault() } else { u32::MAX };
        let (mut failing_objects, untried) = self.bisect(&mut changes, [first, last], trials).await?;
        // A fragment that conflicts with what a failing one keeps has passed without being in the data.
        let so_far = self.cluster.plan(changes.snapshot_with(&[])).await;
        failing_objects.extend(changes.take_back_unmerged(&so_far.plan));

        let mut snapshot = view.snapshot.clone();
        leave_waiting(
            &mut snapshot,
            &untried.iter().flatten().map(|index| &changes.fragments[*index].object).collect(),
        );
        for object in failing_objects {
            // A change that came later in the search may be what this one needs.
            if self.try_to_accept(&mut changes, &object).await?.is_ok() {
                continue;
            }
            let each_alone = object.into_iter().map(|index| vec![index]).collect();
            for fragment in self.bisect(&mut changes, [each_alone, Vec::new()], u32::MAX).await?.0 {
                if let Err(output) = self.try_to_accept(&mut changes, &fragment).await? {
                    let found = self.reject(view, &changes.fragments[fragment[0]], &output);
                    snapshot.refused_fragments.push(found.fragment.clone());
                    rejected.push(found);
                }
            }
        }
        Ok(snapshot)
    }

    /// Looks for one object whose change makes the data pass, and accepts it.
    async fn accept_a_mend(&mut self, changes: &mut Changes<'_>, objects: &mut Vec<Unit>) -> Result<bool, Stop> {
        let mut latest_first: Vec<_> = (0..objects.len()).collect();
        latest_first.sort_by_key(|index| Reverse(changes.change_order(&objects[*index])));
        for index in latest_first.into_iter().take(MAX_MENDING_TRIALS) {
            if self.try_to_accept(changes, &objects[index]).await?.is_ok() {
                objects.remove(index);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Accepts the units that pass, those of the first group first. Returns the ones that fail, and the untried ones.
    async fn bisect(
        &mut self,
        changes: &mut Changes<'_>,
        groups: [Vec<Unit>; 2],
        max_trials: u32,
    ) -> Result<(Vec<Unit>, Vec<Unit>), Stop> {
        let border = groups[0].len();
        let mut units = groups.concat();
        let mut search =
            Bisection::new(vec![(0..border).collect(), (border..units.len()).collect()]).expecting_one_fault();
        for _ in 0..max_trials {
            let Some(applied) = search.next_trial() else { break };
            let applied: Vec<_> = applied.into_iter().flat_map(|unit| units[unit].iter().copied()).collect();
            search.record(self.trial(changes, &applied).await?);
        }
        let findings = search.finish();
        let failing = findings.at_fault.iter().map(|(unit, _)| std::mem::take(&mut units[*unit])).collect();
        let untried = findings.untried.iter().map(|unit| std::mem::take(&mut units[*unit])).collect();
        changes.accepted.extend(units.into_iter().flatten());
        Ok((failing, untried))
    }

    async fn try_to_accept(&mut self, changes: &mut Changes<'_>, unit: &[usize]) -> Result<Result<(), String>, Stop> {
        let verdict = self.trial(changes, unit).await?;
        if verdict.is_ok() {
            changes.accepted.extend(unit);
        }
        Ok(verdict)
    }

    /// Judges the data with the accepted changes and these.
    async fn trial(&mut self, changes: &Changes<'_>, applied: &[usize]) -> Result<Result<(), String>, Stop> {
        let trial = self.cluster.plan(changes.snapshot_with(applied)).await;
        self.judge(trial.plan.next.as_ref())
    }

    fn judge(&mut self, target: Option<&Object>) -> Result<Result<(), String>, Stop> {
        self.run(Candidate::new(self.validator, target))
    }

    fn run(&mut self, candidate: Candidate) -> Result<Result<(), String>, Stop> {
        let digest = &candidate.digest;
        let verdict = match self.used.get(digest).or(self.known.get(digest)) {
            Some(verdict) => verdict.clone(),
            None => match self.cluster.validate(&candidate) {
                RunState::Running => return Err(Stop::Running),
                RunState::NoVerdict(cause) => return Err(Stop::NoVerdict(cause)),
                RunState::Passed => Ok(()),
                RunState::Failed(output) => Err(output),
            },
        };
        self.used.insert(candidate.digest, verdict.clone());
        Ok(verdict)
    }

    fn reject(&self, view: &View, fragment: &RefusedFragment, output: &str) -> Rejected {
        let refusal = "with this change, the target's validator refuses the merged data";
        let (detail, owners_output) = if is_secret(view) {
            (format!("{refusal}; its output is withheld, because the content is secret"), None)
        } else if self.validator.share_output {
            (format!("{refusal}: {output}"), None)
        } else {
            (
                format!("{refusal}; the MergeTarget's owner can see what it printed"),
                Some(format!("{refusal}: {output}")),
            )
        };
        // The output is short and printable already, and may be longer than other details.
        let problem = Diagnostic { detail, ..Diagnostic::new(Reason::Validator, "") };
        Rejected { fragment: RefusedFragment { problem, ..fragment.clone() }, owners_output }
    }

    /// Says what fails, if no fragment is at fault. `output` is what the checker printed for the planned data.
    fn explain(&mut self, view: &View, output: &str) -> Result<Unblamed, Stop> {
        let live_output = match view.snapshot.live.object() {
            Some(live) => self.judge(Some(live))?.err(),
            None => None,
        };
        let what = if live_output.is_some() {
            "the target as it is now, so only a change that fixes it can be written".into()
        } else if view.plan.exists {
            format!("a change that no single fragment causes, so all changes wait{}", revocations(view))
        } else if view.plan.keys.values().any(|key| key.status.state == Some(KeyState::Held)) {
            "the target without the keys that are held, so it is not created".into()
        } else {
            "the target even without the fragments, so it is not created".into()
        };
        let message = refusal_message(view, &what, live_output.as_deref().unwrap_or(output));
        Ok(Unblamed { message, live_fails: live_output.is_some() })
    }
}

fn refusal_message(view: &View, what: &str, output: &str) -> String {
    if is_secret(view) {
        format!("The validator refuses {what}. Its output is withheld, because the content is secret.")
    } else {
        format!("The validator refuses {what}. Its output: {output}")
    }
}

fn is_secret(view: &View) -> bool {
    view.snapshot.merge_target.spec.target_kind == Kind::Secret && !view.snapshot.policy.shows_secrets
}
