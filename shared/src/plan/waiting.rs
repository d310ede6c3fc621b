//! The verdicts on objects whose changes wait to be checked. They are planned as if a pin kept their entries.

use super::Plan;
use crate::{api::State, select::Snapshot};

const REMARK: &str = "this change is checked after earlier ones of its namespace; until then, its last entries stay";

impl Plan {
    pub(super) fn mark_waiting(&mut self, snapshot: &Snapshot) {
        self.waiting = snapshot.waiting();
        for verdict in &mut self.verdicts {
            if self.waiting.contains(&verdict.object) && !verdict.is_pinned {
                (verdict.state, verdict.problem, verdict.remark) = (State::Pending, None, Some(REMARK.into()));
                verdict.warnings.clear();
            }
        }
    }
}
