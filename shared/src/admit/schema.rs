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
    Blame, FixedEntries, Giver, Source, Standing, Terms,
    search::{Fragments, Search},
};
use crate::{
    check::{Failure, WholeChecks},
    digest::Digest,
    entry::Entry,
    ledger::Salt,
    problem::{Fault, Reason},
    strategy::Format,
};

/// A fragment that does not parse alone is tried again between `init` and `footer`, if all that is this small.
const SMALL_FIXED: usize = 4096;

/// What there is to say of a value that may be written.
#[derive(Default)]
pub struct Passed {
    /// The sources that are rejected for entries that stay.
    pub stale: Vec<Blame>,
    pub failing: Vec<(Option<Giver>, Fault)>,
}

struct Finding {
    fault: Fault,
    signature: String,
    evicts: bool,
    /// Set if one giver alone has a share in the node that fails.
    sole: Option<Giver>,
    /// Set if the failure lies within one entry of a source, whatever else the value has.
    entry: Option<Digest>,
}

struct Judge<'a> {
    fixed: &'a FixedEntries<'a>,
    checks: &'a WholeChecks<'a>,
    salt: Salt,
    search: &'a Search<'a>,
    standings: &'a [Standing],
}

pub fn judge(terms: &Terms<'_>, search: &Search<'_>) -> Result<Passed, (Fault, Vec<Blame>)> {
    let Some(checks) = terms.checks else { return Ok(Passed::default()) };
    let judge = Judge { fixed: terms.fixed, checks, salt: terms.salt, search, standings: search.standings };
    let current = search.current();
    let (staying, findings) = judge.set_aside_what_stays(judge.findings(&current));
    let Some(first) = findings.first() else {
        let mut passed = judge.of_staying(&staying);
        let warnings = judge.find(&current, |format, entries| checks.warnings(format, entries));
        passed.failing.extend(warnings.into_iter().map(|finding| (finding.sole, finding.fault)));
        return Ok(passed);
    };
    let failure = match first.sole {
        Some(giver) if giver.is_base() => first.fault.about(first.fault.reason, "the base"),
        Some(Giver::Source(_)) | None => {
            Fault { line: None, ..first.fault.clone() }.about(first.fault.reason, "the merged value")
        }
        Some(giver) => first.fault.about(first.fault.reason, giver.describe()),
    };

    let changed: Vec<_> = search.suspects().filter(|source| search.has_changed(*source)).collect();
    let before = judge.findings(&search.without(changed.iter().copied()));
    // The line at which a parser gives up may be that of the part after the one at fault.
    let mut blames = match first.fault.reason {
        Reason::Syntax => judge.unparsable(&changed),
        _ => judge.direct(&findings, &before, &changed),
    };
    if blames.is_empty() {
        blames = judge.bisect(&findings, &before, &changed);
    }
    if blames.is_empty() && first.fault.reason == Reason::Rule {
        blames.extend(judge.only_change_in_the_way(&first.fault, &staying, &changed));
    }
    if let (true, Some(Giver::Source(source))) = (blames.is_empty(), first.sole)
        && search.standings[source].fault.is_none()
        && first.fault.reason == Reason::Syntax
    {
        blames.push(Blame { source, fault: first.fault.clone(), loses_kept: false });
    }
    Err((failure, blames))
}

impl Judge<'_> {
    fn findings(&self, fragments: &Fragments) -> Vec<Finding> {
        self.find(fragments, |format, entries| self.checks.failures(format, entries))
    }

    fn find(&self, fragments: &Fragments, check: impl Fn(&Format, &[&Entry]) -> Vec<Failure>) -> Vec<Finding> {
        let (entries, givers): (Vec<_>, Vec<_>) =
            self.fixed.lay_out(fragments.iter().map(|entries| &**entries)).into_iter().unzip();
        // Entries keep their places, so one giver's may stand on both sides of another's.
        let runs = givers.chunk_by(Giver::eq).enumerate();
        let run_of: Vec<_> = runs.flat_map(|(number, run)| std::iter::repeat_n(number, run.len())).collect();
        let finding = |failure: Failure| {
            let trace = failure.trace.filter(|trace| run_of[trace.first] == run_of[trace.last]);
            let sole = trace.map(|trace| givers[trace.first]);
            let entry = match sole {
                Some(Giver::Source(_)) => failure.entry().map(|index| entries[index].digest),
                _ => None,
            };
            Finding { fault: failure.fault, signature: failure.signature, evicts: failure.evicts, sole, entry }
        };
        check(self.fixed.format, &entries).into_iter().map(finding).collect()
    }

    /// Whether a source may have these entries although they fail, because none of them is new.
    fn adds_nothing(&self, source: &Source<'_>, entries: &[Entry]) -> bool {
        let mut had: HashSet<_> = source.marks.iter().map(|mark| mark.digest).collect();
        had.extend(source.last.iter().map(|entry| self.salt.on(entry.digest)));
        let is_old = |entry: &Entry| entry.is_vacancy() || had.contains(&self.salt.on(entry.digest));
        source.is_restored || (source.keeps && entries.iter().all(is_old))
    }

    /// The findings in entries that stay although they fail, and the rest.
    fn set_aside_what_stays(&self, findings: Vec<Finding>) -> (Vec<Finding>, Vec<Finding>) {
        if findings.iter().all(|finding| finding.entry.is_none()) {
            return (Vec::new(), findings);
        }
        let adds = |index: &usize| !self.adds_nothing(&self.search.sources[*index], &self.standings[*index].entries);
        let adding: Vec<_> = (0..self.standings.len()).filter(adds).collect();
        // An entry that fails only beside another source's change is no old failure.
        let entries =
            |findings: &[Finding]| findings.iter().filter_map(|finding| finding.entry).collect::<HashSet<_>>();
        let mut staying = if adding.is_empty() {
            entries(&findings)
        } else {
            entries(&self.findings(&self.search.without(adding.iter().copied())))
        };
        for entry in adding.iter().flat_map(|source| self.standings[*source].entries.iter()) {
            staying.remove(&entry.digest);
        }
        findings.into_iter().partition(|it| !it.evicts && it.entry.is_some_and(|entry| staying.contains(&entry)))
    }

    /// Each source that has an entry of these findings, with the first such entry's. One that several give was written
    /// once, for the first of them.
    fn givers_of<'f>(&self, findings: impl Iterator<Item = &'f Finding>) -> Vec<(usize, &'f Finding, Fault)> {
        let mut by_entry: HashMap<Digest, &Finding> = HashMap::default();
        for finding in findings {
            if let Some(entry) = finding.entry {
                by_entry.entry(entry).or_insert(finding);
            }
        }
        let first = |(source, standing): (usize, &Standing)| {
            let (entry, finding) = standing.entries.iter().find_map(|it| Some((it, *by_entry.get(&it.digest)?)))?;
            let is_own_line = finding.sole == Some(Giver::Source(source)) || !self.fixed.format.splits_back();
            Some((
                source,
                finding,
                if is_own_line { finding.fault.clone() } else { finding.fault.clone().at(entry.line) },
            ))
        };
        if by_entry.is_empty() { Vec::new() } else { self.standings.iter().enumerate().filter_map(first).collect() }
    }

    fn of_staying(&self, staying: &[Finding]) -> Passed {
        let mut passed = Passed::default();
        for (source, _, fault) in self.givers_of(staying.iter()) {
            passed.failing.push((Some(Giver::Source(source)), fault.clone()));
            if !self.search.sources[source].is_restored {
                passed.stale.push(Blame { source, fault, loses_kept: false });
            }
        }
        passed
    }

    /// The fragments that do not parse by themselves. In the joined text, an open bracket fails in someone else's lines.
    fn unparsable(&self, changed: &[usize]) -> Vec<Blame> {
        let fixed = self.fixed;
        let is_small = fixed.lay_out([]).iter().map(|(entry, _)| entry.weight()).sum::<usize>() <= SMALL_FIXED;
        let fails_among_fixed = |entries: &[Entry]| {
            let laid_out: Vec<_> = fixed.lay_out([entries]).into_iter().map(|(entry, _)| entry).collect();
            fixed.format.document(&laid_out).root.is_err()
        };
        if is_small && fails_among_fixed(&[]) {
            return Vec::new();
        }
        let fault = |entries: &[Entry]| {
            let alone = fixed.format.document(&entries.iter().collect::<Vec<_>>());
            let fault = alone.root.as_ref().err()?;
            let line = fault.line.and_then(|line| alone.trace_lines(line, line)).map(|trace| trace.line);
            (!is_small || fails_among_fixed(entries)).then(|| Fault { line, ..fault.clone() })
        };
        let blame = |source: &usize| {
            Some(Blame { source: *source, fault: fault(&self.standings[*source].entries)?, loses_kept: false })
        };
        changed.iter().filter_map(blame).collect()
    }

    /// The sources in whose own entries a failure lies.
    fn direct(&self, findings: &[Finding], before: &[Finding], changed: &[usize]) -> Vec<Blame> {
        let is_changed = |index: usize| changed.binary_search(&index).is_ok();
        let failed_before: HashSet<_> = before.iter().filter_map(|finding| finding.entry).collect();
        let old_signatures: HashSet<_> = before.iter().map(|finding| &finding.signature).collect();
        let mut blames = BTreeMap::new();
        for finding in findings {
            if let Some(Giver::Source(source)) = finding.sole
                && is_changed(source)
                && (finding.entry.is_some() || !old_signatures.contains(&finding.signature))
            {
                blames.entry(source).or_insert(Blame { source, fault: finding.fault.clone(), loses_kept: false });
            }
        }
        // A source that has not changed is blamed only if its entry fails without the others' changes too.
        let is_old = |finding: &Finding| finding.entry.is_some_and(|entry| failed_before.contains(&entry));
        let is_changed_in = |finding: &Finding| matches!(finding.sole, Some(Giver::Source(it)) if is_changed(it));
        let at_fault = findings.iter().filter(|finding| is_old(finding) || is_changed_in(finding));
        for (source, finding, fault) in self.givers_of(at_fault) {
            if is_changed(source) || is_old(finding) {
                blames.entry(source).or_insert(Blame { source, fault, loses_kept: false });
            }
        }
        for (source, _, fault) in self.givers_of(findings.iter().filter(|finding| finding.evicts && is_old(finding))) {
            if !is_changed(source) {
                blames.insert(source, Blame { source, fault, loses_kept: true });
            }
        }
        // To blame a source again would change nothing.
        blames.into_values().filter(|blame| blame.loses_kept || self.standings[blame.source].fault.is_none()).collect()
    }

    /// Blames each change that brings one of `findings` about.
    fn bisect(&self, findings: &[Finding], before: &[Finding], changed: &[usize]) -> Vec<Blame> {
        let mut sought: HashSet<_> = findings.iter().map(|finding| &finding.signature).collect();
        for finding in before {
            sought.remove(&finding.signature);
        }
        if sought.is_empty() {
            return Vec::new();
        }
        self.search.bisect(&[changed], |fragments, source| {
            let finding = self.findings(fragments).into_iter().find(|finding| sought.contains(&finding.signature))?;
            let is_own = finding.sole == Some(Giver::Source(source));
            Some(if is_own { finding.fault } else { with_this_fragment(&finding.fault) })
        })
    }

    /// The change without which all passes. A rule fails in one way only, so bisecting cannot tell a new cause from an
    /// old one that another change mends.
    fn only_change_in_the_way(&self, fault: &Fault, staying: &[Finding], changed: &[usize]) -> Option<Blame> {
        let staying: HashSet<_> = staying.iter().map(|finding| finding.entry).collect();
        let passes_without = |source: &usize| {
            self.findings(&self.search.without([*source])).iter().all(|finding| staying.contains(&finding.entry))
        };
        let source = changed.iter().rev().copied().take_while(|_| self.search.may_try()).find(passes_without)?;
        Some(Blame { source, fault: with_this_fragment(fault), loses_kept: false })
    }
}

fn with_this_fragment(fault: &Fault) -> Fault {
    Fault { line: None, ..fault.clone() }.about(fault.reason, "with this fragment, the merged value fails")
}
