//! No write moves an entry that stays, unless its own fragment or an `order` says so.

use std::collections::BTreeSet;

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
    fixed.retain(|entry| !has_several_orders(world, entry));
    ensure!(fixed == common(after, &fixed), "an entry moves unasked: {before:?} becomes {after:?}");
    Ok(())
}

/// Such an entry stands among those of the lowest order that gives it.
fn has_several_orders(world: &World, entry: &String) -> bool {
    let giving = world.orders.iter().filter(|fragment| fragment.entries.contains(entry));
    giving.map(|fragment| fragment.order).collect::<BTreeSet<_>>().len() > 1
}

/// The entries that both have, in the order of the first.
pub fn common(ordered: &[String], other: &[String]) -> Vec<String> {
    ordered.iter().filter(|entry| other.contains(entry)).cloned().collect()
}
