//! Turns fetched objects into parsed and checked fragments.
//!
//! Each version of a source is parsed once, and a [`FragmentCache`] keeps the result until the source or the settings
//! change. However large and many the sources are, a [`Budget`] bounds the time that one namespace takes of a plan, and
//! [`limit_memory`] the memory.

mod budget;
mod cache;
mod memory;
mod parse;
mod read;
pub mod revocation;
mod text;

pub use budget::Budget;
pub use cache::FragmentCache;
pub use memory::{cost, limit_memory};
pub(crate) use parse::completed;
pub use parse::{BATCH, keys_to_unwrap, parse_sources, parse_within, unparsed_bytes};
pub(crate) use read::{FragmentReader, Reading};
pub(crate) use text::{Encryption, FragmentText};
