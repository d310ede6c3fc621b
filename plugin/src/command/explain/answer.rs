//! What `explain` says about one object: the verdict, the keys that it feeds, and what to fix.

use cmmc_shared::{
    api::{Diagnostic, Kind, Name, Object, ObjectRef, Reason, State, annotation, name},
    plan::{self, Plan},
};
use serde::Serialize;

use super::{Plans, near_miss};
use crate::{
    connect::Resource,
    load::{Inputs, Unwatched, manifests::Manifests},
    output::{Finding, Page, Table, Text, Tone, finding},
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    kind: Kind,
    namespace: String,
    name: String,
    pub verdict: ObjectVerdict,
    pub message: String,
    #[serde(rename = "places")]
    pub destinations: Vec<Destination>,
    pub problems: Vec<Finding>,
    pub near_misses: Vec<Finding>,
    pub notes: Vec<String>,
    warnings: Vec<String>,
    /// Whether the controller may yet have to look at the object as it is now.
    #[serde(skip)]
    pub awaits_the_controller: bool,
    /// Whether it is a manifest that nothing selects, or comes near to.
    #[serde(skip)]
    pub is_unrelated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum ObjectVerdict {
    Merged,
    /// It is a manifest, and would be merged.
    Accepted,
    Pending,
    Held,
    Pinned,
    Rejected,
    /// It is selected, by a MergeSource that leads to no MergeTarget.
    Unrouted,
    /// It, its MergeSource or its MergeTarget is in a namespace that the controller does not watch.
    Unwatched,
    NoKey,
    Unselected,
    /// It is a manifest beside some fragments, and is plainly none itself.
    Skipped,
    /// A MergeSource selects it, and no more is known.
    Selected,
    /// It is written by cmmc, and is no source.
    Target,
    #[default]
    Unknown,
}

/// Where one fragment of the object goes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    pub source_key: String,
    pub merge_source: Option<String>,
    pub merge_target: String,
    pub target: Option<String>,
    pub key: String,
    pub state: State,
    pub reason: Option<Reason>,
}

impl ObjectVerdict {
    pub fn fails(self) -> bool {
        matches!(self, Self::Rejected | Self::Unrouted | Self::Unwatched | Self::NoKey | Self::Unselected)
    }

    fn tone(self) -> Tone {
        match self {
            Self::Merged | Self::Accepted | Self::Target => Tone::Good,
            Self::Skipped => Tone::Plain,
            _ if self.fails() => Tone::Bad,
            _ => Tone::Warn,
        }
    }
}

impl Answer {
    pub fn unknown(id: &ObjectRef, message: String) -> Self {
        Self {
            kind: id.kind,
            namespace: id.name.namespace.to_string(),
            name: id.name.name.to_string(),
            verdict: ObjectVerdict::Unknown,
            message,
            ..Self::default()
        }
    }

    /// Whether waiting would change nothing: the object's present content is merged, or cannot be.
    pub fn is_final(&self) -> bool {
        let is_decided = self.verdict.fails() || matches!(self.verdict, ObjectVerdict::Merged | ObjectVerdict::Target);
        is_decided && !self.awaits_the_controller
    }

    /// What these plans and the MergeSources say. `manifests` are the files, if it came from some.
    pub fn new(inputs: &Inputs, plans: &Plans, object: &Object, manifests: Option<&Manifests>) -> Self {
        let id = object.id();
        let origin = manifests.and_then(|files| files.origin(&id.kind.to_string(), &id.name.to_string()));
        let near_misses = near_miss::findings(inputs, object, origin);
        let mut answer = Self { near_misses, ..Self::unknown(&id, String::new()) };
        for (name, plan) in plans {
            for verdict in plan.verdicts.iter().filter(|verdict| verdict.object == id) {
                answer.add(name, verdict, object, plan.target.as_ref().map(|target| target.name.to_string()));
                answer.notes.extend(why_not_written(name, plan, verdict).filter(|note| !answer.notes.contains(note)));
            }
        }
        let labels = object.metadata.labels.iter().flatten().collect();
        for source in inputs.catalog.active_sources() {
            // A MergeSource whose MergeTarget was planned has its problems among the fragments' already.
            if inputs.has_all(Resource::MergeTargets)
                && !source.merge_target().is_ok_and(|name| plans.contains_key(&name))
                && inputs.catalog.selects(source, &id, &labels) == Some(true)
                && object.data.keys().any(|key| name::matches(&source.spec.source.data, key))
            {
                answer.problems.extend(Finding::of_merge_source(&inputs.catalog, source));
            }
        }
        if let Some(manifests) = manifests {
            manifests.locate(&mut answer.problems);
        }
        answer
    }

    pub fn id(&self) -> ObjectRef {
        ObjectRef { kind: self.kind, name: Name::new(&self.namespace, &self.name) }
    }

    pub fn add(&mut self, merge_target: &Name, verdict: &plan::Verdict, object: &Object, target: Option<String>) {
        self.destinations.push(Destination {
            source_key: verdict.source_key.clone(),
            merge_source: (!verdict.merge_source.name.is_empty()).then(|| verdict.merge_source.to_string()),
            merge_target: merge_target.to_string(),
            target,
            key: verdict.key.clone(),
            state: verdict.state,
            reason: verdict.problem.as_ref().map(|problem| problem.reason),
        });
        self.problems.extend(Finding::of_fragment(verdict, Some(object)));
        self.notes.extend(verdict.remark.iter().map(|remark| format!("key {}, {remark}", verdict.source_key)));
        let warn = |warning: &Diagnostic| format!("key {}: {}: {warning}", verdict.source_key, warning.reason);
        self.warnings.extend(verdict.warnings.iter().map(warn));
    }

    /// Sets the verdict from all that was added. `may_be_selected` says that something unread may select the object.
    pub fn conclude(&mut self, inputs: &Inputs, object: &Object, may_be_selected: bool) {
        let mut unwatched: Vec<_> =
            inputs.unwatched.iter().filter(|cause| cause.objects.contains(&object.id())).collect();
        // An object that is not watched is the whole cause, whatever else selects it.
        if let Some(&itself) = unwatched.iter().find(|cause| cause.is_object()) {
            unwatched = vec![itself];
        }
        let (verdict, message) = if !unwatched.is_empty() && self.destinations.is_empty() {
            self.problems = unwatched.into_iter().map(Unwatched::finding).collect();
            (ObjectVerdict::Unwatched, "It is selected, and is not merged.".into())
        } else {
            self.notes.extend(unwatched.into_iter().map(Unwatched::message));
            self.judge(inputs, object, may_be_selected)
        };
        if matches!(verdict, ObjectVerdict::Unwatched | ObjectVerdict::Target) {
            self.near_misses.clear();
        }
        self.verdict = verdict;
        self.message = message;
    }

    fn judge(&self, inputs: &Inputs, object: &Object, may_be_selected: bool) -> (ObjectVerdict, String) {
        let find = |state| self.destinations.iter().find(|destination| destination.state == state);
        let has = |state| find(state).is_some();
        let is_readable = |merge_target: &str| match Name::parse(merge_target, "") {
            Ok(name) => !inputs.may_be_hidden(&name),
            Err(_) => inputs.has_all(Resource::MergeTargets),
        };
        if has(State::Rejected) || has(State::Stale) {
            (ObjectVerdict::Rejected, String::new())
        } else if !self.problems.is_empty() {
            (ObjectVerdict::Unrouted, "It is selected, but the MergeSource's MergeTarget or key does not exist.".into())
        } else if has(State::Pinned) {
            (ObjectVerdict::Pinned, String::new())
        } else if has(State::Held) {
            (ObjectVerdict::Held, "It waits, because its key is held.".into())
        } else if let Some(Destination { merge_target, .. }) = find(State::Pending) {
            let who = if is_readable(merge_target) {
                format!("`kubectl cmmc status {merge_target}` says")
            } else {
                "the MergeTarget's owner can see".into()
            };
            (ObjectVerdict::Pending, format!("It is not written yet; {who} what it waits for."))
        } else if has(State::Merged) || has(State::Shadowed) {
            (ObjectVerdict::Merged, String::new())
        } else if let Some(writer) = writer_of(inputs, object) {
            if is_readable(&writer) {
                (ObjectVerdict::Target, format!("cmmc writes it; `kubectl cmmc blame {writer}` shows from where."))
            } else {
                (ObjectVerdict::Target, format!("cmmc writes it, for MergeTarget {writer}."))
            }
        } else if may_be_selected {
            (ObjectVerdict::Unknown, "You may not read the MergeSources that could select it.".into())
        } else if has(State::NoKey) {
            (ObjectVerdict::NoKey, "It is selected, but lacks the key that the MergeSource reads.".into())
        } else if self.near_misses.is_empty() {
            let message = "No MergeSource selects it, or has a similar selector. `kubectl get mergesources -A -o yaml` \
                 shows their selectors.";
            (ObjectVerdict::Unselected, message.into())
        } else {
            (ObjectVerdict::Unselected, "No MergeSource selects it.".into())
        }
    }

    pub fn write(&self, page: &mut Page) {
        page.gap();
        let subject = Tone::Strong.paint(format_args!("{}/{}", self.namespace, self.name));
        let verdict = self.verdict.tone().mark(format_args!("{:?}", self.verdict));
        page.hanging("", verdict.then(format!(": {} ", self.kind)).then(subject));
        if !self.message.is_empty() {
            page.hanging("  ", &self.message);
        }
        let rows = &self.destinations;
        Table::of(rows)
            .column("KEY", |row| &row.source_key)
            .column("STATE", |row| row.state)
            .column("MERGETARGET", |row| &row.merge_target)
            .column_if(rows.iter().any(|row| row.target.is_some()), "TARGET", |row| row.target.as_ref())
            .column_if(rows.iter().any(|row| row.key != row.source_key), "AS KEY", |row| &row.key)
            .write_indented(page);
        for finding in self.problems.iter().chain(&self.near_misses) {
            page.gap();
            finding.write(page);
        }
        for (label, texts) in [("warning: ", &self.warnings), ("note: ", &self.notes)] {
            for text in texts {
                page.hanging(Text::from("  ").then(Tone::Warn.paint(label)), text);
            }
        }
    }
}

/// Whether something that could not be read may select the object, or take it further.
pub fn may_be_selected(inputs: &Inputs, object: &Object) -> bool {
    let labels = object.metadata.labels.iter().flatten().collect();
    !inputs.has_all(Resource::MergeSources)
        || inputs.catalog.active_sources().any(|source| match inputs.catalog.selects(source, &object.id(), &labels) {
            Some(selects) => selects && source.merge_target().is_ok_and(|name| inputs.may_be_hidden(&name)),
            None => true,
        })
}

/// The MergeTarget whose target the object is.
fn writer_of(inputs: &Inputs, object: &Object) -> Option<String> {
    match inputs.catalog.merge_targets.values().find(|merge_target| merge_target.local_target() == Some(object.id())) {
        Some(merge_target) => Some(merge_target.name().to_string()),
        None => object.annotation(annotation::MANAGED_BY).map(str::to_owned),
    }
}

/// Why a fragment that is not rejected is not in the target.
fn why_not_written(merge_target: &Name, plan: &Plan, verdict: &plan::Verdict) -> Option<String> {
    if !matches!(verdict.state, State::Held | State::Pending) {
        return None;
    }
    let cause = if let Some(block) = &plan.block {
        block.to_string()
    } else if let Some(problem) = finding::problems_of_key(plan, &verdict.key).next() {
        problem.to_string()
    } else if verdict.state == State::Held {
        let rejected = plan.verdicts.iter().find(|other| other.key == verdict.key && other.problem.is_some())?;
        format!("{} is rejected, which holds the key", rejected.object.name)
    } else {
        return None;
    };
    Some(format!("{merge_target}, key {}: {cause}", verdict.key))
}
