//! All that the controller takes from outside. Its timers are tokio's, which a runtime can pause.

use std::sync::Arc;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use crate::{metrics::Metrics, planner::Planner};

#[derive(Clone)]
pub struct Surroundings {
    pub transport: Transport,
    pub dial: Dial,
    /// The time of day. The election measures no time by it.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    pub metrics: Arc<Metrics>,
    pub planner: Planner,
}

/// Makes a client of an API server, with no connection open yet. Its errors quote nothing of the kubeconfig.
pub type Dial = Arc<dyn Fn(kube::Config) -> anyhow::Result<kube::Client> + Send + Sync>;

/// How the API server is reached.
#[derive(Clone)]
pub struct Transport {
    pub kube: kube::Client,
    /// What to dial again when connections have gone silent. None if it has no connections.
    pub config: Option<Arc<kube::Config>>,
    /// The server's name in logs and metrics.
    pub host: String,
    /// Whether requests impersonate someone already, which would replace the account that we name.
    pub impersonates: bool,
}

impl Surroundings {
    /// Conditions and Events have whole seconds.
    pub(crate) fn now(&self) -> Time {
        Time(Timestamp::from_second((self.clock)().as_second()).unwrap_or_default())
    }
}
