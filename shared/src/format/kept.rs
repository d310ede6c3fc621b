//! What a plan has read of each text, kept for the next plan of the same MergeTarget.
//!
//! A reading is found by the text itself and all else that it depends on, so it cannot be out of date, and keeping it
//! changes no result. Trees cannot leave their thread, so each thread keeps its own.

use std::{
    any::Any,
    cell::RefCell,
    collections::VecDeque,
    hash::{BuildHasher as _, Hash},
    sync::Arc,
};

use foldhash::{HashMap, quality::RandomState};

use crate::{api::Name, format::Digest};

/// About how much memory one thread keeps.
const MAX_COST: usize = 16 << 20;
const MAX_TARGETS: usize = 16;
/// For a place in each of the two tables.
const ITEM_COST: usize = 160;
const DIGEST_COST: usize = 80;

#[derive(Default)]
struct Readings {
    hasher: RandomState,
    items: HashMap<u64, Item>,
    digests: HashMap<u64, KeptDigest>,
    cost: usize,
}

struct Item {
    text: Arc<str>,
    reading: Box<dyn Any>,
    /// The readings that it was made from. They stay as long as it does, since the next text will need most of them.
    parts: Box<[u64]>,
    /// The memory of the reading, and what it adds to that of its parts.
    size: usize,
    cost: usize,
    is_used: bool,
}

struct KeptDigest {
    digest: Digest,
    /// It refers weakly to the value, so that no other value gets that one's address.
    is_alive: Box<dyn Fn() -> bool>,
}

/// While a plan is made.
struct Current {
    own: Readings,
    /// Of the other MergeTargets.
    others_cost: usize,
    /// The innermost is last.
    under_way: Vec<UnderWay>,
}

/// A reading that is being made.
#[derive(Default)]
struct UnderWay {
    parts: Vec<u64>,
    own_cost: usize,
}

thread_local! {
    /// The one that was planned last is last.
    static TARGETS: RefCell<VecDeque<(Name, Readings)>> = RefCell::default();
    static CURRENT: RefCell<Option<Current>> = RefCell::default();
}

/// Runs `plan` with what this thread has kept for the MergeTarget, and keeps what it reads. What it does not use goes.
pub fn with_readings_of<T>(merge_target: &Name, plan: impl FnOnce() -> T) -> T {
    /// After a panic, nothing is kept.
    struct End;
    impl Drop for End {
        fn drop(&mut self) {
            CURRENT.take();
        }
    }
    let own = TARGETS.with_borrow_mut(|all| all.remove(all.iter().position(|(name, _)| name == merge_target)?));
    let (own, _end) = (own.map(|(_, readings)| readings).unwrap_or_default(), End);
    CURRENT.set(Some(Current { own, others_cost: cost(), under_way: Vec::new() }));
    let result = plan();
    let mut own = CURRENT.take().map(|current| current.own).unwrap_or_default();
    own.sweep();
    TARGETS.with_borrow_mut(|all| {
        all.push_back((merge_target.clone(), own));
        all.drain(..all.len().saturating_sub(MAX_TARGETS));
    });
    result
}

/// About how much memory this thread keeps.
pub fn cost() -> usize {
    TARGETS.with_borrow(|all| all.iter().map(|(_, it)| it.cost).sum())
}

/// Whether what is read now can be kept.
pub(crate) fn is_keeping() -> bool {
    CURRENT.with_borrow(Option::is_some)
}

fn with_current<T>(work: impl FnOnce(&mut Current) -> T) -> Option<T> {
    CURRENT.with_borrow_mut(|current| current.as_mut().map(work))
}

/// What `read` gives for `text`. It may depend on nothing but that and `how`.
pub(crate) fn reading<T: Clone + 'static>(
    how: impl Hash,
    text: impl AsRef<str> + Into<Arc<str>>,
    read: impl FnOnce() -> T,
    size: impl FnOnce(&T) -> usize,
) -> T {
    let key = match with_current(|current| current.find(how, text.as_ref())) {
        None => return read(),
        Some(Ok(found)) => return found,
        Some(Err(key)) => key,
    };
    with_current(|current| current.under_way.push(UnderWay::default()));
    let reading = read();
    with_current(|current| current.keep(key, text, &reading, size(&reading)));
    reading
}

/// Says that the reading which is being made has this much memory that it shares with none of its parts.
pub(crate) fn add_cost(bytes: usize) {
    with_current(|current| current.under_way.last_mut().map(|reading| reading.own_cost += bytes));
}

/// What `compute` gives for a shared value. It may depend on nothing but that and `how`.
pub(crate) fn digest<V: ?Sized + 'static>(value: &Arc<V>, how: impl Hash, compute: impl FnOnce() -> Digest) -> Digest {
    let find = |Current { own, .. }: &mut Current| {
        let key = own.hasher.hash_one((Arc::as_ptr(value).addr(), how));
        own.digests.get(&key).map(|kept| kept.digest).ok_or(key)
    };
    let key = match with_current(find) {
        None => return compute(),
        Some(Ok(digest)) => return digest,
        Some(Err(key)) => key,
    };
    let (digest, value) = (compute(), Arc::downgrade(value));
    let kept = KeptDigest { digest, is_alive: Box::new(move || value.strong_count() > 0) };
    with_current(|current| current.make_room(DIGEST_COST).then(|| current.own.digests.insert(key, kept)));
    digest
}

impl Current {
    /// The reading, or else its key.
    fn find<T: Clone + 'static>(&mut self, how: impl Hash, text: &str) -> Result<T, u64> {
        let key = self.own.hasher.hash_one((how, text));
        let item = self.own.items.get_mut(&key).filter(|item| *item.text == *text).ok_or(key)?;
        let reading = item.reading.downcast_ref::<T>().ok_or(key)?;
        item.is_used = true;
        self.under_way.last_mut().into_iter().for_each(|outer| outer.parts.push(key));
        Ok(reading.clone())
    }

    fn keep<T: Clone + 'static>(&mut self, key: u64, text: impl AsRef<str> + Into<Arc<str>>, reading: &T, size: usize) {
        let UnderWay { mut parts, own_cost } = self.under_way.pop().unwrap_or_default();
        parts.sort_unstable();
        parts.dedup();
        let shared: usize = parts.iter().filter_map(|part| self.own.items.get(part)).map(|part| part.size).sum();
        let cost = size.saturating_sub(shared).max(own_cost) + text.as_ref().len() + ITEM_COST;
        if self.make_room(cost) {
            let (text, reading, parts) = (text.into(), Box::new(reading.clone()), parts.into());
            self.own.items.insert(key, Item { text, reading, parts, size, cost, is_used: true });
            self.under_way.last_mut().into_iter().for_each(|outer| outer.parts.push(key));
        }
    }

    /// Counts `cost` if it fits. The other MergeTargets give way, first the one that was planned longest ago.
    fn make_room(&mut self, cost: usize) -> bool {
        if self.own.cost + cost > MAX_COST {
            return false;
        }
        self.own.cost += cost;
        while self.own.cost + self.others_cost > MAX_COST {
            self.others_cost -= TARGETS.with_borrow_mut(VecDeque::pop_front).map_or(self.others_cost, |it| it.1.cost);
        }
        true
    }
}

impl Readings {
    fn sweep(&mut self) {
        let used = self.items.values().filter(|item| item.is_used);
        let mut parts: Vec<_> = used.flat_map(|item| item.parts.iter().copied()).collect();
        while let Some(key) = parts.pop() {
            if let Some(part) = self.items.get_mut(&key).filter(|part| !part.is_used) {
                part.is_used = true;
                parts.extend(&part.parts);
            }
        }
        self.items.retain(|_, item| std::mem::take(&mut item.is_used));
        self.digests.retain(|_, kept| (kept.is_alive)());
        self.cost = self.items.values().map(|item| item.cost).sum::<usize>() + DIGEST_COST * self.digests.len();
    }
}
