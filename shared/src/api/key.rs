//! How one key of a MergeTarget is merged and checked.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// How one key is merged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.separator) || !has(self.strategy) || self.strategy == 'Concat'",
        "message": "separator needs strategy Concat",
    },
    {
        "rule": "!has(self.paths) || (has(self.strategy) && !(self.strategy in ['Concat', 'Copy', 'Lines']))",
        "message": "paths needs strategy Yaml or Json, or Toml, Ini, Properties, Env or Pem",
    },
    {
        "rule": "!has(self.dialect) \
                 || (has(self.strategy) && self.strategy == (self.dialect in ['Dotenv', 'Literal'] ? 'Env' : 'Ini'))",
        "message": "dialects Dotenv and Literal need strategy Env, and the others need strategy Ini",
    },
    {
        "rule": "!has(self.dropExpired) || !self.dropExpired || (has(self.strategy) && self.strategy == 'Pem')",
        "message": "dropExpired needs strategy Pem",
    },
    {
        "rule": "!has(self.foreignEntries) || self.foreignEntries == 'Overwrite' \
                 || (has(self.strategy) && !(self.strategy in ['Concat', 'Copy']))",
        "message": "foreignEntries Keep needs strategy Lines, Yaml or Json, or Toml, Ini, Properties, Env or Pem",
    },
    {
        "rule": "!has(self.strategy) || self.strategy != 'Copy' || !(has(self.init) || has(self.footer))",
        "message": "strategy Copy takes no init or footer",
    },
]))]
pub struct KeySettings {
    /// How fragments are merged. Concat joins them as they are, Lines unites their lines, and Copy takes the whole
    /// value from one. Yaml, Json and Toml merge maps and lists, Ini, Properties and Env merge keys, and Pem unites
    /// blocks. Default: Concat.
    #[serde(skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// For Ini and Env: which program reads the value. Ini has Python, Go, Git, Systemd, MySQL and PHP, and Env has
    /// Dotenv and Literal. Without one, a fragment may not use what common programs read differently.
    #[serde(skip_serializing_if = "is_default")]
    pub dialect: Option<Dialect>,
    /// The first part, before every fragment. Under Concat it is used only for a key that cmmc creates.
    #[serde(skip_serializing_if = "is_default")]
    pub init: String,
    /// The last part, after every fragment.
    #[serde(skip_serializing_if = "is_default")]
    pub footer: String,
    /// A JSON Schema, in JSON or YAML, for the whole value. Concat, Lines and Copy read that as YAML. An empty
    /// value passes.
    #[serde(skip_serializing_if = "is_default")]
    pub json_schema: String,
    /// CEL rules that the whole value must pass, for what spans fragments. They have no source. An empty value passes.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub rules: Vec<Rule>,
    /// For Pem: leave out the fragments' certificates once they have expired.
    #[serde(skip_serializing_if = "is_default")]
    pub drop_expired: bool,
    /// For Concat: exactly this goes between parts. Without it, a newline is added where lines would run together.
    #[serde(skip_serializing_if = "is_default")]
    pub separator: Option<String>,
    /// For all but Concat, Lines and Copy: how to merge at certain paths. Other paths are merged too.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub paths: Vec<PathSettings>,
    /// What a rejected fragment does. KeepLast keeps its last accepted entries, Drop removes them, and Hold keeps the
    /// whole key as it is. Default: Hold for Concat, else KeepLast.
    #[serde(skip_serializing_if = "is_default")]
    pub on_invalid: Option<OnInvalid>,
    /// What happens to other writers' edits of the key. Keep follows them and Overwrite undoes them. Default:
    /// Overwrite for Concat and Copy, which allow nothing else, else Keep.
    #[serde(skip_serializing_if = "is_default")]
    pub foreign_entries: Option<ForeignEntries>,
    /// Hold the key, or all keys of a pattern, while fewer objects than this would be in it. Default: 0.
    #[serde(skip_serializing_if = "is_default")]
    pub min_sources: u32,
    /// Checks on each fragment alone. An empty fragment passes them all.
    #[serde(skip_serializing_if = "is_default")]
    // Boxed, because even a map of one key has room for the settings of eleven.
    pub fragment: Box<FragmentChecks>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Strategy {
    #[default]
    Concat,
    Lines,
    Yaml,
    Json,
    Copy,
    Toml,
    Ini,
    Properties,
    Env,
    Pem,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

// The ledger stores its position, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Dialect {
    Python,
    Go,
    Git,
    Systemd,
    #[serde(rename = "MySQL")]
    MySql,
    #[serde(rename = "PHP")]
    Php,
    Dotenv,
    Literal,
}

impl Dialect {
    pub const OF_ENV: [Self; 2] = [Self::Dotenv, Self::Literal];

    /// The strategy that this is a dialect of.
    pub fn strategy(self) -> Strategy {
        if Self::OF_ENV.contains(&self) { Strategy::Env } else { Strategy::Ini }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MySql => f.write_str("MySQL"),
            Self::Php => f.write_str("PHP"),
            _ => fmt::Debug::fmt(self, f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnInvalid {
    KeepLast,
    Drop,
    Hold,
}

// In order of severity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    Warn,
    #[default]
    Reject,
    Evict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ForeignEntries {
    Keep,
    Overwrite,
}

/// How to merge at one path. Where several match, the one with the fewest * counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PathSettings {
    /// A JSON pointer over map keys, in which * stands for any one key. Empty is the whole value.
    #[schemars(regex(pattern = "^(/.*)?$"))]
    pub path: String,
    /// For a list: the field names, or JSON pointers into an item, that tell its items apart. Unequal items with the
    /// same identity conflict.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Vec<String>,
    /// Compare identities, and their field names, without case.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_case: bool,
    /// Take the subtree here as one entry, so that two of them conflict instead of blending.
    #[serde(skip_serializing_if = "is_default")]
    pub atomic: bool,
    /// Here and below, a fragment wins over init, and over fragments whose MergeSource has a lower order.
    #[serde(skip_serializing_if = "is_default")]
    pub r#override: bool,
}

impl PathSettings {
    /// Whether it only sets `override`, and so does not change where entries begin and end.
    pub(crate) fn only_overrides(&self) -> bool {
        self.r#override && !self.atomic && self.identity.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FragmentChecks {
    /// What the size limit, the schema and the rules do to a fragment that fails. Warn merges it with a warning, Reject
    /// rejects it, and Evict also removes its entries if those fail too. Default: Reject.
    #[serde(skip_serializing_if = "is_default")]
    pub action: Action,
    /// The most bytes that a fragment may have.
    #[serde(skip_serializing_if = "is_default")]
    pub max_bytes: Option<u32>,
    /// A JSON Schema, in JSON or YAML, for a fragment. Concat, Lines and Copy read that as YAML.
    #[serde(skip_serializing_if = "is_default")]
    pub json_schema: String,
    /// CEL rules that a fragment must pass.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub rules: Vec<Rule>,
    /// Namespaces whose fragments skip these checks.
    #[serde(skip_serializing_if = "is_default")]
    pub exempt_namespaces: Vec<String>,
    /// What a fragment is for, in words for its author. It is published in the contract.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// A fragment to start from, in which {namespace} stands for the author's. It is published in the contract.
    #[serde(skip_serializing_if = "is_default")]
    pub example: String,
}

/// A CEL expression that must be true.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    /// The expression. self is the text (Concat, Copy), its list of lines (Lines), or else what it parses to. For a
    /// fragment, source has namespace, name, key and namespaceLabels.
    #[schemars(length(min = 1, max = 4096))]
    pub rule: String,
    /// What to tell the fragment's author when the rule is false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// A JSON pointer to a list or map, in which * stands for any one key or index. The rule then runs with each
    /// member as self and its index or name as key, and a failure cites its line.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = "^(/.*)?$"))]
    pub each: Option<String>,
    /// What this rule does when it fails. Default: fragment.action, except that a rule on the whole value only warns if
    /// it says so here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub action: Option<Action>,
}

impl KeySettings {
    pub fn on_invalid(&self) -> OnInvalid {
        self.on_invalid.unwrap_or(if self.strategy == Strategy::Concat { OnInvalid::Hold } else { OnInvalid::KeepLast })
    }

    pub fn foreign_entries(&self) -> ForeignEntries {
        match self.strategy {
            Strategy::Concat | Strategy::Copy => ForeignEntries::Overwrite,
            _ => self.foreign_entries.unwrap_or(ForeignEntries::Keep),
        }
    }

    /// A combination of fields that cannot work. The CRD refuses most of these, but the plugin also reads files.
    pub fn invalid_combination(&self) -> Option<&'static str> {
        let strategy = self.strategy;
        if self.separator.is_some() && strategy != Strategy::Concat {
            Some("separator needs strategy Concat")
        } else if !self.paths.is_empty() && matches!(strategy, Strategy::Concat | Strategy::Copy | Strategy::Lines) {
            Some("paths needs strategy Yaml or Json, or Toml, Ini, Properties, Env or Pem")
        } else if self.dialect.is_some_and(|dialect| dialect.strategy() != strategy) {
            Some("dialects Dotenv and Literal need strategy Env, and the others need strategy Ini")
        } else if self.drop_expired && strategy != Strategy::Pem {
            Some("dropExpired needs strategy Pem")
        } else if self.foreign_entries.is_some_and(|asked| asked != self.foreign_entries()) {
            Some("foreignEntries Keep needs strategy Lines, Yaml or Json, or Toml, Ini, Properties, Env or Pem")
        } else if strategy == Strategy::Copy && !(self.init.is_empty() && self.footer.is_empty()) {
            Some("strategy Copy takes no init or footer")
        } else if self.paths.iter().any(|path| path.atomic && !path.identity.is_empty()) {
            Some("a path cannot be atomic and have an identity")
        } else if self.paths.iter().any(|path| !path.path.is_empty() && !path.path.starts_with('/')) {
            Some("a path must be empty or start with /")
        } else if self.paths.iter().any(|path| path.path.ends_with('/')) {
            Some("a path must not end with /; the whole value is \"\"")
        } else {
            None
        }
    }
}
