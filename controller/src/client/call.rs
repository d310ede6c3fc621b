//! One call: its request is sent, and sent again while the server asks for a pause that there is time for.

use std::time::Duration;

use cmmc_shared::api::{LEASE, Name, response};
use http::{Method, Request, header::RETRY_AFTER};
use kube::{client::Body, core::request};
use tokio::time::{Instant, sleep, timeout};

use super::{Client, Error, Lane, Result};

impl Client {
    /// `read` takes the body of a success. The deadline covers the tries and the pauses, and not the rate limit.
    pub(super) async fn call<T, F: Future<Output = kube::Result<T>>>(
        &self,
        request: std::result::Result<Request<Vec<u8>>, request::Error>,
        read: impl Fn(Body) -> F,
    ) -> Result<T> {
        let request = self.impersonate(request.map_err(kube::Error::BuildRequest)?)?;
        let id = format!("{} {}", request.method(), request.uri().path());
        // The election has a pace of its own. To sit out an earlier call's pause could cost the Lease.
        let is_for_lease = self.lane == Lane::Unconditional && id.ends_with(LEASE);
        let (mut left, mut tries) = (self.timeout(), 0);
        loop {
            if tries > 0 || !is_for_lease {
                left = left.saturating_sub(self.keep_pause(&id, left).await?);
            }
            self.shared.limit.wait(self.lane).await;
            self.check_mandate(request.method())?;

            let started = Instant::now();
            let result = timeout(left, self.exchange(request.clone(), &read)).await;
            (left, tries) = (left.saturating_sub(started.elapsed()), tries + 1);
            let is_paused = matches!(&result, Ok(Err(kube::Error::Api(status)))
                if self.shared.pauses.lock().note(&id, status, Instant::now().into_std()));
            let result = if let Ok(result) = result {
                result.map_err(Error::from)
            } else {
                self.reconnect();
                Err(Error::Unanswered(format!("no answer within {:?}", self.timeout())))
            };
            self.count(request.method(), result.as_ref().err());
            if !is_paused || tries == response::MAX_TRIES {
                return result.map_err(|error| if self.shared.is_remote { error.abroad() } else { error });
            }
        }
    }

    fn impersonate(&self, mut request: Request<Vec<u8>>) -> Result<Request<Vec<u8>>> {
        if let Some(Name { namespace, name }) = &self.account {
            let user = format!("system:serviceaccount:{namespace}:{name}")
                .try_into()
                .ok()
                .filter(|_| !self.around().transport.impersonates);
            let cause = if self.around().transport.impersonates { ", because its kubeconfig has `as`" } else { "" };
            let message = format!("the controller cannot act as service account {namespace}/{name}{cause}");
            let refusal = Error::Status { code: 403, reason: "Forbidden".into(), message };
            request.headers_mut().insert("impersonate-user", user.ok_or(refusal)?);
        }
        Ok(request)
    }

    /// Returns how long it has waited.
    async fn keep_pause(&self, id: &str, left: Duration) -> Result<Duration> {
        let wait = self.shared.pauses.lock().wait(id, Instant::now().into_std(), left)?;
        if !wait.is_zero() {
            sleep(wait).await;
        }
        Ok(wait)
    }

    fn check_mandate(&self, method: &Method) -> Result<()> {
        let has_lapsed = self.shared.mandate.lock().is_some_and(|deadline| deadline <= Instant::now());
        if has_lapsed && method != Method::GET && self.lane != Lane::Unconditional {
            return Err(Error::Unanswered("this process is not the leader".into()));
        }
        Ok(())
    }

    /// kube's own ways to send a request drop the headers of a failure.
    async fn exchange<T, F: Future<Output = kube::Result<T>>>(
        &self,
        request: Request<Vec<u8>>,
        read: &impl Fn(Body) -> F,
    ) -> kube::Result<T> {
        let kube = self.shared.pool.lock().kube.clone();
        let (head, body) = kube.send(request.map(Body::from)).await?.into_parts();
        if head.status.as_u16() < 400 {
            return read(body).await;
        }
        let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        Err(kube::Error::Api(response::failure(head.status.as_u16(), retry_after, &self.collect(body).await?)))
    }

    fn count(&self, method: &Method, error: Option<&Error>) {
        let code = match error {
            None if method == Method::POST => "201".into(),
            None => "200".into(),
            Some(error) => error.code().map_or_else(|| "<error>".into(), |code| code.to_string()),
        };
        self.around().metrics.requests.with_label_values(&[&code, self.host(), method.as_str()]).inc();
    }
}
