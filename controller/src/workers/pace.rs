//! Paces writes by their bytes, since etcd keeps every version until its next compaction.

use std::{collections::HashMap, time::Duration};

use crate::{
    client::{Rate, TokenBucket},
    watch::{Cause, Causes},
};

const MIB: f64 = 1024.0 * 1024.0;
/// For what one namespace causes in one target, and for a MergeSource's status.
pub const ONE_WRITER: Rate = Rate { burst: 8.0 * MIB, per_second: 0.25 * MIB, longest_wait: Duration::from_secs(4) };
/// For what all namespaces cause in one target.
const ALL_WRITERS: Rate = Rate { burst: 32.0 * MIB, per_second: 2.0 * MIB, longest_wait: Duration::from_millis(500) };

/// The pace of one target. A write takes its bytes afterwards, and the next waits while a bucket is below zero.
#[derive(Clone)]
pub struct Pace {
    total: TokenBucket,
    by_cause: HashMap<Cause, TokenBucket>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { total: TokenBucket::full(ALL_WRITERS), by_cause: HashMap::new() }
    }
}

impl Pace {
    /// The shortest pause among the causes. [`Cause::Other`] never waits.
    pub fn pause(&self, causes: &Causes) -> Duration {
        if causes.is_empty() || causes.contains(&Cause::Other) {
            return Duration::ZERO;
        }
        let own = |cause| self.by_cause.get(cause).map_or(Duration::ZERO, |bucket| bucket.time_until(0.0));
        causes.iter().map(own).min().unwrap_or_default().max(self.total.time_until(0.0))
    }

    pub fn add(&mut self, causes: &Causes, bytes: usize) {
        self.total.take(bytes);
        self.by_cause.retain(|_, bucket| !bucket.is_full());
        for cause in causes {
            self.by_cause.entry(cause.clone()).or_insert_with(|| TokenBucket::full(ONE_WRITER)).take(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn causes(namespaces: &[&str]) -> Causes {
        namespaces.iter().map(|&namespace| Cause::SourceIn(namespace.into())).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_namespace_that_has_written_much_waits() {
        let mut pace = Pace::default();
        pace.add(&causes(&["a"]), 8 << 20);
        assert_eq!(pace.pause(&causes(&["a"])), Duration::ZERO);
        pace.add(&causes(&["a"]), 512 << 10);
        assert_eq!(pace.pause(&causes(&["a"])), Duration::from_secs(2));
        assert_eq!(pace.pause(&causes(&["a", "b"])), Duration::ZERO);
        assert_eq!(pace.pause(&[Cause::SourceIn("a".into()), Cause::Other].into()), Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn no_write_makes_a_long_pause() {
        let mut pace = Pace::default();
        pace.add(&causes(&["a"]), 1 << 30);
        assert_eq!([&["a"], &["b"]].map(|names| pace.pause(&causes(names)).as_millis()), [4000, 500]);
    }
}
