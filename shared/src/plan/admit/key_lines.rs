//! The last step of a layout, for formats whose keys are lines. There a program can depend on how a line is spelled,
//! and on which lines are above it.

use foldhash::{HashMap, HashSet};

use super::contributor::{Contributor, Placed};
use crate::format::{Digest, Entry, Format, Path, topological_order};

/// Each two entries that follow each other in one section.
fn neighbours(entries: &[Entry]) -> impl Iterator<Item = (&Entry, &Entry)> {
    let section = |entry: &Entry| entry.path()?.ancestors().next().map(Path::digest);
    entries.iter().zip(entries.iter().skip(1)).filter(move |(above, below)| section(above) == section(below))
}

/// For each entry that may override, the one above it in the same section of its fragment.
pub fn above_overrides(fragments: &[&[Entry]]) -> HashMap<Digest, Digest> {
    let pairs = fragments.iter().flat_map(|entries| neighbours(entries));
    pairs.filter(|(_, below)| below.layer.is_some()).map(|(above, below)| (below.digest, above.digest)).collect()
}

/// Of an entry that several sources give, takes the spelling that the format ranks highest.
pub fn choose_spellings<'e>(format: &Format, placed: &mut [Placed<'e>], fragments: &[&'e [Entry]], live: &[Entry]) {
    let of_sources = placed.iter().filter(|(_, contributor)| matches!(contributor, Contributor::Source(_))).count();
    if fragments.iter().map(|entries| entries.len()).sum::<usize>() == of_sources {
        return;
    }
    let live: HashMap<_, _> = live.iter().map(|entry| (entry.digest, entry)).collect();
    let rank = |entry: &Entry| format.spelling_rank(entry, live.get(&entry.digest).copied());
    let merged = placed.iter_mut().filter(|(_, contributor)| !contributor.is_base());
    let mut written: HashMap<_, _> = merged.map(|(entry, _)| (entry.digest, entry)).collect();
    for entry in fragments.iter().copied().flatten() {
        if let Some(best) = written.get_mut(&entry.digest)
            && rank(entry) > rank(best)
        {
            **best = entry;
        }
    }
}

/// Moves each merged entry below those that it refers to.
///
/// An overridden key keeps its place in the live value, whatever merge order says. So if a fragment has changed, such a
/// key is also moved into that fragment's order.
pub fn move_down<'e>(
    format: &Format,
    placed: Vec<Placed<'e>>,
    fragments: &[&[Entry]],
    init: &[&Entry],
    has_changed: impl Fn(usize) -> bool,
) -> Vec<Placed<'e>> {
    let references = references(format, &placed, fragments, init);
    let overrides = around_overrides(&placed, fragments, init, has_changed);
    let mut order = None;
    if !overrides.is_empty() {
        order = satisfy(references.iter().chain(&overrides), placed.len());
    }
    // Two fragments can give the same overrides in opposite orders. Then only the references count.
    if order.is_none() && !references.is_empty() {
        order = satisfy(references.iter(), placed.len());
    }
    match order {
        Some(order) => order.into_iter().map(|position| placed[position]).collect(),
        None => placed,
    }
}

/// Two positions in a layout, whose entries must be written in this order.
struct Precedence {
    above: usize,
    below: usize,
}

/// The positions in their new order. None if there is no such order, or if nothing has to move.
fn satisfy<'p>(precedences: impl Iterator<Item = &'p Precedence>, count: usize) -> Option<Vec<usize>> {
    let mut needs = vec![Vec::new(); count];
    for precedence in precedences {
        needs[precedence.below].push(precedence.above);
    }
    topological_order(&needs)
}

/// A reference to a key that only another team gives moves nothing.
fn references(format: &Format, placed: &[Placed<'_>], fragments: &[&[Entry]], init: &[&Entry]) -> Vec<Precedence> {
    let used: Vec<_> = placed.iter().map(|(entry, _)| format.slots_used_by(entry)).collect();
    if used.iter().all(Vec::is_empty) {
        return Vec::new();
    }
    let positions: HashMap<_, _> = placed.iter().map(|(entry, _)| entry.slot).zip(0..).collect();
    let of_init: HashSet<_> = init.iter().map(|entry| entry.slot).collect();
    let mut given = HashSet::default();
    for (source, entries) in fragments.iter().enumerate() {
        given.extend(entries.iter().map(|entry| (Contributor::Source(source), entry.slot)));
    }
    let mut precedences = Vec::new();
    for (below, &(_, contributor)) in placed.iter().enumerate().filter(|(_, (_, contributor))| !contributor.is_base()) {
        for slot in &used[below] {
            let Some(&above) = positions.get(slot).filter(|above| **above != below) else { continue };
            // `init` does not move below a line that another writer has put after it.
            let is_of_base = placed[above].1.is_base() && contributor != Contributor::Init;
            if is_of_base || of_init.contains(slot) || given.contains(&(contributor, *slot)) {
                precedences.push(Precedence { above, below });
            }
        }
    }
    precedences
}

/// The neighbours in changed fragments, of which one has a key that is given with several values.
fn around_overrides(
    placed: &[Placed<'_>],
    fragments: &[&[Entry]],
    init: &[&Entry],
    has_changed: impl Fn(usize) -> bool,
) -> Vec<Precedence> {
    let mut first_values = HashMap::default();
    let mut overridden = HashSet::default();
    for entry in init.iter().copied().chain(fragments.iter().copied().flatten()) {
        if entry.layer.is_some() && *first_values.entry(entry.slot).or_insert(entry.digest) != entry.digest {
            overridden.insert(entry.slot);
        }
    }
    if overridden.is_empty() {
        return Vec::new();
    }
    let positions: HashMap<_, _> = placed.iter().map(|(entry, _)| entry.digest).zip(0..).collect();
    let changed = (0..fragments.len()).filter(|source| has_changed(*source));
    let mut precedences = Vec::new();
    for (above, below) in changed.flat_map(|source| neighbours(fragments[source])) {
        if (overridden.contains(&above.slot) || overridden.contains(&below.slot))
            && let Some(&above) = positions.get(&above.digest)
            && let Some(&below) = positions.get(&below.digest)
        {
            precedences.push(Precedence { above, below });
        }
    }
    precedences
}
