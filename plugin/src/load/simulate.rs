//! Runs the controller's own reconcile on [`Inputs`], in memory. That is how `render`, `diff` and `explain -f` preview.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{MergeTarget, Name, Reason, Validator, shorten},
    plan::Plan,
    reconcile::{self, Candidate, Cluster, Failure, Memory, Next, Periods, RunState, Step, View},
    report::WriteFailure,
    select::Snapshot,
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::{Checker, Inputs};
use crate::{
    error::{Error, Result},
    output::{Finding, finding},
};

/// With no time limit, a reconcile never gives up on an input that the user may not read.
const PERIODS: Periods = Periods { release_timeout: Duration::MAX, resync: Duration::MAX };

/// Reconciles until nothing is left to write, and returns each MergeTarget's last plan. It fails if `checker` gives no
/// verdict.
pub fn reconcile_all(inputs: &mut Inputs, merge_targets: &[Name], checker: &Checker) -> Result<BTreeMap<Name, Plan>> {
    let validators = local_validators(inputs, merge_targets, checker);
    let mut memories = BTreeMap::<_, Memory>::new();
    let mut plans = BTreeMap::new();
    // A round moves a change at least one link down a chain. A release takes one more, and so does seeing the end.
    for _ in 0..merge_targets.len() + 3 {
        let mut has_changed = false;
        for name in merge_targets {
            let validator = validators.get(name);
            let mut cluster = InMemoryCluster { inputs, name, checker, validator, has_written: false };
            let memory = memories.entry(name).or_default();
            let ending = reconcile::at_once(reconcile::reconcile(&mut cluster, memory, PERIODS));
            has_changed |= cluster.has_written || ending.result == Ok(Next::After(Duration::ZERO));
            plans.extend(ending.plan.map(|plan| (name.clone(), plan)));
            note_validator_failure(inputs, name, ending.write_failure)?;
        }
        if !has_changed {
            break;
        }
    }
    Ok(plans)
}

/// `--validate` is for those of the MergeTargets that have a validator, or for all if none has.
fn local_validators(inputs: &mut Inputs, names: &[Name], checker: &Checker) -> BTreeMap<Name, Validator> {
    let own = |name| inputs.catalog.merge_targets.get(name)?.spec.validator.clone();
    let mut chosen: Vec<_> = names.iter().map(|name| (name, own(name))).collect();
    if chosen.iter().any(|(_, own)| own.is_some()) {
        chosen.retain(|(_, own)| own.is_some());
    }
    let mut validators = BTreeMap::new();
    for (name, own) in chosen {
        if let Some(stand_in) = checker.stand_in(own.as_ref()) {
            validators.insert(name.clone(), stand_in);
        } else if let Some(Validator { image, command, .. }) = own {
            let command = shorten(&command.join(" "), 200);
            inputs.warn_once(format!(
                "this was not checked by the validator of {name}, which runs `{command}` in {image}; pass \
                 --validate 'COMMAND' to run a checker here"
            ));
        }
    }
    validators
}

fn note_validator_failure(inputs: &mut Inputs, name: &Name, failure: Option<WriteFailure>) -> Result<()> {
    inputs.validator_failures.remove(name);
    match failure {
        Some(WriteFailure::ValidatorUnavailable(cause)) => {
            let hint = "the command runs in a temporary folder, so name a script by its absolute path";
            return Err(Error::new(format!("--validate gives no verdict on {name}: {cause}"), hint));
        }
        Some(WriteFailure::ValidatorFailed(message)) => {
            let reason = Reason::Validator.to_string();
            let finding = Finding::new("MergeTarget", name, &reason, message, finding::VALIDATOR_REMEDY);
            inputs.validator_failures.insert(name.clone(), finding);
        }
        _ => {}
    }
    Ok(())
}

/// Stands in for the API server during one reconcile of the MergeTarget `name`.
struct InMemoryCluster<'a> {
    inputs: &'a mut Inputs,
    name: &'a Name,
    checker: &'a Checker,
    /// What takes the place of the MergeTarget's own validator.
    validator: Option<&'a Validator>,
    has_written: bool,
}

impl Cluster for InMemoryCluster<'_> {
    const IS_WATCHED: bool = false;

    fn now(&self) -> Time {
        Time(Timestamp::now())
    }

    fn merge_target(&mut self) -> Option<Arc<MergeTarget>> {
        let merge_target = self.inputs.catalog.merge_targets.get_mut(self.name)?;
        // The API server and the CRD would fill these in. They tell the reconcile that no status field is pruned.
        let stored = Arc::make_mut(merge_target);
        stored.metadata.generation.get_or_insert(1);
        stored.status.get_or_insert_default().observed_generation.get_or_insert(-1);
        Some(merge_target.clone())
    }

    async fn gather(&mut self) -> Result<Option<Snapshot>, Failure> {
        let Some(mut merge_target) = self.merge_target() else { return Ok(None) };
        Arc::make_mut(&mut merge_target).spec.validator = self.validator.cloned();
        let mut snapshot = self.inputs.snapshot_for_writing(&merge_target);
        if self.validator.is_some() {
            snapshot.refused_fragments.clear();
        }
        Ok(Some(snapshot))
    }

    fn validate(&mut self, candidate: &Candidate) -> RunState {
        self.checker.run(candidate)
    }

    async fn carry_out(&mut self, step: Step<'_>) -> Result<(), Failure> {
        match step {
            Step::Write(View { plan, snapshot }) => {
                self.has_written = true;
                self.inputs.warnings.extend(finding::write_warnings(self.name, plan));
                if let Some(id) = &plan.target {
                    self.inputs.set_target(&snapshot.merge_target, id, plan.next.clone());
                }
            }
            Step::StoreStatus(status) => {
                if let Some(stored) = self.inputs.catalog.merge_targets.get_mut(self.name) {
                    Arc::make_mut(stored).status = Some(status.clone());
                }
            }
            _ => {}
        }
        Ok(())
    }
}
