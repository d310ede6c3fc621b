//! Requests to the API server. Each has a deadline, and each failure has words for a person.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use cmmc_shared::api::{
    GROUP, Name, Resource,
    response::{self, Call, Forbidden, Pauses},
};
use http::{Method, header::RETRY_AFTER};
use http_body_util::{BodyExt as _, Limited};
use kube::{
    Client,
    api::{GetParams, ListParams, Patch, PatchParams, PostParams},
    client::{AuthError, Body},
    core::Status,
};
use serde_json::Value;

use crate::error::{Error, INSTALL_PAGE, Result, first_line, root_cause};

const PAGE: u32 = 500;
/// Flux undoes the changes of any field manager whose name starts with `kubectl`.
const FIELD_MANAGER: &str = "cmmc-plugin";

pub struct Cluster {
    pub(super) client: Client,
    pub(super) pauses: Mutex<Pauses>,
    pub(super) server: String,
    pub(super) deadline: Option<Duration>,
    /// From `-n`, or else the context.
    pub namespace: String,
    pub(super) is_namespace_given: bool,
    /// From `--target-context`.
    pub of_targets: Option<Box<Self>>,
}

/// What to list. The default is everything, in all namespaces.
#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    pub namespace: Option<&'a str>,
    pub labels: Option<&'a str>,
    pub fields: Option<&'a str>,
    pub metadata_only: bool,
    /// Give up with [`Failure::TooLarge`] past so many bytes.
    pub max_bytes: Option<usize>,
}

/// Why a request has no answer. A command may go on after `Forbidden`, and say what it could not read.
#[derive(Debug)]
pub enum Failure {
    Forbidden(Error),
    NotFound,
    /// The object changed since it was read.
    Conflict,
    TooLarge,
    BadRequest(String),
    Credentials(String),
    Other(Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NotFound => Self::new(
                "this cluster does not serve MergeTargets and MergeSources",
                format!("install cmmc as {INSTALL_PAGE} says, or choose another --context"),
            ),
            Failure::Conflict => Self::new("another writer keeps changing the object", "try again in a moment"),
            Failure::TooLarge => Self::new("the server's answer is too large", "ask for less at a time"),
            Failure::BadRequest(message) => Self::new(message, "write a selector as for `kubectl get -l`"),
            Failure::Credentials(cause) => {
                Self::new(format!("cannot log in: {cause}"), "renew your credentials, then try `kubectl auth whoami`")
            }
            Failure::Forbidden(error) | Failure::Other(error) => error,
        }
    }
}

impl Failure {
    /// The error for a failed write. The usual hint for a missing right is about reading.
    pub fn of_write(self) -> Error {
        match self {
            Self::Forbidden(Error { message, .. }) => {
                Error::new(message, "ask for that permission, then run the command again")
            }
            // This is how the server passes on a webhook's denial.
            Self::BadRequest(message) => Error::new(message, "a policy may refuse this; ask whoever runs the cluster"),
            failure => failure.into(),
        }
    }
}

impl Cluster {
    /// Reads `name` or `namespace/name`, as typed on the command line.
    pub fn name(&self, typed: &str) -> Result<Name> {
        Name::parse(typed, &self.namespace)
            .map_err(|error| Error::new(error.to_string(), "`kubectl cmmc status -A` lists the MergeTargets"))
    }

    /// The same for the value of `--source`.
    pub fn source_name(&self, typed: &str) -> Result<Name> {
        Name::parse(typed, &self.namespace)
            .map_err(|error| Error::new(error.to_string(), "`kubectl cmmc sources NAME` lists the sources"))
    }

    /// The namespace of a cluster-wide object is empty.
    pub async fn get(&self, resource: Resource, name: &Name) -> Result<Option<Value>, Failure> {
        match self.send(resource.path(&name.namespace).get(&name.name, &GetParams::default())).await {
            Err(Failure::NotFound) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn list(&self, resource: Resource, query: Query<'_>) -> Result<Vec<Value>, Failure> {
        let request = resource.path(query.namespace.unwrap_or_default());
        let mut params = ListParams::default().limit(PAGE);
        params.label_selector = query.labels.map(str::to_owned);
        params.field_selector = query.fields.map(str::to_owned);
        let mut items = Vec::new();
        let mut room = query.max_bytes.unwrap_or(usize::MAX);
        loop {
            let page = if query.metadata_only { request.list_metadata(&params) } else { request.list(&params) };
            let read = async |body| Ok(Limited::new(body, room).collect().await);
            let bytes = match self.call(page, read).await? {
                Ok(body) => body.to_bytes(),
                Err(error) => {
                    return Err(error.downcast().map_or(Failure::TooLarge, |error| self.failure(&Method::GET, *error)));
                }
            };
            room -= bytes.len();
            let Value::Object(mut page) = self.decode(&bytes)? else { return Err(self.not_kubernetes()) };
            match page.remove("items") {
                Some(Value::Array(more)) => items.extend(more),
                Some(Value::Null) => {}
                _ => return Err(self.not_kubernetes()),
            }
            match page.get("metadata").and_then(|metadata| metadata["continue"].as_str()) {
                None | Some("") => return Ok(items),
                Some(token) => params.continue_token = Some(token.to_owned()),
            }
        }
    }

    /// None if the user may not list these.
    pub async fn list_if_allowed(&self, resource: Resource, query: Query<'_>) -> Result<Option<Vec<Value>>, Failure> {
        match self.list(resource, query).await {
            Err(Failure::Forbidden(_)) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Sends a JSON merge patch, and returns the result. None if the object is gone.
    pub async fn patch(&self, resource: Resource, name: &Name, patch: Value) -> Result<Option<Value>, Failure> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        match self.send(resource.path(&name.namespace).patch(&name.name, &params, &Patch::Merge(patch))).await {
            Err(Failure::NotFound) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Asks whether the subject of a SubjectAccessReview's `spec` has that right.
    pub async fn is_allowed(&self, spec: Value) -> Result<bool, Failure> {
        let review = serde_json::json!({"spec": spec}).to_string().into_bytes();
        let answer = self.send(Resource::AccessReviews.path("").create(&PostParams::default(), review)).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    pub(super) async fn send(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Value, Failure> {
        self.decode(&self.call(request, Body::collect_bytes).await?)
    }

    fn decode(&self, bytes: &[u8]) -> Result<Value, Failure> {
        let text = str::from_utf8(bytes).map_err(|_| self.not_kubernetes())?;
        cmmc_shared::api::json::decode(text).map_err(|_| self.not_kubernetes())
    }

    /// `read` takes the body of a success. The deadline covers every try, and the pauses between them.
    pub(super) async fn call<T>(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
        read: impl AsyncFnOnce(Body) -> kube::Result<T>,
    ) -> Result<T, Failure> {
        let request = request.map_err(|error| Failure::BadRequest(root_cause(&error)))?;
        let deadline = self.deadline.unwrap_or(Duration::MAX);
        let call = async { read(self.exchange(&request, deadline).await?).await };
        let answer = tokio::time::timeout(deadline, call).await.map_err(|_| {
            Failure::Other(Error::new(
                format!("{} did not answer within {}", self.server, humantime::format_duration(deadline)),
                "check your network and the cluster, or raise --request-timeout",
            ))
        })?;
        answer.map_err(|error| self.failure(request.method(), error))
    }

    /// Sends the request, and again while the server asks for a pause that there is time for.
    async fn exchange(&self, request: &http::Request<Vec<u8>>, deadline: Duration) -> kube::Result<Body> {
        let mut call = Call::new(request.method().as_str(), request.uri().path());
        let pauses = || self.pauses.lock().unwrap_or_else(PoisonError::into_inner);
        let started = Instant::now();
        loop {
            let left = deadline.saturating_sub(started.elapsed());
            let wait = pauses().wait(&call, Instant::now(), left).map_err(kube::Error::Api)?;
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            let (head, body) = self.client.send(request.clone().map(Body::from)).await?.into_parts();
            if head.status.as_u16() < 400 {
                return Ok(body);
            }
            let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok());
            let mut status = response::failure(head.status.as_u16(), retry_after, &body.collect_bytes().await?);
            // Without our CRDs, the API server's own 404 is plain text. Only this header tells it from a proxy's.
            let is_for_our_kinds = request.uri().path().starts_with(&format!("/apis/{GROUP}/"));
            if status.code == 404 && is_for_our_kinds && head.headers.contains_key("audit-id") {
                status.reason = response::NOT_FOUND.into();
            }
            if !pauses().should_retry(&mut call, &status, Instant::now()) {
                return Err(kube::Error::Api(status));
            }
        }
    }

    fn failure(&self, method: &Method, error: kube::Error) -> Failure {
        let server = &self.server;
        match error {
            kube::Error::Api(status) => match status.code {
                400 => Failure::BadRequest(first_line(&status.message)),
                401 => Failure::Credentials(format!("{server} does not accept your credentials")),
                403 => self.forbidden(method, &status),
                404 if response::is_not_found(&status.reason) => Failure::NotFound,
                404 => Failure::Other(Error::new(
                    format!("{server} answered 404, and not as a Kubernetes API server does"),
                    "check --server and any proxy on the way, and that cmmc's CRDs are installed",
                )),
                409 => Failure::Conflict,
                413 | 422 => {
                    Failure::Other(Error::new(first_line(&status.message), "correct the object, and try again"))
                }
                code => Failure::Other(Error::new(
                    format!("{server} answered {code}: {}", first_line(&status.message)),
                    format!(
                        "try again in {}; `kubectl get --raw /readyz` tells how the server is doing",
                        response::pause(&status)
                            .map_or("a moment".into(), |pause| humantime::format_duration(pause).to_string())
                    ),
                )),
            },
            kube::Error::Auth(error) => Failure::Credentials(credentials_cause(&error)),
            kube::Error::Service(ref error) if let Some(error) = error.downcast_ref::<AuthError>() => {
                Failure::Credentials(credentials_cause(error))
            }
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => self.not_kubernetes(),
            error => Failure::Other(Error::new(
                format!("cannot reach {server}: {}", root_cause(&error)),
                "check that the cluster is up, and that `kubectl config current-context` is the right one",
            )),
        }
    }

    fn forbidden(&self, method: &Method, status: &Status) -> Failure {
        let message = first_line(&status.message);
        match Forbidden::of(status) {
            Some(Forbidden::Terminating) => {
                let hint = "`kubectl describe namespace` tells what it waits for";
                return Failure::Other(Error::new(response::TERMINATING, hint));
            }
            // Quotas and admission policies do not apply to reads.
            Some(Forbidden::Policy) if method != Method::GET => {
                let hint = "a policy or a quota refuses this; ask whoever runs the cluster";
                return Failure::Other(Error::new(message, hint));
            }
            _ => {}
        }
        let mut hint = "ask for that right".to_owned();
        if !self.is_namespace_given {
            hint += ", or name a namespace that you may read with -n";
        }
        if message.starts_with("mergetargets.") {
            hint += "; for a ConfigMap of your own, `kubectl cmmc explain NAME` needs no such permission";
        }
        Failure::Forbidden(Error::new(message, hint))
    }

    fn not_kubernetes(&self) -> Failure {
        Failure::Other(Error::new(
            format!("{} does not answer as a Kubernetes API server does", self.server),
            "check --server, and any proxy on the way",
        ))
    }
}

/// The client's own words for a failed credential program would dump its command line and its output.
pub(super) fn credentials_cause(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { out, .. } => {
            let said = String::from_utf8_lossy(&out.stderr);
            let said = said.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {line}"));
            format!("the kubeconfig's credential program failed ({}){}", out.status, said.unwrap_or_default())
        }
        AuthError::AuthExecStart(cause) => format!("cannot run the kubeconfig's credential program: {cause}"),
        error => first_line(&error.to_string()),
    }
}
