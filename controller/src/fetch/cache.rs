//! Makes the snapshot that a plan starts from. The answer is a whole snapshot or an error, never a part of one.

use std::{ops::Deref, sync::Arc};

use cmmc_shared::{
    api::{Name, Object},
    fragment,
    reconcile::View,
    select::{Body, Feed, Policy, Snapshot, Source, SourceData, Stage},
};
use tokio::time::Instant;

use super::{
    KeyService,
    gather::{Gathering, PARSED, Scope},
    key_service, read,
};
use crate::{
    client::{Client, Result},
    planner::Planner,
    watch::Store,
};

/// The watches' [`Store`], with the means to fetch the bodies of what it lists.
pub struct Cache {
    pub store: Arc<Store>,
    pub(super) key_service: Option<KeyService>,
}

impl Deref for Cache {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Cache {
    pub fn new(policy: Policy, key_service: Option<KeyService>) -> Self {
        Self { store: Arc::new(Store::new(policy)), key_service }
    }

    /// None if there is no such MergeTarget. A target in another cluster stays unread.
    pub async fn snapshot(&self, client: &Client, name: &Name) -> Result<Option<Snapshot>> {
        self.gather_snapshot(client, name, Scope::AllFeeds).await
    }

    /// The same, but a namespace's changes wait once it has had its share of checks.
    pub async fn snapshot_within_budget(&self, client: &Client, name: &Name) -> Result<Option<Snapshot>> {
        self.gather_snapshot(client, name, Scope::AllFeedsWithinBudget).await
    }

    async fn gather_snapshot(&self, client: &Client, name: &Name, scope: Scope) -> Result<Option<Snapshot>> {
        loop {
            let (mut snapshot, gathering) = {
                let state = self.state();
                state.check_complete()?;
                let Some(merge_target) = state.catalog.merge_targets.get(name) else { return Ok(None) };
                let mut snapshot = state.catalog.snapshot(merge_target);
                snapshot.parse_cache = state.fragments.parse_cache(name.clone());
                let feeds = std::mem::take(&mut snapshot.feeds);
                (snapshot, Gathering::new(self, client, &state, Some(merge_target.clone()), feeds, scope))
            };
            let Some(feeds) = gathering.run().await? else { continue };
            snapshot.feeds = feeds;
            if let (Ok(target), Body::Unread) = (&snapshot.target, &snapshot.live)
                && !snapshot.merge_target.is_remote()
            {
                let account = snapshot.account.as_ref();
                snapshot.live = if snapshot.releasing {
                    read::fresh(self, client, account, target).await?
                } else {
                    read::cached(self, client, account, target).await?
                };
            }
            return Ok(Some(snapshot));
        }
    }

    /// The sources of one MergeSource. None if there is no such MergeSource.
    pub async fn feed(&self, client: &Client, name: &Name) -> Result<Option<Feed>> {
        loop {
            let gathering = {
                let state = self.state();
                state.check_complete()?;
                let catalog = &state.catalog;
                let Some(source) = catalog.merge_sources.get(name) else { return Ok(None) };
                let merge_target = source.merge_target().ok().and_then(|name| catalog.merge_targets.get(&name));
                Gathering::new(self, client, &state, merge_target.cloned(), vec![catalog.feed(source)], Scope::OneFeed)
            };
            if let Some(mut feeds) = gathering.run().await? {
                return Ok(feeds.pop());
            }
        }
    }

    /// When to gather these feeds again, because a read was forbidden or a data key is not known yet.
    pub fn next_retry(&self, feeds: &[Feed]) -> Option<Instant> {
        let bodies = &mut self.state().bodies;
        let mut retries = Vec::new();
        for feed in feeds {
            let account = feed.account.as_ref();
            for source in &feed.sources {
                if let Stage::Refused(problem) = &source.stage {
                    retries.extend(bodies.retry_at(account, &source.id, &Body::Refused(problem.clone())));
                }
            }
            if let Some((id, body)) = &feed.age_keys {
                retries.extend(bodies.retry_at(account, id, body));
            }
            if feed.sources.iter().any(Source::awaits_a_key) {
                retries.push(Instant::now() + key_service::RECHECK);
            }
        }
        retries.into_iter().min()
    }
}

/// About how much memory its plan takes: for the fragments, and for the live value or the next, if that is longer.
pub fn plan_cost(snapshot: &Snapshot) -> usize {
    let next: usize = snapshot.sources().filter_map(Source::data).map(SourceData::size).sum();
    let live = snapshot.live.object().map_or(0, Object::size);
    fragment::cost(&snapshot.feeds)
        + parse_cost(fragment::unparsed_bytes(&snapshot.feeds).unwrap_or(0) + live.max(next))
}

/// About how much memory so many bytes of text take once they are parsed.
pub fn parse_cost(bytes: usize) -> usize {
    PARSED * bytes
}

pub async fn plan(planner: Planner, snapshot: Snapshot) -> View {
    planner.run(plan_cost(&snapshot), move || View::of(snapshot)).await
}
