//! Asks the API server whether the controller's ServiceAccount may do what the controller does.

use cmmc_shared::api::{GROUP, LEASE};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::report::{
    Level::{Failed, Passed, Unknown, Warning},
    Note,
};
use crate::{
    connect::{Cluster, Failure},
    error::{INSTALL_PAGE, Result},
    load::installation::Deployment,
};

const AT_ONCE: usize = 4;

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

pub async fn check(cluster: &Cluster, deployments: &[Deployment]) -> Result<Vec<Note>> {
    if deployments.is_empty() {
        return Ok(vec![Unknown.note("without its Deployment, its account is not known")]);
    }
    let mut notes = Vec::new();
    for deployment in deployments {
        let answers = stream::iter(needs(deployment)).map(|need| review(cluster, deployment, need)).buffered(AT_ONCE);
        let lacking: Vec<_> = match answers.try_collect::<Vec<_>>().await {
            Err(Failure::Forbidden(_)) => return Ok(vec![Unknown.note("you may not create SubjectAccessReviews")]),
            answers => answers?.into_iter().flatten().collect(),
        };
        if lacking.is_empty() {
            notes.push(Passed.note(format!("{} has all that it needs", deployment.account)));
        }
        notes.extend(lacking);
    }
    Ok(notes)
}

fn needs(deployment: &Deployment) -> Vec<Need<'_>> {
    let need = |group, resource, verbs| Need { group, resource, verbs, ..Need::default() };
    let mut in_each = vec![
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
    in_each.extend(deployment.has_secrets.then_some(need("", "secrets", &["get", "list", "watch", "patch"])));
    if deployment.has_secrets || deployment.has_remote_targets || deployment.default_account.is_some() {
        // A role may be narrowed to the default account's name.
        let name = deployment.default_account.as_deref();
        in_each.push(Need { name, ..need("", "serviceaccounts", &["impersonate"]) });
    }
    let mut needs: Vec<_> = match deployment.namespaces.as_slice() {
        [] => in_each.into_iter().chain([need("", "namespaces", &["list", "watch"])]).collect(),
        some => some.iter().flat_map(|namespace| in_each.iter().map(move |&need| Need { namespace, ..need })).collect(),
    };
    let lease = need("coordination.k8s.io", "leases", &["get", "create", "update"]);
    needs.extend(deployment.elects.then_some(Need { namespace: &deployment.lease_namespace, ..lease }));
    needs
}

/// None if the need is met.
async fn review(cluster: &Cluster, deployment: &Deployment, need: Need<'_>) -> Result<Option<Note>, Failure> {
    let (home, account) = (&deployment.name.namespace, &deployment.account);
    let (resource, subresource) = need.resource.split_once('/').unwrap_or((need.resource, ""));
    let mut denied = Vec::new();
    for &verb in need.verbs {
        let spec = json!({
            "user": format!("system:serviceaccount:{home}:{account}"),
            "groups": ["system:serviceaccounts", format!("system:serviceaccounts:{home}"), "system:authenticated"],
            "resourceAttributes": {
                "group": need.group, "resource": resource, "subresource": subresource, "verb": verb,
                "namespace": need.namespace, "name": (resource == "leases" && verb != "create").then_some(LEASE).or(need.name),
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
    let note = match need.loss {
        Some(loss) => Warning.note(format!("{lack}, so {loss}")),
        None => Failed.note(lack),
    };
    Ok(Some(note.remedy(format!("apply this version's roles, as {INSTALL_PAGE} says"))))
}
