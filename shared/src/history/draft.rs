//! The changes of one burst, on their way to being one revision.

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

/// Each pair is what there was before, and what there is now.
#[derive(Clone)]
pub struct Draft {
    target: ObjectRef,
    time: Time,
    is_first: bool,
    digests: [String; 2],
    /// With the field manager of each.
    sources: IndexMap<(String, u64), (SourceChange, String)>,
    texts: IndexMap<(Subject, String), ([String; 2], String)>,
    /// Other writers' edits that were undone. Each stays apart, since a later one does not have an earlier one's lines.
    undone_edits: Vec<Change>,
    settings_digests: [String; 2],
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
    /// One with no change yet, for a target as it is planned from. `settings` is their digest.
    pub fn new(plan: &Plan, target: &Object, settings: &str, time: Time) -> Self {
        let digest = seal(plan.digests[0], target);
        Self {
            target: target.id(),
            time,
            is_first: false,
            digests: [digest.clone(), digest],
            sources: IndexMap::new(),
            texts: IndexMap::new(),
            undone_edits: Vec::new(),
            settings_digests: [settings.into(), settings.into()],
        }
    }

    /// Takes in a write from `live` to `stored`.
    pub fn wrote(&mut self, plan: &Plan, live: Option<&Object>, stored: &Object) {
        self.is_first = plan.digests[0] == 0 && live.is_none_or(|live| live.annotation(annotation::LEDGER).is_none());
        self.digests[1] = seal(plan.digests[1], stored);
        let Some(live) = live.filter(|live| live.kind == Kind::ConfigMap) else { return };
        let manager = last_manager(&live.metadata).unwrap_or_default();
        for (key, _) in plan.keys.iter().filter(|(_, report)| report.undoes) {
            let text =
                |object: &Object| String::from_utf8_lossy(object.data.get(key).map_or(&[], Value::bytes)).into_owned();
            self.undone_edits.push(of_text(Subject::UndoneEdit, key, &[text(live), text(stored)], manager));
        }
    }

    pub fn changed_source(&mut self, change: SourceChange, manager: String) {
        self.sources.insert((change.key.clone(), change.object), (change, manager));
    }

    pub fn changed_base(&mut self, key: &str, texts: [&str; 2], manager: &str) {
        self.texts.insert((Subject::Base, key.into()), (texts.map(str::to_owned), manager.into()));
    }

    pub fn changed_settings(&mut self, specs: [&MergeTargetSpec; 2]) {
        self.settings_digests = specs.map(settings_digest);
        self.texts.insert((Subject::Settings, String::new()), (specs.map(settings_text), String::new()));
    }

    /// Adds a later draft, or gives it back if it must be a revision of its own.
    pub fn absorb(&mut self, later: Self) -> Option<Self> {
        // What a pin did must stay apart from what its source did, or an undo could not tell them.
        let differs = |(id, (change, _)): (_, &(SourceChange, String))| {
            self.sources.get(id).is_some_and(|(own, _)| own.is_pinned != change.is_pinned)
        };
        if (&self.target, &self.digests[1]) != (&later.target, &later.digests[0]) || later.sources.iter().any(differs) {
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
            self.texts.get_mut(&id).into_iter().for_each(|(own, _)| texts[0] = std::mem::take(&mut own[0]));
            self.texts.insert(id, (texts, manager));
        }
        self.undone_edits.extend(later.undone_edits);
        self.undone_edits.dedup();
        let ([_, digest], [_, settings]) = (later.digests, later.settings_digests);
        (self.time, self.digests[1], self.settings_digests[1]) = (later.time, digest, settings);
        self.is_first |= later.is_first;
        None
    }

    /// The revision that follows `last`. None if in the end nothing has changed.
    pub fn revision(&self, of: &MergeTarget, last: Option<&MergeRevisionSpec>) -> Option<MergeRevision> {
        let sources = self.sources.values().filter(|(it, _)| it.changes_target() || it.changes_fragment());
        let mut changes: Vec<_> = sources.map(|(change, manager)| self.of_source(change, manager)).collect();
        let texts = self.texts.iter().filter(|(_, (texts, _))| texts[0] != texts[1]);
        changes.extend(texts.map(|((of, key), (texts, manager))| of_text(*of, key, texts, manager)));
        changes.extend(self.undone_edits.iter().cloned());
        changes.first()?;
        // They were changed while no controller ran.
        if last.is_some_and(|last| last.settings_digest != self.settings_digests[0]) {
            changes.push(Change { of: Subject::Settings, ..Change::default() });
        }
        let [digest_before, digest_after] = self.digests.clone();
        let (name, uid, revision) = (of.name(), of.metadata.uid.clone()?, last.map_or(1, |last| last.revision + 1));
        let spec = MergeRevisionSpec {
            merge_target: name.name.to_string(),
            target: self.target.to_string(),
            revision,
            time: Some(self.time.clone()),
            gap: last.map_or(digest_before != hex(0), |last| last.digest_after != digest_before),
            first: self.is_first,
            digest_before,
            digest_after,
            settings_digest: self.settings_digests[1].clone(),
            changes,
        };
        // A MergeTarget that is created again must not meet the old one's names before they are collected.
        let (stem, life) =
            (name.name[..name.name.len().min(200)].trim_end_matches(['.', '-']), Digest::of("uid", &uid).0);
        let metadata = ObjectMeta {
            namespace: Some(name.namespace.to_string()),
            name: Some(format!("{stem}-{}-{revision}", &hex(u64::from_le_bytes(life))[..8])),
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
        // Equal texts tell that the change is indirect, and the target may spell the same entries in its own way.
        let is_indirect = change.before.given == change.after.given;
        let before = if is_indirect { &change.after.text } else { &change.before.text };
        let is_secret = self.target.kind == Kind::Secret;
        let [digest_before, digest_after] = change.digests().map(|it| if is_secret { String::new() } else { hex(it) });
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
fn of_text(of: Subject, key: &str, texts: &[String; 2], manager: &str) -> Change {
    let [before, after] = texts.each_ref().map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let head = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (added, removed) = difference(&before, &after);
    let [before, after] =
        [before, after].map(|all| Some(all[head.saturating_sub(2)..all.len() - tail.saturating_sub(2)].concat()));
    Change {
        of,
        key: key.into(),
        manager: manager.into(),
        added: count(added),
        removed: count(removed),
        before,
        after,
        ..Change::default()
    }
}
