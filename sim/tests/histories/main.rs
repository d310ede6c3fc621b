//! The histories that every change must pass.
#![cfg(test)]

mod catch_up;
mod first_merge;
mod limits;
mod passing_faults;
mod revisions;
mod script;
mod takeover;
mod validator;
mod wrong_outcomes;

use cmmc_sim::{batch, history};

/// What the histories must have met, so that a fault which stops striking, or a check that is never reached, is noticed.
const MET: &[&str] = &[
    "met: a cluster that is away",
    "met: gap in the history",
    "met: record lost with a process",
    "met: record lost with an answer",
    "met: record refused",
    "met: record lost in a restore",
    "met: no record of an adoption",
    "met: no record of a release",
    "met: undo",
    "met: undo that rightly refuses",
    "met: undo of an edit whose record is lost",
    "met: write for a second MergeSource of one key",
    "met: write of a second key",
    "met: write of a pattern's key",
    "met: key of a pattern that went with its source",
    "met: release of a key",
    "met: conflict",
    "met: entry that outlives one of its two teams",
    "met: order of adopted entries",
    "met: adoption",
    "met: apply that keeps merged entries",
    "met: apply past the webhook",
    "met: run that fails",
    "met: run with no verdict",
    "met: write of data that has passed",
    "met: 403 for an account",
    "met: 403 for the controller",
    "met: 409",
    "met: 410",
    "met: 413",
    "met: 429",
    "met: 500",
    "met: crash at a write",
    "met: lagging watch",
    "met: late write",
    "met: lost Lease",
    "met: lost reply",
    "met: no connection",
    "met: partition",
    "met: policy",
    "met: base too large for the status",
];

#[test]
fn a_thousand_histories_lose_nothing_and_come_to_rest() {
    let totals = batch::run(0..1000, |_| {});
    if let Some((seed, cause)) = totals.failures.first() {
        let seeds: Vec<_> = totals.failures.iter().map(|(seed, _)| seed).collect();
        let trace = history::run(*seed).trace;
        panic!("{trace}seed {seed}: {cause}\nthese seeds fail: {seeds:?}\nhint: cargo xtask sim --seed {seed}");
    }
    let missed: Vec<_> =
        history::step_names().chain(MET.iter().copied()).filter(|name| !totals.tally.contains_key(name)).collect();
    assert!(missed.is_empty(), "no history had {missed:?}");
    assert!(totals.versions() > 3 * totals.histories, "{totals}");
}

#[test]
fn one_seed_gives_one_trace() {
    let mut last = String::new();
    for seed in 0..25 {
        let (first, second) = (history::run(seed).trace, history::run(seed).trace);
        let difference = first.lines().zip(second.lines()).find(|(one, other)| one != other);
        assert!(first == second, "seed {seed} gives two traces: {difference:#?}");
        assert!(std::mem::replace(&mut last, first) != second, "seed {seed} gives the trace of the one before");
    }
}
