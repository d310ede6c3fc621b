//! Whether a live value already says what it should, so that it need not be rewritten.

use foldhash::{HashMap, HashMapExt as _, HashSet};

use crate::{digest::Digest, entry::Entry};

/// Where an entry must stand in its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    /// In order.
    AmongBase,
    /// In order, after all others.
    Last,
}

/// Whether `live` has exactly the `wanted` entries, each where it must stand.
pub fn says<'a>(live: &[Entry], wanted: impl IntoIterator<Item = (&'a Entry, Position)>) -> bool {
    let mut latent = HashSet::default();
    let mut unmatched: HashMap<Digest, usize> = HashMap::with_capacity(live.len());
    let mut lists: HashMap<Digest, Vec<Digest>> = HashMap::default();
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

    let mut orders: HashMap<Digest, [Vec<Digest>; 2]> = HashMap::default();
    for (entry, position) in wanted.into_iter().filter(|(entry, _)| !entry.is_blank()) {
        match unmatched.get_mut(&entry.digest) {
            Some(count) if *count > 0 => *count -= 1,
            Some(_) if entry.is_vacancy() => {}
            None if latent.contains(&entry.digest) => {}
            _ => return false,
        }
        if let Some(list) = entry.sequence() {
            orders.entry(list).or_default()[position as usize].push(entry.digest);
        }
    }

    unmatched.values().all(|count| *count == 0)
        && orders.iter().all(|(list, order)| lists.get(list).map_or(&[][..], Vec::as_slice) == order.concat())
}
