//! One process of the controller, which is started again whenever it ends.

use std::{cell::Cell, rc::Rc, sync::Arc, time::Duration};

use anyhow::Result;
use cmmc_controller::{Metrics, Options, Planner, Surroundings, Transport};
use fastrand::Rng;
use tokio::{sync::Notify, task::JoinHandle, time::sleep};

use crate::{api::Server, journal, network::Network};

const FLAGS: [&str; 4] =
    ["cmmc-controller", "--metrics-bind-address=0", "--health-probe-bind-address=0", "--skip-crd-creation"];

pub struct Replica {
    pub name: &'static str,
    pub restarts: Rc<Cell<usize>>,
    kill: Arc<Notify>,
    stop: Arc<Notify>,
    task: JoinHandle<Result<()>>,
}

impl Replica {
    pub fn start(name: &'static str, flags: Vec<String>, server: &Server, network: &Network, mut rng: Rng) -> Self {
        let (kill, stop) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let (server, network, killed, stopped) = (server.clone(), network.clone(), kill.clone(), stop.clone());
        let restarts = Rc::new(Cell::new(0));
        let count = restarts.clone();
        let task = tokio::task::spawn_local(async move {
            loop {
                let options = Options::read(FLAGS.map(Into::into).into_iter().chain(flags.iter().map(Into::into)))?;
                let (kube, server) = (network.client(None, name, killed.clone()), server.clone());
                let (dialer, kill) = (network.clone(), killed.clone());
                let surroundings = Surroundings {
                    transport: Transport { kube, config: None, host: "model".into(), impersonates: false },
                    dial: Arc::new(move |config| Ok(dialer.client(config.cluster_url.host(), name, kill.clone()))),
                    clock: Arc::new(move || server.now()),
                    metrics: Metrics::new()?.into(),
                    planner: Planner::Inline,
                };
                tokio::select! {
                    biased;
                    () = killed.notified() => journal::note(name, "is killed"),
                    result = Box::pin(cmmc_controller::run(options, surroundings, stopped.notified())) => match result {
                        Ok(()) => journal::note(name, "has stopped"),
                        Err(error) if error.to_string().starts_with("lost the Lease") => {
                            journal::count("met: lost Lease");
                            journal::note(name, error);
                        }
                        Err(error) => return Err(error),
                    },
                }
                network.note_end_of(name);
                count.update(|count| count + 1);
                sleep(Duration::from_millis(rng.u64(1..1500))).await;
            }
        });
        Self { name, restarts, kill, stop, task }
    }

    pub fn kill(&self) {
        self.kill.notify_waiters();
    }

    /// As on a signal.
    pub fn stop(&self) {
        self.stop.notify_waiters();
    }

    /// Fails if the controller has panicked, or has ended for a cause other than a lost Lease.
    pub async fn check(&mut self) -> Result<()> {
        if self.task.is_finished() { (&mut self.task).await? } else { Ok(()) }
    }
}
