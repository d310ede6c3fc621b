//! Finds the fragments at fault when the whole value fails its schema or its rules.
//!
//! Most failures lie within one source's entries, and all of those are blamed at once. For the rest, such as a list
//! that is too long, a bounded search starts from everyone's last entries and finds the changes that bring them about.
//!
//! An entry that is in the target already stays although it fails, unless its check evicts. Its source is rejected, and
//! the others go on.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{
    Constraints, Contributor, Decision, FixedEntries, Rejection, Source,
    search::{Fragments, Search},
};
use crate::{
    api::{Diagnostic, Reason},
    check::{Failure, WholeChecks},
    format::{Digest, Entry, Format},
    ledger::Salt,
};

/// A fragment that does not parse alone is tried again between `init` and `footer`, if all that is this small.
const SMALL_FIXED: usize = 4096;

/// What there is to say of a value that may be written.
#[derive(Default)]
pub struct Passed {
    /// The sources that are rejected for entries that stay.
    pub stale: Vec<Rejection>,
    pub failing: Vec<(Option<Contributor>, Diagnostic)>,
}

struct Finding {
    problem: Diagnostic,
    signature: String,
    evicts: bool,
    /// Set if one giver alone has a share in the node that fails.
    sole: Option<Contributor>,
    /// Set if the failure lies within one entry of a source, whatever else the value has.
    entry: Option<Digest>,
}

struct Judge<'a> {
    fixed: &'a FixedEntries<'a>,
    checks: &'a WholeChecks<'a>,
    salt: Salt,
    search: &'a Search<'a>,
    decisions: &'a [Decision],
}

pub fn judge(constraints: &Constraints<'_>, search: &Search<'_>) -> Result<Passed, (Diagnostic, Vec<Rejection>)> {
    let Some(checks) = constraints.checks else { return Ok(Passed::default()) };
    let judge = Judge { fixed: constraints.fixed, checks, salt: constraints.salt, search, decisions: search.decisions };
    let current = search.current();
    let (staying, findings) = judge.set_aside_what_stays(judge.findings(&current));
    let Some(first) = findings.first() else {
        let mut passed = judge.of_staying(&staying);
        let warnings = judge.find(&current, |format, entries| checks.warnings(format, entries));
        passed.failing.extend(warnings.into_iter().map(|finding| (finding.sole, finding.problem)));
        return Ok(passed);
    };
    let failure = match first.sole {
        Some(contributor) if contributor.is_base() => first.problem.about(first.problem.reason, "the base"),
        Some(Contributor::Source(_)) | None => {
            Diagnostic { line: None, ..first.problem.clone() }.about(first.problem.reason, "the merged value")
        }
        Some(contributor) => first.problem.about(first.problem.reason, contributor.describe()),
    };

    let changed: Vec<_> = search.suspects().filter(|source| search.has_changed(*source)).collect();
    let before = judge.findings(&search.without(changed.iter().copied()));
    // The line at which a parser gives up may be that of the part after the one at fault.
    let mut rejections = match first.problem.reason {
        Reason::Syntax => judge.unparsable(&changed),
        _ => judge.direct(&findings, &before, &changed),
    };
    if rejections.is_empty() {
        rejections = judge.bisect(&findings, &before, &changed);
    }
    if rejections.is_empty() && first.problem.reason == Reason::Rule {
        rejections.extend(judge.only_change_in_the_way(&first.problem, &staying, &changed));
    }
    if let (true, Some(Contributor::Source(source))) = (rejections.is_empty(), first.sole)
        && search.decisions[source].problem.is_none()
        && first.problem.reason == Reason::Syntax
    {
        rejections.push(Rejection { source, problem: first.problem.clone(), loses_kept: false });
    }
    Err((failure, rejections))
}

impl Judge<'_> {
    fn findings(&self, fragments: &Fragments) -> Vec<Finding> {
        self.find(fragments, |format, entries| self.checks.failures(format, entries))
    }

    fn find(&self, fragments: &Fragments, check: impl Fn(&Format, &[&Entry]) -> Vec<Failure>) -> Vec<Finding> {
        let (entries, contributors): (Vec<_>, Vec<_>) =
            self.fixed.lay_out(fragments.iter().map(|entries| &**entries)).into_iter().unzip();
        // Entries keep their places, so one giver's may stand on both sides of another's.
        let runs = contributors.chunk_by(Contributor::eq).enumerate();
        let run_of: Vec<_> = runs.flat_map(|(number, run)| std::iter::repeat_n(number, run.len())).collect();
        let finding = |failure: Failure| {
            let trace = failure.trace.filter(|trace| run_of[trace.first] == run_of[trace.last]);
            let sole = trace.map(|trace| contributors[trace.first]);
            let entry = match sole {
                Some(Contributor::Source(_)) => failure.entry().map(|index| entries[index].digest),
                _ => None,
            };
            Finding { problem: failure.problem, signature: failure.signature, evicts: failure.evicts, sole, entry }
        };
        check(self.fixed.format, &entries).into_iter().map(finding).collect()
    }

    /// Whether a source may have these entries although they fail, because none of them is new.
    fn adds_nothing(&self, source: &Source<'_>, entries: &[Entry]) -> bool {
        let mut had: HashSet<_> = source.fingerprints.iter().map(|fingerprint| fingerprint.digest).collect();
        had.extend(source.last.iter().map(|entry| self.salt.on(entry.digest)));
        let is_old = |entry: &Entry| entry.is_vacancy() || had.contains(&self.salt.on(entry.digest));
        source.is_restored || (source.keeps && entries.iter().all(is_old))
    }

    /// The findings in entries that stay although they fail, and the rest.
    fn set_aside_what_stays(&self, findings: Vec<Finding>) -> (Vec<Finding>, Vec<Finding>) {
        if findings.iter().all(|finding| finding.entry.is_none()) {
            return (Vec::new(), findings);
        }
        let adds = |index: &usize| !self.adds_nothing(&self.search.sources[*index], &self.decisions[*index].entries);
        let adding: Vec<_> = (0..self.decisions.len()).filter(adds).collect();
        // An entry that fails only beside another source's change is no old failure.
        let entries =
            |findings: &[Finding]| findings.iter().filter_map(|finding| finding.entry).collect::<HashSet<_>>();
        let mut staying = if adding.is_empty() {
            entries(&findings)
        } else {
            entries(&self.findings(&self.search.without(adding.iter().copied())))
        };
        for entry in adding.iter().flat_map(|source| self.decisions[*source].entries.iter()) {
            staying.remove(&entry.digest);
        }
        findings.into_iter().partition(|it| !it.evicts && it.entry.is_some_and(|entry| staying.contains(&entry)))
    }

    /// Each source that has an entry of these findings, with the first such entry's. One that several give was written
    /// once, for the first of them.
    fn givers_of<'f>(&self, findings: impl Iterator<Item = &'f Finding>) -> Vec<(usize, &'f Finding, Diagnostic)> {
        let mut by_entry: HashMap<Digest, &Finding> = HashMap::default();
        for finding in findings {
            if let Some(entry) = finding.entry {
                by_entry.entry(entry).or_insert(finding);
            }
        }
        let first = |(source, decision): (usize, &Decision)| {
            let (entry, finding) = decision.entries.iter().find_map(|it| Some((it, *by_entry.get(&it.digest)?)))?;
            let is_own_line = finding.sole == Some(Contributor::Source(source)) || !self.fixed.format.is_splittable();
            Some((
                source,
                finding,
                if is_own_line { finding.problem.clone() } else { finding.problem.clone().at(entry.line) },
            ))
        };
        if by_entry.is_empty() { Vec::new() } else { self.decisions.iter().enumerate().filter_map(first).collect() }
    }

    fn of_staying(&self, staying: &[Finding]) -> Passed {
        let mut passed = Passed::default();
        for (source, _, problem) in self.givers_of(staying.iter()) {
            passed.failing.push((Some(Contributor::Source(source)), problem.clone()));
            if !self.search.sources[source].is_restored {
                passed.stale.push(Rejection { source, problem, loses_kept: false });
            }
        }
        passed
    }

    /// The fragments that do not parse by themselves. In the joined text, an open bracket fails in someone else's lines.
    fn unparsable(&self, changed: &[usize]) -> Vec<Rejection> {
        let fixed = self.fixed;
        let is_small = fixed.lay_out([]).iter().map(|(entry, _)| entry.weight()).sum::<usize>() <= SMALL_FIXED;
        let fails_among_fixed = |entries: &[Entry]| {
            let laid_out: Vec<_> = fixed.lay_out([entries]).into_iter().map(|(entry, _)| entry).collect();
            fixed.format.document(&laid_out).root.is_err()
        };
        if is_small && fails_among_fixed(&[]) {
            return Vec::new();
        }
        let problem = |entries: &[Entry]| {
            let alone = fixed.format.document(&entries.iter().collect::<Vec<_>>());
            let problem = alone.root.as_ref().err()?;
            let line = problem.line.and_then(|line| alone.trace_lines(line, line)).map(|trace| trace.line);
            (!is_small || fails_among_fixed(entries)).then(|| Diagnostic { line, ..problem.clone() })
        };
        let rejection = |source: &usize| {
            Some(Rejection { source: *source, problem: problem(&self.decisions[*source].entries)?, loses_kept: false })
        };
        changed.iter().filter_map(rejection).collect()
    }

    /// The sources in whose own entries a failure lies.
    fn direct(&self, findings: &[Finding], before: &[Finding], changed: &[usize]) -> Vec<Rejection> {
        let is_changed = |index: usize| changed.binary_search(&index).is_ok();
        let failed_before: HashSet<_> = before.iter().filter_map(|finding| finding.entry).collect();
        let old_signatures: HashSet<_> = before.iter().map(|finding| &finding.signature).collect();
        let mut rejections = BTreeMap::new();
        for finding in findings {
            if let Some(Contributor::Source(source)) = finding.sole
                && is_changed(source)
                && (finding.entry.is_some() || !old_signatures.contains(&finding.signature))
            {
                rejections.entry(source).or_insert(Rejection {
                    source,
                    problem: finding.problem.clone(),
                    loses_kept: false,
                });
            }
        }
        // A source that has not changed is blamed only if its entry fails without the others' changes too.
        let is_old = |finding: &Finding| finding.entry.is_some_and(|entry| failed_before.contains(&entry));
        let is_changed_in = |finding: &Finding| matches!(finding.sole, Some(Contributor::Source(it)) if is_changed(it));
        let at_fault = findings.iter().filter(|finding| is_old(finding) || is_changed_in(finding));
        for (source, finding, problem) in self.givers_of(at_fault) {
            if is_changed(source) || is_old(finding) {
                rejections.entry(source).or_insert(Rejection { source, problem, loses_kept: false });
            }
        }
        for (source, _, problem) in self.givers_of(findings.iter().filter(|finding| finding.evicts && is_old(finding)))
        {
            if !is_changed(source) {
                rejections.insert(source, Rejection { source, problem, loses_kept: true });
            }
        }
        // To blame a source again would change nothing.
        rejections
            .into_values()
            .filter(|rejection| rejection.loses_kept || self.decisions[rejection.source].problem.is_none())
            .collect()
    }

    /// Blames each change that brings one of `findings` about.
    fn bisect(&self, findings: &[Finding], before: &[Finding], changed: &[usize]) -> Vec<Rejection> {
        let mut sought: HashSet<_> = findings.iter().map(|finding| &finding.signature).collect();
        for finding in before {
            sought.remove(&finding.signature);
        }
        if sought.is_empty() {
            return Vec::new();
        }
        self.search.bisect(&[changed], |fragments, source| {
            let finding = self.findings(fragments).into_iter().find(|finding| sought.contains(&finding.signature))?;
            let is_own = finding.sole == Some(Contributor::Source(source));
            Some(if is_own { finding.problem } else { with_this_fragment(&finding.problem) })
        })
    }

    /// The change without which all passes. A rule fails in one way only, so bisecting cannot tell a new cause from an
    /// old one that another change mends.
    fn only_change_in_the_way(
        &self,
        problem: &Diagnostic,
        staying: &[Finding],
        changed: &[usize],
    ) -> Option<Rejection> {
        let staying: HashSet<_> = staying.iter().map(|finding| finding.entry).collect();
        let passes_without = |source: &usize| {
            self.findings(&self.search.without([*source])).iter().all(|finding| staying.contains(&finding.entry))
        };
        let source = changed.iter().rev().copied().take_while(|_| self.search.may_try()).find(passes_without)?;
        Some(Rejection { source, problem: with_this_fragment(problem), loses_kept: false })
    }
}

fn with_this_fragment(problem: &Diagnostic) -> Diagnostic {
    Diagnostic { line: None, ..problem.clone() }.about(problem.reason, "with this fragment, the merged value fails")
}
