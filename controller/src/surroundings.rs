//! All that the controller takes from outside. Its timers are tokio's, which a runtime can pause.

use std::sync::Arc;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use crate::metrics::Metrics;

#[derive(Clone)]
pub struct Surroundings {
    pub transport: Transport,
    /// The time of day. The election does not go by it.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    pub metrics: Arc<Metrics>,
    pub planner: Planner,
}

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

impl Planner {
    /// A panic in `work` goes on in the caller.
    pub(crate) async fn run<T: Send + 'static>(self, work: impl FnOnce() -> T + Send + 'static) -> T {
        match self {
            Self::Inline => work(),
            Self::Threads => {
                match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
                    Ok(result) => result,
                    Err(Ok(panic)) => std::panic::resume_unwind(panic),
                    // The runtime is shutting down.
                    Err(Err(_)) => std::future::pending().await,
                }
            }
        }
    }
}
