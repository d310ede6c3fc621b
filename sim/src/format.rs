//! How entries are written as text under each strategy, and read back without the planner's help.
//!
//! An entry is a word that is used once in a history, and starts with its author's name: `alice.7`.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

pub type Entries = BTreeSet<String>;

/// The author of what the target's owner adds, which must stay.
pub const OWNER: &str = "owner";
/// The author of edits that `foreignEntries: Overwrite` must undo.
pub const INTRUDER: &str = "intruder";
/// The author of the entry that moves between sources.
pub const MOVER: &str = "mover";
/// Every entry that was written into a Secret ends with this.
pub const SECRET: &str = "hushhush";
const BEGIN: &str = "-----BEGIN X-----";
const END: &str = "-----END X-----";

pub fn author(entry: &str) -> &str {
    entry.split_once('.').map_or(entry, |(author, _)| author)
}

pub fn by<'a>(name: &str, entries: impl IntoIterator<Item = &'a String>) -> Entries {
    entries.into_iter().filter(|entry| author(entry) == name).cloned().collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Concat,
    Lines,
    Yaml,
    Json,
    Toml,
    Ini,
    Properties,
    Env,
    Pem,
}

impl Format {
    pub const ALL: [Self; 9] = [
        Self::Concat,
        Self::Lines,
        Self::Yaml,
        Self::Json,
        Self::Toml,
        Self::Ini,
        Self::Properties,
        Self::Env,
        Self::Pem,
    ];

    /// The key's settings in the MergeTarget.
    pub fn settings(self) -> Value {
        let mut settings = json!({"strategy": format!("{self:?}")});
        match self {
            Self::Concat => settings["fragment"] = json!({"maxBytes": 300}),
            Self::Yaml => settings["paths"] = json!([{"path": "", "identity": ["role"]}]),
            Self::Toml => settings["rules"] = json!([{"rule": "!has(self.spoilt)"}]),
            Self::Ini => {
                settings["paths"] = json!([{"path": "/roles", "override": true}]);
                settings["dialect"] = json!("MySQL");
            }
            Self::Env => settings["dialect"] = json!("Literal"),
            Self::Pem => settings["dropExpired"] = json!(true),
            Self::Lines | Self::Json | Self::Properties => {}
        }
        settings
    }

    pub fn write<'a>(self, entries: impl IntoIterator<Item = &'a String>) -> String {
        let entries = entries.into_iter();
        match self {
            Self::Concat | Self::Lines => entries.flat_map(|entry| [entry, "\n"]).collect(),
            Self::Yaml => entries.flat_map(|entry| ["- role: ", entry, "\n"]).collect(),
            Self::Json => json!({"roles": entries.collect::<Vec<_>>()}).to_string(),
            Self::Toml => entries.flat_map(|entry| ["[[roles]]\nrole = '", entry, "'\n"]).collect(),
            Self::Ini => entries.flat_map(|entry| ["[roles]\n", entry, "\n"]).collect(),
            Self::Properties => entries.flat_map(|entry| [entry, " yes\n"]).collect(),
            Self::Env => entries.flat_map(|entry| [entry, "=yes\n"]).collect(),
            Self::Pem => {
                let blocks = entries.map(|entry| [BEGIN, &BASE64_STANDARD.encode(entry), END, ""].join("\n"));
                blocks.collect()
            }
        }
    }

    /// A fragment that must be rejected. A careless message would quote `entry`.
    pub fn invalid(self, entry: &str) -> String {
        match self {
            Self::Concat => format!("{entry}\n").repeat(50),
            Self::Lines => format!("-----BEGIN {entry}\n"),
            Self::Yaml => format!("- {{{entry}: 1, {entry}: 2}}\n"),
            Self::Json => format!("{{\"roles\": [\"{entry}\""),
            Self::Toml => format!("spoilt = '{entry}'\n"),
            Self::Ini => format!("[roles]\n{entry}='open\n"),
            Self::Properties | Self::Env => format!("{entry}=1\n{entry}=2\n"),
            Self::Pem => format!("-----BEGIN {entry}-----\n"),
        }
    }

    /// The entries in their order, with any repeats.
    pub fn read(self, text: &str) -> Result<Vec<String>> {
        let (list, pointer) = match self {
            _ if text.is_empty() => return Ok(Vec::new()),
            Self::Concat | Self::Lines => return Ok(text.lines().map(Into::into).collect()),
            Self::Toml | Self::Ini | Self::Properties | Self::Env | Self::Pem => {
                let frames = ["", "[[roles]]", "[roles]", BEGIN, END];
                let lines = text.lines().filter(|line| !frames.contains(line));
                return lines
                    .map(|line| self.entry_in(line).with_context(|| format!("{line:?} is no entry")))
                    .collect();
            }
            Self::Yaml => (serde_yaml::from_str(text)?, "/role"),
            Self::Json => match serde_json::from_str::<Value>(text)? {
                empty if empty == json!({}) => return Ok(Vec::new()),
                map => (map["roles"].clone(), ""),
            },
        };
        let entry = |item: &Value| Some(item.pointer(pointer)?.as_str()?.to_owned());
        let items: &Vec<Value> = Value::as_array(&list).context("it has no list")?;
        items.iter().map(|item| entry(item).with_context(|| format!("{item} is no entry"))).collect()
    }

    fn entry_in(self, line: &str) -> Option<String> {
        match self {
            Self::Toml => line.strip_prefix("role = '")?.strip_suffix('\'').map(Into::into),
            Self::Properties => line.strip_suffix(" yes").map(Into::into),
            Self::Env => line.strip_suffix("=yes").map(Into::into),
            Self::Pem => String::from_utf8(BASE64_STANDARD.decode(line).ok()?).ok(),
            _ => Some(line.into()),
        }
    }
}
