//! Runs the schema and the rules on the merged value, and finds the fragments at fault when it fails.
//!
//! Most violations lie within one source's entries, and all those sources are rejected at once. For the rest, such as
//! a list that is too long, the changed sources are bisected.
//!
//! A violation in an entry that is in the target already is tolerated, unless its check evicts. The entry stays, its
//! source is stale, and the other sources go on.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{Contributor, Invalid, Rejection, Round, contributor::Placed};
use crate::{
    api::{Diagnostic, Reason},
    check::{Failure, WholeChecks},
    format::{Digest, Entry, Format},
};

/// A fragment that does not parse alone is tried again between `init` and `footer`, if the fixed entries are this small.
const SMALL_FIXED_BYTES: usize = 4096;

/// What is wrong with a value that may be written all the same.
#[derive(Default)]
pub struct Tolerated {
    /// The sources that are rejected for entries that stay.
    pub stale: Vec<Rejection>,
    pub failing: Vec<(Option<Contributor>, Diagnostic)>,
}

/// A failed check, traced to where it comes from.
struct Violation {
    problem: Diagnostic,
    /// The same for the same violation in another value.
    signature: String,
    evicts: bool,
    /// Set if only one contributor has a share in the node that fails.
    contributor: Option<Contributor>,
    /// Set if it lies within one entry of a source, whatever else the value has.
    entry: Option<Digest>,
}

impl Violation {
    fn source(&self) -> Option<usize> {
        if let Some(Contributor::Source(source)) = self.contributor { Some(source) } else { None }
    }
}

pub fn check(round: &Round<'_>) -> Result<Tolerated, Invalid> {
    let (tolerated, violations) = split_off_tolerated(round, violations_in(round, round.placed()));
    let Some(first) = violations.first() else { return Ok(report_tolerated(round, &tolerated)) };
    let reason = first.problem.reason;
    let mut changed = round.suspects();
    changed.retain(|source| round.has_changed(*source));
    let before = violations_in(round, &round.placed_without(&changed));

    // Each way to find the sources at fault is tried only if those before it have found none.
    let mut rejections = match reason {
        Reason::Syntax => unparsable(round, &changed),
        _ => traced_to_sources(round, &violations, &before, &changed),
    };
    if rejections.is_empty() {
        rejections = bisect(round, &violations, &before, &changed);
    }
    if rejections.is_empty() && reason == Reason::Rule {
        let source = only_change_in_the_way(round, &tolerated, &changed);
        rejections.extend(source.map(|source| Rejection::new(source, with_this_fragment(&first.problem))));
    }
    if rejections.is_empty()
        && reason == Reason::Syntax
        && let Some(source) = first.source()
        && round.decisions[source].problem.is_none()
    {
        rejections.push(Rejection::new(source, first.problem.clone()));
    }

    let problem = match first.contributor {
        Some(Contributor::Source(_)) | None => without_line(&first.problem).about(reason, "the merged value"),
        Some(Contributor::Base | Contributor::Ending) => first.problem.about(reason, "the base"),
        Some(contributor) => first.problem.about(reason, contributor.describe()),
    };
    Err(Invalid { problem, rejections })
}

fn violations_in(round: &Round<'_>, placed: &[Placed<'_>]) -> Vec<Violation> {
    run(round, placed, WholeChecks::failures)
}

fn run<'a>(
    round: &Round<'a>,
    placed: &[Placed<'_>],
    find: impl Fn(&WholeChecks<'a>, &Format, &[&Entry]) -> Vec<Failure>,
) -> Vec<Violation> {
    let Some(checks) = round.constraints.checks else { return Vec::new() };
    let entries: Vec<_> = placed.iter().map(|(entry, _)| *entry).collect();
    // Entries keep their places, so one contributor's may stand on both sides of another's.
    let runs = placed.chunk_by(|(_, one), (_, next)| one == next).enumerate();
    let run_of: Vec<_> = runs.flat_map(|(number, run)| std::iter::repeat_n(number, run.len())).collect();
    let traced = |failure: Failure| {
        let trace = failure.trace.filter(|trace| run_of[trace.first] == run_of[trace.last]);
        let contributor = trace.map(|trace| placed[trace.first].1);
        let entry = match contributor {
            Some(Contributor::Source(_)) => failure.entry().map(|index| entries[index].digest),
            _ => None,
        };
        Violation { problem: failure.problem, signature: failure.signature, evicts: failure.evicts, contributor, entry }
    };
    find(checks, round.fixed.format, &entries).into_iter().map(traced).collect()
}

fn failing_entries(violations: &[Violation]) -> HashSet<Digest> {
    violations.iter().filter_map(|violation| violation.entry).collect()
}

/// Returns the violations that are tolerated, and the rest.
fn split_off_tolerated(round: &Round<'_>, violations: Vec<Violation>) -> (Vec<Violation>, Vec<Violation>) {
    let mut old = failing_entries(&violations);
    if old.is_empty() {
        return (Vec::new(), violations);
    }
    let adding: Vec<_> = (0..round.sources.len()).filter(|source| !has_only_old_entries(round, *source)).collect();
    if !adding.is_empty() {
        // An entry that fails only beside another source's change did not fail before.
        old = failing_entries(&violations_in(round, &round.placed_without(&adding)));
    }
    for entry in adding.iter().flat_map(|source| round.decisions[*source].entries.iter()) {
        old.remove(&entry.digest);
    }
    violations.into_iter().partition(|found| !found.evicts && found.entry.is_some_and(|entry| old.contains(&entry)))
}

/// Whether a source may have its entries even if they fail, because none of them is new.
fn has_only_old_entries(round: &Round<'_>, index: usize) -> bool {
    let source = &round.sources[index];
    let salt = round.constraints.salt;
    let mut had: HashSet<_> = source.fingerprints.iter().map(|fingerprint| fingerprint.digest).collect();
    had.extend(source.last.iter().map(|entry| salt.on(entry.digest)));
    let is_old = |entry: &Entry| entry.is_vacancy() || had.contains(&salt.on(entry.digest));
    source.is_restored || (source.keeps && round.decisions[index].entries.iter().all(is_old))
}

fn report_tolerated(round: &Round<'_>, violations: &[Violation]) -> Tolerated {
    let mut tolerated = Tolerated::default();
    for (rejection, _) in sources_of(round, violations.iter()) {
        tolerated.failing.push((Some(Contributor::Source(rejection.source)), rejection.problem.clone()));
        if !round.sources[rejection.source].is_restored {
            tolerated.stale.push(rejection);
        }
    }
    let warnings = run(round, round.placed(), WholeChecks::warnings);
    tolerated.failing.extend(warnings.into_iter().map(|warning| (warning.contributor, warning.problem)));
    tolerated
}

/// A rejection of each source that gives an entry of these violations, with the violation in its first such entry.
fn sources_of<'v>(
    round: &Round<'_>,
    violations: impl Iterator<Item = &'v Violation>,
) -> Vec<(Rejection, &'v Violation)> {
    let mut by_entry = HashMap::default();
    for violation in violations {
        if let Some(entry) = violation.entry {
            by_entry.entry(entry).or_insert(violation);
        }
    }
    if by_entry.is_empty() {
        return Vec::new();
    }
    let mut found = Vec::new();
    for (source, decision) in round.decisions.iter().enumerate() {
        let Some(entry) = decision.entries.iter().find(|entry| by_entry.contains_key(&entry.digest)) else { continue };
        let violation = by_entry[&entry.digest];
        let mut problem = violation.problem.clone();
        // An entry that several sources give is written once, so the check has the line in the first one's fragment.
        if round.fixed.shares_entries && violation.source() != Some(source) {
            problem.line = Some(entry.line);
        }
        found.push((Rejection::new(source, problem), violation));
    }
    found
}

/// The fragments that do not parse by themselves. In the joined text, an open bracket fails in someone else's lines.
fn unparsable(round: &Round<'_>, changed: &[usize]) -> Vec<Rejection> {
    let fixed = round.fixed;
    let is_small = fixed.lay_out([]).iter().map(|(entry, _)| entry.weight()).sum::<usize>() <= SMALL_FIXED_BYTES;
    let fails_among_fixed = |entries: &[Entry]| {
        let laid_out: Vec<_> = fixed.lay_out([entries]).into_iter().map(|(entry, _)| entry).collect();
        fixed.format.document(&laid_out).root.is_err()
    };
    if is_small && fails_among_fixed(&[]) {
        return Vec::new();
    }
    let mut rejections = Vec::new();
    for &source in changed {
        let entries = &round.decisions[source].entries;
        let alone = fixed.format.document(&entries.iter().collect::<Vec<_>>());
        if let Err(problem) = &alone.root
            && (!is_small || fails_among_fixed(entries))
        {
            let line = problem.line.and_then(|line| alone.trace_lines(line, line)).map(|trace| trace.line);
            rejections.push(Rejection::new(source, Diagnostic { line, ..problem.clone() }));
        }
    }
    rejections
}

/// The sources in whose own entries a violation lies. `before` has the violations without any change.
fn traced_to_sources(
    round: &Round<'_>,
    violations: &[Violation],
    before: &[Violation],
    changed: &[usize],
) -> Vec<Rejection> {
    let failed_before = failing_entries(before);
    let old_signatures: HashSet<_> = before.iter().map(|violation| &violation.signature).collect();
    let is_changed = |source: usize| changed.binary_search(&source).is_ok();
    let is_old = |violation: &Violation| violation.entry.is_some_and(|entry| failed_before.contains(&entry));

    let mut rejections = BTreeMap::new();
    for violation in violations {
        if let Some(source) = violation.source()
            && is_changed(source)
            && (violation.entry.is_some() || !old_signatures.contains(&violation.signature))
        {
            rejections.entry(source).or_insert_with(|| Rejection::new(source, violation.problem.clone()));
        }
    }
    // A source that has not changed is at fault only if its entry fails without the others' changes too.
    let at_fault =
        violations.iter().filter(|violation| is_old(violation) || violation.source().is_some_and(is_changed));
    for (rejection, violation) in sources_of(round, at_fault) {
        if is_changed(rejection.source) || is_old(violation) {
            rejections.entry(rejection.source).or_insert(rejection);
        }
    }
    for (rejection, _) in sources_of(round, violations.iter().filter(|violation| violation.evicts && is_old(violation)))
    {
        if !is_changed(rejection.source) {
            rejections.insert(rejection.source, Rejection { evicts: true, ..rejection });
        }
    }
    // To reject a source again would change nothing, unless it is evicted.
    rejections.retain(|source, rejection| rejection.evicts || round.decisions[*source].problem.is_none());
    rejections.into_values().collect()
}

/// Rejects each change that brings about one of `violations` that was not there before.
fn bisect(round: &Round<'_>, violations: &[Violation], before: &[Violation], changed: &[usize]) -> Vec<Rejection> {
    let mut sought: HashSet<_> = violations.iter().map(|violation| &violation.signature).collect();
    for violation in before {
        sought.remove(&violation.signature);
    }
    if sought.is_empty() {
        return Vec::new();
    }
    let trial = |placed: &[Placed<'_>]| match violations_in(round, placed)
        .into_iter()
        .find(|found| sought.contains(&found.signature))
    {
        Some(violation) => Err(Box::new(violation)),
        None => Ok(()),
    };
    round.bisect(vec![changed.to_vec()], trial, |source, violation| {
        if violation.source() == Some(source) { violation.problem } else { with_this_fragment(&violation.problem) }
    })
}

/// The source without whose change the value passes. A rule fails in one way only, so bisecting cannot tell a new cause
/// from an old one that another change mends.
fn only_change_in_the_way(round: &Round<'_>, tolerated: &[Violation], changed: &[usize]) -> Option<usize> {
    let tolerated = failing_entries(tolerated);
    for &source in changed.iter().rev() {
        if !round.may_try() {
            break;
        }
        let left = violations_in(round, &round.placed_without(&[source]));
        if left.iter().all(|violation| violation.entry.is_some_and(|entry| tolerated.contains(&entry))) {
            return Some(source);
        }
    }
    None
}

fn with_this_fragment(problem: &Diagnostic) -> Diagnostic {
    without_line(problem).about(problem.reason, "with this fragment, the merged value fails")
}

fn without_line(problem: &Diagnostic) -> Diagnostic {
    Diagnostic { line: None, ..problem.clone() }
}
