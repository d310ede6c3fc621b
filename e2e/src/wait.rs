//! Waiting on a condition, with a deadline.

use std::fmt::Debug;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// Calls `attempt` until it succeeds. Once `timeout` has passed, returns its last error.
///
/// An attempt that takes long is followed by a longer pause, so that those who wait leave the CPU to what they wait for.
pub fn poll<T>(timeout: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + timeout;
    let mut pause = Duration::from_millis(20);
    loop {
        let started = Instant::now();
        match attempt() {
            Err(_) if Instant::now() < deadline => thread::sleep(pause.max((started.elapsed() * 3).min(LONGEST_PAUSE))),
            outcome => return outcome,
        }
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

/// Calls `attempt` until it succeeds, and panics with its last error after 30 seconds.
#[track_caller]
pub fn eventually<T>(what: &str, attempt: impl FnMut() -> Result<T>) -> T {
    poll(PATIENCE, attempt).or_panic(&format!("gave up waiting for {what}"))
}

/// Calls `read` until it gives `expected`, and panics with the last value after 30 seconds.
#[track_caller]
pub fn eventually_eq<T, E>(what: &str, mut read: impl FnMut() -> T, expected: E)
where
    T: PartialEq<E> + Debug,
    E: Debug,
{
    eventually(what, || {
        let found = read();
        ensure!(found == expected, "\n   found: {found:#?}\nexpected: {expected:#?}");
        Ok(())
    });
}

pub trait OrPanic<T> {
    /// Like `expect`, with the chain of causes on one line.
    fn or_panic(self, what: &str) -> T;
}

impl<T> OrPanic<T> for Result<T> {
    #[track_caller]
    fn or_panic(self, what: &str) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{what}: {error:#}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polling_ends_at_the_deadline_with_the_last_error() {
        let mut attempts = 0;
        let outcome: Result<()> = poll(Duration::from_millis(20), || {
            attempts += 1;
            anyhow::bail!("attempt {attempts}")
        });
        assert_eq!(outcome.unwrap_err().to_string(), format!("attempt {attempts}"));
    }
}
