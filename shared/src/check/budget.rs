//! The steps that one rule may take. Loops and costly functions count theirs here.

use std::cell::Cell;

/// What one rule may spend on one fragment, or on one whole value.
pub const MAX_STEPS: usize = 100_000;

thread_local! {
    /// Evaluation is synchronous, so a thread runs at most one rule at a time.
    pub static STEPS: Cell<usize> = const { Cell::new(0) };
}

pub fn is_spent() -> bool {
    STEPS.get() > MAX_STEPS
}

/// Counts these steps. Returns whether the rule may take them.
pub fn spend(steps: usize) -> bool {
    STEPS.set(STEPS.get() + steps.min(MAX_STEPS + 1));
    !is_spent()
}
