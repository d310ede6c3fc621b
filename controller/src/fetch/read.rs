//! Reads single objects for a snapshot. `account` is the service account to read as, and None is the controller.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Diagnostic, LabelSet, Name, Object, ObjectRef, Reason},
    select::Body,
};
use futures::{StreamExt as _, TryStreamExt as _, stream};

use crate::{
    client::{Client, Detail, Error, Resource, Result},
    watch::{State, Store, Stored, parse_version, version_of},
};

/// Each can hold some megabytes. Six reach the default rate limit while an answer takes up to 30 ms.
pub const CONCURRENT_READS: usize = 6;

/// One version of a source that has to be read.
pub struct Wanted {
    pub account: Option<Name>,
    pub id: ObjectRef,
    pub version: Box<str>,
    /// A recent version of the whole resource at which the object had `version`, since etcd forgets old ones.
    pub as_of: u128,
}

/// Reads exactly the wanted version, however fast the object changes.
pub async fn exact(store: &Store, client: &Client, wanted: &Wanted) -> Result<Object> {
    let Wanted { account, id, as_of, .. } = wanted;
    let version = parse_version(&wanted.version);
    let resource = Resource::Objects(id.kind);
    let found = client.acting_as(account.as_ref()).get_object(id).await?;
    // An object that is gone was deleted at some later version.
    let read_at = found.as_ref().map_or(version + 1, |object| version_of(&object.metadata));
    match found {
        Some(object) if read_at == version => return Ok(object),
        _ if read_at < version => return Err(store.versions_went_back(resource)),
        // Nothing may be written from a watch that is far behind.
        _ => store.until_version(resource, &id.name.namespace, read_at).await?,
    }
    // The account has shown that it may read this object, and only the controller may list.
    match client.get_as_of(id, *as_of).await {
        Ok(Some(object)) if version_of(&object.metadata) == version => Ok(object),
        Ok(_) => Err(store.versions_went_back(resource)),
        Err(error) if matches!(error.code(), Some(403 | 410)) => Err(Error::Incomplete(resource.plural())),
        Err(error) => Err(error),
    }
}

/// Adds the labels of namespaces to the catalog. An object can arrive before its namespace does, or outlive it.
pub async fn namespaces(store: &Store, client: &Client, names: BTreeSet<Arc<str>>) -> Result<()> {
    let read = async |name: Arc<str>| {
        let found: Option<Stored> = client.get(Resource::Namespaces, &Name::new("", &name), Detail::Metadata).await?;
        let labels = match found {
            Some(stored) => stored.metadata.labels.iter().flatten().collect(),
            None => LabelSet::of_deleted_namespace(&name),
        };
        store.catalog().namespaces.entry(name).or_insert(labels);
        Ok(())
    };
    stream::iter(names).map(read).buffer_unordered(CONCURRENT_READS).try_collect().await
}

/// A target, or a Secret with encryption keys. It is read unless the version that the watch has shown is cached.
pub async fn cached(store: &Store, client: &Client, account: Option<&Name>, id: &ObjectRef) -> Result<Body> {
    {
        let State { catalog, bodies, .. } = &mut *store.state();
        if let Some(body) = catalog.objects.get(id).and_then(|head| bodies.get(account, id, &head.version)) {
            return Ok(body);
        }
    }
    fresh(store, client, account, id).await
}

/// The same, read in any case.
pub async fn fresh(store: &Store, client: &Client, account: Option<&Name>, id: &ObjectRef) -> Result<Body> {
    match client.acting_as(account).get_object(id).await {
        Ok(Some(object)) => {
            let object = Arc::new(object);
            store.state().bodies.put(account, object.clone());
            Ok(Body::Read(object))
        }
        Ok(None) => Ok(Body::Missing),
        Err(error) if error.is_forbidden() => {
            let problem = Diagnostic::new(Reason::Forbidden, error);
            store.state().bodies.put_refusal(account, id, Box::default(), problem.clone());
            Ok(Body::Refused(problem))
        }
        Err(error) => Err(error),
    }
}
