//! Whether a target can be given up, once the write that releases it has been tried.

use super::View;
use crate::{
    api::Reason,
    plan::{Block, Plan},
    report::WriteFailure,
};

pub enum Release {
    /// Nothing of ours is left in the target.
    Done,
    /// Keep the target, for as long as it takes.
    Waits,
    /// Merged entries stay for this cause, which may pass. Try until the release timeout.
    Refused(String),
    /// Merged entries stay for this cause, and waiting would not help.
    Impossible(String),
}

impl Release {
    pub fn of(view: &View, write_failure: Option<&WriteFailure>) -> Self {
        let merge_target = &view.snapshot.merge_target;
        // If it is not deleted, then it names another target.
        let is_moved = !view.is_deleted();
        match (&view.plan.block, write_failure) {
            (_, Some(WriteFailure::Failed(_) | WriteFailure::Contested(_))) => Self::Waits,
            _ if is_moved && merge_target.spec.undecodable.is_some() => Self::Waits,
            (Some(Block::Suspended), _) if is_moved => Self::Waits,
            (Some(Block::Suspended), _) => Self::Impossible("the MergeTarget is suspended".to_owned()),
            (Some(Block::Conflict(_)), _) => Self::Done,
            (Some(Block::Held(problem)), _) => match problem.reason {
                // The new target is in the same unreachable cluster, so nothing is gained by giving up.
                Reason::Incomplete if is_moved && merge_target.is_remote() => Self::Waits,
                Reason::Incomplete | Reason::Forbidden => Self::Refused(problem.to_string()),
                _ => Self::Impossible(problem.to_string()),
            },
            (Some(block), _) => Self::Impossible(block.to_string()),
            (None, Some(WriteFailure::Refused(message))) => Self::Refused(message.clone()),
            // No validator is asked about a release.
            (None, _) => held_key(&view.plan).map_or(Self::Done, Self::Impossible),
        }
    }
}

/// Why a key could not be released, if one could not.
fn held_key(plan: &Plan) -> Option<String> {
    let mut problems = plan.problems().into_iter();
    let problem = problems.find(|problem| problem.source.is_none() && plan.keys.contains_key(&problem.key))?;
    Some(problem.to_string())
}
