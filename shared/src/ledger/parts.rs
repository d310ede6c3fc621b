//! Finds each owner's part in a `Concat` value, which has no structure to cut it by.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use foldhash::HashMap;

use super::{Owner, OwnerEntries, Recovered, Salt, fingerprints};
use crate::{
    api::count,
    format::{Body, Entry, concat},
};

/// The bytes that may be hashed in the search for parts that are not where they were written.
const SEARCH_BUDGET: usize = 32 << 20;

/// A part, and the offset at which the value has it.
type Placed = (usize, Entry);

/// Finds the recorded parts by their lengths and digests, each behind the one before it.
pub fn recover(
    text: &str,
    separator: Option<&str>,
    owners: &[OwnerEntries],
    salt: Salt,
    given: &[(Owner, &[Entry])],
) -> Recovered {
    let gap = separator.unwrap_or("\n");
    // Most parts are still what their source gives, and comparing is much cheaper than hashing.
    let given = given.iter().flat_map(|(_, parts)| *parts).filter(|part| matches!(part.body, Body::Part(_)));
    let given: HashMap<_, _> = given.map(|part| (salt.on(part.digest), part)).collect();
    let mut cursor = 0;
    let mut budget = SEARCH_BUDGET;
    let mut found = Vec::new();
    for (owner, fingerprint) in fingerprints(owners) {
        let known = given.get(&fingerprint.digest).copied();
        let find_at = |start: usize| {
            let candidate = text.get(start..start.checked_add(fingerprint.length)?)?;
            match known {
                Some(part) if part.text() == candidate => Some((start, part.clone())),
                None if salt.on(concat::digest(candidate.as_bytes())) == fingerprint.digest => {
                    Some((start, concat::part(candidate.into(), 1)))
                }
                _ => None,
            }
        };
        let is_affordable = |_: &usize| {
            budget = budget.saturating_sub(fingerprint.length.saturating_add(64));
            budget > 0
        };
        let behind_gap = if cursor > 0 && text[cursor..].starts_with(gap) { find_at(cursor + gap.len()) } else { None };
        let placed = behind_gap
            .or_else(|| find_at(cursor))
            .or_else(|| starts(text, cursor, gap).take_while(is_affordable).find_map(find_at));
        if let Some((start, _)) = placed {
            cursor = start + fingerprint.length;
        }
        found.push((owner, placed));
    }
    divide(text, found, separator)
}

/// Where a part could start after `from`: behind a gap or, in a value without any, anywhere.
fn starts<'a>(text: &'a str, from: usize, gap: &'a str) -> impl Iterator<Item = usize> {
    let gap = if text.trim_end().contains(gap) { gap } else { "" };
    text[from..].match_indices(gap).map(move |(offset, _)| from + offset + gap.len())
}

/// Finds each given part once, in any order, since the Go controller joined them in none.
pub fn guess(text: &str, separator: Option<&str>, given: &[(Owner, &[Entry])]) -> Recovered {
    let parts = given.iter().flat_map(|(owner, entries)| entries.iter().map(|entry| (*owner, entry.text())));
    let mut parts: Vec<_> = parts.collect();
    parts.sort_by_key(|(owner, part)| (*owner != Owner::Base, Reverse(part.len())));

    let gap = separator.filter(|separator| !separator.is_empty()).unwrap_or("\n");
    let is_one_line = separator.is_none_or(str::is_empty) && !text.trim_end().contains('\n');
    // A part must not be found in the middle of a longer line, unless another part meets it there.
    let is_edge = |at: usize| {
        let (before, after) = text.split_at(at);
        before.is_empty()
            || after.is_empty()
            || before.ends_with(gap)
            || after.starts_with(gap)
            || parts.iter().any(|(_, part)| before.ends_with(part))
                && parts.iter().any(|(_, part)| after.starts_with(part))
    };
    let is_whole = |range: &Range<usize>| is_edge(range.start) && is_edge(range.end);

    // Nearly every part starts a line, so an index of the lines saves a scan of the text for each.
    let mut line_starts = HashMap::<_, Vec<_>>::default();
    let mut offset = 0;
    for line in text.split(gap) {
        line_starts.entry(line).or_default().push(offset);
        offset += line.len() + gap.len();
    }

    let mut taken: BTreeMap<usize, usize> = BTreeMap::new();
    let mut found = Vec::new();
    for &(owner, part) in &parts {
        let is_free =
            |range: &Range<usize>| taken.range(..range.end).next_back().is_none_or(|(_, end)| *end <= range.start);
        let matches = || text.match_indices(part).map(|(start, _)| start..start + part.len()).filter(is_free);
        let starts = part.split(gap).next().and_then(|line| line_starts.get(line));
        let indexed = (starts.into_iter().flatten().rev())
            .map(|start| *start..start + part.len())
            .find(|range| text.get(range.clone()) == Some(part) && is_free(range) && is_whole(range));
        // The base was written first, and our parts after it.
        let range = match owner {
            Owner::Base => matches().next(),
            _ => match indexed.or_else(|| matches().filter(is_whole).last()) {
                None if is_one_line || part.trim_end().contains('\n') => matches().last(),
                range => range,
            },
        };
        if let Some(range) = &range {
            taken.insert(range.start, range.end);
        }
        found.push((owner, range.map(|range| (range.start, concat::part(part.into(), 1)))));
    }
    divide(text, found, separator)
}

/// Sorts `text` into the parts that were found, which do not overlap, and what lies between them.
fn divide(text: &str, found: Vec<(Owner, Option<Placed>)>, separator: Option<&str>) -> Recovered {
    let mut recovered = Recovered::default();
    let mut places = Vec::with_capacity(found.len() + 1);
    for (owner, placed) in found {
        match placed {
            Some((start, part)) => places.push((start, Some((owner, part)))),
            None => recovered.note_missing(owner),
        }
    }
    places.sort_by_key(|(start, _)| *start);
    places.push((text.len(), None));

    let mut counted = 0;
    let mut line = 1;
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
        if let Some(separator) = separator
            && owned.is_some()
            && text[between.clone()].ends_with(separator)
        {
            between.end -= separator.len();
        }
        if !between.is_empty() {
            recovered.add_foreign(concat::part(text[between.clone()].into(), line_at(between.start)));
        }
        let Some((owner, part)) = owned else { break };
        cursor = start + part.weight();
        let part = Entry { line: line_at(start), ..part };
        if owner == Owner::Base {
            recovered.base.push(part.clone());
            recovered.add_foreign(part);
        } else {
            recovered.layout.push((owner, part.clone()));
            recovered.add_ours(owner, part);
        }
    }
    recovered
}
