//! A work queue: a key waits once however often it is added, and never runs twice at the same time.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use crate::client::Backoff;

pub struct Queue<K> {
    state: Mutex<Keys<K>>,
    changed: Notify,
}

struct Keys<K> {
    due: HashMap<K, Instant>,
    /// The same as `due`, sorted by time.
    order: BTreeSet<(Instant, K)>,
    /// Since when each has been running.
    running: HashMap<K, Instant>,
    /// How often each has failed again after its first failure.
    failures: HashMap<K, u32>,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        let state =
            Keys { due: HashMap::new(), order: BTreeSet::new(), running: HashMap::new(), failures: HashMap::new() };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }
}

impl<K: Clone + Ord + Hash> Queue<K> {
    pub fn add(&self, key: K) {
        self.add_after(key, Duration::ZERO);
    }

    /// The earliest time asked for counts, so a burst is one run and a steady stream cannot put it off.
    pub fn add_after(&self, key: K, delay: Duration) {
        let mut state = self.state.lock();
        let due = Instant::now() + delay;
        match state.due.get(&key).copied() {
            Some(earlier) if earlier <= due => return,
            Some(later) => drop(state.order.remove(&(later, key.clone()))),
            None => {}
        }
        state.due.insert(key.clone(), due);
        state.order.insert((due, key));
        self.changed.notify_one();
    }

    /// The next key to run, and when it became due. It is safe to cancel. One task at a time may wait here.
    pub async fn next(&self) -> (K, Instant) {
        loop {
            let upcoming = {
                let mut state = self.state.lock();
                let first = state.order.iter().find(|(_, key)| !state.running.contains_key(key)).cloned();
                match first {
                    Some((due, key)) if due <= Instant::now() => {
                        state.order.remove(&(due, key.clone()));
                        state.due.remove(&key);
                        state.running.insert(key.clone(), Instant::now());
                        return (key, due);
                    }
                    first => first.map(|(due, _)| due),
                }
            };
            match upcoming {
                Some(due) => drop(tokio::time::timeout_at(due, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    pub fn succeeded(&self, key: &K) {
        let mut state = self.state.lock();
        state.running.remove(key);
        state.failures.remove(key);
        self.changed.notify_one();
    }

    /// Runs it again later, and later still after each further failure. It waits for at least `pause`.
    pub fn failed(&self, key: K, pause: Duration) {
        let failures = {
            let mut state = self.state.lock();
            state.running.remove(&key);
            *state.failures.entry(key.clone()).and_modify(|count| *count += 1).or_default()
        };
        self.add_after(key, Backoff::RECONCILE.after_failures(failures).max(pause));
        self.changed.notify_one();
    }

    /// How many times in a row it has failed.
    pub fn failures(&self, key: &K) -> u32 {
        self.state.lock().failures.get(key).map_or(0, |after_first| after_first + 1)
    }

    /// How many keys are due.
    pub fn depth(&self) -> usize {
        let now = Instant::now();
        self.state.lock().order.iter().take_while(|(due, _)| *due <= now).count()
    }

    pub fn longest_run(&self) -> Duration {
        self.state.lock().running.values().map(Instant::elapsed).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt as _;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_runs_once_at_the_earliest_time_asked_for() {
        let queue = Queue::default();
        let start = Instant::now();
        for seconds in [5, 2, 9] {
            queue.add_after("a", Duration::from_secs(seconds));
        }
        assert_eq!(queue.next().await.0, "a");
        assert_eq!(start.elapsed(), Duration::from_secs(2));
        queue.succeeded(&"a");
        assert!(tokio::time::timeout(Duration::from_secs(99), queue.next()).await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_added_while_it_runs_waits_for_that_run_and_holds_up_no_other() {
        let queue = Queue::default();
        queue.add("a");
        queue.next().await;
        queue.add("a");
        queue.add("b");
        assert_eq!(queue.next().await.0, "b");
        assert!(queue.next().now_or_never().is_none());
        queue.succeeded(&"a");
        assert_eq!(queue.next().await.0, "a");
    }

    #[tokio::test(start_paused = true)]
    async fn retries_slow_down_to_a_limit_and_a_success_resets_them() {
        let queue = Queue::default();
        let fail = async || {
            let start = Instant::now();
            queue.failed("a", Duration::ZERO);
            queue.next().await;
            start.elapsed()
        };
        let mut waits = Vec::new();
        for _ in 0..20 {
            waits.push(fail().await);
        }
        assert!(
            waits[0] <= Backoff::RECONCILE.first
                && waits[5] > Backoff::RECONCILE.first * 16
                && waits[19] <= Backoff::RECONCILE.longest,
            "{waits:?}"
        );
        queue.succeeded(&"a");
        assert!(fail().await <= Backoff::RECONCILE.first);
    }

    #[tokio::test(start_paused = true)]
    async fn a_retry_comes_no_sooner_than_the_server_asked() {
        let queue = Queue::default();
        let start = Instant::now();
        queue.failed("a", Backoff::RECONCILE.longest * 2);
        queue.next().await;
        assert_eq!(start.elapsed(), Backoff::RECONCILE.longest * 2);
    }
}
