//! Merged values, as the programs that use them read them. `.ci/debian-checks` runs these tests.

// Helpers of tests may panic as tests do.
#![allow(clippy::unwrap_used)]

mod env;
mod ini;
mod key;
mod pem;
mod properties;
mod recipes;
mod trial;
