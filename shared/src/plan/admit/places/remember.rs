//! What the next record must remember of one list or map.

use foldhash::{HashMap, HashSet};

use super::{
    Container,
    arrange::{Place, Side},
    spots::{Kind, Spot, to_runs, weave},
    tree::Member,
};
use crate::{format::Digest, ledger::Run};

/// Past so many spots that were left, those of givers that still have entries are forgotten. Past twice as many, all are.
const MAX_GONE: usize = 200;

/// `written` is the order of a map's keys in the next text, which its format may not have let follow `places`.
pub fn remember(container: &Container, members: &[Member], places: &[Place], written: Option<&[Member]>) -> Vec<Run> {
    let mut ranks: Vec<_> = (0..members.len()).collect();
    ranks.sort_by_key(|member| places[*member]);
    let mut next = next_spots(&container.spots, members, places);
    if let Some(written) = written {
        let rank_of: HashMap<_, _> = members.iter().map(|member| member.id).zip(0_usize..).collect();
        ranks = written.iter().filter_map(|member| rank_of.get(&member.id).copied()).collect();
        next = weave(ranks.iter().map(|rank| Spot::of(&members[*rank])).collect(), &next);
    }

    let is_in_merge_order = ranks.iter().filter(|rank| members[**rank].holder.is_some()).is_sorted();
    let was_irregular = container.keeps_order || !is_one_run(&container.spots);
    if !is_in_merge_order || !is_one_run(&next) || (was_irregular && next.iter().any(|spot| spot.is_gone())) {
        next.retain(|spot| spot.kind != Kind::Merged);
        return to_runs(&next);
    }

    // Merge order says the rest, so it is enough to know where the run is.
    let has_entries = next.iter().any(|spot| spot.is_present());
    let is_run = |spot: &Spot| if has_entries { spot.is_present() } else { spot.kind != Kind::Base };
    let Some(last) = next.iter().rposition(is_run) else { return Vec::new() };
    let is_base = |spot: &Spot| spot.kind == Kind::Base;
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
    !from_first.skip_while(|spot| spot.kind != Kind::Base).any(|spot| spot.is_present())
}

/// The members in their places, and between them the spots that merged entries have left.
fn next_spots(spots: &[Spot], members: &[Member], places: &[Place]) -> Vec<Spot> {
    let kept: HashSet<_> = places.iter().filter(|place| place.side == Side::At).map(|place| place.spot).collect();
    let left = spots.iter().enumerate().filter(|(index, spot)| spot.kind != Kind::Base && !kept.contains(index));
    let mut left: Vec<(Place, Spot)> = left.map(|(index, spot)| (Place::at(index), *spot)).collect();

    let just_left: HashSet<_> = left.iter().filter(|(_, spot)| spot.is_present()).map(|(_, spot)| spot.id).collect();
    if !just_left.is_empty() {
        let contributors: HashSet<Digest> = members.iter().filter_map(|member| Some(member.holder?.object)).collect();
        let gone = left.len() - just_left.len();
        left.retain(|(_, spot)| match spot.kind {
            Kind::Gone(holder) => {
                let most = if contributors.contains(&holder.object) { MAX_GONE } else { 2 * MAX_GONE };
                gone <= most && !just_left.contains(&spot.id)
            }
            _ => true,
        });
    }
    for (_, spot) in &mut left {
        spot.kind = spot.holder().map_or(spot.kind, Kind::Gone);
    }

    let mut next = left;
    next.extend(places.iter().copied().zip(members.iter().map(Spot::of)));
    next.sort_by_key(|(place, _)| *place);
    next.into_iter().map(|(_, spot)| spot).collect()
}
