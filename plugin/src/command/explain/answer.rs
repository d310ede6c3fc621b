//! What is said about one object: the verdict, the places that it feeds, and what to fix.

use std::collections::BTreeMap;

use cmmc_shared::{
    api::{Diagnostic, Kind, Name, Object, ObjectRef, Reason, State, annotation},
    plan::{self, Block, Plan},
};
use serde::Serialize;

use super::near_miss;
use crate::{
    connect::Resource,
    load::{Unwatched, World, manifests::Manifests},
    output::{Finding, Page, Table, Text, Tone},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    kind: Kind,
    namespace: String,
    name: String,
    pub verdict: Verdict,
    pub message: String,
    pub places: Vec<Place>,
    pub problems: Vec<Finding>,
    pub near_misses: Vec<Finding>,
    pub notes: Vec<String>,
    warnings: Vec<String>,
    /// Whether it rests on the controller's note, which may be about an earlier edit.
    #[serde(skip)]
    pub is_recalled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
    Merged,
    /// Said of a file that would be merged.
    Accepted,
    Pending,
    Held,
    Pinned,
    Rejected,
    /// It is selected, and what takes it leads nowhere.
    Unrouted,
    /// It, or what takes it, is in a namespace that the controller does not watch.
    Unwatched,
    NoKey,
    Unselected,
    /// A MergeSource takes it, and no more is known.
    Selected,
    /// It is written by cmmc, and is no source.
    Target,
    Unknown,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub source_key: String,
    pub merge_source: Option<String>,
    pub merge_target: String,
    pub target: Option<String>,
    pub key: String,
    pub state: State,
    pub reason: Option<Reason>,
}

impl Verdict {
    pub fn fails(self) -> bool {
        matches!(self, Self::Rejected | Self::Unrouted | Self::Unwatched | Self::NoKey | Self::Unselected)
    }

    fn tone(self) -> Tone {
        match self {
            Self::Merged | Self::Accepted | Self::Target => Tone::Good,
            _ if self.fails() => Tone::Bad,
            _ => Tone::Warn,
        }
    }
}

impl Answer {
    /// What these plans and the world's MergeSources say. `manifests` are the files, if it came from some.
    pub fn new(world: &World, plans: &BTreeMap<Name, Plan>, object: &Object, manifests: Option<&Manifests>) -> Self {
        let id = object.id();
        let origin = manifests.and_then(|all| all.origin(&id.kind.to_string(), &id.name.to_string()));
        let mut answer = Self {
            kind: id.kind,
            namespace: id.name.namespace.to_string(),
            name: id.name.name.to_string(),
            verdict: Verdict::Unknown,
            message: String::new(),
            places: Vec::new(),
            problems: Vec::new(),
            near_misses: near_miss::findings(world, object, origin),
            notes: Vec::new(),
            warnings: Vec::new(),
            is_recalled: false,
        };
        for (name, plan) in plans {
            for verdict in plan.verdicts.iter().filter(|verdict| verdict.object == id) {
                answer.add(name, verdict, object, plan.target.as_ref().map(|target| target.name.to_string()));
                answer.notes.extend(delay(name, plan, verdict).filter(|note| !answer.notes.contains(note)));
            }
        }
        let labels = object.metadata.labels.iter().flatten().collect();
        for source in world.catalog.active_sources().filter(|_| world.has_all(Resource::MergeTargets)) {
            let has_key =
                || object.data.keys().any(|key| cmmc_shared::api::name::matches(&source.spec.source.data, key));
            // A key that the MergeTarget lacks is already the fragment's problem.
            let is_planned = source.merge_target().is_ok_and(|name| plans.contains_key(&name));
            if !is_planned && world.catalog.selects(source, &id, &labels) == Some(true) && has_key() {
                answer.problems.extend(Finding::of_merge_source(&world.catalog, source));
            }
        }
        manifests.inspect(|all| answer.problems.iter_mut().for_each(|finding| all.locate(finding)));
        answer
    }

    pub fn id(&self) -> ObjectRef {
        ObjectRef { kind: self.kind, name: Name::new(&self.namespace, &self.name) }
    }

    pub fn add(&mut self, merge_target: &Name, verdict: &plan::Verdict, object: &Object, target: Option<String>) {
        self.places.push(Place {
            source_key: verdict.source_key.clone(),
            merge_source: Some(&verdict.merge_source).filter(|name| !name.name.is_empty()).map(Name::to_string),
            merge_target: merge_target.to_string(),
            target,
            key: verdict.key.clone(),
            state: verdict.state,
            reason: verdict.problem.as_ref().map(|problem| problem.reason),
        });
        self.problems.extend(Finding::of_fragment(verdict, Some(object)));
        self.notes.extend(verdict.remark.iter().map(|remark| format!("key {}, {remark}", verdict.source_key)));
        let warn = |it: &Diagnostic| format!("key {}: {}: {it}", verdict.source_key, it.reason);
        self.warnings.extend(verdict.warnings.iter().map(warn));
    }

    /// Sets the verdict from all that was added. `is_open` says that something unread may select the object.
    pub fn conclude(&mut self, world: &World, object: &Object, is_open: bool) {
        let has = |states: &[State]| self.places.iter().any(|place| states.contains(&place.state));
        let is_named =
            world.catalog.merge_targets.values().find(|each| each.local_target().is_some_and(|id| id == object.id()));
        let writer = is_named.map(|each| each.name().to_string());
        let writer = writer.or(object.annotation(annotation::MANAGED_BY).map(str::to_owned));
        let unwatched = world.unwatched.iter().filter(|it| it.objects.contains(&object.id()));
        // An object that is not watched is the whole cause, whatever else selects it.
        let (own, others): (Vec<_>, Vec<_>) = unwatched.partition(|it| it.kind == self.kind.to_string());
        let unwatched = if own.is_empty() { others } else { own[..1].to_vec() };
        let is_cut_off = !unwatched.is_empty() && self.places.is_empty();
        if !is_cut_off {
            self.notes.extend(unwatched.iter().map(|it| it.message()));
        }
        let is_readable = |merge_target: &str| {
            world.has_all(Resource::MergeTargets)
                || Name::parse(merge_target, "").is_ok_and(|name| world.catalog.merge_targets.contains_key(&name))
        };
        let (verdict, message) = if is_cut_off {
            self.problems = unwatched.into_iter().map(Unwatched::finding).collect();
            self.near_misses.clear();
            (Verdict::Unwatched, "It is selected, and is not merged.".into())
        } else if has(&[State::Rejected, State::Stale]) {
            (Verdict::Rejected, String::new())
        } else if !self.problems.is_empty() {
            (Verdict::Unrouted, "It is selected, by a MergeSource that leads nowhere.".into())
        } else if has(&[State::Pinned]) {
            (Verdict::Pinned, String::new())
        } else if has(&[State::Held]) {
            (Verdict::Held, "It waits, because its key is held.".into())
        } else if let Some(place) = self.places.iter().find(|place| place.state == State::Pending) {
            let teller = if is_readable(&place.merge_target) {
                format!("`kubectl cmmc status {}` says", place.merge_target)
            } else {
                "the MergeTarget's owner can see".into()
            };
            (Verdict::Pending, format!("It is accepted, and not written yet; {teller} what the write waits for."))
        } else if has(&[State::Merged, State::Shadowed]) {
            (Verdict::Merged, String::new())
        } else if let Some(writer) = writer {
            self.near_misses.clear();
            let origin = if is_readable(&writer) {
                format!("; `kubectl cmmc blame {writer}` shows from where")
            } else {
                format!(", for MergeTarget {writer}")
            };
            (Verdict::Target, format!("cmmc writes it{origin}."))
        } else if is_open {
            (Verdict::Unknown, "What selects it cannot be read.".into())
        } else if has(&[State::NoKey]) {
            (Verdict::NoKey, "It is selected, and lacks the key that is taken.".into())
        } else if self.near_misses.is_empty() {
            let message = "No MergeSource selects it, or comes near. `kubectl get mergesources -A -o yaml` shows their selectors.";
            (Verdict::Unselected, message.into())
        } else {
            (Verdict::Unselected, "No MergeSource selects it.".into())
        };
        (self.verdict, self.message) = (verdict, message);
        if self.is_recalled {
            let caveat = "A newer edit may not be judged yet; `kubectl cmmc explain -f FILE` judges a manifest now.";
            self.message = format!("{} {caveat}", self.message).trim_start().into();
        }
    }

    pub fn write(&self, page: &mut Page) {
        page.gap();
        let subject = Tone::Strong.paint(format_args!("{}/{}", self.namespace, self.name));
        let when = if self.is_recalled { ", as last seen" } else { "" };
        let verdict = self.verdict.tone().mark(format_args!("{:?}{when}", self.verdict));
        page.hanging(&Text::default(), &verdict.then(format!(": {} ", self.kind)).then(subject));
        if !self.message.is_empty() {
            page.hanging(&"  ".into(), &Text::from(&self.message));
        }
        if !self.places.is_empty() {
            let knows_targets = self.places.iter().any(|place| place.target.is_some());
            let is_renamed = self.places.iter().any(|place| place.key != place.source_key);
            Table::of(&self.places)
                .column("KEY", |place| &place.source_key)
                .column("STATE", |place| place.state)
                .column("MERGETARGET", |place| &place.merge_target)
                .column_if(knows_targets, "TARGET", |place| place.target.as_ref())
                .column_if(is_renamed, "AS KEY", |place| &place.key)
                .write_section(page);
        }
        for finding in self.problems.iter().chain(&self.near_misses) {
            page.gap();
            finding.write(page);
        }
        let warnings = self.warnings.iter().map(|warning| ("warning: ", warning));
        for (label, text) in warnings.chain(self.notes.iter().map(|note| ("note: ", note))) {
            page.hanging(&Text::from("  ").then(Tone::Warn.paint(label)), &text.into());
        }
    }
}

/// Why a fragment that is not rejected is not in the target.
fn delay(merge_target: &Name, plan: &Plan, verdict: &plan::Verdict) -> Option<String> {
    if !matches!(verdict.state, State::Held | State::Pending) {
        return None;
    }
    let own = || plan.problems.iter().find(|(key, _)| *key == verdict.key).map(|(_, problem)| problem.to_string());
    let other = || {
        let rejected = plan.verdicts.iter().find(|other| other.key == verdict.key && other.problem.is_some())?;
        (verdict.state == State::Held).then(|| format!("{} is rejected, which holds the key", rejected.object.name))
    };
    let cause = plan.block.as_ref().map(Block::to_string).or_else(own).or_else(other)?;
    Some(format!("{merge_target}, key {}: {cause}", verdict.key))
}
