//! Reads single resources and lists from a cluster, and decodes them. Every command that names a MergeTarget starts
//! here.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{Kind, ListItem, MergeTarget, Name, Object, ObjectRef, condition, label, name::distance, validator_reason},
    history::History,
    select::Snapshot,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use serde::{Deserialize, de::value::MapDeserializer};
use serde_json::Value;

use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::{Error, Result, install_hint},
};

pub const NO_HISTORY_CRD: &str = "there is no history, because the CRD of MergeRevision is not installed";

/// The arguments that say which MergeTargets a command is about.
#[derive(clap::Args)]
pub struct Selection {
    /// A MergeTarget, as name or namespace/name
    #[arg(conflicts_with_all = ["all_namespaces", "selector"])]
    pub name: Option<String>,
    /// Include the MergeTargets of all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Include only the MergeTargets with these labels, such as team=platform
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
}

impl Selection {
    /// None for all namespaces.
    pub fn namespace<'a>(&self, cluster: &'a Cluster) -> Option<&'a str> {
        (!self.all_namespaces).then_some(&cluster.namespace)
    }

    pub async fn merge_targets(&self, cluster: &Cluster) -> Result<Vec<Arc<MergeTarget>>> {
        if let Some(name) = &self.name {
            return Ok(vec![named_merge_target(cluster, name).await?]);
        }
        let query = Query { namespace: self.namespace(cluster), labels: self.selector.as_deref(), ..Query::default() };
        Ok(cluster.list(Resource::MergeTargets, query).await?.iter().map(decode_merge_target).collect())
    }
}

/// Reads the MergeTarget that the command line names.
pub async fn named_merge_target(cluster: &Cluster, typed: &str) -> Result<Arc<MergeTarget>> {
    merge_target(cluster, &cluster.name(typed)?).await
}

/// Fails if there is none of that name, and suggests a near one.
pub async fn merge_target(cluster: &Cluster, name: &Name) -> Result<Arc<MergeTarget>> {
    if let Some(found) = cluster.get(Resource::MergeTargets, name).await? {
        return Ok(decode_merge_target(&found));
    }
    // If it is the CRD that is missing, this list fails and says so.
    let query = Query { metadata_only: true, ..Query::default() };
    let others = list_visible(cluster, Resource::MergeTargets, query, &[&*name.namespace].into()).await?;
    let others = others.items.iter().map(|item| Name::of(&metadata(item)));
    let nearest = others.min_by_key(|other| (distance(&other.name, &name.name), other.namespace != name.namespace));
    let error =
        Error::new(format!("MergeTarget {name} does not exist"), "`kubectl cmmc status -A` lists those that do");
    Err(match nearest {
        Some(other) => error.suggest(&format!("{}/{}", other.namespace, name.name), [other.to_string()]),
        None => error,
    })
}

/// Parses the name of a source as it was typed, and fails unless the snapshot selects that source.
pub fn selected_source(cluster: &Cluster, snapshot: &Snapshot, typed: &str) -> Result<Name> {
    let name = cluster.source_name(typed)?;
    let selected = snapshot.sources().map(|source| &source.id.name);
    if selected.clone().any(|selected| *selected == name) {
        return Ok(name);
    }
    let merge_target = snapshot.merge_target.name();
    let hint = format!("`kubectl cmmc sources {merge_target}` lists those that do");
    Err(Error::new(format!("{name} does not feed {merge_target}"), hint).suggest(typed, selected.map(Name::to_string)))
}

/// None if it does not exist.
pub async fn object(cluster: &Cluster, id: &ObjectRef) -> Result<Option<Object>, Failure> {
    let found = cluster.get(Resource::Objects(id.kind), &id.name).await?;
    found.map(|item| decode_object(id.kind, item)).transpose().map_err(Failure::Other)
}

/// The metadata of a namespace's objects. Empty if the user may not list them.
pub async fn heads_in(cluster: &Cluster, kind: Kind, namespace: &str) -> Result<Vec<ObjectMeta>> {
    let query = Query { namespace: Some(namespace), metadata_only: true, ..Query::default() };
    Ok(cluster.list_if_allowed(Resource::Objects(kind), query).await?.iter().flatten().map(metadata).collect())
}

pub async fn history(cluster: &Cluster, merge_target: &MergeTarget) -> Result<History> {
    let meta = &merge_target.metadata;
    let labels = format!("{}={}", label::REVISION_OF, meta.uid.as_deref().unwrap_or_default());
    let query = Query { namespace: meta.namespace.as_deref(), labels: Some(&labels), ..Query::default() };
    let items = match cluster.list(Resource::MergeRevisions, query).await {
        Err(Failure::NotFound) => return Err(Error::new(NO_HISTORY_CRD, install_hint("CRDs and roles"))),
        listed => listed?,
    };
    let revisions = items.into_iter().filter_map(|mut item| serde_json::from_value(item["spec"].take()).ok());
    Ok(History::new(revisions.collect()))
}

/// The part of a list that the user may read.
pub struct Visible<T> {
    pub items: Vec<T>,
    /// The namespaces that could be read, or None if all could.
    pub only_in: Option<Vec<String>>,
}

impl<T> Visible<T> {
    pub fn is_partial(&self) -> bool {
        self.only_in.is_some()
    }

    pub(super) fn warning(&self, resource: Resource) -> Option<String> {
        let kind = resource.kind();
        Some(match self.only_in.as_deref()? {
            [] => format!("you may not list {kind}s"),
            only => format!("you may not list {kind}s in all namespaces; only those in {} are known", only.join(", ")),
        })
    }
}

/// Lists across the cluster. If that is forbidden, lists in each namespace of `fallback` where it is not.
pub(super) async fn list_visible(
    cluster: &Cluster,
    resource: Resource,
    query: Query<'_>,
    fallback: &BTreeSet<&str>,
) -> Result<Visible<Value>, Failure> {
    if let Some(items) = cluster.list_if_allowed(resource, query).await? {
        return Ok(Visible { items, only_in: None });
    }
    let mut items = Vec::new();
    let mut readable = Vec::new();
    for namespace in fallback {
        if let Some(more) = cluster.list_if_allowed(resource, Query { namespace: Some(namespace), ..query }).await? {
            items.extend(more);
            readable.push((*namespace).to_owned());
        }
    }
    Ok(Visible { items, only_in: Some(readable) })
}

/// Leaves out `managedFields`, in which the server stores dates that our types refuse.
pub fn metadata(item: &Value) -> ObjectMeta {
    let fields = item["metadata"].as_object().into_iter().flatten().filter(|(name, _)| *name != "managedFields");
    ObjectMeta::deserialize(MapDeserializer::new(fields.map(|(name, value)| (name.as_str(), value))))
        .unwrap_or_default()
}

pub fn decode_merge_target(item: &Value) -> Arc<MergeTarget> {
    Arc::new(MergeTarget::decode(metadata(item), item))
}

pub(super) fn decode_object(kind: Kind, mut item: Value) -> Result<Object> {
    let managers = item.pointer_mut("/metadata/managedFields").map(Value::take);
    let mut object = ListItem::deserialize(item).and_then(|item| item.into_object(kind)).map_err(|error| {
        Error::new(format!("the server sent a {kind} that cannot be read: {error}"), "check any proxy on the way")
    })?;
    // They only serve warnings, so the object is read without them if they have a date that our types refuse.
    object.metadata.managed_fields = managers.and_then(|managers| serde_json::from_value(managers).ok());
    Ok(object)
}

/// The `Ready` condition, unless it is about an earlier generation. The Go controller's names no generation, and
/// counts as current.
pub fn current_ready<'a>(meta: &ObjectMeta, conditions: &'a [Condition]) -> Option<&'a Condition> {
    let ready = condition::find(conditions, condition::READY)?;
    ready.observed_generation.is_none_or(|seen| Some(seen) == meta.generation).then_some(ready)
}

/// The current `Ready` of a MergeTarget whose validator is running, gives no verdict, or refuses with no fragment at
/// fault.
pub fn validator_wait(merge_target: &MergeTarget) -> Option<&Condition> {
    let ready = current_ready(&merge_target.metadata, &merge_target.status.as_ref()?.conditions)?;
    let reasons = [validator_reason::RUNNING, validator_reason::UNAVAILABLE, validator_reason::FAILED];
    reasons.contains(&ready.reason.as_str()).then_some(ready)
}
