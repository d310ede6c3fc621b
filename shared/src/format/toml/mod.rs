//! `Toml`: a tree as under `Yaml`, in which an array of tables is a list.

mod edit;
mod inline;
mod layout;
mod long;
mod order;
mod read;
mod write;

use std::sync::Arc;

use super::{
    Codec, Container, Edit, Entry, Format, Pieces, Split,
    document::{Node, Shape},
    scan, spelled, text,
    tree::{self, PathRule, Purpose},
    tree_join::Branch,
};
use crate::api::{Diagnostic, Value, count};

pub struct Toml {
    pub(super) paths: Arc<[PathRule]>,
}

fn root(entries: &[&Entry]) -> Node {
    Branch::of(entries).map_or_else(|| Node::new(1, Shape::Map([].into())), |root| root.node())
}

fn normalized(value: &Value) -> Result<String, Diagnostic> {
    Ok(spelled::without_bom(text(value)?).replace("\r\n", "\n"))
}

impl Codec for Toml {
    fn cut_live(&self, value: &Value, pieces: &Pieces<'_>) -> Result<Split, Diagnostic> {
        let text = normalized(value)?;
        let root = match pieces.parse(&text, long::join_pieces) {
            Some(root) => root,
            None => read::Text::new(&text).root(Purpose::Live)?,
        };
        let split = tree::split(std::slice::from_ref(&root), &self.paths, Purpose::Live)?;
        Ok(Split { root: Some(root), ..split })
    }

    fn cut_given(&self, value: &Value) -> Result<Split, Diagnostic> {
        let has_lone_return = |line: &str| line.strip_suffix("\r\n").unwrap_or(line).contains('\r');
        if let Some(at) = scan::lines_with_ends(text(value)?).position(has_lone_return) {
            let detail = "a carriage return that is not followed by a line feed; remove it, or write \\r in a string";
            return Err(spelled::syntax(count(at + 1), detail));
        }
        let root = read::Text::new(&normalized(value)?).root(Purpose::Fragment)?;
        tree::split(&[root], &self.paths, Purpose::Fragment)
    }

    fn write(&self, entries: &[&Entry], _: Option<Container>) -> Value {
        let mut out = String::new();
        write::body(&mut out, "", &Vec::from_iter(root(entries).members()));
        out.trim_start_matches('\n').into()
    }

    fn try_edit(&self, request: &Edit<'_>) -> Option<Value> {
        let Edit { text, entries, base, .. } = *request;
        // A live value with a doubled carriage return is read as if it had one.
        let text = text.replace("\r\r\n", "\r\n");
        let (wanted, newline) = (root(entries), layout::line_end(spelled::without_bom(&text)));
        let edit = |text: &str| {
            long::edit(text, || request.format.cached_tree(text), &wanted, newline)
                .or_else(|| edit::edit(text, &wanted, Some(&root(base)), newline))
        };
        Some(spelled::edit_normalized(&text, newline, edit)?.as_str().into())
    }

    fn follows_spelling_or_order(&self) -> bool {
        true
    }

    fn restore_order(&self, format: &Format, value: &Value, entries: &[(&Entry, usize)]) -> Option<Value> {
        let wanted = order::items(entries.iter().copied());
        if !order::spans_arrays(&wanted) {
            return None;
        }
        let text = value.text()?;
        let written = order::items(format.split(value).ok()?.entries.iter().map(|entry| (entry, 0)));
        let newline = layout::line_end(spelled::without_bom(text));
        let reordered =
            spelled::edit_normalized(text, newline, |text| order::reorder(text, written, &wanted, newline))?;
        Some(reordered.as_str().into())
    }

    fn comments<'t>(&self, text: &'t str) -> Vec<(u32, &'t str)> {
        read::Text::new(scan::through_last(spelled::without_bom(text), '#')).comments()
    }

    fn height(&self, entry: &Entry, _: &[&str]) -> usize {
        spelled::height(entry)
    }

    fn looks_empty(&self, text: &str) -> bool {
        spelled::without_bom(text).lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
    }

    fn repeats_paths(&self) -> bool {
        true
    }

    fn paths(&self) -> Option<&[PathRule]> {
        Some(&self.paths)
    }
}
