//! The checks on the MergeTargets and MergeSources.

use std::{sync::Arc, time::Duration};

use cmmc_shared::{
    api::{MergeSource, MergeTarget, Strategy, finalizer},
    plan::{Gauge, Plan},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio::time::{Instant, timeout};

use super::report::{
    Item,
    Level::{Failed, Passed, Unknown, Warning},
    Note,
};
use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::Result,
    load::{self, Unwatched, unwatched::is_seen},
    output::{self, progress},
    overview::{Follower, Overview, Verdict},
};

type Check = fn(&Overview) -> Vec<Note>;

/// Each with its name, and what to say if it finds nothing.
const CHECKS: [(&str, Check, &str); 6] = [
    ("Finalizers", stuck, "no deletion is stuck"),
    ("Changes", unseen_or_unwatched, "none waits for a controller"),
    ("Bases", doubled, "none repeats a fragment"),
    ("Access", open, "no target is open to every namespace"),
    ("Merges", surprising, "none has a warning"),
    ("Room", filling, "no target or namespace is near a limit"),
];

/// Gives work under way until `patience` to finish. None if MergeTargets or MergeSources are not served.
pub async fn overview(cluster: &Cluster, patience: Duration) -> Result<Option<Overview>> {
    for resource in [Resource::MergeTargets, Resource::MergeSources] {
        let query = Query { namespace: Some(&cluster.namespace), metadata_only: true, ..Query::default() };
        match cluster.list(resource, query).await {
            Err(Failure::NotFound) => return Ok(None),
            Ok(_) | Err(Failure::Forbidden(_)) => {}
            Err(failure) => return Err(failure.into()),
        }
    }
    let load = async || {
        let visible = load::cluster::resources(cluster, &[]).await?.catalog.merge_targets;
        Overview::load(cluster, visible.into_values().collect()).await
    };
    let mut overview = load().await?;
    let namespace = (!overview.world.warnings.is_empty()).then_some(&*cluster.namespace);
    let mut follower = Follower::new(cluster, namespace, &overview);
    let settle = async {
        // A user who may not watch gets the first overview.
        while !(stuck(&overview).is_empty() && unseen(&overview).is_empty())
            && let Ok(next) = follower.next(&overview, &load).await
        {
            overview = next;
        }
    };
    let _ = progress::during("Waiting for work under way", Instant::now(), timeout(patience, settle)).await;
    Ok(Some(overview))
}

pub fn check(overview: Option<&Overview>) -> [Item; 6] {
    CHECKS.map(|(name, check, fine)| {
        let Some(overview) = overview else { return Item::new(name, vec![Unknown.note("this needs the CRDs")]) };
        let mut notes = check(overview);
        if notes.is_empty() {
            let is_whole = overview.world.warnings.is_empty();
            notes.push(if is_whole {
                Passed.note(fine)
            } else {
                Unknown.note(format!("{fine}, in what you may read"))
            });
        }
        Item::new(name, notes)
    })
}

fn stuck(overview: &Overview) -> Vec<Note> {
    let waits = |meta: &ObjectMeta, ours| {
        meta.deletion_timestamp.is_some() && meta.finalizers.iter().flatten().any(|name| name == ours)
    };
    let note = |kind, name, remedy| {
        let note = Failed.note(format!("{kind} {name} is deleted, and waits for its finalizer"));
        note.remedy(format!("start the controller, or {remedy}"))
    };
    let detach = |name| format!("keep the merged data and let go with `kubectl cmmc detach {name}`");
    let catalog = &overview.world.catalog;
    let targets = catalog.merge_targets.iter().filter(|(_, it)| waits(&it.metadata, finalizer::MERGE_TARGET));
    let sources = catalog.merge_sources.iter().filter(|(_, it)| waits(&it.metadata, finalizer::MERGE_SOURCE));
    let sources = sources.map(|(name, source)| {
        let owner = source.merge_target().ok().filter(|owner| catalog.merge_targets.contains_key(owner));
        let edit = || format!("remove it with `kubectl edit -n {} mergesource {}`", name.namespace, name.name);
        note("MergeSource", name, owner.map_or_else(edit, detach))
    });
    targets.map(|(name, _)| note("MergeTarget", name, detach(name.clone()))).chain(sources).collect()
}

fn unseen(overview: &Overview) -> Vec<Note> {
    let targets = overview.rows.iter().filter(|row| row.verdict == Verdict::Unseen);
    let sources = overview.world.catalog.active_sources().filter(|source| !is_seen(source));
    let names = targets.map(|row| format!("MergeTarget {}/{}", row.namespace, row.name));
    let names = names.chain(sources.map(|source| format!("MergeSource {}", source.name())));
    let remedy = "start the controller; if it runs, read its log, and see that --namespaces has this one";
    names
        .map(|name| Failed.note(format!("no controller has seen the latest change to {name}")).remedy(remedy))
        .collect()
}

/// A selector reaches into every namespace, so an object that is not watched may well not be meant.
fn unseen_or_unwatched(overview: &Overview) -> Vec<Note> {
    let note = |it: &Unwatched| {
        let level = if it.kind.starts_with("Merge") { Failed } else { Warning };
        level.note(it.message()).remedy(Unwatched::REMEDY)
    };
    unseen(overview).into_iter().chain(overview.world.unwatched.iter().map(note)).collect()
}

/// The Go controller takes the merged value for the base when a status is lost.
fn doubled(overview: &Overview) -> Vec<Note> {
    let of = |merge_target: &Arc<MergeTarget>| {
        let name = merge_target.name();
        let judge = |verdict: &cmmc_shared::plan::Verdict| {
            let (key, source) = (&verdict.key, &verdict.object.name);
            let status = merge_target.status.as_ref()?.data.get(key)?;
            let fragment = overview.world.object(&verdict.object)?.data.get(&verdict.source_key)?.text()?;
            let message = format!("the base of {name}, key {key}, repeats {source}, so that source cannot revoke it");
            let in_status = format!(
                "remove the copy from status.data.{key}.init: `kubectl edit -n {} mergetarget {} --subresource status`",
                name.namespace, name.name
            );
            Some(match (repetition(status.base()?, fragment)?, status.strategy) {
                (Repetition::Lines, Strategy::Concat) => Failed.note(message).remedy(in_status),
                (Repetition::Text, Strategy::Concat) => Warning.note(message).remedy(in_status),
                (Repetition::Lines, _) => {
                    Warning.note(message).remedy(format!("`kubectl cmmc adopt {name}` hands it over to that source"))
                }
                (Repetition::Text, _) => return None,
            })
        };
        overview.plans.get(&name).iter().flat_map(|plan| &plan.verdicts).filter_map(judge).collect::<Vec<_>>()
    };
    overview.chosen.iter().flat_map(of).collect()
}

#[derive(Debug, PartialEq)]
enum Repetition {
    Lines,
    /// A fragment with no last newline, inside a line: the Go controller fuses those, but it may be chance.
    Text,
}

fn repetition(base: &str, fragment: &str) -> Option<Repetition> {
    let text = fragment.trim_matches('\n');
    if matches!(text.trim(), "" | "[]" | "{}") {
        None
    } else if format!("\n{base}\n").contains(&format!("\n{text}\n")) {
        Some(Repetition::Lines)
    } else {
        (!fragment.ends_with('\n') && base.contains(text)).then_some(Repetition::Text)
    }
}

fn filling(overview: &Overview) -> Vec<Note> {
    let mut notes = Vec::new();
    for merge_target in &overview.chosen {
        let name = merge_target.name();
        let Some(plan) = overview.plans.get(&name) else { continue };
        let mut say = |whose: String, used: usize, most: usize, limit: &str, remedy: &str| {
            if used > 0 && used * 5 >= most * 4 {
                let share = used * 100 / most.max(1);
                notes.push(
                    Warning.note(format!("{name}: {whose} is at {share}% of {limit}, {used} of {most}")).remedy(remedy),
                );
            }
        };
        let totals = format!("kubectl cmmc sources {name} --by-namespace");
        for Gauge { limit, namespace, used, most } in plan.gauges(&merge_target.spec) {
            match namespace {
                Some(it) => say(format!("namespace {it}"), used, most, &format!("perNamespace.{limit}"), &totals),
                None => say("the target".into(), used, most, &format!("its limit on {limit}"), &totals),
            }
        }
        for verdict in plan.verdicts.iter().filter(|verdict| verdict.problem.is_none()) {
            let (source, checks) = (&verdict.object.name, merge_target.settings(&verdict.key).map(|it| &it.1.fragment));
            let checks = checks.filter(|it| it.exempt_namespaces.iter().all(|exempt| **exempt != *source.namespace));
            if let Some(most) = checks.and_then(|it| it.max_bytes) {
                say(
                    source.to_string(),
                    verdict.bytes,
                    most as usize,
                    "fragment.maxBytes",
                    "split the fragment, or raise the limit",
                );
            }
        }
    }
    notes
}

fn surprising(overview: &Overview) -> Vec<Note> {
    let of = |merge_target: &Arc<MergeTarget>| {
        let plan = overview.plans.get(&merge_target.name()).filter(|plan| load::is_complete(plan));
        let stored = || merge_target.status.iter().flat_map(|status| status.warnings.clone()).collect();
        let warnings = plan.map_or_else(stored, Plan::all_warnings);
        let lines = output::warnings_of(&merge_target.name(), &warnings).into_iter().zip(warnings);
        lines.map(|(line, warning)| Warning.note(line).remedy(warning.reason.remedy()))
    };
    overview.chosen.iter().flat_map(of).collect()
}

fn open(overview: &Overview) -> Vec<Note> {
    let of = |merge_target: &Arc<MergeTarget>| {
        let (name, catalog, allowed) =
            (merge_target.name(), &overview.world.catalog, &merge_target.spec.allowed_sources);
        if merge_target.spec.undecodable.is_some() || allowed.namespace_selector.is_some() {
            return None;
        }
        let is_open = |source: &&Arc<MergeSource>| {
            source.spec.undecodable.is_none()
                && source.namespace_selector().is_empty()
                && catalog.refusal(source).is_none()
        };
        if let Some(source) = catalog.sources_of(&name).into_iter().find(is_open) {
            let note = Warning.note(format!("any namespace can feed {name}, through MergeSource {}", source.name()));
            return Some(
                note.remedy("set spec.allowedSources.namespaceSelector to a label that teams cannot give themselves"),
            );
        }
        let note = Warning.note(format!("a MergeSource in any namespace can feed {name}"));
        allowed
            .merge_source_namespaces
            .is_none()
            .then(|| note.remedy("set spec.allowedSources.mergeSourceNamespaces; [] is its own alone"))
    };
    overview.chosen.iter().flat_map(|it| of(it).into_iter().chain(overridable(it))).collect()
}

/// A MergeSource chooses its own order.
fn overridable(merge_target: &MergeTarget) -> Option<Note> {
    let spec = Some(&merge_target.spec).filter(|spec| spec.allowed_sources.merge_source_namespaces.is_none())?;
    let (key, _) = spec.data.iter().find(|(_, settings)| settings.paths.iter().any(|path| path.r#override))?;
    let message =
        format!("anyone who may create a MergeSource can override others in {}, key {key}", merge_target.name());
    Some(Warning.note(message).remedy("set spec.allowedSources.mergeSourceNamespaces; [] is its own alone"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_fragment_counts_as_repeated() {
        assert_eq!(repetition("x\na\nb\n", "a\nb\n"), Some(Repetition::Lines));
        assert_eq!(repetition("x,a,b,", "a,"), Some(Repetition::Text));
        for fragment in ["b\n", "ab\nc\n", "", "\n", "[]\n"] {
            assert_eq!(repetition("ab\n\n[]\n", fragment), None, "{fragment:?}");
        }
    }
}
