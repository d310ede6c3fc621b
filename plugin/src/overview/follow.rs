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
    connect::{self, Change, Cluster, Failure, Resource},
    error::{Error, Result},
    output::{self, progress},
};

/// One write by the controller causes several events. Those within this time lead to one reload.
const DEBOUNCE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);

pub struct Follower<'a> {
    changes: SelectAll<LocalBoxStream<'a, Change>>,
    is_lost: bool,
}

impl<'a> Follower<'a> {
    /// `namespace` is that of the MergeTargets, or None for all.
    pub fn new(cluster: &'a Cluster, namespace: Option<&'a str>, overview: &Overview) -> Self {
        let targets = overview.chosen.iter().filter_map(|merge_target| Some(merge_target.local_target()?.kind));
        let sources = overview.inputs.catalog.objects.keys().map(|id| id.kind);
        let kinds: BTreeSet<_> = targets.chain(sources).chain([Kind::ConfigMap]).collect();
        let inputs = kinds.into_iter().map(Resource::Objects).chain([Resource::MergeSources, Resource::Namespaces]);
        let watches = inputs.map(|input| connect::changes(cluster, input, None));
        let merge_targets = connect::changes(cluster, Resource::MergeTargets, namespace);
        Self { changes: watches.chain([merge_targets]).collect(), is_lost: false }
    }

    /// Waits for a change that may affect `last`, and then loads until that succeeds.
    pub async fn next(&mut self, last: &Overview, load: impl AsyncFn() -> Result<Overview>) -> Result<Overview> {
        while !self.next_change_matters(last).await? {}
        loop {
            let deadline = Instant::now() + DEBOUNCE;
            while Instant::now() < deadline
                && let Ok(outcome) = timeout_at(deadline, self.next_change_matters(last)).await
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
                Err(error) => self.mark_lost(&error),
            }
            sleep(RETRY).await;
        }
    }

    async fn next_change_matters(&mut self, last: &Overview) -> Result<bool> {
        match self.changes.next().await {
            Some(Change::Object(Resource::Objects(kind), meta)) => {
                Ok(is_input(last, &ObjectRef { kind, name: Name::of(&meta) }, &Head::of(&meta)))
            }
            Some(Change::Started | Change::Object(..)) => Ok(true),
            Some(Change::Lost(error)) => {
                self.mark_lost(&error);
                Ok(false)
            }
            Some(Change::Refused(Resource::MergeTargets, Failure::Forbidden(Error { message, .. }))) => {
                Err(Error::new(message, "ask for permission to list and watch MergeTargets"))
            }
            Some(Change::Refused(resource, Failure::Forbidden(_))) => {
                // A partial overview has already said that it does not see the inputs.
                if !last.is_partial() {
                    warn(format!("you may not watch {}s, so a change to one may show late", resource.kind()));
                }
                Ok(false)
            }
            Some(Change::Refused(_, failure)) => Err(failure.into()),
            None => Err(Error::new("every watch has ended", "run the command again")),
        }
    }

    fn mark_lost(&mut self, error: &Error) {
        if !std::mem::replace(&mut self.is_lost, true) {
            warn(format!("what is shown may be old, trying again: {}", error.message));
        }
    }
}

fn is_input(overview: &Overview, id: &ObjectRef, head: &Head) -> bool {
    let catalog = &overview.inputs.catalog;
    catalog.objects.contains_key(id)
        || overview.chosen.iter().any(|merge_target| {
            let mut sources = catalog.sources_of(&merge_target.name()).into_iter();
            merge_target.local_target().as_ref() == Some(id)
                || sources.any(|source| catalog.selects(source, id, &head.labels) != Some(false))
        })
}

fn warn(warning: String) {
    progress::clear();
    output::warn(&[warning]);
}
