//! A controller behind its own proxy.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use cmmc_e2e::{Controller, Fate, Plane, Proxy, Request, eventually_eq, poll};

pub struct Replica {
    pub controller: Controller,
    pub proxy: Proxy,
}

impl Replica {
    /// Watches are renewed often, so that faults reach them soon. By default, no resync covers for a missed change.
    pub fn start(plane: &Plane, flags: &[&str]) -> Self {
        let proxy = Proxy::start(plane).unwrap();
        let election = [
            format!("--leader-election-namespace={}", Controller::NAMESPACE),
            "--leader-election-lease-duration=7s".into(),
            "--leader-election-renew-deadline=6s".into(),
            "--leader-election-retry-period=300ms".into(),
        ];
        let builder = Controller::builder(plane).kubeconfig(proxy.kubeconfig()).args(election);
        Self { controller: builder.args(["--kube-api-timeout=3s"]).args(flags).start().unwrap(), proxy }
    }

    /// Lets so many of the requests that `counts` picks pass, and gives the next this fate. After that nothing gets
    /// through, as if it had died. The flag is set from that moment, which is before the proxy's record shows it.
    pub fn fail_from(&self, counts: fn(&Request) -> bool, mut passing: usize, fate: Fate) -> Arc<AtomicBool> {
        let is_dead = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_dead);
        self.proxy.set_rule(move |request| {
            if is_dead.load(SeqCst) {
                Fate::Hang
            } else if counts(request) && passing == 0 {
                is_dead.store(true, SeqCst);
                fate
            } else {
                passing -= usize::from(counts(request));
                Fate::Pass
            }
        });
        flag
    }

    /// Waits until the work that is under way has ended: a watch lives its whole life with no write.
    pub fn await_quiet(&self) {
        let is_quiet = || {
            let before = self.proxy.writes().len();
            self.await_renewed_watch();
            anyhow::ensure!(self.proxy.writes().len() == before, "it still writes");
            Ok(())
        };
        poll(Duration::from_mins(2), is_quiet).unwrap();
    }

    /// Waits through the whole life of one watch.
    fn await_renewed_watch(&self) {
        let is_counted = |request: &Request| request.is_watch && request.path.ends_with("/namespaces");
        let watches = || self.proxy.requests().iter().filter(|(request, _)| is_counted(request)).count();
        let before = watches();
        eventually_eq("two more watches", || watches() >= before + 2, true);
    }

    /// On a busy machine a leader can miss its renewals and exit, as it must. Kubernetes would then start it again.
    pub fn restart_if_deposed(&mut self) {
        if self.controller.logs().trim_end().ends_with("it could not be renewed in time") {
            self.controller.restart().unwrap();
        }
    }

    /// Kills it, and starts it with no faults.
    pub fn restart(&mut self) {
        self.controller.kill();
        self.proxy.set_rule(|_| Fate::Pass);
        self.controller.restart().unwrap();
    }
}
