//! The forms of names that every reader takes: in a subject, as an alternative name and as a constraint.

use std::{net::Ipv6Addr, sync::LazyLock};

use regex::Regex;
use x509_cert::{
    der::{Any, Tag, Tagged as _},
    ext::pkix::name::GeneralName,
    name::Name,
};

use super::{encoding, extensions, facts};
use crate::format::scan::has_only;

/// The part of RFC 3986 on which Go and Java agree. The one group is an IPv6 address.
static URI: LazyLock<Regex> = LazyLock::new(|| {
    let plain = r"(?:[\w.~!$&'()*+,;=:-]|%[[:xdigit:]]{2})";
    let authority = format!(r"(?:{plain}+@)?(?:[\w*-]+(?:\.[\w-]+)*|\[([[:xdigit:]:]+)\])(?::\d{{1,5}})?");
    let rest = format!("(?:{plain}|[@/?])*");
    let pattern = format!(r"(?-u)^[[:alpha:]][[:alnum:]+.-]*:(?://{authority}(?:[/?]{rest})?|(?:///|/?{plain}){rest})");
    Regex::new(&format!("{pattern}(?:#{rest})?$")).expect("the pattern is valid")
});

/// Whether no part is empty, and each has only the characters that its type of string allows.
pub fn is_plain(name: &Name) -> bool {
    name.iter_rdn().all(|part| !part.is_empty() && part.iter().all(|attribute| fits_type(&attribute.value)))
}

fn fits_type(value: &Any) -> bool {
    let Some(text) = facts::text(value) else { return false };
    match value.tag() {
        Tag::PrintableString => has_only(&text, " '()+,-./:=?*&"),
        Tag::NumericString => text.bytes().all(|byte| byte.is_ascii_digit() || byte == b' '),
        Tag::Ia5String => text.is_ascii(),
        Tag::BmpString => !text.contains(|letter| matches!(letter, '\u{fdd0}'..='\u{fdef}' | '\u{fffe}'..)),
        _ => true,
    }
}

pub fn is_alternative(name: &GeneralName) -> bool {
    match name {
        GeneralName::DnsName(_) => true,
        GeneralName::Rfc822Name(address) => !address.is_empty() && !address.as_str().ends_with(['@', '.']),
        GeneralName::UniformResourceIdentifier(uri) => URI
            .captures(uri.as_str())
            .is_some_and(|groups| groups.get(1).is_none_or(|address| address.as_str().parse::<Ipv6Addr>().is_ok())),
        GeneralName::IpAddress(address) => matches!(address.as_bytes().len(), 4 | 16),
        GeneralName::DirectoryName(name) => is_plain(name),
        GeneralName::RegisteredId(oid) => encoding::is_oid(oid.as_bytes()),
        // Java tries to read the value as the extension that has this identifier.
        GeneralName::OtherName(other) => extensions::name(other.type_id).is_none(),
        GeneralName::EdiPartyName(_) => false,
    }
}

pub fn is_constraint(name: &GeneralName) -> bool {
    let is_suffix = |text: &str, signs| is_dotted(text.strip_prefix('.').unwrap_or(text), signs);
    match name {
        GeneralName::DnsName(domain) => domain.is_empty() || is_suffix(domain.as_str(), "-_*"),
        GeneralName::Rfc822Name(address) => match address.as_str().split_once('@') {
            Some((user, domain)) => is_dotted(user, "-_+'") && is_dotted(domain, "-_"),
            None => is_suffix(address.as_str(), "-_"),
        },
        // It must be a host name, and not an address.
        GeneralName::UniformResourceIdentifier(host) => {
            is_suffix(host.as_str(), "-")
                && !host.as_str().split('.').any(|label| label.starts_with('-'))
                && host.as_str().contains(char::is_alphabetic)
        }
        GeneralName::IpAddress(_) => facts::ip_range(name).is_some(),
        _ => is_alternative(name),
    }
}

fn is_dotted(text: &str, signs: &str) -> bool {
    text.split('.').all(|label| !label.is_empty() && has_only(label, signs))
}
