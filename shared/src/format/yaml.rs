//! `Yaml` and `Json`, which read either syntax and write their own.

use std::sync::Arc;

use super::{
    Codec, Container, Edit, Entry, Pieces, Split,
    document::{self, Keys, Node, Shape},
    json, scan,
    spelled::syntax,
    text,
    tree::{self, PathRule, Purpose, Splitter},
    tree_join::Branch,
};
use crate::api::{Diagnostic, Value};

pub struct Yaml {
    pub json: bool,
    pub paths: Arc<[PathRule]>,
}

impl Yaml {
    fn cut_json(&self, text: &str, purpose: Purpose) -> Result<Split, Diagnostic> {
        let mut splitter = Splitter::new(&self.paths, purpose);
        for document in json::read(text, purpose)? {
            let respelled = json::respell(&document, &mut splitter.split.warnings)?;
            splitter.add_document(&respelled)?;
        }
        Ok(splitter.split)
    }
}

impl Codec for Yaml {
    fn cut_live(&self, value: &Value, pieces: &Pieces<'_>) -> Result<Split, Diagnostic> {
        let text = text(value)?;
        if self.json {
            return self.cut_json(text, Purpose::Live);
        }
        let root = match pieces.parse(text, |whole| document::join_pieces(whole, Keys::Decoded)) {
            Some(root) => Some(root),
            None => Keys::Decoded.parse_one(text)?,
        };
        let split = tree::split(root.as_slice(), &self.paths, Purpose::Live)?;
        Ok(Split { root, ..split })
    }

    fn cut_given(&self, value: &Value) -> Result<Split, Diagnostic> {
        let text = text(value)?;
        if self.json {
            return self.cut_json(text, Purpose::Fragment);
        }
        let documents = Keys::Decoded.parse_saved(text)?;
        if let Some(node) = documents.iter().find_map(|root| root.find(document::has_unfitting_tag)) {
            let tag = node.tag.as_deref().unwrap_or_default();
            return Err(syntax(node.line, format_args!("the tag {tag} does not fit this value; remove it")));
        }
        tree::split(&documents, &self.paths, Purpose::Fragment)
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

    fn try_edit(&self, edit: &Edit<'_>) -> Option<Value> {
        let Edit { text, entries, container, .. } = *edit;
        let root = match (Branch::of(entries), container) {
            (Some(root), _) => root.node(),
            (None, Some(Container::List)) => Node::new(1, Shape::List([].into())),
            (None, Some(Container::Map)) => Node::new(1, Shape::Map([].into())),
            (None, None) => return None,
        };
        let edited = if self.json {
            json::edit(text, &root)
        } else {
            document::edit(text, &root, |text| edit.format.cached_tree(text))
        };
        Some(edited?.as_str().into())
    }

    fn reads_edits_back(&self) -> bool {
        !self.json
    }

    fn comments<'t>(&self, text: &'t str) -> Vec<(u32, &'t str)> {
        if self.json { Vec::new() } else { document::comments(scan::through_last(text, '#')) }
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

    fn paths(&self) -> Option<&[PathRule]> {
        Some(&self.paths)
    }
}
