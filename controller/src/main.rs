//! `cmmc-controller`: the controller over HTTP, in real time, until a signal stops it.

use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use cmmc_controller::{Metrics, Options, Planner, Surroundings};
use k8s_openapi::jiff::Timestamp;

fn main() -> ExitCode {
    let options = Options::from_command_line();
    cmmc_controller::log::init(&options.log);
    match run(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options) -> Result<()> {
    // One thread does all I/O, and plans run beside it.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(Planner::STACK).build()?;
    let result = runtime.block_on(async {
        let stop = stop_signal()?;
        let surroundings = Surroundings {
            transport: cmmc_controller::connect(options.kubeconfig.as_deref()).await?,
            dial: Arc::new(cmmc_controller::dial),
            clock: Arc::new(Timestamp::now),
            metrics: Metrics::new()?.into(),
            planner: Planner::Threads,
        };
        Box::pin(cmmc_controller::run(options, surroundings, stop)).await
    });
    runtime.shutdown_background();
    result
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
