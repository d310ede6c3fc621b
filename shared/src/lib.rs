//! The resources of cmmc and its merge planner. Nothing here does I/O or reads a clock.
//!
//! A [`MergeTarget`](api::MergeTarget) names an object and says how each of its keys is merged. A
//! [`MergeSource`](api::MergeSource) selects objects and routes one of their keys, a *fragment*, to a key of the
//! target. A strategy cuts fragments into *entries*, and the *ledger* on the target records whose each entry is. What
//! a key has that is not ours is its *base*.
//!
//! ```text
//! Catalog ──select──► Snapshot ──plan──► Plan ──protocol──► steps, which carry the statuses and notes from report
//! ```
//!
//! Each module below uses only those above it.

pub mod answer;
mod count;
pub mod json;
mod lines;
pub mod name;
pub mod problem;

pub mod api;
pub mod object;

pub mod dialect;
pub mod field_claims;

mod digest;
pub mod kept;

pub mod document;

mod entry;
mod strategy;

mod check;
pub mod sops;

mod read;
pub mod split;

pub mod select;

pub mod revocation;
pub mod sift;

pub mod contract;

mod go;
mod ledger;

mod admit;

pub mod plan;

pub mod history;
pub mod report;

pub mod protocol;
