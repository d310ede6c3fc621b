//! Finds the fragments at fault when the whole value fails its schema or its rules.
//!
//! Most failures lie within one source's entries, and all of those are blamed at once. For the rest, such as a list
//! that is too long, a bounded search starts from everyone's last entries and finds the changes that bring them about.

use std::{collections::BTreeMap, rc::Rc};

use foldhash::{HashMap, HashSet};

use super::{Blame, FixedEntries, Giver, Source, Standing, Terms};
use crate::{
    check::WholeChecks,
    digest::Digest,
    entry::{Entry, differ},
    problem::{Fault, Reason},
};

/// All searches of one pass may together validate this many bytes, and in any case this many values.
const SEARCH_BYTES: usize = 8 << 20;
const SEARCH_TRIES: usize = 64;
/// A fragment that does not parse alone is tried again between `init` and `footer`, if all that is this small.
const SMALL_FIXED: usize = 4096;

type Fragments = Vec<Rc<[Entry]>>;

struct Finding {
    fault: Fault,
    signature: String,
    /// Set if one giver alone has a share in the node that fails.
    sole: Option<Giver>,
    /// Set if the failure lies within one entry, whatever else the value has.
    entry: Option<Digest>,
}

struct Judge<'a> {
    fixed: &'a FixedEntries<'a>,
    checks: &'a WholeChecks<'a>,
    standings: &'a [Standing],
}

/// `tried` counts the values that the searches have validated so far.
pub fn judge(
    terms: &Terms<'_>,
    sources: &[Source<'_>],
    standings: &[Standing],
    tried: &mut usize,
) -> Option<(Fault, Vec<Blame>)> {
    let judge = Judge { fixed: terms.fixed, checks: terms.checks?, standings };
    let current: Fragments = standings.iter().map(|standing| standing.entries.clone()).collect();
    let findings = judge.findings(&current);
    let first = findings.first()?;
    let subject = first.sole.filter(|giver| !matches!(giver, Giver::Source(_)));
    let failure = match subject {
        Some(giver) if giver.is_base() => first.fault.about(first.fault.reason, "the base"),
        Some(giver) => first.fault.about(first.fault.reason, giver.describe()),
        None => Fault { line: None, ..first.fault.clone() }.about(first.fault.reason, "the merged value"),
    };

    // An emptied fragment is never a suspect: revoking is not refused.
    let mut baseline = current.clone();
    let mut changed = Vec::new();
    for (index, standing) in standings.iter().enumerate().filter(|(_, it)| it.fault.is_none() && !it.entries.is_empty())
    {
        let before = sources[index].last.clone();
        if differ(&before, &standing.entries) {
            baseline[index] = before;
            changed.push(index);
        }
    }
    let before = judge.findings(&baseline);

    let mut blames = if first.fault.reason == Reason::Syntax { judge.unparsable(&changed) } else { Vec::new() };
    if blames.is_empty() {
        blames = judge.direct(&findings, &before, &changed);
    }
    if blames.is_empty() {
        blames = judge.search(&findings, &before, baseline.clone(), &changed, tried);
    }
    if blames.is_empty() && first.fault.reason == Reason::Rule {
        blames.extend(judge.spoiler(&first.fault, current, &baseline, &changed, tried));
    }
    if let (true, Some(Giver::Source(source))) = (blames.is_empty(), first.sole)
        && standings[source].fault.is_none()
        && first.fault.reason == Reason::Syntax
    {
        blames.push(Blame { source, fault: first.fault.clone(), loses_kept: false });
    }
    Some((failure, blames))
}

impl Judge<'_> {
    fn findings(&self, fragments: &Fragments) -> Vec<Finding> {
        let (entries, givers): (Vec<_>, Vec<_>) =
            self.fixed.lay_out(fragments.iter().map(|entries| &**entries)).into_iter().unzip();
        let finding = |failure: crate::check::Failure| {
            let trace = failure.trace.filter(|trace| givers[trace.first] == givers[trace.last]);
            let sole = trace.map(|trace| givers[trace.first]);
            let within = trace.filter(|trace| trace.enclosed && matches!(sole, Some(Giver::Source(_))));
            Finding {
                fault: failure.fault,
                signature: failure.signature,
                sole,
                entry: within.map(|trace| entries[trace.first].digest),
            }
        };
        self.checks.failures(self.fixed.format, &entries).into_iter().map(finding).collect()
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
        let mut failing: HashMap<Digest, &Finding> = HashMap::default();
        let mut blames = BTreeMap::new();
        for finding in findings {
            let Some(Giver::Source(source)) = finding.sole else { continue };
            // A source that has not changed is blamed only if its entry fails without the others' changes too.
            let loses_kept = !is_changed(source) && finding.entry.is_some_and(|entry| failed_before.contains(&entry));
            if loses_kept
                || (is_changed(source) && (finding.entry.is_some() || !old_signatures.contains(&finding.signature)))
            {
                blames.entry(source).or_insert(Blame { source, fault: finding.fault.clone(), loses_kept });
                finding.entry.map(|entry| failing.entry(entry).or_insert(finding));
            }
        }
        // An entry that several give was written once, for the first of them.
        for (source, standing) in self.standings.iter().enumerate().filter(|_| self.fixed.format.splits_back()) {
            if let Some((entry, finding)) =
                standing.entries.iter().find_map(|entry| Some((entry, failing.get(&entry.digest)?)))
            {
                let (fault, loses_kept) = (finding.fault.clone().at(entry.line), !is_changed(source));
                if !loses_kept || failed_before.contains(&entry.digest) {
                    blames.entry(source).or_insert(Blame { source, fault, loses_kept });
                }
            }
        }
        blames.into_values().collect()
    }

    /// The change without which all passes. A rule fails in one way only, so the search cannot tell a new cause from
    /// an old one that another change mends.
    fn spoiler(
        &self,
        fault: &Fault,
        mut fragments: Fragments,
        baseline: &Fragments,
        changed: &[usize],
        tried: &mut usize,
    ) -> Option<Blame> {
        let spoils = |index: &usize| {
            *tried += 1;
            let own = std::mem::replace(&mut fragments[*index], baseline[*index].clone());
            let passes = *tried <= SEARCH_TRIES && self.findings(&fragments).is_empty();
            fragments[*index] = own;
            passes
        };
        let source = changed.iter().copied().rfind(spoils)?;
        Some(Blame { source, fault: with_this_fragment(fault), loses_kept: false })
    }

    /// Applies the changes to `fragments` in halves, and blames each that brings one of `findings` about.
    fn search(
        &self,
        findings: &[Finding],
        before: &[Finding],
        mut fragments: Fragments,
        changed: &[usize],
        tried: &mut usize,
    ) -> Vec<Blame> {
        let mut sought: HashSet<_> = findings.iter().map(|finding| &finding.signature).collect();
        before.iter().for_each(|finding| _ = sought.remove(&finding.signature));
        let bytes: usize =
            self.standings.iter().flat_map(|standing| standing.entries.iter()).map(|entry| entry.weight() + 32).sum();
        let tries = if sought.is_empty() { 0 } else { SEARCH_TRIES.max(SEARCH_BYTES / (bytes + 4096)) };

        let mut blames = Vec::new();
        let mut groups = vec![changed];
        while let Some(group) = groups.pop().filter(|_| *tried < tries) {
            *tried += 1;
            let mut trial = fragments.clone();
            group.iter().for_each(|index| trial[*index] = self.standings[*index].entries.clone());
            match (self.findings(&trial).into_iter().find(|finding| sought.contains(&finding.signature)), group) {
                (None, _) => fragments = trial,
                (Some(finding), &[source]) => {
                    let fault = if finding.sole == Some(Giver::Source(source)) {
                        finding.fault
                    } else {
                        with_this_fragment(&finding.fault)
                    };
                    blames.push(Blame { source, fault, loses_kept: false });
                }
                (Some(_), _) => {
                    let (earlier, later) = group.split_at(group.len() / 2);
                    groups.extend([later, earlier]);
                }
            }
        }
        blames
    }
}

fn with_this_fragment(fault: &Fault) -> Fault {
    Fault { line: None, ..fault.clone() }.about(fault.reason, "with this fragment, the merged value fails")
}
