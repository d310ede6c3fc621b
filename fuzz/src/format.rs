//! Merges a text under one strategy: as a fragment, and as a live value.

use cmmc_shared::{
    api::{Kind, Reason},
    plan::Plan,
};
use serde_json::json;

use crate::world::{HOME, World, every_key, object};

pub struct Format {
    pub strategy: &'static str,
    /// The length of the input picks one of these, or none.
    pub dialects: &'static [&'static str],
    /// Another team's fragment.
    pub other: &'static str,
}

impl Format {
    pub fn merge(&self, bytes: &[u8]) {
        let Ok(text) = str::from_utf8(bytes) else { return };
        let mut settings = json!({"strategy": self.strategy});
        if let Some(dialect) = self.dialects.get(text.len() % (self.dialects.len() + 1)) {
            settings["dialect"] = json!(dialect);
        }
        let empty = World::new(&json!({"target": "out", "data": {"k": settings}}), &every_key());
        for (live, fragment) in [("", text), (text, "")] {
            let mut world = empty.clone();
            world.put(object(Kind::ConfigMap, HOME, "out", &[("k", live)]));
            world.put(object(Kind::ConfigMap, "a", "part", &[("k", fragment)]));
            world.put(object(Kind::ConfigMap, "b", "part", &[("k", self.other)]));
            let first = world.reconcile();
            self.check_faults(&first);
            let data = [first, world.reconcile()].map(|plan| plan.next.map(|next| next.data));
            assert_eq!(data[0], data[1], "{settings}: a second plan changes the data");
        }
    }

    /// Only a live value that does not parse may hold the key, and any text is a file of keys on lines.
    /// The other team can lose a conflict, and nothing else.
    fn check_faults(&self, plan: &Plan) {
        let may_be_unreadable = !["Ini", "Env", "Properties"].contains(&self.strategy);
        let other = plan.verdicts.iter().find(|verdict| &*verdict.object.name.namespace == "b");
        let problem = other.and_then(|verdict| verdict.problem.as_ref());
        assert!(
            problem.is_none_or(|problem| problem.reason == Reason::Conflict),
            "the other team is rejected: {problem:?}"
        );
        for problem in &plan.problems {
            assert!(may_be_unreadable && problem.detail.starts_with("in the target's own value"), "{problem:?}");
        }
    }
}
