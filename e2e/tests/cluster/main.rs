//! The tests that need a control plane. They are one program, so that they can share one.
//!
//! They start in the order of their names. A module with tests that wait long has a name that does not sort last.

#![cfg(test)]

mod appliers;
mod bad_input;
mod ci;
mod conformance;
mod contract;
mod corrections;
mod demo;
mod faults;
mod fixture;
mod formats;
mod gauges;
mod go_decoder;
mod helm;
mod history;
mod install;
mod leadership;
mod lifecycle;
mod losses;
mod manual;
mod migration;
mod moving_in;
mod other_writers;
mod plane;
mod plugin;
mod process;
mod profile;
mod program_validator;
mod recipes;
mod regressions;
mod retry_after;
mod rules;
mod scale;
mod standstill;
mod telemetry;
mod tenants;
mod terminating;
mod warnings;
