//! The planner as its front ends use it, against a cluster in memory.

// Helpers of tests may panic as tests do.
#![allow(clippy::unwrap_used)]

mod adopt;
mod carry;
mod cases;
mod contract;
mod documents;
mod formats;
mod generate;
mod histories;
mod index;
mod invariants;
mod key_order;
mod layout;
mod ledger;
mod limits;
mod memory;
mod meter;
mod misspelt;
mod neighbours;
mod order;
mod pieces;
mod quota;
mod remnants;
mod reports;
mod secrets;
mod staying;
mod validator;
mod words;
mod work;
mod world;
