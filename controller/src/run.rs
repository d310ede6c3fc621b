//! Starts the parts, and stops them on a signal or when the Lease is lost.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use tokio::task::JoinSet;
use tracing::info;

use crate::{
    client::{Client, Lane},
    crds,
    fetch::{KeyService, cache::Cache},
    leader::Elector,
    options::Options,
    server::{self, probes, webhook},
    surroundings::Surroundings,
    watch::Watcher,
    workers,
};

/// Runs until `stop` ends, and then releases the Lease. To drop it instead is as harmless as a crash.
pub async fn run(options: Options, surroundings: Surroundings, stop: impl Future<Output = ()>) -> Result<()> {
    let metrics = surroundings.metrics.clone();
    let client = Client::new(surroundings, &options);
    let mut elector = if options.leader_elect { Some(Elector::new(&client, &options.election)?) } else { None };
    let mut policy = options.policy();
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
    policy.set_seed(seed);
    let cache = Arc::new(Cache::new(policy, KeyService::new(&options)));

    let mut tasks = JoinSet::new();
    if let Some(listener) = server::bind("health-probe-bind-address", &options.health_probe_bind_address).await? {
        let stuck_after = (10 * options.api.timeout).max(Duration::from_mins(10));
        tasks.spawn(server::serve(listener, probes::health(cache.clone(), stuck_after)));
    }
    if let Some(listener) = server::bind("metrics-bind-address", &options.metrics_bind_address).await? {
        tasks.spawn(server::serve(listener, probes::metrics(cache.clone(), metrics)));
    }
    if let Some(listener) = server::bind("webhook-bind-address", &options.webhook_bind_address).await? {
        // Anyone who may write a ConfigMap causes these reads, so they must not delay a target.
        let client = client.in_lane(Lane::Background);
        tasks.spawn(webhook::serve(listener, webhook::Tls::load(&options)?, cache.clone(), client));
    }
    #[cfg(unix)]
    if options.pprof {
        let address = crate::options::BindAddress(Some(("127.0.0.1".into(), options.pprof_port)));
        if let Some(listener) = server::bind("pprof-port", &address).await? {
            tasks.spawn(server::profile::serve(listener));
        }
    }
    info!(version = env!("CARGO_PKG_VERSION"), server = client.host(), "starting");

    let work = async {
        if !options.skip_crd_creation && options.policy().namespaces.is_none() {
            crds::ensure(&client.in_lane(Lane::Unconditional)).await;
        }
        for stream in cache.streams() {
            tasks.spawn(Watcher { store: cache.store.clone(), client: client.clone(), stream }.run());
        }
        tokio::select! {
            biased;
            result = lead(elector.as_mut(), &cache, &client, &options) => result,
            _ = tasks.join_next() => Err(anyhow!("a watch or a server has stopped; please report this")),
        }
    };
    let result = tokio::select! {
        biased;
        () = stop => {
            info!("stopping");
            Ok(())
        }
        result = work => result,
    };
    if let Some(elector) = &mut elector {
        elector.release().await;
    }
    if result.is_ok() && options.serves_webhook() {
        tokio::time::sleep(webhook::DRAIN).await;
    }
    result
}

async fn lead(elector: Option<&mut Elector>, cache: &Arc<Cache>, client: &Client, options: &Options) -> Result<()> {
    // A replica that cannot list must not keep the Lease from one that can.
    cache.until_complete().await;
    let reconcile = workers::run(cache.clone(), client.clone(), options);
    let Some(elector) = elector else {
        reconcile.await;
        return Ok(());
    };
    // A standby's watches may have fallen behind what the last leader wrote.
    let has_waited = tokio::select! {
        biased;
        has_waited = elector.acquire() => has_waited,
        never = stand_by(cache, options.resync_interval) => never,
    };
    if has_waited {
        cache.relist();
    }
    tokio::select! {
        biased;
        lost = elector.keep() => lost,
        () = reconcile => Ok(()),
    }
}

/// A standby reads bodies for the webhook, and must forget them as the leader does.
async fn stand_by(cache: &Cache, interval: Duration) -> bool {
    loop {
        tokio::time::sleep(interval).await;
        cache.resync();
    }
}
