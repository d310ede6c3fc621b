//! The first step of a layout: the base, `init`, each fragment and `footer`, with what repeats or is overridden left
//! out.

use foldhash::HashMap;

use super::{Contributor, FixedEntries, key_lines, places::OrderedEntry};
use crate::{
    format::{Entry, Tally},
    ledger::Holder,
};

/// Every entry to write, and the contributor of each.
///
/// An entry that overrides another takes that one's place. But where keys are lines, it does not jump above the line
/// that precedes it in its own fragment.
pub fn in_merge_order<'e>(
    fixed: &'e FixedEntries<'_>,
    fragments: &[&'e [Entry]],
) -> (Vec<OrderedEntry<'e>>, Vec<Contributor>) {
    let count = fixed.before.len() + fragments.iter().map(|entries| entries.len()).sum::<usize>() + fixed.after.len();
    let mut merged = Vec::with_capacity(count);
    let mut contributors = Vec::with_capacity(count);
    let mut add = |entry, contributor, in_place_of| {
        let holder = match in_place_of {
            Contributor::Base | Contributor::Ending => None,
            Contributor::Init => Some(Holder::INIT),
            Contributor::Source(index) => Some(fixed.holders[index]),
            Contributor::Footer => Some(Holder::FOOTER),
        };
        let is_last = matches!(in_place_of, Contributor::Footer | Contributor::Ending);
        merged.push(OrderedEntry { entry, holder, is_last });
        contributors.push(contributor);
    };

    // The footer counts as written already, so that a fragment's copy of one of its entries does not pull that forward.
    let mut written = Tally::of(fixed.of(Contributor::Footer));
    written.reserve(count);
    let winners = fixed.winners(fragments.iter().copied());
    let above = if fixed.format.orders_keys() { key_lines::above_overrides(fragments) } else { HashMap::default() };
    let before = fixed.before.iter().map(|(entry, own)| (entry, *own));
    let given = fragments
        .iter()
        .enumerate()
        .flat_map(|(index, entries)| entries.iter().map(move |entry| (entry, Contributor::Source(index))));
    for (entry, own) in before.chain(given) {
        let (entry, contributor) = winners.over(entry).unwrap_or((entry, own));
        if contributor != own && above.get(&entry.digest).is_some_and(|above| written.get(*above) == 0) {
            continue;
        }
        if contributor == Contributor::Base {
            add(entry, contributor, own);
            continue;
        }
        let is_new = match own {
            Contributor::Source(_) => entry.copy >= written.get(entry.digest),
            _ => entry.can_repeat() || written.get(entry.digest) == 0,
        };
        if is_new || !fixed.shares_entries {
            written.add(entry.digest);
            add(entry, contributor, own);
        }
    }
    for (entry, contributor) in &fixed.after {
        add(entry, *contributor, *contributor);
    }
    (merged, contributors)
}
