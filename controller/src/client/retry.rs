//! The one retry policy: the wait doubles with each failure, between two bounds.

use std::time::Duration;

use tokio::time::Instant;

/// A watch that has stayed open for this long has not failed, and resets its backoff.
pub const HEALTHY_WATCH: Duration = Duration::from_millis(900);

#[derive(Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    pub const RECONCILE: Self = Self { first: Duration::from_millis(20), longest: Duration::from_secs(30) };
    /// It stops growing early, since no change is seen while a watch waits.
    pub const WATCH: Self = Self { longest: Duration::from_millis(5120), ..Self::RECONCILE };
    pub const FORBIDDEN_READ: Self = Self { first: Duration::from_millis(200), longest: Duration::from_mins(1) };
    pub const KEY_SERVICE: Self = Self { first: Duration::ZERO, longest: Duration::from_mins(1) };
    /// For a run of a validator that gave no verdict, and for cleaning up after one.
    pub const VALIDATOR: Self = Self { first: Duration::from_secs(1), longest: Duration::from_mins(1) };
    /// For a write that another writer keeps undoing.
    pub const CONTESTED_WRITE: Self = Self { first: Duration::from_secs(2), longest: Duration::from_mins(5) };
    /// For a claim on a key that the webhook has not taken.
    pub const KEPT_CLAIM: Self = Self { first: Duration::from_secs(1), longest: Duration::from_mins(1) };

    pub fn doubled(self, times: u32) -> Duration {
        self.first.saturating_mul(1 << times.min(16)).min(self.longest)
    }

    /// The wait after so many failures in a row, with jitter.
    pub fn after_failures(self, failures: u32) -> Duration {
        self.doubled(failures).mul_f64(0.8 + 0.2 * fastrand::f64())
    }

    /// When to try again, for a caller that counts no failures. To wait for as long as it has failed doubles too.
    pub fn next_try(self, failing_since: Instant) -> Instant {
        Instant::now() + failing_since.elapsed().clamp(self.first, self.longest)
    }
}
