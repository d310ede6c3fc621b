//! The kinds that tests name.

use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};

use crate::plane::Plane;

/// Each variant is spelled as the API spells its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ClusterRole,
    ConfigMap,
    CustomResourceDefinition,
    Deployment,
    Event,
    Lease,
    MergeRevision,
    MergeSource,
    MergeTarget,
    Namespace,
    Pod,
    Role,
    Secret,
}

impl Kind {
    pub(crate) fn gvk(self) -> GroupVersionKind {
        let (group, version) = match self {
            Self::ConfigMap | Self::Event | Self::Namespace | Self::Pod | Self::Secret => ("", "v1"),
            Self::ClusterRole | Self::Role => ("rbac.authorization.k8s.io", "v1"),
            Self::CustomResourceDefinition => ("apiextensions.k8s.io", "v1"),
            Self::Deployment => ("apps", "v1"),
            Self::Lease => ("coordination.k8s.io", "v1"),
            Self::MergeRevision | Self::MergeSource | Self::MergeTarget => ("config.cmmc.k8s.cash.app", "v1beta1"),
        };
        GroupVersionKind::gvk(group, version, &format!("{self:?}"))
    }

    pub(crate) fn api(self, plane: &Plane, namespace: &str) -> Api<DynamicObject> {
        api(plane, &self.gvk(), namespace)
    }
}

/// An empty namespace means the whole cluster.
pub fn api(plane: &Plane, gvk: &GroupVersionKind, namespace: &str) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk(gvk);
    if namespace.is_empty() {
        Api::all_with(plane.admin(), &resource)
    } else {
        Api::namespaced_with(plane.admin(), namespace, &resource)
    }
}
