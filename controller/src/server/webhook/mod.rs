//! The admission webhooks. Every replica serves them, and they let through whatever they cannot handle.
//!
//! This file speaks HTTP. For `/validate`, `review` finds what a change affects, and `dry_run` plans one MergeTarget
//! with the change. For `/mutate`, `mutate` keeps the merged entries in another writer's update of a target.

mod dry_run;
mod mutate;
mod request;
mod review;
mod tls;

use std::{sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt as _, Limited};
use hyper::body::Incoming;
use serde_json::{Value, json};
pub use tls::Tls;
use tokio::{
    net::TcpListener,
    sync::Semaphore,
    time::{Instant, timeout, timeout_at},
};
use tracing::{debug, info, warn};

use self::{
    mutate::{Mutation, mutate},
    request::{AdmissionRequest, AdmissionReview},
    review::{Caller, Judgement, Reviewer},
};
use crate::{
    client::Client,
    fetch::cache::Cache,
    server::{self, Reply},
};

/// A review has the object twice, and JSON can take six bytes to escape one.
const MAX_BODY: usize = 16 << 20;
/// Anyone who may write a ConfigMap can cause a review, so only a few run at once for each path.
const CONCURRENT_REVIEWS: usize = 4;
/// The most errors, and the most warnings, in one response.
const MAX_MESSAGES: usize = 5;
/// Below the timeout in our webhook configurations, so that the API server gets an answer.
const DEADLINE: Duration = Duration::from_secs(3);
/// How long a replica that is told to stop goes on answering, since its Service sends it requests for a while.
pub const DRAIN: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq)]
enum Path {
    Validate,
    Mutate,
}

struct Webhook {
    tls: Tls,
    reviewer: Reviewer,
    validate_permits: Arc<Semaphore>,
    mutate_permits: Arc<Semaphore>,
}

pub async fn serve(listener: TcpListener, tls: Tls, cache: Arc<Cache>, client: Client) {
    let caller = if tls.verifies_callers() { Caller::Verified } else { Caller::Unknown };
    let reviewer = Reviewer { caller, cache, client };
    let permits = || Arc::new(Semaphore::new(CONCURRENT_REVIEWS));
    let webhook = Arc::new(Webhook { tls, reviewer, validate_permits: permits(), mutate_permits: permits() });
    let connection = |stream| {
        let webhook = webhook.clone();
        async move {
            match webhook.tls.accept(stream).await {
                Ok(stream) => server::serve_connection(stream, |request| webhook.clone().answer(request)).await,
                // This is not a warning, because anyone who reaches the port could then fill the log.
                Err(error) => debug!(%error, "refused a caller of the webhook"),
            }
        }
    };
    server::accept(listener, connection).await;
}

impl Webhook {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let (path, permits) = match (request.method(), request.uri().path()) {
            (&Method::POST, "/validate") => (Path::Validate, &self.validate_permits),
            (&Method::POST, "/mutate") => (Path::Mutate, &self.mutate_permits),
            _ => return server::text(StatusCode::NOT_FOUND, "not found"),
        };
        // An update that is turned away loses its merged entries, so it waits for as long as the API server does.
        let start = Instant::now();
        let patience = if path == Path::Mutate { DEADLINE } else { DEADLINE / 3 };
        let Ok(Ok(permit)) = timeout(patience, permits.clone().acquire_owned()).await else {
            if path == Path::Mutate {
                warn!("let an update through without the merged entries, because too many came at once");
            }
            return server::text(StatusCode::SERVICE_UNAVAILABLE, "too busy to judge");
        };
        let Some(AdmissionReview { request }) = read_review(request.into_body()).await else {
            return server::text(StatusCode::BAD_REQUEST, "not an AdmissionReview");
        };
        let uid = request.uid.clone();
        let name = request.name();
        let task = tokio::spawn(async move {
            // A plan cannot be cancelled, so the task keeps its permit even after the deadline.
            let _permit = permit;
            match path {
                Path::Validate => self.validate(&request).await,
                Path::Mutate => self.mutate(&request).await,
            }
        });
        let deadline = (Instant::now() + DEADLINE).min(start + DEADLINE + DEADLINE / 3);
        let mut response = match timeout_at(deadline, task).await {
            Ok(Ok(response)) => response,
            _ if path == Path::Mutate => {
                warn!(object = %name, "let an update through without the merged entries, for lack of time");
                allowed(vec!["cmmc ran out of time, so the merged entries follow in a later write".into()])
            }
            _ => allowed(Vec::new()),
        };
        response["uid"] = uid.into();
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        server::reply(StatusCode::OK, "application/json", review.to_string())
    }

    async fn validate(&self, request: &AdmissionRequest) -> Value {
        let Judgement { mut errors, warnings } = self.reviewer.review(request).await.unwrap_or_else(|error| {
            debug!(%error, "allowed a change that could not be judged");
            Judgement::default()
        });
        let mut response = allowed(warnings);
        if !errors.is_empty() {
            errors.truncate(MAX_MESSAGES);
            let message = errors.join("; ");
            info!(object = %request.name(), "refused a change: {message}");
            response["allowed"] = false.into();
            response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
        }
        response
    }

    async fn mutate(&self, request: &AdmissionRequest) -> Value {
        let Reviewer { cache, client, .. } = &self.reviewer;
        let Mutation { patch, warnings } =
            mutate(cache, client.surroundings().planner, request).await.unwrap_or_default();
        let mut response = allowed(warnings);
        if !patch.is_empty() {
            debug!(object = %request.name(), fieldManager = request.field_manager(), "changed an update");
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(Value::from(patch).to_string()).into();
        }
        response
    }
}

fn allowed(mut warnings: Vec<String>) -> Value {
    warnings.truncate(MAX_MESSAGES);
    json!({"allowed": true, "warnings": warnings})
}

async fn read_review(body: Incoming) -> Option<AdmissionReview> {
    let body = timeout(DEADLINE, Limited::new(body, MAX_BODY).collect()).await.ok()?.ok()?;
    serde_json::from_slice(&body.to_bytes()).ok()
}
