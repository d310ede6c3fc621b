//! What the sources of a workload give, and how their target merges it.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::stage::config_map;

/// Sources are spread over so many namespaces.
pub const TEAMS: usize = 100;
const CERTIFICATES: &str = include_str!("../../../examples/ca-bundle/expected/ca.crt");

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// Roles of `aws-auth`, with only the Go controller's fields.
    Concat,
    Yaml,
    /// The same, so long that 1,000 fill the target.
    LongYaml,
    Toml,
    Ini,
    Pem,
}

pub fn team(index: usize) -> String {
    format!("team-{}", index % TEAMS)
}

impl Content {
    /// One entry or a few, and a piece of their text that only this `version` has.
    pub fn text(self, index: usize, version: usize) -> (String, String) {
        let (team, mark) = (team(index), format!("v{version}-of-{index}-end"));
        let filler = if self == Self::LongYaml { "x".repeat(900) } else { String::new() };
        let (role, user) =
            (format!("arn:aws:iam::111122223333:role/r{index}"), format!("tenant:{team}:{mark}{filler}"));
        let text = match self {
            Self::Toml => format!("[[roles]]\nrolearn = '{role}'\nusername = '{user}'\ngroups = ['tenant:{team}:g']\n"),
            Self::Ini => format!("[r{index}]\nrolearn = {role}\nusername = {user}\n"),
            Self::Pem => return certificate(index, version),
            _ => format!("- rolearn: {role}\n  username: {user}\n  groups:\n  - tenant:{team}:g\n"),
        };
        (text, mark)
    }

    /// What the target has before: a comment and an entry, whose layout has to be kept.
    pub fn base(self) -> String {
        format!("# Never remove this.\n{}", self.text(999_999, 0).0)
    }

    /// What the target has once for each source, and once for the base.
    pub fn sign(self) -> &'static str {
        if self == Self::Pem { "BEGIN" } else { "rolearn" }
    }

    pub fn source(self, index: usize, into: &str) -> Value {
        let mut source = config_map(&format!("part-{index}"), &json!({"into": into}), &self.text(index, 0).0);
        source["metadata"]["namespace"] = team(index).into();
        source
    }

    pub fn merge_target(self, target: &str) -> Value {
        let is_own = |names| format!("{names}.all(n, n.startsWith('tenant:' + source.namespace + ':'))");
        let all = is_own("(self.groups + [self.username])");
        let (strategy, path, rule) = match self {
            Self::Concat => return resource("MergeTarget", target, &json!({"target": target, "data": {"k": {}}})),
            Self::Yaml | Self::LongYaml => {
                ("Yaml", json!({"path": "", "identity": ["rolearn"], "ignoreCase": true}), all)
            }
            Self::Toml => ("Toml", json!({"path": "/roles", "identity": ["rolearn"], "ignoreCase": true}), all),
            Self::Ini => ("Ini", json!({"path": "/*", "atomic": true}), is_own("[self.username]")),
            Self::Pem => ("Pem", json!({"path": "", "identity": ["sha256"]}), "self.isCA".into()),
        };
        let rules = json!([{"each": if self == Self::Toml { "/roles" } else { "" }, "rule": rule}]);
        let data = json!({"k": {"strategy": strategy, "paths": [path], "fragment": {"rules": rules}}});
        let quota = json!({"maxBytes": 65536, "maxEntries": 100, "maxFragments": 100});
        resource("MergeTarget", target, &json!({"target": target, "data": data, "perNamespace": quota}))
    }
}

pub fn merge_source(into: &str, merge_target: &str) -> Value {
    let route = json!({"name": merge_target, "data": "k"});
    resource("MergeSource", into, &json!({"selector": {"into": into}, "source": {"data": "k"}, "target": route}))
}

pub fn resource(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": cmmc_shared::api::API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A recipe's certificate with other bytes in its signature, which is not checked.
fn certificate(index: usize, version: usize) -> (String, String) {
    let body: String = CERTIFICATES.lines().skip(1).take_while(|line| !line.starts_with('-')).collect();
    let mut bytes = BASE64_STANDARD.decode(body).unwrap_or_default();
    let (own, at) = (format!("{index:08}{version:04}"), (bytes.len() - 12) / 48 * 48);
    bytes[at..at + 12].copy_from_slice(own.as_bytes());
    let lines: Vec<_> = bytes.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
    let text = format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"));
    (text, BASE64_STANDARD.encode(own))
}
