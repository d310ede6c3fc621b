//! Takes sources from `Fetched` to `Parsed`: checks each fragment, and drops the texts that no plan will need.

use std::{collections::BTreeMap, sync::Arc};

use super::{Budget, Encryption, FragmentReader, FragmentText, limit_memory};
use crate::{
    api::{Diagnostic, Kind, MergeSource, MergeTarget, Reason, Value, name},
    check::{CheckResult, SourceFacts},
    format::{MAX_PLAN_COST, ParseCache},
    select::{Feed, ParsedFragment, ParsedSource, Snapshot, Source, SourceData, Stage},
    sops::{Keys, Needs},
};

/// How many bytes of objects to read before they are parsed, and to keep while they wait for a later plan. The largest
/// object must fit, or it would start afresh in each plan.
pub const BATCH: usize = 2 << 20;
/// Once the fragments of one object take this much, its further ones are not parsed.
const MAX_OBJECT_COST: usize = MAX_PLAN_COST / 2;
/// A rejected text up to this size is kept. It shows which entries are its source's if the ledger is lost.
const SMALL: usize = 16 << 10;
/// For a fragment's route, verdict and annotation.
const FRAGMENT_COST: usize = 512;
const KEY_COST: usize = 64;

/// Parses all sources that are fetched, and then limits the memory of all.
pub fn parse_sources(merge_target: Option<&MergeTarget>, feeds: &mut [Feed]) {
    parse_within(merge_target, feeds, &mut Budget::unlimited(), &ParseCache::default());
}

/// The same as far as the budget goes. A later call goes on with the sources that this one leaves unfinished.
///
/// The oldest change is first, so that an entry which moves within a namespace arrives before it leaves.
pub fn parse_within(merge_target: Option<&MergeTarget>, feeds: &mut [Feed], budget: &mut Budget, cache: &ParseCache) {
    let mut unparsed = Vec::new();
    for feed in feeds.iter_mut().filter(|feed| feed.sources.iter().any(Source::needs_parsing)) {
        let origin = Origin { merge_source: feed.merge_source.clone(), keys: feed.decryption_keys().map(Arc::new) };
        for source in feed.sources.iter_mut().filter(|source| source.needs_parsing()) {
            unparsed.push((origin.clone(), source));
        }
    }
    unparsed.sort_by_key(|(_, source)| source.change_order);
    let mut parser = Parser { merge_target, readers: BTreeMap::new(), budget, cache };
    for (origin, source) in unparsed {
        source.mark = source.edit_mark();
        source.stage = Stage::Parsed(Arc::new(parser.parse_source(&origin, source)));
    }
    limit_memory(feeds);
}

/// The snapshot with every source parsed. None if the rest are so small that a plan can parse them as it goes.
pub(crate) fn completed(snapshot: &Snapshot) -> Option<Snapshot> {
    if unparsed_bytes(&snapshot.feeds)? <= SMALL {
        return None;
    }
    let mut snapshot = snapshot.clone();
    parse_within(Some(&snapshot.merge_target), &mut snapshot.feeds, &mut Budget::unlimited(), &snapshot.parse_cache);
    Some(snapshot)
}

/// The size of the sources that are still to be parsed. None if there is none.
pub fn unparsed_bytes(feeds: &[Feed]) -> Option<usize> {
    let unparsed = feeds.iter().flat_map(|feed| &feed.sources).filter(|source| source.needs_parsing());
    unparsed.filter_map(Source::data).map(SourceData::size).reduce(|a, b| a + b)
}

/// What the key service must unwrap for the sources that are still to be parsed, by their index in the feed.
pub fn keys_to_unwrap(feed: &Feed) -> Vec<(usize, Vec<Needs>)> {
    let Some(Ok(keys)) = feed.decryption_keys() else { return Vec::new() };
    let mut all = Vec::new();
    for (index, source) in feed.sources.iter().enumerate() {
        if source.needs_parsing() && source.excluded.is_none() {
            all.push((index, feed.fragments(source).filter_map(|(_, value)| keys.needs(value.text()?)).collect()));
        }
    }
    all
}

/// What the sources of one feed have in common.
#[derive(Clone)]
struct Origin {
    merge_source: Arc<MergeSource>,
    keys: Option<Arc<Result<Keys, Diagnostic>>>,
}

struct Parser<'a> {
    merge_target: Option<&'a MergeTarget>,
    /// By item of `spec.data`.
    readers: BTreeMap<&'a str, Result<FragmentReader<'a>, Diagnostic>>,
    budget: &'a mut Budget,
    cache: &'a ParseCache,
}

impl Parser<'_> {
    fn parse_source(&mut self, origin: &Origin, source: &Source) -> ParsedSource {
        let pattern = &origin.merge_source.spec.source.data;
        let mut kept = BTreeMap::new();
        let mut fragments = Vec::new();
        let mut cost = 0;
        let mut is_unfinished = false;
        let data = source.data().into_iter().flat_map(SourceData::iter);
        for (key, value) in data.filter(|(key, _)| name::concerns(pattern, key)) {
            // Of a key that only looks like the wanted one, the name is enough to report the typo.
            if !name::matches(pattern, key) {
                cost += key.len() + KEY_COST;
                kept.insert(key.clone(), "".into());
                continue;
            }
            cost += key.len() + FRAGMENT_COST;
            let mut fragment = source.parsed_fragment(key).cloned();
            if fragment.is_none() && source.excluded.is_none() {
                if self.budget.is_spent_for(source) {
                    is_unfinished = true;
                } else {
                    let stored = if cost > MAX_OBJECT_COST { Err(too_costly()) } else { Ok(value.clone()) };
                    fragment = self.check(origin, source, key, stored).map(|result| ParsedFragment {
                        key: key.as_str().into(),
                        is_text_dropped: result.problem.is_some() && value.len() > SMALL,
                        result,
                    });
                }
            }
            let is_text_dropped = fragment.as_ref().is_some_and(|fragment| fragment.is_text_dropped);
            kept.insert(key.clone(), if is_text_dropped { "".into() } else { value.clone() });
            if let Some(fragment) = fragment {
                cost += fragment.result.cost;
                fragments.push(fragment);
            }
        }
        let data = SourceData::from(kept);
        let cost = if is_unfinished { 0 } else { cost + data.size() };
        ParsedSource { data, fragments: fragments.into(), cost, is_unfinished }
    }

    /// None if the key has no usable settings, or they need what is not known. The plan reports that.
    fn check(
        &mut self,
        origin: &Origin,
        source: &Source,
        key: &str,
        stored: Result<Value, Diagnostic>,
    ) -> Option<CheckResult> {
        let merge_target = self.merge_target?;
        let name = &source.id.name;
        let (item, settings) = merge_target.settings(&origin.merge_source.target_key(name, key))?;
        let reader =
            self.readers.entry(item).or_insert_with(|| FragmentReader::cached(settings, self.cache)).as_ref().ok()?;
        let facts = SourceFacts {
            object: name,
            key,
            namespace_labels: source.namespace_labels.as_ref(),
            feeds_a_secret: merge_target.spec.target_kind == Kind::Secret,
            is_from_undo: false,
        };
        if reader.lacks(&facts).is_some() {
            return None;
        }
        let encryption = origin.keys.clone().map(|keys| Encryption::new(keys, source, Some(settings)));
        let result = reader.read(&FragmentText::new(stored, encryption), &facts, None).check_result;
        self.budget.spend(source, result.work);
        Some(result)
    }
}

fn too_costly() -> Diagnostic {
    let detail = format_args!(
        "the keys before this one need the {} MiB of memory that one object has; move some to another",
        MAX_OBJECT_COST >> 20
    );
    Diagnostic::new(Reason::TooLarge, detail)
}
