//! The strategies. They differ only in how they split text into entries and join entries into text.

pub mod concat;
mod json;
mod lines;
mod order;
mod trace;
mod tree;
mod tree_join;

use std::sync::Arc;

pub use order::{Position, says};
use serde::{Deserialize, Serialize};
pub use trace::Document;
pub use tree::{Container, empty_list_of};

use crate::{
    api::{KeySettings, Strategy},
    digest::Digest,
    document::{self, Keys},
    entry::{Body, Entry, Path, Table, Tally},
    object::Value,
    problem::{Fault, Reason},
};

/// More entries than any ledger has room for.
const MAX_ENTRIES: usize = 20_000;

/// The settings that decide where a value's entries begin and end. The ledger stores this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cut {
    Concat { separator: Option<String> },
    Copy,
    Lines,
    // Shared, since a ledger stores them once for all the keys of a pattern.
    Tree { json: bool, paths: Arc<[tree::PathRule]> },
}

/// A value that is, or was, in a target.
#[derive(Clone, Default)]
pub struct Split {
    /// In the order of the text, with the latent ones among them.
    pub entries: Vec<Entry>,
    pub container: Option<Container>,
    /// What the entries do not say as the text did.
    pub warnings: Vec<Fault>,
}

/// Where a node came from.
#[derive(Clone, Copy, Debug)]
pub struct Trace {
    /// The indices of the first and last entries that have a share in it.
    pub first: usize,
    pub last: usize,
    /// Its line in the first one's own text.
    pub line: u32,
    /// Whether no later entry could add to it.
    pub enclosed: bool,
}

impl Split {
    pub fn present(self) -> Vec<Entry> {
        self.entries.into_iter().filter(|entry| !entry.latent).collect()
    }

    fn drop_repeats(&mut self, is_unique: impl Fn(&Entry) -> bool, detail: &str) {
        let repeats = self.entries.extract_if(.., |entry| entry.copy > 0 && is_unique(entry));
        self.warnings.extend(repeats.map(|entry| Fault::new(Reason::Repeated, detail).at(entry.line)));
    }
}

impl Cut {
    pub fn of(settings: &KeySettings) -> Self {
        let tree = |json| Self::Tree { json, paths: tree::PathRule::all(&settings.paths).into() };
        match settings.strategy {
            Strategy::Concat => Self::Concat { separator: settings.separator.clone() },
            Strategy::Copy => Self::Copy,
            Strategy::Lines => Self::Lines,
            Strategy::Yaml => tree(false),
            Strategy::Json => tree(true),
        }
    }

    pub fn strategy(&self) -> Strategy {
        match self {
            Self::Concat { .. } => Strategy::Concat,
            Self::Copy => Strategy::Copy,
            Self::Lines => Strategy::Lines,
            Self::Tree { json: false, .. } => Strategy::Yaml,
            Self::Tree { json: true, .. } => Strategy::Json,
        }
    }

    /// Whether an entry that several give is written once.
    pub fn unites(&self) -> bool {
        !matches!(self, Self::Concat { .. })
    }

    /// Whether `paths` makes one entry of all that is at `path`.
    pub(crate) fn is_atomic(&self, path: &Path) -> bool {
        matches!(self, Self::Tree { paths, .. } if tree::PathRule::is_atomic(paths, path))
    }

    /// Cuts a live value or a base, keeping all that it has: duplicates, blank lines and conflicts too.
    pub fn split(&self, value: &Value) -> Result<Split, Fault> {
        let entries = match self {
            _ if value.is_empty() => Vec::new(),
            Self::Copy => {
                let entry = Entry::new(Digest::of("whole", value.bytes()), 1, Body::Whole(value.clone()));
                vec![Entry { slot: Digest(*b"the copy"), ..entry }]
            }
            Self::Concat { .. } => vec![concat::part(text(value)?.clone(), 1)],
            Self::Lines => lines::split(text(value)?).collect(),
            Self::Tree { json, paths } => {
                let documents = Vec::from_iter(keys(*json).parse_one(text(value)?)?);
                return tree::split(documents, *json, paths, tree::Purpose::Live);
            }
        };
        Ok(Split { entries, ..Split::default() })
    }

    /// Cuts a fragment. Under `Lines` it is a set, unlike `init` and `footer`.
    pub fn read_fragment(&self, value: &Value) -> Result<Split, Fault> {
        let mut split = self.read(value)?;
        if *self == Self::Lines {
            lines::refuse_pem(&split.entries)?;
            split.drop_repeats(|_| true, "this repeats a line above, and strategy Lines writes each line once");
        }
        Ok(split)
    }

    /// Cuts what one owner gives into entries that agree with each other.
    pub fn read(&self, value: &Value) -> Result<Split, Fault> {
        let mut split = match self {
            Self::Concat { .. } | Self::Copy => return self.split(value),
            Self::Lines => {
                Split { entries: lines::read(text(value)?).take(MAX_ENTRIES + 1).collect(), ..Split::default() }
            }
            Self::Tree { json, paths } => {
                tree::split(keys(*json).parse_saved(text(value)?)?, *json, paths, tree::Purpose::Fragment)?
            }
        };
        if split.entries.len() > MAX_ENTRIES {
            return Err(Fault::new(Reason::TooLarge, format_args!("more than {MAX_ENTRIES} entries")));
        }
        let mut tally = Tally::default();
        split.entries.iter_mut().for_each(|entry| entry.copy = tally.add(entry.digest));
        // Several documents may say the same of one path.
        split.entries.retain(|entry| entry.copy == 0 || entry.sequence().is_some());
        let once = "this repeats an item above, and a list with an identity has each item once";
        split.drop_repeats(|entry| !entry.can_repeat(), once);

        let mut table = Table::new();
        for entry in &split.entries {
            if let Some((claim, held)) = table.clash(entry) {
                let detail = entry.describe_conflict(claim, held.value, &format!("line {}", held.holder));
                return Err(Fault::new(Reason::Conflict, detail).at(entry.line));
            }
            table.add(entry, entry.line);
        }
        Ok(split)
    }

    /// The text of `entries`. With none, a tree is an empty `container`.
    pub fn join<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>, container: Option<Container>) -> Value {
        let mut entries = entries.into_iter();
        let text = match self {
            Self::Copy => match entries.next().map(|entry| &entry.body) {
                Some(Body::Whole(value)) => return value.clone(),
                _ => String::new(),
            },
            Self::Concat { separator } => concat::join(entries.map(concat::text), separator.as_deref()),
            Self::Lines => lines::join(entries),
            Self::Tree { json, .. } => match (tree_join::Branch::of(entries), container) {
                (Some(root), _) if *json => document::to_json_text(&root.node()),
                (Some(root), _) => document::to_yaml_text(&root.node()),
                (None, Some(Container::List)) => "[]\n".into(),
                (None, None) if !json => String::new(),
                (None, _) => "{}\n".into(),
            },
        };
        Value::Text(text.into())
    }
}

fn keys(json: bool) -> Keys {
    if json { Keys::Named } else { Keys::Decoded }
}

fn text(value: &Value) -> Result<&Arc<str>, Fault> {
    match value {
        Value::Text(text) => Ok(text),
        Value::Binary(_) => Err(Fault::new(Reason::Syntax, "binary data, which only strategy Copy takes")),
    }
}
