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
pub mod format;
pub mod journal;
pub mod route;

pub mod setting;
pub mod world;

pub mod kubelet;
pub mod network;

pub mod check;
mod replica;

pub mod stage;
mod step;

pub mod plugin;
mod webhook;

pub mod faults;

pub mod operations;

pub mod trials;

pub mod history;

pub mod batch;
