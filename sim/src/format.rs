//! How entries are written as text under each strategy, and read back without the planner's help.
//!
//! An entry is a word that is used once in a history, and starts with its author's name: `alice.7`. Entries
//! conflict only if they name the same slot, as `alice.7@slot.6` and `bob.8@slot.6` do.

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
/// The author of the entries that the validator refuses.
pub const POISON: &str = "poison";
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

/// An entry that is written with `slot` as its key or identity, and `word` as its value.
pub fn in_slot(word: &str, slot: &str) -> String {
    format!("{word}@{slot}")
}

/// What no two entries of one key may share.
pub fn slot(entry: &str) -> &str {
    entry.split_once('@').map_or(entry, |(_, slot)| slot)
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

    /// Whether its entries have a key or an identity here, so that two of them can conflict.
    pub fn has_slots(self) -> bool {
        matches!(self, Self::Yaml | Self::Ini | Self::Properties | Self::Env)
    }

    pub fn write<'a>(self, entries: impl IntoIterator<Item = &'a String>) -> String {
        if self == Self::Json {
            return json!({"roles": Vec::from_iter(entries)}).to_string();
        }
        entries.into_iter().map(|entry| self.write_entry(entry)).collect()
    }

    fn write_entry(self, entry: &str) -> String {
        match (self, entry.split_once('@')) {
            (Self::Concat | Self::Lines | Self::Json, _) => format!("{entry}\n"),
            (Self::Toml, _) => format!("[[roles]]\nrole = '{entry}'\n"),
            (Self::Pem, _) => format!("{BEGIN}\n{}\n{END}\n", BASE64_STANDARD.encode(entry)),
            (Self::Yaml, None) => format!("- role: {entry}\n"),
            (Self::Yaml, Some((word, slot))) => format!("- role: {slot}\n  holder: {word}\n"),
            (Self::Ini, None) => format!("[roles]\n{entry}\n"),
            (Self::Ini, Some((word, slot))) => format!("[roles]\n{slot}={word}\n"),
            (Self::Properties, None) => format!("{entry} yes\n"),
            (Self::Properties, Some((word, slot))) => format!("{slot} {word}\n"),
            (Self::Env, None) => format!("{entry}=yes\n"),
            (Self::Env, Some((word, slot))) => format!("{slot}={word}\n"),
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
        if text.is_empty() {
            return Ok(Vec::new());
        }
        match self {
            Self::Concat | Self::Lines => Ok(text.lines().map(Into::into).collect()),
            Self::Yaml => read_list(&serde_yaml::from_str(text)?),
            Self::Json => match serde_json::from_str::<Value>(text)? {
                empty if empty == json!({}) => Ok(Vec::new()),
                map => read_list(&map["roles"]),
            },
            Self::Toml | Self::Ini | Self::Properties | Self::Env | Self::Pem => {
                let frames = ["", "[[roles]]", "[roles]", BEGIN, END];
                let lines = text.lines().filter(|line| !frames.contains(line));
                lines.map(|line| self.read_line(line).with_context(|| format!("{line:?} is no entry"))).collect()
            }
        }
    }

    fn read_line(self, line: &str) -> Option<String> {
        let (key, value) = match self {
            Self::Toml => return line.strip_prefix("role = '")?.strip_suffix('\'').map(Into::into),
            Self::Pem => return String::from_utf8(BASE64_STANDARD.decode(line).ok()?).ok(),
            Self::Ini if !line.contains('=') => return Some(line.into()),
            Self::Properties => line.split_once(' ')?,
            _ => line.split_once('=')?,
        };
        Some(if value == "yes" { key.into() } else { in_slot(value, key) })
    }
}

fn read_list(list: &Value) -> Result<Vec<String>> {
    let items = list.as_array().context("it has no list")?;
    items.iter().map(|item| read_item(item).with_context(|| format!("{item} is no entry"))).collect()
}

fn read_item(item: &Value) -> Option<String> {
    let role = item.as_str().or_else(|| item["role"].as_str())?;
    Some(item["holder"].as_str().map_or_else(|| role.into(), |word| in_slot(word, role)))
}
