//! The validating webhook. Every replica serves it, and it allows whatever it cannot judge.

mod judge;
mod tls;

use std::{sync::Arc, time::Duration};

use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt as _, Limited};
use hyper::body::Incoming;
use serde::Deserialize;
use serde_json::{Value, json};
pub use tls::Tls;
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tracing::{debug, info};

use self::judge::{Caller, Opinion};
use crate::{
    client::Client,
    fetch::cache::Cache,
    server::{self, Reply},
};

/// A review has the object twice, and JSON can make each byte six.
const MAX_BODY: usize = 16 << 20;
const CONCURRENT_REVIEWS: usize = 4;
/// Below the timeout in our webhook configuration, so that the API server gets an answer.
const DEADLINE: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct Review {
    request: judge::Change,
}

#[derive(Clone)]
struct Webhook {
    caller: Caller,
    cache: Arc<Cache>,
    client: Client,
    /// Anyone who may write a ConfigMap can ask, so only a few reviews are under way at once.
    places: Arc<Semaphore>,
}

pub async fn serve(listener: TcpListener, tls: Tls, cache: Arc<Cache>, client: Client) {
    let caller = if tls.verifies_callers() { Caller::Verified } else { Caller::Unknown };
    let webhook = Webhook { caller, cache, client, places: Arc::new(Semaphore::new(CONCURRENT_REVIEWS)) };
    let tls = Arc::new(tls);
    let connection = |stream| {
        let (tls, webhook) = (tls.clone(), webhook.clone());
        async move {
            match tls.accept(stream).await {
                Ok(stream) => server::converse(stream, |request| webhook.answer(request)).await,
                // Not a warning, or anyone who reaches the port could fill the log.
                Err(error) => debug!(%error, "turned a caller of the webhook away"),
            }
        }
    };
    server::accept(listener, connection).await;
}

impl Webhook {
    async fn answer(&self, request: Request<Incoming>) -> Reply {
        if request.method() != Method::POST || request.uri().path() != "/validate" {
            return server::text(StatusCode::NOT_FOUND, "not found");
        }
        let Ok(Ok(place)) = timeout(DEADLINE / 3, self.places.clone().acquire_owned()).await else {
            return server::text(StatusCode::SERVICE_UNAVAILABLE, "too busy to judge");
        };
        let body = timeout(DEADLINE, Limited::new(request.into_body(), MAX_BODY).collect()).await;
        let review =
            body.ok().and_then(Result::ok).and_then(|body| serde_json::from_slice::<Review>(&body.to_bytes()).ok());
        let Some(Review { request: change }) = review else {
            return server::text(StatusCode::BAD_REQUEST, "not an AdmissionReview");
        };
        let (uid, name, this) = (change.uid.clone(), change.name(), self.clone());
        // A plan cannot be stopped, so it keeps its place until it ends.
        let judging =
            tokio::spawn(async move { (change.opinion(this.caller, &this.cache, &this.client).await, place).0 });
        let Opinion { objections, mut warnings } = match timeout(DEADLINE, judging).await {
            Ok(Ok(Ok(opinion))) => opinion,
            Ok(Ok(Err(error))) => {
                debug!(%error, "allowed a change that could not be judged");
                Opinion::default()
            }
            _ => Opinion::default(),
        };
        warnings.truncate(5);
        let mut response = json!({"uid": uid, "allowed": objections.is_empty(), "warnings": warnings});
        if !objections.is_empty() {
            let message = objections[..objections.len().min(5)].join("; ");
            info!(object = %name, "refused a change: {message}");
            response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
        }
        let review: Value =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        server::reply(StatusCode::OK, "application/json", review.to_string())
    }
}
