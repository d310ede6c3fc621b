//! No write moves an entry that stays, unless its own fragment or an `order` says so.

use anyhow::{Result, ensure};

use crate::world::{FragmentOrder, World};

/// `before` and `after` are the entries of one key.
pub fn check(world: &World, before: &[String], after: &[String]) -> Result<()> {
    let staying = common(before, after);
    if staying == common(after, before) {
        return Ok(());
    }
    let mut fixed = staying.clone();
    for FragmentOrder { entries, .. } in &world.orders {
        if common(entries, &staying) != common(&staying, entries) {
            fixed.retain(|entry| !entries.contains(entry));
        }
    }
    fixed.retain(|entry| !may_change_its_order(world, entry, before, after));
    ensure!(fixed == common(after, &fixed), "an entry moves unasked: {before:?} becomes {after:?}");
    Ok(())
}

/// An entry stands among those of the lowest order that gives it. So if several orders give it, it may move in the write
/// in which a fragment of the lowest comes or goes.
fn may_change_its_order(world: &World, entry: &String, before: &[String], after: &[String]) -> bool {
    let giving: Vec<_> = world.orders.iter().filter(|fragment| fragment.entries.contains(entry)).collect();
    let highest = giving.iter().map(|fragment| fragment.order).max();
    let lower = giving.iter().filter(|fragment| Some(fragment.order) < highest);
    lower.flat_map(|fragment| &fragment.entries).any(|other| before.contains(other) != after.contains(other))
}

/// The entries that both have, in the order of the first.
pub fn common(ordered: &[String], other: &[String]) -> Vec<String> {
    ordered.iter().filter(|entry| other.contains(entry)).cloned().collect()
}
