//! The one tokio runtime behind the blocking calls of this crate.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Runtime};

use crate::wait::PATIENCE;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a tokio runtime should start")
});

/// Blocks on a request, with the deadline that kube does not set. Not for a current-thread runtime's own thread.
pub fn call<T, E: Into<anyhow::Error>>(request: impl Future<Output = Result<T, E>>) -> Result<T> {
    let bounded = async { tokio::time::timeout(PATIENCE, request).await };
    let answer = tokio::task::block_in_place(|| RUNTIME.block_on(bounded));
    answer.context("the API server did not answer in time")?.map_err(Into::into)
}
