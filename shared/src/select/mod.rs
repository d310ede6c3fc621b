//! Selects the objects that a MergeTarget needs.
//!
//! A [`Catalog`] has the resources of a cluster, and the metadata of its objects. From that it makes a [`Snapshot`],
//! with a [`Feed`] for each MergeSource and a [`Source`] for each object that one selects. Whoever can do I/O then
//! fetches their data.

mod catalog;
mod claim;
mod cycle;
mod data;
mod edit_mark;
mod feed;
mod head;
mod index;
mod policy;
mod rights;
mod snapshot;
mod source;

pub use catalog::Catalog;
pub use claim::{cluster_id, may_have_moved_unrecorded};
pub use data::SourceData;
pub use edit_mark::EditMark;
pub use feed::Feed;
pub use head::{Head, OwnAnnotations};
pub use index::Index;
pub use policy::Policy;
pub use rights::{forbidden, not_allowed};
pub use snapshot::{RefusedFragment, Snapshot};
pub(crate) use source::ParsedFragment;
pub use source::{Body, ParsedSource, Source, Stage};
