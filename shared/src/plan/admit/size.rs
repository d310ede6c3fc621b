//! Growth that would push the target or its ledger past a limit is rejected. Sources that have entries already get
//! the room before new ones do.

use super::{Candidate, Constraints, Invalid, Rejection, Round, contributor::Placed};
use crate::{
    api::{Diagnostic, FullOf, Reason},
    format::{Entry, Footprint, MAX_PLAN_COST, differ},
    ledger::{self, Fingerprint},
};

/// The bytes that one key takes, or may take.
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

    /// The problem of wanting this much, when there is only `room`.
    fn excess(self, room: Self, reserved: usize) -> Diagnostic {
        if self.value <= room.value {
            full(FullOf::Entries, "its ledger has no room for so many entries")
        } else if reserved == 0 {
            full(FullOf::Bytes, "it would be larger than the 1 MiB that Kubernetes allows")
        } else {
            full(FullOf::Bytes, &format!("it would be larger than 1 MiB less its reservedBytes of {reserved}"))
        }
    }
}

/// How much more a source would take than it has.
struct Growth {
    source: usize,
    room: Room,
    memory: usize,
}

/// Why a source cannot have its entries whatever the others have, so that they need not be tried.
pub fn too_large_alone(constraints: &Constraints<'_>, source: &Candidate<'_>) -> Option<Diagnostic> {
    let wanted = Room { value: 0, ledger: ledger_cost(source.given.as_ref().ok()?) };
    let is_hopeless = !wanted.fits(constraints.room) && wanted.ledger > ledger_cost(&source.last);
    is_hopeless.then(|| wanted.excess(constraints.room, 0))
}

pub fn check(round: &Round<'_>) -> Result<(), Invalid> {
    let Constraints { room: whole_room, reserved, .. } = *round.constraints;
    let room = whole_room.minus(Room { value: reserved, ledger: 0 });
    let fragments = round.fragments_without(&[]);
    // The limit on a plan's fragments leaves out what rejected sources keep, so the key has that limit too.
    let lacks_memory = memory(round, &fragments) > MAX_PLAN_COST;
    if !lacks_memory && measure(round, &fragments, round.placed(), room).fits(room) {
        return Ok(());
    }

    let scarce_memory = |fragments: &[&[Entry]]| if lacks_memory { memory(round, fragments) } else { 0 };
    let mut growths = Vec::new();
    for (source, decision) in round.decisions.iter().enumerate().filter(|(_, decision)| decision.problem.is_none()) {
        let last = &round.sources[source].last;
        let room = measure_alone(round, &decision.entries).minus(measure_alone(round, last));
        let memory = scarce_memory(&[&decision.entries]).saturating_sub(scarce_memory(&[last]));
        if room != Room::default() || memory > 0 {
            growths.push(Growth { source, room, memory });
        }
    }
    growths.sort_by_key(|growth| round.sources[growth.source].last.is_empty());
    let growing: Vec<_> = growths.iter().map(|growth| growth.source).collect();
    let before_growth = round.fragments_without(&growing);
    let mut used = measure(round, &before_growth, &round.placed_without(&growing), whole_room);
    let mut used_memory = scarce_memory(&before_growth);

    // Other writers may use the reserve, and that must not keep anyone from revoking.
    if growths.is_empty() && used.fits(whole_room) {
        return Ok(());
    }
    if !used.fits(whole_room)
        && let Some(source) = grown_in_place(round, before_growth, used)
    {
        let problem = used.excess(room, reserved);
        return Err(Invalid { rejections: vec![Rejection::new(source, problem.clone())], problem });
    }
    let mut rejections = Vec::new();
    for growth in &growths {
        let wanted = used.plus(growth.room);
        if !wanted.fits(room) {
            rejections.push(Rejection::new(growth.source, wanted.excess(room, reserved)));
        } else if used_memory + growth.memory > MAX_PLAN_COST {
            rejections.push(Rejection::new(growth.source, too_costly()));
        } else {
            used = wanted;
            used_memory += growth.memory;
        }
    }
    if let Some(first) = rejections.first() {
        return Err(Invalid { problem: first.problem.clone(), rejections });
    }
    // The fragments fit when each is measured alone, and not together. The last one to grow is rejected.
    let problem = if lacks_memory {
        too_costly()
    } else {
        measure(round, &fragments, round.placed(), room).excess(room, reserved)
    };
    rejections.extend(growths.last().map(|growth| Rejection::new(growth.source, problem.clone())));
    Err(Invalid { problem, rejections })
}

/// A fragment can shrink by itself and still grow in the target, which may indent it further or end its lines in CRLF.
/// Finds the largest changed one, if its last entries make the value shorter than `used`.
fn grown_in_place<'a>(round: &Round<'a>, mut fragments: Vec<&'a [Entry]>, used: Room) -> Option<usize> {
    let changed = (0..fragments.len()).filter(|source| differ(fragments[*source], &round.sources[*source].last));
    let source = changed.max_by_key(|source| measure_alone(round, fragments[*source]).value)?;
    fragments[source] = &round.sources[source].last;
    let reverted = measure(round, &fragments, &round.fixed.lay_out(fragments.iter().copied()), round.constraints.room);
    (reverted.value < used.value).then_some(source)
}

/// What the key takes with these fragments. A value that is sure not to fit in `room` is not rendered to find its
/// length.
fn measure(round: &Round<'_>, fragments: &[&[Entry]], placed: &[Placed<'_>], room: Room) -> Room {
    // The base may have aliases, and be shorter than its weight.
    let ours = placed.iter().filter(|(_, contributor)| !contributor.is_base());
    let least = Room {
        value: ours.map(|(entry, _)| entry.weight()).sum(),
        ledger: fragments.iter().map(|entries| ledger_cost(entries)).sum(),
    };
    if least.fits(room) { Room { value: round.fixed.value(placed).len(), ..least } } else { least }
}

fn measure_alone(round: &Round<'_>, entries: &[Entry]) -> Room {
    let format = round.fixed.format;
    let separator = if format.is_splittable() { 0 } else { format.separator().map_or(1, str::len) };
    let value = if entries.is_empty() { 0 } else { format.join(entries, None).len() + separator };
    Room { value, ledger: ledger_cost(entries) }
}

fn ledger_cost(entries: &[Entry]) -> usize {
    ledger::cost(entries.iter().map(Fingerprint::of))
}

fn memory(round: &Round<'_>, fragments: &[&[Entry]]) -> usize {
    let footprint = Footprint::of(fragments.iter().copied().flatten());
    round.fixed.format.cost(footprint, round.constraints.checks.is_some())
}

fn too_costly() -> Diagnostic {
    let most = MAX_PLAN_COST >> 20;
    full(FullOf::Bytes, &format!("its values would need more than the {most} MiB of memory that one key has"))
}

fn full(of: FullOf, cause: &str) -> Diagnostic {
    Diagnostic { full_of: Some(of), ..Diagnostic::new(Reason::TooLarge, format_args!("the target is full: {cause}")) }
}
