//! Entries that are in the target and fail a check, as they do after a check was made stricter.
//!
//! They stay unless that check evicts. Their source is told, and can still revoke them one by one.

use std::sync::Arc;

use super::{
    Verdict,
    key::{Given, Inputs},
};
use crate::{
    api::{Diagnostic, OnInvalid, first_of_each},
    format::{Entry, Tally},
    plan::admit::{Admission, Contributor},
};

impl Inputs<'_> {
    /// Whether a source keeps its entries while it is rejected, as far as no check evicts them.
    pub fn keeps(&self, given: &Given<'_>) -> bool {
        self.key.settings.on_invalid() != OnInvalid::Drop || given.fragment.always_keeps_entries()
    }

    /// The entries that a source was last accepted with, as far as they are known and have not expired.
    pub fn last(&self, given: &Given<'_>) -> Arc<[Entry]> {
        let (Self { key, reader, ownership, .. }, fragment) = (self, given.fragment);
        let last = ownership.last(fragment.owner).into();
        self.layers.apply(key.unexpired(&reader.format, last).0, Some(fragment.order))
    }

    /// What is left of `last`, if the fragment that a check rejects does nothing but remove entries from it.
    pub fn after_revocation(&self, given: &Given<'_>, last: &[Entry]) -> Option<Arc<[Entry]>> {
        let digests = given.check_result.failing.as_ref()?;
        let mut wanted = Tally::default();
        for digest in digests.iter() {
            wanted.add(*digest);
        }
        let mut seen = Tally::default();
        let stays = |entry: &&Entry| entry.is_vacancy() || seen.add(entry.digest) < wanted.get(entry.digest);
        let rest: Arc<[Entry]> = last.iter().filter(stays).cloned().collect();
        if rest.len() == last.len() || !self.keeps(given) {
            return None;
        }
        let had = Tally::of(last.iter().chain(&self.ownership.base));
        if digests.iter().any(|digest| wanted.get(*digest) > had.get(*digest)) {
            return None;
        }
        // To remove a field that a check asks for is an edit like any other.
        let source = given.fragment.source();
        let is_no_worse = self.reader.check(&rest, &source).are_among(&self.reader.check(last, &source));
        (is_no_worse && self.reader.may_keep(&rest, &source)).then_some(rest)
    }

    /// Warns each source that has entries that fail a check. Returns the warnings that are for the MergeTarget's owner.
    pub fn warn_of_failing(&self, admission: &Admission, verdicts: &mut [Verdict]) -> Vec<Diagnostic> {
        let (mut by_source, mut for_owner) = (vec![Vec::new(); verdicts.len()], Vec::new());
        for (contributor, problem) in &admission.failing {
            let problem = self.key.stored.redact(problem.clone());
            match contributor {
                Some(Contributor::Source(index)) => by_source[*index].push(problem),
                _ => for_owner
                    .push(Diagnostic { line: None, ..problem.clone() }.about(problem.reason, "the merged value")),
            }
        }
        for (index, (given, of_whole)) in self.given.iter().zip(by_source).enumerate() {
            let (fragment, decision) = (given.fragment, &admission.decisions[index]);
            if decision.problem.is_none() && !fragment.is_frozen() {
                let own = given.check_result.warned.clone().map(|problem| fragment.redact(problem));
                verdicts[index].warnings.extend(own.into_iter().chain(first_of_each(of_whole)));
            } else if !decision.entries.is_empty() && !fragment.member.is_waiting() {
                let own = self.reader.failure_of_kept(&decision.entries, &fragment.source());
                let failure = own.or_else(|| of_whole.into_iter().next());
                verdicts[index].warnings.extend(failure.map(|problem| self.of_kept(given, problem)));
            }
        }
        first_of_each(for_owner)
    }

    /// The lines of kept entries are those of the target, which their team may not be able to read.
    fn of_kept(&self, given: &Given<'_>, problem: Diagnostic) -> Diagnostic {
        let mut problem = self.key.stored.redact(Diagnostic { line: None, more: Vec::new(), ..problem });
        if given.fragment.is_withheld {
            problem = problem.withheld();
        }
        problem.about(problem.reason, "entries that it has in the target fail a check, and stay")
    }
}
