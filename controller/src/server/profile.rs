//! A CPU profile over HTTP, at the path and in the format that `go tool pprof` expects.

use std::time::Duration;

use http::{Request, Response, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use prost::Message as _;
use tokio::net::TcpListener;

use crate::server::{accept, serve_connection};

const PATH: &str = "/debug/pprof/profile";
const HERTZ: i32 = 100;
const DEFAULT_SECONDS: u64 = 30;
const MAX_SECONDS: u64 = 300;

pub async fn serve(listener: TcpListener) {
    accept(listener, |stream| serve_connection(stream, answer)).await;
}

async fn answer(request: Request<Incoming>) -> Response<Full<Bytes>> {
    let (status, body) = match profile(request.uri()).await {
        Ok(bytes) => (StatusCode::OK, Bytes::from(bytes)),
        Err((status, message)) => (status, message.into()),
    };
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response
}

async fn profile(uri: &Uri) -> Result<Vec<u8>, (StatusCode, String)> {
    if uri.path() != PATH {
        return Err((StatusCode::NOT_FOUND, format!("only {PATH} is served")));
    }
    let asked = uri.query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("seconds="));
    let Ok(seconds @ 1..=MAX_SECONDS) = asked.map_or(Ok(DEFAULT_SECONDS), str::parse) else {
        return Err((StatusCode::BAD_REQUEST, format!("seconds must be from 1 to {MAX_SECONDS}")));
    };
    match tokio::task::spawn_blocking(move || record(Duration::from_secs(seconds))).await {
        Ok(Ok(profile)) => Ok(profile.encode_to_vec()),
        Ok(Err(pprof::Error::Running)) => Err((StatusCode::CONFLICT, "another profile is being recorded".into())),
        Ok(Err(error)) => Err((StatusCode::INTERNAL_SERVER_ERROR, format!("{error}; a profile needs a writable /tmp"))),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}

fn record(time: Duration) -> pprof::Result<Profile> {
    // Unwinding the stack from a signal that arrives inside one of these libraries could deadlock.
    let builder = pprof::ProfilerGuardBuilder::default().blocklist(&["libc", "libgcc", "pthread", "vdso"]);
    let profiler = builder.frequency(HERTZ).build()?;
    std::thread::sleep(time);
    let report = profiler.report().build()?;
    let period = 1_000_000_000 / u64::from(HERTZ.unsigned_abs());

    let mut profile = Profile {
        strings: ["", "cpu", "nanoseconds"].map(String::from).into(),
        sample_types: vec![ValueType { name: 1, unit: 2 }],
        duration: time.as_secs() * 1_000_000_000,
        ..Profile::default()
    };
    let mut ids = std::collections::HashMap::new();
    for (stack, count) in &report.data {
        let names = stack.frames.iter().flatten().map(pprof::Symbol::name);
        let locations = names.map(|name| *ids.entry(name).or_insert_with_key(|name| profile.add(name))).collect();
        profile.samples.push(Sample { locations, values: vec![count.unsigned_abs() as u64 * period] });
    }
    Ok(profile)
}

/// The fields of pprof's `profile.proto` that a CPU profile needs.
#[derive(prost::Message)]
struct Profile {
    #[prost(message, repeated, tag = 1)]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = 2)]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = 4)]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = 5)]
    functions: Vec<Function>,
    /// Every other field that names something is an index into these.
    #[prost(string, repeated, tag = 6)]
    strings: Vec<String>,
    #[prost(uint64, tag = 10)]
    duration: u64,
}

impl Profile {
    /// Adds a function. Returns the one number that identifies it, its location and its name.
    fn add(&mut self, function: &str) -> u64 {
        let id = self.strings.len() as u64;
        self.strings.push(function.into());
        self.functions.push(Function { id, name: id });
        self.locations.push(Location { id, line: Some(Line { function: id }) });
        id
    }
}

#[derive(prost::Message)]
struct ValueType {
    #[prost(uint64, tag = 1)]
    name: u64,
    #[prost(uint64, tag = 2)]
    unit: u64,
}

#[derive(prost::Message)]
struct Sample {
    /// The innermost is first.
    #[prost(uint64, repeated, tag = 1)]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = 2)]
    values: Vec<u64>,
}

#[derive(prost::Message)]
struct Location {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(message, tag = 4)]
    line: Option<Line>,
}

#[derive(prost::Message)]
struct Line {
    #[prost(uint64, tag = 1)]
    function: u64,
}

#[derive(prost::Message)]
struct Function {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(uint64, tag = 2)]
    name: u64,
}
