//! A fault proxy between a client and a plane's API server.
//!
//! ```text
//! client ──HTTP──► Proxy ──TLS──► API server
//! ```
//!
//! It has no credentials of its own: each request keeps the client's token.

mod relay;

use std::io::Write as _;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use http::Method;
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tempfile::NamedTempFile;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::controller::Controller;
use crate::plane::Plane;
use crate::runtime::{RUNTIME, call};
use crate::wait::eventually_eq;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub method: Method,
    /// Without the query.
    pub path: String,
    pub query: String,
    pub is_watch: bool,
}

impl Request {
    pub fn is_write(&self) -> bool {
        self.method != Method::GET
    }
}

/// What becomes of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Pass,
    /// The proxy answers with this HTTP status. The API server sees nothing.
    Answer(u16),
    /// The same, with this many seconds in the header `Retry-After` and none in the body.
    RetryAfter(u16, u32),
    /// The API server carries it out, and the connection breaks in place of the reply.
    LoseReply,
    /// It is neither forwarded nor answered.
    Hang,
    /// The reply's head arrives, and then neither a body nor an end: a watch that is open and dead.
    Silence,
}

/// Passes everything until it is told otherwise. Its connections break when it is dropped.
pub struct Proxy {
    state: Arc<State>,
    kubeconfig: NamedTempFile,
    server: JoinHandle<()>,
}

struct State {
    upstream: Client,
    faults: Mutex<Faults>,
    /// Each change breaks the connections that are open.
    breaks: watch::Sender<()>,
}

struct Faults {
    rule: Box<dyn FnMut(&Request) -> Fate + Send>,
    is_partitioned: bool,
    record: Vec<(Request, Fate)>,
    /// The replies to this many of the first requests carry nothing more.
    silenced: usize,
    /// How many connections have been accepted.
    connections: usize,
    /// This many of the first connections carry nothing more.
    dead_connections: usize,
}

impl Proxy {
    /// For a client that acts as the controller's ServiceAccount.
    pub fn start(plane: &Plane) -> Result<Self> {
        Self::start_for(&plane.try_kubeconfig_for(Controller::NAMESPACE, Controller::SERVICE_ACCOUNT)?)
    }

    /// For a client that would otherwise use this kubeconfig of a plane.
    pub fn start_for(direct: &Path) -> Result<Self> {
        let mut settings = Kubeconfig::read_from(direct)?;
        let upstream = call(async {
            let mut config = Config::from_custom_kubeconfig(settings.clone(), &KubeConfigOptions::default()).await?;
            (config.auth_info, config.proxy_url, config.default_retry) = (AuthInfo::default(), None, false);
            anyhow::Ok(Client::try_from(config)?)
        })?;

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        for cluster in settings.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
            cluster.server = Some(format!("http://{}", listener.local_addr()?));
        }
        let mut kubeconfig = NamedTempFile::new_in(direct.parent().unwrap_or(direct))?;
        kubeconfig.write_all(serde_yaml::to_string(&settings)?.as_bytes())?;

        listener.set_nonblocking(true)?;
        let listener = call(async { tokio::net::TcpListener::from_std(listener) })?;
        let faults = Faults {
            rule: Box::new(|_| Fate::Pass),
            is_partitioned: false,
            record: Vec::new(),
            silenced: 0,
            connections: 0,
            dead_connections: 0,
        };
        let state = Arc::new(State { upstream, faults: Mutex::new(faults), breaks: watch::Sender::new(()) });
        let server = RUNTIME.spawn(relay::serve(listener, Arc::clone(&state)));
        Ok(Self { state, kubeconfig, server })
    }

    /// Leads through the proxy.
    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    /// Decides the fate of each request from now on. The rule must neither block nor call the proxy.
    pub fn set_rule(&self, rule: impl FnMut(&Request) -> Fate + Send + 'static) {
        self.state.faults().rule = Box::new(rule);
    }

    /// Gives this fate to the next request that matches, and passes all others.
    pub fn once(&self, fate: Fate, matches: impl Fn(&Request) -> bool + Send + 'static) {
        let mut fate = Some(fate);
        self.set_rule(move |request| fate.take_if(|_| matches(request)).unwrap_or(Fate::Pass));
    }

    /// The watches and other replies under way go silent for good. Later requests are not affected.
    pub fn silence(&self) {
        let mut faults = self.state.faults();
        faults.silenced = faults.record.len();
    }

    /// Every open connection goes silent for good, the idle ones too, as when a firewall forgets them. New ones work.
    pub fn silence_connections(&self) {
        self.silence();
        let mut faults = self.state.faults();
        faults.dead_connections = faults.connections;
    }

    /// Nothing gets through in either direction until [`Proxy::heal`], and no connection is closed.
    pub fn partition(&self) {
        self.state.faults().is_partitioned = true;
        self.silence();
    }

    /// Ends a partition, and breaks every open connection. The rule stays.
    pub fn heal(&self) {
        self.state.faults().is_partitioned = false;
        self.state.breaks.send_replace(());
    }

    /// Gives this fate to the next request that matches, and waits for that request.
    #[track_caller]
    pub fn meet(&self, fate: Fate, matches: impl Fn(&Request) -> bool + Send + 'static) {
        let before = self.count(fate);
        self.once(fate, matches);
        eventually_eq(&format!("a request to meet {fate:?}"), || self.count(fate), before + 1);
    }

    /// Waits until some request has met this fate.
    #[track_caller]
    pub fn await_fate(&self, fate: Fate) {
        eventually_eq(&format!("a request to meet {fate:?}"), || self.count(fate) > 0, true);
    }

    pub fn count(&self, fate: Fate) -> usize {
        self.state.faults().record.iter().filter(|(_, met)| *met == fate).count()
    }

    /// Every request so far with its fate, oldest first.
    ///
    /// A reply counts as lost once the proxy has it, which can be after others have seen the write.
    pub fn requests(&self) -> Vec<(Request, Fate)> {
        self.state.faults().record.clone()
    }

    /// The requests to write, whatever became of them. Unlike the audit log, this has each before it takes effect.
    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().map(|(request, _)| request).filter(Request::is_write).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
        self.state.breaks.send_replace(());
    }
}

impl State {
    fn faults(&self) -> MutexGuard<'_, Faults> {
        self.faults.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records the request. Returns its place in the record, and its fate.
    fn decide(&self, connection: usize, request: Request) -> (usize, Fate) {
        let mut faults = self.faults();
        let is_cut_off = faults.is_partitioned || connection < faults.dead_connections;
        let fate = if is_cut_off { Fate::Hang } else { (faults.rule)(&request) };
        // A reply counts as lost only once the server has given it, or a test could cut the write short.
        faults.record.push((request, if fate == Fate::LoseReply { Fate::Pass } else { fate }));
        (faults.record.len() - 1, fate)
    }
}
