//! The spots of one list or map: what it has now, with what it used to have in between.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::outline::Element;
use crate::{
    format::Digest,
    ledger::{Holder, Run},
};

#[derive(Clone, Copy, PartialEq)]
pub struct Spot {
    pub id: Digest,
    pub kind: SpotKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SpotKind {
    Base,
    /// A merged entry that is there, or should be.
    Present(Holder),
    /// One that an earlier write took out.
    Gone(Holder),
    /// Where the merged entries are, or the last one was.
    Merged,
}

impl Spot {
    pub const MERGED: Self = Self { id: Digest([0; 8]), kind: SpotKind::Merged };

    pub fn of(element: &Element) -> Self {
        Self { id: element.id, kind: element.holder.map_or(SpotKind::Base, SpotKind::Present) }
    }

    pub fn holder(self) -> Option<Holder> {
        if let SpotKind::Present(holder) | SpotKind::Gone(holder) = self.kind { Some(holder) } else { None }
    }

    pub fn is_present(self) -> bool {
        matches!(self.kind, SpotKind::Present(_))
    }

    pub fn is_gone(self) -> bool {
        matches!(self.kind, SpotKind::Gone(_))
    }

    /// Whether an element stands in it.
    pub fn is_filled(self) -> bool {
        matches!(self.kind, SpotKind::Base | SpotKind::Present(_))
    }
}

pub fn from_runs(runs: &[Run]) -> Vec<Spot> {
    let mut spots = Vec::new();
    for run in runs {
        match run {
            Run::Base(id) => spots.push(Spot { id: *id, kind: SpotKind::Base }),
            Run::Merged => spots.push(Spot::MERGED),
            Run::Present(holder, ids) => {
                spots.extend(ids.iter().map(|&id| Spot { id, kind: SpotKind::Present(*holder) }));
            }
            Run::Gone(holder, ids) => spots.extend(ids.iter().map(|&id| Spot { id, kind: SpotKind::Gone(*holder) })),
        }
    }
    spots
}

/// Of the base, only the neighbours of the other spots are kept.
pub fn to_runs(spots: &[Spot]) -> Vec<Run> {
    let mut runs = Vec::new();
    let mut groups = spots.chunk_by(|a, b| a.kind == b.kind).peekable();
    while let Some(group) = groups.next() {
        let ids = || group.iter().map(|spot| spot.id).collect();
        match group[0].kind {
            SpotKind::Present(holder) => runs.push(Run::Present(holder, ids())),
            SpotKind::Gone(holder) => runs.push(Run::Gone(holder, ids())),
            SpotKind::Merged => runs.push(Run::Merged),
            SpotKind::Base => {
                if !runs.is_empty() {
                    runs.push(Run::Base(group[0].id));
                }
                let last = Run::Base(group[group.len() - 1].id);
                if groups.peek().is_some() && runs.last() != Some(&last) {
                    runs.push(last);
                }
            }
        }
    }
    runs
}

/// `present` in its own order, and each remembered spot that it lacks beside its former neighbours.
///
/// With `[x, a, catch-all]` remembered, `[x, catch-all]` and `[y, catch-all]` both get `a` in the middle.
pub fn restore_missing(mut present: Vec<Spot>, remembered: &[Spot]) -> Vec<Spot> {
    let mut unmatched = HashMap::<_, VecDeque<_>>::default();
    for (index, spot) in present.iter().enumerate().filter(|(_, spot)| spot.is_filled()) {
        unmatched.entry(spot.id).or_default().push_back(index);
    }
    let find = |spot: &Spot| if spot.is_filled() { unmatched.get_mut(&spot.id)?.pop_front() } else { None };
    let found: Vec<Option<usize>> = remembered.iter().map(find).collect();

    // For each remembered spot, two indices in `present`: of the neighbour that followed it, if that is still there,
    // and of the nearest later spot that is still there.
    let mut followers = vec![(None, None); remembered.len()];
    let mut neighbour = None;
    let mut any = None;
    for (index, spot) in remembered.iter().enumerate().rev() {
        followers[index] = (neighbour, any);
        if found[index].is_some() || spot.kind == SpotKind::Base {
            neighbour = found[index];
            any = neighbour.or(any);
        }
    }

    let mut missing = vec![Vec::new(); present.len() + 1];
    let mut after_neighbour = Some(0);
    for ((spot, found), (neighbour, any)) in remembered.iter().zip(found).zip(followers) {
        if let Some(index) = found {
            after_neighbour = Some(index + 1);
            // Only the ledger knows which `order` its contributor had.
            if spot.is_present() && present[index].is_present() {
                present[index] = *spot;
            }
        } else if spot.kind == SpotKind::Base {
            after_neighbour = None;
        } else {
            let beside = after_neighbour.into_iter().chain(neighbour).min();
            missing[beside.or(any).unwrap_or(present.len())].push(*spot);
        }
    }
    let present = present.into_iter().map(Some).chain([None]);
    missing.into_iter().zip(present).flat_map(|(before, spot)| before.into_iter().chain(spot)).collect()
}
