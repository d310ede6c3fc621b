//! The estimate of memory by which a fragment, a key and a whole plan are limited.

use super::Format;
use crate::format::Footprint;

/// For all fragments of one plan, and for the entries of one key. A full target needs about half of it.
pub const MAX_PLAN_COST: usize = 16 << 20;
/// For one fragment.
pub const MAX_FRAGMENT_COST: usize = MAX_PLAN_COST / 2;

impl Format {
    /// What entries count towards these limits. A schema or a rule copies the path of each node that it tells of.
    pub fn cost(&self, footprint: Footprint, is_checked: bool) -> usize {
        // TOML's parser makes a tree of its own first, with larger nodes than ours.
        let parser = if matches!(self, Self::Toml(_)) { footprint.structure / 2 } else { 0 };
        footprint.structure + parser + footprint.text + if is_checked { footprint.paths } else { 0 }
    }
}
