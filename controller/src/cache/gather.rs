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

use super::{Cache, State, Stored, version};
use crate::client::{Client, Detail, Error, Resource, Result};

const CONCURRENT_READS: usize = 8;
/// From this many missing bodies on, one labelled list is cheaper than a read of each.
const LIST_FROM: usize = 32;
/// An object that changes faster than it can be read must not hold up the others.
const MAX_ATTEMPTS: usize = 3;

/// The version that each unread object had when it was selected.
type Versions = BTreeMap<ObjectRef, Box<str>>;

/// The newest version that reads have shown, by resource and namespace.
type Seen = BTreeMap<(Resource, Arc<str>), u128>;

impl Cache {
    /// None if there is no such MergeTarget.
    pub async fn snapshot(&self, client: &Client, name: &Name) -> Result<Option<Snapshot>> {
        let select =
            |catalog: &Catalog| catalog.merge_targets.get(name).map(|merge_target| catalog.snapshot(merge_target));
        let Some(mut snapshot) = self.gather(client, select, |snapshot| &mut snapshot.feeds).await? else {
            return Ok(None);
        };
        if let Ok(target) = &snapshot.target {
            snapshot.live = self.read_whole(client, snapshot.account.as_ref(), target, snapshot.releasing).await?;
        }
        Ok(Some(snapshot))
    }

    /// None if there is no such MergeSource.
    pub async fn feed(&self, client: &Client, name: &Name) -> Result<Option<Feed>> {
        self.gather(
            client,
            |catalog| catalog.merge_sources.get(name).map(|source| catalog.feed(source)),
            std::slice::from_mut,
        )
        .await
    }

    /// A read can be ahead of the watch. Merged with older bodies, it would show a state that never was, such as an
    /// entry that has left one object and not yet reached another. So the watch catches up, and we select again.
    async fn gather<T>(
        &self,
        client: &Client,
        select: impl Fn(&Catalog) -> Option<T>,
        feeds: impl Fn(&mut T) -> &mut [Feed],
    ) -> Result<Option<T>> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let (mut selected, versions, unknown_namespaces) = {
                let mut state = self.state.lock();
                if let Some((stream, _)) = state.streams.unlisted() {
                    return Err(Error::Incomplete(stream.resource.plural()));
                }
                let Some(mut selected) = select(&state.catalog) else { return Ok(None) };
                let versions: Versions = feeds(&mut selected).iter_mut().flat_map(|feed| state.fill(feed)).collect();
                let unknown = state.unknown_namespaces(feeds(&mut selected));
                (selected, versions, unknown)
            };
            if !unknown_namespaces.is_empty() {
                self.read_namespaces(client, unknown_namespaces).await?;
                continue;
            }
            let mut ahead = Seen::new();
            let mut is_exact = true;
            for feed in feeds(&mut selected) {
                is_exact &= self.read_members(client, feed, &versions, &mut ahead).await?;
                if let Some((id, body @ Body::Unread)) = &mut feed.age_keys {
                    *body = self.read_whole(client, feed.account.as_ref(), id, false).await?;
                }
            }
            for ((resource, namespace), version) in ahead {
                self.reach(resource, &namespace, version).await?;
            }
            if is_exact || attempt >= MAX_ATTEMPTS {
                return Ok(Some(selected));
            }
        }
    }

    /// Reads the bodies that a feed lacks. Returns whether each was at the version that the feed was selected at.
    async fn read_members(
        &self,
        client: &Client,
        feed: &mut Feed,
        versions: &Versions,
        ahead: &mut Seen,
    ) -> Result<bool> {
        let (source, account) = (feed.merge_source.clone(), feed.account.clone());
        let (account, client) = (account.as_ref(), client.acting_as(account.as_ref()));
        let resource = Resource::Objects(source.source_kind());
        // An earlier feed may have read the same objects a moment ago.
        let mut wanted = self.state.lock().wanted(feed, versions);
        if wanted.is_empty() {
            return Ok(true);
        }
        let selector = source.selector();
        let mut is_exact = true;
        let mut take = |members: &mut [cmmc_shared::select::Member],
                        (index, selected_at): (usize, u128),
                        found: Option<Object>| {
            let read_at = found.as_ref().map_or(0, |object| version(&object.metadata));
            if read_at != selected_at {
                is_exact = false;
                let newest = ahead.entry((resource, members[index].id.name.namespace.clone())).or_default();
                // An object that is gone was deleted at some later version.
                *newest = read_at.max(selected_at + 1).max(*newest);
            }
            let still_selected =
                found.filter(|object| selector.matches(&object.metadata.labels.iter().flatten().collect()));
            members[index].body =
                still_selected.map_or(Body::Missing, |object| self.state.lock().keep_source(account, &source, object));
        };

        // A service account needs no more than `get`.
        let sees_all = account.is_none() && self.catalog().policy.namespaces.is_none();
        if wanted.len() >= LIST_FROM
            && wanted.len() * 4 >= feed.members.len()
            && sees_all
            && source.namespace_selector().is_empty()
        {
            let each = |object: Object| {
                let object = Object { kind: source.source_kind(), ..object };
                wanted
                    .remove(&object.id())
                    .into_iter()
                    .for_each(|place| take(&mut feed.members, place, Some(object.clone())));
            };
            match client.list(resource, "", &selector.to_string(), Detail::Whole, each).await {
                Err(error) if !error.is_refusal() => return Err(error),
                _ => {}
            }
        }
        let read = async |(id, place): (ObjectRef, (usize, u128))| {
            (client.get::<Object>(resource, &id.name, Detail::Whole).await, id, place)
        };
        let mut reads = stream::iter(wanted).map(read).buffer_unordered(CONCURRENT_READS);
        while let Some((result, id, place)) = reads.next().await {
            match result {
                Err(error) if error.is_forbidden() => {
                    let fault = Fault::new(Reason::Forbidden, error);
                    self.state.lock().bodies.put_refusal(account, &id, place.1.to_string().into(), fault.clone());
                    feed.members[place.0].body = Body::Refused(fault);
                }
                result => take(&mut feed.members, place, result?),
            }
        }
        Ok(is_exact)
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
            Err(error) if error.is_forbidden() => Ok(Body::Refused(Fault::new(Reason::Forbidden, error))),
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
                None => drop(unread.insert(member.id.clone(), head.version.clone())),
            }
        }
        unread
    }

    /// The members that still have to be read, each with its index and version. The catalog may have moved on since
    /// they were selected, so it has no say.
    fn wanted(&mut self, feed: &mut Feed, versions: &Versions) -> BTreeMap<ObjectRef, (usize, u128)> {
        let (pattern, mut wanted) = (&feed.merge_source.spec.source.data, BTreeMap::new());
        for (index, member) in feed.members.iter_mut().enumerate() {
            let (Body::Unread, Some(version)) = (&member.body, versions.get(&member.id)) else { continue };
            match self.bodies.source(feed.account.as_ref(), &member.id, version, pattern) {
                Some(body) => member.body = body,
                None => drop(wanted.insert(member.id.clone(), (index, super::ordinal(version)))),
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
