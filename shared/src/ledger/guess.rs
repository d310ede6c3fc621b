//! Without a record: what the current fragments account for, beyond any known base, is ours.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use foldhash::HashMap;

use super::{Order, Owner, OwnerEntries, Recovered, Salt, parts, recover::take_away};
use crate::{
    api::{Diagnostic, Value},
    format::{Entry, Format, concat},
};

/// `parts` starts with the base, if one is known.
pub fn guess(format: &Format, live: &Value, parts: &[(Owner, &[Entry])]) -> Result<Recovered, Diagnostic> {
    let mut recovered = if let Some(text) = live.text().filter(|_| !format.is_splittable()) {
        let texts = parts.iter().flat_map(|(owner, entries)| entries.iter().map(|entry| (*owner, entry.text())));
        let place = |range: Range<usize>| (range.start, concat::part(text[range].into(), 1));
        let found = search(text, &texts.collect::<Vec<_>>(), format.separator());
        let found = found.into_iter().map(|(owner, range)| (owner, range.map(place))).collect();
        parts::divide(text, found, format.separator())
    } else {
        let owners: Vec<_> =
            parts.iter().filter_map(|(owner, entries)| OwnerEntries::of(*owner, *entries, Salt::default())).collect();
        take_away(format.split(live)?.entries, &owners, &Order::default(), Salt::default(), false)
    };
    // A fragment that is not in the value may simply be new.
    recovered.ours_are_damaged = false;
    Ok(recovered)
}

/// Finds each part once, in any order, since the Go controller joined them in none.
fn search(text: &str, parts: &[(Owner, &str)], separator: Option<&str>) -> Vec<(Owner, Option<Range<usize>>)> {
    let gap = separator.filter(|separator| !separator.is_empty()).unwrap_or("\n");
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
    let one_line = separator.is_none_or(str::is_empty) && !text.trim_end().contains('\n');

    // Nearly every part starts a line, so an index of the lines saves a scan of the text for each.
    let (mut starts, mut offset) = (HashMap::<_, Vec<_>>::default(), 0);
    for line in text.split(gap) {
        starts.entry(line).or_default().push(offset);
        offset += line.len() + gap.len();
    }

    let mut longest_first = parts.to_vec();
    longest_first.sort_by_key(|(owner, part)| (*owner != Owner::Base, Reverse(part.len())));
    let mut taken: BTreeMap<usize, usize> = BTreeMap::new();
    let find = |(owner, part): (Owner, &str)| {
        let is_free =
            |range: &Range<usize>| taken.range(..range.end).next_back().is_none_or(|(_, end)| *end <= range.start);
        let ranges = || text.match_indices(part).map(|(start, _)| start..start + part.len()).filter(is_free);
        let whole = |range: &Range<usize>| is_edge(range.start) && is_edge(range.end);
        let indexed = (part.split(gap).next().and_then(|line| starts.get(line)).into_iter().flatten().rev())
            .map(|start| *start..start + part.len())
            .find(|range| text.get(range.clone()) == Some(part) && is_free(range) && whole(range));
        let range = match owner {
            Owner::Base => ranges().next(),
            _ => indexed
                .or_else(|| ranges().filter(whole).last())
                .or_else(|| ranges().last().filter(|_| one_line || part.trim_end().contains('\n'))),
        };
        taken.extend(range.clone().map(|range| (range.start, range.end)));
        (owner, range)
    };
    longest_first.into_iter().map(find).collect()
}
