//! A merged tree is read back before it is written. If it does not give its entries, the fragment at fault is rejected.

use super::{FixedEntries, Invalid, Round, contributor::Placed};
use crate::{
    api::{Diagnostic, Reason},
    format::has_exactly,
};

pub fn check(round: &Round<'_>) -> Result<(), Invalid> {
    let fixed = round.fixed;
    if !fixed.format.is_tree() || reads_back(fixed, round.placed()).is_ok() {
        return Ok(());
    }
    let trial = |placed: &[Placed<'_>]| {
        fixed.forget_rendered();
        reads_back(fixed, placed)
    };
    let suspects = round.suspects();
    let mut rejections = Vec::new();
    if trial(&round.placed_without(&suspects)).is_ok() {
        // A fragment with the same entries as before may still spell them otherwise.
        let (changed, unchanged) = suspects.into_iter().partition(|source| round.has_changed(*source));
        rejections = round.bisect(vec![changed, unchanged], trial, |_, problem| problem);
    }
    let detail = "the merged value would not read back as its entries; please report this";
    Err(Invalid { problem: Diagnostic::new(Reason::Unreadable, detail), rejections })
}

/// The error is for the source at fault. It leaves out the parser's message, which could quote another team.
fn reads_back(fixed: &FixedEntries<'_>, placed: &[Placed<'_>]) -> Result<(), Diagnostic> {
    let rendered = fixed.rendered(placed);
    if fixed.live.as_ref().is_some_and(|(live, _)| **live == rendered.value) {
        return Ok(());
    }
    match rendered.read_back(fixed) {
        Ok(entries) if has_exactly(entries, placed.iter().map(|(entry, _)| *entry)) => Ok(()),
        Err(problem) if problem.reason == Reason::TooLarge => Err(Diagnostic::new(
            Reason::TooLarge,
            "with this fragment, the merged value would be too large to read again",
        )),
        _ => Err(Diagnostic::new(
            Reason::Syntax,
            "with this fragment, the merged value would not read back as it was written; look for unusual characters, \
             line ends or nesting",
        )),
    }
}
