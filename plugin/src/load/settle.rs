//! Plays the controller on a world, in memory, until it has nothing left to write.

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::{
    api::MergeTarget,
    name::Name,
    plan::{Plan, Write},
    report,
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::World;

impl World {
    /// Returns each MergeTarget's last plan. A blocked one has left its target as it was.
    pub fn settle(&mut self, merge_targets: &[Name]) -> BTreeMap<Name, Plan> {
        let mut plans = BTreeMap::new();
        // A round moves a change at least one link down a chain. A release takes one more, and so does seeing the end.
        for _ in 0..merge_targets.len() + 3 {
            let mut moved = false;
            for name in merge_targets {
                let Some(merge_target) = self.catalog.merge_targets.get(name).cloned() else { continue };
                let mut plan = self.plan(&merge_target);
                moved |= self.carry_out(&merge_target, &mut plan);
                plans.insert(name.clone(), plan);
            }
            if !moved {
                break;
            }
        }
        plans
    }

    /// Writes the target and the status, and says whether another plan could now differ.
    fn carry_out(&mut self, merge_target: &MergeTarget, plan: &mut Plan) -> bool {
        let writes = plan.block.is_none() && plan.write != Write::Nothing;
        if let Some(target) = plan.target.clone().filter(|_| writes) {
            match plan.next.clone() {
                Some(next) => self.insert(next),
                None => self.remove(&target),
            }
            plan.mark_written();
        }
        let mut next = merge_target.clone();
        // The CRD's default, by which a report knows that no status field will be pruned.
        next.status.get_or_insert_default().observed_generation.get_or_insert(-1);
        let moves_on = plan.releasing && plan.block.is_none() && next.metadata.deletion_timestamp.is_none();
        next.status = Some(if moves_on {
            report::released_status(&next)
        } else {
            report::target_status(&next, plan, None, &Time(Timestamp::UNIX_EPOCH))
        });
        self.catalog.merge_targets.insert(next.name(), Arc::new(next));
        writes || moves_on
    }
}
