//! The kinds that the model serves. All that differs between them is in this table.

use std::fmt;

use cmmc_shared::api::API_VERSION;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub plural: &'static str,
    pub name: &'static str,
    pub api_version: &'static str,
    pub is_namespaced: bool,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Plain,
    /// It has `data`, of at most 1 MiB.
    Text,
    /// Likewise, in base64.
    Encoded,
    /// One of our CRDs: it has a generation and a status subresource, and is stored as JSON.
    Custom,
}

impl Kind {
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps", Shape::Text);
    pub const SECRET: Self = Self::new("v1", "Secret", "secrets", Shape::Encoded);
    pub const NAMESPACE: Self =
        Self { is_namespaced: false, ..Self::new("v1", "Namespace", "namespaces", Shape::Plain) };
    pub const EVENT: Self = Self::new("v1", "Event", "events", Shape::Plain);
    pub const POD: Self = Self::new("v1", "Pod", "pods", Shape::Plain);
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease", "leases", Shape::Plain);
    pub const MERGE_SOURCE: Self = Self::new(API_VERSION, "MergeSource", "mergesources", Shape::Custom);
    pub const MERGE_TARGET: Self = Self::new(API_VERSION, "MergeTarget", "mergetargets", Shape::Custom);

    /// It has no status, and nothing here asks for its generation.
    pub const MERGE_REVISION: Self = Self::new(API_VERSION, "MergeRevision", "mergerevisions", Shape::Plain);

    pub const ALL: &[Self] = &[
        Self::CONFIG_MAP,
        Self::SECRET,
        Self::NAMESPACE,
        Self::EVENT,
        Self::POD,
        Self::LEASE,
        Self::MERGE_SOURCE,
        Self::MERGE_TARGET,
        Self::MERGE_REVISION,
    ];

    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str, shape: Shape) -> Self {
        Self { plural, name, api_version, is_namespaced: true, shape }
    }

    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// As messages name it, such as `leases.coordination.k8s.io`.
    pub(super) fn resource(self) -> String {
        format!("{}.{}", self.plural, self.group()).trim_end_matches('.').into()
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
