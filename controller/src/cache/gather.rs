//! Fills a snapshot with bodies. It answers with a whole snapshot or with an error, never with a part of one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cmmc_shared::{
    api::{Diagnostic, Kind, MergeTarget, Name, Object, ObjectRef, Reason},
    format::kept,
    fragment::{self, Budget},
    reconcile::View,
    select::{Body, Catalog, Feed, Member, Snapshot},
};
use foldhash::HashMap;
use futures::{StreamExt as _, stream};
use tokio::time::Instant;

use super::{Cache, State, ordinal, read::CONCURRENT_READS, version};
use crate::{
    client::{Client, Resource, Result},
    key_service::{self, Turn},
    planner::Planner,
};

/// From this many missing bodies on, one labelled list is cheaper than a read of each.
const LIST_FROM: usize = 32;
/// About how much memory a byte of text takes once it is parsed.
const PARSED: usize = 16;

/// Which of the changed objects are checked before a gathering ends.
#[derive(Clone, Copy)]
enum Checked {
    All,
    /// As many as each namespace's budget for one plan allows. The others wait.
    WithinBudget,
}

/// Some or all of a MergeTarget's feeds, while they are read.
struct Gathering<'a> {
    cache: &'a Cache,
    client: &'a Client,
    merge_target: Option<Arc<MergeTarget>>,
    feeds: &'a mut Vec<Feed>,
    /// Where the watches stood when the members were selected, by kind and namespace.
    cursors: HashMap<(Kind, Arc<str>), u128>,
    /// The bytes that are read and not sifted yet.
    raw: usize,
    turn: Turn,
    checked: Checked,
    budget: Budget,
    /// Whether members have been made to wait since the reads that are under way were chosen.
    has_deferred: bool,
}

/// About how much memory its plan takes: for the fragments, and for the live value or the next, if that is longer.
pub fn plan_cost(snapshot: &Snapshot) -> usize {
    let members = snapshot.feeds.iter().flat_map(|feed| &feed.members);
    let next: usize = members.filter_map(|member| member.body.object()).map(Object::size).sum();
    let live = snapshot.live.object().map_or(0, Object::size);
    fragment::cost(&snapshot.feeds) + PARSED * (fragment::unparsed_bytes(&snapshot.feeds).unwrap_or(0) + live.max(next))
}

pub async fn plan(planner: Planner, snapshot: Snapshot) -> View {
    let (name, memory) = (snapshot.merge_target.name(), plan_cost(&snapshot));
    let plan = move || View::of(snapshot);
    planner
        .run(memory, move || if Planner::keeps_readings() { kept::with_readings_of(&name, plan) } else { plan() })
        .await
}

impl Cache {
    /// None if there is no such MergeTarget. A target in another cluster stays unread.
    pub async fn snapshot(&self, client: &Client, name: &Name) -> Result<Option<Snapshot>> {
        self.gather_snapshot(client, name, Checked::All).await
    }

    /// The same, but a namespace's changes wait once it has had its share of checks.
    pub async fn snapshot_within_budget(&self, client: &Client, name: &Name) -> Result<Option<Snapshot>> {
        self.gather_snapshot(client, name, Checked::WithinBudget).await
    }

    async fn gather_snapshot(&self, client: &Client, name: &Name, checked: Checked) -> Result<Option<Snapshot>> {
        let select = |catalog: &Catalog| {
            let merge_target = catalog.merge_targets.get(name)?;
            Some((Some(merge_target.clone()), catalog.snapshot(merge_target)))
        };
        let Some(mut snapshot) = self.gather(client, select, |snapshot| &mut snapshot.feeds, true, checked).await?
        else {
            return Ok(None);
        };
        if let (Ok(target), Body::Unread) = (&snapshot.target, &snapshot.live)
            && !snapshot.merge_target.is_remote()
        {
            snapshot.live = self.read_whole(client, snapshot.account.as_ref(), target, snapshot.releasing).await?;
        }
        Ok(Some(snapshot))
    }

    /// None if there is no such MergeSource.
    pub async fn feed(&self, client: &Client, name: &Name) -> Result<Option<Feed>> {
        let select = |catalog: &Catalog| {
            let source = catalog.merge_sources.get(name)?;
            let merge_target = source.merge_target().ok().and_then(|name| catalog.merge_targets.get(&name));
            Some((merge_target.cloned(), vec![catalog.feed(source)]))
        };
        Ok(self.gather(client, select, |feeds| feeds, false, Checked::All).await?.and_then(|mut feeds| feeds.pop()))
    }

    /// When to ask again for the first of the objects that these feeds, or `target`'s account, were refused.
    pub fn next_retry(&self, feeds: &[Feed], target: Option<(Option<&Name>, &ObjectRef, &Body)>) -> Option<Instant> {
        let bodies = feeds.iter().flat_map(|feed| {
            let members = feed.members.iter().map(|member| (&member.id, &member.body));
            let bodies = members.chain(feed.age_keys.iter().map(|(id, body)| (id, body)));
            bodies.map(|(id, body)| (feed.account.as_ref(), id, body))
        });
        let mut state = self.state.lock();
        let retries = bodies.chain(target).filter_map(|(account, id, body)| match body {
            Body::Refused(problem) => state.bodies.retry(account, id, problem),
            _ => None,
        });
        let mut members = feeds.iter().flat_map(|feed| &feed.members);
        retries.chain(members.any(Member::awaits_a_key).then(|| Instant::now() + key_service::RECHECK)).min()
    }

    /// Every body is of the version that the catalog had at one moment. Mixed versions would show a state that never
    /// was, such as an entry that has left one object and not yet reached another.
    async fn gather<T>(
        &self,
        client: &Client,
        select: impl Fn(&Catalog) -> Option<(Option<Arc<MergeTarget>>, T)>,
        feeds: impl Fn(&mut T) -> &mut Vec<Feed>,
        are_all: bool,
        checked: Checked,
    ) -> Result<Option<T>> {
        loop {
            let (merge_target, mut selected, cursors, unknown_namespaces) = {
                let state = self.state.lock();
                state.check_complete()?;
                let Some((merge_target, mut selected)) = select(&state.catalog) else { return Ok(None) };
                let feeds = feeds(&mut selected);
                let (cursors, unknown) = (state.cursors(feeds), state.unknown_namespaces(feeds));
                (merge_target, selected, cursors, unknown)
            };
            if unknown_namespaces.is_empty() {
                let feeds = feeds(&mut selected);
                let mut gathering = Gathering {
                    cache: self,
                    client,
                    merge_target,
                    feeds,
                    cursors,
                    raw: 0,
                    turn: Turn::default(),
                    checked,
                    budget: Budget::for_one_plan(),
                    has_deferred: false,
                };
                gathering.run(are_all).await?;
                return Ok(Some(selected));
            }
            self.read_namespaces(client, unknown_namespaces).await?;
        }
    }
}

impl Gathering<'_> {
    async fn run(&mut self, are_all: bool) -> Result<()> {
        for feed in &mut *self.feeds {
            if let Some((id, body @ Body::Unread)) = &mut feed.age_keys {
                *body = self.cache.read_whole(self.client, feed.account.as_ref(), id, false).await?;
            }
        }
        self.cache.state.lock().fill(self.merge_target.as_deref(), self.feeds, are_all);
        // What an earlier plan has left waiting comes before anything new is read.
        self.parse_sources().await;
        for feed in 0..self.feeds.len() {
            self.list(feed).await?;
        }
        while !self.read_each().await? {}
        self.parse_sources().await;
        for feed in &mut *self.feeds {
            let mut bodies = feed.members.iter().filter(|member| member.excluded.is_none()).map(|it| &it.body);
            let unseen = |body: &Body| match body {
                Body::Refused(problem) if problem.reason == Reason::Incomplete => Some(problem.clone()),
                _ => None,
            };
            let outage = || feed.members.iter().find_map(|member| member.unwrapped.as_ref()?.outage.clone());
            feed.doubt = feed.doubt.take().or_else(|| bodies.find_map(unseen)).or_else(outage);
        }
        Ok(())
    }

    /// Lists a feed's members, if it lacks many, for as long as they are small.
    async fn list(&mut self, index: usize) -> Result<()> {
        let feed = &self.feeds[index];
        let (source, wanted) = (feed.merge_source.clone(), feed.members.iter().filter(|it| it.wants_body()).count());
        // A service account needs no more than `get`, and a list would bring what is not allowed too.
        let may_list = feed.account.is_none()
            && self.cache.catalog().policy.namespaces.is_none()
            && source.namespace_selector().is_empty()
            && feed.members.iter().all(|member| member.excluded.is_none());
        if !may_list || wanted < LIST_FROM || wanted * 4 < feed.members.len() {
            return Ok(());
        }
        let (client, kind, mut token) = (self.client, source.source_kind(), None);
        loop {
            let page = match client
                .small_page(Resource::Objects(kind), &source.selector().to_string(), token, fragment::BATCH)
                .await
            {
                Err(error) if !error.is_refusal() => return Err(error),
                answer => answer.ok().flatten(),
            };
            let Some((objects, next)) = page else { return Ok(()) };
            for object in objects {
                let object = Object { kind, ..object };
                self.take(None, &object.id(), version(&object.metadata), Ok(object)).await;
            }
            let Some(next) = next else { return Ok(()) };
            token = Some(next);
        }
    }

    /// Reads the oldest changes first. Returns false if it has stopped because some of the rest now wait.
    async fn read_each(&mut self) -> Result<bool> {
        self.has_deferred = false;
        let mut wanted = BTreeMap::new();
        for feed in &*self.feeds {
            for Member { id, version, .. } in feed.members.iter().filter(|member| member.wants_body()) {
                let cursor = self.cursors[&(id.kind, id.name.namespace.clone())];
                wanted.insert((feed.account.clone(), id.clone()), (version.clone(), cursor.max(ordinal(version))));
            }
        }
        let mut wanted = Vec::from_iter(wanted);
        wanted.sort_by_key(|(_, (version, _))| ordinal(version));
        let (cache, client) = (self.cache, self.client);
        let is_narrowed = cache.catalog().policy.namespaces.is_some();
        let read = async |((account, id), (version, as_of)): ((Option<Name>, ObjectRef), (Box<str>, u128))| {
            (cache.read(client, account.as_ref(), &id, ordinal(&version), as_of).await, account, id, version)
        };
        let mut reads = stream::iter(wanted).map(read).buffer_unordered(CONCURRENT_READS);
        while let Some((result, account, id, version)) = reads.next().await {
            let answer = match result {
                // Without a right of its own, the controller can only go on where that is about one namespace.
                Err(error) if error.is_forbidden() && (account.is_some() || is_narrowed) => {
                    let problem =
                        Diagnostic::new(if account.is_some() { Reason::Forbidden } else { Reason::Incomplete }, error);
                    cache.state.lock().bodies.put_refusal(account.as_ref(), &id, version.clone(), problem.clone());
                    Err(problem)
                }
                result => Ok(result.inspect(|_| cache.state.lock().bodies.end_refusal(account.as_ref(), &id))?),
            };
            self.take(account.as_ref(), &id, ordinal(&version), answer).await;
            if self.has_deferred {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives what an account has read to every member that wants it.
    async fn take(
        &mut self,
        account: Option<&Name>,
        id: &ObjectRef,
        version: u128,
        answer: std::result::Result<Object, Diagnostic>,
    ) {
        let body =
            answer.map_or_else(Body::Refused, |it| Body::Read(Arc::new(Object { data: it.data, ..Object::default() })));
        for feed in self.feeds.iter_mut().filter(|feed| feed.account.as_ref() == account) {
            let Ok(index) = feed.members.binary_search_by(|member| member.id.cmp(id)) else { continue };
            let member = &mut feed.members[index];
            if member.wants_body() && ordinal(&member.version) == version {
                *member = member.with_body(body.clone());
                self.raw += body.object().map_or(0, Object::size);
            }
        }
        if self.raw >= fragment::BATCH {
            self.parse_sources().await;
        }
    }

    async fn unwrap_keys(&mut self, bytes: usize) {
        let Some(service) = &self.cache.key_service else { return };
        let has_raw = |feed: &Feed| fragment::unparsed_bytes(std::slice::from_ref(feed)).is_some();
        for feed in self.feeds.iter_mut().filter(|feed| feed.merge_source.spec.decryption.is_some() && has_raw(feed)) {
            let (copy, namespace) = (feed.clone(), feed.merge_source.name().namespace);
            let needs = self.client.around().planner.run(PARSED * bytes, move || fragment::needs(&copy)).await;
            for (index, needs) in needs.into_iter().filter(|(_, needs)| !needs.is_empty()) {
                let member = &mut feed.members[index];
                let unwrapped = service.unwrap(&namespace, needs, self.turn.of(&member.id.name.namespace)).await;
                member.unwrapped = Some(Arc::new(unwrapped));
            }
        }
    }

    /// Even where all is checked, the planner's thread is given up after each budget, so that other plans get a turn.
    async fn parse_sources(&mut self) {
        if let Some(bytes) = fragment::unparsed_bytes(self.feeds) {
            self.unwrap_keys(bytes).await;
        }
        while let Some(bytes) = fragment::unparsed_bytes(self.feeds) {
            let (merge_target, mut feeds) = (self.merge_target.clone(), std::mem::take(self.feeds));
            let mut budget = self.budget.clone();
            let work = move || {
                fragment::parse_within(merge_target.as_deref(), &mut feeds, &mut budget);
                (feeds, budget)
            };
            (*self.feeds, self.budget) = self.client.around().planner.run(PARSED * bytes, work).await;
            match self.checked {
                Checked::All => self.budget = Budget::for_one_plan(),
                Checked::WithinBudget => self.has_deferred |= self.budget.defer(self.feeds),
            }
            let State { catalog, sources, .. } = &mut *self.cache.state.lock();
            sources.keep(self.merge_target.as_deref(), self.feeds, catalog);
        }
        self.raw = 0;
    }
}

impl State {
    /// Fills in what is known of the members.
    fn fill(&mut self, merge_target: Option<&MergeTarget>, feeds: &mut [Feed], are_all: bool) {
        self.sources.fill(merge_target, feeds, are_all);
        for feed in feeds {
            for member in feed.members.iter_mut().filter(|member| member.wants_body()) {
                if let Some(body) = self.bodies.refused(feed.account.as_ref(), &member.id, &member.version) {
                    *member = member.with_body(body);
                }
            }
        }
    }

    fn cursors(&self, feeds: &[Feed]) -> HashMap<(Kind, Arc<str>), u128> {
        let cursor = |(kind, namespace): &(Kind, Arc<str>)| self.streams.cursor(Resource::Objects(*kind), namespace);
        let mut cursors = HashMap::default();
        for Member { id, .. } in feeds.iter().flat_map(|feed| &feed.members) {
            cursors.entry((id.kind, id.name.namespace.clone())).or_insert_with_key(|it| cursor(it).unwrap_or_default());
        }
        cursors
    }

    fn unknown_namespaces(&self, feeds: &[Feed]) -> BTreeSet<Arc<str>> {
        let of_members = feeds.iter().flat_map(|feed| &feed.members).filter(|member| member.namespace_labels.is_none());
        let unknown = of_members
            .map(|member| &member.id.name.namespace)
            .chain(feeds.iter().flat_map(|feed| &feed.unknown_namespaces));
        unknown.filter(|_| self.catalog.policy.namespaces.is_none()).cloned().collect()
    }
}
