//! Whether a live value already says what it should, so that it need not be rewritten.

use foldhash::{HashMap, HashMapExt as _, HashSet};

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

    let mut orders: HashMap<Digest, [Vec<Digest>; 3]> = HashMap::default();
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
        && orders.iter().all(|(list, [base, ours, last])| {
            let list = lists.get(list).map_or(&[][..], Vec::as_slice);
            list.strip_suffix(last.as_slice()).is_some_and(|rest| interleaves(rest, base, ours))
        })
}

/// Whether `list`, which has the entries of `base` and `ours`, has each of the two in its order.
fn interleaves(list: &[Digest], base: &[Digest], ours: &[Digest]) -> bool {
    /// How many places are tried for our entries, where the base repeats itself around them.
    const TRIES: usize = 16;
    let in_base: HashSet<_> = base.iter().collect();
    if ours.iter().all(|digest| !in_base.contains(digest)) {
        let (theirs, own): (Vec<Digest>, Vec<Digest>) = list.iter().partition(|digest| in_base.contains(digest));
        return (theirs.as_slice(), own.as_slice()) == (base, ours);
    }
    // With equal entries on both sides, only ours in one run can be told from the base again.
    let shared = list.iter().zip(base).take_while(|(a, b)| a == b).count();
    (0..=shared).rev().take(TRIES).any(|at| list[at..].strip_prefix(ours) == Some(&base[at..]))
}
