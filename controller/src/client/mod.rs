//! Requests to the API server. [`Client`] builds them, and a [`Connection`] sends each with a deadline, a place in the
//! rate limit and a metric.

mod config;
mod connection;
mod dial;
mod error;
mod limit;
mod retry;

use std::{future::ready, sync::Arc, time::Duration};

pub use cmmc_shared::api::{FIELD_MANAGER, Resource};
use cmmc_shared::api::{Kind, ListItem, Name, Object, ObjectRef};
pub use config::{connect, pod_namespace};
use connection::{Connection, read_at_most};
pub use dial::dial;
pub use error::Error;
use futures::{AsyncBufReadExt as _, Stream, StreamExt as _, TryStreamExt as _};
use http::Request;
use http_body_util::BodyExt as _;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta};
use kube::{
    api::{
        DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, VersionMatch, WatchEvent,
        WatchParams,
    },
    client::Body,
    core::request,
};
pub use limit::{Lane, Rate, TokenBucket};
pub use retry::{Backoff, HEALTHY_WATCH};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use tokio::time::Instant;

use crate::{options::Options, surroundings::Surroundings};

/// Small, since a page of metadata can carry a copy of every object in an annotation.
const PAGE_SIZE: u32 = 100;
/// kube refuses a longer one.
const MAX_WATCH: Duration = Duration::from_secs(290);
/// How long after its end a watch may stay open before it counts as dead.
const WATCH_GRACE: Duration = Duration::from_secs(3);

pub type Result<T> = std::result::Result<T, Error>;
type BuiltRequest = std::result::Result<Request<Vec<u8>>, request::Error>;

/// How much of an object to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Whole,
    Metadata,
}

#[derive(Clone)]
pub struct Client {
    connection: Arc<Connection>,
    lane: Lane,
    /// The service account that requests are made as. None is the controller.
    account: Option<Name>,
    is_dry_run: bool,
}

#[derive(Deserialize)]
pub struct Page<T> {
    metadata: ListMeta,
    #[serde(default = "Option::default")]
    pub items: Option<Vec<T>>,
}

impl<T> Page<T> {
    /// None on the last page.
    pub fn next_token(&self) -> Option<String> {
        self.metadata.continue_.clone().filter(|token| !token.is_empty())
    }
}

impl Page<ListItem> {
    fn of_kind(self, kind: Kind) -> Result<Page<Object>> {
        let objects = self.items.into_iter().flatten().map(|item| item.into_object(kind));
        let objects = objects.collect::<serde_json::Result<_>>().map_err(|error| Error::undecodable(&error))?;
        Ok(Page { metadata: self.metadata, items: Some(objects) })
    }
}

impl Client {
    pub fn new(surroundings: Surroundings, options: &Options) -> Self {
        let connection = Arc::new(Connection::new(surroundings, options));
        Self { connection, lane: Lane::Foreground, account: None, is_dry_run: false }
    }

    /// A client of another cluster, with a rate limit of its own.
    pub fn for_remote_cluster(&self, config: kube::Config) -> anyhow::Result<Self> {
        let connection = Arc::new(self.connection.to_remote_cluster(config)?);
        Ok(Self { connection, lane: self.lane, account: None, is_dry_run: false })
    }

    pub fn in_lane(&self, lane: Lane) -> Self {
        Self { lane, ..self.clone() }
    }

    pub fn acting_as(&self, account: Option<&Name>) -> Self {
        Self { account: account.cloned(), ..self.clone() }
    }

    /// A client whose creates, replacements and deletions are checked by the server, and not stored.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    pub fn host(&self) -> &str {
        &self.surroundings().transport.host
    }

    pub fn surroundings(&self) -> &Surroundings {
        &self.connection.surroundings
    }

    pub fn timeout(&self) -> Duration {
        self.connection.timeout
    }

    /// How long the server is asked to keep a watch open.
    pub fn watch_lifetime(&self) -> Duration {
        self.timeout().min(MAX_WATCH)
    }

    pub fn reconnect(&self) {
        self.connection.reconnect();
    }

    /// Lets writes through until `deadline`. Each is checked, since a process that was paused wakes its tasks in any order.
    pub fn lead_until(&self, deadline: Instant) {
        *self.connection.leader_until.lock() = Some(deadline);
    }

    /// None if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, resource: Resource, name: &Name, detail: Detail) -> Result<Option<T>> {
        let path = resource.path(&name.namespace);
        let request = match detail {
            Detail::Whole => path.get(&name.name, &GetParams::default()),
            Detail::Metadata => path.get_metadata(&name.name, &GetParams::default()),
        };
        match self.send(request).await {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    /// A whole ConfigMap or Secret, if there is one.
    pub async fn get_object(&self, id: &ObjectRef) -> Result<Option<Object>> {
        self.get(Resource::Objects(id.kind), &id.name, Detail::Whole).await
    }

    /// An object as it was at `version` of its resource. Only a list can ask for that.
    pub async fn get_as_of(&self, ObjectRef { kind, name }: &ObjectRef, version: u128) -> Result<Option<Object>> {
        let params = ListParams::default().fields(&format!("metadata.name={}", name.name));
        let params = params.at(&version.to_string()).matching(VersionMatch::Exact);
        let page: Page<ListItem> = self.send(Resource::Objects(*kind).path(&name.namespace).list(&params)).await?;
        Ok(page.of_kind(*kind)?.items.into_iter().flatten().next())
    }

    /// Calls `each` for every object, page by page, and returns the version of the list. An empty namespace is all.
    pub async fn list<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: &str,
        selector: &str,
        detail: Detail,
        mut each: impl FnMut(T),
    ) -> Result<String> {
        // Before each removal, these two kinds are listed to see that no watch lags, so their pages are large.
        let is_ours = matches!(resource, Resource::MergeSources | Resource::MergeTargets);
        let path = resource.path(namespace);
        let mut params =
            list_params(selector, if is_ours && detail == Detail::Metadata { 50 * PAGE_SIZE } else { PAGE_SIZE });
        loop {
            let request = if detail == Detail::Whole { path.list(&params) } else { path.list_metadata(&params) };
            let page: Page<T> = self.send(request).await?;
            params.continue_token = page.next_token();
            for item in page.items.unwrap_or_default() {
                each(item);
            }
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// The version that a list would have now, for the cost of one object's metadata.
    pub async fn current_version(&self, resource: Resource, namespace: &str) -> Result<String> {
        let request = resource.path(namespace).list_metadata(&ListParams::default().limit(1));
        let page: Page<IgnoredAny> = self.send(request).await?;
        Ok(page.metadata.resource_version.unwrap_or_default())
    }

    /// One page of whole objects from all namespaces. None if it is over `max_bytes`.
    pub async fn small_page(
        &self,
        kind: Kind,
        selector: &str,
        token: Option<String>,
        max_bytes: usize,
    ) -> Result<Option<Page<Object>>> {
        let params = ListParams { continue_token: token, ..list_params(selector, PAGE_SIZE) };
        let read = async |body: Body| Ok(read_at_most(body, max_bytes).await.ok());
        let request = Resource::Objects(kind).path("").list(&params);
        let Some(body) = self.call(request, read).await? else { return Ok(None) };
        let page: Page<ListItem> = decode(&String::from_utf8(body).map_err(kube::Error::FromUtf8)?)?;
        page.of_kind(kind).map(Some)
    }

    /// The changes after `version`. The server ends the stream after [`Self::watch_lifetime`].
    pub async fn watch<T: Clone + DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: &str,
        version: &str,
        detail: Detail,
    ) -> Result<impl Stream<Item = Result<WatchEvent<T>>> + use<T>> {
        let request = match detail {
            Detail::Whole => resource.path(namespace).watch(&self.watch_params(), version),
            Detail::Metadata => resource.path(namespace).watch_metadata(&self.watch_params(), version),
        };
        let body = self.call(request, |body| ready(Ok(body))).await?;
        let events = body.into_data_stream().map_err(std::io::Error::other).into_async_read();
        Ok(events.lines().map(|line| decode(&line.map_err(kube::Error::ReadEvents)?)))
    }

    /// Calls `changed` once a watch of one object is open, and whenever that sends anything, until it ends.
    pub async fn watch_one(&self, resource: Resource, name: &Name, changed: impl Fn()) -> Result<()> {
        let params = self.watch_params().fields(&format!("metadata.name={}", name.name)).disable_bookmarks();
        let request = resource.path(&name.namespace).watch_metadata(&params, "0");
        let body = self.call(request, |body| ready(Ok(body))).await?;
        changed();
        self.until_silent(body.into_data_stream().map_ok(|_| changed()).err_into().try_collect()).await
    }

    /// Follows a watch that has just been opened. One that stays open past its end is dead.
    pub async fn until_silent(&self, follow: impl Future<Output = Result<()>>) -> Result<()> {
        tokio::time::timeout(self.watch_lifetime() + WATCH_GRACE, follow).await.unwrap_or_else(|_| {
            self.reconnect();
            Err(Error::Unanswered("the watch went silent".into()))
        })
    }

    fn watch_params(&self) -> WatchParams {
        WatchParams::default().timeout(u32::try_from(self.watch_lifetime().as_secs()).unwrap_or_default().max(1))
    }

    pub async fn create<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: &str,
        object: &impl Serialize,
    ) -> Result<T> {
        self.send(resource.path(namespace).create(&self.post_params(), encode(object)?)).await
    }

    /// `object` must carry the resourceVersion that it replaces.
    pub async fn replace<T: DeserializeOwned>(
        &self,
        resource: Resource,
        name: &Name,
        object: &impl Serialize,
    ) -> Result<T> {
        self.send(resource.path(&name.namespace).replace(&name.name, &self.post_params(), encode(object)?)).await
    }

    pub async fn replace_status<T: DeserializeOwned>(
        &self,
        resource: Resource,
        of: &ObjectMeta,
        status: &impl Serialize,
    ) -> Result<T> {
        let name = Name::of(of);
        let body = serde_json::json!({
            "apiVersion": cmmc_shared::api::API_VERSION,
            "kind": resource.kind(),
            "metadata": {"name": of.name, "namespace": of.namespace, "uid": of.uid, "resourceVersion": of.resource_version},
            "status": status,
        });
        let path = resource.path(&name.namespace);
        self.send(path.replace_subresource("status", &name.name, &self.post_params(), encode(&body)?)).await
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        resource: Resource,
        name: &Name,
        patch: &serde_json::Value,
        detail: Detail,
    ) -> Result<T> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        let path = resource.path(&name.namespace);
        let request = match detail {
            Detail::Whole => path.patch(&name.name, &params, &Patch::Merge(patch)),
            Detail::Metadata => path.patch_metadata(&name.name, &params, &Patch::Merge(patch)),
        };
        self.send(request).await
    }

    /// Deletes the object only at the resourceVersion and the UID in `object`, as far as it has them.
    pub async fn delete(&self, resource: Resource, object: &ObjectMeta) -> Result<()> {
        let preconditions =
            Preconditions { resource_version: object.resource_version.clone(), uid: object.uid.clone() };
        let name = Name::of(object);
        let params = DeleteParams { dry_run: self.is_dry_run, ..DeleteParams::default() }.preconditions(preconditions);
        let request = resource.path(&name.namespace).delete(&name.name, &params);
        self.send::<IgnoredAny>(request).await.map(drop)
    }

    async fn send<T: DeserializeOwned>(&self, request: BuiltRequest) -> Result<T> {
        let bytes = self.call(request, |body| self.connection.collect(body)).await?;
        decode(&String::from_utf8(bytes).map_err(kube::Error::FromUtf8)?)
    }

    /// `read` takes the body of a success.
    async fn call<T, F: Future<Output = kube::Result<T>>>(
        &self,
        request: BuiltRequest,
        read: impl Fn(Body) -> F,
    ) -> Result<T> {
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        if let Some(Name { namespace, name }) = &self.account {
            let refusal = |cause| {
                let message = format!("the controller cannot act as service account {namespace}/{name}{cause}");
                Error::status(403, "Forbidden", message)
            };
            if self.surroundings().transport.impersonates {
                return Err(refusal(", because its kubeconfig has `as`"));
            }
            let user = format!("system:serviceaccount:{namespace}:{name}").try_into().map_err(|_| refusal(""))?;
            request.headers_mut().insert("impersonate-user", user);
        }
        self.connection.call(self.lane, request, read).await
    }

    fn post_params(&self) -> PostParams {
        PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: self.is_dry_run }
    }
}

fn list_params(selector: &str, limit: u32) -> ListParams {
    let params = ListParams::default().limit(limit);
    if selector.is_empty() { params } else { params.labels(selector) }
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(object).map_err(|error| Error::undecodable(&error))
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    cmmc_shared::api::json::decode(text).map_err(|error| Error::undecodable(&error))
}
