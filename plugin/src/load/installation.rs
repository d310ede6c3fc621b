//! Finds what is installed: the CRDs, the controller's Deployment and the holder of its Lease.

use std::collections::BTreeSet;

use cmmc_shared::api::{GROUP, LEASE, Name, annotation};
use k8s_openapi::{
    api::{apps, coordination::v1::Lease, core::v1::Container},
    jiff::Timestamp,
};
use serde::Serialize;
use serde_json::Value;

use super::resources::{Visible, list_visible};
use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::Result,
};

const USUAL_NAMESPACE: &str = "cmmc-system";
const SELECTOR: &str = "control-plane=controller-manager";
/// In seconds, how far our clock may be ahead of the leader's.
const CLOCK_SKEW: i64 = 30;

#[derive(Serialize)]
pub struct Crd {
    pub name: String,
    /// None if it is not installed, and 0 for the Go controller's.
    pub revision: Option<u32>,
}

pub struct Deployment {
    pub name: Name,
    pub image: String,
    pub account: String,
    pub wanted: i32,
    pub available: i32,
    /// Why it lacks pods, in Kubernetes' words.
    pub trouble: Option<String>,
    pub elects: bool,
    pub has_secrets: bool,
    pub has_remote_targets: bool,
    pub default_account: Option<String>,
    pub validator_namespace: Option<String>,
    pub lease_namespace: String,
    /// Empty if it watches all.
    pub namespaces: Vec<String>,
}

/// A Lease that has a holder, and has not run out.
pub struct Leader {
    pub namespace: String,
    pub holder: String,
}

/// None if the user may not read them.
pub async fn crds(cluster: &Cluster) -> Result<Option<Vec<Crd>>> {
    let mut crds = Vec::new();
    for name in ["mergesources", "mergetargets"].map(|plural| format!("{plural}.{GROUP}")) {
        let stored = match cluster.get(Resource::Crds, &Name::new("", &name)).await {
            Err(Failure::Forbidden(_)) => return Ok(None),
            stored => stored?,
        };
        let revision = |crd: Value| crd["metadata"]["annotations"][annotation::CRD_REVISION].as_str()?.parse().ok();
        crds.push(Crd { name, revision: stored.map(|crd| revision(crd).unwrap_or(0)) });
    }
    Ok(Some(crds))
}

pub async fn deployments(cluster: &Cluster) -> Result<Visible<Deployment>> {
    find(cluster, Resource::Deployments, Query { labels: Some(SELECTOR), ..Query::default() }, deployment).await
}

/// None if all are watched, or if that is not known, as when Kubernetes fills the flag in from a `$(VARIABLE)`.
pub async fn watched_namespaces(cluster: &Cluster) -> Result<Option<BTreeSet<String>>> {
    let all = deployments(cluster).await?.items;
    let may_watch_all = |Deployment { namespaces, .. }: &Deployment| {
        namespaces.is_empty() || namespaces.iter().any(|namespace| namespace.contains('$'))
    };
    if all.is_empty() || all.iter().any(may_watch_all) {
        return Ok(None);
    }
    Ok(Some(all.into_iter().flat_map(|deployment| deployment.namespaces).collect()))
}

pub async fn leaders(cluster: &Cluster) -> Result<Visible<Leader>> {
    let fields = format!("metadata.name={LEASE}");
    find(cluster, Resource::Leases, Query { fields: Some(&fields), ..Query::default() }, leader).await
}

async fn find<T>(
    cluster: &Cluster,
    resource: Resource,
    query: Query<'_>,
    read: fn(Value) -> Option<T>,
) -> Result<Visible<T>> {
    let listed = list_visible(cluster, resource, query, &[USUAL_NAMESPACE, &cluster.namespace].into()).await?;
    Ok(Visible { items: listed.items.into_iter().filter_map(read).collect(), only_in: listed.only_in })
}

/// None for another operator's Deployment. Every operator that kubebuilder made has the same label.
fn deployment(item: Value) -> Option<Deployment> {
    let stored: apps::v1::Deployment = serde_json::from_value(item).ok()?;
    let name = Name::of(&stored.metadata);
    let spec = stored.spec?;
    let status = stored.status.unwrap_or_default();
    let pod = spec.template.spec?;
    let container = pod.containers.iter().find(|container| container.name == "manager")?;
    let image = container.image.clone().unwrap_or_default();
    let app = stored.metadata.labels.and_then(|mut labels| labels.remove("app.kubernetes.io/name"));
    if ![&name.to_string(), &image, &app.unwrap_or_default()].iter().any(|text| text.contains("cmmc")) {
        return None;
    }

    let is_on = |flag| setting(container, flag).is_some_and(|on| matches!(&*on.to_lowercase(), "true" | "t" | "1"));
    let value = |flag| setting(container, flag).filter(|value| !value.is_empty());
    // `ReplicaFailure` is bad when it is true, and the other conditions when they are not.
    let mut conditions = status.conditions.into_iter().flatten();
    let trouble = conditions.rfind(|condition| (condition.type_ == "ReplicaFailure") == (condition.status == "True"));
    Some(Deployment {
        image,
        account: pod.service_account_name.clone().unwrap_or_else(|| "default".into()),
        wanted: spec.replicas.unwrap_or(1),
        available: status.available_replicas.unwrap_or(0),
        trouble: trouble.and_then(|condition| condition.message),
        elects: is_on("leader-elect") || is_on("leader-select"),
        has_secrets: is_on("enable-secrets"),
        has_remote_targets: is_on("enable-remote-targets"),
        default_account: value("default-service-account"),
        validator_namespace: value("validator-namespace"),
        lease_namespace: value("leader-election-namespace").unwrap_or_else(|| name.namespace.to_string()),
        namespaces: value("namespaces").iter().flat_map(|all| all.split(',')).map(|name| name.trim().into()).collect(),
        name,
    })
}

/// A flag's value as the controller reads it: its last mention, or else its environment variable.
fn setting(container: &Container, flag: &str) -> Option<String> {
    let words: Vec<_> = container.command.iter().chain(&container.args).flatten().collect();
    let given = words.iter().enumerate().rev().find_map(|(index, word)| {
        match word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(flag)? {
            "" => Some(words.get(index + 1).filter(|next| !next.starts_with('-')).map_or("true", |next| next.as_str())),
            rest => rest.strip_prefix('='),
        }
    });
    let variable = format!("CMMC_{}", flag.to_uppercase().replace('-', "_"));
    given.map(str::to_owned).or_else(|| container.env.iter().flatten().rfind(|env| env.name == variable)?.value.clone())
}

fn leader(item: Value) -> Option<Leader> {
    let lease: Lease = serde_json::from_value(item).ok()?;
    let spec = lease.spec?;
    let age = Timestamp::now().as_second() - spec.renew_time?.0.as_second();
    let holder = spec.holder_identity?;
    if holder.is_empty() || age > i64::from(spec.lease_duration_seconds?) + CLOCK_SKEW {
        return None;
    }
    Some(Leader { namespace: lease.metadata.namespace?, holder })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_setting_is_read_in_go_syntax_and_a_flag_beats_its_variable() {
        let read = |args: &[&str], flag| {
            let env = json!([{"name": "CMMC_LEADER_ELECT", "value": "1"}]);
            setting(&serde_json::from_value(json!({"name": "manager", "args": args, "env": env})).unwrap(), flag)
        };
        assert_eq!(read(&["--leader-election-namespace=x"], "leader-elect").unwrap(), "1");
        assert_eq!(read(&["-leader-elect", "--zap-devel"], "leader-elect").unwrap(), "true");
        assert_eq!(read(&["--leader-elect", "--leader-elect=false"], "leader-elect").unwrap(), "false");
        assert_eq!(read(&["--namespaces", "a,b"], "namespaces").unwrap(), "a,b");
        assert_eq!(read(&[], "namespaces"), None);
    }
}
