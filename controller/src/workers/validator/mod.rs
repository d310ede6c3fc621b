//! Runs validators in Pods. A reconcile only asks how a run stands, and its MergeTarget is queued when the run ends.

mod namespace;
mod pod;

use std::{collections::HashMap, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{Kind, Name, printable, shorten},
    reconcile::{Candidate, RunState},
};
use namespace::Namespace;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::{Context, Pool, pool::Worker};
use crate::{
    client::{Backoff, Detail, Resource, Result},
    options::Options,
    watch::{Cause, Queue},
};

/// How many Pods run at a time. The namespace's ResourceQuota must allow these, and some that are being deleted.
const CONCURRENT_RUNS: usize = 8;
/// So that one tenant's validators cannot take all slots.
const RUNS_FOR_ONE_NAMESPACE: usize = CONCURRENT_RUNS / 2;
/// The pause between two looks at a Pod. It is a tenth of the Pod's age, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const MAX_CAUSE: usize = 600;

pub struct Validators<'a> {
    context: &'a Context,
    /// None without the flags.
    namespace: Option<Namespace>,
    /// The one run that each MergeTarget asks for.
    runs: Mutex<HashMap<Name, Run>>,
    queue: Queue<Name>,
}

struct Run {
    candidate: Arc<Candidate>,
    state: RunState,
    /// How often in a row the candidate has got no verdict, and when it may be tried again.
    failures: u32,
    retry_at: Option<Instant>,
}

impl<'a> Validators<'a> {
    pub fn new(context: &'a Context, options: &Options) -> Self {
        let namespace = options.validator_namespace.as_deref().map(Namespace::new);
        Self { context, namespace, runs: Mutex::default(), queue: Queue::default() }
    }

    /// Without the flags, this ends at once and has asked nothing of the API server.
    pub async fn run(&self, resync_interval: Duration) {
        let Some(namespace) = &self.namespace else { return };
        let pool = Pool::new(self.context, CONCURRENT_RUNS);
        let Context { client, cache, .. } = self.context;
        tokio::join!(pool.run(&self.queue, self), namespace.keep_clean(client, cache, resync_interval));
    }

    /// Starts a run for this candidate in the place of any other, unless there is one. Also returns when to ask again,
    /// if no run will end by then.
    pub fn ask(&self, merge_target: &Name, candidate: &Candidate) -> (RunState, Option<Instant>) {
        if let Some(cause) = self.context.cache.catalog().policy.forbids_validator(&candidate.validator) {
            return (RunState::NoVerdict(cause), None);
        }
        let mut runs = self.runs.lock();
        let mut failures = 0;
        // The digest lacks the timeout, with which a run that gave no verdict may now give one.
        let is_same =
            |run: &&Run| run.candidate.digest == candidate.digest && run.candidate.validator == candidate.validator;
        if let Some(run) = runs.get(merge_target).filter(is_same) {
            if run.retry_at.is_none_or(|at| Instant::now() < at) {
                return (run.state.clone(), run.retry_at);
            }
            failures = run.failures;
        }
        let run = Run { candidate: Arc::new(candidate.clone()), state: RunState::Running, failures, retry_at: None };
        runs.insert(merge_target.clone(), run);
        self.queue.add(merge_target.clone());
        (RunState::Running, None)
    }

    /// Drops this MergeTarget's run, and stops its Pod.
    pub fn forget(&self, merge_target: &Name) {
        self.runs.lock().remove(merge_target);
    }

    /// The candidate that still needs a verdict.
    fn wanted(&self, merge_target: &Name) -> Option<Arc<Candidate>> {
        let runs = self.runs.lock();
        runs.get(merge_target).filter(|run| run.state == RunState::Running).map(|run| run.candidate.clone())
    }

    /// Returns `Running` if the verdict is no longer wanted.
    async fn run_pod(&self, namespace: &Namespace, merge_target: &Name, candidate: &Arc<Candidate>) -> RunState {
        let reservation = namespace.reserve(merge_target);
        let name = &reservation.name;
        if let Err(error) = self.create(name, merge_target, candidate).await {
            // With the name in it, `Ready` would change with each try.
            return RunState::NoVerdict(format!("cannot create its Pod: {error}").replace(&*name.name, "validator"));
        }
        let started = Instant::now();
        let mut last_seen = "the API server did not show its Pod".to_owned();
        let follow = async {
            while self.wanted(merge_target).is_some_and(|wanted| Arc::ptr_eq(&wanted, candidate)) {
                sleep((started.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
                match self.context.client.get::<Value>(Resource::Pods, name, Detail::Whole).await {
                    Ok(Some(pod)) => match pod::state(&pod, candidate) {
                        RunState::Running => last_seen = pod::last_seen(&pod, candidate),
                        ended => return ended,
                    },
                    Ok(None) => return RunState::NoVerdict("its Pod was deleted".into()),
                    Err(error) => {
                        last_seen = format!("its Pod cannot be read: {error}").replace(&*name.name, "validator");
                        sleep(error.pause()).await;
                    }
                }
            }
            RunState::Running
        };
        let limit = candidate.validator.timeout();
        let ended = timeout(limit, follow).await;
        let limit = humantime::format_duration(limit);
        ended.unwrap_or_else(|_| RunState::NoVerdict(format!("at its timeout of {limit}, {last_seen}")))
    }

    async fn create(&self, name: &Name, merge_target: &Name, candidate: &Candidate) -> Result<()> {
        let client = &self.context.client;
        let metadata = pod::metadata(name, merge_target);
        let secret = pod::secret(metadata.clone(), candidate);
        let created = client.create::<IgnoredAny>(Resource::Objects(Kind::Secret), &name.namespace, &secret).await;
        created.map_err(|error| error.redacted_for(Kind::Secret))?;
        client.create::<IgnoredAny>(Resource::Pods, &name.namespace, &pod::pod(&metadata, candidate)).await.map(drop)
    }

    fn record(&self, merge_target: &Name, candidate: &Arc<Candidate>, mut state: RunState) {
        let mut runs = self.runs.lock();
        let Some(run) = runs.get_mut(merge_target).filter(|run| Arc::ptr_eq(&run.candidate, candidate)) else { return };
        let result = match &mut state {
            RunState::Running => return,
            RunState::Passed => "passed",
            RunState::Failed(_) => "failed",
            RunState::NoVerdict(cause) => {
                *cause = printable(&shorten(cause, MAX_CAUSE));
                warn!(mergeTarget = %merge_target, cause, "the validator gives no verdict; trying again");
                run.retry_at = Some(Instant::now() + Backoff::VALIDATOR.after_failures(run.failures));
                run.failures += 1;
                "no_verdict"
            }
        };
        run.state = state;
        debug!(mergeTarget = %merge_target, result, "the validator has run");
        let Context { metrics, cache, .. } = self.context;
        *metrics.targets.lock().entry(merge_target.clone()).or_default().validator_runs.entry(result).or_default() += 1;
        cache.queues.add_target_for(merge_target.clone(), [Cause::Other], Duration::ZERO);
    }
}

impl Worker for Validators<'_> {
    type Key = Name;
    const NAME: &'static str = "validator";

    async fn reconcile(&self, merge_target: &Name, _: Instant) -> Result<()> {
        let (Some(namespace), Some(candidate)) = (&self.namespace, self.wanted(merge_target)) else { return Ok(()) };
        if namespace.runs_of(&merge_target.namespace) >= RUNS_FOR_ONE_NAMESPACE {
            self.queue.add_after(merge_target.clone(), Duration::from_millis(500));
        } else {
            let state = self.run_pod(namespace, merge_target, &candidate).await;
            self.record(merge_target, &candidate, state);
        }
        Ok(())
    }
}
