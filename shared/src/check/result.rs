//! What parsing and checking one fragment has found.

use std::sync::Arc;

use crate::{
    api::Diagnostic,
    format::{Container, Digest},
};

/// It is small, and is all that is kept of a large fragment that is rejected.
#[derive(Clone, Default)]
pub struct CheckResult {
    /// Why it is rejected.
    pub problem: Option<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// How it fails the checks whose action is `Warn`.
    pub warned: Option<Diagnostic>,
    /// If a check rejects it, the digests of its entries. They show whether it only revokes.
    pub failing: Option<Arc<[Digest]>>,
    pub container: Option<Container>,
    /// The size of the clear text.
    pub bytes: usize,
    /// What it counts towards a quota, in bytes.
    pub counted: usize,
    /// About how much memory its entries take in a plan.
    pub cost: usize,
    /// About how long it took to parse and check, in steps of a rule.
    pub work: usize,
}
