//! From a plan to what is told about it: both statuses, and the note on each selected object.

mod note;
mod source;
mod target;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
pub use note::{Note, Place};
pub use source::{SourceFault, source_fault, source_status, unread_source_status};
pub use target::{Setback, must_store_first, released_status, target_status, unplanned_status};

use crate::api::{condition, shorten};

/// A condition before it has a time.
struct Claim {
    type_: &'static str,
    /// None is `Unknown`.
    holds: Option<bool>,
    reason: &'static str,
    message: String,
}

fn claim(
    type_: &'static str,
    holds: impl Into<Option<bool>>,
    reason: &'static str,
    message: impl Into<String>,
) -> Claim {
    Claim { type_, holds: holds.into(), reason, message: message.into() }
}

/// A condition keeps its time while its status stays, so that an unchanged status is not written again.
fn conditions(claims: Vec<Claim>, before: &[Condition], generation: Option<i64>, now: &Time) -> Vec<Condition> {
    let condition = |claim: Claim| {
        let status = claim.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let same = condition::find(before, claim.type_).filter(|old| old.status == status);
        Condition {
            type_: claim.type_.into(),
            status: status.into(),
            reason: claim.reason.into(),
            message: shorten(&claim.message, 2000),
            last_transition_time: same.map_or(now, |old| &old.last_transition_time).clone(),
            observed_generation: generation,
        }
    };
    claims.into_iter().map(condition).collect()
}
