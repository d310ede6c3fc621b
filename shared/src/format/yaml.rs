//! `Yaml` and `Json`, which read either syntax and write their own.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Codec, Container, Document, Split, json,
    spelled::syntax,
    text,
    tree::{self, PathRule, Purpose},
    tree_join::Branch,
};
use crate::{
    api::{Diagnostic, KeySettings, Strategy, Value},
    format::{
        Entry, Path,
        document::{self, Keys, Node, Shape},
        scan,
    },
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
}

impl Codec for Yaml {
    fn cut_live(&self, value: &Value) -> Result<Split, Diagnostic> {
        let text = text(value)?;
        let documents =
            if self.json { json::read(text, Purpose::Live)? } else { Vec::from_iter(Keys::Decoded.parse_one(text)?) };
        tree::split(documents, self.json, &self.paths, Purpose::Live)
    }

    fn cut_given(&self, value: &Value) -> Result<Split, Diagnostic> {
        let text = text(value)?;
        let documents = if self.json { json::read(text, Purpose::Fragment) } else { Keys::Decoded.parse_saved(text) }?;
        if let Some(node) = documents.iter().find_map(|document| document.find(Node::has_unfitting_tag))
            && !self.json
        {
            let tag = node.tag.as_deref().unwrap_or_default();
            return Err(syntax(node.line, format_args!("the tag {tag} does not fit this value; remove it")));
        }
        tree::split(documents, self.json, &self.paths, Purpose::Fragment)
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
        let root = Branch::of(entries).map(|root| root.node()).or_else(empty)?;
        let edited = if self.json { json::edit(text, &root) } else { document::edit(text, &root) };
        Some(edited?.as_str().into())
    }

    fn reads_edits_back(&self) -> bool {
        !self.json
    }

    fn comments<'t>(&self, text: &'t str) -> Vec<(u32, &'t str)> {
        if self.json { Vec::new() } else { document::comments(scan::through_last(text, '#')) }
    }

    fn document(&self, entries: &[&Entry]) -> Document {
        Document::of_tree(entries)
    }

    fn looks_empty(&self, text: &str) -> bool {
        let is_nothing = |word| matches!(word, "---" | "..." | "null" | "~" | "[]" | "{}" | "''" | "\"\"");
        let mut lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
        let is_comment = |word: &str| word.starts_with('#') || (self.json && word.starts_with("//"));
        lines.all(|line| line.split_whitespace().take_while(|word| !is_comment(word)).all(is_nothing))
    }

    fn is_own_syntax(&self, value: &Value) -> bool {
        !self.json || value.text().is_some_and(json::is_json)
    }

    fn is_tree(&self) -> bool {
        true
    }

    fn is_atomic(&self, path: &Path) -> bool {
        PathRule::is_atomic(&self.paths, path)
    }
}
