//! Asks the API server whether the controller's ServiceAccount may do what the controller does.

use cmmc_shared::api::{GROUP, LEASE};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::report::{
    Level::{Failed, Passed, Unknown, Warning},
    Observation, found_or,
};
use crate::{
    connect::{Cluster, Failure},
    error::{Result, install_hint},
    load::installation::Deployment,
};

const CONCURRENT_REVIEWS: usize = 4;

/// A right that the controller needs.
#[derive(Clone, Copy, Default)]
struct Need<'a> {
    group: &'a str,
    resource: &'a str,
    verbs: &'a [&'a str],
    /// Empty for all.
    namespace: &'a str,
    /// The one object that it is needed for.
    name: Option<&'a str>,
    /// What is lost without it, if merging goes on.
    loss: Option<&'a str>,
}

pub async fn check(cluster: &Cluster, deployments: &[Deployment]) -> Result<Vec<Observation>> {
    if deployments.is_empty() {
        return Ok(vec![Unknown.because("without its Deployment, its account is not known")]);
    }
    let mut found = Vec::new();
    for deployment in deployments {
        let answers =
            stream::iter(needs(deployment)).map(|need| review(cluster, deployment, need)).buffered(CONCURRENT_REVIEWS);
        let lacking: Vec<_> = match answers.try_collect::<Vec<_>>().await {
            Err(Failure::Forbidden(_)) => return Ok(vec![Unknown.because("you may not create SubjectAccessReviews")]),
            answers => answers?.into_iter().flatten().collect(),
        };
        found.extend(found_or(
            lacking,
            Passed.because(format!("{} has every permission that it needs", deployment.account)),
        ));
    }
    Ok(found)
}

fn needs(deployment: &Deployment) -> Vec<Need<'_>> {
    let need = |group, resource, verbs| Need { group, resource, verbs, ..Need::default() };
    let mut namespaced = vec![
        need("", "configmaps", &["get", "list", "watch", "create", "update", "delete"]),
        need(GROUP, "mergetargets", &["get", "list", "watch", "patch"]),
        need(GROUP, "mergesources", &["get", "list", "watch", "patch"]),
        need(GROUP, "mergetargets/status", &["update"]),
        need(GROUP, "mergesources/status", &["update"]),
        Need {
            loss: Some("there is no history"),
            ..need(GROUP, "mergerevisions", &["get", "list", "create", "update", "delete"])
        },
        Need { loss: Some("teams get no Events"), ..need("", "events", &["create", "patch"]) },
    ];
    if deployment.has_secrets {
        namespaced.push(need("", "secrets", &["get", "list", "watch", "patch"]));
    }
    if deployment.has_secrets || deployment.has_remote_targets || deployment.default_account.is_some() {
        // A role may be narrowed to the default account's name.
        let name = deployment.default_account.as_deref();
        namespaced.push(Need { name, ..need("", "serviceaccounts", &["impersonate"]) });
    }
    let mut needs: Vec<_> = match deployment.namespaces.as_slice() {
        [] => namespaced.into_iter().chain([need("", "namespaces", &["list", "watch"])]).collect(),
        some => {
            some.iter().flat_map(|namespace| namespaced.iter().map(move |&need| Need { namespace, ..need })).collect()
        }
    };
    if let Some(namespace) = &deployment.validator_namespace {
        needs.push(Need { namespace, ..need("", "pods", &["get", "list", "create", "delete"]) });
        needs.push(Need { namespace, ..need("", "secrets", &["list", "create", "delete"]) });
    }
    if deployment.elects {
        let lease = need("coordination.k8s.io", "leases", &["get", "create", "update"]);
        needs.push(Need { namespace: &deployment.lease_namespace, ..lease });
    }
    needs
}

/// None if the need is met.
async fn review(cluster: &Cluster, deployment: &Deployment, need: Need<'_>) -> Result<Option<Observation>, Failure> {
    let home = &deployment.name.namespace;
    let account = &deployment.account;
    let (resource, subresource) = need.resource.split_once('/').unwrap_or((need.resource, ""));
    let mut denied = Vec::new();
    for &verb in need.verbs {
        // A role may be narrowed to the one Lease, except for creating it.
        let name = if resource == "leases" && verb != "create" { Some(LEASE) } else { need.name };
        let spec = json!({
            "user": format!("system:serviceaccount:{home}:{account}"),
            "groups": ["system:serviceaccounts", format!("system:serviceaccounts:{home}"), "system:authenticated"],
            "resourceAttributes": {
                "group": need.group, "resource": resource, "subresource": subresource, "verb": verb,
                "namespace": need.namespace, "name": name,
            },
        });
        if !cluster.is_allowed(spec).await? {
            denied.push(verb);
        }
    }
    if denied.is_empty() {
        return Ok(None);
    }
    let place = if need.namespace.is_empty() { "all namespaces" } else { need.namespace };
    let lack = format!("{account} may not {} {} in {place}", denied.join(", "), need.resource);
    let observation = match need.loss {
        Some(loss) => Warning.because(format!("{lack}, so {loss}")),
        None => Failed.because(lack),
    };
    Ok(Some(observation.remedy(install_hint("roles"))))
}
