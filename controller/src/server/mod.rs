//! Serves HTTP.

pub mod probes;
#[cfg(unix)]
pub mod profile;
pub mod webhook;

use std::{convert::Infallible, future::ready, time::Duration};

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

use crate::options::BindAddress;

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
