//! Finds what a merge does that its authors may not expect. A warning changes nothing that is written.

use super::{BASE_LOST, base_lost_at};
use crate::{
    api::{Diagnostic, Reason, first_of_each, shorten},
    check::idle,
    format::{Body, Entry, Tally},
    plan::{
        Verdict,
        admit::{Contributor, FixedEntries},
        concat,
        prepare::{Input, PreparedKey},
        render::Rendered,
    },
};

/// Each warning has the contributor of the text that it is about.
type Warnings = Vec<(Contributor, Diagnostic)>;

/// Gives each verdict its warnings, and returns those for the MergeTarget's owner.
pub fn distribute(rendered: &Rendered<'_>, verdicts: &mut [Verdict]) -> Vec<Diagnostic> {
    let Rendered { prepared, fixed, placed, value, .. } = rendered;
    let PreparedKey { key, reader, format, ownership, base_text, .. } = prepared;
    let mut warnings = left_behind(rendered);
    warnings.extend(overridden(rendered));
    warnings.extend(of_init_and_footer(fixed));
    if format.is_positional() {
        warnings.extend(lines_of_init_or_footer(fixed, &prepared.inputs));
    }
    warnings.extend(concat::joined_parts(format, placed, value));
    // Whether a text is in a secret base must not be revealed, or it could be guessed letter by letter.
    if !key.stored.is_withheld {
        warnings.extend(concat::doubled_parts(format, placed));
    }

    let mut init = reader.init.warnings.clone();
    let mut footer = reader.footer.warnings.clone();
    if !concat::uses_init(format, ownership.created) && !reader.init.entries.is_empty() {
        let detail = "it is not used, because under Concat the value that the key already had takes its place";
        init.push(Diagnostic::new(Reason::NoEffect, detail));
    }
    for (contributor, warning) in warnings {
        match contributor {
            Contributor::Source(index) => verdicts[index].warnings.push(warning),
            Contributor::Footer => footer.push(warning),
            _ => init.push(warning),
        }
    }
    for (verdict, input) in verdicts.iter_mut().zip(&prepared.inputs) {
        let found = first_of_each(std::mem::take(&mut verdict.warnings));
        if verdict.problem.is_none() {
            verdict.warnings.extend(input.check_result.warnings.iter().cloned().chain(found));
        }
    }

    let mut for_owner = Vec::new();
    if base_lost_at(prepared).is_some() {
        for_owner.push(Diagnostic::new(Reason::BaseLost, BASE_LOST));
    }
    let is_respelled = !format.is_own_syntax(base_text) && format.is_own_syntax(value);
    let base = if is_respelled { format.split(base_text).unwrap_or_default().warnings } else { Vec::new() };
    for (field, warnings) in [("the base", base), ("init", init), ("footer", footer)] {
        for_owner.extend(first_of_each(warnings).into_iter().map(|warning| warning.about(warning.reason, field)));
    }
    let entries: Vec<_> = placed.iter().map(|(entry, _)| *entry).collect();
    let may_quote = !key.stored.is_withheld;
    for_owner.extend(idle::settings(key.item.settings, format, &entries, may_quote));
    for_owner.extend(of_failed_checks(rendered, verdicts));
    for_owner
}

/// The entries that a source has revoked, and that stay because the base has them too.
fn left_behind(rendered: &Rendered<'_>) -> Warnings {
    let PreparedKey { key, format, inputs, .. } = rendered.prepared;
    let mut warnings = Warnings::new();
    for (index, shadowed) in &rendered.shadowed {
        let input = &inputs[*index];
        if input.check_result.problem.is_some() || input.fragment.pin.is_some() {
            continue;
        }
        let given = Tally::of(input.entries.iter());
        for entry in shadowed.iter().filter(|entry| given.get(entry.digest) == 0) {
            let text = match &entry.body {
                _ if key.stored.is_withheld => None,
                Body::Line(line) => Some(line.trim().to_owned()),
                // A leaf is shown as JSON, since the quotes of a tree's keys follow whoever gave them first.
                Body::Leaf { .. } => format.subject(&[*entry]).map(|root| root.to_json().to_string()),
                _ => None,
            };
            let quote = text.map(|text| format!(" ({})", shorten(&text, 100))).unwrap_or_default();
            let detail = format_args!(
                "an entry that this fragment no longer has is still in the target{quote}, because another writer gave \
                 it too; only the target's owner can remove it"
            );
            warnings.push((Contributor::Source(*index), Diagnostic::new(Reason::Foreign, detail)));
        }
    }
    warnings
}

fn overridden(rendered: &Rendered<'_>) -> Warnings {
    let key = rendered.prepared.key;
    let mut warnings = Warnings::new();
    for (index, decision) in rendered.admission.decisions.iter().enumerate() {
        for entry in decision.entries.iter() {
            if let (Some((_, Contributor::Source(winner))), Some(path)) = (rendered.winners.over(entry), entry.path()) {
                let place = if key.stored.is_withheld { "this".into() } else { shorten(&path.describe(), 100) };
                let winner = &key.fragments[winner].source.id.name;
                let detail =
                    format_args!("{winner} overrides {place} with a higher order; this returns when that goes");
                warnings.push((Contributor::Source(index), Diagnostic::new(Reason::Overridden, detail).at(entry.line)));
            }
        }
    }
    warnings
}

/// What `init` and `footer` give although the base has it.
fn of_init_and_footer(fixed: &FixedEntries<'_>) -> Warnings {
    let detail = "the target had this already, so it stays another writer's, and removing it here will not remove \
                  it until `kubectl cmmc adopt --init` has handed it over";
    let mut warnings = Warnings::new();
    for (entry, contributor) in fixed.shadowed.iter().filter(|(entry, _)| !entry.is_vacancy()) {
        warnings.push((*contributor, Diagnostic::new(Reason::Foreign, detail).at(entry.line)));
    }

    let init: Vec<&Entry> =
        fixed.of(Contributor::Init).filter(|entry| entry.can_repeat() && !entry.is_blank()).collect();
    let base = Tally::of(fixed.base);
    if !init.is_empty() && init.iter().all(|entry| base.get(entry.digest) > 0) {
        let detail = "the base has all of this too, in another place, so it is in the target twice";
        warnings.push((Contributor::Init, Diagnostic::new(Reason::Repeated, detail).at(init[0].line)));
    }
    warnings
}

/// The lines of fragments that are only written where `init` or `footer` has them.
fn lines_of_init_or_footer(fixed: &FixedEntries<'_>, inputs: &[Input<'_>]) -> Warnings {
    let mut warnings = Warnings::new();
    for end in [Contributor::Init, Contributor::Footer] {
        let lines = Tally::of(fixed.of(end));
        let detail = format!("{} has this line too, and it is written only there", end.describe());
        for (index, input) in inputs.iter().enumerate() {
            for entry in input.contribution.ours.iter().filter(|entry| lines.get(entry.digest) > 0) {
                warnings.push((Contributor::Source(index), Diagnostic::new(Reason::Repeated, &detail).at(entry.line)));
            }
        }
    }
    warnings
}

/// Entries in the target can fail a check that was made stricter, and they stay unless it evicts. This warns their
/// sources, and returns the warnings that are for the MergeTarget's owner.
fn of_failed_checks(rendered: &Rendered<'_>, verdicts: &mut [Verdict]) -> Vec<Diagnostic> {
    let PreparedKey { key, reader, inputs, .. } = rendered.prepared;
    let mut by_source = vec![Vec::new(); verdicts.len()];
    let mut for_owner = Vec::new();
    for (contributor, problem) in &rendered.admission.failing {
        let problem = key.stored.redact(problem.clone());
        let reason = problem.reason;
        match contributor {
            Some(Contributor::Source(index)) => by_source[*index].push(problem),
            _ => for_owner.push(Diagnostic { line: None, ..problem }.about(reason, "the merged value")),
        }
    }
    for (index, of_whole_value) in by_source.into_iter().enumerate() {
        let Input { fragment, check_result, .. } = &inputs[index];
        let decision = &rendered.admission.decisions[index];
        let warnings = &mut verdicts[index].warnings;
        if decision.problem.is_none() && !fragment.is_frozen() {
            warnings.extend(check_result.warned.clone().map(|problem| fragment.redact(problem)));
            warnings.extend(first_of_each(of_whole_value));
        } else if !decision.entries.is_empty() && !fragment.source.is_waiting() {
            let own = reader.failure_of_kept(&decision.entries, &fragment.facts());
            let Some(problem) = own.or_else(|| of_whole_value.into_iter().next()) else { continue };
            // The lines of kept entries are those of the target, which their team may not be able to read.
            let mut problem = key.stored.redact(Diagnostic { line: None, more: Box::default(), ..problem });
            if fragment.is_withheld {
                problem = problem.withheld();
            }
            warnings.push(
                problem.about(problem.reason, "entries that it has in the target fail a check, but are not removed"),
            );
        }
    }
    first_of_each(for_owner)
}
