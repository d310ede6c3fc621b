//! Leader election under client-go's rules, so that a pod of the Go controller and one of ours never both write.
//!
//! No two clocks are compared. A Lease has expired when this process has seen no change to it for its duration, and a
//! leader stops once it has failed to renew for the shorter renew deadline.

use std::time::Duration;

use anyhow::bail;
use cmmc_shared::api::{LEASE, Name};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{debug, info, warn};

use crate::{
    client::{Client, Detail, Lane, Resource, Result, pod_namespace},
    options::Election,
};

pub struct Elector {
    client: Client,
    name: Name,
    identity: String,
    times: Election,
    /// The Lease as it was last seen, and when its record last changed.
    seen: Option<(Lease, Instant)>,
    /// While we lead, the time by which we must have renewed.
    deadline: Option<Instant>,
    /// The error that was last logged, so that a repeat is not.
    last_error: Option<String>,
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

impl Elector {
    pub fn new(client: &Client, election: &Election) -> anyhow::Result<Self> {
        let namespace = election.namespace.clone().map_or_else(pod_namespace, Ok)?;
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "cmmc".into());
        client.surroundings().metrics.leader.with_label_values(&[LEASE]).set(0);
        Ok(Self {
            client: client.in_lane(Lane::Unconditional),
            name: Name::new(&namespace, LEASE),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            times: election.clone(),
            seen: None,
            deadline: None,
            last_error: None,
        })
    }

    /// Waits until we lead. Returns whether that took more than one try.
    pub async fn acquire(&mut self) -> bool {
        let mut has_waited = false;
        while !self.attempt_within(self.times.renew_deadline).await {
            if !has_waited {
                has_waited = true;
                info!(lease = %self.name, holder = self.other_holder(), "waiting for the Lease");
            }
            sleep(self.times.retry_period.mul_f64(1.0 + 0.2 * fastrand::f64())).await;
        }
        info!(lease = %self.name, identity = self.identity, "became the leader");
        self.client.surroundings().metrics.leader.with_label_values(&[LEASE]).set(1);
        has_waited
    }

    /// Renews until that fails. The process must then stop.
    pub async fn keep(&mut self) -> anyhow::Result<()> {
        while let Some(deadline) = self.deadline.filter(|deadline| Instant::now() < *deadline) {
            let renewal = async {
                sleep(self.times.retry_period).await;
                // One request that hangs must leave time for another.
                self.attempt_within(self.times.renew_deadline / 2).await
            };
            let _ = timeout_at(deadline, renewal).await;
            if self.other_holder().is_some() {
                break;
            }
        }
        self.resign();
        match self.other_holder() {
            Some(holder) => bail!("lost the Lease {}: {holder} holds it", self.name),
            None => bail!("lost the Lease {}: it could not be renewed in time", self.name),
        }
    }

    /// Frees the Lease if it is ours, so that the next leader need not wait. Nothing may be writing any more.
    pub async fn release(&mut self) {
        if self.resign().is_none() {
            return;
        }
        let attempt = async || {
            let found: Option<Lease> = self.client.get(Resource::Leases, &self.name, Detail::Whole).await?;
            let Some(mut lease) = found.filter(|lease| holder(lease) == Some(&self.identity)) else { return Ok(()) };
            let spec = lease.spec.get_or_insert_default();
            spec.holder_identity = Some(String::new());
            spec.lease_duration_seconds = Some(1);
            self.client.replace::<Lease>(Resource::Leases, &self.name, &lease).await.map(drop)
        };
        // A renewal that was cut short can still be stored between our read and our write.
        let release = async {
            match attempt().await {
                Err(error) if error.is_stale() => attempt().await,
                result => result,
            }
        };
        if let Ok(Ok(())) = timeout(self.times.renew_deadline / 2, release).await {
            info!(lease = %self.name, "released the Lease");
        } else {
            warn!(lease = %self.name, "could not release the Lease; it will expire");
        }
    }

    /// Stops all writes. Returns the deadline, if we were leading.
    fn resign(&mut self) -> Option<Instant> {
        self.client.lead_until(Instant::now());
        self.client.surroundings().metrics.leader.with_label_values(&[LEASE]).set(0);
        self.deadline.take()
    }

    fn other_holder(&self) -> Option<&str> {
        holder(&self.seen.as_ref()?.0).filter(|holder| *holder != self.identity)
    }

    async fn attempt_within(&mut self, limit: Duration) -> bool {
        let outcome = timeout(limit, self.attempt()).await;
        if outcome.is_err() {
            self.client.reconnect();
        }
        outcome == Ok(true)
    }

    async fn attempt(&mut self) -> bool {
        // Other replicas start to count when they see this renewal, which is never before now.
        let deadline = Instant::now() + self.times.renew_deadline;
        match self.acquire_or_renew().await {
            Ok(leads) => {
                self.last_error = None;
                if leads {
                    self.deadline = Some(deadline);
                    self.client.lead_until(deadline);
                }
                return leads;
            }
            Err(error) if error.is_stale() || self.last_error.as_ref() == Some(&error.to_string()) => {
                debug!(%error, "cannot update the Lease");
            }
            Err(error) => {
                warn!(lease = %self.name, %error, "cannot update the Lease; trying again");
                self.last_error = Some(error.to_string());
            }
        }
        false
    }

    async fn acquire_or_renew(&mut self) -> Result<bool> {
        let found: Option<Lease> = self.client.get(Resource::Leases, &self.name, Detail::Whole).await?;
        if let Some(lease) = &found {
            self.observe(lease);
        }
        // This holds for a deleted Lease too, since its holder may not have noticed yet.
        if self.other_holder().is_some()
            && let Some((lease, changed)) = &self.seen
        {
            let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds).unwrap_or_default();
            if changed.elapsed() < Duration::from_secs(seconds.try_into().unwrap_or_default()) {
                return Ok(false);
            }
        }

        let before = found.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let is_renewal = before.holder_identity.as_ref() == Some(&self.identity);
        let now = MicroTime((self.client.surroundings().clock)());
        let acquired = if is_renewal { before.acquire_time.clone() } else { None };
        let is_takeover = found.is_some() && !is_renewal;
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.times.lease_duration.as_secs().try_into().ok(),
            acquire_time: acquired.or(Some(now.clone())),
            renew_time: Some(now),
            lease_transitions: Some(before.lease_transitions.unwrap_or(0).saturating_add(is_takeover.into())),
            ..before
        });
        let written = if let Some(lease) = found {
            self.client.replace(Resource::Leases, &self.name, &Lease { spec, ..lease }).await?
        } else {
            let metadata = ObjectMeta { name: Some(LEASE.into()), ..ObjectMeta::default() };
            self.client.create(Resource::Leases, &self.name.namespace, &Lease { metadata, spec }).await?
        };
        self.observe(&written);
        Ok(true)
    }

    fn observe(&mut self, lease: &Lease) {
        if self.seen.as_ref().is_none_or(|(seen, _)| seen.spec != lease.spec) {
            self.seen = Some((lease.clone(), Instant::now()));
        }
    }
}
