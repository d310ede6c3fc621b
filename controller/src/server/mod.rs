//! The controller's HTTP servers, and the listener that they share. No reconcile depends on them.

pub mod probes;
#[cfg(unix)]
pub mod profile;
pub mod webhook;

use std::{convert::Infallible, future::ready, net::SocketAddr, time::Duration};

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

/// Returns None if the address turns the server off. `flag` names the address in an error.
pub async fn bind(flag: &str, address: &BindAddress) -> anyhow::Result<Option<TcpListener>> {
    let Some((host, port)) = &address.0 else { return Ok(None) };
    let listener = if host.is_empty() {
        // The IPv6 address accepts IPv4 too. The second is tried only on a machine without IPv6.
        let any = [SocketAddr::from(([0_u16; 8], *port)), SocketAddr::from(([0_u8; 4], *port))];
        TcpListener::bind(any.as_slice()).await
    } else {
        TcpListener::bind((host.as_str(), *port)).await
    };
    listener.map(Some).with_context(|| format!("--{flag}: cannot listen on {host}:{port}"))
}

/// Hands each connection to a task of its own.
async fn accept<F: Future<Output = ()> + Send + 'static>(listener: TcpListener, connection: impl Fn(TcpStream) -> F) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(connection(stream))),
            // The likely cause is a lack of file descriptors, which is temporary.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Answers the requests of one connection until it closes.
async fn serve_connection<B, F>(stream: impl AsyncRead + AsyncWrite + Unpin, answer: impl Fn(Request<Incoming>) -> F)
where
    B: Body<Error = Infallible> + 'static,
    F: Future<Output = Response<B>>,
{
    let service = service_fn(|request| answer(request).map(Ok::<_, Infallible>));
    drop(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await);
}

/// Answers each request by its path alone.
pub async fn serve(listener: TcpListener, answer: impl Fn(&str) -> Reply + Clone + Send + Sync + 'static) {
    let answer = move |request: Request<Incoming>| ready(answer(request.uri().path()));
    accept(listener, |stream| serve_connection(stream, answer.clone())).await;
}

fn reply(status: StatusCode, content_type: &'static str, body: String) -> Reply {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static(content_type));
    response
}

fn text(status: StatusCode, body: &str) -> Reply {
    reply(status, "text/plain; charset=utf-8", body.to_owned())
}
