//! Growth that would push the target or its ledger past a limit is refused, newcomers first.

use std::{rc::Rc, slice};

use super::{Blame, Source, Standing, Terms};
use crate::{
    entry::{Entry, Footprint, differ},
    ledger::{self, Mark},
    problem::{Fault, Reason},
    strategy::MAX_PLAN_COST,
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

/// A source that would take more than it has.
struct Grower {
    source: usize,
    is_newcomer: bool,
    growth: Room,
    memory: usize,
}

/// Why a source cannot have its entries whatever the others have, so that they need not be tried.
pub fn judge_alone(terms: &Terms<'_>, source: &Source<'_>) -> Option<Fault> {
    let wanted = Room { value: 0, ledger: ledger_cost(source.given.as_ref().ok()?) };
    let is_hopeless = !wanted.fits(terms.room) && wanted.ledger > ledger_cost(&source.last);
    is_hopeless.then(|| wanted.excess(terms.room, 0))
}

pub fn judge(terms: &Terms<'_>, sources: &[Source<'_>], standings: &[Standing]) -> Option<(Fault, Vec<Blame>)> {
    let room = terms.room.minus(Room { value: terms.reserved, ledger: 0 });
    let fragments: Vec<_> = standings.iter().map(|standing| standing.entries.clone()).collect();
    // The limit on a plan's fragments leaves out what rejected sources keep, so the key has that limit too.
    let lacks_memory = memory(terms, &fragments) > MAX_PLAN_COST;
    if !lacks_memory && measure(terms, &fragments, room).fits(room) {
        return None;
    }

    let scarce_memory = |fragments: &[Rc<[Entry]>]| if lacks_memory { memory(terms, fragments) } else { 0 };
    let (mut growers, mut before_growth) = (Vec::new(), fragments.clone());
    for (source, standing) in standings.iter().enumerate().filter(|(_, standing)| standing.fault.is_none()) {
        let (last, next) = (&sources[source].last, &standing.entries);
        let growth = measure_alone(terms, next).minus(measure_alone(terms, last));
        let memory = scarce_memory(slice::from_ref(next)).saturating_sub(scarce_memory(slice::from_ref(last)));
        if growth != Room::default() || memory > 0 {
            growers.push(Grower { source, is_newcomer: last.is_empty(), growth, memory });
            before_growth[source] = last.clone();
        }
    }
    growers.sort_by_key(|grower| (grower.is_newcomer, grower.source));

    let (mut used, mut used_memory) = (measure(terms, &before_growth, terms.room), scarce_memory(&before_growth));
    // Other writers may use the reserve, and that must not keep anyone from revoking.
    if growers.is_empty() && used.fits(terms.room) {
        return None;
    }
    let blame = |source, fault| Blame { source, fault, loses_kept: false };
    if !used.fits(terms.room)
        && let Some(source) = grown_in_place(terms, sources, &before_growth)
    {
        let fault = used.excess(room, terms.reserved);
        return Some((fault.clone(), vec![blame(source, fault)]));
    }
    let mut blames = Vec::new();
    for grower in &growers {
        let wanted = used.plus(grower.growth);
        if !wanted.fits(room) {
            blames.push(blame(grower.source, wanted.excess(room, terms.reserved)));
        } else if used_memory + grower.memory > MAX_PLAN_COST {
            blames.push(blame(grower.source, too_costly()));
        } else {
            (used, used_memory) = (wanted, used_memory + grower.memory);
        }
    }
    if let Some(first) = blames.first() {
        return Some((first.fault.clone(), blames));
    }
    // Each fragment was measured alone. If that hid something, the last to grow must give way.
    let failure =
        if lacks_memory { too_costly() } else { measure(terms, &fragments, room).excess(room, terms.reserved) };
    blames.extend(growers.last().map(|grower| blame(grower.source, failure.clone())));
    Some((failure, blames))
}

/// A fragment can shrink by itself and still grow in the target, which may indent it further or end its lines in CRLF.
/// Finds the largest changed one, if the value is shorter with its last entries.
fn grown_in_place(terms: &Terms<'_>, sources: &[Source<'_>], fragments: &[Rc<[Entry]>]) -> Option<usize> {
    let changed = (0..sources.len()).filter(|source| differ(&fragments[*source], &sources[*source].last));
    let source = changed.max_by_key(|source| measure_alone(terms, &fragments[*source]).value)?;
    let mut reverted = fragments.to_vec();
    reverted[source] = sources[source].last.clone();
    (measure(terms, &reverted, terms.room).value < measure(terms, fragments, terms.room).value).then_some(source)
}

/// What the key takes with these fragments. A value that is sure not to fit in `room` is not written to find its length.
fn measure(terms: &Terms<'_>, fragments: &[Rc<[Entry]>], room: Room) -> Room {
    let placed = terms.fixed.lay_out(fragments.iter().map(|entries| &**entries));
    // The base may have aliases, and be shorter than its weight.
    let ours = placed.iter().filter(|(_, giver)| !giver.is_base());
    let least = Room {
        value: ours.map(|(entry, _)| entry.weight()).sum(),
        ledger: fragments.iter().map(|entries| ledger_cost(entries)).sum(),
    };
    if least.fits(room) { Room { value: terms.fixed.value(&placed).len(), ..least } } else { least }
}

fn measure_alone(terms: &Terms<'_>, entries: &[Entry]) -> Room {
    let format = terms.fixed.format;
    let gap = if format.splits_back() { 0 } else { format.separator().map_or(1, str::len) };
    let value = if entries.is_empty() { 0 } else { format.join(entries, None).len() + gap };
    Room { value, ledger: ledger_cost(entries) }
}

fn ledger_cost(entries: &[Entry]) -> usize {
    ledger::cost(entries.iter().map(Mark::of))
}

fn memory(terms: &Terms<'_>, fragments: &[Rc<[Entry]>]) -> usize {
    let footprint = Footprint::of(fragments.iter().flat_map(|entries| entries.iter()));
    terms.fixed.format.cost(footprint, terms.checks.is_some())
}

fn too_costly() -> Fault {
    let detail = format_args!(
        "{FULL}its values would need more than the {} MiB of memory that one key has",
        MAX_PLAN_COST >> 20
    );
    Fault::new(Reason::TooLarge, detail)
}
