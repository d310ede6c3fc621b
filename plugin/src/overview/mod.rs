//! Some MergeTargets with their plans, and the verdict on each. `status` and `check` report from this.

pub mod appliers;
mod follow;
pub mod summary;

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::{
    api::{MergeTarget, Name},
    plan::Plan,
};

pub use self::{
    follow::Follower,
    summary::{Summary, TargetVerdict},
};
use crate::{
    connect::Cluster,
    error::Result,
    load::{self, Inputs, Unwatched},
};

pub struct Overview {
    pub chosen: Vec<Arc<MergeTarget>>,
    pub inputs: Inputs,
    /// One for each MergeTarget that is chosen.
    pub rows: Vec<Summary>,
    /// One for each that is chosen and watched.
    pub plans: BTreeMap<Name, Plan>,
}

impl Overview {
    pub async fn load(cluster: &Cluster, chosen: Vec<Arc<MergeTarget>>) -> Result<Self> {
        let inputs = load::cluster::inputs(cluster, &chosen).await?;
        let mut rows = Vec::new();
        let mut plans = BTreeMap::new();
        for merge_target in &chosen {
            let name = merge_target.name();
            let mut row = Summary::of(merge_target);
            if inputs.is_watched(&name) {
                let plan = inputs.plan(merge_target);
                if load::is_complete(&plan) {
                    row.refresh(merge_target, &plan, inputs.findings(&name, &plan));
                }
                plans.insert(name, plan);
            } else if row.verdict != TargetVerdict::Deleting {
                let message = format!("The controller does not watch namespace {}.", name.namespace);
                row.set_not_ready(TargetVerdict::Unwatched, message);
            }
            rows.push(row);
        }
        Ok(Self { chosen, inputs, rows, plans })
    }

    /// None if the MergeTarget is not watched, or if the user may not read all of its inputs.
    pub fn complete_plan(&self, merge_target: &Name) -> Option<&Plan> {
        self.plans.get(merge_target).filter(|plan| load::is_complete(plan))
    }

    /// Whether a plan lacked inputs that the user may not read.
    pub fn is_partial(&self) -> bool {
        !self.plans.values().all(load::is_complete)
    }

    /// Why a verdict may be out of date, or may leave something out.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        if self.is_partial() {
            caveats.push(
                "you may not read all sources and targets, so a verdict may be older than a change to them".into(),
            );
        }
        if self.rows.iter().any(Summary::is_undated) {
            caveats.push(summary::UNDATED.into());
        }
        caveats.extend(self.plans.keys().flat_map(|name| self.inputs.unwatched_of(name)).map(Unwatched::message));
        caveats
    }
}
