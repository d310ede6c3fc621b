//! The spots of one list or map: what it has now, with what it used to have in between.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::tree::Member;
use crate::{
    format::Digest,
    ledger::{Holder, Run},
};

#[derive(Clone, Copy, PartialEq)]
pub struct Spot {
    pub id: Digest,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Base,
    /// A merged entry that is there, or should be.
    Present(Holder),
    /// One that an earlier write took out.
    Gone(Holder),
    /// Where the merged entries are, or the last one was.
    Merged,
}

impl Spot {
    pub const MERGED: Self = Self { id: Digest([0; 8]), kind: Kind::Merged };

    pub fn of(member: &Member) -> Self {
        Self { id: member.id, kind: member.holder.map_or(Kind::Base, Kind::Present) }
    }

    pub fn holder(self) -> Option<Holder> {
        if let Kind::Present(holder) | Kind::Gone(holder) = self.kind { Some(holder) } else { None }
    }

    pub fn is_present(self) -> bool {
        matches!(self.kind, Kind::Present(_))
    }

    pub fn is_gone(self) -> bool {
        matches!(self.kind, Kind::Gone(_))
    }

    /// Whether a member stands in it.
    pub fn is_filled(self) -> bool {
        matches!(self.kind, Kind::Base | Kind::Present(_))
    }
}

pub fn from_runs(runs: &[Run]) -> Vec<Spot> {
    let mut spots = Vec::new();
    for run in runs {
        match run {
            Run::Base(id) => spots.push(Spot { id: *id, kind: Kind::Base }),
            Run::Merged => spots.push(Spot::MERGED),
            Run::Present(holder, ids) => spots.extend(ids.iter().map(|&id| Spot { id, kind: Kind::Present(*holder) })),
            Run::Gone(holder, ids) => spots.extend(ids.iter().map(|&id| Spot { id, kind: Kind::Gone(*holder) })),
        }
    }
    spots
}

/// Of the base, only the neighbours of the other spots are kept.
pub fn to_runs(spots: &[Spot]) -> Vec<Run> {
    let (mut runs, mut groups) = (Vec::new(), spots.chunk_by(|a, b| a.kind == b.kind).peekable());
    while let Some(group) = groups.next() {
        let ids = || group.iter().map(|spot| spot.id).collect();
        match group[0].kind {
            Kind::Present(holder) => runs.push(Run::Present(holder, ids())),
            Kind::Gone(holder) => runs.push(Run::Gone(holder, ids())),
            Kind::Merged => runs.push(Run::Merged),
            Kind::Base => {
                let (first, last) = (Run::Base(group[0].id), Run::Base(group[group.len() - 1].id));
                if !runs.is_empty() {
                    runs.push(first);
                }
                if groups.peek().is_some() && runs.last() != Some(&last) {
                    runs.push(last);
                }
            }
        }
    }
    runs
}

/// The indices of the filled spots that have each id, in order.
fn filled_by_id(spots: &[Spot]) -> HashMap<Digest, VecDeque<usize>> {
    let mut indices = HashMap::<_, VecDeque<_>>::default();
    for (index, spot) in spots.iter().enumerate().filter(|(_, spot)| spot.is_filled()) {
        indices.entry(spot.id).or_default().push_back(index);
    }
    indices
}

/// `present` in its own order, and each remembered spot that it lacks beside its former neighbours.
///
/// With `[x, a, catch-all]` remembered, `[x, catch-all]` and `[y, catch-all]` both get `a` in the middle.
pub fn weave(mut present: Vec<Spot>, remembered: &[Spot]) -> Vec<Spot> {
    let mut unmatched = filled_by_id(&present);
    let find = |spot: &Spot| if spot.is_filled() { unmatched.get_mut(&spot.id)?.pop_front() } else { None };
    let found: Vec<Option<usize>> = remembered.iter().map(find).collect();

    // The index of the spot that follows each: of its own neighbour, and of any that is left.
    let mut followers = vec![(None, None); remembered.len()];
    let (mut neighbour, mut any) = (None, None);
    for (index, spot) in remembered.iter().enumerate().rev() {
        followers[index] = (neighbour, any);
        if found[index].is_some() || spot.kind == Kind::Base {
            (neighbour, any) = (found[index], found[index].or(any));
        }
    }

    let mut missing = vec![Vec::new(); present.len() + 1];
    let mut after_neighbour = Some(0);
    for ((spot, found), (neighbour, any)) in remembered.iter().zip(found).zip(followers) {
        if let Some(index) = found {
            after_neighbour = Some(index + 1);
            // Only the memory knows which `order` its giver had.
            if spot.is_present() && present[index].is_present() {
                present[index] = *spot;
            }
        } else if spot.kind == Kind::Base {
            after_neighbour = None;
        } else {
            let beside = after_neighbour.into_iter().chain(neighbour).min();
            missing[beside.or(any).unwrap_or(present.len())].push(*spot);
        }
    }
    let present = present.into_iter().map(Some).chain([None]);
    missing.into_iter().zip(present).flat_map(|(before, spot)| before.into_iter().chain(spot)).collect()
}
