//! Collects changes that come close together, and makes one revision of them.

use indexmap::IndexMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};

use super::{hex, seal};
use crate::{
    api::{
        API_VERSION, Change, Kind, MergeRevision, MergeRevisionSpec, MergeTarget, MergeTargetSpec, Object, ObjectRef,
        Subject, Value, annotation, count, difference, label, last_manager,
    },
    format::Digest,
    plan::{Plan, SourceChange},
};

#[derive(Clone)]
pub struct Draft {
    target: ObjectRef,
    time: Time,
    /// Whether it has the target's first merge.
    is_first: bool,
    digests: BeforeAfter,
    settings_digests: BeforeAfter,
    /// By key and object, each with the field manager that made the change.
    sources: IndexMap<(String, u64), (SourceChange, String)>,
    /// The bases and the settings, also with the field manager.
    texts: IndexMap<(Subject, String), (BeforeAfter, String)>,
    /// Other writers' edits that were undone. They are not combined, since a later one lacks an earlier one's lines.
    undone_edits: Vec<Change>,
    /// What `adopt` has handed over. A draft that has any has nothing else.
    adoptions: Vec<Change>,
}

#[derive(Clone)]
struct BeforeAfter {
    before: String,
    after: String,
}

impl BeforeAfter {
    fn new(before: impl Into<String>, after: impl Into<String>) -> Self {
        Self { before: before.into(), after: after.into() }
    }
}

/// The settings that a revision follows. A pin shows in the changes that it makes.
fn settings_text(spec: &MergeTargetSpec) -> String {
    let spec = MergeTargetSpec { suspend: false, history_limit: None, pins: Vec::new(), ..spec.clone() };
    serde_json::to_string_pretty(&spec).unwrap_or_default() + "\n"
}

pub fn settings_digest(spec: &MergeTargetSpec) -> String {
    hex(u64::from_le_bytes(Digest::of("settings", settings_text(spec)).0))
}

impl Draft {
    /// A draft with no change yet, for the target that `plan` starts from. `settings` is their digest.
    pub fn new(plan: &Plan, target: &Object, settings: &str, time: Time) -> Self {
        let digest = seal(plan.digest_before, target);
        Self {
            target: target.id(),
            time,
            is_first: false,
            digests: BeforeAfter::new(&digest, &digest),
            sources: IndexMap::new(),
            texts: IndexMap::new(),
            undone_edits: Vec::new(),
            adoptions: Vec::new(),
            settings_digests: BeforeAfter::new(settings, settings),
        }
    }

    /// Adds a write that changed the target from `live` to `stored`.
    pub fn wrote(&mut self, plan: &Plan, live: Option<&Object>, stored: &Object) {
        self.is_first =
            plan.digest_before == 0 && live.is_none_or(|live| live.annotation(annotation::LEDGER).is_none());
        self.digests.after = seal(plan.digest_after, stored);
        let Some(live) = live.filter(|live| live.kind == Kind::ConfigMap) else { return };
        let manager = last_manager(&live.metadata).unwrap_or_default();
        for (key, _) in plan.keys.iter().filter(|(_, report)| report.undoes) {
            let text =
                |object: &Object| String::from_utf8_lossy(object.data.get(key).map_or(&[], Value::bytes)).into_owned();
            self.undone_edits.push(of_text(
                Subject::UndoneEdit,
                key,
                &BeforeAfter::new(text(live), text(stored)),
                manager,
            ));
        }
    }

    /// Makes this the draft of an adoption. `before` is the plan's digest from before it, if a controller ran then.
    pub fn adopted(&mut self, adoptions: Vec<Change>, before: Option<u64>, target: &Object) {
        self.adoptions = adoptions;
        self.digests.before = seal(before.unwrap_or_default(), target);
    }

    pub fn changed_source(&mut self, change: SourceChange, manager: String) {
        self.sources.insert((change.key.clone(), change.object), (change, manager));
    }

    pub fn changed_base(&mut self, key: &str, [before, after]: [&str; 2], manager: &str) {
        self.texts.insert((Subject::Base, key.into()), (BeforeAfter::new(before, after), manager.into()));
    }

    pub fn changed_settings(&mut self, [before, after]: [&MergeTargetSpec; 2]) {
        self.settings_digests = BeforeAfter::new(settings_digest(before), settings_digest(after));
        let texts = BeforeAfter::new(settings_text(before), settings_text(after));
        self.texts.insert((Subject::Settings, String::new()), (texts, String::new()));
    }

    /// Adds a later draft, or gives it back if it must be a revision of its own.
    pub fn absorb(&mut self, later: Self) -> Option<Self> {
        // What a pin did must stay apart from what its source did, or an undo could not tell which is which.
        let differs = |(id, (change, _)): (_, &(SourceChange, String))| {
            self.sources.get(id).is_some_and(|(own, _)| own.is_pinned != change.is_pinned)
        };
        if self.target != later.target
            || self.digests.after != later.digests.before
            || later.sources.iter().any(differs)
            || !(self.adoptions.is_empty() && later.adoptions.is_empty())
        {
            return Some(later);
        }
        for (id, (mut change, manager)) in later.sources {
            if let Some((own, _)) = self.sources.get_mut(&id) {
                change.before = std::mem::take(&mut own.before);
                change.source = change.source.or(own.source.take());
            }
            self.sources.insert(id, (change, manager));
        }
        for (id, (mut texts, manager)) in later.texts {
            if let Some((own, _)) = self.texts.get_mut(&id) {
                texts.before = std::mem::take(&mut own.before);
            }
            self.texts.insert(id, (texts, manager));
        }
        self.undone_edits.extend(later.undone_edits);
        self.undone_edits.dedup();
        self.time = later.time;
        self.digests.after = later.digests.after;
        self.settings_digests.after = later.settings_digests.after;
        self.is_first |= later.is_first;
        None
    }

    /// The revision that follows `last`. None if in the end nothing has changed.
    pub fn revision(&self, of: &MergeTarget, last: Option<&MergeRevisionSpec>) -> Option<MergeRevision> {
        let sources = self.sources.values().filter(|(change, _)| change.changes_target() || change.changes_fragment());
        let mut changes: Vec<_> = sources.map(|(change, manager)| self.of_source(change, manager)).collect();
        let texts = self.texts.iter().filter(|(_, (texts, _))| texts.before != texts.after);
        changes.extend(texts.map(|((of, key), (texts, manager))| of_text(*of, key, texts, manager)));
        changes.extend(self.undone_edits.iter().cloned());
        // A controller that has just started does not know whether another has recorded an adoption.
        if last.is_none_or(|last| last.digest_after != self.digests.after) {
            changes.extend(self.adoptions.iter().cloned());
        }
        if changes.is_empty() {
            return None;
        }
        // The settings were changed while no controller ran.
        if last.is_some_and(|last| last.settings_digest != self.settings_digests.before) {
            changes.push(Change { of: Subject::Settings, ..Change::default() });
        }
        let BeforeAfter { before: digest_before, after: digest_after } = self.digests.clone();
        let name = of.name();
        let uid = of.metadata.uid.clone()?;
        let revision = last.map_or(1, |last| last.revision + 1);
        let spec = MergeRevisionSpec {
            merge_target: name.name.to_string(),
            target: self.target.to_string(),
            revision,
            time: Some(self.time.clone()),
            gap: last.map_or(digest_before != hex(0), |last| last.digest_after != digest_before),
            first: self.is_first,
            digest_before,
            digest_after,
            settings_digest: self.settings_digests.after.clone(),
            changes,
        };
        // A MergeTarget that is created again needs new names, since the old one's revisions may still exist.
        let stem = name.name[..name.name.len().min(200)].trim_end_matches(['.', '-']);
        let uid_digest = hex(u64::from_le_bytes(Digest::of("uid", &uid).0));
        let metadata = ObjectMeta {
            namespace: Some(name.namespace.to_string()),
            name: Some(format!("{stem}-{}-{revision}", &uid_digest[..8])),
            labels: Some([(label::REVISION_OF.into(), uid.clone())].into()),
            owner_references: Some(vec![OwnerReference {
                api_version: API_VERSION.into(),
                kind: "MergeTarget".into(),
                name: name.name.to_string(),
                uid,
                controller: Some(true),
                block_owner_deletion: None,
            }]),
            ..ObjectMeta::default()
        };
        Some(MergeRevision { metadata, spec })
    }

    fn of_source(&self, change: &SourceChange, manager: &str) -> Change {
        let (added, removed) = change.counts();
        // A reader knows an indirect change by its equal texts, so the target's own spelling must not be used.
        let is_indirect = change.before.given == change.after.given;
        let before = if is_indirect { &change.after.text } else { &change.before.text };
        let is_secret = self.target.kind == Kind::Secret;
        let [digest_before, digest_after] =
            change.digests().map(|digest| if is_secret { String::new() } else { hex(digest) });
        let merge_source = change.source.iter().map(|(_, name)| name).find(|name| !name.name.is_empty());
        Change {
            of: Subject::Source,
            key: change.key.clone(),
            source: change.source.as_ref().map(|(id, _)| id.name.to_string()).unwrap_or_default(),
            source_digest: if change.source.is_none() { hex(change.object) } else { String::new() },
            merge_source: merge_source.map(ToString::to_string).unwrap_or_default(),
            manager: if is_indirect { String::new() } else { manager.into() },
            pinned: change.is_pinned,
            added: count(added),
            removed: count(removed),
            before: before.clone(),
            after: change.after.text.clone(),
            digest_before,
            digest_after,
        }
    }
}

/// Keeps the lines from the first that differs to the last, with two around them.
fn of_text(of: Subject, key: &str, texts: &BeforeAfter, manager: &str) -> Change {
    let before: Vec<_> = texts.before.split_inclusive('\n').collect();
    let after: Vec<_> = texts.after.split_inclusive('\n').collect();
    let head = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (added, removed) = difference(&before, &after);
    let excerpt = |lines: &[&str]| lines[head.saturating_sub(2)..lines.len() - tail.saturating_sub(2)].concat();
    Change {
        of,
        key: key.into(),
        manager: manager.into(),
        added: count(added),
        removed: count(removed),
        before: Some(excerpt(&before)),
        after: Some(excerpt(&after)),
        ..Change::default()
    }
}
