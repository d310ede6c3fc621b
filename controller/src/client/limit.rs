//! The token bucket, and the client's rate limit, which keeps half of its bucket for targets.
//! The workers pace their writes with the same kind of bucket.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Clone, Copy)]
pub struct Rate {
    pub burst: f64,
    pub per_second: f64,
    /// The bucket goes no further below zero than it refills in this time.
    pub longest_wait: Duration,
}

#[derive(Clone)]
pub struct TokenBucket {
    rate: Rate,
    /// It is below zero when more has been taken than there was.
    tokens: f64,
    counted_at: Instant,
}

impl TokenBucket {
    pub fn full(rate: Rate) -> Self {
        Self { rate, tokens: rate.burst, counted_at: Instant::now() }
    }

    fn tokens(&self) -> f64 {
        self.rate.burst.min(self.tokens + self.counted_at.elapsed().as_secs_f64() * self.rate.per_second)
    }

    pub fn is_full(&self) -> bool {
        self.tokens() >= self.rate.burst
    }

    /// How long it takes until the bucket has this many tokens.
    pub fn time_until(&self, tokens: f64) -> Duration {
        Duration::from_secs_f64((tokens - self.tokens()).max(0.0) / self.rate.per_second)
    }

    pub fn take(&mut self, tokens: usize) {
        let lowest = -self.rate.longest_wait.as_secs_f64() * self.rate.per_second;
        self.tokens = lowest.max(self.tokens() - f64::from(u32::try_from(tokens).unwrap_or(u32::MAX)));
        self.counted_at = Instant::now();
    }
}

/// A request's priority in the rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// What a target's write depends on.
    Foreground,
    /// Annotations, Events, MergeSources, contracts, history and the webhook. They get what the foreground leaves.
    Background,
    /// The Lease, and what every replica does at its start. These wait for no token and need no leadership.
    Unconditional,
}

pub struct Limit(Mutex<TokenBucket>);

impl Limit {
    pub fn new(per_second: f64, burst: u32) -> Self {
        Self(Mutex::new(TokenBucket::full(Rate { burst: burst.into(), per_second, longest_wait: Duration::MAX })))
    }

    /// The same limit, with a bucket of its own.
    pub fn another(&self) -> Self {
        Self(Mutex::new(TokenBucket::full(self.0.lock().rate)))
    }

    pub async fn wait(&self, lane: Lane) {
        if lane == Lane::Unconditional {
            return;
        }
        loop {
            // The foreground takes its token at once and then waits for it, so the background cannot overtake it.
            let (wait, has_token) = {
                let mut bucket = self.0.lock();
                let reserved = if lane == Lane::Background { (bucket.rate.burst / 2.0).floor() } else { 0.0 };
                let wait = bucket.time_until(reserved + 1.0);
                let has_token = lane == Lane::Foreground || wait.is_zero();
                if has_token {
                    bucket.take(1);
                }
                (wait, has_token)
            };
            if !wait.is_zero() {
                tokio::time::sleep(wait.max(Duration::from_millis(1))).await;
            }
            if has_token {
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
