//! The controller, which keeps each MergeTarget's object merged. [`run`] is given its [`Surroundings`], so that it runs
//! alike against an API server and against a model of one.
//!
//! ```text
//! watches ──► cache ──► queues ──► reconcile: carries out the steps of cmmc_shared::reconcile
//! ```
//!
//! Each module below uses only those above it.

mod options;

pub mod log;
mod metrics;
mod planner;
mod queue;

mod surroundings;

mod client;
mod key_service;

mod remote;

mod cache;

mod workers;

mod crds;
mod leader;
mod server;

mod run;

pub use client::{connect, dial};
pub use metrics::Metrics;
pub use options::Options;
pub use planner::Planner;
pub use run::run;
pub use surroundings::{Dial, Surroundings, Transport};
