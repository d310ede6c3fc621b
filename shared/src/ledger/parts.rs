//! Finds the recorded parts in a `Concat` value, which has no structure to cut it by.

use std::ops::Range;

use super::{Holding, Mark, Owner, Recovered, recover::marks};
use crate::{document::line_number, strategy::concat};

/// The bytes that may be hashed in the search for parts that are not where they were written.
const SEARCH_BUDGET: usize = 32 << 20;

pub fn recover(text: &str, holdings: &[Holding], separator: Option<&str>) -> Recovered {
    let gap = separator.unwrap_or("\n");
    let (mut cursor, mut budget) = (0, SEARCH_BUDGET);
    let mut locate = |mark: &Mark| {
        let range = |start: usize| Some(start..start.checked_add(mark.length)?);
        let is_at = |start: &usize| {
            range(*start)
                .and_then(|range| text.get(range))
                .is_some_and(|part| concat::digest(part.as_bytes()) == mark.digest)
        };
        let near = [(cursor > 0 && text[cursor..].starts_with(gap)).then_some(cursor + gap.len()), Some(cursor)];
        let start = near.into_iter().flatten().find(is_at).or_else(|| {
            let affordable = |_: &usize| {
                budget = budget.saturating_sub(mark.length.saturating_add(64));
                budget > 0
            };
            starts(text, cursor, gap).take_while(affordable).find(is_at)
        })?;
        cursor = start + mark.length;
        range(start)
    };
    let found: Vec<_> = marks(holdings).map(|(owner, mark)| (owner, locate(mark))).collect();
    divide(text, found, separator)
}

/// Where a part could start after `from`: behind a gap or, in a value without any, anywhere.
fn starts<'a>(text: &'a str, from: usize, gap: &'a str) -> impl Iterator<Item = usize> {
    let gap = if text.trim_end().contains(gap) { gap } else { "" };
    text[from..].match_indices(gap).map(move |(offset, _)| from + offset + gap.len())
}

/// Sorts `text` into the parts that were found, which do not overlap, and what lies between them.
pub fn divide(text: &str, found: Vec<(Owner, Option<Range<usize>>)>, separator: Option<&str>) -> Recovered {
    let mut recovered = Recovered::default();
    let mut ranges = Vec::new();
    for (owner, range) in found {
        match range {
            Some(range) => ranges.push((Some(owner), range)),
            None if owner == Owner::Base => recovered.base_is_damaged = true,
            None => recovered.ours_are_damaged = true,
        }
    }
    ranges.sort_by_key(|(_, range)| range.start);
    ranges.push((None, text.len()..text.len()));

    let (mut counted, mut line) = (0, 1);
    let mut part = |range: Range<usize>| {
        line += text[counted..range.start].matches('\n').count();
        counted = range.start;
        concat::part(text[range].into(), line_number(line))
    };
    let mut cursor = 0;
    for (owner, range) in ranges {
        let mut between = cursor..range.start;
        let gap = separator.unwrap_or(if text[..cursor].ends_with('\n') { "" } else { "\n" });
        if cursor > 0 && text[between.clone()].starts_with(gap) {
            between.start += gap.len();
        }
        if let Some(separator) =
            separator.filter(|separator| owner.is_some() && text[between.clone()].ends_with(separator))
        {
            between.end -= separator.len();
        }
        if !between.is_empty() {
            recovered.foreign.push(part(between));
        }
        cursor = range.end;
        match owner {
            Some(Owner::Base) => {
                recovered.base.push(part(range));
                recovered.foreign.extend(recovered.base.last().cloned());
            }
            Some(owner) => recovered.ours.entry(owner).or_default().push(part(range)),
            None => {}
        }
    }
    recovered
}
