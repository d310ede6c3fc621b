//! Runs the planner off the thread that renews the Lease.

use cmmc_shared::{plan::Plan, select::Snapshot};

use crate::client::{Error, Result};

pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Unanswered("planning failed; please report this".into()))
}

pub async fn plan(snapshot: Snapshot) -> Result<(Snapshot, Plan)> {
    aside(move || {
        let plan = cmmc_shared::plan::plan(&snapshot);
        (snapshot, plan)
    })
    .await
}
