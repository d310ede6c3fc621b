//! Free loopback ports for servers that cannot be handed a socket.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::wait::PATIENCE;

/// Below the ports that kernels give to outgoing connections, one of which could otherwise take ours while its server
/// starts or restarts.
const RANGE: Range<u16> = 20_000..30_000;

/// A TCP port that was free, and that no other `Port` in any process has. It displays as `127.0.0.1:<number>`.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number serves as a lock, which the kernel releases when we end.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        let claim = |number| {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
            let claim = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok()?;
            Some(Self { address, _claim: claim })
        };
        let start = fastrand::u16(RANGE);
        (start..RANGE.end).chain(RANGE.start..start).find_map(claim).context("no loopback port is free")
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }

    /// The status and body of a plain HTTP GET.
    pub(crate) fn get(&self, path: &str) -> Result<(u16, String)> {
        let url = format!("http://{self}{path}");
        let mut response =
            agent(Duration::from_secs(10)).get(&url).call().with_context(|| format!("cannot get {url}"))?;
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    }

    /// Fails unless a GET of `path` answers 200.
    pub(crate) fn get_ok(&self, path: &str) -> Result<String> {
        let (status, body) = self.get(path)?;
        ensure!(status == 200, "{path} answers {status}: {body}");
        Ok(body)
    }

    /// Fails unless a POST to `path` answers 200.
    pub(crate) fn post(&self, path: &str, body: &str) -> Result<String> {
        let url = format!("http://{self}{path}");
        let mut response = agent(PATIENCE).post(&url).send(body).with_context(|| format!("cannot post to {url}"))?;
        let answer = response.body_mut().read_to_string()?;
        ensure!(response.status() == 200, "{path} answers {}: {answer}", response.status());
        Ok(answer)
    }
}

fn agent(timeout: Duration) -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    config.timeout_global(Some(timeout)).build().new_agent()
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
