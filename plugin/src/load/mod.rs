//! Reads what plans need, from a cluster or from files, into one [`Inputs`].

mod checker;
pub mod cluster;
pub mod contracts;
pub mod files;
mod inputs;
pub mod installation;
pub mod manifests;
mod origin;
pub mod preview;
pub mod resources;
mod simulate;
mod unparsable;
pub mod unwatched;

pub use checker::Checker;
pub use inputs::{Inputs, is_complete};
pub use origin::Origin;
pub use simulate::reconcile_all;
pub use unwatched::Unwatched;
