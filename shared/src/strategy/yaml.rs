//! `Yaml` and `Json`, which read either syntax and write their own.

use std::sync::Arc;

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    Codec, Container, Document, Split, text,
    tree::{self, PathRule, Purpose},
    tree_join::Branch,
};
use crate::{
    api::{KeySettings, Strategy},
    document::{self, Keys, Node, Shape},
    entry::{Entry, Path},
    lines,
    object::Value,
    problem::Fault,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Yaml {
    json: bool,
    /// Shared, since a ledger stores them once for all the keys of a pattern.
    pub paths: Arc<[PathRule]>,
}

impl Yaml {
    pub fn of(settings: &KeySettings) -> Self {
        Self { json: settings.strategy == Strategy::Json, paths: PathRule::all(&settings.paths) }
    }

    fn keys(&self) -> Keys {
        if self.json { Keys::Named } else { Keys::Decoded }
    }
}

impl Codec for Yaml {
    fn cut_live(&self, value: &Value) -> Result<Split, Fault> {
        // `parse_one` remembers the tree for the editor, which `Json` does not have.
        let parse = if self.json { Keys::parse_first } else { Keys::parse_one };
        tree::split(Vec::from_iter(parse(self.keys(), text(value)?)?), self.json, &self.paths, Purpose::Live)
    }

    fn cut_given(&self, value: &Value) -> Result<Split, Fault> {
        tree::split(self.keys().parse_saved(text(value)?)?, self.json, &self.paths, Purpose::Fragment)
    }

    fn write(&self, entries: &[&Entry], container: Option<Container>) -> Value {
        match (Branch::of(entries), container) {
            (Some(root), _) if self.json => document::to_json_text(&root.node()).as_str().into(),
            (Some(root), _) => document::to_yaml_text(&root.node()).as_str().into(),
            (None, Some(Container::List)) => "[]\n".into(),
            (None, None) if !self.json => "".into(),
            (None, _) => "{}\n".into(),
        }
    }

    fn try_edit(&self, text: &str, entries: &[&Entry], _: &[&Entry], container: Option<Container>) -> Option<Value> {
        let empty = || {
            Some(Node::new(
                1,
                if container? == Container::List { Shape::List([].into()) } else { Shape::Map([].into()) },
            ))
        };
        let root = Branch::of(entries).map(|root| root.node()).or_else(empty).filter(|_| !self.json)?;
        Some(document::edit(text, &root)?.as_str().into())
    }

    fn reads_edits_back(&self) -> bool {
        true
    }

    fn comments<'t>(&self, text: &'t str) -> Vec<(u32, &'t str)> {
        if self.json { Vec::new() } else { document::comments(lines::through_last(text, '#')) }
    }

    fn document(&self, entries: &[&Entry]) -> Document {
        Document::of_tree(entries)
    }

    fn looks_empty(&self, text: &str) -> bool {
        let is_nothing = |word| matches!(word, "---" | "..." | "null" | "~" | "[]" | "{}" | "''" | "\"\"");
        let mut lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
        lines.all(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')).all(is_nothing))
    }

    fn is_own_syntax(&self, value: &Value) -> bool {
        !self.json || serde_json::from_slice::<IgnoredAny>(value.bytes()).is_ok()
    }

    fn is_tree(&self) -> bool {
        true
    }

    fn is_atomic(&self, path: &Path) -> bool {
        PathRule::is_atomic(&self.paths, path)
    }
}
