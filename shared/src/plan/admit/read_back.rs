//! A merged tree is read back before it is written. If it does not give its entries, the fragment at fault is rejected.

use super::{
    FixedEntries, Rejection,
    search::{Fragments, Search},
};
use crate::{
    api::{Diagnostic, Reason},
    format::says,
};

pub fn judge(fixed: &FixedEntries<'_>, search: &Search<'_>) -> Option<(Diagnostic, Vec<Rejection>)> {
    if !fixed.format.is_tree() {
        return None;
    }
    failure(fixed, &search.current())?;
    let trial = |fragments: &Fragments| {
        fixed.forget_value();
        failure(fixed, fragments)
    };
    // A fragment with the same entries as before may still spell them otherwise.
    let (changed, unchanged): (Vec<_>, Vec<_>) = search.suspects().partition(|source| search.has_changed(*source));
    let rejections = match trial(&search.without(search.suspects())) {
        None => search.bisect(&[&changed, &unchanged], |fragments, _| trial(fragments)),
        Some(_) => Vec::new(),
    };
    let detail = "the merged value would not read back as its entries; please report this";
    Some((Diagnostic::new(Reason::Unreadable, detail), rejections))
}

/// What to tell a source with whose change the value fails. The reader's own message could quote another team.
fn failure(fixed: &FixedEntries<'_>, fragments: &Fragments) -> Option<Diagnostic> {
    let placed = fixed.lay_out(fragments.iter().map(|entries| &**entries));
    let value = fixed.value(&placed);
    if fixed.live.as_ref().is_some_and(|(live, _)| **live == value) {
        return None;
    }
    let wanted = placed.iter().map(|(entry, _)| *entry);
    match fixed.format.split(&value) {
        Ok(back) if says(&back.entries, wanted) => None,
        Err(problem) if problem.reason == Reason::TooLarge => Some(Diagnostic::new(
            Reason::TooLarge,
            "with this fragment, the merged value would be too large to read again",
        )),
        _ => Some(Diagnostic::new(
            Reason::Syntax,
            "with this fragment, the merged value would not read back as it was written; look for unusual characters, \
             line ends or nesting",
        )),
    }
}
