//! Asks the API server whether the catalog is behind, where acting on an old view would do harm.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{name::Name, select::Catalog};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{Cache, Stored, Stream, ordinal, version};
use crate::client::{Client, Detail, Error, Resource, Result};

/// With more selectors than this for one kind, one list of the whole kind is cheaper.
const MAX_SELECTORS: usize = 4;

impl Cache {
    /// Waits until the watches have shown all that now decides which objects feed this MergeTarget.
    pub async fn catch_up(&self, client: &Client, name: &Name) -> Result<()> {
        let streams = self.streams();
        for stream in &streams {
            if matches!(stream.resource, Resource::MergeSources | Resource::MergeTargets) {
                self.await_list(client, stream, "").await?;
            }
        }
        for stream in &streams {
            let selectors = selectors(&self.catalog(), name, stream.resource);
            for selector in if selectors.len() > MAX_SELECTORS { [String::new()].into() } else { selectors } {
                self.await_list(client, stream, &selector).await?;
            }
        }
        Ok(())
    }

    /// Fails if a namespace has never been listed, since what seems to be gone may then be there.
    pub fn check_all_seen(&self) -> Result<()> {
        let state = self.state.lock();
        let fault = state.streams.never_listed().and_then(|namespace| state.catalog.unlisted.get(namespace));
        fault.map_or(Ok(()), |fault| Err(Error::Unwatched(fault.detail.clone())))
    }

    async fn await_list(&self, client: &Client, Stream { resource, namespace }: &Stream, selector: &str) -> Result<()> {
        if self.catalog().unlisted.contains_key(namespace) {
            return Ok(());
        }
        let (cursor, mut newest) = (self.state.lock().streams.cursor(*resource, namespace), 0);
        let each = |it: Stored| newest = newest.max(version(&it.metadata));
        match client.list(*resource, namespace, selector, Detail::Metadata, each).await {
            // A selector that the server cannot parse matches nothing.
            Err(error) if error.code() == Some(400) => {}
            // A watch outlives its right. Only a new one shows whether the namespace is down.
            Err(error) if error.is_missing_right() && !namespace.is_empty() => {
                self.relist();
                return Err(error);
            }
            listed if Some(ordinal(listed.as_ref().map_err(Error::clone)?)) < cursor => {
                return Err(self.went_back(*resource));
            }
            _ => {}
        }
        self.reach(*resource, namespace, newest).await
    }

    /// Reads a MergeTarget or MergeSource again, after a write to it has shown that ours is old.
    pub async fn refresh(&self, client: &Client, resource: Resource, of: &ObjectMeta) -> Result<()> {
        match client.get(resource, &Name::of(of), Detail::Whole).await? {
            Some(stored) => self.put(resource, stored),
            None => self.remove(resource, of),
        }
        Ok(())
    }
}

/// The selectors by which objects of this resource decide what feeds a MergeTarget.
fn selectors(catalog: &Catalog, name: &Name, resource: Resource) -> BTreeSet<String> {
    let counts = |source: &&Arc<_>| catalog.refusal(source).or_else(|| catalog.prohibition(source)).is_none();
    let sources = catalog.sources_of(name).into_iter().filter(counts);
    match resource {
        Resource::Objects(kind) => {
            sources.filter(|source| source.source_kind() == kind).map(|source| source.selector().to_string()).collect()
        }
        Resource::Namespaces => {
            let allowed = catalog.merge_targets.get(name).and_then(|it| it.spec.allowed_sources.namespaces());
            let all = sources.map(|source| source.namespace_selector()).chain(allowed);
            all.filter(|selector| !selector.is_empty()).map(|selector| selector.to_string()).collect()
        }
        _ => BTreeSet::new(),
    }
}
