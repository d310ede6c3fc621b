//! A request, as the API server understands it.

use std::{collections::BTreeMap, fmt};

use http::{Method, Request};
use hyper::body::Bytes;
use serde_json::Value;

use super::{Failure, Kind, failure::Result, selector::Selector};

const MAX_BODY: usize = 3 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

impl Verb {
    pub const READS: &[Self] = &[Self::Get, Self::List, Self::Watch];
    pub const WRITES: &[Self] = &[Self::Create, Self::Update, Self::Patch, Self::Delete];
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub user: String,
    pub impersonated: Option<String>,
    pub verb: Verb,
    pub kind: Kind,
    /// Empty for all, or none.
    pub namespace: String,
    /// Empty for a collection.
    pub name: String,
    pub is_for_status: bool,
    pub wants_metadata: bool,
    pub query: BTreeMap<String, String>,
    pub body: Value,
}

impl Call {
    pub fn new(user: &str, verb: Verb, kind: Kind, namespace: &str, name: &str, body: Value) -> Self {
        Self {
            user: user.into(),
            impersonated: None,
            verb,
            kind,
            namespace: namespace.into(),
            name: name.into(),
            is_for_status: false,
            wants_metadata: false,
            query: BTreeMap::new(),
            body,
        }
    }

    pub(super) fn parse(user: &str, kinds: &[Kind], request: &Request<Bytes>) -> Result<Self> {
        let unknown = || Failure::new(404, "NotFound", "the server could not find the requested resource");
        let (kind, namespace, rest) = route(kinds, request.uri().path()).ok_or_else(unknown)?;
        let (name, is_for_status) = match rest[..] {
            [] => ("", false),
            [name] => (name, false),
            [name, "status"] => (name, true),
            _ => return Err(unknown()),
        };
        let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let query: BTreeMap<_, _> = query.into_owned().collect();
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        let verb = match (request.method(), name.is_empty()) {
            (&Method::GET, true) if query.get("watch").is_some_and(|it| it == "true") => Verb::Watch,
            (&Method::GET, true) => Verb::List,
            (&Method::GET, false) => Verb::Get,
            (&Method::POST, true) => Verb::Create,
            (&Method::PUT, false) => Verb::Update,
            (&Method::PATCH, false) if header("content-type") == Some("application/merge-patch+json") => Verb::Patch,
            (&Method::DELETE, false) => Verb::Delete,
            _ => return Err(Failure::new(405, "MethodNotAllowed", "the model does not know this request")),
        };
        let body = match request.body() {
            body if body.is_empty() => Value::Null,
            body if body.len() > MAX_BODY => return Err(Failure::too_large()),
            body => serde_json::from_slice(body).map_err(|error| Failure::bad_request(error.to_string()))?,
        };
        Ok(Self {
            impersonated: header("impersonate-user").map(Into::into),
            is_for_status,
            wants_metadata: header("accept").is_some_and(|accept| accept.contains("as=PartialObjectMetadata")),
            query,
            ..Self::new(user, verb, kind, namespace, name, body)
        })
    }

    pub fn is_write(&self) -> bool {
        Verb::WRITES.contains(&self.verb)
    }

    pub fn is_dry_run(&self) -> bool {
        self.parameter("dryRun") == "All" || self.body["dryRun"][0] == "All"
    }

    /// Empty if it is not given.
    pub(super) fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// None if it is not given, or is 0.
    pub(super) fn number(&self, name: &str) -> Option<u64> {
        self.parameter(name).parse().ok().filter(|number| *number > 0)
    }

    pub(super) fn selector(&self) -> Result<Selector> {
        Selector::parse(self.parameter("labelSelector"), self.parameter("fieldSelector"))
    }

    /// A create has the name in its body alone.
    pub fn object_name(&self) -> &str {
        if self.name.is_empty() { self.body["metadata"]["name"].as_str().unwrap_or_default() } else { &self.name }
    }
}

/// The kind, the namespace, and the segments after the plural.
fn route<'a>(kinds: &[Kind], path: &'a str) -> Option<(Kind, &'a str, Vec<&'a str>)> {
    let path = path.strip_prefix("/api/").or_else(|| path.strip_prefix("/apis/"))?;
    kinds.iter().find_map(|kind| {
        let segments: Vec<_> = path.strip_prefix(kind.api_version)?.split('/').skip(1).collect();
        let (namespace, rest) = match &segments[..] {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            rest => ("", rest),
        };
        (*rest.first()? == kind.plural).then(|| (*kind, namespace, rest[1..].to_vec()))
    })
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}/{}", self.verb, self.kind.plural, self.namespace, self.object_name())?;
        if self.is_for_status {
            f.write_str("/status")?;
        }
        for name in ["labelSelector", "fieldSelector", "resourceVersion", "dryRun"] {
            self.query.get(name).into_iter().try_for_each(|value| write!(f, " {name}={value}"))?;
        }
        Ok(())
    }
}
