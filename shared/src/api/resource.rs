//! The resources that cmmc asks the API server for.

use kube::core::Request;

use super::{API_VERSION, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Objects(Kind),
    Namespaces,
    MergeTargets,
    MergeSources,
    Events,
    Leases,
    Crds,
    Deployments,
    AccessReviews,
    MergeRevisions,
    Pods,
    MutatingWebhooks,
}

struct Names {
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
}

impl Resource {
    fn names(self) -> Names {
        let (api_version, kind, plural) = match self {
            Self::Objects(Kind::ConfigMap) => ("v1", "ConfigMap", "configmaps"),
            Self::Objects(Kind::Secret) => ("v1", "Secret", "secrets"),
            Self::Namespaces => ("v1", "Namespace", "namespaces"),
            Self::MergeTargets => (API_VERSION, "MergeTarget", "mergetargets"),
            Self::MergeSources => (API_VERSION, "MergeSource", "mergesources"),
            Self::MergeRevisions => (API_VERSION, "MergeRevision", "mergerevisions"),
            Self::Pods => ("v1", "Pod", "pods"),
            Self::Events => ("v1", "Event", "events"),
            Self::Leases => ("coordination.k8s.io/v1", "Lease", "leases"),
            Self::Crds => ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"),
            Self::Deployments => ("apps/v1", "Deployment", "deployments"),
            Self::MutatingWebhooks => {
                ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")
            }
            Self::AccessReviews => ("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews"),
        };
        Names { api_version, kind, plural }
    }

    pub fn api_version(self) -> &'static str {
        self.names().api_version
    }

    pub fn kind(self) -> &'static str {
        self.names().kind
    }

    pub fn plural(self) -> &'static str {
        self.names().plural
    }

    /// An empty namespace means all namespaces, or that the resource is cluster-scoped.
    pub fn path(self, namespace: &str) -> Request {
        let Names { api_version, plural, .. } = self.names();
        let root = if api_version == "v1" { "api" } else { "apis" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        Request::new(format!("/{root}/{api_version}{scope}/{plural}"))
    }
}
