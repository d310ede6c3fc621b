//! Paces writes by their bytes, since etcd keeps every version until its next compaction.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::cache::News;

/// So much is written at once, and then so much a second, with no pause longer than this.
pub struct Rate {
    burst: u32,
    per_second: u32,
    longest_pause: Duration,
}

/// For what one namespace causes in one target, and for a MergeSource's status.
pub const OF_ONE: Rate = Rate { burst: 8 << 20, per_second: 256 << 10, longest_pause: Duration::from_secs(4) };
/// For what all namespaces cause in one target.
const OF_ALL: Rate = Rate { burst: 32 << 20, per_second: 2 << 20, longest_pause: Duration::from_millis(500) };

/// When all that was written will have been paid for.
#[derive(Clone, Copy, Default)]
pub struct Debt(Option<Instant>);

impl Rate {
    fn time_for(&self, bytes: u32) -> Duration {
        Duration::from_secs(bytes.into()) / self.per_second
    }
}

impl Debt {
    fn left(self) -> Duration {
        self.0.map_or(Duration::ZERO, |paid| paid.duration_since(Instant::now()))
    }

    pub fn pause(self, rate: &Rate) -> Duration {
        self.left().saturating_sub(rate.time_for(rate.burst))
    }

    pub fn add(&mut self, bytes: usize, rate: &Rate) {
        let owed = self.left() + rate.time_for(bytes.try_into().unwrap_or(u32::MAX));
        self.0 = Some(Instant::now() + owed.min(rate.time_for(rate.burst) + rate.longest_pause));
    }
}

/// The debts of one target.
#[derive(Clone, Default)]
pub struct Pace {
    of_all: Debt,
    of_namespaces: HashMap<Arc<str>, Debt>,
}

impl Pace {
    /// The shortest pause among the namespaces that have changed. A change that is no namespace's never waits.
    pub fn pause(&self, news: &News) -> Duration {
        let pause = |namespace: &Option<Arc<str>>| {
            let own = self.of_namespaces.get(namespace.as_ref()?).copied().unwrap_or_default();
            Some(own.pause(&OF_ONE).max(self.of_all.pause(&OF_ALL)))
        };
        news.iter().map(pause).min().flatten().unwrap_or_default()
    }

    pub fn add(&mut self, news: &News, bytes: usize) {
        self.of_all.add(bytes, &OF_ALL);
        self.of_namespaces.retain(|_, debt| !debt.left().is_zero());
        for namespace in news.iter().flatten() {
            self.of_namespaces.entry(namespace.clone()).or_default().add(bytes, &OF_ONE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn news(namespaces: &[&str]) -> News {
        namespaces.iter().map(|it| Some((*it).into())).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_namespace_that_has_written_much_waits() {
        let mut pace = Pace::default();
        pace.add(&news(&["a"]), 8 << 20);
        assert_eq!(pace.pause(&news(&["a"])), Duration::ZERO);
        pace.add(&news(&["a"]), 512 << 10);
        assert_eq!(pace.pause(&news(&["a"])), Duration::from_secs(2));
        assert_eq!(pace.pause(&news(&["a", "b"])), Duration::ZERO);
        assert_eq!(pace.pause(&[Some("a".into()), None].into()), Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn no_debt_makes_a_long_pause() {
        let mut pace = Pace::default();
        pace.add(&news(&["a"]), 1 << 30);
        assert_eq!([&["a"], &["b"]].map(|it| pace.pause(&news(it)).as_millis()), [4000, 500]);
    }
}
