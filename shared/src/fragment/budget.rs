//! How much checking one namespace can ask of one plan, and which of its objects wait for a later one.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use super::{BATCH, is_raw};
use crate::select::{Body, Feed, Member};

/// In steps of a rule, each of which takes about a microsecond. The fragment that passes it is still finished.
const WORK_FOR_A_NAMESPACE: usize = 50_000;

/// The work that has been done for each namespace. It is counted and not timed, so that a run can be repeated.
#[derive(Clone)]
pub struct Budget {
    limit: usize,
    spent: HashMap<Arc<str>, usize>,
}

impl Budget {
    pub fn for_one_plan() -> Self {
        Self { limit: WORK_FOR_A_NAMESPACE, spent: HashMap::default() }
    }

    pub fn unlimited() -> Self {
        Self { limit: usize::MAX, spent: HashMap::default() }
    }

    pub(super) fn spend(&mut self, member: &Member, work: usize) {
        // What awaits a key is sifted anew for each plan, and would leave nothing for the namespace's other objects.
        if !member.awaits_a_key() {
            *self.spent.entry(member.id.name.namespace.clone()).or_default() += work;
        }
    }

    /// Whether nothing more is checked for this member. One that is barred has nothing to check.
    pub(super) fn is_spent_for(&self, member: &Member) -> bool {
        member.excluded.is_none() && self.spent.get(&member.id.name.namespace).is_some_and(|spent| *spent >= self.limit)
    }

    /// Makes the objects wait that are left unchecked or unread. Returns whether there were any.
    pub fn defer(&self, feeds: &mut [Feed]) -> bool {
        let mut members: Vec<_> = feeds.iter_mut().flat_map(|feed| &mut feed.members).collect();
        let is_left = |member: &Member| (is_raw(member) || member.wants_body()) && self.is_spent_for(member);
        let left: BTreeSet<_> =
            members.iter().filter(|member| is_left(member)).map(|member| member.id.clone()).collect();
        // An object waits as a whole, whichever MergeSources select it.
        members.retain(|member| member.excluded.is_none() && left.contains(&member.id));
        members.sort_by_key(|member| member.change_order());
        let mut bytes = 0;
        for member in members {
            if is_raw(member) {
                bytes += member.body.object().map_or(0, crate::api::Object::size);
            }
            // Only the next in line stay on the shelf. The others are read again when their turn comes.
            if member.wants_body() || (is_raw(member) && bytes > BATCH) {
                (member.cost, member.sifted) = (None, None);
            }
            member.body = Body::Waiting;
        }
        !left.is_empty()
    }
}
