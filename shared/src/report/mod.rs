//! The last stage of a reconcile: from a plan to the two statuses, and to the note on each source.

mod note;
mod source;
mod target;

use std::fmt::Display;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
pub use note::{Note, NoteItem};
pub use source::{source_problem, source_reason, source_status, unread_source_status};
pub use target::{WriteFailure, must_store_first, released_status, target_status, unplanned_status};

use crate::api::{
    condition::{self, READY, STALLED},
    shorten,
};

const TRUE: &str = "True";
const FALSE: &str = "False";
const UNKNOWN: &str = "Unknown";
const MAX_MESSAGE: usize = 2000;

/// The conditions of the next status.
struct Conditions<'a> {
    before: &'a [Condition],
    generation: Option<i64>,
    now: &'a Time,
    next: Vec<Condition>,
}

impl<'a> Conditions<'a> {
    fn new(before: &'a [Condition], generation: Option<i64>, now: &'a Time) -> Self {
        Self { before, generation, now, next: Vec::new() }
    }

    /// A condition keeps its time while its status stays, so that an unchanged status is not written again.
    fn add(&mut self, type_: &str, status: &str, reason: &str, message: impl Display) {
        let same = condition::find(self.before, type_).filter(|old| old.status == status);
        self.next.push(Condition {
            type_: type_.into(),
            status: status.into(),
            reason: reason.into(),
            message: shorten(&message.to_string(), MAX_MESSAGE),
            last_transition_time: same.map_or(self.now, |old| &old.last_transition_time).clone(),
            observed_generation: self.generation,
        });
    }

    fn add_ready(&mut self, ready: &Readiness) {
        self.add(READY, ready.status, ready.reason, &ready.message);
    }

    fn add_stalled(&mut self, ready: &Readiness) {
        if ready.is_stalled {
            self.add(STALLED, TRUE, ready.reason, &ready.message);
        }
    }

    /// The conditions as they were, except that `Ready` is false.
    fn with_not_ready(mut self, reason: &str, message: impl Display) -> Vec<Condition> {
        self.add(READY, FALSE, reason, message);
        self.next.extend(self.before.iter().filter(|old| old.type_ != READY).cloned());
        self.next
    }
}

/// What `Ready` says.
struct Readiness {
    status: &'static str,
    reason: &'static str,
    message: String,
    /// Whether a person must act before it can be true.
    is_stalled: bool,
}

impl Readiness {
    fn ready(reason: &'static str, message: String) -> Self {
        Self { status: TRUE, reason, message, is_stalled: false }
    }

    fn waiting(reason: &'static str, message: impl Display) -> Self {
        Self { status: FALSE, reason, message: message.to_string(), is_stalled: false }
    }

    fn stalled(reason: &'static str, message: impl Display) -> Self {
        Self { is_stalled: true, ..Self::waiting(reason, message) }
    }
}
