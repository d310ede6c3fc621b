//! The leader's work. There are six queues, and for each a worker that brings one thing up to date:
//!
//! | Worker | Writes |
//! |---|---|
//! | [`Targets`] | a target, and its MergeTarget's status and finalizer |
//! | [`Sources`] | a MergeSource's status and finalizer |
//! | [`Annotations`] | our annotations on a selected object |
//! | [`Contracts`] | a contract |
//! | [`History`] | a MergeTarget's MergeRevisions |
//! | [`Validators`] | the Pod and the Secret of a validator's run |
//!
//! Only the first merges. It needs the verdicts of the last, and a failure of the others never holds it up.

mod annotation;
mod context;
mod contract;
mod events;
mod history;
mod pace;
mod pool;
mod source;
mod target;
mod validator;
mod verdicts;

use std::sync::Arc;

use self::{
    annotation::Annotations, context::Context, contract::Contracts, events::Events, history::History, pool::Pool,
    source::Sources, target::Targets, validator::Validators,
};
use crate::{client::Client, fetch::cache::Cache, options::Options};

/// How many annotations, contracts and histories are written at a time.
const BACKGROUND_CONCURRENCY: usize = 2;
/// How often a refused annotation or contract is tried. With the queue's backoff, that takes about three minutes.
const REFUSED_TRIES: u32 = 16;

/// Reconciles until it is dropped, which is as harmless as a crash.
pub async fn run(cache: Arc<Cache>, client: Client, options: &Options) {
    let (events, inbox) = Events::new();
    let context = &Arc::new(Context::new(cache, client, events));
    let Context { cache, events, .. } = &**context;
    let target_pool = Pool::new(context, options.merge_target_max_concurrent_reconciles.get() as usize);
    let source_pool = Pool::new(context, options.merge_source_max_concurrent_reconciles.get() as usize);
    let annotation_pool = Pool::new(context, BACKGROUND_CONCURRENCY);
    let contract_pool = Pool::new(context, BACKGROUND_CONCURRENCY);
    let history_pool = Pool::new(context, BACKGROUND_CONCURRENCY);

    let annotations = Annotations { context, is_enabled: options.annotate_sources };
    let contracts = Contracts::new(context);
    let history = History::new(context.clone());
    let sources = Sources::new(context, &annotations);
    let validators = Validators::new(context, options);
    let targets = Targets::new(context, &target_pool, &contracts, &history, &validators, options);

    let resync = async {
        cache.queues.open();
        cache.until_complete().await;
        loop {
            cache.resync();
            tokio::time::sleep(options.resync_interval).await;
            events.renew();
        }
    };
    tokio::join!(
        target_pool.run(&cache.queues.targets, &targets),
        source_pool.run(&cache.queues.sources, &sources),
        annotation_pool.run(&cache.queues.annotations, &annotations),
        contract_pool.run(&cache.queues.contracts, &contracts),
        history_pool.run(&cache.queues.histories, &history),
        validators.run(options.resync_interval),
        events.publish(&context.background, inbox),
        resync,
        history.forget_revisions_at_each_relist(),
        contracts.forget_versions_at_each_relist(),
        targets.forget_inputs_at_each_relist(),
    );
}
