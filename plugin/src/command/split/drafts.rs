//! The manifests that `split` drafts, and the proof that they change nothing.

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::{
    api::{API_VERSION, KeySettings, MergeSource, MergeTarget, Name, Object, Reason, annotation, label},
    tools::{
        adopt::{AdoptRequest, adopt},
        split::Pieces,
    },
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    error::{Error, Result},
    load::{
        cluster::{decode_object, metadata},
        manifests::{Manifest, Manifests},
    },
    output::Finding,
};

const LABEL: &str = "config.cmmc.k8s.cash.app/merge-into";

pub struct Draft {
    /// A namespace has no dot, so the resources' files cannot have a fragment's name.
    pub file: String,
    pub manifest: Document,
    pub entries: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    api_version: &'static str,
    pub kind: &'static str,
    pub metadata: Value,
    #[serde(flatten)]
    content: BTreeMap<&'static str, Value>,
}

/// `home` is the namespace of the two resources.
pub fn draft(target: &Name, home: &str, key: &str, settings: &KeySettings, pieces: &Pieces) -> Vec<Draft> {
    let name = &*target.name;
    // A label's value has 63 characters at most, and ends with a letter or digit.
    let labels = json!({LABEL: name[..name.len().min(63)].trim_end_matches(['-', '.'])});
    let teams =
        json!([{"key": label::NAMESPACE, "operator": "In", "values": pieces.fragments.keys().collect::<Vec<_>>()}]);
    let resource = |kind: &'static str, spec: Value| Draft {
        file: format!("cmmc.{}.yaml", kind.to_lowercase()),
        manifest: Document {
            api_version: API_VERSION,
            kind,
            metadata: json!({"namespace": home, "name": name}),
            content: [("spec", spec)].into(),
        },
        entries: None,
    };
    let merge_target = json!({
        "target": target.to_string(),
        "suspend": true,
        "allowedSources": {"mergeSourceNamespaces": [], "namespaceSelector": {"matchExpressions": teams}},
        "data": {key: settings},
    });
    let merge_source = json!({"selector": labels, "source": {"data": key}, "target": {"name": name, "data": key}});
    let fragments = pieces.fragments.iter().map(|(namespace, (text, entries))| {
        // With the target's own name, applying it would replace the target.
        let name = if **namespace == *target.namespace { format!("{name}-fragment") } else { name.to_owned() };
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
        let content = [("data", json!({key: text}))].into();
        let manifest = Document { api_version: "v1", kind: "ConfigMap", metadata, content };
        Draft { file: format!("{namespace}.yaml"), manifest, entries: Some(*entries) }
    });
    [resource("MergeTarget", merge_target), resource("MergeSource", merge_source)]
        .into_iter()
        .chain(fragments)
        .collect()
}

/// Fails unless the drafts, merged into the target, leave its data as it is, and can be adopted.
pub fn prove(drafts: &[Draft], target: &Object) -> Result<()> {
    let mut live = target.clone();
    live.metadata.annotations.iter_mut().for_each(|all| all.retain(|name, _| !name.starts_with(annotation::PREFIX)));
    let mut manifests = Manifests::default();
    manifests.items.push(Manifest::Object(live.into()));
    for Draft { manifest, .. } in drafts {
        let body = json!(manifest);
        manifests.items.push(match manifest.kind {
            "MergeTarget" => Manifest::MergeTarget(Arc::new(MergeTarget::decode(metadata(&body), &body))),
            "MergeSource" => Manifest::MergeSource(Arc::new(MergeSource::decode(metadata(&body), &body))),
            _ => Manifest::Object(decode_object(target.kind, body)?.into()),
        });
    }
    let world = manifests.world();
    for merge_target in manifests.merge_targets() {
        let plan = world.plan(merge_target);
        if let Some(Finding { source, reason, message, .. }) = world.findings(&merge_target.name(), &plan).first() {
            let message = format!("the draft for {source} would be rejected: {reason}: {message}");
            return Err(Error::new(message, "correct the value or --identity, or leave that entry with the base"));
        }
        if plan.next.is_none_or(|next| next.data != target.data) {
            return Err(Error::new("merging the drafts would change the value", "try another --strategy"));
        }
        let adoption = adopt(&world.snapshot(merge_target), &AdoptRequest { all: true, ..AdoptRequest::default() });
        let shares = adoption.map(|it| it.shares).unwrap_or_default();
        let idle = plan.warnings.iter().find(|(_, it)| it.reason == Reason::NoEffect).map(|(_, it)| it.to_string());
        if let Some(cause) = idle.or_else(|| shares.into_iter().find_map(|share| share.obstacle)) {
            let hint = "correct the value or --identity, or leave that entry with the base";
            return Err(Error::new(format!("the drafts could not be adopted: {cause}"), hint));
        }
    }
    Ok(())
}
