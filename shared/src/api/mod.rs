//! The custom resources, their status, and the names that cmmc writes on objects. Every stage uses these types.
//!
//! The doc comments on a resource's fields become the descriptions in its CRD and in the field reference.

mod count;
mod crd;
mod decode;
mod diagnostic;
pub mod json;
mod key;
pub mod managed_fields;
mod merge_revision;
mod merge_source;
mod merge_target;
pub mod name;
mod object;
mod reason;
mod resource;
pub mod response;
mod selector;
mod state;
mod status;
mod text;
mod validator;

pub(crate) use count::{count, difference};
pub use crd::{CRD_REVISION, crds};
pub use diagnostic::*;
pub use key::*;
pub use merge_revision::*;
pub use merge_source::*;
pub use merge_target::*;
pub use name::{Kind, Name, ObjectRef, ParseNameError, SALT_KEY};
pub use object::*;
pub use reason::Reason;
pub use resource::Resource;
pub use selector::*;
pub use state::State;
pub use status::*;
pub use text::{printable, shorten, steers_a_terminal};
pub use validator::{Validator, validator_reason};

pub const GROUP: &str = "config.cmmc.k8s.cash.app";
pub const API_VERSION: &str = "config.cmmc.k8s.cash.app/v1beta1";
/// The Lease that picks the writer.
pub const LEASE: &str = "6952adb5.cmmc.k8s.cash.app";

pub mod annotation {
    pub const PREFIX: &str = "config.cmmc.k8s.cash.app/";
    /// On a target: its MergeTarget.
    pub const MANAGED_BY: &str = "config.cmmc.k8s.cash.app/managed-by-merge-target";
    /// On a target whose MergeTarget is in another cluster: that MergeTarget's UID.
    pub const MANAGED_REMOTELY: &str = "config.cmmc.k8s.cash.app/managed-remotely";
    /// On a target: which entries are whose.
    pub const LEDGER: &str = "config.cmmc.k8s.cash.app/ledger";
    /// On a selected object: the MergeSources that select it.
    pub const WATCHED_BY: &str = "config.cmmc.k8s.cash.app/watched-by-merge-source";
    /// On a selected object: its state in each place that it feeds.
    pub const STATUS: &str = "config.cmmc.k8s.cash.app/status";
    /// On a contract: the MergeTarget that it is about.
    pub const CONTRACT_OF: &str = "config.cmmc.k8s.cash.app/contract-of";
    /// On a validator's Pod and Secret: the MergeTarget whose data they judge.
    pub const VALIDATOR_OF: &str = "config.cmmc.k8s.cash.app/validator-of";
    /// On a CRD: which revision of the schema it is.
    pub const CRD_REVISION: &str = "config.cmmc.k8s.cash.app/crd-revision";
}

pub mod label {
    /// Kubernetes sets this on each namespace, to the namespace's name.
    pub const NAMESPACE: &str = "kubernetes.io/metadata.name";
    /// On a MergeRevision: the UID of its MergeTarget.
    pub const REVISION_OF: &str = "config.cmmc.k8s.cash.app/merge-target-uid";
    /// On a contract. An object that has it is never a source.
    pub const CONTRACT: &str = "config.cmmc.k8s.cash.app/contract";
    /// On a validator's Pod and Secret. An object that has it is never a source.
    pub const VALIDATOR: &str = "config.cmmc.k8s.cash.app/validator";
}

pub mod finalizer {
    pub const MERGE_SOURCE: &str = "config.cmmc.k8s.cash.app/merge-source-finalizer";
    pub const MERGE_TARGET: &str = "config.cmmc.k8s.cash.app/merge-target-finalizer";
}

/// Leaves a field out when it has its default, so that objects stay as their authors wrote them.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
