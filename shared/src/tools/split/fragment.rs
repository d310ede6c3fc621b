//! Writes a team's fragment, with the comments of its entries.

use std::collections::BTreeSet;

use crate::format::{
    Entry, Format, Path,
    comments::{CommentLines, with_comments_of},
    has_exactly,
};

/// The text of `entries`, which are some of those of `whole`: their own lines, if those mean the same alone. Where they
/// do not, as in brackets or with an alias, the entries are written anew, with each comment above its entry.
pub fn excerpt(format: &Format, whole: &str, layout: &CommentLines<'_>, entries: Vec<&Entry>) -> String {
    let mut own_lines = BTreeSet::new();
    let mut parents = BTreeSet::new();
    for entry in &entries {
        own_lines.extend(layout.above(entry.line).chain(layout.span_of(entry)));
        parents.extend(entry.path().into_iter().flat_map(Path::steps).map(|step| step.line));
    }
    let excerpt = layout.select(own_lines.union(&parents).copied());
    let split = format.read_fragment(&excerpt.as_str().into());
    if split.is_ok_and(|split| has_exactly(&split.entries, entries.iter().copied())) {
        return excerpt;
    }
    let written = format.join(entries, None);
    let commented = with_comments_of(format, whole, |line| own_lines.contains(&line), &written);
    commented.unwrap_or(written).text().unwrap_or_default().to_owned()
}
