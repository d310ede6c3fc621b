//! Skips the manifests of other kinds that do not parse, such as a Helm template, so that they do not stop a run.
//!
//! This runs only on a file that has failed to parse. It cuts the text into documents and the items of a `List`.
//! Whatever it cannot identify stays, and is reported as a syntax error.

use cmmc_shared::format::document;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::manifests::is_relevant;

/// Replaces each such manifest with an empty one of its kind. Everything else keeps its line number.
pub fn skip_unrelated(file: &str, text: &str, warnings: &mut Vec<String>) -> String {
    let mut result = String::new();
    for part in cut_documents(text.trim_start_matches('\u{feff}')).into_iter().flat_map(cut_items) {
        let versions = values(part, "apiVersion");
        let kinds = values(part, "kind");
        // Where a `---` was forgotten there is a second kind, and that one may matter.
        let is_unneeded = !kinds.is_empty()
            && versions.len() == kinds.len()
            && versions.iter().zip(&kinds).all(|(version, kind)| can_skip(version, kind));
        if is_unneeded && document::parse_saved(part).is_err() {
            let line = 1 + result.matches('\n').count();
            let kind = &kinds[0];
            warnings.push(format!("{file}:{line}: skipped this {kind}, which cmmc cannot parse and does not need"));
            let empty = format!("{{apiVersion: '{}', kind: '{kind}'}}", versions[0]);
            result.extend([margin(part), &empty, &"\n".repeat(part.matches('\n').count())]);
        } else {
            result += part;
        }
    }
    result
}

/// A list may hold our objects, and a kind that is not a plain word may be a template that gives one of ours.
fn can_skip(version: &str, kind: &str) -> bool {
    let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "./-".contains(c));
    is_word(version) && is_word(kind) && !kind.ends_with("List") && matches!(is_relevant(version, kind), Ok(false))
}

/// Cuts before the first line of each document, and before the `---` that ends it.
fn cut_documents(text: &str) -> Vec<&str> {
    let mut is_inside = false;
    cut_before(text, |line| {
        let was_inside = is_inside;
        let is_marker = line.starts_with("---") || line.starts_with("...");
        is_inside = !is_marker && (was_inside || has_content(line));
        is_inside != was_inside
    })
}

/// Cuts a `List` so that each item is a part of its own. Any other document stays whole.
fn cut_items(document: &str) -> Vec<&str> {
    if !values(document, "kind").iter().any(|kind| kind.ends_with("List")) {
        return vec![document];
    }
    if let Some(start) = document.find("\"items\"").filter(|start| document[..*start].trim_start().starts_with('{')) {
        let (head, mut rest) = document.split_at(start + "\"items\"".len());
        let mut parts = vec![head];
        loop {
            let item = rest.trim_start_matches([':', '[', ',', ' ', '\t', '\r', '\n']);
            let mut stream = Deserializer::from_str(item).into_iter::<IgnoredAny>();
            let Some(Ok(_)) = stream.next() else { return [parts, vec![rest]].concat() };
            parts.extend([&rest[..rest.len() - item.len()], &item[..stream.byte_offset()]]);
            rest = &item[stream.byte_offset()..];
        }
    }
    let items_field = format!("{}items:", margin(document));
    let mut from_items = document.lines().skip_while(|line| !line.starts_with(&items_field));
    let dash = from_items.find(|line| line.trim_start().starts_with('-')).map_or(0, indentation);
    cut_before(document, |line| has_content(line) && indentation(line) <= dash)
}

/// The value of each top-level field of this name. `serde_json` accepts a repeated key, which our parser does not.
fn values(manifest: &str, name: &str) -> Vec<String> {
    if let Ok(json) = serde_json::from_str::<Value>(manifest) {
        return json[name].as_str().map(str::to_owned).into_iter().collect();
    }
    let column = margin(manifest).len();
    let fields = manifest[column..].lines().filter(|line| indentation(line) <= column);
    let unquote = |text: &str| text.trim_ascii().trim_matches(['"', '\'']).to_owned();
    let named = fields.filter_map(|line| line.split_once(':')).filter(|(field, _)| unquote(field) == name);
    named.filter_map(|(_, value)| value.split('#').next()).map(unquote).collect()
}

/// The parts, joined again, are the whole text.
fn cut_before(text: &str, mut starts_part: impl FnMut(&str) -> bool) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut part = 0..0;
    for line in text.split_inclusive('\n') {
        if starts_part(line) {
            parts.push(&text[part.clone()]);
            part.start = part.end;
        }
        part.end += line.len();
    }
    parts.push(&text[part]);
    parts
}

/// What comes before a manifest's first field: its indentation, and the dash of an item.
fn margin(manifest: &str) -> &str {
    &manifest[..manifest.len() - manifest.trim_start_matches([' ', '-']).len()]
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

fn has_content(line: &str) -> bool {
    !line.trim_ascii().is_empty() && !line.trim_ascii_start().starts_with('#')
}
