//! A reconcile that panics says so in `Ready`, so that an old verdict does not pass for current.

use std::panic::{AssertUnwindSafe, resume_unwind};

use cmmc_shared::{
    api::Name,
    report::{unplanned_status, unread_source_status},
};
use futures::FutureExt as _;

use super::Reconciler;
use crate::client::{Resource, Result};

/// The panic's own message could quote a Secret.
const CAUSE: &str = "the controller panicked, and will try again; please report this, with its log";

/// Runs `reconcile`. If that panics, runs `report`, and then lets the panic go on to be counted and retried.
pub async fn after_a_panic(
    reconcile: impl Future<Output = Result<()>>,
    report: impl Future<Output = Result<()>>,
) -> Result<()> {
    match AssertUnwindSafe(reconcile).catch_unwind().await {
        Ok(result) => result,
        Err(panic) => {
            // If it fails, the next panic reports again.
            let _ = report.await;
            resume_unwind(panic)
        }
    }
}

impl Reconciler {
    pub(super) async fn report_target_panic(&self, name: &Name) -> Result<()> {
        let Some(merge_target) = self.merge_target(name) else { return Ok(()) };
        self.metrics.targets.lock().entry(name.clone()).or_default().readiness.ready = "False".into();
        let status = unplanned_status(&merge_target, CAUSE, &self.client.around().now());
        if merge_target.status.as_ref() != Some(&status) {
            self.set_status(Resource::MergeTargets, &merge_target.metadata, &status).await?;
        }
        Ok(())
    }

    pub(super) async fn report_source_panic(&self, name: &Name) -> Result<()> {
        let Some(source) = self.cache.catalog().merge_sources.get(name).cloned() else { return Ok(()) };
        self.metrics.sources.lock().entry(name.clone()).or_default().ready = "False".into();
        let status = unread_source_status(&source, CAUSE, &self.client.around().now());
        if source.status.as_ref() != Some(&status) {
            self.set_status(Resource::MergeSources, &source.metadata, &status).await?;
        }
        Ok(())
    }
}
