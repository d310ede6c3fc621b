//! Growth that would push the target or its ledger past a limit is refused, newcomers first.

use std::rc::Rc;

use super::{Blame, Source, Standing, Terms};
use crate::{
    entry::Entry,
    ledger::{self, Mark},
    problem::{Fault, Reason},
};

/// How each fault for want of room starts.
pub const FULL: &str = "the target is full: ";

/// What one key may take up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Room {
    pub value: usize,
    pub ledger: usize,
}

impl Room {
    pub fn plus(self, other: Self) -> Self {
        Self { value: self.value + other.value, ledger: self.ledger + other.ledger }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { value: self.value.saturating_sub(other.value), ledger: self.ledger.saturating_sub(other.ledger) }
    }

    pub fn fits(self, room: Self) -> bool {
        self.value <= room.value && self.ledger <= room.ledger
    }

    fn excess(self, room: Self, reserved: usize) -> Fault {
        let detail = match reserved {
            _ if self.value <= room.value => "its ledger has no room for so many entries".into(),
            0 => "it would be larger than the 1 MiB that Kubernetes allows".into(),
            _ => format!("it would be larger than 1 MiB less its reservedBytes of {reserved}"),
        };
        Fault::new(Reason::TooLarge, format_args!("{FULL}{detail}"))
    }
}

pub fn judge(terms: &Terms<'_>, sources: &[Source<'_>], standings: &[Standing]) -> Option<(Fault, Vec<Blame>)> {
    let fixed = terms.fixed;
    let measure = |fragments: &[Rc<[Entry]>]| Room {
        value: fixed.value(&fixed.lay_out(fragments.iter().map(|entries| &**entries))).len(),
        ledger: fragments.iter().map(|entries| ledger::cost(entries.iter().map(Mark::of))).sum(),
    };
    let mut fragments: Vec<_> = standings.iter().map(|standing| standing.entries.clone()).collect();
    let whole = measure(&fragments);
    let room = terms.room.minus(Room { value: terms.reserved, ledger: 0 });
    if whole.fits(room) {
        return None;
    }

    let gap = if fixed.format.splits_back() { 0 } else { fixed.format.separator().map_or(1, str::len) };
    let alone = |entries: &[Entry]| Room {
        value: entries.first().map_or(0, |_| fixed.format.join(entries, None).len() + gap),
        ledger: ledger::cost(entries.iter().map(Mark::of)),
    };
    let mut growers = Vec::new();
    for (index, standing) in standings.iter().enumerate().filter(|(_, standing)| standing.fault.is_none()) {
        let before = sources[index].last.clone();
        let growth = alone(&standing.entries).minus(alone(&before));
        if growth.value > 0 || growth.ledger > 0 {
            growers.push((before.is_empty(), index, growth));
            fragments[index] = before;
        }
    }
    // Other writers may use the reserve, and that must not keep anyone from revoking.
    if growers.is_empty() && whole.fits(terms.room) {
        return None;
    }
    growers.sort_by_key(|(is_newcomer, index, _)| (*is_newcomer, *index));

    let mut used = measure(&fragments);
    let mut blames = Vec::new();
    for (_, source, growth) in &growers {
        let wanted = used.plus(*growth);
        if wanted.fits(room) {
            used = wanted;
        } else {
            blames.push(Blame { source: *source, fault: wanted.excess(room, terms.reserved), loses_kept: false });
        }
    }
    // Each fragment was measured alone. If that hid something, the last to grow must give way.
    let failure = whole.excess(room, terms.reserved);
    if let Some((_, source, _)) = growers.last().filter(|_| blames.is_empty()) {
        blames.push(Blame { source: *source, fault: failure.clone(), loses_kept: false });
    }
    Some((failure, blames))
}
