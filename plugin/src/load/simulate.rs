//! Runs the controller's own reconcile on [`Inputs`], in memory. That is how `render`, `diff` and `explain -f` preview.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{MergeTarget, Name},
    plan::Plan,
    reconcile::{self, Cluster, Failure, Memory, Next, Step, View},
    select::Snapshot,
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::Inputs;
use crate::output::finding;

/// Reconciles until nothing is left to write, and returns each MergeTarget's last plan.
pub fn reconcile_all(inputs: &mut Inputs, merge_targets: &[Name]) -> BTreeMap<Name, Plan> {
    let mut plans = BTreeMap::new();
    // A round moves a change at least one link down a chain. A release takes one more, and so does seeing the end.
    for _ in 0..merge_targets.len() + 3 {
        let mut has_changed = false;
        for name in merge_targets {
            let mut cluster = InMemoryCluster { inputs, name, has_written: false };
            // With no time limit, a reconcile never gives up on an input that the user may not read.
            let ending = reconcile::at_once(reconcile::reconcile(&mut cluster, &mut Memory::default(), Duration::MAX));
            has_changed |= cluster.has_written || ending.result == Ok(Next::After(Duration::ZERO));
            plans.extend(ending.plan.map(|plan| (name.clone(), plan)));
        }
        if !has_changed {
            break;
        }
    }
    plans
}

/// Stands in for the API server during one reconcile of the MergeTarget `name`.
struct InMemoryCluster<'a> {
    inputs: &'a mut Inputs,
    name: &'a Name,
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
        Ok(self.merge_target().map(|merge_target| self.inputs.snapshot_for_writing(&merge_target)))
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
