//! A first write that got no answer may still arrive, after its target has been given up.
//!
//! Any other late write fails, because the release has changed the resourceVersion.
//! But a target that has nothing of ours needs no release, and one that is deleted can be created again. So such a
//! target is given up only once no write can be on its way, and what has arrived by then is released.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::View;
use crate::{plan::Write, select::may_have_moved_unrecorded};

/// How long after its failure a write may still be stored. The API server cancels a request whose connection has
/// ended, and etcd gives up on one after about seven seconds.
const LONGEST_DELAY: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub struct LateWrite {
    /// Whether this process has planned the MergeTarget before.
    has_planned: bool,
    may_arrive_until: Option<Timestamp>,
}

impl LateWrite {
    /// At its first plan, this process must assume that the one before it ended in the middle of a first write.
    pub fn note_plan(&mut self, view: &View, now: Timestamp) {
        if view.plan.is_planned() && !self.has_planned {
            self.has_planned = true;
            let merge_target = &view.snapshot.merge_target;
            let may_write = view.plan.exists || merge_target.spec.create_target != Some(false);
            if merge_target.has_finalizer() && may_write {
                self.note_unanswered(view, now);
            }
            // The write that created the target may have been a second try, with the first still on its way.
            if is_marked_as_ours(view)
                && let Some(created) = created_by(view)
            {
                self.may_arrive_until = Some(created.min(now) + LONGEST_DELAY);
            }
        }
    }

    /// The plan's write may or may not have been stored.
    pub fn note_unanswered(&mut self, view: &View, now: Timestamp) {
        if !is_marked_as_ours(view) {
            self.may_arrive_until = Some(now + LONGEST_DELAY);
        }
    }

    /// Call this once the target has been given up.
    pub fn forget(&mut self) {
        self.may_arrive_until = None;
    }

    /// How long the plan must wait, if it would forget a target that a write may still reach.
    pub fn wait(&self, view: &View, now: Timestamp) -> Option<Duration> {
        let forgets_a_target = if view.plan.releasing {
            view.plan.write != Write::Update && view.plan.block.is_none()
        } else {
            // Without the status, a former target can only be found by its annotation.
            may_have_moved_unrecorded(&view.snapshot.merge_target) && !is_marked_as_ours(view)
        };
        let left = Duration::try_from(now.duration_until(self.may_arrive_until?)).ok()?;
        (forgets_a_target && !left.is_zero()).then_some(left.min(LONGEST_DELAY))
    }
}

fn is_marked_as_ours(view: &View) -> bool {
    view.snapshot.annotated_owner() == Some(view.snapshot.merge_target.name())
}

/// The latest time at which the target can have been created. The server rounds it down to a second.
fn created_by(view: &View) -> Option<Timestamp> {
    let created = view.snapshot.live.object()?.metadata.creation_timestamp.as_ref()?;
    Some(created.0 + Duration::from_secs(1))
}
