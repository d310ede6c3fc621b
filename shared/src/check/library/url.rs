//! URLs, as Go reads them. The `url` crate reads them as a browser does, which drops a default port and mends a host.

use std::{collections::HashMap, sync::LazyLock};

use cel::Env;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::Regex;

use super::{Text, declare, opaque};

/// A scheme with a host, a scheme with anything that is no path, or a path alone. Then the query and the fragment.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) ^
        (?: (?<scheme> [A-Za-z][A-Za-z0-9+.-]* ) :
            (?: // (?: [A-Za-z0-9._:~!$&'()*+,;=%@-]* @ )?
                (?<host> (?: \[ (?<address> [0-9A-Fa-f:.]+ ) \] | (?<name> [A-Za-z0-9._~!$&'()*+,;=<>"[:^ascii:]-]* ) )
                         (?: : (?<port> [0-9]* ) )? )
              | (?<opaque> [^/?\#] [^?\#]* ) )? )?
        (?<path> / (?: [^?\#%] | %[0-9A-Fa-f]{2} )* )?
        (?: \? (?<query> [^\#]* ) )?
        (?<fragment> \# .* )? $"#;
    Regex::new(pattern).expect("the pattern is valid")
});

const ESCAPED_IN_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(Clone, Debug, PartialEq, Eq)]
struct Url {
    scheme: String,
    /// With its port, and the brackets of an IPv6 address.
    host: String,
    hostname: String,
    port: String,
    path: String,
    query: String,
    /// All that follows the scheme, so that URLs which differ anywhere are unequal.
    rest: String,
}
opaque!(Url, "kubernetes.URL");

pub fn declare_all(env: &mut Env) {
    declare!(env, Global "url", |text: Text| Url::parse(&text).ok_or("not an absolute URL or path")?);
    declare!(env, Global "isURL", |text: Text| Url::parse(&text).is_some());
    declare!(env, Member "getScheme", |url: Url| url.scheme);
    declare!(env, Member "getHost", |url: Url| url.host);
    declare!(env, Member "getHostname", |url: Url| url.hostname);
    declare!(env, Member "getPort", |url: Url| url.port);
    declare!(env, Member "getEscapedPath", |url: Url| utf8_percent_encode(&url.path, ESCAPED_IN_PATH).to_string());
    declare!(env, Member "getQuery", |url: Url| url.parameters());
}

impl Url {
    fn parse(text: &str) -> Option<Self> {
        let parts = URL.captures(text).filter(|_| !text.contains(|c: char| c.is_ascii_control()))?;
        let has = |name| parts.name(name).is_some();
        let part = |name| parts.name(name).map_or("", |part| part.as_str()).to_owned();
        // Two slashes start a host. If they were taken for a path, that host is not valid.
        let has_unread_host = !has("host") && part("path").starts_with("//");
        let has_fragment_on_host = has("host") && has("fragment") && !has("path") && !has("query");
        if !(has("scheme") || has("path")) || has_unread_host || has_fragment_on_host {
            return None;
        }
        Some(Self {
            scheme: part("scheme").to_lowercase(),
            host: part("host"),
            hostname: if has("address") { part("address") } else { part("name") },
            port: part("port"),
            path: part("path"),
            query: part("query"),
            rest: text[part("scheme").len()..].to_owned(),
        })
    }

    fn parameters(&self) -> HashMap<String, Vec<String>> {
        let mut parameters = HashMap::<_, Vec<_>>::new();
        for (name, value) in form_urlencoded::parse(self.query.as_bytes()) {
            parameters.entry(name.into_owned()).or_default().push(value.into_owned());
        }
        parameters
    }
}
