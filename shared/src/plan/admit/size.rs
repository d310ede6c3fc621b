//! Growth that would push the target or its ledger past a limit is refused, newcomers first.

use std::{slice, sync::Arc};

use super::{Constraints, Decision, Rejection, Source};
use crate::{
    api::{Diagnostic, Reason},
    format::{Entry, Footprint, MAX_PLAN_COST, differ},
    ledger::{self, Fingerprint},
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

    fn excess(self, room: Self, reserved: usize) -> Diagnostic {
        let detail = match reserved {
            _ if self.value <= room.value => "its ledger has no room for so many entries".into(),
            0 => "it would be larger than the 1 MiB that Kubernetes allows".into(),
            _ => format!("it would be larger than 1 MiB less its reservedBytes of {reserved}"),
        };
        Diagnostic::new(Reason::TooLarge, format_args!("{FULL}{detail}"))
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
pub fn judge_alone(constraints: &Constraints<'_>, source: &Source<'_>) -> Option<Diagnostic> {
    let wanted = Room { value: 0, ledger: ledger_cost(source.given.as_ref().ok()?) };
    let is_hopeless = !wanted.fits(constraints.room) && wanted.ledger > ledger_cost(&source.last);
    is_hopeless.then(|| wanted.excess(constraints.room, 0))
}

pub fn judge(
    constraints: &Constraints<'_>,
    sources: &[Source<'_>],
    decisions: &[Decision],
) -> Option<(Diagnostic, Vec<Rejection>)> {
    let room = constraints.room.minus(Room { value: constraints.reserved, ledger: 0 });
    let fragments: Vec<_> = decisions.iter().map(|decision| decision.entries.clone()).collect();
    // The limit on a plan's fragments leaves out what rejected sources keep, so the key has that limit too.
    let lacks_memory = memory(constraints, &fragments) > MAX_PLAN_COST;
    if !lacks_memory && measure(constraints, &fragments, room).fits(room) {
        return None;
    }

    let scarce_memory = |fragments: &[Arc<[Entry]>]| if lacks_memory { memory(constraints, fragments) } else { 0 };
    let (mut growers, mut before_growth) = (Vec::new(), fragments.clone());
    for (source, decision) in decisions.iter().enumerate().filter(|(_, decision)| decision.problem.is_none()) {
        let (last, next) = (&sources[source].last, &decision.entries);
        let growth = measure_alone(constraints, next).minus(measure_alone(constraints, last));
        let memory = scarce_memory(slice::from_ref(next)).saturating_sub(scarce_memory(slice::from_ref(last)));
        if growth != Room::default() || memory > 0 {
            growers.push(Grower { source, is_newcomer: last.is_empty(), growth, memory });
            before_growth[source] = last.clone();
        }
    }
    growers.sort_by_key(|grower| (grower.is_newcomer, grower.source));

    let (mut used, mut used_memory) =
        (measure(constraints, &before_growth, constraints.room), scarce_memory(&before_growth));
    // Other writers may use the reserve, and that must not keep anyone from revoking.
    if growers.is_empty() && used.fits(constraints.room) {
        return None;
    }
    let rejection = |source, problem| Rejection { source, problem, loses_kept: false };
    if !used.fits(constraints.room)
        && let Some(source) = grown_in_place(constraints, sources, &before_growth)
    {
        let problem = used.excess(room, constraints.reserved);
        return Some((problem.clone(), vec![rejection(source, problem)]));
    }
    let mut rejections = Vec::new();
    for grower in &growers {
        let wanted = used.plus(grower.growth);
        if !wanted.fits(room) {
            rejections.push(rejection(grower.source, wanted.excess(room, constraints.reserved)));
        } else if used_memory + grower.memory > MAX_PLAN_COST {
            rejections.push(rejection(grower.source, too_costly()));
        } else {
            (used, used_memory) = (wanted, used_memory + grower.memory);
        }
    }
    if let Some(first) = rejections.first() {
        return Some((first.problem.clone(), rejections));
    }
    // Each fragment was measured alone. If that hid something, the last to grow must give way.
    let failure = if lacks_memory {
        too_costly()
    } else {
        measure(constraints, &fragments, room).excess(room, constraints.reserved)
    };
    rejections.extend(growers.last().map(|grower| rejection(grower.source, failure.clone())));
    Some((failure, rejections))
}

/// A fragment can shrink by itself and still grow in the target, which may indent it further or end its lines in CRLF.
/// Finds the largest changed one, if the value is shorter with its last entries.
fn grown_in_place(constraints: &Constraints<'_>, sources: &[Source<'_>], fragments: &[Arc<[Entry]>]) -> Option<usize> {
    let changed = (0..sources.len()).filter(|source| differ(&fragments[*source], &sources[*source].last));
    let source = changed.max_by_key(|source| measure_alone(constraints, &fragments[*source]).value)?;
    let mut reverted = fragments.to_vec();
    reverted[source] = sources[source].last.clone();
    (measure(constraints, &reverted, constraints.room).value < measure(constraints, fragments, constraints.room).value)
        .then_some(source)
}

/// What the key takes with these fragments. A value that is sure not to fit in `room` is not written to find its length.
fn measure(constraints: &Constraints<'_>, fragments: &[Arc<[Entry]>], room: Room) -> Room {
    let placed = constraints.fixed.lay_out(fragments.iter().map(|entries| &**entries));
    // The base may have aliases, and be shorter than its weight.
    let ours = placed.iter().filter(|(_, contributor)| !contributor.is_base());
    let least = Room {
        value: ours.map(|(entry, _)| entry.weight()).sum(),
        ledger: fragments.iter().map(|entries| ledger_cost(entries)).sum(),
    };
    if least.fits(room) { Room { value: constraints.fixed.value(&placed).len(), ..least } } else { least }
}

fn measure_alone(constraints: &Constraints<'_>, entries: &[Entry]) -> Room {
    let format = constraints.fixed.format;
    let gap = if format.is_splittable() { 0 } else { format.separator().map_or(1, str::len) };
    let value = if entries.is_empty() { 0 } else { format.join(entries, None).len() + gap };
    Room { value, ledger: ledger_cost(entries) }
}

fn ledger_cost(entries: &[Entry]) -> usize {
    ledger::cost(entries.iter().map(Fingerprint::of))
}

fn memory(constraints: &Constraints<'_>, fragments: &[Arc<[Entry]>]) -> usize {
    let footprint = Footprint::of(fragments.iter().flat_map(|entries| entries.iter()));
    constraints.fixed.format.cost(footprint, constraints.checks.is_some())
}

fn too_costly() -> Diagnostic {
    let detail = format_args!(
        "{FULL}its values would need more than the {} MiB of memory that one key has",
        MAX_PLAN_COST >> 20
    );
    Diagnostic::new(Reason::TooLarge, detail)
}
