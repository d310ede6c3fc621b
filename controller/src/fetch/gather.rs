//! Reads and parses the sources that the catalog has selected.
//!
//! Every body is of the version that the catalog had at one moment. Mixed versions would show a state that never was,
//! such as an entry that has left one object and not yet reached another.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use cmmc_shared::{
    api::{Diagnostic, Kind, MergeTarget, Name, ObjectRef, Reason},
    format::ParseCache,
    fragment::{self, Budget},
    select::{Body, Feed, Source, SourceData, Stage},
};
use foldhash::HashMap;
use futures::{StreamExt as _, stream};

use super::{
    cache::Cache,
    read::{self, CONCURRENT_READS, Wanted},
};
use crate::{
    client::{Client, Resource, Result},
    watch::{State, parse_version, version_of},
};

/// From this many missing bodies on, one labelled list is cheaper than a read of each.
const LIST_FROM: usize = 32;
/// The most bytes that one page may have, and how many are listed before they are parsed.
const LIST_BATCH: usize = 4 << 20;
/// About how much memory a byte of text takes once it is parsed.
pub const PARSED: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    OneFeed,
    AllFeeds,
    /// Only as many changed sources are checked as each namespace's budget for one plan allows. The others wait.
    AllFeedsWithinBudget,
}

/// Some or all of a MergeTarget's feeds, while they are read.
pub struct Gathering<'a> {
    cache: &'a Cache,
    client: &'a Client,
    merge_target: Option<Arc<MergeTarget>>,
    feeds: Vec<Feed>,
    scope: Scope,
    /// Where the watches stood when the sources were selected, by kind and namespace.
    cursors: HashMap<(Kind, Arc<str>), u128>,
    /// The namespaces whose labels the selection needed, and the catalog lacked.
    unknown_namespaces: BTreeSet<Arc<str>>,
    unparsed_bytes: usize,
    /// The time that each namespace's sources have spent at the key service.
    key_service_time: HashMap<Arc<str>, Duration>,
    budget: Budget,
    parse_cache: ParseCache,
    /// Whether sources have been made to wait since the reads that are under way were chosen.
    has_deferred: bool,
}

impl<'a> Gathering<'a> {
    /// `state` must not have been unlocked since `feeds` were selected from it.
    pub fn new(
        cache: &'a Cache,
        client: &'a Client,
        state: &State,
        merge_target: Option<Arc<MergeTarget>>,
        feeds: Vec<Feed>,
        scope: Scope,
    ) -> Self {
        let mut cursors = HashMap::default();
        let mut unknown_namespaces = BTreeSet::new();
        // Under `--namespaces`, the controller has no right to read them.
        let reads_namespaces = state.catalog.policy.namespaces.is_none();
        for feed in &feeds {
            if reads_namespaces {
                unknown_namespaces.extend(feed.unknown_namespaces.iter().cloned());
            }
            for Source { id, namespace_labels, .. } in &feed.sources {
                let cursor =
                    || state.streams.cursor(Resource::Objects(id.kind), &id.name.namespace).unwrap_or_default();
                cursors.entry((id.kind, id.name.namespace.clone())).or_insert_with(cursor);
                if reads_namespaces && namespace_labels.is_none() {
                    unknown_namespaces.insert(id.name.namespace.clone());
                }
            }
        }
        let parse_cache = merge_target.as_ref().map(|merge_target| state.fragments.parse_cache(merge_target.name()));
        Self {
            cache,
            client,
            merge_target,
            feeds,
            scope,
            cursors,
            unknown_namespaces,
            unparsed_bytes: 0,
            key_service_time: HashMap::default(),
            budget: Budget::for_one_plan(),
            parse_cache: parse_cache.unwrap_or_default(),
            has_deferred: false,
        }
    }

    /// None if namespaces had to be read first, so that the feeds must be selected again.
    pub async fn run(mut self) -> Result<Option<Vec<Feed>>> {
        if !self.unknown_namespaces.is_empty() {
            read::namespaces(self.cache, self.client, self.unknown_namespaces).await?;
            return Ok(None);
        }
        for feed in &mut self.feeds {
            if let Some((id, body @ Body::Unread)) = &mut feed.age_keys {
                *body = read::cached(self.cache, self.client, feed.account.as_ref(), id).await?;
            }
        }
        self.fill_from_cache();
        // What an earlier plan has left waiting comes before anything new is read.
        self.parse_sources().await;
        for feed in 0..self.feeds.len() {
            self.list(feed).await?;
        }
        while !self.read_each().await? {}
        self.parse_sources().await;
        for feed in self.feeds.iter_mut().filter(|feed| feed.outage.is_none()) {
            feed.outage = why_incomplete(feed);
        }
        Ok(Some(self.feeds))
    }

    fn sees_all_namespaces(&self) -> bool {
        self.cache.catalog().policy.namespaces.is_none()
    }

    fn fill_from_cache(&mut self) {
        let mut state = self.cache.state();
        if self.scope == Scope::OneFeed {
            state.fragments.fill(self.merge_target.as_deref(), &mut self.feeds);
        } else {
            state.fragments.fill_all(self.merge_target.as_deref(), &mut self.feeds);
        }
        for feed in &mut self.feeds {
            for source in feed.sources.iter_mut().filter(|source| source.needs_fetching()) {
                if let Some(body) = state.bodies.refusal(feed.account.as_ref(), &source.id, &source.version) {
                    source.stage = body.into();
                }
            }
        }
    }

    /// Lists a feed's sources, if it lacks many, for as long as they are small.
    async fn list(&mut self, index: usize) -> Result<()> {
        let feed = &self.feeds[index];
        let wanted = feed.sources.iter().filter(|source| source.needs_fetching()).count();
        // A service account needs no more than `get`, and a list would bring what is not allowed too.
        let may_list = feed.account.is_none()
            && self.sees_all_namespaces()
            && feed.merge_source.namespace_selector().is_empty()
            && feed.sources.iter().all(|source| source.excluded.is_none());
        if !may_list || wanted < LIST_FROM || wanted * 4 < feed.sources.len() {
            return Ok(());
        }
        let kind = feed.merge_source.source_kind();
        let selector = feed.merge_source.selector().to_string();
        let mut token = None;
        loop {
            let page = match self.client.small_page(kind, &selector, token, LIST_BATCH).await {
                Ok(Some(page)) => page,
                Err(error) if !error.is_refusal() => return Err(error),
                _ => return Ok(()),
            };
            token = page.next_token();
            for object in page.items.unwrap_or_default() {
                let (id, version) = (object.id(), version_of(&object.metadata));
                self.set_stage(None, &id, version, &Stage::Fetched(object.data.into()));
                self.parse_full_batch(LIST_BATCH).await;
            }
            if token.is_none() {
                return Ok(());
            }
        }
    }

    /// What is still to be read, the oldest changes first.
    fn wanted(&self) -> Vec<Wanted> {
        let mut sources = BTreeMap::new();
        for feed in &self.feeds {
            for source in feed.sources.iter().filter(|source| source.needs_fetching()) {
                sources.insert((source.change_order, &feed.account, &source.id), source);
            }
        }
        let mut wanted = Vec::new();
        for ((_, account, id), Source { version, .. }) in sources {
            let as_of = self.cursors[&(id.kind, id.name.namespace.clone())].max(parse_version(version));
            wanted.push(Wanted { account: account.clone(), id: id.clone(), version: version.clone(), as_of });
        }
        wanted
    }

    /// Returns false if it has stopped early, because some of the rest now wait.
    async fn read_each(&mut self) -> Result<bool> {
        self.has_deferred = false;
        let Self { cache, client, .. } = *self;
        let read = async |wanted: Wanted| (read::exact(cache, client, &wanted).await, wanted);
        let mut reads = stream::iter(self.wanted()).map(read).buffer_unordered(CONCURRENT_READS);
        while let Some((result, Wanted { account, id, version, .. })) = reads.next().await {
            let account = account.as_ref();
            let stage = match result {
                Ok(object) => {
                    cache.state().bodies.end_refusal(account, &id);
                    Stage::Fetched(object.data.into())
                }
                // If the controller itself lacks the right, it can only go on where that concerns one namespace.
                Err(error) if error.is_forbidden() && (account.is_some() || !self.sees_all_namespaces()) => {
                    let reason = if account.is_some() { Reason::Forbidden } else { Reason::Incomplete };
                    let problem = Diagnostic::new(reason, error);
                    cache.state().bodies.put_refusal(account, &id, version.clone(), problem.clone());
                    Stage::Refused(problem)
                }
                Err(error) => return Err(error),
            };
            self.set_stage(account, &id, parse_version(&version), &stage);
            self.parse_full_batch(fragment::BATCH).await;
            if self.has_deferred {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives what an account has read to every source that wants it.
    fn set_stage(&mut self, account: Option<&Name>, id: &ObjectRef, version: u128, stage: &Stage) {
        for feed in self.feeds.iter_mut().filter(|feed| feed.account.as_ref() == account) {
            let Ok(index) = feed.sources.binary_search_by(|source| source.id.cmp(id)) else { continue };
            let source = &mut feed.sources[index];
            if source.needs_fetching() && parse_version(&source.version) == version {
                source.stage = stage.clone();
                source.unwrapped = None;
                self.unparsed_bytes += source.data().map_or(0, SourceData::size);
            }
        }
    }

    async fn unwrap_keys(&mut self, bytes: usize) {
        let Some(service) = &self.cache.key_service else { return };
        for feed in &mut self.feeds {
            if feed.merge_source.spec.decryption.is_none()
                || fragment::unparsed_bytes(std::slice::from_ref(feed)).is_none()
            {
                continue;
            }
            let copy = feed.clone();
            let needs =
                self.client.surroundings().planner.run(PARSED * bytes, move || fragment::keys_to_unwrap(&copy)).await;
            let namespace = feed.merge_source.name().namespace;
            for (index, needs) in needs.into_iter().filter(|(_, needs)| !needs.is_empty()) {
                let source = &mut feed.sources[index];
                let spent = self.key_service_time.entry(source.id.name.namespace.clone()).or_default();
                source.unwrapped = Some(Arc::new(service.unwrap(&namespace, needs, spent).await));
            }
        }
    }

    /// Parses what has been fetched, once that is so many bytes.
    async fn parse_full_batch(&mut self, bytes: usize) {
        if self.unparsed_bytes >= bytes {
            self.parse_sources().await;
        }
    }

    /// Even where all is checked, the planner's thread is given up after each budget, so that other plans get a turn.
    async fn parse_sources(&mut self) {
        if let Some(bytes) = fragment::unparsed_bytes(&self.feeds) {
            self.unwrap_keys(bytes).await;
        }
        while let Some(bytes) = fragment::unparsed_bytes(&self.feeds) {
            let merge_target = self.merge_target.clone();
            let mut feeds = std::mem::take(&mut self.feeds);
            let mut budget = self.budget.clone();
            let parse_cache = self.parse_cache.clone();
            let work = move || {
                fragment::parse_within(merge_target.as_deref(), &mut feeds, &mut budget, &parse_cache);
                (feeds, budget)
            };
            (self.feeds, self.budget) = self.client.surroundings().planner.run(PARSED * bytes, work).await;
            if self.scope == Scope::AllFeedsWithinBudget {
                self.has_deferred |= self.budget.defer(&mut self.feeds);
            } else {
                self.budget = Budget::for_one_plan();
            }
            let State { catalog, fragments, .. } = &mut *self.cache.state();
            fragments.keep(self.merge_target.as_deref(), &self.feeds, catalog);
        }
        self.unparsed_bytes = 0;
    }
}

/// Why a feed may be incomplete: the controller could not read a source, or the key service is away.
fn why_incomplete(feed: &Feed) -> Option<Diagnostic> {
    for source in feed.sources.iter().filter(|source| source.excluded.is_none()) {
        if let Stage::Refused(problem) = &source.stage
            && problem.reason == Reason::Incomplete
        {
            return Some(problem.clone());
        }
    }
    feed.sources.iter().find_map(|source| source.unwrapped.as_ref()?.outage.clone())
}
