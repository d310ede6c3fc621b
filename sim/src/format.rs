//! How entries are written as text under each strategy, and read back without the planner's help.
//!
//! An entry is a word that is used once in a history, and starts with its author's name: `alice.7`.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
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
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Concat, Self::Lines, Self::Yaml, Self::Json];

    /// The key's settings in the MergeTarget.
    pub fn settings(self) -> Value {
        let mut settings = json!({"strategy": format!("{self:?}")});
        match self {
            Self::Concat => settings["fragment"] = json!({"maxBytes": 300}),
            Self::Yaml => settings["paths"] = json!([{"path": "", "identity": ["role"]}]),
            Self::Lines | Self::Json => {}
        }
        settings
    }

    pub fn write<'a>(self, entries: impl IntoIterator<Item = &'a String>) -> String {
        let entries = entries.into_iter();
        match self {
            Self::Concat | Self::Lines => entries.flat_map(|entry| [entry, "\n"]).collect(),
            Self::Yaml => entries.flat_map(|entry| ["- role: ", entry, "\n"]).collect(),
            Self::Json => json!({"roles": entries.collect::<Vec<_>>()}).to_string(),
        }
    }

    /// A fragment that must be rejected. A careless message would quote `entry`.
    pub fn invalid(self, entry: &str) -> String {
        match self {
            Self::Concat => format!("{entry}\n").repeat(50),
            Self::Lines => format!("-----BEGIN {entry}\n"),
            Self::Yaml => format!("- {{{entry}: 1, {entry}: 2}}\n"),
            Self::Json => format!("{{\"roles\": [\"{entry}\""),
        }
    }

    /// The entries in their order, with any repeats.
    pub fn read(self, text: &str) -> Result<Vec<String>> {
        let (list, pointer) = match self {
            _ if text.is_empty() => return Ok(Vec::new()),
            Self::Concat | Self::Lines => return Ok(text.lines().map(Into::into).collect()),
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
}
