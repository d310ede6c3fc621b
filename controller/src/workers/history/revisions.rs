//! Lists, creates and prunes one MergeTarget's MergeRevisions on the API server.

use cmmc_shared::{
    api::{MergeRevision, MergeRevisionSpec, MergeTarget, Name, label},
    history::{self, Cut, Draft, Index},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::IgnoredAny;
use tracing::debug;

use crate::client::{Client, Detail, Error, Resource, Result};

const REVISIONS: Resource = Resource::MergeRevisions;

/// What is stored.
#[derive(Default)]
pub struct Revisions {
    index: Index,
    /// The last revision, without its changes.
    last: Option<MergeRevisionSpec>,
}

impl Revisions {
    pub async fn list(client: &Client, merge_target: &MergeTarget) -> Result<Self> {
        let mut listed = Self::default();
        let each = |item: serde_json::Value| {
            let Ok(spec) = serde_json::from_value::<MergeRevisionSpec>(item["spec"].clone()) else { return };
            listed.index.add(item["metadata"]["name"].as_str().unwrap_or_default(), &spec);
            if listed.last.as_ref().is_none_or(|last| last.revision < spec.revision) {
                listed.last = Some(MergeRevisionSpec { changes: Vec::new(), ..spec });
            }
        };
        let selector = format!("{}={}", label::REVISION_OF, merge_target.metadata.uid.as_deref().unwrap_or_default());
        client.list(REVISIONS, &merge_target.name().namespace, &selector, Detail::Whole, each).await?;
        Ok(listed)
    }

    pub async fn create(&mut self, client: &Client, merge_target: &MergeTarget, draft: &Draft) -> Result<()> {
        let Some(mut revision) = draft.revision(merge_target, self.last.as_ref()) else { return Ok(()) };
        // An earlier try may have stored it, and only the answer was lost.
        if self.last.as_ref().is_some_and(|last| is_same_change(last, &revision.spec)) {
            return Ok(());
        }
        history::fit(&mut revision.spec);
        let name = Name::of(&revision.metadata);
        client.create::<IgnoredAny>(REVISIONS, &name.namespace, &revision).await?;
        debug!(revision = %name, "recorded a change");
        self.index.add(&name.name, &revision.spec);
        self.last = Some(MergeRevisionSpec { changes: Vec::new(), ..revision.spec });
        Ok(())
    }

    pub async fn prune(&mut self, client: &Client, merge_target: &MergeTarget) -> Result<()> {
        let namespace = &merge_target.metadata.namespace;
        while let Some(cut) = self.index.next_cut(merge_target.history_limit()) {
            match cut {
                Cut::Delete(number, name) => {
                    let meta = ObjectMeta { namespace: namespace.clone(), name: Some(name), ..ObjectMeta::default() };
                    match client.delete(REVISIONS, &meta).await {
                        Err(error) if !error.is_not_found() => return Err(error),
                        _ => self.index.remove(number),
                    }
                }
                Cut::Strip(name, whose) => {
                    let name = Name::new(namespace.as_deref().unwrap_or_default(), &name);
                    let found: Option<MergeRevision> = client.get(REVISIONS, &name, Detail::Whole).await?;
                    let mut revision = found.ok_or(Error::Incomplete(REVISIONS.plural()))?;
                    history::strip(&mut revision.spec, &whose);
                    client.replace::<IgnoredAny>(REVISIONS, &name, &revision).await?;
                    self.index.add(&name.name, &revision.spec);
                }
            }
        }
        Ok(())
    }
}

fn is_same_change(a: &MergeRevisionSpec, b: &MergeRevisionSpec) -> bool {
    let second = |spec: &MergeRevisionSpec| spec.time.as_ref().map(|time| time.0.as_second());
    second(a) == second(b)
        && a.digest_before == b.digest_before
        && a.digest_after == b.digest_after
        && a.settings_digest == b.settings_digest
}
