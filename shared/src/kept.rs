//! What a plan has read of each text, kept for the next plan of the same MergeTarget.
//!
//! A reading is found by the text itself and all else that it depends on, so it cannot be out of date, and keeping it
//! changes no result. Trees cannot leave their thread, so each thread keeps its own.

use std::{
    any::Any,
    cell::RefCell,
    collections::VecDeque,
    hash::{BuildHasher as _, Hash},
    rc::Rc,
    sync::Arc,
};

use foldhash::{HashMap, quality::RandomState};

use crate::name::Name;

/// About how much memory one thread keeps.
const MAX_COST: usize = 12 << 20;
const MAX_TARGETS: usize = 16;
/// For an item's place in the table.
const ITEM_COST: usize = 128;

#[derive(Default)]
struct Readings {
    hasher: RandomState,
    items: HashMap<u64, Item>,
    cost: usize,
}

struct Item {
    text: Option<Arc<str>>,
    reading: Rc<dyn Any>,
    cost: usize,
    is_used: bool,
}

thread_local! {
    /// The one that was planned last is last.
    static TARGETS: RefCell<VecDeque<(Name, Readings)>> = RefCell::default();
    static CURRENT: RefCell<Option<Readings>> = RefCell::default();
}

/// Runs `plan` with what this thread has kept for the MergeTarget, and keeps what it reads. What it does not use goes.
pub fn with_readings_of<T>(merge_target: &Name, plan: impl FnOnce() -> T) -> T {
    let own = TARGETS.with_borrow_mut(|all| all.remove(all.iter().position(|(name, _)| name == merge_target)?));
    CURRENT.set(Some(own.map(|(_, readings)| readings).unwrap_or_default()));
    let result = plan();
    let mut own = CURRENT.take().unwrap_or_default();
    own.items.retain(|_, item| std::mem::take(&mut item.is_used));
    own.cost = own.items.values().map(|item| item.cost).sum();
    TARGETS.with_borrow_mut(|all| {
        all.push_back((merge_target.clone(), own));
        while all.len() > MAX_TARGETS || all.iter().map(|(_, it)| it.cost).sum::<usize>() > MAX_COST {
            all.pop_front();
        }
    });
    result
}

/// About how much memory this thread keeps.
pub fn cost() -> usize {
    TARGETS.with_borrow(|all| all.iter().map(|(_, it)| it.cost).sum())
}

/// What `read` gives for `text`. It may depend on nothing but that and `how`.
pub(crate) fn reading<T: Clone + 'static>(
    how: impl Hash,
    text: &str,
    read: impl FnOnce() -> T,
    cost: impl FnOnce(&T) -> usize,
) -> T {
    find(|hasher| hasher.hash_one((how, text)), Some(text), read, |it| cost(it) + text.len())
}

/// What `read` gives for a shared value. That is kept alive with it, so that no other value gets its address.
pub(crate) fn reading_of<V: ?Sized + 'static, T: Clone + 'static>(value: &Rc<V>, read: impl FnOnce() -> T) -> T {
    let address = Rc::as_ptr(value).addr() as u64;
    find(|_| address, None, || (value.clone(), read()), |_| 0).1
}

fn find<T: Clone + 'static>(
    key: impl FnOnce(&RandomState) -> u64,
    text: Option<&str>,
    read: impl FnOnce() -> T,
    cost: impl FnOnce(&T) -> usize,
) -> T {
    let looked_up = CURRENT.with_borrow_mut(|current| {
        let Readings { hasher, items, .. } = current.as_mut()?;
        let key = key(hasher);
        let found = items.get_mut(&key).filter(|item| item.text.as_deref() == text).and_then(|item| {
            item.is_used = true;
            item.reading.downcast_ref::<T>().cloned()
        });
        Some(found.ok_or(key))
    });
    let key = match looked_up {
        None => return read(),
        Some(Ok(found)) => return found,
        Some(Err(key)) => key,
    };
    let reading = read();
    let cost = cost(&reading) + ITEM_COST;
    CURRENT.with_borrow_mut(|current| {
        if let Some(own) = current.as_mut().filter(|own| own.cost + cost <= MAX_COST) {
            own.cost += cost;
            own.items.insert(
                key,
                Item { text: text.map(Into::into), reading: Rc::new(reading.clone()), cost, is_used: true },
            );
        }
    });
    reading
}
