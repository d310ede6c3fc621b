//! The manifests that `split` drafts, and the proof that they change nothing.

use std::collections::BTreeMap;

use cmmc_shared::{
    api::{Kind, Name, Object, Reason, annotation, label},
    tools::{
        adopt::{AdoptRequest, adopt},
        split::{Pieces, TeamShare, label_of},
    },
};
use serde_json::{Value, json};

use crate::{
    connect::Resource,
    error::{Error, Result},
    load::{files, manifests::Manifests},
    output::{
        Finding,
        data::{self, Manifest},
    },
    overview::appliers::Applier,
};

pub const LABEL: &str = "config.cmmc.k8s.cash.app/merge-into";

pub struct Draft {
    pub resource: Resource,
    pub name: Name,
    /// A namespace has no dot, so the two resources' files cannot have a fragment's name.
    pub file: String,
    pub manifest: Manifest<Value>,
    /// How many entries a fragment has.
    pub entries: Option<usize>,
}

impl Draft {
    /// The manifest as YAML. `comments` has, by key, the lines to put above it.
    pub fn text(&self, comments: &BTreeMap<String, Vec<String>>) -> Result<String> {
        let mut text = String::new();
        let mut is_in_data = false;
        for line in data::yaml(&self.manifest)?.split_inclusive('\n') {
            if !line.starts_with([' ', '\n']) {
                is_in_data = line.starts_with("data:");
            }
            let key = line.strip_prefix("  ").and_then(|member| member.split_once(':')).map(|(key, _)| key);
            if is_in_data && let Some(comments) = key.and_then(|key| comments.get(key.trim_matches(['"', '\'']))) {
                text.extend(comments.iter().flat_map(|comment| ["  ", comment, "\n"]));
            }
            text.push_str(line);
        }
        Ok(text)
    }
}

/// `home` is the namespace of the MergeTarget and the MergeSource. All drafts are called `name`.
pub fn draft(object: &Object, home: &str, name: &str, pieces: &Pieces) -> Vec<Draft> {
    let target = object.id().name;
    let labels = json!({LABEL: label_of(&target)});
    let teams =
        json!([{"key": label::NAMESPACE, "operator": "In", "values": pieces.fragments.keys().collect::<Vec<_>>()}]);
    let mut merge_target = json!({
        "target": target.to_string(),
        "suspend": true,
        "allowedSources": {"mergeSourceNamespaces": [], "namespaceSelector": {"matchExpressions": teams}},
        "perNamespace": quota(pieces),
        "data": pieces.settings,
    });
    if Applier::has_written(object) {
        merge_target["createTarget"] = false.into();
    }
    let (from, to) = match pieces.settings.keys().collect::<Vec<_>>()[..] {
        [key] if !key.contains('*') => (key.as_str(), key.as_str()),
        [pattern] => (pattern.as_str(), "{key}"),
        _ => ("*", "{key}"),
    };
    let merge_source = json!({"selector": labels, "source": {"data": from}, "target": {"name": name, "data": to}});
    let mut drafts = Vec::new();
    for (resource, spec) in [(Resource::MergeTargets, merge_target), (Resource::MergeSources, merge_source)] {
        let file = format!("cmmc.{}.yaml", resource.kind().to_lowercase());
        let metadata = json!({"namespace": home, "name": name, "labels": labels});
        let manifest = Manifest::new(resource, metadata, json!({"spec": spec}));
        drafts.push(Draft { resource, name: Name::new(home, name), file, manifest, entries: None });
    }
    for (namespace, TeamShare { data, entries }) in &pieces.fragments {
        // A fragment with the target's own name would replace the target when it is applied.
        let name = if Name::new(namespace, name) == target { format!("{name}-fragment") } else { name.to_owned() };
        let resource = Resource::Objects(Kind::ConfigMap);
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
        let manifest = Manifest::new(resource, metadata, json!({"data": data}));
        let file = format!("{namespace}.yaml");
        drafts.push(Draft { resource, name: Name::new(namespace, &name), file, manifest, entries: Some(*entries) });
    }
    drafts
}

/// Room for the largest team to double, and for a small one to grow to 16 KiB and 32 entries.
fn quota(pieces: &Pieces) -> Value {
    let bytes = pieces.fragments.values().map(|share| share.data.values().map(String::len).sum::<usize>());
    let entries = pieces.fragments.values().map(|share| share.entries);
    let room =
        |largest: Option<usize>, least: usize| (2 * largest.unwrap_or_default()).next_multiple_of(least).max(least);
    json!({"maxBytes": room(bytes.max(), 16 << 10), "maxEntries": room(entries.max(), 32)})
}

/// Fails unless the drafts' texts, merged into the target, leave its data as it is, and can be adopted.
pub fn prove(drafts: &[Draft], texts: &[String], target: &Object) -> Result<()> {
    let mut live = target.clone();
    if let Some(annotations) = &mut live.metadata.annotations {
        annotations.retain(|name, _| !name.starts_with(annotation::PREFIX));
    }
    let mut manifests = Manifests::default();
    manifests.objects.push(live);
    for (draft, text) in drafts.iter().zip(texts) {
        files::add_file(&mut manifests, &draft.file, text, &draft.name.namespace)?;
    }
    let inputs = manifests.inputs();
    let hint = "correct the value or --identity, or leave that entry with the base";
    for merge_target in &manifests.merge_targets {
        let plan = inputs.plan(merge_target);
        if let Some(Finding { source, reason, message, .. }) = inputs.findings(&merge_target.name(), &plan).first() {
            let message = format!("the draft for {source} would be rejected: {reason}: {message}");
            return Err(Error::new(message, hint));
        }
        if plan.next.as_ref().is_none_or(|next| next.data != target.data) {
            return Err(Error::new("merging the drafts would change the value", "try another --strategy"));
        }
        let adoption = adopt(&inputs.snapshot(merge_target), &AdoptRequest { all: true, ..AdoptRequest::default() });
        let shares = adoption.map(|adoption| adoption.shares).unwrap_or_default();
        let obstacle = shares.into_iter().find_map(|share| share.obstacle);
        let no_effect = plan.warnings.iter().find(|warning| warning.reason == Reason::NoEffect);
        if let Some(cause) = no_effect.map(ToString::to_string).or(obstacle) {
            return Err(Error::new(format!("the drafts could not be adopted: {cause}"), hint));
        }
    }
    Ok(())
}
