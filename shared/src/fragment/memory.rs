//! Shares the memory of one plan among the namespaces that feed it.

use foldhash::HashMap;

use crate::{
    format::MAX_PLAN_COST,
    select::{Feed, Source, Stage},
};

/// About how much memory a plan takes for these feeds.
pub fn cost(feeds: &[Feed]) -> usize {
    let sources = feeds.iter().flat_map(|feed| &feed.sources);
    sources.filter_map(Source::parsed).map(|parsed| parsed.cost).sum()
}

/// Leaves out the sources that do not fit into one plan.
pub fn limit_memory(feeds: &mut [Feed]) {
    let mut total = 0;
    for (cost, source) in in_order_of_share(feeds) {
        total += cost;
        if total > MAX_PLAN_COST {
            source.stage = Stage::OverMemoryLimit(cost);
        }
    }
}

/// Has the sources fetched again that were left out, and would fit now.
pub(super) fn retry_left_out(feeds: &mut [Feed]) {
    let mut total = 0;
    for (cost, source) in in_order_of_share(feeds) {
        total += cost;
        if total <= MAX_PLAN_COST && source.is_over_memory_limit() {
            source.stage = Stage::Selected;
        }
    }
}

/// The sources whose cost is known. If not all fit, each namespace gets the same share, and spends it on its smallest
/// sources first.
fn in_order_of_share(feeds: &mut [Feed]) -> Vec<(usize, &mut Source)> {
    let sources = feeds.iter_mut().flat_map(|feed| &mut feed.sources);
    let mut sources: Vec<_> = sources.filter_map(|source| Some((source.cost()?, source))).collect();
    if sources.iter().map(|(cost, _)| cost).sum::<usize>() <= MAX_PLAN_COST {
        return sources;
    }
    sources.sort_by_key(|(cost, _)| *cost);
    let mut spent = HashMap::<_, usize>::default();
    let mut ranked = Vec::with_capacity(sources.len());
    for (cost, source) in sources {
        let share = spent.entry(source.id.name.namespace.clone()).or_default();
        *share += cost;
        ranked.push((*share, (cost, source)));
    }
    ranked.sort_by_key(|(share, _)| *share);
    ranked.into_iter().map(|(_, source)| source).collect()
}
