//! Remembers how texts were parsed, so that an edit parses only the changed fragment and a piece of the new value.
//!
//! A result is found by the text itself and by the settings that it depends on. So it can never be out of date, and
//! a plan is the same with the cache and without it.

use std::{
    collections::VecDeque,
    hash::{BuildHasher as _, Hash},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use foldhash::{HashMap, HashSet, quality::RandomState};

use super::{Entry, Split, document::Node};
use crate::api::Name;

/// About how much memory the results of all MergeTargets take together.
const MAX_COST: usize = 16 << 20;
const MAX_TARGETS: usize = 16;
/// For a result's place in its table.
const ITEM_COST: usize = 200;

/// A handle on the cache, for one MergeTarget. The default has no cache behind it, and remembers nothing.
#[derive(Clone, Default)]
pub struct ParseCache {
    store: Option<Arc<Store>>,
    merge_target: Option<Arc<Name>>,
}

#[derive(Default)]
struct Store {
    hasher: RandomState,
    /// The MergeTarget that was used last is at the back.
    targets: Mutex<VecDeque<Table>>,
}

struct Table {
    merge_target: Name,
    /// By a hash of the text and the settings.
    items: HashMap<u64, CachedText>,
    cost: usize,
}

struct CachedText {
    text: Arc<str>,
    parsed: Parsed,
    cost: usize,
    is_used: bool,
}

#[derive(Clone)]
pub(super) enum Parsed {
    /// The entries of an accepted fragment.
    Fragment(Arc<[Entry]>),
    /// A whole value, with the keys of its pieces. They stay as long as it does, for its next version.
    Value { split: Arc<Split>, pieces: Arc<[u64]> },
    /// A piece of a value, with the line numbers that it has below so many lines.
    Piece { root: Node, lines_above: u32 },
}

impl ParseCache {
    pub fn enabled() -> Self {
        Self { store: Some(Arc::default()), merge_target: None }
    }

    pub fn for_target(&self, merge_target: Name) -> Self {
        Self { store: self.store.clone(), merge_target: Some(Arc::new(merge_target)) }
    }

    /// About how much memory it takes, for all MergeTargets.
    pub fn cost(&self) -> usize {
        self.store.as_ref().map_or(0, |store| store.tables().iter().map(|table| table.cost).sum())
    }

    /// Forgets what this MergeTarget has not used since the last sweep. Each plan ends with one.
    pub fn sweep(&self) {
        self.with_table(|table, _| table.sweep());
    }

    /// Forgets all that this MergeTarget has.
    pub fn clear(&self) {
        self.with_table(|table, _| {
            table.items.clear();
            table.cost = 0;
        });
    }

    pub(super) fn is_enabled(&self) -> bool {
        self.store.is_some()
    }

    /// The key of a text that is parsed with these settings.
    pub(super) fn key(&self, settings: impl Hash, text: &str) -> u64 {
        self.store.as_ref().map_or(0, |store| store.hasher.hash_one((settings, text)))
    }

    pub(super) fn get(&self, key: u64, text: &str) -> Option<Parsed> {
        self.with_table(|table, _| {
            let item = table.items.get_mut(&key).filter(|item| *item.text == *text)?;
            item.is_used = true;
            Some(item.parsed.clone())
        })?
    }

    /// `cost` is the memory that `parsed` does not share with other results. If there is no room for it, the other
    /// MergeTargets give way, first the one that was used longest ago.
    pub(super) fn insert(&self, key: u64, text: Arc<str>, parsed: Parsed, cost: usize) {
        let cost = cost + text.len() + ITEM_COST;
        self.with_table(|table, others| {
            table.cost -= table.items.remove(&key).map_or(0, |replaced| replaced.cost);
            if table.cost + cost > MAX_COST {
                return;
            }
            table.cost += cost;
            table.items.insert(key, CachedText { text, parsed, cost, is_used: true });
            while table.cost + others.iter().map(|other| other.cost).sum::<usize>() > MAX_COST {
                others.pop_front();
            }
        });
    }

    /// Lends this MergeTarget's table and those of the others.
    fn with_table<T>(&self, work: impl FnOnce(&mut Table, &mut VecDeque<Table>) -> T) -> Option<T> {
        let merge_target = self.merge_target.as_deref()?;
        let mut tables = self.store.as_ref()?.tables();
        let position = tables.iter().rposition(|table| table.merge_target == *merge_target);
        let mut table = match position {
            Some(position) => tables.remove(position)?,
            None => Table { merge_target: merge_target.clone(), items: HashMap::default(), cost: 0 },
        };
        let result = work(&mut table, &mut tables);
        if tables.len() == MAX_TARGETS {
            tables.pop_front();
        }
        tables.push_back(table);
        Some(result)
    }
}

impl Store {
    fn tables(&self) -> MutexGuard<'_, VecDeque<Table>> {
        self.targets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn sweep(&mut self) {
        let mut needed = HashSet::<u64>::default();
        for item in self.items.values().filter(|item| item.is_used) {
            if let Parsed::Value { pieces, .. } = &item.parsed {
                needed.extend(pieces.iter());
            }
        }
        self.items.retain(|key, item| std::mem::take(&mut item.is_used) || needed.contains(key));
        self.cost = self.items.values().map(|item| item.cost).sum();
    }
}
