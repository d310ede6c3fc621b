//! Fills a snapshot with bodies. It answers with a whole snapshot or with an error, never with a part of one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cmmc_shared::{
    api::MergeSource,
    name::{self, Name, ObjectRef},
    object::Object,
    problem::{Fault, Reason},
    select::{Body, Catalog, Feed, Snapshot},
};
use futures::{StreamExt as _, TryStreamExt as _, stream};
use tokio::time::Instant;

use super::{Cache, State, Stored, ordinal, version};
use crate::client::{Client, Detail, Error, Resource, Result};

const CONCURRENT_READS: usize = 8;
/// From this many missing bodies on, one labelled list is cheaper than a read of each.
const LIST_FROM: usize = 32;

/// Which version of an unread object was selected.
#[derive(Clone)]
struct Selected {
    version: Box<str>,
    /// A recent version of its resource at which the object had that one. etcd forgets old ones.
    as_of: u128,
}

type Versions = BTreeMap<ObjectRef, Selected>;

impl Cache {
    /// None if there is no such MergeTarget.
    pub async fn snapshot(&self, client: &Client, name: &Name) -> Result<Option<Snapshot>> {
        let select =
            |catalog: &Catalog| catalog.merge_targets.get(name).map(|merge_target| catalog.snapshot(merge_target));
        let Some(mut snapshot) = self.gather(client, select, |snapshot| &mut snapshot.feeds).await? else {
            return Ok(None);
        };
        if let (Ok(target), Body::Unread) = (&snapshot.target, &snapshot.live) {
            snapshot.live = self.read_whole(client, snapshot.account.as_ref(), target, snapshot.releasing).await?;
        }
        Ok(Some(snapshot))
    }

    /// None if there is no such MergeSource.
    pub async fn feed(&self, client: &Client, name: &Name) -> Result<Option<Feed>> {
        let select = |catalog: &Catalog| catalog.merge_sources.get(name).map(|source| catalog.feed(source));
        self.gather(client, select, std::slice::from_mut).await
    }

    /// When to ask again for the first of the objects that these feeds, or `target`'s account, were refused.
    pub fn next_retry(&self, feeds: &[Feed], target: Option<(Option<&Name>, &ObjectRef)>) -> Option<Instant> {
        let refused = feeds.iter().flat_map(|feed| {
            let members = feed.members.iter().map(|member| (&member.id, &member.body));
            let bodies = members.chain(feed.age_keys.iter().map(|(id, body)| (id, body)));
            bodies.filter(|(_, body)| matches!(body, Body::Refused(_))).map(|(id, _)| (feed.account.as_ref(), id))
        });
        let state = self.state.lock();
        let retries = refused.chain(target).filter_map(|(account, id)| Some(state.bodies.refusal(account, id)?.1));
        retries.filter(|until| *until > Instant::now()).min()
    }

    /// Every body is of the version that the catalog had at one moment. Mixed versions would show a state that never
    /// was, such as an entry that has left one object and not yet reached another.
    async fn gather<T>(
        &self,
        client: &Client,
        select: impl Fn(&Catalog) -> Option<T>,
        feeds: impl Fn(&mut T) -> &mut [Feed],
    ) -> Result<Option<T>> {
        loop {
            let (mut selected, versions, unknown_namespaces) = {
                let mut state = self.state.lock();
                state.check_complete()?;
                let Some(mut selected) = select(&state.catalog) else { return Ok(None) };
                let versions: Versions = feeds(&mut selected).iter_mut().flat_map(|feed| state.fill(feed)).collect();
                let unknown = state.unknown_namespaces(feeds(&mut selected));
                (selected, versions, unknown)
            };
            if !unknown_namespaces.is_empty() {
                self.read_namespaces(client, unknown_namespaces).await?;
                continue;
            }
            for feed in feeds(&mut selected) {
                self.read_members(client, feed, &versions).await?;
                if let Some((id, body @ Body::Unread)) = &mut feed.age_keys {
                    *body = self.read_whole(client, feed.account.as_ref(), id, false).await?;
                }
                let mut bodies = feed.members.iter().filter(|member| member.barred.is_none()).map(|it| &it.body);
                let unseen = |body: &Body| match body {
                    Body::Refused(fault) if fault.reason == Reason::Incomplete => Some(fault.clone()),
                    _ => None,
                };
                feed.doubt = feed.doubt.take().or_else(|| bodies.find_map(unseen));
            }
            return Ok(Some(selected));
        }
    }

    /// Reads the bodies that a feed lacks.
    async fn read_members(&self, client: &Client, feed: &mut Feed, versions: &Versions) -> Result<()> {
        let (source, account) = (feed.merge_source.clone(), feed.account.clone());
        let (account, kind) = (account.as_ref(), source.source_kind());
        // An earlier feed may have read the same objects a moment ago.
        let mut wanted = self.state.lock().wanted(feed, versions);
        let is_narrowed = self.catalog().policy.namespaces.is_some();

        // A service account needs no more than `get`.
        let may_list = account.is_none() && !is_narrowed && source.namespace_selector().is_empty();
        if may_list && wanted.len() >= LIST_FROM && wanted.len() * 4 >= feed.members.len() {
            let each = |object: Object| {
                let object = Object { kind, ..object };
                let (id, read_at) = (object.id(), version(&object.metadata));
                if let Some(index) = wanted.get(&id).filter(|_| read_at == ordinal(&versions[&id].version)) {
                    feed.members[*index].body = self.state.lock().keep_source(account, &source, object);
                    wanted.remove(&id);
                }
            };
            match client.list(Resource::Objects(kind), "", &source.selector().to_string(), Detail::Whole, each).await {
                Err(error) if !error.is_refusal() => return Err(error),
                _ => {}
            }
        }
        let read =
            async |(id, index): (ObjectRef, usize)| (self.read(client, account, &id, &versions[&id]).await, id, index);
        let mut reads = stream::iter(wanted).map(read).buffer_unordered(CONCURRENT_READS);
        while let Some((result, id, index)) = reads.next().await {
            feed.members[index].body = match result {
                // Without a right of its own, the controller can only go on where that is about one namespace.
                Err(error) if error.is_forbidden() && (account.is_some() || is_narrowed) => {
                    let fault =
                        Fault::new(if account.is_some() { Reason::Forbidden } else { Reason::Incomplete }, error);
                    self.state.lock().bodies.put_refusal(account, &id, versions[&id].version.clone(), fault.clone());
                    Body::Refused(fault)
                }
                result => {
                    let object = result?;
                    self.state.lock().keep_source(account, &source, object)
                }
            };
        }
        Ok(())
    }

    /// Reads exactly the version that was selected, however fast the object changes.
    async fn read(&self, client: &Client, account: Option<&Name>, id: &ObjectRef, at: &Selected) -> Result<Object> {
        let (resource, selected) = (Resource::Objects(id.kind), ordinal(&at.version));
        let found = client.acting_as(account).get::<Object>(resource, &id.name, Detail::Whole).await?;
        // An object that is gone was deleted at some later version.
        let read_at = found.as_ref().map_or(selected + 1, |object| version(&object.metadata));
        match found {
            Some(object) if read_at == selected => return Ok(object),
            _ if read_at < selected => return Err(self.went_back(resource)),
            // A watch that is far behind is no view to write from.
            _ => self.reach(resource, &id.name.namespace, read_at).await?,
        }
        // The account has shown that it may read this object, and only the controller may list.
        match client.get_as_of::<Object>(resource, &id.name, at.as_of).await {
            Ok(Some(object)) if version(&object.metadata) == selected => Ok(Object { kind: id.kind, ..object }),
            Ok(_) => Err(self.went_back(resource)),
            Err(error) if matches!(error.code(), Some(403 | 410)) => Err(Error::Incomplete(resource.plural())),
            Err(error) => Err(error),
        }
    }

    /// An object can arrive before its namespace does, or outlive it.
    async fn read_namespaces(&self, client: &Client, names: BTreeSet<Arc<str>>) -> Result<()> {
        let read = async |name: Arc<str>| {
            let found: Option<Stored> =
                client.get(Resource::Namespaces, &Name::new("", &name), Detail::Metadata).await?;
            let labels = found.iter().flat_map(|stored| stored.metadata.labels.iter().flatten()).collect();
            self.catalog().namespaces.entry(name).or_insert(labels);
            Ok(())
        };
        stream::iter(names).map(read).buffer_unordered(CONCURRENT_READS).try_collect().await
    }

    /// Reads a target, or a Secret of keys. One that the watch has not shown is asked for, as is any with `live`.
    async fn read_whole(&self, client: &Client, account: Option<&Name>, id: &ObjectRef, live: bool) -> Result<Body> {
        if !live {
            let State { catalog, bodies, .. } = &mut *self.state.lock();
            if let Some(body) = catalog.objects.get(id).and_then(|head| bodies.whole(account, id, &head.version)) {
                return Ok(body);
            }
        }
        match client.acting_as(account).get::<Object>(Resource::Objects(id.kind), &id.name, Detail::Whole).await {
            Ok(Some(object)) => {
                let object = Arc::new(object);
                self.state.lock().bodies.put_whole(account, object.clone());
                Ok(Body::Read(object))
            }
            Ok(None) => Ok(Body::Missing),
            Err(error) if error.is_forbidden() => {
                let fault = Fault::new(Reason::Forbidden, error);
                self.state.lock().bodies.put_refusal(account, id, Box::default(), fault.clone());
                Ok(Body::Refused(fault))
            }
            Err(error) => Err(error),
        }
    }
}

impl State {
    /// Fills in the bodies that are cached, and returns the versions of the others.
    fn fill(&mut self, feed: &mut Feed) -> Versions {
        let (pattern, mut unread) = (&feed.merge_source.spec.source.data, Versions::new());
        for member in feed.members.iter_mut().filter(|member| matches!(member.body, Body::Unread)) {
            let Some(head) = self.catalog.objects.get(&member.id) else { continue };
            match self.bodies.source(feed.account.as_ref(), &member.id, &head.version, pattern) {
                Some(body) => member.body = body,
                None => {
                    let cursor = self.streams.cursor(Resource::Objects(member.id.kind), &member.id.name.namespace);
                    let as_of = cursor.unwrap_or_default().max(ordinal(&head.version));
                    unread.insert(member.id.clone(), Selected { version: head.version.clone(), as_of });
                }
            }
        }
        unread
    }

    /// The members that still have to be read, each with its index. The catalog may have moved on since
    /// they were selected, so it has no say.
    fn wanted(&mut self, feed: &mut Feed, versions: &Versions) -> BTreeMap<ObjectRef, usize> {
        let (pattern, mut wanted) = (&feed.merge_source.spec.source.data, BTreeMap::new());
        for (index, member) in feed.members.iter_mut().enumerate() {
            let (Body::Unread, Some(Selected { version, .. })) = (&member.body, versions.get(&member.id)) else {
                continue;
            };
            match self.bodies.source(feed.account.as_ref(), &member.id, version, pattern) {
                Some(body) => member.body = body,
                None => drop(wanted.insert(member.id.clone(), index)),
            }
        }
        wanted
    }

    fn unknown_namespaces(&self, feeds: &[Feed]) -> BTreeSet<Arc<str>> {
        let of_members = feeds.iter().flat_map(|feed| &feed.members).filter(|member| member.namespace_labels.is_none());
        let unknown = of_members
            .map(|member| &member.id.name.namespace)
            .chain(feeds.iter().flat_map(|feed| &feed.unknown_namespaces));
        unknown.filter(|_| self.catalog.policy.namespaces.is_none()).cloned().collect()
    }

    /// Caches the keys of `object` that some MergeSource takes. `reader` may have left the catalog by now.
    fn keep_source(&mut self, account: Option<&Name>, reader: &Arc<MergeSource>, object: Object) -> Body {
        let patterns: Vec<_> =
            self.catalog.merge_sources.values().chain([reader]).map(|source| &source.spec.source.data).collect();
        self.bodies.put_source(account, object, |key| patterns.iter().any(|pattern| name::concerns(pattern, key)))
    }
}
