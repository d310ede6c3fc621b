//! What the next record must remember of one list or map.

use foldhash::{HashMap, HashSet};

use super::{
    KnownOrder,
    arrange::{Position, Side},
    outline::Element,
    spots::{Spot, SpotKind, restore_missing, to_runs},
};
use crate::{format::Digest, ledger::Run};

/// How many vacated spots are remembered. Beyond that, those of contributors that still have entries are forgotten.
/// Beyond twice as many, all are.
const MAX_GONE: usize = 200;

/// `written` is the order of a map's keys in the next text, which its format may not have let follow `positions`.
pub fn remember(
    container: &KnownOrder,
    elements: &[Element],
    positions: &[Position],
    written: Option<&[Element]>,
) -> Vec<Run> {
    let mut ranks: Vec<_> = (0..elements.len()).collect();
    ranks.sort_by_key(|element| positions[*element]);
    let mut next = next_spots(&container.spots, elements, positions);
    if let Some(written) = written {
        let rank_of: HashMap<_, _> = elements.iter().map(|element| element.id).zip(0_usize..).collect();
        ranks = written.iter().filter_map(|element| rank_of.get(&element.id).copied()).collect();
        next = restore_missing(ranks.iter().map(|rank| Spot::of(&elements[*rank])).collect(), &next);
    }

    // An irregular order has to be remembered spot by spot.
    let is_in_merge_order = ranks.iter().filter(|rank| elements[**rank].holder.is_some()).is_sorted();
    let was_irregular = container.keeps_order || !is_one_run(&container.spots);
    if !is_in_merge_order || !is_one_run(&next) || (was_irregular && next.iter().any(|spot| spot.is_gone())) {
        next.retain(|spot| spot.kind != SpotKind::Merged);
        return to_runs(&next);
    }

    // Merge order says the rest, so it is enough to know where the run is.
    let has_entries = next.iter().any(|spot| spot.is_present());
    let is_run = |spot: &Spot| if has_entries { spot.is_present() } else { spot.kind != SpotKind::Base };
    let Some(last) = next.iter().rposition(is_run) else { return Vec::new() };
    let is_base = |spot: &Spot| spot.kind == SpotKind::Base;
    let before = next[..last].iter().copied().rfind(is_base);
    let after = next[last..].iter().copied().find(is_base);
    if after.is_none() && (has_entries || before.is_none()) {
        return Vec::new();
    }
    to_runs(&before.into_iter().chain([Spot::MERGED]).chain(after).collect::<Vec<_>>())
}

/// Whether nothing of the base stands between two merged entries.
fn is_one_run(spots: &[Spot]) -> bool {
    let from_first = spots.iter().skip_while(|spot| !spot.is_present());
    !from_first.skip_while(|spot| spot.kind != SpotKind::Base).any(|spot| spot.is_present())
}

/// The elements in their positions, and between them the spots that merged entries have left.
fn next_spots(spots: &[Spot], elements: &[Element], positions: &[Position]) -> Vec<Spot> {
    let kept: HashSet<_> =
        positions.iter().filter(|position| position.side == Side::At).map(|position| position.spot).collect();
    let left = spots.iter().enumerate().filter(|(index, spot)| spot.kind != SpotKind::Base && !kept.contains(index));
    let mut left: Vec<(Position, Spot)> = left.map(|(index, spot)| (Position::at(index), *spot)).collect();

    let just_left: HashSet<_> = left.iter().filter(|(_, spot)| spot.is_present()).map(|(_, spot)| spot.id).collect();
    if !just_left.is_empty() {
        let contributors: HashSet<Digest> =
            elements.iter().filter_map(|element| Some(element.holder?.object)).collect();
        let gone = left.len() - just_left.len();
        left.retain(|(_, spot)| match spot.kind {
            SpotKind::Gone(holder) => {
                let most = if contributors.contains(&holder.object) { MAX_GONE } else { 2 * MAX_GONE };
                gone <= most && !just_left.contains(&spot.id)
            }
            _ => true,
        });
    }
    for (_, spot) in &mut left {
        spot.kind = spot.holder().map_or(spot.kind, SpotKind::Gone);
    }

    let mut next = left;
    next.extend(positions.iter().copied().zip(elements.iter().map(Spot::of)));
    next.sort_by_key(|(position, _)| *position);
    next.into_iter().map(|(_, spot)| spot).collect()
}
