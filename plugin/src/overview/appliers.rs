//! Finds the merged keys that a tool such as Helm writes too, where the webhook does not keep the teams' entries.

use cmmc_shared::api::{ForeignEntries, Kind, MergeTarget, Name, Object, label, managed_fields, printable, shorten};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use serde_json::Value;

use super::Overview;
use crate::{
    connect::{Cluster, Query, Resource},
    error::Result,
    output::value::LAST_APPLIED,
};

const WEBHOOK: &str = "mutate.config.cmmc.k8s.cash.app";

pub const INSTALL_WEBHOOK: &str = "install cmmc with the Helm value webhook.enabled or the Kustomize component webhook, \
                                   or take the key out of the manifest";
const TAKE_KEY_OUT: &str = "take the key out of the manifest";
const KEEP_ENTRIES: &str =
    "give the key a strategy with foreignEntries Keep, such as Yaml or Lines, or take it out of the manifest";
const MEND_WEBHOOK: &str = "see that the API server can reach the webhook; cmmc tries it again each minute";

/// A tool that writes one key of an object from a manifest.
pub struct Applier {
    name: String,
    /// False if its manifest had the key when cmmc took that over, and may have lost it since.
    is_certain: bool,
}

/// A merged key whose entries an applier would remove, or on which it would fail.
pub struct SharedKey {
    pub message: String,
    pub remedy: &'static str,
}

/// The mutating webhooks of cmmc that are installed. None if the user may not list them.
pub struct Webhooks(Option<Vec<Value>>);

impl Applier {
    /// The applier that is known to have this key.
    pub fn of_key(object: &Object, key: &str) -> Option<Self> {
        let mut owners = entries(object).filter(|entry| managed_fields::owns_key(entry, key));
        let is_last_applied = || {
            let manifest: Value = serde_json::from_str(object.annotation(LAST_APPLIED)?).ok()?;
            Some(["data", "stringData"].iter().any(|map| !manifest[map][key].is_null()))
        };
        let name = match owners.find_map(tool_name) {
            Some(name) => name,
            None if is_last_applied() == Some(true) => "kubectl apply".into(),
            None => return None,
        };
        Some(Self { name, is_certain: true })
    }

    /// The same, or else the object's applier if the key has a base. A write by cmmc erases who had the key before.
    fn of_merged_key(object: &Object, key: &str, has_base: bool) -> Option<Self> {
        let known = Self::of_key(object, key);
        if known.is_some() || !has_base || !is_claimed(object, key) {
            return known;
        }
        // An applier that stores its manifest in the annotation has just been asked.
        let has_no_manifest = |entry: &&ManagedFieldsEntry| is_apply(entry) || entry.manager.as_deref() == Some("helm");
        Some(Self { name: entries(object).filter(has_no_manifest).find_map(tool_name)?, is_certain: false })
    }

    /// Whether the object is from a manifest. One that is read from a file shows that only by a tool's labels.
    pub fn has_written(object: &Object) -> bool {
        const MARKS: [&str; 5] = [
            "app.kubernetes.io/managed-by",
            "helm.sh/chart",
            "kustomize.toolkit.fluxcd.io/name",
            "argocd.argoproj.io/tracking-id",
            LAST_APPLIED,
        ];
        let ObjectMeta { labels, annotations, .. } = &object.metadata;
        let mut names = labels.iter().chain(annotations).flat_map(|map| map.keys());
        names.any(|name| MARKS.contains(&name.as_str())) || entries(object).any(|entry| tool_name(entry).is_some())
    }

    /// Such as `Helm also writes the key k`.
    pub fn describe(&self, key: &str) -> String {
        format!("{} {} the key {key}", self.name, if self.is_certain { "also writes" } else { "may also write" })
    }
}

fn entries(object: &Object) -> impl Iterator<Item = &ManagedFieldsEntry> {
    object.metadata.managed_fields.iter().flatten()
}

fn is_apply(entry: &ManagedFieldsEntry) -> bool {
    entry.operation.as_deref() == Some("Apply")
}

fn is_claimed(object: &Object, key: &str) -> bool {
    entries(object).any(|entry| managed_fields::is_ours(entry) && managed_fields::owns_key(entry, key))
}

/// None for a field manager that reads a value before it writes, such as `kubectl edit` or EKS.
fn tool_name(entry: &ManagedFieldsEntry) -> Option<String> {
    Some(match entry.manager.as_deref()? {
        "helm" => "Helm".into(),
        "helm-controller" | "kustomize-controller" => "Flux".into(),
        "argocd-controller" => "Argo CD".into(),
        "kubectl-client-side-apply" => "kubectl apply".into(),
        "kubectl-replace" => "kubectl replace".into(),
        manager if is_apply(entry) => format!("field manager {:?}", printable(&shorten(manager, 128))),
        _ => return None,
    })
}

impl Webhooks {
    pub async fn load(cluster: &Cluster) -> Result<Self> {
        let Some(listed) = cluster.list_if_allowed(Resource::MutatingWebhooks, Query::default()).await? else {
            return Ok(Self(None));
        };
        let all = listed.iter().flat_map(|configuration| items(&configuration["webhooks"]));
        Ok(Self(Some(all.filter(|webhook| webhook["name"] == WEBHOOK).cloned().collect())))
    }

    /// Whether one is sent the updates of such an object. None if that is not known.
    pub fn cover(&self, kind: Kind, name: &Name) -> Option<bool> {
        let has = |list: &Value, wanted: &str| items(list).any(|item| item == wanted);
        let leaves_out = |test: &Value| {
            test["key"] == label::NAMESPACE && (test["operator"] == "In") != has(&test["values"], &name.namespace)
        };
        let covers = |webhook: &Value| {
            items(&webhook["rules"]).any(|rule| has(&rule["resources"], Resource::Objects(kind).plural()))
                && !items(&webhook["namespaceSelector"]["matchExpressions"]).any(leaves_out)
        };
        Some(self.0.as_ref()?.iter().any(covers))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// None if no merged key has an applier.
pub async fn shared_keys(cluster: &Cluster, overview: &Overview) -> Result<Option<Vec<SharedKey>>> {
    let mut applied = Vec::new();
    for merge_target in &overview.chosen {
        let Some(plan) = overview.plans.get(&merge_target.name()).filter(|plan| !plan.releasing) else { continue };
        let Some(target) = plan.target.as_ref().and_then(|id| overview.inputs.target(merge_target, id)) else {
            continue;
        };
        for (key, report) in &plan.keys {
            let has_base = !report.status.is_created();
            if let Some(applier) = Applier::of_merged_key(target, key, has_base) {
                applied.push((merge_target, target, key, applier));
            }
        }
    }
    if applied.is_empty() {
        return Ok(None);
    }

    let webhooks = Webhooks::load(cluster).await?;
    let mut shared = Vec::new();
    for (merge_target, target, key, applier) in applied {
        if let Some((cause, remedy)) = why_unguarded(merge_target, target, key, &applier, &webhooks) {
            let message = format!("MergeTarget {}: {}, and {cause}", merge_target.name(), applier.describe(key));
            shared.push(SharedKey { message, remedy });
        }
    }
    Ok(Some(shared))
}

/// The cause and its remedy. None if the webhook keeps the merged entries.
fn why_unguarded(
    merge_target: &MergeTarget,
    target: &Object,
    key: &str,
    applier: &Applier,
    webhooks: &Webhooks,
) -> Option<(&'static str, &'static str)> {
    let (_, settings) = merge_target.settings(key)?;
    if merge_target.is_remote() {
        return Some(("no webhook keeps the merged entries in another cluster", TAKE_KEY_OUT));
    }
    if settings.foreign_entries() == ForeignEntries::Overwrite {
        return Some(("cmmc undoes each such write", KEEP_ENTRIES));
    }
    match (webhooks.cover(target.kind, &target.id().name), is_claimed(target, key)) {
        (Some(false), _) | (None, true) => {
            Some(("without cmmc's webhook, its next run fails or drops the merged entries", INSTALL_WEBHOOK))
        }
        (Some(true), true) => {
            Some(("the webhook missed cmmc's last write, so a server-side apply fails", MEND_WEBHOOK))
        }
        _ if merge_target.spec.suspend && !["Helm", "Flux", "Argo CD"].contains(&applier.name.as_str()) => {
            Some(("under the suspension its next run drops the merged entries", "resume before it runs"))
        }
        (Some(true) | None, false) => None,
    }
}
