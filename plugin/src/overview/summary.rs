//! The verdict on a MergeTarget, from its stored status. One about an earlier generation is never shown.

use std::fmt;

use cmmc_shared::api::{Kind, MergeTarget, condition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Serialize;

use crate::{
    load::current_ready,
    output::{Finding, Tone},
};

pub const UNDATED: &str = "the Go controller does not record which generation it saw, so its verdict may be old";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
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

impl Verdict {
    pub fn tone(self) -> Tone {
        match self {
            Self::Ready => Tone::Good,
            Self::Held | Self::Failed => Tone::Bad,
            _ => Tone::Warn,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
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
    pub verdict: Verdict,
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
        let (name, meta) = (merge_target.name(), &merge_target.metadata);
        let status = merge_target.status.clone().unwrap_or_default();
        let ready = current_ready(meta, &status.conditions);
        let (verdict, message) = judge(merge_target, ready, &status.conditions);
        // The Go controller counts nothing, and its CRDs drop our counts.
        let counted = ready.and(Some(&status)).filter(|status| status.observed_generation == meta.generation);
        let problems = counted.iter().flat_map(|status| &status.problems);
        let target = merge_target.target().ok();
        Self {
            namespace: name.namespace.to_string(),
            name: name.name.to_string(),
            target: target.as_ref().map_or_else(|| merge_target.spec.target.clone(), |id| id.name.to_string()),
            target_kind: target.map(|id| id.kind).unwrap_or_default(),
            remote: merge_target.is_remote(),
            ready: verdict != Verdict::Deleting && ready.is_some_and(|ready| ready.status == "True"),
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

    /// Whether it is ready, by a verdict that is known to be current.
    pub fn is_surely_ready(&self) -> bool {
        self.ready && !self.is_undated()
    }

    /// Whether the verdict comes from a controller that does not say what it saw.
    pub fn is_undated(&self) -> bool {
        self.reason.is_some() && self.observed_generation.is_none()
    }
}

fn judge(merge_target: &MergeTarget, ready: Option<&Condition>, conditions: &[Condition]) -> (Verdict, String) {
    if merge_target.metadata.deletion_timestamp.is_some() {
        return (Verdict::Deleting, "It is deleted, and waits for the controller to release its target.".into());
    }
    let Some(ready) = ready else {
        let what = if conditions.is_empty() { "it" } else { "its latest change" };
        return (Verdict::Unseen, format!("No controller has seen {what} yet."));
    };
    let is_invalid = condition::find(conditions, condition::VALIDATION).is_some_and(|it| it.status == "False");
    let verdict = match (ready.status.as_str(), ready.reason.as_str()) {
        (_, "partialUpdate") => Verdict::Held,
        (_, "suspended") => Verdict::Suspended,
        (_, "targetMissing") | ("Unknown", _) => Verdict::Waiting,
        ("True", _) if merge_target.spec.suspend => Verdict::Suspended,
        ("True", _) if is_invalid => Verdict::Degraded,
        ("True", _) if !merge_target.spec.pins.is_empty() => Verdict::Pinned,
        ("True", _) => Verdict::Ready,
        _ => Verdict::Failed,
    };
    let message = match verdict {
        Verdict::Degraded => "The target is up to date, apart from what is rejected.".into(),
        Verdict::Pinned => "The target is up to date, apart from what is pinned.".into(),
        _ => ready.message.clone(),
    };
    (verdict, message)
}
