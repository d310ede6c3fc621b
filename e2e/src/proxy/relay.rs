//! Carries out each request's fate.

use std::future::pending;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::{StreamExt as _, stream};
use http::{Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, BodyStream, StreamBody};
use hyper::body::{Bytes, Incoming};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use serde_json::json;
use tokio::net::TcpListener;

use super::{Fate, Request, State};

type Reply = Response<UnsyncBoxBody<Bytes, kube::Error>>;

pub async fn serve(listener: TcpListener, state: Arc<State>) {
    while let Ok((socket, _)) = listener.accept().await {
        let _ = socket.set_nodelay(true);
        let connection = state.faults().connections;
        state.faults().connections += 1;
        let (state, mut breaks) = (Arc::clone(&state), state.breaks.subscribe());
        tokio::spawn(async move {
            let service = service_fn(|request| relay(request, connection, Arc::clone(&state)));
            tokio::select! {
                _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service) => {}
                _ = breaks.changed() => {}
            }
        });
    }
}

/// An error breaks the connection.
async fn relay(request: http::Request<Incoming>, connection: usize, state: Arc<State>) -> Result<Reply> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let query = head.uri.query().unwrap_or_default().to_owned();
    let is_watch = query.split('&').any(|pair| pair == "watch=true");
    let (number, fate) = state
        .decide(connection, Request { method: head.method.clone(), path: head.uri.path().into(), query, is_watch });
    match fate {
        Fate::Answer(code) => return status(code, is_watch),
        Fate::RetryAfter(code, seconds) => {
            let mut reply = status(code, is_watch)?;
            reply.headers_mut().insert(header::RETRY_AFTER, seconds.into());
            return Ok(reply);
        }
        Fate::Hang => return pending().await,
        Fate::Pass | Fate::LoseReply | Fate::Silence => {}
    }

    head.headers.remove(header::HOST);
    let request = http::Request::from_parts(head, Body::from(body));
    if fate == Fate::LoseReply {
        // In a task of its own, so that it is recorded also if the client hangs up first.
        let loss = async move { state.upstream.send(request).await.map(|_| state.faults().record[number].1 = fate) };
        tokio::spawn(loss).await??;
        bail!("the reply is lost");
    }
    let reply = state.upstream.send(request).await?;
    let is_silent = move || fate == Fate::Silence || number < state.faults().silenced;
    Ok(reply.map(|body| {
        let frames = stream::unfold((BodyStream::new(body), is_silent), async |(mut frames, is_silent)| {
            let frame = frames.next().await;
            if is_silent() {
                pending::<()>().await;
            }
            Some((frame?, (frames, is_silent)))
        });
        StreamBody::new(frames).boxed_unsync()
    }))
}

/// A failure as the API server words it. It tells a watch that its version has expired in an event.
fn status(code: u16, is_watch: bool) -> Result<Reply> {
    let reason = StatusCode::from_u16(code)?.canonical_reason().unwrap_or_default().replace(' ', "");
    let body = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "reason": reason, "message": format!("the fault proxy answers {code}"),
    });
    let (code, body) =
        if is_watch && code == 410 { (200, json!({"type": "ERROR", "object": body})) } else { (code, body) };
    let reply = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    Ok(reply.body(Body::from(format!("{body}\n").into_bytes()).boxed_unsync())?)
}
