//! Whether a live value already says what it should, so that it need not be rewritten.

use foldhash::{HashMap, HashMapExt as _, HashSet};

use crate::{digest::Digest, entry::Entry};

/// Whether `live` has exactly the `wanted` entries, and each list in their order.
pub fn says<'a>(live: &[Entry], wanted: impl IntoIterator<Item = &'a Entry>) -> bool {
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

    let mut orders: HashMap<Digest, Vec<Digest>> = HashMap::default();
    for entry in wanted.into_iter().filter(|entry| !entry.is_blank()) {
        match unmatched.get_mut(&entry.digest) {
            Some(count) if *count > 0 => *count -= 1,
            Some(_) if entry.is_vacancy() => {}
            None if latent.contains(&entry.digest) => {}
            _ => return false,
        }
        if let Some(list) = entry.sequence() {
            orders.entry(list).or_default().push(entry.digest);
        }
    }

    unmatched.values().all(|count| *count == 0) && orders.iter().all(|(list, order)| lists.get(list) == Some(order))
}
