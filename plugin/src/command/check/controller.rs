//! The checks on the CRDs, on the controller's pods, and on its leader.

use cmmc_shared::api::CRD_REVISION;

use super::report::{
    Level::{Failed, Passed, Unknown, Warning},
    Observation, found_or,
};
use crate::{
    error::{INSTALL_PAGE, install_hint},
    load::{
        installation::{Crd, Deployment, Leader},
        resources::Visible,
    },
    output,
    overview::Overview,
};

/// `crds` is None if the user may not read them. An overview then still shows that they are served.
pub fn crds(crds: Option<&[Crd]>, overview: Option<&Overview>) -> Vec<Observation> {
    let apply = install_hint("CRDs");
    let Some(crds) = crds else {
        let unread = Unknown.because("you may not read them");
        return vec![if overview.is_some() { unread } else { Failed.because("they are not installed").remedy(&apply) }];
    };
    let judge = |Crd { name, revision }: &Crd| match *revision {
        None => Some(Failed.because(format!("{name} is not installed")).remedy(&apply)),
        Some(old) if old < CRD_REVISION => {
            let what = if old == 0 { "the Go controller's".into() } else { format!("at revision {old}") };
            Some(Warning.because(format!("{name} is {what}, and drops newer fields")).remedy(&apply))
        }
        Some(new) if new > CRD_REVISION => Some(
            Warning
                .because(format!("{name} is at revision {new}, newer than this plugin"))
                .remedy("upgrade the plugin"),
        ),
        Some(_) => None,
    };
    let passed = Passed.because(format!("MergeTarget and MergeSource are at revision {CRD_REVISION}"));
    found_or(crds.iter().filter_map(judge).collect(), passed)
}

pub fn running(deployments: &Visible<Deployment>, leaders: &Visible<Leader>) -> Vec<Observation> {
    if deployments.items.is_empty() {
        return vec![match (leaders.items.is_empty(), deployments.is_partial()) {
            (false, _) => Passed.because("no Deployment was found, but a controller holds the Lease"),
            (true, true) => Unknown.because("you may not list Deployments in all namespaces"),
            (true, false) => Warning
                .because("there is no Deployment of cmmc, and nobody holds the Lease")
                .remedy(format!("install it as {INSTALL_PAGE} says, unless it runs outside the cluster")),
        }];
    }
    let judge = |deployment: &Deployment| {
        let Deployment { name, wanted, available, .. } = deployment;
        let pods = output::count(usize::try_from(*wanted).unwrap_or(0), "pod");
        let trouble = deployment.trouble.as_ref().map(|trouble| format!(": {trouble}")).unwrap_or_default();
        let state = format!("{name} has {available} of {pods} available{trouble}");
        let remedy = match wanted {
            0 => format!("`kubectl scale -n {} deployment/{} --replicas 1`", name.namespace, name.name),
            _ => format!("`kubectl describe pods -n {}` says why", name.namespace),
        };
        match available {
            0 if leader_of(deployment, leaders).is_some() => {
                Warning.because(format!("{state}, but a controller holds the Lease")).remedy(remedy)
            }
            0 => Failed
                .because(state)
                .remedy(format!("{remedy}; a controller outside the cluster is only detected if it holds the Lease")),
            some if some < wanted => Warning.because(state).remedy(remedy),
            _ => Passed.because(state),
        }
    };
    deployments.items.iter().map(judge).collect()
}

pub fn leader(deployments: &Visible<Deployment>, leaders: &Visible<Leader>) -> Vec<Observation> {
    let held = |leader: &Leader| Passed.because(format!("{} holds the Lease in {}", leader.holder, leader.namespace));
    let unread = || Unknown.because("you may not list Leases in all namespaces");
    if deployments.items.is_empty() {
        return match leaders.items.as_slice() {
            [] if leaders.is_partial() => vec![unread()],
            [] => vec![Unknown.because("nobody holds the Lease, which only a controller with --leader-elect takes")],
            some => some.iter().map(held).collect(),
        };
    }
    let judge = |deployment: &Deployment| {
        let Deployment { name, wanted, lease_namespace, .. } = deployment;
        match (leader_of(deployment, leaders), deployment.elects) {
            (_, false) if *wanted > 1 => Failed
                .because(format!("{name} has {wanted} replicas and no election, so all of them write"))
                .remedy("add --leader-elect to its arguments, or scale it to 1"),
            (Some(leader), _) => held(leader),
            (None, false) => Passed.because("one replica needs no election"),
            (None, true) if leaders.is_partial() => unread(),
            (None, true) => Failed
                .because(format!("nobody renews the Lease in {lease_namespace}"))
                .remedy(format!("`kubectl logs -n {} deployment/{}` says why", name.namespace, name.name)),
        }
    };
    deployments.items.iter().map(judge).collect()
}

fn leader_of<'a>(deployment: &Deployment, leaders: &'a Visible<Leader>) -> Option<&'a Leader> {
    leaders.items.iter().find(|leader| leader.namespace == deployment.lease_namespace)
}
