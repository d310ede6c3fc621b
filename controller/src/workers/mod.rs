//! The leader's work: five queues, each with a function that brings one thing up to date.

mod contract;
mod events;
mod field_claims;
mod fight;
mod history;
mod note;
mod pace;
mod panics;
mod report;
mod resource;
mod revisions;
mod source;
mod target;
mod verdicts;

use std::{collections::HashMap, fmt::Display, hash::Hash, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use cmmc_shared::api::Name;
use futures::{FutureExt as _, StreamExt as _, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, watch},
    time::Instant,
};
use tracing::{debug, error, warn};

use self::panics::after_a_panic;
use crate::{
    cache::Cache,
    client::{Client, Error, Lane, Result},
    metrics::Metrics,
    options::Options,
    queue::Queue,
};

const CONCURRENT_NOTES: usize = 2;
const CONCURRENT_CONTRACTS: usize = 2;
const CONCURRENT_HISTORIES: usize = 2;

struct Reconciler {
    cache: Arc<Cache>,
    /// For all that a target's write depends on.
    client: Client,
    /// For everything else.
    background: Client,
    metrics: Arc<Metrics>,
    annotate_sources: bool,
    events: events::Events,
    release_timeout: Duration,
    verdicts: Mutex<verdicts::Verdicts>,
    memories: Mutex<HashMap<Name, target::Memory>>,
    /// For the statuses of MergeSources, which repeat their fragments.
    debts: Mutex<HashMap<Name, pace::Debt>>,
    contracts: Mutex<HashMap<Name, contract::Settled>>,
    histories: Mutex<HashMap<Name, history::Journal>>,
    /// How many reconciles of MergeTargets wait without a worker.
    aside: watch::Sender<usize>,
    /// Half of the workers. A target whose plans are large needs one of these, so that small ones always find a worker.
    places_for_large: Semaphore,
}

/// Reconciles until it is dropped, which is as harmless as a crash.
pub async fn run(cache: Arc<Cache>, client: Client, options: &Options) {
    let background = client.in_lane(Lane::Background);
    let (events, inbox) = events::Events::new();
    let annotate_sources = options.annotate_sources;
    let targets = options.merge_target_max_concurrent_reconciles.get() as usize;
    let sources = options.merge_source_max_concurrent_reconciles.get() as usize;
    let this = Reconciler {
        cache,
        metrics: client.around().metrics.clone(),
        client,
        background,
        annotate_sources,
        events,
        release_timeout: options.release_timeout,
        verdicts: Mutex::default(),
        memories: Mutex::default(),
        debts: Mutex::default(),
        contracts: Mutex::default(),
        histories: Mutex::default(),
        aside: watch::Sender::default(),
        places_for_large: Semaphore::new((targets / 2).max(1)),
    };
    let (this, queues) = (&this, &this.cache.queues);
    let resync = async {
        queues.open();
        this.cache.complete().await;
        loop {
            this.cache.resync();
            tokio::time::sleep(options.resync_interval).await;
            this.events.renew();
        }
    };
    // After a restore of etcd, other revisions may be there.
    let forget_revisions = async {
        loop {
            this.cache.relisting().await;
            this.histories.lock().values_mut().for_each(|journal| journal.stored = None);
        }
    };
    tokio::join!(
        this.work("mergetarget", &queues.targets, targets, |name, since| async move {
            Box::pin(after_a_panic(this.reconcile_target(&name, since), this.report_target_panic(&name))).await
        }),
        this.work("mergesource", &queues.sources, sources, |name, _| async move {
            Box::pin(after_a_panic(this.reconcile_source(&name), this.report_source_panic(&name))).await
        }),
        this.work("annotation", &queues.notes, CONCURRENT_NOTES, |id, _| async move { this.reconcile_note(&id).await }),
        this.work("contract", &queues.contracts, CONCURRENT_CONTRACTS, |name, _| async move {
            this.reconcile_contract(&name).await
        }),
        this.work("history", &queues.histories, CONCURRENT_HISTORIES, |name, _| async move {
            this.reconcile_history(&name).await
        }),
        this.events.publish(&this.background, inbox),
        resync,
        forget_revisions,
    );
}

impl Reconciler {
    /// Meanwhile the reconcile takes no worker, so that what it waits for stalls no other target.
    async fn aside<T>(&self, wait: impl Future<Output = T>) -> T {
        struct Leave<'a>(&'a watch::Sender<usize>);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|count| *count -= 1);
            }
        }
        self.aside.send_modify(|count| *count += 1);
        let _leave = Leave(&self.aside);
        wait.await
    }

    async fn work<K, F>(
        &self,
        controller: &'static str,
        queue: &Queue<K>,
        concurrency: usize,
        reconcile: impl Fn(K, Instant) -> F,
    ) where
        K: Clone + Ord + Hash + Display,
        F: Future<Output = Result<()>>,
    {
        let errors = self.metrics.reconcile_errors.with_label_values(&[controller]);
        let results = ["success", "requeue", "error"]
            .map(|result| self.metrics.reconciles.with_label_values(&[controller, result]));
        let [successes, requeues, failures] = &results;
        let run = async |(key, since): (K, Instant)| {
            let timer = self.metrics.reconcile_time.with_label_values(&[controller]).start_timer();
            let result = tokio::select! {
                biased;
                // Its answers may be from before a restore, with versions that would pass for newer than the lists'.
                () = self.cache.relisting() => Ok(Err(Error::Incomplete("everything"))),
                result = AssertUnwindSafe(reconcile(key.clone(), since)).catch_unwind() => result,
            };
            timer.observe_duration();
            // A reconcile with nothing to do never waits, and thousands in a row would starve the Lease and the watches.
            tokio::task::yield_now().await;
            let pause = if let Ok(Err(error)) = &result { error.pause() } else { Duration::ZERO };
            match result {
                Ok(Ok(())) => {
                    successes.inc();
                    return queue.succeeded(&key);
                }
                Ok(Err(error)) if error.asks_for_a_new_view() => {
                    debug!(controller, object = %key, %error, "reading again");
                    requeues.inc();
                    return queue.failed(key, pause);
                }
                Ok(Err(error)) => warn!(controller, object = %key, %error, "reconcile failed; trying again"),
                Err(_) => error!(controller, object = %key, "reconcile panicked; trying again"),
            }
            errors.inc();
            failures.inc();
            queue.failed(key, pause);
        };
        let mut running = FuturesUnordered::new();
        let mut aside = self.aside.subscribe();
        loop {
            let busy = running.len();
            let has_room = |aside: &usize| busy < concurrency + if controller == "mergetarget" { *aside } else { 0 };
            let next = async {
                drop(aside.wait_for(has_room).await);
                self.cache.decided().await;
                queue.next().await
            };
            tokio::select! {
                biased;
                Some(()) = running.next() => {}
                next = next => running.push(run(next)),
            }
        }
    }
}
