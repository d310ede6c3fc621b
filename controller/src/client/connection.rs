//! Sends one cluster's requests, and sends each again while the server asks for a pause that there is time for.

use std::{sync::Arc, time::Duration};

use cmmc_shared::api::{
    LEASE,
    response::{self, Call, Pauses},
};
use futures::TryStreamExt as _;
use http::{Method, Request, header::RETRY_AFTER};
use http_body_util::{BodyExt as _, Limited};
use kube::client::Body;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::{Error, Lane, Result, limit::Limit};
use crate::{
    options::Options,
    surroundings::{Surroundings, Transport},
};

/// A tenant controls its own cluster, which could answer without end. JSON can make six bytes of one.
const MAX_REMOTE_ANSWER: usize = 8 << 20;
/// Requests that time out together replace the sockets once.
const MIN_POOL_AGE: Duration = Duration::from_secs(1);

/// What all copies of a client share.
pub struct Connection {
    pub surroundings: Surroundings,
    pub timeout: Duration,
    /// With an election, the time until which this process is sure to be the leader.
    pub leader_until: Arc<Mutex<Option<Instant>>>,
    pool: Mutex<Pool>,
    limit: Limit,
    pauses: Mutex<Pauses>,
    is_remote: bool,
}

/// The sockets that requests go out on.
struct Pool {
    kube: kube::Client,
    /// When it took the place of another.
    renewed: Option<Instant>,
}

impl Connection {
    pub fn new(surroundings: Surroundings, options: &Options) -> Self {
        Self {
            pool: Mutex::new(Pool { kube: surroundings.transport.kube.clone(), renewed: None }),
            surroundings,
            timeout: options.api.timeout,
            leader_until: Arc::new(Mutex::new(options.leader_elect.then(Instant::now))),
            limit: Limit::new(options.api.qps, options.api.burst.get()),
            pauses: Mutex::default(),
            is_remote: false,
        }
    }

    pub fn to_remote_cluster(&self, config: kube::Config) -> anyhow::Result<Self> {
        let kube = (self.surroundings.dial)(config.clone())?;
        let transport = Transport { kube, config: Some(config.into()), host: "remote".into(), impersonates: false };
        Ok(Self {
            pool: Mutex::new(Pool { kube: transport.kube.clone(), renewed: None }),
            surroundings: Surroundings { transport, ..self.surroundings.clone() },
            timeout: self.timeout,
            leader_until: self.leader_until.clone(),
            limit: self.limit.another(),
            pauses: Mutex::default(),
            is_remote: true,
        })
    }

    /// Sends later requests over new sockets. When one has gone silent, the idle ones usually have too, and each of
    /// them would cost a timeout of its own.
    pub fn reconnect(&self) {
        let mut pool = self.pool.lock();
        if pool.renewed.is_none_or(|renewed| renewed.elapsed() >= MIN_POOL_AGE)
            && let Some(config) = &self.surroundings.transport.config
            && let Ok(kube) = (self.surroundings.dial)(kube::Config::clone(config))
        {
            *pool = Pool { kube, renewed: Some(Instant::now()) };
        }
    }

    /// `read` takes the body of a success. The deadline covers the tries and the pauses, and not the rate limit.
    pub async fn call<T, F: Future<Output = kube::Result<T>>>(
        &self,
        lane: Lane,
        request: Request<Vec<u8>>,
        read: impl Fn(Body) -> F,
    ) -> Result<T> {
        let mut call = Call::new(request.method().as_str(), request.uri().path());
        let mut left = self.timeout;
        // The election has a pace of its own. To wait out an earlier call's pause could cost the Lease.
        if !(lane == Lane::Unconditional && request.uri().path().ends_with(LEASE)) {
            left = self.pause(&call, left).await?;
        }
        loop {
            self.limit.wait(lane).await;
            let has_lost_lead = self.leader_until.lock().is_some_and(|deadline| deadline <= Instant::now());
            if has_lost_lead && request.method() != Method::GET && lane != Lane::Unconditional {
                return Err(Error::Unanswered("this process is not the leader".into()));
            }

            let started = Instant::now();
            let mut retries = false;
            let result = match timeout(left, self.exchange(request.clone(), &read)).await {
                Ok(Err(kube::Error::Api(status))) => {
                    retries = self.pauses.lock().should_retry(&mut call, &status, Instant::now().into_std());
                    Err(status.into())
                }
                Ok(result) => result.map_err(Error::from),
                Err(_) => {
                    self.reconnect();
                    Err(Error::Unanswered(format!("no answer within {:?}", self.timeout)))
                }
            };
            self.count(request.method(), result.as_ref().err());
            if !retries {
                return if self.is_remote { result.map_err(Error::in_remote_cluster) } else { result };
            }
            left = self.pause(&call, left.saturating_sub(started.elapsed())).await?;
        }
    }

    /// Waits for as long as the server has asked. Returns what is then left of the deadline.
    async fn pause(&self, call: &Call, left: Duration) -> Result<Duration> {
        let wait = self.pauses.lock().wait(call, Instant::now().into_std(), left)?;
        if !wait.is_zero() {
            sleep(wait).await;
        }
        Ok(left.saturating_sub(wait))
    }

    /// kube's own ways to send a request drop the headers of a failure.
    async fn exchange<T, F: Future<Output = kube::Result<T>>>(
        &self,
        request: Request<Vec<u8>>,
        read: &impl Fn(Body) -> F,
    ) -> kube::Result<T> {
        let kube = self.pool.lock().kube.clone();
        let (head, body) = kube.send(request.map(Body::from)).await?.into_parts();
        if head.status.as_u16() < 400 {
            return read(body).await;
        }
        let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        Err(kube::Error::Api(response::failure(head.status.as_u16(), retry_after, &self.collect(body).await?)))
    }

    pub async fn collect(&self, body: Body) -> kube::Result<Vec<u8>> {
        read_at_most(body, if self.is_remote { MAX_REMOTE_ANSWER } else { usize::MAX }).await
    }

    fn count(&self, method: &Method, error: Option<&Error>) {
        let code = match error {
            None if method == Method::POST => "201".into(),
            None => "200".into(),
            Some(error) => error.code().map_or_else(|| "<error>".into(), |code| code.to_string()),
        };
        let Surroundings { metrics, transport, .. } = &self.surroundings;
        metrics.requests.with_label_values(&[&code, transport.host.as_str(), method.as_str()]).inc();
    }
}

/// Each chunk is copied as it comes. One that was kept would hold on to the socket's whole buffer.
pub async fn read_at_most(body: Body, max_bytes: usize) -> kube::Result<Vec<u8>> {
    let mut chunks = Limited::new(body, max_bytes).into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.try_next().await.map_err(kube::Error::Service)? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
