//! `override`: at its paths, an entry competes only with those of its own order, and the highest order is written.
//!
//! An overridden entry is in no value, and the ledger has only its slot. When the override goes, the entry comes back
//! from its fragment.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::contributor::Placed;
use crate::{
    api::PathSettings,
    format::{Body, Digest, Entry, Role, document::pointer_steps},
    ledger::Salt,
};

/// Says which entries of a key can override and be overridden.
#[derive(Default)]
pub struct Layers {
    paths: Vec<Vec<String>>,
    /// The slots of the base and of `footer`, which nothing overrides.
    fixed: HashSet<Digest>,
}

impl Layers {
    /// `init` has no `order`, and is below every fragment.
    pub const OF_INIT: Option<i32> = None;

    pub fn new<'e>(paths: &[PathSettings], fixed: impl Iterator<Item = &'e Entry>) -> Self {
        let overriding = paths.iter().filter(|settings| settings.r#override);
        let paths: Vec<_> = overriding.map(|settings| pointer_steps(&settings.path)).collect();
        let fixed = if paths.is_empty() { HashSet::default() } else { fixed.map(|entry| entry.slot).collect() };
        Self { paths, fixed }
    }

    /// Whether this entry can override and be overridden.
    pub fn cover(&self, entry: &Entry) -> bool {
        let Body::Leaf { path, role, node } = &entry.body else { return false };
        let is_below = |pattern: &Vec<String>| {
            let steps = path.steps().collect::<Vec<_>>();
            steps.len() >= pattern.len()
                && pattern.iter().zip(steps.iter().rev()).all(|(key, step)| key == "*" || **key == *step.key.text)
        };
        self.paths.iter().any(is_below)
            && (matches!(role, Role::Value | Role::Item { has_identity: true })
                || (entry.is_vacancy() && node.is_null()))
            && !self.fixed.contains(&entry.slot)
    }

    /// The entries, each in its layer. `order` is that of their MergeSource.
    pub fn apply(&self, entries: Arc<[Entry]>, order: Option<i32>) -> Arc<[Entry]> {
        if self.paths.is_empty() {
            return entries;
        }
        let layer = order.map_or(i32::MIN, |order| order.max(i32::MIN + 1));
        entries.iter().map(|entry| Entry { layer: self.cover(entry).then_some(layer), ..entry.clone() }).collect()
    }
}

/// The entry of the highest layer in each slot.
pub struct Winners<'e>(HashMap<Digest, Placed<'e>>);

impl<'e> Winners<'e> {
    pub fn among(entries: impl Iterator<Item = Placed<'e>>) -> Self {
        let mut winners = HashMap::<_, (&Entry, _)>::default();
        for (entry, contributor) in entries.filter(|(entry, _)| entry.layer.is_some()) {
            let best = winners.entry(entry.slot).or_insert((entry, contributor));
            if best.0.layer < entry.layer {
                *best = (entry, contributor);
            }
        }
        Self(winners)
    }

    /// What is written in the place of `entry`, if it is overridden.
    pub fn over(&self, entry: &Entry) -> Option<Placed<'e>> {
        let layer = entry.layer?;
        self.0.get(&entry.slot).copied().filter(|(best, _)| best.digest != entry.digest && best.layer > Some(layer))
    }

    /// The slots in which `entries` are overridden, as the ledger has them.
    pub fn slots_over(&self, entries: &[Entry], salt: Salt) -> impl Iterator<Item = Digest> {
        entries.iter().filter(|entry| self.over(entry).is_some()).map(move |entry| salt.on(entry.slot))
    }

    /// Those of `entries` that are not overridden.
    pub fn visible(&self, entries: &Arc<[Entry]>) -> Arc<[Entry]> {
        if entries.iter().all(|entry| self.over(entry).is_none()) {
            return entries.clone();
        }
        entries.iter().filter(|entry| self.over(entry).is_none()).cloned().collect()
    }
}
