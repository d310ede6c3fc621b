//! Some MergeTargets with the inputs of their plans, and the verdicts that follow.

mod follow;
pub mod summary;

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::{
    api::{MergeTarget, Name, Reason},
    plan::{Plan, Write},
};

pub use self::{
    follow::Follower,
    summary::{Summary, Verdict},
};
use crate::{
    connect::Cluster,
    error::Result,
    load::{self, Unwatched, World},
};

pub struct Overview {
    pub chosen: Vec<Arc<MergeTarget>>,
    pub world: World,
    /// One for each that is chosen.
    pub rows: Vec<Summary>,
    /// One for each that is chosen and watched.
    pub plans: BTreeMap<Name, Plan>,
}

impl Overview {
    pub async fn load(cluster: &Cluster, chosen: Vec<Arc<MergeTarget>>) -> Result<Self> {
        let world = load::cluster::world(cluster, &chosen).await?;
        let (mut rows, mut plans) = (Vec::new(), BTreeMap::new());
        for merge_target in &chosen {
            let (name, mut row) = (merge_target.name(), Summary::of(merge_target));
            if world.is_watched(&name) {
                let plan = world.plan(merge_target);
                if load::is_complete(&plan) {
                    refresh(&mut row, &world, merge_target, &plan);
                }
                plans.insert(name, plan);
            } else if row.verdict != Verdict::Deleting {
                (row.verdict, row.ready) = (Verdict::Unwatched, false);
                row.message = format!("The controller does not watch namespace {}.", name.namespace);
            }
            rows.push(row);
        }
        Ok(Self { chosen, world, rows, plans })
    }

    /// Whether a plan lacked inputs that the user may not read.
    pub fn is_partial(&self) -> bool {
        !self.plans.values().all(load::is_complete)
    }

    /// Why a verdict may be older than it looks, or may not be about all that it seems to be.
    pub fn doubts(&self) -> Vec<String> {
        let partial = "you may not read all sources and targets, so a verdict may be older than a change to them";
        let undated = self.rows.iter().any(Summary::is_undated).then_some(summary::UNDATED);
        let ignored = self.plans.keys().flat_map(|name| self.world.unwatched_of(name)).map(Unwatched::message);
        self.is_partial().then_some(partial).into_iter().chain(undated).map(str::to_owned).chain(ignored).collect()
    }
}

/// Takes the problems and counts from the plan. An edit of a fragment changes no generation, so only the plan can
/// tell that a verdict is older than that edit.
fn refresh(summary: &mut Summary, world: &World, merge_target: &MergeTarget, plan: &Plan) {
    let findings = world.findings(&merge_target.name(), plan);
    let is_at_rest = summary.ready || summary.verdict == Verdict::Held;
    // The controller has limits of its own, such as its rights, that no plan here can find.
    let is_foreseeable = merge_target
        .status
        .iter()
        .flat_map(|it| &it.problems)
        .all(|it| !matches!(it.reason, Reason::Incomplete | Reason::Forbidden | Reason::Refused));
    if !is_foreseeable && summary.verdict != Verdict::Unseen {
        return;
    }
    let differs = plan.write != Write::Nothing || summary.problem_count.is_some_and(|count| count != findings.len());
    if is_at_rest && differs && !summary.is_undated() {
        summary.verdict = Verdict::Unseen;
        summary.ready = false;
        summary.message = "No controller has seen the latest change to its sources or its target yet.".into();
    }
    summary.sources = Some(plan.keys.values().filter_map(|key| key.status.sources).sum());
    summary.problem_count = Some(findings.len());
    summary.problems = findings;
}
