//! What a layout must respect where keys are lines: each giver's order and spelling, and the names that a value reads.

use foldhash::{HashMap, HashSet};

use super::Contributor;
use crate::format::{Digest, Entry, Format, Path, after_their_needs};

type Placed<'e> = Vec<(&'e Entry, Contributor)>;

/// For each entry that may override, the one above it in the same section of its fragment.
pub fn above_overrides<'e>(fragments: impl Iterator<Item = &'e [Entry]>) -> HashMap<Digest, Digest> {
    let pairs = fragments.flat_map(|entries| entries.windows(2));
    let pairs = pairs.filter(|pair| pair[1].layer.is_some() && section(&pair[0]) == section(&pair[1]));
    pairs.map(|pair| (pair[1].digest, pair[0].digest)).collect()
}

/// Of an entry that several give, takes the spelling that serves them best.
pub fn choose_spellings<'e>(format: &Format, placed: &mut Placed<'e>, fragments: &[&'e [Entry]], live: &[Entry]) {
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

/// Moves each merged entry below those that it reads, and puts an override in the order of a fragment that has changed.
pub fn move_down<'e>(
    format: &Format,
    placed: Placed<'e>,
    fragments: &[&[Entry]],
    init: &[&Entry],
    has_changed: impl Fn(usize) -> bool,
) -> Placed<'e> {
    let references = needs_of_references(format, &placed, fragments, init);
    let mut needs = references.clone();
    let given =
        || init.iter().copied().chain(fragments.iter().copied().flatten()).filter(|entry| entry.layer.is_some());
    let mut first_values = HashMap::default();
    let is_contested = |entry: &&Entry| *first_values.entry(entry.slot).or_insert(entry.digest) != entry.digest;
    let contested: HashSet<_> = given().filter(is_contested).map(|entry| entry.slot).collect();
    if !contested.is_empty() {
        let positions: HashMap<_, _> = placed.iter().map(|(entry, _)| entry.digest).zip(0..).collect();
        let changed = (0..fragments.len()).filter(|source| has_changed(*source));
        for pair in changed.flat_map(|source| fragments[source].windows(2)) {
            if section(&pair[0]) == section(&pair[1])
                && pair.iter().any(|entry| contested.contains(&entry.slot))
                && let (Some(above), Some(below)) = (positions.get(&pair[0].digest), positions.get(&pair[1].digest))
            {
                needs[*below].push(*above);
            }
        }
    }
    // Two fragments can give the same overrides in opposite orders.
    match after_their_needs(&needs).or_else(|| after_their_needs(&references)) {
        Some(order) => order.into_iter().map(|position| placed[position]).collect(),
        None => placed,
    }
}

/// For each entry, the positions of those that it reads, unless they are only another team's.
fn needs_of_references(
    format: &Format,
    placed: &Placed<'_>,
    fragments: &[&[Entry]],
    init: &[&Entry],
) -> Vec<Vec<usize>> {
    let mut needs = vec![Vec::new(); placed.len()];
    let used: Vec<_> = placed.iter().map(|(entry, _)| format.slots_used_by(entry)).collect();
    if used.iter().all(Vec::is_empty) {
        return needs;
    }
    let positions: HashMap<_, _> = placed.iter().map(|(entry, _)| entry.slot).zip(0..).collect();
    let of_init: HashSet<_> = init.iter().map(|entry| entry.slot).collect();
    let mut given = HashSet::default();
    for (source, entries) in fragments.iter().enumerate() {
        given.extend(entries.iter().map(|entry| (source, entry.slot)));
    }
    for (position, (_, contributor)) in placed.iter().enumerate().filter(|(_, (_, contributor))| !contributor.is_base())
    {
        for slot in &used[position] {
            let Some(&other) = positions.get(slot).filter(|other| **other != position) else { continue };
            let is_own = matches!(contributor, Contributor::Source(source) if given.contains(&(*source, *slot)));
            // `init` does not wait for a line that another writer has put below it.
            let is_of_base = placed[other].1.is_base() && *contributor != Contributor::Init;
            if is_own || is_of_base || of_init.contains(slot) {
                needs[position].push(other);
            }
        }
    }
    needs
}

fn section(entry: &Entry) -> Option<Digest> {
    entry.path()?.ancestors().next().map(Path::digest)
}
