//! Finds the recorded parts in a `Concat` value, which has no structure to cut it by.

use foldhash::HashMap;

use super::{Fingerprint, Owner, OwnerEntries, Recovered, Salt, fingerprints};
use crate::{
    api::count,
    format::{Body, Entry, concat},
};

/// The bytes that may be hashed in the search for parts that are not where they were written.
const SEARCH_BUDGET: usize = 32 << 20;

/// A part, and the offset at which the value has it.
pub type Placed = (usize, Entry);

pub fn recover(
    text: &str,
    owners: &[OwnerEntries],
    salt: Salt,
    separator: Option<&str>,
    given: &[(Owner, &[Entry])],
) -> Recovered {
    let gap = separator.unwrap_or("\n");
    // Most parts are still what their source gives, and comparing is much cheaper than hashing.
    let given = given.iter().flat_map(|(_, parts)| *parts).filter(|part| matches!(part.body, Body::Part(_)));
    let given: HashMap<_, _> = given.map(|part| (salt.on(part.digest), part)).collect();
    let (mut cursor, mut budget) = (0, SEARCH_BUDGET);
    let mut locate = |fingerprint: &Fingerprint| {
        let known = given.get(&fingerprint.digest).copied();
        let find_at = |start: usize| {
            let found = text.get(start..start.checked_add(fingerprint.length)?)?;
            let part = match known {
                Some(part) => (part.text() == found).then(|| part.clone()),
                None => (salt.on(concat::digest(found.as_bytes())) == fingerprint.digest)
                    .then(|| concat::part(found.into(), 1)),
            };
            Some((start, part?))
        };
        let near = [(cursor > 0 && text[cursor..].starts_with(gap)).then_some(cursor + gap.len()), Some(cursor)];
        let (start, part) = near.into_iter().flatten().find_map(find_at).or_else(|| {
            let affordable = |_: &usize| {
                budget = budget.saturating_sub(fingerprint.length.saturating_add(64));
                budget > 0
            };
            starts(text, cursor, gap).take_while(affordable).find_map(find_at)
        })?;
        cursor = start + fingerprint.length;
        Some((start, part))
    };
    let found: Vec<_> = fingerprints(owners).map(|(owner, fingerprint)| (owner, locate(fingerprint))).collect();
    divide(text, found, separator)
}

/// Where a part could start after `from`: behind a gap or, in a value without any, anywhere.
fn starts<'a>(text: &'a str, from: usize, gap: &'a str) -> impl Iterator<Item = usize> {
    let gap = if text.trim_end().contains(gap) { gap } else { "" };
    text[from..].match_indices(gap).map(move |(offset, _)| from + offset + gap.len())
}

/// Sorts `text` into the parts that were found, which do not overlap, and what lies between them.
pub fn divide(text: &str, found: Vec<(Owner, Option<Placed>)>, separator: Option<&str>) -> Recovered {
    let mut recovered = Recovered::default();
    let mut places = Vec::with_capacity(found.len() + 1);
    for (owner, placed) in found {
        match placed {
            Some((start, part)) => places.push((start, Some((owner, part)))),
            None if owner == Owner::Base => recovered.base_is_damaged = true,
            None => recovered.ours_are_damaged = true,
        }
    }
    places.sort_by_key(|(start, _)| *start);
    places.push((text.len(), None));

    let (mut counted, mut line) = (0, 1);
    let mut line_at = |offset: usize| {
        line += text[counted..offset].bytes().filter(|byte| *byte == b'\n').count();
        counted = offset;
        count(line)
    };
    let mut cursor = 0;
    for (start, owned) in places {
        let mut between = cursor..start;
        let gap = separator.unwrap_or(if text[..cursor].ends_with('\n') { "" } else { "\n" });
        if cursor > 0 && text[between.clone()].starts_with(gap) {
            between.start += gap.len();
        }
        if let Some(separator) =
            separator.filter(|separator| owned.is_some() && text[between.clone()].ends_with(separator))
        {
            between.end -= separator.len();
        }
        if !between.is_empty() {
            let part = concat::part(text[between.clone()].into(), line_at(between.start));
            recovered.layout.push((Owner::Base, part.clone()));
            recovered.foreign.push(part);
        }
        let Some((owner, part)) = owned else { break };
        cursor = start + part.weight();
        let part = Entry { line: line_at(start), ..part };
        recovered.layout.push((owner, part.clone()));
        if owner == Owner::Base {
            recovered.base.push(part.clone());
            recovered.foreign.push(part);
        } else {
            recovered.ours.entry(owner).or_insert_with(|| Vec::with_capacity(1)).push(part);
        }
    }
    recovered
}
