//! No write moves an entry that stays, unless a fragment that has it asks for that.

use anyhow::{Result, ensure};

use crate::world::World;

/// `before` and `after` are the entries of one key.
pub fn check(world: &World, before: &[String], after: &[String]) -> Result<()> {
    let staying = common(before, after);
    if staying == common(after, before) {
        return Ok(());
    }
    let mut fixed = staying.clone();
    for fragment in &world.fragment_orders {
        if common(fragment, &staying) != common(&staying, fragment) {
            fixed.retain(|entry| !fragment.contains(entry));
        }
    }
    ensure!(fixed == common(after, &fixed), "an entry moves unasked: {before:?} becomes {after:?}");
    Ok(())
}

/// The entries that both have, in the order of the first.
pub fn common(ordered: &[String], other: &[String]) -> Vec<String> {
    ordered.iter().filter(|entry| other.contains(entry)).cloned().collect()
}
