//! Stores the changes that were noted as MergeRevisions, and prunes those. Nothing here can hold up a merge.

use std::time::Duration;

use cmmc_shared::{
    api::{MergeRevision, MergeRevisionSpec, MergeTarget, Name, label},
    history::{self, Cut, Draft, Index},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::IgnoredAny;
use tokio::time::Instant;
use tracing::debug;

use super::{Reconciler, history::Journal};
use crate::client::{Detail, Error, Resource, Result};

const REVISIONS: Resource = Resource::MergeRevisions;

type Stored = (Index, Option<MergeRevisionSpec>);

impl Reconciler {
    pub(super) async fn reconcile_history(&self, name: &Name) -> Result<()> {
        let error = match self.store_revisions(name).await {
            Ok(()) => return Ok(()),
            Err(error) => error,
        };
        let is_lasting = error.is_refusal() || error.code() == Some(404);
        let merge_target = self.journal(name, |journal| {
            // After a lasting failure the waiting drafts are dropped, and the next revision shows a gap.
            journal.waiting.retain(|_| !is_lasting);
            journal.must_prune &= !is_lasting;
            if matches!(error, Error::Unanswered(_)) {
                journal.unsure_until = Some(Instant::now() + self.background.timeout());
            }
            (is_lasting && !std::mem::replace(&mut journal.is_failing, true)).then(|| journal.merge_target.clone())
        });
        if let Some(merge_target) = merge_target.flatten() {
            let cause = if error.code() == Some(404) {
                "the CRD of MergeRevision is not installed".into()
            } else {
                error.to_string()
            };
            let message = format!("Cannot record history, and merging goes on: {cause}");
            self.events.warn_once(Resource::MergeTargets, &merge_target.metadata, "HistoryFailed", &message);
            self.metrics.targets.lock().get_mut(name).into_iter().for_each(|it| it.is_history_failing = true);
        }
        if is_lasting { Ok(()) } else { Err(error) }
    }

    fn journal<T>(&self, name: &Name, work: impl FnOnce(&mut Journal) -> T) -> Option<T> {
        self.histories.lock().get_mut(name).map(work)
    }

    async fn store_revisions(&self, name: &Name) -> Result<()> {
        loop {
            let task = self.journal(name, |journal| {
                journal
                    .waiting
                    .extend(journal.open.take_if(|(.., end)| *end <= Instant::now()).map(|(draft, ..)| draft));
                if let Some((.., end)) = &journal.open {
                    self.cache
                        .queues
                        .histories
                        .add_after(name.clone(), (*end - Instant::now()).max(Duration::from_millis(1)));
                }
                if journal.unsure_until.take_if(|until| *until <= Instant::now()).is_some() {
                    (journal.stored, journal.must_prune) = (None, true);
                }
                if let Some(until) = journal.unsure_until {
                    self.cache.queues.histories.add_after(name.clone(), until - Instant::now());
                }
                let draft = journal.waiting.front().cloned();
                // After a failure, what is stored is listed again.
                (draft.is_some() || journal.must_prune)
                    .then(|| (journal.merge_target.clone(), draft, journal.stored.take()))
            });
            let Some((merge_target, draft, stored)) = task.flatten() else { return Ok(()) };
            let mut stored = match stored {
                Some(stored) => stored,
                None => self.list_revisions(&merge_target).await?,
            };
            if let Some(draft) = draft.as_ref().filter(|_| merge_target.history_limit() > 0) {
                self.create_revision(&merge_target, draft, &mut stored).await?;
            }
            let is_same = |journal: &Journal| journal.merge_target.metadata.uid == merge_target.metadata.uid;
            self.journal(name, |journal| (is_same(journal) && draft.is_some()).then(|| journal.waiting.pop_front()));
            self.journal(name, |journal| journal.must_prune = true);
            self.prune(&merge_target, &mut stored.0).await?;
            self.journal(name, |journal| {
                journal.must_prune = journal.merge_target.history_limit() < merge_target.history_limit();
                (journal.stored, journal.is_failing) = (is_same(journal).then_some(stored), false);
            });
            self.metrics.targets.lock().get_mut(name).into_iter().for_each(|it| it.is_history_failing = false);
        }
    }

    async fn list_revisions(&self, merge_target: &MergeTarget) -> Result<Stored> {
        let (mut index, mut last) = Stored::default();
        let each = |item: serde_json::Value| {
            let Ok(spec) = serde_json::from_value::<MergeRevisionSpec>(item["spec"].clone()) else { return };
            index.add(item["metadata"]["name"].as_str().unwrap_or_default(), &spec);
            if last.as_ref().is_none_or(|last| last.revision < spec.revision) {
                last = Some(MergeRevisionSpec { changes: Vec::new(), ..spec });
            }
        };
        let selector = format!("{}={}", label::REVISION_OF, merge_target.metadata.uid.as_deref().unwrap_or_default());
        self.background.list(REVISIONS, &merge_target.name().namespace, &selector, Detail::Whole, each).await?;
        Ok((index, last))
    }

    async fn create_revision(
        &self,
        merge_target: &MergeTarget,
        draft: &Draft,
        (index, last): &mut Stored,
    ) -> Result<()> {
        let Some(mut revision) = draft.revision(merge_target, last.as_ref()) else { return Ok(()) };
        let essence = |it: &MergeRevisionSpec| {
            let time = it.time.as_ref().map(|time| time.0.as_second());
            (time, [&it.digest_before, &it.digest_after, &it.settings_digest].map(String::clone))
        };
        // It is stored already, and only the answer was lost.
        if last.as_ref().map(essence) == Some(essence(&revision.spec)) {
            return Ok(());
        }
        history::fit(&mut revision.spec);
        let name = Name::of(&revision.metadata);
        self.background.create::<IgnoredAny>(REVISIONS, &name.namespace, &revision).await?;
        debug!(revision = %name, "recorded a change");
        index.add(&name.name, &revision.spec);
        *last = Some(MergeRevisionSpec { changes: Vec::new(), ..revision.spec });
        Ok(())
    }

    async fn prune(&self, merge_target: &MergeTarget, index: &mut Index) -> Result<()> {
        let (client, namespace) = (&self.background, merge_target.metadata.namespace.clone());
        while let Some(cut) = index.next_cut(merge_target.history_limit()) {
            match cut {
                Cut::Delete(number, name) => {
                    let meta = ObjectMeta { namespace: namespace.clone(), name: Some(name), ..ObjectMeta::default() };
                    client
                        .delete(REVISIONS, &meta)
                        .await
                        .or_else(|it| if it.is_not_found() { Ok(()) } else { Err(it) })?;
                    index.remove(number);
                }
                Cut::Strip(name, whose) => {
                    let name = Name::new(namespace.as_deref().unwrap_or_default(), &name);
                    let found: Option<MergeRevision> = client.get(REVISIONS, &name, Detail::Whole).await?;
                    let mut revision = found.ok_or(Error::Incomplete(REVISIONS.plural()))?;
                    history::strip(&mut revision.spec, &whose);
                    client.replace::<IgnoredAny>(REVISIONS, &name, &revision).await?;
                    index.add(&name.name, &revision.spec);
                }
            }
        }
        Ok(())
    }
}
