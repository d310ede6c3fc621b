//! The status has a copy of each key's base, as far as etcd has room for it.

use super::{KeyReport, Plan};
use crate::{
    api::MergeTargetSpec,
    json::stored_size,
    problem::{Fault, Reason},
};

/// etcd refuses an object over 1.5 MiB, and the metadata and the rest of the status need room too.
const ROOM: usize = 1250 << 10;

fn size(report: &KeyReport) -> usize {
    report.status.init.as_deref().map_or(0, stored_size)
}

impl Plan {
    pub(super) fn fit_bases(&mut self, spec: &MergeTargetSpec) {
        let total = |plan: &Self| plan.keys.values().map(size).sum::<usize>();
        if total(self) < ROOM / 8 {
            return;
        }
        // `kubectl apply` keeps a second copy of the spec.
        let room = ROOM.saturating_sub(2 * serde_json::to_string(spec).map_or(0, |spec| spec.len()));
        while total(self) > room && self.forgo_largest_base() {}
    }

    /// Leaves one base out of the status, with a warning. Returns false if there is none left.
    pub(crate) fn forgo_largest_base(&mut self) -> bool {
        let largest = self.keys.iter_mut().max_by_key(|(_, report)| size(report));
        let Some((key, report)) = largest.filter(|(_, report)| size(report) > 0) else { return false };
        report.status.init = None;
        let detail = "the base is not backed up, because the status has no room for it; merging goes on, but if the \
                      target is deleted, its base is not restored";
        self.warnings.push((key.clone(), Fault::new(Reason::TooLarge, detail)));
        true
    }
}
