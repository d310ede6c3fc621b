//! Plays the controller on a world, in memory, until it has nothing left to write.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{MergeTarget, Name},
    plan::Plan,
    reconcile::{self, Cluster, Failure, Memory, Next, Step, View},
    select::Snapshot,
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
                let mut play = Play { world: self, name, has_written: false };
                // What the user may not read is never given up on.
                let ending = reconcile::at_once(reconcile::reconcile(&mut play, &mut Memory::default(), Duration::MAX));
                moved |= play.has_written || ending.result == Ok(Next::After(Duration::ZERO));
                plans.extend(ending.plan.map(|plan| (name.clone(), plan)));
            }
            if !moved {
                break;
            }
        }
        plans
    }
}

struct Play<'a> {
    world: &'a mut World,
    name: &'a Name,
    has_written: bool,
}

impl Cluster for Play<'_> {
    const IS_WATCHED: bool = false;

    fn now(&self) -> Time {
        Time(Timestamp::now())
    }

    fn merge_target(&mut self) -> Option<Arc<MergeTarget>> {
        let merge_target = self.world.catalog.merge_targets.get_mut(self.name)?;
        // What the API server and the CRD would give it. By those a report knows that no status field will be pruned.
        let stored = Arc::make_mut(merge_target);
        stored.metadata.generation.get_or_insert(1);
        stored.status.get_or_insert_default().observed_generation.get_or_insert(-1);
        Some(merge_target.clone())
    }

    async fn gather(&mut self) -> Result<Option<Snapshot>, Failure> {
        Ok(self.merge_target().map(|merge_target| self.world.whole_snapshot(&merge_target)))
    }

    async fn carry_out(&mut self, step: Step<'_>) -> Result<(), Failure> {
        match step {
            Step::Write(View { plan, snapshot }) => {
                self.has_written = true;
                // The next plan will not say these again.
                let told_once = plan.keys.iter().filter_map(|(key, report)| Some((key, report.warning.as_ref()?)));
                let name = self.name;
                self.world.warnings.extend(told_once.map(|(key, it)| format!("MergeTarget {name}, key {key}: {it}")));
                plan.target.iter().for_each(|id| self.world.set_target(&snapshot.merge_target, id, plan.next.clone()));
            }
            Step::StoreStatus(status) => {
                let stored = self.world.catalog.merge_targets.get_mut(self.name);
                stored.into_iter().for_each(|stored| Arc::make_mut(stored).status = Some(status.clone()));
            }
            _ => {}
        }
        Ok(())
    }
}
