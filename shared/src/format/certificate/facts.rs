//! What checks see of a certificate.

use std::net::IpAddr;

use ipnet::IpNet;
use x509_cert::{
    attr::AttributeTypeAndValue,
    der::{Any, Reader as _, SliceReader, Tag, Tagged as _, asn1::BmpString},
    ext::pkix::{NameConstraints, name::GeneralName},
    name::{Name, RelativeDistinguishedName},
};

use super::{encoding, extensions};
use crate::format::document::{Node, Scalar, Shape, Style};

/// Describes any certificate that decodes, even one that `check` refuses, since a target may hold it already.
pub fn describe(label: &str, der: &[u8], line: u32) -> Option<[(&'static str, Node); 6]> {
    let (certificate, not_after) = match label {
        "CERTIFICATE" | "X509 CERTIFICATE" => encoding::decode(der)?,
        // The certificate is followed by a list of what it is trusted for.
        "TRUSTED CERTIFICATE" => encoding::decode(SliceReader::new(der).ok()?.tlv_bytes().ok()?)?,
        _ => return None,
    };
    let tbs = certificate.tbs_certificate();
    let (permitted, excluded) = match tbs.get_extension::<NameConstraints>() {
        Ok(Some((_, constraints))) => (constraints.permitted_subtrees, constraints.excluded_subtrees),
        _ => (None, None),
    };
    let is_ca = tbs.extensions().is_some_and(|all| extensions::is_ca(all));
    let domains = permitted.iter().flatten().filter_map(|subtree| domain(&subtree.base));
    let ranges = excluded.iter().flatten().filter_map(|subtree| ip_range(&subtree.base));
    let string = |text: String| Node::string(line, &text);
    Some([
        ("subject", string(name(tbs.subject())?)),
        ("issuer", string(name(tbs.issuer())?)),
        ("notAfter", string(not_after)),
        ("isCA", Node::new(line, Shape::Scalar(Scalar::new(&is_ca.to_string(), Style::Plain)))),
        ("permittedDNSDomains", Node::new(line, Shape::List(domains.map(string).collect()))),
        ("excludedIPRanges", Node::new(line, Shape::List(ranges.map(string).collect()))),
    ])
}

fn domain(constraint: &GeneralName) -> Option<String> {
    if let GeneralName::DnsName(domain) = constraint { Some(domain.to_string()) } else { None }
}

/// The address and the mask of a name constraint, as in `10.0.0.0/8`. A mask that is not a prefix gives `None`.
pub fn ip_range(constraint: &GeneralName) -> Option<String> {
    let GeneralName::IpAddress(octets) = constraint else { return None };
    let (address, mask) = octets.as_bytes().split_at(octets.as_bytes().len() / 2);
    let ip = |bytes: &[u8]| match bytes.len() {
        4 => <[u8; 4]>::try_from(bytes).ok().map(IpAddr::from),
        _ => <[u8; 16]>::try_from(bytes).ok().map(IpAddr::from),
    };
    Some(IpNet::with_netmask(ip(address)?, ip(mask)?).ok()?.to_string())
}

/// The name as RFC 4514 writes it. Every type of string gives the same text, so an unusual one cannot evade a rule.
pub fn name(name: &Name) -> Option<String> {
    let part = |part: &RelativeDistinguishedName| part.iter().map(attribute).collect::<Option<Vec<_>>>();
    let parts: Vec<_> = name.iter_rdn().map(part).collect::<Option<_>>()?;
    Some(parts.iter().rev().map(|attributes| attributes.join("+")).collect::<Vec<_>>().join(","))
}

fn attribute(attribute: &AttributeTypeAndValue) -> Option<String> {
    if attribute.value.tag() == Tag::BitString {
        return Some(attribute.to_string());
    }
    let value = Any::new(Tag::Utf8String, text(&attribute.value)?.into_bytes()).ok()?;
    Some(AttributeTypeAndValue { oid: attribute.oid, value }.to_string())
}

pub fn text(value: &Any) -> Option<String> {
    match value.tag() {
        Tag::Utf8String => String::from_utf8(value.value().to_vec()).ok(),
        Tag::PrintableString | Tag::Ia5String | Tag::TeletexString | Tag::NumericString => {
            Some(value.value().iter().copied().map(char::from).collect())
        }
        Tag::BmpString => Some(value.decode_as::<BmpString>().ok()?.to_string()),
        _ => None,
    }
}
