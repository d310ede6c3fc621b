//! Puts a function from calls to replies behind a [`kube::Client`].

use std::io;

use futures::{StreamExt as _, TryStreamExt as _, stream, stream::BoxStream};
use http::{Request, Response, header::RETRY_AFTER};
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use kube::client::Body;

use super::{Call, Failure, Kind};

pub enum Reply {
    Whole(u16, String),
    /// An error in it is a connection that breaks.
    Stream(BoxStream<'static, io::Result<String>>),
    Failed(Failure),
}

/// An error from `serve` is a connection that breaks before the answer.
pub fn client<F>(user: &str, kinds: &'static [Kind], serve: impl Fn(Call) -> F + Clone + Send + 'static) -> kube::Client
where
    F: Future<Output = io::Result<Reply>> + Send,
{
    let user = user.to_owned();
    let service = tower::service_fn(move |request: Request<Body>| {
        let (user, serve) = (user.clone(), serve.clone());
        async move {
            let (head, body) = request.into_parts();
            let request = Request::from_parts(head, body.collect_bytes().await.map_err(io::Error::other)?);
            let reply = match Call::parse(&user, kinds, &request) {
                Ok(call) => serve(call).await?,
                Err(failure) => Reply::Failed(failure),
            };
            let (code, body) = match reply {
                Reply::Whole(code, text) => (code, stream::iter([Ok(text)]).boxed()),
                Reply::Stream(lines) => (200, lines),
                Reply::Failed(failure) => (failure.code, stream::iter([Ok(failure.status().to_string())]).boxed()),
            };
            let response = Response::builder().status(code);
            let response = if code == 429 { response.header(RETRY_AFTER, "1") } else { response };
            response.body(StreamBody::new(body.map_ok(|text| Frame::data(Bytes::from(text))))).map_err(io::Error::other)
        }
    });
    kube::Client::new(service, "default")
}
