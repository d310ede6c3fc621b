//! Requests to the API server, each with a deadline, a place in the rate limit and a metric.

mod dial;

mod config;
mod error;
mod limit;

mod call;

use std::{sync::Arc, time::Duration};

pub use cmmc_shared::api::{FIELD_MANAGER, Resource};
use cmmc_shared::api::{Name, Object, response::Pauses};
pub use config::{connect, pod_namespace};
pub use dial::dial;
pub use error::Error;
use futures::{AsyncBufReadExt as _, Stream, StreamExt as _, TryStreamExt as _};
use http::Request;
use http_body_util::{BodyExt as _, Limited};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta};
use kube::{
    api::{
        DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, VersionMatch, WatchEvent,
        WatchParams,
    },
    client::Body,
    core::request,
};
pub use limit::Lane;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::time::Instant;

use crate::{
    options::Options,
    surroundings::{Surroundings, Transport},
};

/// Small, since a page of metadata can carry a copy of every object in an annotation.
const PAGE_SIZE: u32 = 100;

/// kube refuses a longer one.
pub const MAX_WATCH: Duration = Duration::from_secs(290);
/// How long after its end a watch may stay open before it counts as dead.
const WATCH_GRACE: Duration = Duration::from_secs(3);

/// Another cluster is its tenant's, and could answer without end. JSON can make six bytes of one.
const MAX_REMOTE_ANSWER: usize = 8 << 20;

/// Requests that time out together replace the connections once.
const MIN_POOL_AGE: Duration = Duration::from_secs(1);

pub type Result<T> = std::result::Result<T, Error>;

/// How much of an object to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Whole,
    Metadata,
}

#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    lane: Lane,
    /// The service account that requests are made as. None is the controller.
    account: Option<Name>,
    is_dry: bool,
}

struct Shared {
    around: Surroundings,
    pool: Mutex<Pool>,
    timeout: Duration,
    limit: limit::Limit,
    pauses: Mutex<Pauses>,
    /// With an election, the time until which this process is sure to be the leader.
    mandate: Arc<Mutex<Option<Instant>>>,
    is_remote: bool,
}

/// The connections that requests go out on.
struct Pool {
    kube: kube::Client,
    /// When it took the place of another.
    renewed: Option<Instant>,
}

impl Pool {
    fn new(kube: kube::Client) -> Self {
        Self { kube, renewed: None }
    }
}

#[derive(Deserialize)]
pub struct Page<T> {
    pub metadata: ListMeta,
    #[serde(default = "Option::default")]
    items: Option<Vec<T>>,
}

impl Client {
    pub fn new(around: Surroundings, options: &Options) -> Self {
        let shared = Shared {
            pool: Mutex::new(Pool::new(around.transport.kube.clone())),
            around,
            timeout: options.api.timeout,
            limit: limit::Limit::new(options.api.qps, options.api.burst.get()),
            pauses: Mutex::default(),
            mandate: Arc::new(Mutex::new(options.leader_elect.then(Instant::now))),
            is_remote: false,
        };
        Self { shared: Arc::new(shared), lane: Lane::Foreground, account: None, is_dry: false }
    }

    /// A client of another cluster, with a rate limit of its own.
    pub fn abroad(&self, config: kube::Config) -> anyhow::Result<Self> {
        let Shared { around, timeout, limit, mandate, .. } = &*self.shared;
        let kube = (around.dial)(config.clone())?;
        let transport = Transport { kube, config: Some(config.into()), host: "remote".into(), impersonates: false };
        let shared = Shared {
            pool: Mutex::new(Pool::new(transport.kube.clone())),
            around: Surroundings { transport, ..around.clone() },
            timeout: *timeout,
            limit: limit.another(),
            pauses: Mutex::default(),
            mandate: mandate.clone(),
            is_remote: true,
        };
        Ok(Self { shared: Arc::new(shared), lane: self.lane, account: None, is_dry: false })
    }

    /// Sends later requests over new connections. When one has gone silent, the idle ones usually have too, and each of
    /// them would cost a timeout of its own.
    pub fn reconnect(&self) {
        let (Surroundings { transport, dial, .. }, mut pool) = (self.around(), self.shared.pool.lock());
        if pool.renewed.is_none_or(|renewed| renewed.elapsed() >= MIN_POOL_AGE)
            && let Some(config) = &transport.config
            && let Ok(kube) = dial(kube::Config::clone(config))
        {
            *pool = Pool { kube, renewed: Some(Instant::now()) };
        }
    }

    pub fn in_lane(&self, lane: Lane) -> Self {
        Self { lane, ..self.clone() }
    }

    pub fn acting_as(&self, account: Option<&Name>) -> Self {
        Self { account: account.cloned(), ..self.clone() }
    }

    /// The creates, replacements and deletions of a dry one are judged, and not stored.
    pub fn dry(&self, is_dry: bool) -> Self {
        Self { is_dry, ..self.clone() }
    }

    pub fn host(&self) -> &str {
        &self.around().transport.host
    }

    pub fn around(&self) -> &Surroundings {
        &self.shared.around
    }

    pub fn timeout(&self) -> Duration {
        self.shared.timeout
    }

    /// Lets writes through until `deadline`. Each is checked, since a process that was paused wakes its tasks in any order.
    pub fn extend_mandate(&self, deadline: Instant) {
        *self.shared.mandate.lock() = Some(deadline);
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

    /// An object as it was at `version` of its resource. Only a list can ask for that.
    pub async fn get_as_of<T: DeserializeOwned>(
        &self,
        resource: Resource,
        name: &Name,
        version: u128,
    ) -> Result<Option<T>> {
        let params = ListParams::default().fields(&format!("metadata.name={}", name.name));
        let params = params.at(&version.to_string()).matching(VersionMatch::Exact);
        let page: Page<T> = self.send(resource.path(&name.namespace).list(&params)).await?;
        Ok(page.items.into_iter().flatten().next())
    }

    /// Hands over the objects page by page, and returns the version of the list. An empty namespace is all.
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
        let mut params = ListParams {
            label_selector: Some(selector.to_owned()).filter(|it| !it.is_empty()),
            ..ListParams::default()
        }
        .limit(if is_ours && detail == Detail::Metadata { 50 * PAGE_SIZE } else { PAGE_SIZE });
        loop {
            let request = if detail == Detail::Whole { path.list(&params) } else { path.list_metadata(&params) };
            let page: Page<T> = self.send(request).await?;
            page.items.into_iter().flatten().for_each(&mut each);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// The version that a list would have now, for the cost of one object's metadata.
    pub async fn current_version(&self, resource: Resource, namespace: &str) -> Result<String> {
        let request = resource.path(namespace).list_metadata(&ListParams::default().limit(1));
        let page: Page<serde::de::IgnoredAny> = self.send(request).await?;
        Ok(page.metadata.resource_version.unwrap_or_default())
    }

    /// One page of whole objects, and the token of the next. None if it is over `max_bytes`.
    pub async fn small_page(
        &self,
        resource: Resource,
        selector: &str,
        token: Option<String>,
        max_bytes: usize,
    ) -> Result<Option<(Vec<Object>, Option<String>)>> {
        let label_selector = Some(selector.to_owned()).filter(|it| !it.is_empty());
        let params = ListParams { label_selector, continue_token: token, ..ListParams::default() }.limit(PAGE_SIZE);
        let read = async |body: Body| Ok(Limited::new(body, max_bytes).collect().await.ok());
        let Some(body) = self.call(resource.path("").list(&params), read).await? else { return Ok(None) };
        let page: Page<Object> = decode(&String::from_utf8(body.to_bytes().into()).map_err(kube::Error::FromUtf8)?)?;
        Ok(Some((page.items.unwrap_or_default(), page.metadata.continue_.filter(|token| !token.is_empty()))))
    }

    /// The changes after `version`. The server ends the stream after [`Self::timeout`].
    pub async fn watch<T: Clone + DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: &str,
        version: &str,
        detail: Detail,
    ) -> Result<impl Stream<Item = Result<WatchEvent<T>>> + use<T>> {
        let (path, params) = (resource.path(namespace), self.watch_params());
        let request =
            if detail == Detail::Whole { path.watch(&params, version) } else { path.watch_metadata(&params, version) };
        let body = self.call(request, |body| std::future::ready(Ok(body))).await?;
        let events = body.into_data_stream().map_err(std::io::Error::other).into_async_read();
        Ok(events.lines().map(|line| decode(&line.map_err(kube::Error::ReadEvents)?)))
    }

    /// Calls `changed` once a watch of one object is open, and whenever that sends anything, until it ends.
    pub async fn watch_one(&self, resource: Resource, name: &Name, changed: impl Fn()) -> Result<()> {
        let params = self.watch_params().fields(&format!("metadata.name={}", name.name)).disable_bookmarks();
        let request = resource.path(&name.namespace).watch_metadata(&params, "0");
        let body = self.call(request, |body| std::future::ready(Ok(body))).await?;
        changed();
        self.until_silent(body.into_data_stream().map_ok(|_| changed()).err_into().try_collect()).await
    }

    /// Follows a watch that has just been opened. One that stays open past its end is dead.
    pub async fn until_silent(&self, follow: impl Future<Output = Result<()>>) -> Result<()> {
        tokio::time::timeout(self.timeout().min(MAX_WATCH) + WATCH_GRACE, follow).await.unwrap_or_else(|_| {
            self.reconnect();
            Err(Error::Unanswered("the watch went silent".into()))
        })
    }

    fn watch_params(&self) -> WatchParams {
        WatchParams::default()
            .timeout(u32::try_from(self.timeout().min(MAX_WATCH).as_secs()).unwrap_or_default().max(1))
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
        self.send(resource.path(&name.namespace).replace_subresource(
            "status",
            &name.name,
            &self.post_params(),
            encode(&body)?,
        ))
        .await
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        resource: Resource,
        name: &Name,
        patch: &serde_json::Value,
        detail: Detail,
    ) -> Result<T> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        let (path, patch) = (resource.path(&name.namespace), Patch::Merge(patch));
        self.send(if detail == Detail::Whole {
            path.patch(&name.name, &params, &patch)
        } else {
            path.patch_metadata(&name.name, &params, &patch)
        })
        .await
    }

    /// Deletes the object only at the resourceVersion and the UID in `object`, as far as it has them.
    pub async fn delete(&self, resource: Resource, object: &ObjectMeta) -> Result<()> {
        let preconditions =
            Preconditions { resource_version: object.resource_version.clone(), uid: object.uid.clone() };
        let name = Name::of(object);
        let params = DeleteParams { dry_run: self.is_dry, ..DeleteParams::default() }.preconditions(preconditions);
        let request = resource.path(&name.namespace).delete(&name.name, &params);
        self.send::<serde::de::IgnoredAny>(request).await.map(drop)
    }

    async fn send<T: DeserializeOwned>(
        &self,
        request: std::result::Result<Request<Vec<u8>>, request::Error>,
    ) -> Result<T> {
        let bytes = self.call(request, |body| self.collect(body)).await?;
        decode(&String::from_utf8(bytes).map_err(kube::Error::FromUtf8)?)
    }

    async fn collect(&self, body: Body) -> kube::Result<Vec<u8>> {
        let body = Limited::new(body, if self.shared.is_remote { MAX_REMOTE_ANSWER } else { usize::MAX });
        Ok(body.collect().await.map_err(kube::Error::Service)?.to_bytes().into())
    }

    fn post_params(&self) -> PostParams {
        PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: self.is_dry }
    }
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(object).map_err(|error| Error::undecodable(&error))
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    cmmc_shared::api::json::decode(text).map_err(|error| Error::undecodable(&error))
}
