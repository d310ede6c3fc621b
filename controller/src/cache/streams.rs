//! How far each watch has come, and which are down.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use cmmc_shared::{
    api::{Diagnostic, Kind, Reason},
    select::Policy,
};
use tokio::time::Instant;

use super::{Cache, State, bodies::Bodies};
use crate::client::{Error, Resource, Result};

/// One watch: a resource, in one namespace or, if that is empty, in all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stream {
    pub resource: Resource,
    pub namespace: Arc<str>,
}

pub struct Progress {
    /// Every change up to this version is in the catalog. None while the stream has to list.
    pub cursor: Option<u128>,
    /// The highest that the cursor has been since versions last went back.
    pub highest: Option<u128>,
    pub has_ever_listed: bool,
    /// Whether its watch has broken off, and the server has yet to show that the cursor still holds.
    pub is_unconfirmed: bool,
    pub last_sign_of_life: Instant,
    pub trouble: Option<Trouble>,
}

pub struct Trouble {
    pub message: String,
    /// Since when it has been answered, or not answered, as it is now.
    pub since: Instant,
    /// The HTTP status of the last answer, if there was one.
    pub code: Option<u16>,
    /// Whether it has lasted so long that nothing waits for the stream any more.
    pub is_down: bool,
}

impl Trouble {
    fn problem(&self, Stream { resource, namespace }: &Stream) -> Diagnostic {
        let place = if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace}") };
        Diagnostic::new(Reason::Incomplete, format_args!("cannot watch {}{place}: {}", resource.plural(), self.message))
    }
}

pub struct Streams {
    all: BTreeMap<Stream, Progress>,
    /// Raised to make every stream list again.
    pub epoch: u64,
}

impl Streams {
    pub fn new(policy: &Policy) -> Self {
        let namespaces = policy.namespaces.clone().unwrap_or_else(|| [String::new()].into());
        let mut resources = vec![Resource::MergeTargets, Resource::MergeSources, Resource::Objects(Kind::ConfigMap)];
        resources.extend((policy.enable_secrets == Some(true)).then_some(Resource::Objects(Kind::Secret)));
        resources.extend(policy.namespaces.is_none().then_some(Resource::Namespaces));
        let streams = resources.into_iter().flat_map(|resource| {
            namespaces.iter().map(move |name| Stream { resource, namespace: name.as_str().into() })
        });
        let start = || Progress {
            cursor: None,
            highest: None,
            has_ever_listed: false,
            is_unconfirmed: false,
            last_sign_of_life: Instant::now(),
            trouble: None,
        };
        Self { all: streams.map(|stream| (stream, start())).collect(), epoch: 0 }
    }

    pub fn get(&mut self, stream: &Stream) -> &mut Progress {
        self.all.get_mut(stream).expect("streams come from this map")
    }

    /// The namespaces in which a stream is down, each with the cause. An empty one is all.
    pub fn down(&self) -> BTreeMap<Arc<str>, Diagnostic> {
        self.outages().map(|(stream, trouble)| (stream.namespace.clone(), trouble.problem(stream))).collect()
    }

    fn outages(&self) -> impl Iterator<Item = (&Stream, &Trouble)> {
        let troubled = self.all.iter().filter_map(|(stream, progress)| Some((stream, progress.trouble.as_ref()?)));
        troubled.filter(|(_, trouble)| trouble.is_down)
    }

    /// None while the stream that carries this namespace has to list, or if there is none.
    pub fn cursor(&self, resource: Resource, namespace: &Arc<str>) -> Option<u128> {
        let get = |namespace| self.all.get(&Stream { resource, namespace });
        get(namespace.clone()).or_else(|| get(Arc::default()))?.cursor
    }
}

impl State {
    /// The first stream that is still waited for.
    fn awaited(&self) -> Option<&Stream> {
        let behind =
            self.streams.all.iter().filter(|(_, progress)| progress.cursor.is_none() || progress.is_unconfirmed);
        behind.map(|(stream, _)| stream).find(|stream| !self.catalog.unlisted.contains_key(&stream.namespace))
    }

    /// Fails unless the catalog is whole, apart from single namespaces that are down.
    pub(super) fn check_complete(&self) -> Result<()> {
        let (down, watched) = (&self.catalog.unlisted, self.catalog.policy.namespaces.as_ref());
        match (self.awaited(), down.values().next()) {
            (Some(stream), _) => Err(Error::Incomplete(stream.resource.plural())),
            (_, Some(problem)) if down.len() >= watched.map_or(1, BTreeSet::len) => {
                Err(Error::Unwatched(problem.detail.clone()))
            }
            _ => Ok(()),
        }
    }
}

impl Cache {
    pub fn streams(&self) -> Vec<Stream> {
        self.state.lock().streams.all.keys().cloned().collect()
    }

    /// Why this process is not ready: it has yet to list, or it can watch no namespace at all. One namespace that is
    /// down must not take the webhook away from the others, or stop a rollout.
    pub fn unreadiness(&self) -> Option<String> {
        let State { streams, catalog, .. } = &*self.state.lock();
        let unlisted = || streams.all.iter().filter(|(_, progress)| progress.cursor.is_none());
        let failing = unlisted().filter(|(_, progress)| progress.trouble.is_some());
        let failing: BTreeSet<_> = failing.map(|(stream, _)| &stream.namespace).collect();
        let do_all_fail = streams.all.keys().all(|stream| failing.contains(&stream.namespace));
        let (stream, progress) = unlisted().find(|(stream, progress)| {
            do_all_fail || !(progress.has_ever_listed || catalog.unlisted.contains_key(&stream.namespace))
        })?;
        let cause = progress.trouble.as_ref().map(|trouble| format!(": {}", trouble.message));
        Some(format!("{} are not listed yet{}", stream.resource.plural(), cause.unwrap_or_default()))
    }

    /// Fails if a stream is down for a cause that passes by itself, and not because it is refused.
    pub fn check_no_passing_outage(&self) -> Result<()> {
        let state = self.state.lock();
        let passing = state.streams.outages().find(|(_, trouble)| !matches!(trouble.code, Some(403 | 404)));
        passing.map_or(Ok(()), |(stream, trouble)| Err(Error::Unwatched(trouble.problem(stream).detail)))
    }

    /// Waits until there is something to plan from.
    pub async fn complete(&self) {
        self.until(|state| state.check_complete().is_ok()).await;
    }

    /// Waits until there is something to plan from, or a lasting cause to report why not.
    pub async fn decided(&self) {
        self.until(|state| state.awaited().is_none()).await;
    }

    pub fn ages(&self) -> Vec<(Stream, Duration)> {
        let state = self.state.lock();
        state.streams.all.iter().map(|(stream, it)| (stream.clone(), it.last_sign_of_life.elapsed())).collect()
    }

    /// Makes every stream list again, and forgets all that goes by a version. Nothing is planned until they have.
    pub fn relist(&self) {
        let mut state = self.state.lock();
        for progress in state.streams.all.values_mut() {
            (progress.cursor, progress.highest, progress.is_unconfirmed) = (None, None, false);
        }
        state.streams.epoch += 1;
        (state.bodies, state.sources) = (Bodies::default(), cmmc_shared::fragment::FragmentCache::default());
        state.expected.clear();
        self.progress.notify_waiters();
    }

    /// Ends at the next [`Self::relist`] after this call.
    pub fn relisting(&self) -> impl Future<Output = ()> {
        let epoch = self.state.lock().streams.epoch;
        self.until(move |state| state.streams.epoch != epoch)
    }

    /// For an answer that is older than what a watch has shown, as after a restore of etcd.
    pub(super) fn went_back(&self, resource: Resource) -> Error {
        tracing::warn!(resource = resource.plural(), "versions have gone back; listing everything again");
        self.relist();
        Error::Incomplete(resource.plural())
    }

    async fn until(&self, condition: impl Fn(&State) -> bool) {
        loop {
            let moved = self.progress.notified();
            if condition(&self.state.lock()) {
                return;
            }
            moved.await;
        }
    }

    /// Waits until the watch has delivered a version that a read has shown to exist.
    pub(super) async fn reach(&self, resource: Resource, namespace: &Arc<str>, version: u128) -> Result<()> {
        self.soon(resource, |state| state.streams.cursor(resource, namespace) >= Some(version)).await
    }

    /// Waits for what the watch of `resource` is about to show.
    pub(super) async fn soon(&self, resource: Resource, condition: impl Fn(&State) -> bool) -> Result<()> {
        /// A healthy watch is milliseconds behind.
        const PATIENCE: Duration = Duration::from_secs(2);
        tokio::time::timeout(PATIENCE, self.until(condition)).await.map_err(|_| Error::Incomplete(resource.plural()))
    }
}
