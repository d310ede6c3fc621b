//! Loads an overview again whenever an input changes. The number of watches does not grow with sources or targets.

use std::{collections::BTreeSet, time::Duration};

use cmmc_shared::{
    api::{Kind, Name, ObjectRef},
    select::Head,
};
use futures::{
    StreamExt,
    stream::{LocalBoxStream, SelectAll},
};
use tokio::time::{Instant, sleep, timeout_at};

use super::Overview;
use crate::{
    connect::{Change, Cluster, Failure, Resource},
    error::{Error, Result},
    output::{self, progress},
};

/// One write by the controller is several events, which are read as one.
const SETTLE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);

pub struct Follower<'a> {
    changes: SelectAll<LocalBoxStream<'a, Change>>,
    is_lost: bool,
}

impl<'a> Follower<'a> {
    /// `namespace` is that of the MergeTargets, or None for all.
    pub fn new(cluster: &'a Cluster, namespace: Option<&'a str>, overview: &Overview) -> Self {
        let targets = overview.chosen.iter().filter_map(|each| Some(each.local_target()?.kind));
        let sources = overview.world.catalog.objects.keys().map(|id| id.kind);
        let kinds: BTreeSet<_> = targets.chain(sources).chain([Kind::ConfigMap]).collect();
        let inputs = kinds.into_iter().map(Resource::Objects).chain([Resource::MergeSources, Resource::Namespaces]);
        let watches = inputs.map(|input| cluster.watch(input, None));
        Self { changes: watches.chain([cluster.watch(Resource::MergeTargets, namespace)]).collect(), is_lost: false }
    }

    /// Waits for a change that may bear on `last`, and then loads until that succeeds.
    pub async fn next(&mut self, last: &Overview, load: impl AsyncFn() -> Result<Overview>) -> Result<Overview> {
        while !self.next_matters(last).await? {}
        loop {
            let settled = Instant::now() + SETTLE;
            while Instant::now() < settled
                && let Ok(outcome) = timeout_at(settled, self.next_matters(last)).await
            {
                outcome?;
            }
            match Box::pin(load()).await {
                Ok(overview) => {
                    if std::mem::take(&mut self.is_lost) {
                        warn("the cluster answers again".into());
                    }
                    return Ok(overview);
                }
                Err(error) => self.lose(&error),
            }
            sleep(RETRY).await;
        }
    }

    async fn next_matters(&mut self, last: &Overview) -> Result<bool> {
        match self.changes.next().await {
            Some(Change::Object(Resource::Objects(kind), meta)) => {
                Ok(is_input(last, &ObjectRef { kind, name: Name::of(&meta) }, &Head::of(&meta)))
            }
            Some(Change::Started | Change::Object(..)) => Ok(true),
            Some(Change::Lost(error)) => {
                self.lose(&error);
                Ok(false)
            }
            Some(Change::Refused(Resource::MergeTargets, Failure::Forbidden(Error { message, .. }))) => {
                Err(Error::new(message, "ask for the right to list and watch MergeTargets"))
            }
            Some(Change::Refused(resource, Failure::Forbidden(_))) => {
                // A partial overview has already said that it does not see the inputs.
                if !last.is_partial() {
                    let what = if let Resource::Objects(kind) = resource {
                        format!("{kind}s")
                    } else {
                        format!("{resource:?}")
                    };
                    warn(format!("you may not watch {what}, so a change to one may show late"));
                }
                Ok(false)
            }
            Some(Change::Refused(_, failure)) => Err(failure.into()),
            None => Err(Error::new("every watch has ended", "run the command again")),
        }
    }

    fn lose(&mut self, error: &Error) {
        if !std::mem::replace(&mut self.is_lost, true) {
            warn(format!("what is shown may be old, trying again: {}", error.message));
        }
    }
}

fn is_input(overview: &Overview, id: &ObjectRef, head: &Head) -> bool {
    let catalog = &overview.world.catalog;
    catalog.objects.contains_key(id)
        || overview.chosen.iter().any(|each| {
            let mut sources = catalog.sources_of(&each.name()).into_iter();
            each.local_target().is_some_and(|target| target == *id)
                || sources.any(|source| catalog.selects(source, id, &head.labels) != Some(false))
        })
}

fn warn(warning: String) {
    progress::clear();
    output::warn(&[warning]);
}
