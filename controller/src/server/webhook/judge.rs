//! What is wrong with a change that is about to be stored, in the words that its status would have.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use cmmc_shared::{
    api::{Diagnostic, Kind, MergeTarget, MergeTargetSpec, Name, Object, Quota, Reason, State},
    fragment::revocation::Edit,
    plan::{Plan, Verdict, broken_settings},
    select::{Body, Catalog, Feed, Head, Snapshot},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use tokio::time::timeout;

use crate::{
    client::{Client, Detail, Resource, Result},
    fetch::{
        cache::{self, Cache},
        remote,
    },
};

/// A review keeps its place meanwhile, so a cluster that hangs must not have it for long.
const REMOTE_DEADLINE: Duration = Duration::from_millis(700);

/// The request of an `AdmissionReview`. For a deletion, `object` is null.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Change {
    pub uid: String,
    namespace: String,
    name: String,
    object: Value,
    old_object: Value,
}

/// Whether a review is known to come from the API server. Anyone else can ask in any team's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Verified,
    Unknown,
}

/// What there is to say about a change. Only an objection refuses it.
#[derive(Default)]
pub struct Opinion {
    pub objections: Vec<String>,
    pub warnings: Vec<String>,
}

impl Change {
    pub fn name(&self) -> Name {
        Name::new(&self.namespace, &self.name)
    }

    pub async fn opinion(&self, caller: Caller, cache: &Cache, client: &Client) -> Result<Opinion> {
        match self.object["kind"].as_str() {
            _ if !self.object["metadata"]["deletionTimestamp"].is_null() => Ok(Opinion::default()),
            Some("MergeTarget") => Ok(self.to_merge_target(client).await),
            Some("ConfigMap" | "Secret") => self.to_source(caller, cache, client).await,
            _ => Ok(Opinion::default()),
        }
    }

    /// Only the keys that change are judged, so that a broken MergeTarget can still be suspended or mended bit by bit.
    async fn to_merge_target(&self, client: &Client) -> Opinion {
        let [mut new, old] = [&self.object, &self.old_object].map(|it| MergeTarget::decode(ObjectMeta::default(), it));
        new.spec.data.retain(|key, settings| old.spec.data.get(key) != Some(settings));
        let judge = move || {
            let broken = broken_settings(&new).into_iter();
            let objections = broken.map(|(key, problem)| format!("{key}: {}: {problem}", problem.reason)).collect();
            Opinion { objections, warnings: Vec::new() }
        };
        client.around().planner.run(0, judge).await
    }

    async fn to_source(&self, caller: Caller, cache: &Cache, client: &Client) -> Result<Opinion> {
        let Ok(new) = Object::deserialize(&self.object).map(Arc::new) else { return Ok(Opinion::default()) };
        let old = Object::deserialize(&self.old_object).ok();
        if old.as_ref().is_some_and(|old| old.data == new.data && old.metadata.labels == new.metadata.labels) {
            return Ok(Opinion::default());
        }
        let mut all = Opinion::default();
        for route in fed_by(cache, client, &new).await? {
            let mut opinion = judge(Attempt::First, caller, cache, client, &route, old.as_ref(), &new).await?;
            if !opinion.objections.is_empty() {
                // The write just before this one, which may have made way for it, must have been seen.
                cache.catch_up(client, &route.merge_target, &[]).await?;
                opinion = judge(Attempt::BeforeRefusing, caller, cache, client, &route, old.as_ref(), &new).await?;
            }
            all.objections.extend(opinion.objections);
            all.warnings.extend(opinion.warnings);
        }
        Ok(all)
    }
}

/// A MergeTarget that would take from an object, and the MergeSources through which.
struct Route {
    merge_target: Name,
    merge_sources: BTreeSet<Name>,
}

/// The feeds that would take from this object, each with it as its only member.
fn feeds_of(catalog: &Catalog, object: &Object) -> Vec<Feed> {
    let (id, head) = (object.id(), Head::of(&object.metadata));
    let heads = [(id.clone(), head.clone())].into();
    let selecting = catalog.sources_selecting(id.kind, &head.labels).into_iter();
    let selecting = selecting.filter(|source| catalog.selects(source, &id, &head.labels) == Some(true));
    let feeds = selecting.map(|source| catalog.feed_among(source, &heads));
    feeds.filter(|feed| feed.members.iter().any(|member| matches!(member.body, Body::Unread))).collect()
}

/// Only a MergeSource that is allowed and could read the object has a say, or any tenant's could refuse and delay
/// writes all over the cluster. A target is never judged, or one merge could block another.
async fn fed_by(cache: &Cache, client: &Client, object: &Object) -> Result<Vec<Route>> {
    let id = object.id();
    let feeds = {
        let catalog = cache.catalog();
        let is_target = catalog.claimants(&id).any(|it| it.local_target().as_ref() == Some(&id));
        if is_target { Vec::new() } else { feeds_of(&catalog, object) }
    };
    let mut routes: BTreeMap<Name, BTreeSet<Name>> = BTreeMap::new();
    for feed in feeds {
        let Ok(merge_target) = feed.merge_source.merge_target() else { continue };
        if feed.account.is_some() {
            let reader = client.acting_as(feed.account.as_ref());
            match reader.get::<IgnoredAny>(Resource::Objects(id.kind), &id.name, Detail::Metadata).await {
                Err(error) if error.is_forbidden() => continue,
                answer => drop(answer?),
            }
        }
        routes.entry(merge_target).or_default().insert(feed.merge_source.name());
    }
    Ok(routes.into_iter().map(|(merge_target, merge_sources)| Route { merge_target, merge_sources }).collect())
}

/// The reasons that would say whether an entry is in a Secret. An annotation says that too, but only of a stored write,
/// which the target's owner sees. A dry run or a refused write could try one guess after another unseen.
fn hidden_reasons(merge_target: &MergeTarget) -> &'static [Reason] {
    let spec = &merge_target.spec;
    if spec.target_kind != Kind::Secret {
        &[]
    } else if spec.data.values().any(|key| !key.rules.is_empty()) {
        &[Reason::Conflict, Reason::Foreign, Reason::Repeated, Reason::Overridden, Reason::Schema, Reason::Rule]
    } else if spec.data.values().any(|key| !key.json_schema.is_empty()) {
        &[Reason::Conflict, Reason::Foreign, Reason::Repeated, Reason::Overridden, Reason::Schema]
    } else {
        &[Reason::Conflict, Reason::Foreign, Reason::Repeated, Reason::Overridden]
    }
}

/// A snapshot in which a fragment meets only the checks on itself. It has no other source, no target, no pin and no key
/// to decrypt with, so no answer can depend on one. What needs them, such as a check of the whole value, is off.
fn empty_snapshot(catalog: &Catalog, name: &Name) -> Option<Snapshot> {
    let stored = catalog.merge_targets.get(name)?;
    let mut spec = MergeTargetSpec { pins: Vec::new(), per_namespace: Quota::default(), ..stored.spec.clone() };
    for key in spec.data.values_mut() {
        key.init.clear();
        key.footer.clear();
        key.json_schema.clear();
        key.rules.clear();
    }
    let mut merge_target = MergeTarget::new(&name.name, spec);
    merge_target.metadata.namespace = Some(name.namespace.to_string());
    let mut snapshot = catalog.snapshot(&Arc::new(merge_target));
    snapshot.live = Body::Missing;
    snapshot.rivals.clear();
    snapshot.feeds.iter_mut().for_each(|feed| feed.members.clear());
    Some(snapshot)
}

/// A change is let in without waiting for other sources' slow checks, and refused only after all of them.
#[derive(Clone, Copy)]
enum Attempt {
    First,
    BeforeRefusing,
}

/// Plans with the new object in the place of the stored one, and tells what is wrong with its changed fragments.
async fn judge(
    attempt: Attempt,
    caller: Caller,
    cache: &Cache,
    client: &Client,
    route: &Route,
    old: Option<&Object>,
    new: &Arc<Object>,
) -> Result<Opinion> {
    let (id, fresh) = (new.id(), feeds_of(&cache.catalog(), new));
    let routed = fresh.iter().filter(|feed| route.merge_sources.contains(&feed.merge_source.name()));
    let is_outsider = routed.flat_map(|feed| &feed.members).all(|member| member.excluded.is_some());
    let snapshot = if is_outsider || caller == Caller::Unknown {
        empty_snapshot(&cache.catalog(), &route.merge_target)
    } else {
        let mut snapshot = match attempt {
            Attempt::First => cache.snapshot_within_budget(client, &route.merge_target).await?,
            Attempt::BeforeRefusing => cache.snapshot(client, &route.merge_target).await?,
        };
        if let Some(snapshot) = &mut snapshot
            && !matches!(timeout(REMOTE_DEADLINE, remote::read_target(client, snapshot, &mut None)).await, Ok(Ok(())))
        {
            return Ok(Opinion::default());
        }
        snapshot
    };
    let Some(mut snapshot) = snapshot else { return Ok(Opinion::default()) };
    for feed in &mut snapshot.feeds {
        let name = feed.merge_source.name();
        let unwrapped = feed.members.extract_if(.., |member| member.id == id).last().and_then(|it| it.unwrapped);
        let same =
            fresh.iter().filter(|fresh| fresh.merge_source.name() == name && route.merge_sources.contains(&name));
        for member in same.flat_map(|fresh| &fresh.members) {
            // A key is unwrapped only for what is stored, so a new one leaves the fragment unjudged.
            let mut member = member.with_body(Body::Read(new.clone()));
            member.unwrapped.clone_from(&unwrapped);
            feed.members.insert(feed.members.partition_point(|other| other.id < id), member);
        }
    }
    snapshot.now = client.around().now().0;
    let pins = snapshot.merge_target.unpin(&id.name);
    let hidden = hidden_reasons(&snapshot.merge_target);
    // A cycle is made of other MergeTargets.
    let may_tell = |problem: &&Diagnostic| {
        !hidden.contains(&problem.reason) && (caller == Caller::Verified || problem.reason != Reason::Cycle)
    };
    let fed_before = old.map(|old| feeds_of(&cache.catalog(), old)).unwrap_or_default();
    let tell = |verdict: &Verdict, problem: &Diagnostic| {
        format!("MergeTarget {}: {}: {}: {problem}", route.merge_target, verdict.key, problem.reason)
    };
    let objection = |verdict: &Verdict| {
        // A verdict on a key that is gone is about one that is now misspelled.
        let value = new.data.get(&verdict.source_key);
        let revokes = value.is_some_and(|value| value.bytes().trim_ascii().is_empty());
        let was_given = fed_before.iter().any(|feed| feed.merge_source.name() == verdict.merge_source)
            && old.is_some_and(|old| old.data.get(&verdict.source_key) == value);
        let is_own = |problem: &&Diagnostic| !matches!(problem.reason, Reason::Forbidden | Reason::Incomplete);
        let problem = verdict.problem.as_ref().filter(is_own).filter(may_tell);
        problem.filter(|_| !revokes && !was_given).map(|it| tell(verdict, it))
    };
    let merge_target = snapshot.merge_target.clone();
    let plan = cache::plan(client.around().planner, snapshot).await.plan;
    let member = fresh.iter().find_map(|feed| feed.members.first());
    let edit = member.zip(old).map(|(member, old)| Edit { member: member.clone(), old: old.clone(), new: new.clone() });
    let edit = edit.map(Arc::new);

    let mut opinion = Opinion::default();
    for verdict in plan.verdicts.iter().filter(|verdict| verdict.object == id) {
        match (objection(verdict), &edit) {
            (Some(objection), Some(edit)) if only_revokes(client, edit, &merge_target, &plan, verdict).await => {
                opinion.warnings.push(objection);
            }
            (objection, _) => opinion.objections.extend(objection),
        }
        opinion.warnings.extend(verdict.warnings.iter().filter(may_tell).map(|it| tell(verdict, it)));
    }
    let pinned = pins.iter().map(|pin| format!("MergeTarget {}: {}: {}", route.merge_target, pin.key, pin.remark()));
    opinion.warnings.extend(pinned);
    Ok(opinion)
}

/// Whether a rejected edit only removes entries, which the controller will carry out. A plan shows that if it has the
/// target. Otherwise the two texts must.
async fn only_revokes(
    client: &Client,
    edit: &Arc<Edit>,
    merge_target: &Arc<MergeTarget>,
    plan: &Plan,
    verdict: &Verdict,
) -> bool {
    let mut changes = plan.changes.iter().filter(|change| change.key == verdict.key);
    let is_changed = changes.any(|change| change.source.as_ref().is_some_and(|(id, _)| *id == verdict.object));
    if verdict.state == State::Stale && is_changed {
        return true;
    }
    let (edit, merge_target, verdict) = (edit.clone(), merge_target.clone(), verdict.clone());
    let cost = edit.old.size() + edit.new.size();
    client.around().planner.run(cost, move || edit.only_revokes(&verdict.source_key, &merge_target, &verdict.key)).await
}
