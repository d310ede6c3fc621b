//! Plans as the controller makes them, with its cache, and what each allocates.

use std::sync::Arc;

use cmmc_shared::{
    api::{Name, Reason},
    fragment::{self, Budget, FragmentCache},
    plan::{Plan, plan},
    report::target_status,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use crate::world::{HOME, World, id};

pub const MIB: u64 = 1 << 20;

pub struct Meter {
    pub world: World,
    cache: FragmentCache,
    version: u32,
    /// The bytes that earlier plans have left allocated.
    held: u64,
}

pub struct Metered {
    pub plan: Plan,
    /// The estimate for its fragments.
    pub cost: u64,
    /// All bytes that were allocated for it, freed or not.
    pub allocated: u64,
    /// The most bytes that were allocated at once, with what earlier plans have left.
    pub peak: u64,
}

impl Meter {
    pub fn new(settings: &Value) -> Self {
        Self { world: World::new(settings), cache: FragmentCache::default(), version: 0, held: 0 }
    }

    pub fn put(&mut self, name: &str, key: &str, text: &str) {
        self.version += 1;
        self.world.put(name, key, text);
        self.world.object(name).metadata.resource_version = Some(self.version.to_string());
    }

    /// Plans with all changes, and writes.
    pub fn plan(&mut self) -> Metered {
        self.plan_within(Budget::unlimited())
    }

    pub fn plan_within(&mut self, mut budget: Budget) -> Metered {
        let (catalog, name) = (self.world.catalog(), Name::new(HOME, "t"));
        let merge_target = &catalog.merge_targets[&name];
        let mut snapshot = catalog.snapshot(merge_target);
        snapshot.live = self.world.read(&id("home/out"));
        snapshot.parse_cache = self.cache.parse_cache(name.clone());
        let mut planned = Plan::default();
        let counted = allocation_counter::measure(|| {
            self.cache.fill_all(Some(merge_target), &mut snapshot.feeds);
            snapshot.fill(|id| self.world.read(id));
            fragment::parse_within(Some(merge_target), &mut snapshot.feeds, &mut budget, &snapshot.parse_cache);
            budget.defer(&mut snapshot.feeds);
            self.cache.keep(Some(merge_target), &snapshot.feeds, &catalog);
            planned = plan(&snapshot);
        });
        let peak = self.held + counted.bytes_max;
        self.held = self.held.saturating_add_signed(counted.bytes_current);
        if let Some(next) = planned.next.clone() {
            self.world.objects.insert(id("home/out"), Arc::new(next));
        }
        planned.mark_written();
        let status = target_status(merge_target, &planned, None, &Time(snapshot.now));
        self.world.merge_targets["t"]["status"] = json!(status);
        Metered { plan: planned, cost: fragment::cost(&snapshot.feeds) as u64, allocated: counted.bytes_total, peak }
    }
}

impl Metered {
    pub fn reasons(&self) -> Vec<Reason> {
        self.plan.problems().iter().map(|problem| problem.reason).collect()
    }
}
