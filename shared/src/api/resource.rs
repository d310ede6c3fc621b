//! The resources that cmmc asks the API server for.

use kube::core::Request;

use super::API_VERSION;
use crate::api::Kind;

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
}

impl Resource {
    /// The API version, the kind and the plural.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Objects(Kind::ConfigMap) => ("v1", "ConfigMap", "configmaps"),
            Self::Objects(Kind::Secret) => ("v1", "Secret", "secrets"),
            Self::Namespaces => ("v1", "Namespace", "namespaces"),
            Self::MergeTargets => (API_VERSION, "MergeTarget", "mergetargets"),
            Self::MergeSources => (API_VERSION, "MergeSource", "mergesources"),
            Self::MergeRevisions => (API_VERSION, "MergeRevision", "mergerevisions"),
            Self::Events => ("v1", "Event", "events"),
            Self::Leases => ("coordination.k8s.io/v1", "Lease", "leases"),
            Self::Crds => ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"),
            Self::Deployments => ("apps/v1", "Deployment", "deployments"),
            Self::AccessReviews => ("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews"),
        }
    }

    pub fn api_version(self) -> &'static str {
        self.names().0
    }

    pub fn kind(self) -> &'static str {
        self.names().1
    }

    pub fn plural(self) -> &'static str {
        self.names().2
    }

    /// An empty namespace is all, or none.
    pub fn path(self, namespace: &str) -> Request {
        let (version, _, plural) = self.names();
        let root = if version == "v1" { "api" } else { "apis" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        Request::new(format!("/{root}/{version}{scope}/{plural}"))
    }
}
