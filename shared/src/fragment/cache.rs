//! Parsed sources, kept by version. What one service account has read is never served to another.

use std::sync::Arc;

use foldhash::HashMap;

use super::{limit_memory, memory::retry_left_out};
use crate::{
    api::{LabelSet, MergeTarget, Name, ObjectRef},
    format::{Digest, Hasher, ParseCache},
    select::{Catalog, EditMark, Feed, Source, Stage},
    sops::Unwrapped,
};

#[derive(Clone)]
pub struct FragmentCache {
    /// An object has one item for each MergeSource that selects it.
    sources: HashMap<ObjectRef, Vec<CachedSource>>,
    /// The entries and trees, which take far more memory than the texts and so have a bound of their own.
    parsed: ParseCache,
}

#[derive(Clone)]
struct CachedSource {
    settings: Arc<FeedSettings>,
    version: Box<str>,
    mark: Option<EditMark>,
    namespace_labels: Option<LabelSet>,
    unwrapped: Option<Arc<Unwrapped>>,
    /// `Parsed` or `OverMemoryLimit`.
    stage: Stage,
}

/// All of a feed that parsing its sources depends on.
#[derive(PartialEq)]
struct FeedSettings {
    merge_source: Name,
    account: Option<Name>,
    source_key: String,
    /// Of the MergeTarget's keys, the route to them and the age keys.
    digest: Digest,
}

impl Default for FragmentCache {
    fn default() -> Self {
        Self { sources: HashMap::default(), parsed: ParseCache::enabled() }
    }
}

impl FragmentCache {
    /// The part that parsing and planning for one MergeTarget use, on any thread.
    pub fn parse_cache(&self, merge_target: Name) -> ParseCache {
        self.parsed.for_target(merge_target)
    }

    /// Takes the selected sources as far as they have come before.
    pub fn fill(&self, merge_target: Option<&MergeTarget>, feeds: &mut [Feed]) {
        if self.sources.is_empty() {
            return;
        }
        for (settings, feed) in settings_of(merge_target, feeds).into_iter().zip(&mut *feeds) {
            for source in feed.sources.iter_mut().filter(|source| source.needs_fetching()) {
                self.fill_source(&settings, source);
            }
        }
        limit_memory(feeds);
    }

    /// The same for all feeds of a MergeTarget. Only they show whether a source that was over the memory limit fits now.
    pub fn fill_all(&self, merge_target: Option<&MergeTarget>, feeds: &mut [Feed]) {
        self.fill(merge_target, feeds);
        retry_left_out(feeds);
    }

    fn fill_source(&self, settings: &FeedSettings, source: &mut Source) {
        let items = self.sources.get(&source.id).into_iter().flatten();
        for item in items.filter(|item| item.version == source.version) {
            source.mark = item.mark;
            if item.fits(settings, source) {
                source.stage = item.stage.clone();
                source.unwrapped.clone_from(&item.unwrapped);
                return;
            }
            // Under other settings it must be parsed again, but need not be fetched again.
            if let Stage::Parsed(parsed) = &item.stage
                && item.settings.account == settings.account
                && item.settings.source_key == settings.source_key
                && !parsed.has_dropped_text()
            {
                source.stage = Stage::Fetched(parsed.data.clone());
            }
        }
    }

    /// Keeps the sources that are parsed, unless `catalog` has another version by now.
    pub fn keep(&mut self, merge_target: Option<&MergeTarget>, feeds: &[Feed], catalog: &Catalog) {
        for (settings, feed) in settings_of(merge_target, feeds).into_iter().zip(feeds) {
            for source in feed.sources.iter().filter(|source| !source.awaits_a_key()) {
                self.keep_source(&settings, source, catalog);
            }
        }
    }

    fn keep_source(&mut self, settings: &Arc<FeedSettings>, source: &Source, catalog: &Catalog) {
        let stage = match &source.stage {
            Stage::Parsed(parsed) | Stage::Waiting(Some(parsed)) => Stage::Parsed(parsed.clone()),
            Stage::OverMemoryLimit(cost) => Stage::OverMemoryLimit(*cost),
            _ => return,
        };
        let is_no_news = |item: &CachedSource| {
            let (Stage::Parsed(known), Stage::Parsed(new)) = (&item.stage, &stage) else { return false };
            // Another task may have finished it meanwhile.
            let is_further = new.is_unfinished && !known.is_unfinished;
            Arc::ptr_eq(known, new) || (is_further && item.fits(settings, source))
        };
        if self.sources.get(&source.id).is_some_and(|items| items.iter().any(is_no_news))
            || catalog.objects.get(&source.id).is_none_or(|head| head.version != source.version)
        {
            return;
        }
        let items = self.sources.entry(source.id.clone()).or_insert_with(|| Vec::with_capacity(1));
        items.retain(|item| item.settings.merge_source != settings.merge_source);
        items.push(CachedSource {
            settings: settings.clone(),
            version: source.version.clone(),
            mark: source.mark,
            namespace_labels: source.namespace_labels.clone(),
            unwrapped: source.unwrapped.clone(),
            stage,
        });
    }

    /// Carries an object over a change that left its data alone.
    pub fn renumber(&mut self, id: &ObjectRef, from: &str, to: &str) {
        let Some(items) = self.sources.get_mut(id) else { return };
        for item in items.iter_mut().filter(|item| *item.version == *from) {
            item.version = to.into();
        }
    }

    pub fn remove(&mut self, id: &ObjectRef) {
        self.sources.remove(id);
    }

    /// Keeps only what `catalog` still has.
    pub fn sweep(&mut self, catalog: &Catalog) {
        self.retain(|id, item| {
            catalog.objects.get(id).is_some_and(|head| head.version == item.version)
                && catalog.merge_sources.contains_key(&item.settings.merge_source)
        });
    }

    /// Forgets what service accounts have read, so that their permissions are tested again.
    pub fn forget_impersonated(&mut self) {
        self.retain(|_, item| item.settings.account.is_none());
    }

    fn retain(&mut self, stays: impl Fn(&ObjectRef, &CachedSource) -> bool) {
        self.sources.retain(|id, items| {
            items.retain(|item| stays(id, item));
            !items.is_empty()
        });
    }
}

impl CachedSource {
    /// Whether parsing the source again would give the same.
    fn fits(&self, settings: &FeedSettings, source: &Source) -> bool {
        self.version == source.version
            && *self.settings == *settings
            && self.namespace_labels == source.namespace_labels
    }
}

fn settings_of(merge_target: Option<&MergeTarget>, feeds: &[Feed]) -> Vec<Arc<FeedSettings>> {
    let keys = merge_target.map(|merge_target| (&merge_target.spec.data, merge_target.spec.target_kind));
    let keys = Digest::of("keys", serde_json::to_string(&keys).unwrap_or_default());
    let mut all = Vec::with_capacity(feeds.len());
    for feed in feeds {
        let spec = &feed.merge_source.spec;
        let mut hasher = Hasher::new("feed");
        hasher.add(keys).add(&spec.target.data).add([u8::from(spec.decryption.is_some())]);
        if let Some((_, age_keys)) = &feed.age_keys {
            // The debug form of a body has its version, and none of its values.
            hasher.add(format!("{age_keys:?}"));
        }
        all.push(Arc::new(FeedSettings {
            merge_source: feed.merge_source.name(),
            account: feed.account.clone(),
            source_key: spec.source.data.clone(),
            digest: hasher.finish(),
        }));
    }
    all
}
