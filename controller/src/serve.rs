//! The probes and the metrics, over HTTP.

use std::{convert::Infallible, future::ready, sync::Arc, time::Duration};

use anyhow::Context as _;
use futures::FutureExt as _;
use http::{Request, Response, StatusCode, header::CONTENT_TYPE};
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};

use crate::{
    cache::Cache,
    metrics::{Metrics, level},
    options::BindAddress,
};

pub type Reply = Response<String>;

/// None if the address turns the server off.
pub async fn bind(flag: &str, address: &BindAddress) -> anyhow::Result<Option<TcpListener>> {
    let Some((host, port)) = &address.0 else { return Ok(None) };
    let listener = match host.as_str() {
        // The first takes IPv4 too. The second is for a machine without IPv6.
        "" => {
            TcpListener::bind(&[([0_u16; 8], *port).into(), std::net::SocketAddr::from(([0_u8; 4], *port))][..]).await
        }
        host => TcpListener::bind((host, *port)).await,
    };
    listener.map(Some).with_context(|| format!("--{flag}: cannot listen on {host}:{port}"))
}

/// Hands each connection to a task of its own.
pub async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    connection: impl Fn(TcpStream) -> F,
) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(connection(stream))),
            // Out of file descriptors, most likely, which passes.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Answers the requests of one connection until it closes.
pub async fn converse<B, F>(stream: impl AsyncRead + AsyncWrite + Unpin, answer: impl Fn(Request<Incoming>) -> F)
where
    B: Body<Error = Infallible> + 'static,
    F: Future<Output = Response<B>>,
{
    let service = service_fn(|request| answer(request).map(Ok::<_, Infallible>));
    drop(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await);
}

pub async fn serve(listener: TcpListener, answer: impl Fn(&str) -> Reply + Clone + Send + Sync + 'static) {
    let answer = move |request: Request<Incoming>| ready(answer(request.uri().path()));
    accept(listener, |stream| converse(stream, answer.clone())).await;
}

pub fn reply(status: StatusCode, content_type: &'static str, body: String) -> Reply {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static(content_type));
    response
}

pub fn text(status: StatusCode, body: &str) -> Reply {
    reply(status, "text/plain; charset=utf-8", body.to_owned())
}

/// Readiness does not wait for leadership, or a rolling upgrade would deadlock. Health does not depend on the API
/// server, since a restart would not bring that back.
pub fn probes(cache: Arc<Cache>, stuck_after: Duration) -> impl Fn(&str) -> Reply + Clone {
    move |path| {
        let queues = &cache.queues;
        let longest = queues.targets.longest_run().max(queues.sources.longest_run()).max(queues.notes.longest_run());
        let trouble = match path.trim_end_matches('/') {
            "/healthz" => {
                (longest > stuck_after).then(|| format!("a reconcile has been running for {} s", longest.as_secs()))
            }
            "/readyz" => cache.incompleteness(),
            _ => return text(StatusCode::NOT_FOUND, "not found"),
        };
        trouble.map_or_else(|| text(StatusCode::OK, "ok"), |trouble| text(StatusCode::INTERNAL_SERVER_ERROR, &trouble))
    }
}

pub fn metrics(cache: Arc<Cache>, metrics: Arc<Metrics>) -> impl Fn(&str) -> Reply + Clone {
    move |path| {
        if path != "/metrics" {
            return text(StatusCode::NOT_FOUND, "not found");
        }
        let queues = &cache.queues;
        for (name, depth) in [
            ("mergetarget", queues.targets.depth()),
            ("mergesource", queues.sources.depth()),
            ("annotation", queues.notes.depth()),
            ("contract", queues.contracts.depth()),
            ("history", queues.histories.depth()),
        ] {
            metrics.queue_depth.with_label_values(&[name]).set(level(depth));
        }
        for (stream, age) in cache.ages() {
            metrics.watch_age.with_label_values(&[stream.resource.plural(), &stream.namespace]).set(age.as_secs_f64());
        }
        match metrics.render() {
            Ok(body) => reply(StatusCode::OK, prometheus::TEXT_FORMAT, body),
            Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use cmmc_shared::{name::Name, select::Policy};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn health_fails_when_a_reconcile_is_stuck_and_not_when_the_api_server_is_away() {
        let cache = Arc::new(Cache::new(Policy::default(), None));
        let probe = probes(cache.clone(), Duration::from_mins(5));
        cache.queues.targets.add(Name::new("a", "b"));
        cache.queues.targets.next().await;
        assert_eq!([probe("/healthz").status(), probe("/readyz").status()], [200, 500]);
        tokio::time::advance(Duration::from_mins(6)).await;
        assert_eq!(probe("/healthz").status(), 500);
    }
}
