//! Reads one object at a time, for a snapshot.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Diagnostic, LabelSet, Name, Object, ObjectRef, Reason},
    select::Body,
};
use futures::{StreamExt as _, TryStreamExt as _, stream};

use super::{Cache, State, Stored, version};
use crate::client::{Client, Detail, Error, Resource, Result};

pub const CONCURRENT_READS: usize = 8;

impl Cache {
    /// Reads exactly the version that was `selected`, however fast the object changes. `as_of` is a recent version of
    /// its resource at which the object had that one, since etcd forgets old ones.
    pub(super) async fn read(
        &self,
        client: &Client,
        account: Option<&Name>,
        id: &ObjectRef,
        selected: u128,
        as_of: u128,
    ) -> Result<Object> {
        let resource = Resource::Objects(id.kind);
        let found = client.acting_as(account).get::<Object>(resource, &id.name, Detail::Whole).await?;
        // An object that is gone was deleted at some later version.
        let read_at = found.as_ref().map_or(selected + 1, |object| version(&object.metadata));
        match found {
            Some(object) if read_at == selected => return Ok(object),
            _ if read_at < selected => return Err(self.went_back(resource)),
            // A watch that is far behind is no view to write from.
            _ => self.reach(resource, &id.name.namespace, read_at).await?,
        }
        // The account has shown that it may read this object, and only the controller may list.
        match client.get_as_of::<Object>(resource, &id.name, as_of).await {
            Ok(Some(object)) if version(&object.metadata) == selected => Ok(Object { kind: id.kind, ..object }),
            Ok(_) => Err(self.went_back(resource)),
            Err(error) if matches!(error.code(), Some(403 | 410)) => Err(Error::Incomplete(resource.plural())),
            Err(error) => Err(error),
        }
    }

    /// An object can arrive before its namespace does, or outlive it.
    pub(super) async fn read_namespaces(&self, client: &Client, names: BTreeSet<Arc<str>>) -> Result<()> {
        let read = async |name: Arc<str>| {
            let found: Option<Stored> =
                client.get(Resource::Namespaces, &Name::new("", &name), Detail::Metadata).await?;
            let labels = match found {
                Some(stored) => stored.metadata.labels.iter().flatten().collect(),
                None => LabelSet::of_deleted_namespace(&name),
            };
            self.catalog().namespaces.entry(name).or_insert(labels);
            Ok(())
        };
        stream::iter(names).map(read).buffer_unordered(CONCURRENT_READS).try_collect().await
    }

    /// Reads a target, or a Secret of keys. One that the watch has not shown is asked for, as is any with `live`.
    pub(super) async fn read_whole(
        &self,
        client: &Client,
        account: Option<&Name>,
        id: &ObjectRef,
        live: bool,
    ) -> Result<Body> {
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
            Err(error) if error.is_forbidden() => {
                let problem = Diagnostic::new(Reason::Forbidden, error);
                self.state.lock().bodies.put_refusal(account, id, Box::default(), problem.clone());
                Ok(Body::Refused(problem))
            }
            Err(error) => Err(error),
        }
    }
}
