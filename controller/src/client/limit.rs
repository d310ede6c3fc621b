//! The client's rate limit: one token bucket, half of which is kept for targets.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// What a target's write depends on.
    Foreground,
    /// Annotations, Events, MergeSources, contracts, history and the webhook. They get what the foreground leaves.
    Background,
    /// The Lease, and what every replica does at its start. These wait for no token and need no leadership.
    Unconditional,
}

pub struct Limit {
    rate: f64,
    burst: f64,
    /// The tokens, and when they were counted. Below zero, requests are waiting for them.
    bucket: Mutex<(f64, Instant)>,
}

impl Limit {
    pub fn new(rate: f64, burst: u32) -> Self {
        Self { rate, burst: burst.into(), bucket: Mutex::new((burst.into(), Instant::now())) }
    }

    /// The same limit, with a bucket of its own.
    pub fn another(&self) -> Self {
        Self { rate: self.rate, burst: self.burst, bucket: Mutex::new((self.burst, Instant::now())) }
    }

    pub async fn wait(&self, lane: Lane) {
        let reserve = match lane {
            Lane::Unconditional => return,
            Lane::Foreground => None,
            Lane::Background => Some((self.burst / 2.0).floor()),
        };
        loop {
            let (lacking, taken) = {
                let mut bucket = self.bucket.lock();
                let tokens = self.burst.min(bucket.0 + bucket.1.elapsed().as_secs_f64() * self.rate);
                let lacking = reserve.unwrap_or(0.0) + 1.0 - tokens;
                let taken = reserve.is_none() || lacking <= 0.0;
                *bucket = (tokens - f64::from(taken), Instant::now());
                (lacking, taken)
            };
            if lacking > 0.0 {
                tokio::time::sleep(Duration::from_secs_f64(lacking / self.rate).max(Duration::from_millis(1))).await;
            }
            if taken {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn time(limit: &Limit, lane: Lane, requests: usize) -> u128 {
        let start = Instant::now();
        for _ in 0..requests {
            limit.wait(lane).await;
        }
        (start.elapsed().as_millis() + 50) / 100
    }

    #[tokio::test(start_paused = true)]
    async fn requests_past_the_burst_go_at_the_rate_and_the_lease_never_waits() {
        let limit = Limit::new(10.0, 20);
        assert_eq!(time(&limit, Lane::Foreground, 20).await, 0);
        assert_eq!(time(&limit, Lane::Foreground, 30).await, 30);
        assert_eq!(time(&limit, Lane::Unconditional, 5).await, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn background_work_leaves_half_the_burst_for_targets() {
        let limit = Limit::new(10.0, 20);
        assert_eq!(time(&limit, Lane::Background, 110).await, 100);
        assert_eq!(time(&limit, Lane::Foreground, 10).await, 0);
    }
}
