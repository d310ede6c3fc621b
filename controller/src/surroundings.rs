//! All that the controller takes from outside. Its timers are tokio's, which a runtime can pause.

use std::{
    cell::Cell,
    sync::{Arc, LazyLock},
    time::Duration,
};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use tokio::{runtime::Runtime, sync::Mutex};

use crate::metrics::Metrics;

#[derive(Clone)]
pub struct Surroundings {
    pub transport: Transport,
    pub dial: Dial,
    /// The time of day. The election does not go by it.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    pub metrics: Arc<Metrics>,
    pub planner: Planner,
}

/// Makes the way to another cluster's API server.
pub type Dial = Arc<dyn Fn(kube::Config) -> anyhow::Result<kube::Client> + Send + Sync>;

/// The way to the API server.
#[derive(Clone)]
pub struct Transport {
    pub kube: kube::Client,
    /// The server's name in logs and metrics.
    pub host: String,
    /// Whether requests impersonate someone already, which would replace the account that we name.
    pub impersonates: bool,
}

/// Where plans are made.
#[derive(Clone, Copy)]
pub enum Planner {
    /// Off the thread that renews the Lease.
    Threads,
    /// In the task that asks, so that a run can be repeated exactly.
    Inline,
}

impl Surroundings {
    /// Conditions and Events have whole seconds.
    pub(crate) fn now(&self) -> Time {
        Time(Timestamp::from_second((self.clock)().as_second()).unwrap_or_default())
    }
}

/// The one thread that keeps what it has read, and whether it is taken. Work that finds it taken goes to any other.
static KEEPER: LazyLock<Option<(Runtime, Mutex<()>)>> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.max_blocking_threads(1).thread_stack_size(Planner::STACK).thread_keep_alive(Duration::from_hours(24));
    Some((builder.on_thread_start(|| IS_KEEPER.set(true)).build().ok()?, Mutex::new(())))
});

thread_local! {
    static IS_KEEPER: Cell<bool> = const { Cell::new(false) };
}

impl Planner {
    /// Documents and rules are read by recursion, within limits.
    pub const STACK: usize = 16 << 20;

    /// Whether the work that asks is on a thread that may keep readings for the next plan.
    pub(crate) fn keeps_readings() -> bool {
        IS_KEEPER.get()
    }

    /// A panic in `work` goes on in the caller.
    pub(crate) async fn run<T: Send + 'static>(self, work: impl FnOnce() -> T + Send + 'static) -> T {
        if let Self::Inline = self {
            IS_KEEPER.set(true);
            return work();
        }
        let task = match KEEPER.as_ref().and_then(|(keeper, turn)| Some((keeper, turn.try_lock().ok()?))) {
            Some((keeper, turn)) => keeper.spawn_blocking(move || (work(), turn).0),
            None => tokio::task::spawn_blocking(work),
        };
        match task.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}
