//! Reads what the catalog lacks for a plan: the bodies of the selected objects, the data keys that only the key service
//! can unwrap, and a target in another cluster. The workers and the webhook ask for it through [`cache::Cache`].

pub mod cache;
mod gather;
mod key_service;
mod read;
pub mod remote;

pub use key_service::KeyService;
