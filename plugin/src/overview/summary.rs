//! The verdict on a MergeTarget, from its stored status and a fresh plan. A verdict about an earlier generation is
//! never shown.

use cmmc_shared::{
    api::{Kind, MergeTarget, Reason, condition},
    plan::{Plan, Write},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Serialize;

use crate::{
    load::resources::current_ready,
    output::{Finding, Tone},
};

pub const UNDATED: &str = "the Go controller does not record which generation it saw, so its verdict may be old";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum TargetVerdict {
    Ready,
    Degraded,
    Pinned,
    Held,
    Failed,
    Waiting,
    Suspended,
    Unseen,
    /// It is in a namespace that the controller does not watch.
    Unwatched,
    Deleting,
    /// Only a watch sees this.
    Deleted,
}

impl TargetVerdict {
    pub fn tone(self) -> Tone {
        match self {
            Self::Ready => Tone::Good,
            Self::Held | Self::Failed => Tone::Bad,
            _ => Tone::Warn,
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    pub target: String,
    pub target_kind: Kind,
    /// Whether the target is in another cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub remote: bool,
    /// Whether the `Ready` condition is true, and is not known to be old.
    pub ready: bool,
    pub verdict: TargetVerdict,
    pub reason: Option<String>,
    pub message: String,
    pub generation: Option<i64>,
    pub observed_generation: Option<i64>,
    /// How many fragments are in the keys. Like the count of problems, None if it is not known.
    pub sources: Option<u32>,
    pub problem_count: Option<usize>,
    pub problems: Vec<Finding>,
    pub created: Option<Time>,
}

impl Summary {
    pub fn of(merge_target: &MergeTarget) -> Self {
        let name = merge_target.name();
        let meta = &merge_target.metadata;
        let status = merge_target.status.clone().unwrap_or_default();
        let ready = current_ready(meta, &status.conditions);
        let (verdict, message) = judge(merge_target, ready, &status.conditions);
        // The Go controller counts nothing, and its CRDs drop our counts.
        let counted = (ready.is_some() && status.observed_generation == meta.generation).then_some(&status);
        let problems = counted.iter().flat_map(|status| &status.problems);
        let target = merge_target.target().ok();
        Self {
            namespace: name.namespace.to_string(),
            name: name.name.to_string(),
            target: target.as_ref().map_or_else(|| merge_target.spec.target.clone(), |id| id.name.to_string()),
            target_kind: target.map(|id| id.kind).unwrap_or_default(),
            remote: merge_target.is_remote(),
            ready: verdict != TargetVerdict::Deleting && ready.is_some_and(|ready| ready.status == "True"),
            verdict,
            reason: ready.map(|ready| ready.reason.clone()),
            message,
            generation: meta.generation,
            observed_generation: condition::find(&status.conditions, condition::READY)
                .and_then(|ready| ready.observed_generation),
            sources: counted
                .map(|status| status.data.values().filter_map(|key| key.sources).fold(0, u32::saturating_add)),
            problem_count: counted.map(|status| status.problem_count as usize),
            problems: problems.map(|problem| Finding::of_stored(&name, problem)).collect(),
            created: meta.creation_timestamp.clone(),
        }
    }

    /// Takes the problems and counts from a complete plan. An edit of a fragment changes no generation, so only the
    /// plan can tell that the stored verdict is older than that edit.
    pub(super) fn refresh(&mut self, merge_target: &MergeTarget, plan: &Plan, findings: Vec<Finding>) {
        // Only the controller meets these problems, such as a lack of rights, so its verdict stands.
        let mut stored = merge_target.status.iter().flat_map(|status| &status.problems);
        if stored.any(|problem| matches!(problem.reason, Reason::Incomplete | Reason::Forbidden | Reason::Refused))
            && self.verdict != TargetVerdict::Unseen
        {
            return;
        }
        let claims_to_be_done = self.ready || self.verdict == TargetVerdict::Held;
        let differs = plan.write != Write::Nothing || self.problem_count.is_some_and(|count| count != findings.len());
        if claims_to_be_done && differs && !self.is_undated() {
            let message = "No controller has seen the latest change to its sources or its target yet.";
            self.set_not_ready(TargetVerdict::Unseen, message.into());
        }
        self.sources = Some(plan.keys.values().filter_map(|key| key.status.sources).sum());
        self.problem_count = Some(findings.len());
        self.problems = findings;
    }

    pub(super) fn set_not_ready(&mut self, verdict: TargetVerdict, message: String) {
        self.ready = false;
        self.verdict = verdict;
        self.message = message;
    }

    /// Whether it is ready, by a verdict that is known to be current.
    pub fn is_surely_ready(&self) -> bool {
        self.ready && !self.is_undated()
    }

    /// Whether the verdict comes from a controller that does not say what it saw.
    pub fn is_undated(&self) -> bool {
        self.reason.is_some() && self.observed_generation.is_none()
    }
}

fn judge(merge_target: &MergeTarget, ready: Option<&Condition>, conditions: &[Condition]) -> (TargetVerdict, String) {
    if merge_target.metadata.deletion_timestamp.is_some() {
        return (TargetVerdict::Deleting, "It is deleted, and waits for the controller to release its target.".into());
    }
    let Some(ready) = ready else {
        let what = if conditions.is_empty() { "it" } else { "its latest change" };
        return (TargetVerdict::Unseen, format!("No controller has seen {what} yet."));
    };
    let is_invalid = condition::find(conditions, condition::VALIDATION).is_some_and(|valid| valid.status == "False");
    let verdict = match (ready.status.as_str(), ready.reason.as_str()) {
        (_, "partialUpdate") => TargetVerdict::Held,
        (_, "suspended") => TargetVerdict::Suspended,
        (_, "targetMissing") | ("Unknown", _) => TargetVerdict::Waiting,
        ("True", _) if merge_target.spec.suspend => TargetVerdict::Suspended,
        ("True", _) if is_invalid => TargetVerdict::Degraded,
        ("True", _) if !merge_target.spec.pins.is_empty() => TargetVerdict::Pinned,
        ("True", _) => TargetVerdict::Ready,
        _ => TargetVerdict::Failed,
    };
    let message = match verdict {
        TargetVerdict::Degraded => "The target is up to date, apart from what is rejected.".into(),
        TargetVerdict::Pinned => "The target is up to date, apart from what is pinned.".into(),
        _ => ready.message.clone(),
    };
    (verdict, message)
}
