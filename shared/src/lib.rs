//! The resources of cmmc and its merge planner. Nothing here does I/O or reads a clock.
//!
//! A [`MergeTarget`](api::MergeTarget) names an object and says how each of its keys is merged. A
//! [`MergeSource`](api::MergeSource) selects objects and routes one of their keys, a *fragment*, to a key of the
//! target. A strategy cuts fragments into *entries*, and the *ledger* on the target records whose each entry is. What
//! a key has that cmmc did not put there is its *base*.
//!
//! ```text
//! select ─► fetch ─► fragment ─► plan ─► write ─► report
//! ```
//!
//! The controller or the plugin fetches and writes. To [`reconcile`], the first three stages are one call,
//! [`gather`](reconcile::Cluster::gather).
//!
//! Each module below uses only those above it.

pub mod api;

pub mod format;

mod check;
pub mod sops;

pub mod select;

pub mod fragment;

pub mod contract;
mod ledger;

pub mod bisect;

pub mod plan;

pub mod history;
pub mod report;

pub mod reconcile;
pub mod tools;
