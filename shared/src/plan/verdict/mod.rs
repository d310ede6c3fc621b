//! Describes a rendered key: each fragment's verdict, and the key's status. Nothing here changes the value.

pub mod changes;
pub mod growth;
pub mod warnings;

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{
    KeyReport, Plan, Verdict,
    admit::Decision,
    output::{OnWrite, usage::Measure},
    prepare::{Input, Key, PreparedKey},
    render::Rendered,
    stored::Listing,
};
use crate::{
    api::{Diagnostic, FullOf, KeyState, KeyStatus, Reason, State, Value, YES, count},
    format::{Entry, Hasher, comments, differ},
    ledger::{Record, go},
};

/// The longest value that the status saves whole. A longer one comes back with only the base's comments.
const MAX_LAYOUT: usize = 128 << 10;

const BASE_LOST: &str = "the key was deleted, and its base is lost, because the status had no copy of it; write what \
                         is missing into the target again";

pub fn of_fragments(rendered: &Rendered<'_>) -> Vec<Verdict> {
    let prepared = rendered.prepared;
    let changes_value = rendered.changes_value();
    let verdict = |(input, decision): (&Input<'_>, &Decision)| {
        let mut verdict = once_written(prepared, input, decision);
        let had = prepared.ownership.of(input.fragment.owner);
        if decision.problem.is_none() && changes_value && differ(had, &decision.entries) {
            verdict.state = State::Pending;
        }
        verdict
    };
    prepared.inputs.iter().zip(&rendered.decisions).map(verdict).collect()
}

/// A fragment's verdict once the value is written.
pub fn once_written(prepared: &PreparedKey<'_>, input: &Input<'_>, decision: &Decision) -> Verdict {
    let Input { fragment, check_result, contribution, .. } = input;
    let stored = &prepared.key.stored;
    let problem =
        check_result.problem.clone().or_else(|| decision.problem.clone().map(|problem| stored.redact(problem)));
    let is_accepted = problem.is_none() && !fragment.is_frozen();
    let usage = if is_accepted { input.usage() } else { prepared.usage_of(&decision.entries) };
    let mut verdict =
        Verdict { bytes: check_result.bytes, usage, ..fragment.verdict(stored.name, State::Pending, problem) };
    let mut shadowed = contribution.shadowed.iter().filter(|entry| !entry.is_vacancy());
    if verdict.problem.is_none()
        && !verdict.is_pinned
        && let Some(first) = shadowed.next()
    {
        verdict.shadowed = 1 + shadowed.count();
        let entries =
            if verdict.shadowed == 1 { "1 entry is".into() } else { format!("{} entries are", verdict.shadowed) };
        let advice = fragment.how_to_adopt();
        verdict.remark = Some(format!("line {}: {entries} shadowed by another writer's copy; {advice}", first.line));
    }
    verdict.state = match decision.problem {
        Some(_) if decision.entries.is_empty() => State::Rejected,
        Some(_) => State::Stale,
        None => verdict.written_state(),
    };
    verdict
}

/// The part of a key's status that later plans, and the Go controller, depend on.
pub fn status(prepared: &PreparedKey<'_>) -> KeyStatus {
    let PreparedKey { key: Key { stored, item, .. }, ownership, base_text, .. } = prepared;
    let strategy = item.settings.strategy;
    let (created, init) = go::created_and_init(strategy, ownership.created, base_text.text(), &item.settings.init);
    KeyStatus {
        init: if stored.is_secret { None } else { init.map(str::to_owned) },
        newly_created: if created { YES.into() } else { String::new() },
        adopted: (!ownership.was_written).then_some(false),
        strategy,
        kept: stored.status.map(|status| status.kept.clone()).unwrap_or_default(),
        layout: stored.status.map(|status| status.layout.clone()).unwrap_or_default(),
        has_unsaved_base: stored.is_secret && ownership.has_foreign_content(),
        base_lost_at: base_lost_at(prepared),
        bytes: Some(count(stored.live.map_or(0, Value::len))),
        ..KeyStatus::default()
    }
}

/// The report on a key that is written with `record`.
pub fn report(rendered: &Rendered<'_>, record: &Record, verdicts: &[Verdict], state: KeyState) -> KeyReport {
    let Rendered { prepared, value, placed, .. } = rendered;
    let PreparedKey { key, format, ownership, .. } = prepared;
    let merged = verdicts.iter().filter(|verdict| verdict.state != State::Rejected);
    let objects: HashSet<_> = merged.map(|verdict| &verdict.object).collect();
    // Only the value itself says where adopted entries stand among the base's comments.
    let saves_layout = record.has_adopted && format.is_tree() && !key.stored.is_secret && value.len() <= MAX_LAYOUT;
    let status = KeyStatus {
        sources: Some(count(objects.len())),
        bytes: Some(count(value.len())),
        kept: kept_texts(rendered),
        layout: if saves_layout { value.text().unwrap_or_default().into() } else { String::new() },
        state: Some(state),
        ..status(prepared)
    };

    // A value that changes while its owners stay was edited, unless a fragment may only be spelled or ordered otherwise.
    let may_be_respelled = key.keeps_foreign() && format.follows_spelling_or_order();
    let lost_its_record =
        matches!(key.stored.listing, Listing::Lost | Listing::Unlisted) && !key.stored.is_written_by_go();
    let is_repair = ownership.is_edited
        || (!may_be_respelled && ownership.record.is_some_and(|last| last.has_same_owners(record)))
        || (ownership.was_written && lost_its_record);
    let changes = rendered.changes_value();
    let expiries = placed.iter().filter_map(|(entry, _)| format.expiry(entry));
    KeyReport {
        status,
        changes,
        undoes: changes && is_repair,
        loss: loss(prepared, value),
        next_expiry: expiries.filter(|end| end.as_second() >= key.snapshot.now.as_second()).min(),
        on_write: OnWrite::IsWritten,
    }
}

/// The backup of each source's entries that only the target has, because the source is rejected or pinned.
pub fn kept_texts(rendered: &Rendered<'_>) -> BTreeMap<String, String> {
    let prepared = rendered.prepared;
    let decided = prepared.key.fragments.iter().zip(&rendered.decisions);
    let kept = decided.filter(|(fragment, decision)| decision.problem.is_some() || fragment.is_frozen());
    kept.filter_map(|(_, decision)| backup(prepared, &decision.entries)).collect()
}

/// The same for a key that is held. No validator has seen the changes that wait there, so any may yet be rejected.
pub fn kept_texts_while_held(rendered: &Rendered<'_>) -> BTreeMap<String, String> {
    let prepared = rendered.prepared;
    let mut texts = kept_texts(rendered);
    if prepared.key.snapshot.merge_target.spec.validator.is_some() {
        for (fragment, decision) in prepared.key.fragments.iter().zip(&rendered.decisions) {
            let written = prepared.ownership.of(fragment.owner);
            if differ(written, &decision.entries) {
                texts.extend(backup(prepared, written));
            }
        }
    }
    texts
}

/// A name for these entries, and their text.
fn backup(prepared: &PreparedKey<'_>, entries: &[Entry]) -> Option<(String, String)> {
    let PreparedKey { key, format, .. } = prepared;
    if entries.is_empty() || key.stored.is_secret {
        return None;
    }
    let mut hasher = Hasher::new(&key.item.settings.strategy.to_string());
    for entry in entries {
        hasher.add(entry.digest);
    }
    // A text that is saved stays as it is, although the target may spell its entries otherwise by now.
    let name = hex::encode(hasher.finish());
    let saved = key.stored.status.and_then(|status| status.kept.get(&name)).cloned();
    let text = saved.or_else(|| format.join(entries, None).text().map(str::to_owned))?;
    Some((name, text))
}

/// The generation at which the base was lost. The owner is warned until there is a base again, or a new generation.
fn base_lost_at(prepared: &PreparedKey<'_>) -> Option<i64> {
    let Key { stored, snapshot, .. } = prepared.key;
    let status = stored.written_status()?;
    let generation = snapshot.merge_target.metadata.generation.unwrap_or_default();
    let is_lost = (stored.live.is_none() && status.has_unsaved_base) || status.base_lost_at == Some(generation);
    (is_lost && !prepared.ownership.has_foreign_content()).then_some(generation)
}

/// What is lost when `value` is written, as the reason and the message of an Event.
fn loss(prepared: &PreparedKey<'_>, value: &Value) -> Option<Diagnostic> {
    let PreparedKey { key, format, ownership, .. } = prepared;
    let stored = &key.stored;
    let may_have_had_base = stored.status.is_none() && stored.record().is_some_and(|record| !record.created);
    if stored.live.is_none() && (may_have_had_base || base_lost_at(prepared).is_some()) {
        return Some(Diagnostic::new(Reason::BaseLost, BASE_LOST));
    }
    let unaccounted = ownership.unaccounted;
    if unaccounted > 0 && key.keeps_foreign() {
        let text = format!(
            "its ledger was lost; {unaccounted} entries that no fragment accounts for stay as another writer's"
        );
        return Some(Diagnostic::new(Reason::LedgerLost, text));
    }
    // Only the former strategy may know what a comment is.
    let former = stored.record().map(|record| &record.format).filter(|former| former != format);
    let live = stored.live.filter(|live| *live != value)?;
    // The comment above an adopted entry is meant to go with it.
    let tidy =
        || comments::without_those_of_leaving(format, live, &Vec::from_iter(&format.split(value).ok()?.present()));
    let tidied = if key.has_adopted() { tidy() } else { None };
    let live = tidied.as_ref().unwrap_or(live);
    let line = comments::lost_comment(format, live, value).or_else(|| comments::lost_comment(former?, live, value))?;
    let detail = format_args!("the comment at line {line} is lost, because what is around it has to be written anew");
    Some(Diagnostic::new(Reason::CommentLost, detail))
}

/// Objects whose changes wait to be checked are planned as if a pin kept their entries. This says so in their verdicts.
pub fn mark_waiting(plan: &mut Plan, has_validator: bool) {
    let remark = if has_validator {
        "the target's validator has not passed this change yet; until it does, its last entries stay"
    } else {
        "this change is checked after earlier ones of its namespace; until then, its last entries stay"
    };
    for verdict in
        plan.verdicts.iter_mut().filter(|verdict| plan.waiting.contains(&verdict.object) && !verdict.is_pinned)
    {
        verdict.state = State::Pending;
        verdict.problem = None;
        verdict.remark = Some(remark.into());
        verdict.warnings.clear();
    }
}

/// Tells the sources that find the target full which namespace to ask for room.
pub fn name_the_largest(plan: &mut Plan) {
    if !plan.verdicts.iter().any(|verdict| verdict.problem.as_ref().and_then(exhausted_measure).is_some()) {
        return;
    }
    let usage = plan.usage();
    for problem in plan.verdicts.iter_mut().filter_map(|verdict| verdict.problem.as_mut()) {
        let Some(measure) = exhausted_measure(problem) else { continue };
        let largest = usage.iter().max_by_key(|(_, usage)| usage.get(measure));
        // A figure here would rewrite every such problem at each of that namespace's edits.
        if let Some((namespace, _)) = largest.filter(|(_, usage)| usage.fragments > 0) {
            problem.detail = format!("{}; namespace {namespace} has the most in it", problem.detail);
        }
    }
}

/// What the target has too much of, if that is why admission rejects a fragment.
fn exhausted_measure(problem: &Diagnostic) -> Option<Measure> {
    Some(match problem.full_of? {
        FullOf::Bytes => Measure::Bytes,
        FullOf::Entries => Measure::Entries,
    })
}
