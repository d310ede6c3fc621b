//! Whether a live value already says what it should, so that it need not be rewritten.

use std::collections::{HashMap, HashSet};

use crate::{digest::Digest, entry::Entry};

/// Where an entry must stand in its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    /// In order among the base's entries, wherever ours are.
    AmongBase,
    /// In order among ours, wherever the base's are.
    AmongOurs,
    /// In order, after all others.
    Last,
}

/// Whether `live` has exactly the `wanted` entries, each where it must stand.
pub fn says<'a>(live: &[Entry], wanted: impl IntoIterator<Item = (&'a Entry, Position)>) -> bool {
    let mut latent = HashSet::new();
    let mut unmatched: HashMap<Digest, usize> = HashMap::new();
    let mut lists: HashMap<Digest, Vec<Digest>> = HashMap::new();
    for entry in live.iter().filter(|entry| !entry.is_blank()) {
        if entry.latent {
            latent.insert(entry.digest);
            continue;
        }
        *unmatched.entry(entry.digest).or_default() += 1;
        if let Some(list) = entry.sequence() {
            lists.entry(list).or_default().push(entry.digest);
        }
    }

    let mut orders: HashMap<(Digest, Position), Vec<Digest>> = HashMap::new();
    for (entry, position) in wanted.into_iter().filter(|(entry, _)| !entry.is_blank()) {
        match unmatched.get_mut(&entry.digest) {
            Some(count) if *count > 0 => *count -= 1,
            Some(_) if entry.is_vacancy() => {}
            None if latent.contains(&entry.digest) => {}
            _ => return false,
        }
        if let Some(list) = entry.sequence() {
            orders.entry((list, position)).or_default().push(entry.digest);
        }
    }

    unmatched.values().all(|count| *count == 0)
        && orders.iter().all(|((list, position), order)| {
            let list = lists.get(list).map_or(&[][..], Vec::as_slice);
            let mut rest = list.iter();
            if *position == Position::Last {
                list.ends_with(order)
            } else {
                order.iter().all(|digest| rest.any(|next| next == digest))
            }
        })
}
