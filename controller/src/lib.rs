//! The controller, which keeps each MergeTarget's object merged. [`run`] is given its [`Surroundings`], so that it runs
//! alike against an API server and against a model of one.
//!
//! ```text
//! watch: keeps the catalog, and queues what a change touches
//!   └─► workers: take the queues, and carry out the steps of cmmc_shared::reconcile
//!         └─► fetch: reads the bodies that a plan needs
//! ```
//!
//! Each module below uses only those above it.

mod options;

pub mod log;
mod metrics;
mod planner;

mod surroundings;

mod client;

mod watch;

mod fetch;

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
