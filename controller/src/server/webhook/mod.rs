//! The validating webhook. Every replica serves it, and it allows whatever it cannot judge.
//!
//! This file speaks HTTP, `review` finds what a change affects, and `dry_run` plans one MergeTarget with the change.

mod dry_run;
mod review;
mod tls;

use std::{sync::Arc, time::Duration};

use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt as _, Limited};
use hyper::body::Incoming;
use serde::Deserialize;
use serde_json::json;
pub use tls::Tls;
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tracing::{debug, info};

use self::review::{AdmissionRequest, Caller, Judgement, Reviewer};
use crate::{
    client::Client,
    fetch::cache::Cache,
    server::{self, Reply},
};

/// A review has the object twice, and JSON can take six bytes to escape one.
const MAX_BODY: usize = 16 << 20;
/// Anyone who may write a ConfigMap can cause a review, so only a few run at once.
const CONCURRENT_REVIEWS: usize = 4;
/// The most errors, and the most warnings, in one response.
const MAX_MESSAGES: usize = 5;
/// Below the timeout in our webhook configuration, so that the API server gets an answer.
const DEADLINE: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct AdmissionReview {
    request: AdmissionRequest,
}

struct Webhook {
    tls: Tls,
    reviewer: Reviewer,
    permits: Arc<Semaphore>,
}

pub async fn serve(listener: TcpListener, tls: Tls, cache: Arc<Cache>, client: Client) {
    let caller = if tls.verifies_callers() { Caller::Verified } else { Caller::Unknown };
    let reviewer = Reviewer { caller, cache, client };
    let webhook = Arc::new(Webhook { tls, reviewer, permits: Arc::new(Semaphore::new(CONCURRENT_REVIEWS)) });
    let connection = |stream| {
        let webhook = webhook.clone();
        async move {
            match webhook.tls.accept(stream).await {
                Ok(stream) => server::serve_connection(stream, |request| webhook.clone().answer(request)).await,
                // This is not a warning, because anyone who reaches the port could then fill the log.
                Err(error) => debug!(%error, "turned a caller of the webhook away"),
            }
        }
    };
    server::accept(listener, connection).await;
}

impl Webhook {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        if request.method() != Method::POST || request.uri().path() != "/validate" {
            return server::text(StatusCode::NOT_FOUND, "not found");
        }
        let Ok(Ok(permit)) = timeout(DEADLINE / 3, self.permits.clone().acquire_owned()).await else {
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
            self.reviewer.review(&request).await
        });
        let Judgement { mut errors, mut warnings } = match timeout(DEADLINE, task).await {
            Ok(Ok(Ok(judgement))) => judgement,
            Ok(Ok(Err(error))) => {
                debug!(%error, "allowed a change that could not be judged");
                Judgement::default()
            }
            _ => Judgement::default(),
        };
        errors.truncate(MAX_MESSAGES);
        warnings.truncate(MAX_MESSAGES);
        let mut response = json!({"uid": uid, "allowed": errors.is_empty(), "warnings": warnings});
        if !errors.is_empty() {
            let message = errors.join("; ");
            info!(object = %name, "refused a change: {message}");
            response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
        }
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        server::reply(StatusCode::OK, "application/json", review.to_string())
    }
}

async fn read_review(body: Incoming) -> Option<AdmissionReview> {
    let body = timeout(DEADLINE, Limited::new(body, MAX_BODY).collect()).await.ok()?.ok()?;
    serde_json::from_slice(&body.to_bytes()).ok()
}
