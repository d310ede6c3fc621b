//! Manifests that do not parse, but whose kind shows that nothing here has a use for them.

use cmmc_shared::format::document;

use super::outline::Part;
use crate::load::manifests::is_unrelated;

/// How deep lists within lists are followed.
const MAX_LISTS: usize = 4;

pub struct Skipped<'a> {
    pub line: usize,
    pub kind: &'a str,
}

/// `file` with an empty object in the place of each such manifest. All else stays on its line.
pub fn leave_out(file: &str) -> (String, Vec<Skipped<'_>>) {
    let (mut rest, mut skipped, mut copied, mut line) = (String::new(), Vec::new(), 0, 1);
    for (part, [version, kind]) in Part::documents(file).into_iter().flat_map(|part| broken(part, MAX_LISTS)) {
        let (before, breaks) = (&file[copied..part.offset], part.text.matches('\n').count());
        line += before.matches('\n').count();
        skipped.push(Skipped { line, kind });
        rest.extend([before, "{apiVersion: '", version, "', kind: '", kind, "'}", &"\n".repeat(breaks)]);
        (copied, line) = (part.offset + part.text.len(), line + breaks);
    }
    (rest + &file[copied..], skipped)
}

/// Those among `part` and its items, each with its version and kind.
fn broken(part: Part<'_>, lists: usize) -> Vec<(Part<'_>, [&str; 2])> {
    let words = |field| part.values(field).into_iter().map(Part::word).collect::<Option<Vec<_>>>().unwrap_or_default();
    let (versions, kinds, items) = (words("apiVersion"), words("kind"), part.values("items"));
    if kinds.iter().any(|kind| kind.ends_with("List")) && !items.is_empty() {
        let Some(lists) = lists.checked_sub(1) else { return Vec::new() };
        return items.into_iter().flat_map(Part::items).flat_map(|item| broken(item, lists)).collect();
    }
    // Where a `---` was forgotten, there is a second kind, and that one may matter.
    let types: Vec<_> = versions.iter().zip(&kinds).map(|(version, kind)| [*version, *kind]).collect();
    let is_useless = versions.len() == kinds.len() && types.iter().all(|[version, kind]| is_unrelated(version, kind));
    types.first().filter(|_| is_useless && !parses(part)).map(|first| (part, *first)).into_iter().collect()
}

fn parses(part: Part<'_>) -> bool {
    let margin = if part.is_in_brackets() { 0 } else { part.column };
    document::parse(&(" ".repeat(margin) + part.text)).is_ok()
}
