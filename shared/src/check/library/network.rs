//! IP addresses and CIDRs.

use std::net::IpAddr;

use cel::Env;
use ipnet::IpNet;

use super::{Failure, Text, declare, opaque};

#[derive(Clone, Debug, PartialEq, Eq)]
struct Ip(IpAddr);
opaque!(Ip, "net.IP");

#[derive(Clone, Debug, PartialEq, Eq)]
struct Cidr(IpNet);
opaque!(Cidr, "net.CIDR");

pub fn declare_all(env: &mut Env) {
    declare!(env, Global "ip", |text: Text| Ip::parse(&text)?);
    declare!(env, Global "isIP", |text: Text| Ip::parse(&text).is_ok());
    declare!(env, Global "ip.isCanonical", |text: Text| Ip::parse(&text)?.0.to_string() == *text);
    declare!(env, Global "string", |ip: Ip| ip.0.to_string());
    declare!(env, Member "family", |ip: Ip| if ip.0.is_ipv4() { 4_i64 } else { 6 });
    declare!(env, Member "isUnspecified", |ip: Ip| ip.0.is_unspecified());
    declare!(env, Member "isLoopback", |ip: Ip| ip.0.is_loopback());
    declare!(env, Member "isLinkLocalMulticast", |ip: Ip| ip.is_link_local_multicast());
    declare!(env, Member "isLinkLocalUnicast", |ip: Ip| ip.is_link_local_unicast());
    declare!(env, Member "isGlobalUnicast", |ip: Ip| ip.is_global_unicast());

    declare!(env, Global "cidr", |text: Text| Cidr::parse(&text)?);
    declare!(env, Global "isCIDR", |text: Text| Cidr::parse(&text).is_ok());
    declare!(env, Global "string", |cidr: Cidr| cidr.0.to_string());
    declare!(env, Member "containsIP", |cidr: Cidr, ip: Ip| cidr.0.contains(&ip.0));
    declare!(env, Member "containsIP", |cidr: Cidr, text: Text| cidr.0.contains(&Ip::parse(&text)?.0));
    declare!(env, Member "containsCIDR", |cidr: Cidr, other: Cidr| cidr.0.contains(&other.0));
    declare!(env, Member "containsCIDR", |cidr: Cidr, text: Text| cidr.0.contains(&Cidr::parse(&text)?.0));
    declare!(env, Member "ip", |cidr: Cidr| Ip(cidr.0.addr()));
    declare!(env, Member "masked", |cidr: Cidr| Cidr(cidr.0.trunc()));
    declare!(env, Member "prefixLength", |cidr: Cidr| i64::from(cidr.0.prefix_len()));
}

impl Ip {
    /// As in Kubernetes, an IPv4 address in IPv6 form is refused, since it would slip past a test of its range.
    fn parse(text: &str) -> Result<Self, Failure> {
        let address = text.parse::<IpAddr>().ok().filter(|address| address.to_canonical() == *address);
        address.map(Self).ok_or("not an IP address")
    }

    fn is_link_local_multicast(&self) -> bool {
        match self.0 {
            IpAddr::V4(address) => address.octets().starts_with(&[224, 0, 0]),
            IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
        }
    }

    fn is_link_local_unicast(&self) -> bool {
        match self.0 {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => address.is_unicast_link_local(),
        }
    }

    /// Private addresses count as global, as they do in Go.
    fn is_global_unicast(&self) -> bool {
        let address = self.0;
        let is_broadcast = matches!(address, IpAddr::V4(address) if address.is_broadcast());
        let is_local = address.is_loopback() || self.is_link_local_unicast();
        !(address.is_unspecified() || address.is_multicast() || is_broadcast || is_local)
    }
}

impl Cidr {
    fn parse(text: &str) -> Result<Self, Failure> {
        let parse = || {
            let (address, digits) = text.split_once('/')?;
            let length = digits.parse::<u8>().ok().filter(|length| length.to_string() == digits)?;
            IpNet::new(Ip::parse(address).ok()?.0, length).ok()
        };
        parse().map(Self).ok_or("not a CIDR")
    }
}
