//! Skips the manifests of other kinds that do not parse, such as a Helm template, so that they do not stop a run.
//!
//! This runs only on a file that has failed to parse. Whatever it cannot identify stays, and is a syntax error.

mod outline;

use cmmc_shared::format::document;
use outline::Part;

use super::manifests::is_relevant;

/// How deep lists within lists are followed.
const MAX_LISTS: usize = 4;

struct Skipped<'a> {
    part: Part<'a>,
    version: &'a str,
    kind: &'a str,
}

/// Replaces each such manifest with an empty one of its kind. Everything else keeps its line number.
pub fn skip_unrelated(file: &str, text: &str, warnings: &mut Vec<String>) -> String {
    let text = text.trim_start_matches('\u{feff}');
    let mut result = String::new();
    let mut copied = 0;
    let mut line = 1;
    for Skipped { part, version, kind } in Part::documents(text).into_iter().flat_map(|part| find(part, MAX_LISTS)) {
        let before = &text[copied..part.offset];
        let breaks = part.text.matches('\n').count();
        line += before.matches('\n').count();
        warnings.push(format!("{file}:{line}: skipped this {kind}, which cmmc cannot parse and does not need"));
        result.extend([before, "{apiVersion: '", version, "', kind: '", kind, "'}", &"\n".repeat(breaks)]);
        copied = part.offset + part.text.len();
        line += breaks;
    }
    result + &text[copied..]
}

/// What can be skipped of `part` or, if that is a list, of its items.
fn find(part: Part<'_>, lists: usize) -> Vec<Skipped<'_>> {
    let words = |field| part.values(field).into_iter().map(Part::word).collect::<Option<Vec<_>>>().unwrap_or_default();
    let versions = words("apiVersion");
    let kinds = words("kind");
    let items = part.values("items");
    if kinds.iter().any(|kind| kind.ends_with("List")) && !items.is_empty() {
        let Some(lists) = lists.checked_sub(1) else { return Vec::new() };
        return items.into_iter().flat_map(Part::items).flat_map(|item| find(item, lists)).collect();
    }
    // Where a `---` was forgotten, there is a second kind, and that one may matter.
    let is_unneeded = !kinds.is_empty()
        && versions.len() == kinds.len()
        && versions.iter().zip(&kinds).all(|(version, kind)| matches!(is_relevant(version, kind), Ok(false)));
    if is_unneeded && !parses(part) { vec![Skipped { part, version: versions[0], kind: kinds[0] }] } else { Vec::new() }
}

fn parses(part: Part<'_>) -> bool {
    let margin = if part.is_in_brackets() { 0 } else { part.column };
    document::parse(&(" ".repeat(margin) + part.text)).is_ok()
}
