//! Which watches there are, how far each has come, and which are down.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{Diagnostic, Kind, Reason},
    select::Policy,
};
use tokio::time::Instant;

use crate::client::{Error, Resource, Result};

/// How long a stream is waited for while the server refuses it.
const DOWN_AFTER_REFUSALS: Duration = Duration::from_secs(5);
/// The same while the server does not answer. No status can be written then either, so there is no hurry.
const DOWN_AFTER_SILENCE: Duration = Duration::from_mins(1);

/// One watch: a resource, in one namespace or, if that is empty, in all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stream {
    pub resource: Resource,
    pub namespace: Arc<str>,
}

impl Stream {
    /// Whether it carries MergeTargets or MergeSources.
    pub(super) fn is_of_our_kinds(&self) -> bool {
        matches!(self.resource, Resource::MergeTargets | Resource::MergeSources)
    }

    pub(super) fn covers(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || *self.namespace == *namespace
    }
}

pub(super) struct Progress {
    /// Every change up to this version is in the catalog. None while the stream has to list.
    pub cursor: Option<u128>,
    /// The highest that the cursor has been since versions last went back.
    pub highest: Option<u128>,
    pub has_ever_listed: bool,
    /// Whether its watch has broken off, and the server has yet to show that the cursor still holds.
    pub is_unconfirmed: bool,
    pub last_sign_of_life: Instant,
    pub failure: Option<WatchFailure>,
}

pub(super) struct WatchFailure {
    pub message: String,
    /// The HTTP status of the last answer, if there was one.
    code: Option<u16>,
    /// Since when the server has been refusing, or since when it has been silent.
    since: Instant,
    /// Whether it has lasted so long that nothing waits for the stream any more.
    is_down: bool,
}

impl WatchFailure {
    pub fn after(previous: Option<&Self>, message: String, code: Option<u16>) -> Self {
        let since = match previous {
            Some(previous) if previous.code.is_some() == code.is_some() => previous.since,
            _ => Instant::now(),
        };
        let limit = if code.is_some() { DOWN_AFTER_REFUSALS } else { DOWN_AFTER_SILENCE };
        let is_down = previous.is_some_and(|previous| previous.is_down) || since.elapsed() >= limit;
        Self { message, code, since, is_down }
    }

    fn problem(&self, Stream { resource, namespace }: &Stream) -> Diagnostic {
        let place = if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace}") };
        Diagnostic::new(Reason::Incomplete, format_args!("cannot watch {}{place}: {}", resource.plural(), self.message))
    }
}

pub struct Streams {
    pub(super) all: BTreeMap<Stream, Progress>,
    /// How often all streams have been made to list again.
    pub(super) relists: u64,
}

impl Streams {
    pub(super) fn new(policy: &Policy) -> Self {
        let mut resources = vec![Resource::MergeTargets, Resource::MergeSources, Resource::Objects(Kind::ConfigMap)];
        if policy.enable_secrets == Some(true) {
            resources.push(Resource::Objects(Kind::Secret));
        }
        if policy.namespaces.is_none() {
            resources.push(Resource::Namespaces);
        }
        let mut all = BTreeMap::new();
        for namespace in policy.namespaces.clone().unwrap_or_else(|| [String::new()].into()) {
            for &resource in &resources {
                let progress = Progress {
                    cursor: None,
                    highest: None,
                    has_ever_listed: false,
                    is_unconfirmed: false,
                    last_sign_of_life: Instant::now(),
                    failure: None,
                };
                all.insert(Stream { resource, namespace: namespace.as_str().into() }, progress);
            }
        }
        Self { all, relists: 0 }
    }

    pub(super) fn get(&mut self, stream: &Stream) -> &mut Progress {
        self.all.get_mut(stream).expect("streams come from this map")
    }

    pub(super) fn restart(&mut self) {
        for progress in self.all.values_mut() {
            progress.cursor = None;
            progress.highest = None;
            progress.is_unconfirmed = false;
        }
        self.relists += 1;
    }

    /// None while the stream that carries this namespace has to list, or if there is none.
    pub fn cursor(&self, resource: Resource, namespace: &Arc<str>) -> Option<u128> {
        let get = |namespace| self.all.get(&Stream { resource, namespace });
        get(namespace.clone()).or_else(|| get(Arc::default()))?.cursor
    }

    /// The namespaces in which a stream is down, each with the cause. An empty one is all.
    pub(super) fn down(&self) -> BTreeMap<Arc<str>, Diagnostic> {
        self.outages().map(|(stream, failure)| (stream.namespace.clone(), failure.problem(stream))).collect()
    }

    /// Fails if a stream is down for a cause that passes by itself, and not because it is refused.
    pub fn check_no_passing_outage(&self) -> Result<()> {
        match self.outages().find(|(_, failure)| !matches!(failure.code, Some(403 | 404))) {
            Some((stream, failure)) => Err(Error::Unwatched(failure.problem(stream).detail)),
            None => Ok(()),
        }
    }

    fn outages(&self) -> impl Iterator<Item = (&Stream, &WatchFailure)> {
        let failing = self.all.iter().filter_map(|(stream, progress)| Some((stream, progress.failure.as_ref()?)));
        failing.filter(|(_, failure)| failure.is_down)
    }
}
