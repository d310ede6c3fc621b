//! Many histories, on every core.

use std::{fmt, num::NonZero, ops::Range, thread};

use parking_lot::Mutex;

use crate::{
    history::{self, Outcome},
    journal::Tally,
};

/// Documents are read by recursion, and the controller's own threads have as much.
const STACK: usize = 16 << 20;

#[derive(Default)]
pub struct Totals {
    pub histories: u64,
    pub tally: Tally,
    /// The seed and the cause of each history that failed.
    pub failures: Vec<(u64, String)>,
}

/// `progress` is called after each history.
pub fn run(seeds: Range<u64>, progress: impl Fn(&Totals) + Sync) -> Totals {
    let seeds = Mutex::new(seeds);
    let totals = Mutex::new(Totals::default());
    let work = || {
        for seed in std::iter::from_fn(|| seeds.lock().next()) {
            let outcome = history::run(seed);
            let mut totals = totals.lock();
            totals.add(outcome);
            progress(&totals);
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work).expect("a thread starts");
        }
    });
    let mut totals = totals.into_inner();
    totals.failures.sort();
    totals
}

impl Totals {
    fn add(&mut self, outcome: Outcome) {
        self.histories += 1;
        for (what, count) in outcome.tally {
            *self.tally.entry(what).or_default() += count;
        }
        self.failures.extend(outcome.failure.map(|cause| (outcome.seed, cause)));
    }

    pub fn versions(&self) -> u64 {
        self.tally.get("versions").copied().unwrap_or_default()
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failed = self.failures.len();
        write!(f, "{} histories, {} versions of targets checked, {failed} failed", self.histories, self.versions())
    }
}
