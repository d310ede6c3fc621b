//! Runs a worker on the keys of its queue, a limited number at a time, and retries those that fail.

use std::{fmt::Display, hash::Hash, panic::AssertUnwindSafe, time::Duration};

use futures::{FutureExt as _, StreamExt as _, stream::FuturesUnordered};
use tokio::{sync::watch, time::Instant};
use tracing::{debug, error, warn};

use super::Context;
use crate::{
    client::{Error, Result},
    watch::Queue,
};

/// What `Ready` says after a panic. The panic's own message could quote a Secret.
pub const PANICKED: &str = "the controller panicked, and will try again; please report this, with its log";

pub trait Worker {
    type Key: Clone + Ord + Hash + Display;
    /// Its name in logs and metrics.
    const NAME: &str;

    /// `since` is when the key became due. The future may be dropped at any point, as in a crash.
    async fn reconcile(&self, key: &Self::Key, since: Instant) -> Result<()>;

    /// Says in `Ready` that a reconcile has panicked, so that an old verdict does not pass for current.
    async fn report_panic(&self, _: &Self::Key) -> Result<()> {
        Ok(())
    }
}

pub struct Pool<'a> {
    context: &'a Context,
    pub slots: usize,
    /// How many reconciles are running without a slot.
    slotless: watch::Sender<usize>,
}

impl<'a> Pool<'a> {
    pub fn new(context: &'a Context, slots: usize) -> Self {
        Self { context, slots, slotless: watch::Sender::default() }
    }

    /// Frees the calling reconcile's slot while it waits, so that what it waits for stalls no other key.
    pub async fn without_slot<T>(&self, wait: impl Future<Output = T>) -> T {
        struct TakeSlotOnDrop<'a>(&'a watch::Sender<usize>);
        impl Drop for TakeSlotOnDrop<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|count| *count -= 1);
            }
        }
        self.slotless.send_modify(|count| *count += 1);
        let _guard = TakeSlotOnDrop(&self.slotless);
        wait.await
    }

    pub async fn run<W: Worker>(&self, queue: &Queue<W::Key>, worker: &W) {
        // Each series is there from the start, at zero.
        self.context.metrics.reconcile_errors.with_label_values(&[W::NAME]);
        for result in ["success", "requeue", "error"] {
            self.context.metrics.reconciles.with_label_values(&[W::NAME, result]);
        }
        let mut running = FuturesUnordered::new();
        let mut slotless = self.slotless.subscribe();
        loop {
            let busy = running.len();
            let next = async {
                drop(slotless.wait_for(|slotless| busy < self.slots + slotless).await);
                self.context.cache.until_complete_or_down().await;
                queue.next().await
            };
            tokio::select! {
                biased;
                Some(()) = running.next() => {}
                (key, since) = next => running.push(self.run_one(queue, worker, key, since)),
            }
        }
    }

    async fn run_one<W: Worker>(&self, queue: &Queue<W::Key>, worker: &W, key: W::Key, since: Instant) {
        let Context { cache, metrics, .. } = self.context;
        let controller = W::NAME;
        let timer = metrics.reconcile_time.with_label_values(&[controller]).start_timer();
        let attempt = async {
            let result = AssertUnwindSafe(Box::pin(worker.reconcile(&key, since))).catch_unwind().await;
            if result.is_err() {
                // If this fails, the next panic reports again.
                let _ = AssertUnwindSafe(Box::pin(worker.report_panic(&key))).catch_unwind().await;
            }
            result
        };
        let result = tokio::select! {
            biased;
            // Its answers may be from before a restore, with versions that would pass for newer than the lists'.
            () = cache.next_relist() => Ok(Err(Error::Incomplete("everything"))),
            result = attempt => result,
        };
        timer.observe_duration();
        // A reconcile with nothing to do never waits, and thousands in a row would starve the Lease and the watches.
        tokio::task::yield_now().await;

        let count = |result| metrics.reconciles.with_label_values(&[controller, result]).inc();
        let pause = if let Ok(Err(error)) = &result { error.pause() } else { Duration::ZERO };
        match result {
            Ok(Ok(())) => {
                count("success");
                return queue.succeeded(&key);
            }
            Ok(Err(error)) if error.needs_fresh_view() => {
                debug!(controller, object = %key, %error, "reading again");
                count("requeue");
                return queue.failed(key, pause);
            }
            Ok(Err(error)) => warn!(controller, object = %key, %error, "reconcile failed; trying again"),
            Err(_) => error!(controller, object = %key, "reconcile panicked; trying again"),
        }
        metrics.reconcile_errors.with_label_values(&[controller]).inc();
        count("error");
        queue.failed(key, pause);
    }
}
