//! How much parsing and checking one namespace can ask of one plan, and which of its sources wait for a later one.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use super::BATCH;
use crate::select::{Feed, Source, SourceData, Stage};

/// In steps of a rule, each of which takes about a microsecond. The fragment that passes it is still finished.
const WORK_FOR_A_NAMESPACE: usize = 50_000;

/// The work that has been done for each namespace. It is counted and not timed, so that a run can be repeated.
#[derive(Clone)]
pub struct Budget {
    limit: usize,
    spent: HashMap<Arc<str>, usize>,
}

impl Budget {
    pub fn for_one_plan() -> Self {
        Self { limit: WORK_FOR_A_NAMESPACE, spent: HashMap::default() }
    }

    pub fn unlimited() -> Self {
        Self { limit: usize::MAX, spent: HashMap::default() }
    }

    pub(super) fn spend(&mut self, source: &Source, work: usize) {
        // A source that awaits a key is parsed for each plan, and would leave nothing for the rest of its namespace.
        if !source.awaits_a_key() {
            *self.spent.entry(source.id.name.namespace.clone()).or_default() += work;
        }
    }

    /// An excluded source is not checked, and so needs no budget.
    pub(super) fn is_spent_for(&self, source: &Source) -> bool {
        source.excluded.is_none() && self.spent.get(&source.id.name.namespace).is_some_and(|spent| *spent >= self.limit)
    }

    /// Makes the sources wait for which no budget is left. Returns whether there were any.
    ///
    /// The newer changes of their namespaces wait with them, even those that are checked because they were fetched first.
    /// Otherwise an entry that moves from one source to another could leave before it arrives.
    pub fn defer(&self, feeds: &mut [Feed]) -> bool {
        let oldest_unfinished = self.oldest_unfinished(feeds);
        let waits = |source: &Source| {
            let oldest = oldest_unfinished.get(&source.id.name.namespace);
            let is_newer = oldest.is_some_and(|oldest| source.change_order > *oldest);
            self.is_unfinished(source) || (is_newer && source.data().is_some())
        };
        let mut sources: Vec<_> = feeds.iter_mut().flat_map(|feed| &mut feed.sources).collect();
        let waiting: BTreeSet<_> = sources.iter().filter(|source| waits(source)).map(|it| it.id.clone()).collect();
        // An object waits as a whole, whichever MergeSources select it.
        sources.retain(|source| source.excluded.is_none() && waiting.contains(&source.id));
        sources.sort_by_key(|source| source.change_order);
        let mut bytes = 0;
        for source in sources {
            let mut parsed = source.parsed().cloned();
            // Only the next in line stay in the cache. The others are fetched again when their turn comes.
            if source.needs_parsing() {
                bytes += source.data().map_or(0, SourceData::size);
                if bytes > BATCH {
                    parsed = None;
                }
            }
            source.stage = Stage::Waiting(parsed);
        }
        !waiting.is_empty()
    }

    fn is_unfinished(&self, source: &Source) -> bool {
        (source.needs_parsing() || source.needs_fetching()) && self.is_spent_for(source)
    }

    /// For each namespace that has unfinished sources, the least of their [`Source::change_order`].
    fn oldest_unfinished(&self, feeds: &[Feed]) -> HashMap<Arc<str>, u128> {
        let mut oldest = HashMap::default();
        for source in feeds.iter().flat_map(|feed| &feed.sources).filter(|source| self.is_unfinished(source)) {
            let order = oldest.entry(source.id.name.namespace.clone()).or_insert(source.change_order);
            *order = source.change_order.min(*order);
        }
        oldest
    }
}
