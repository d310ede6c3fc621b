//! The real controller against a model of the API server, under paused time. One seed decides all that happens.
//!
//! ```text
//! operations ──────────────► api ◄──── network ◄──── replica: cmmc_controller::run
//!     │ who wrote what        │ versions   ▲
//!     ▼                       ▼            │
//!   world ────────────────► check       faults
//! ```
//!
//! Each module below uses only those above it.

pub mod api;
mod format;
mod journal;

mod setting;
mod world;

mod network;

mod check;
mod replica;

mod stage;
mod step;

mod plugin;

mod operations;

mod faults;

mod trials;

pub mod history;

pub mod batch;
