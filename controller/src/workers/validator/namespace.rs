//! Keeps the validators' namespace free of all but the objects of the runs that are under way.
//!
//! A run never deletes anything itself. One sweep serves for its end, for a crash and for a request that arrives late.

use std::{collections::HashMap, sync::Arc, time::Duration};

use cmmc_shared::api::{Kind, Name, label};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tracing::warn;

use crate::{
    client::{Backoff, Client, Detail, Resource, Result},
    watch::{Store, Stored},
};

/// A create that got no answer has arrived by then, or never will.
const SECOND_SWEEP: Duration = Duration::from_secs(25);

pub struct Namespace {
    name: String,
    /// The names that runs have, each with the namespace of its MergeTarget.
    in_use: Mutex<HashMap<Name, Arc<str>>>,
    has_leftovers: Notify,
}

/// A name that no other run has had. Its objects are deleted once this is dropped.
pub struct Reservation<'a> {
    pub name: Name,
    namespace: &'a Namespace,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.namespace.in_use.lock().remove(&self.name);
        self.namespace.has_leftovers.notify_one();
    }
}

impl Namespace {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), in_use: Mutex::default(), has_leftovers: Notify::new() }
    }

    /// How many runs the MergeTargets of this namespace have.
    pub fn runs_of(&self, namespace: &str) -> usize {
        self.in_use.lock().values().filter(|of| ***of == *namespace).count()
    }

    pub fn reserve(&self, merge_target: &Name) -> Reservation<'_> {
        let name = Name::new(&self.name, &format!("validator-{:016x}", fastrand::u64(..)));
        self.in_use.lock().insert(name.clone(), merge_target.namespace.clone());
        Reservation { name, namespace: self }
    }

    /// Sweeps at once, after each run and a while later, after what may have been a restore of etcd, and at each resync.
    pub async fn keep_clean(&self, client: &Client, store: &Store, resync_interval: Duration) {
        let mut failures = 0;
        let mut second_sweep = Instant::now() + SECOND_SWEEP;
        loop {
            let relist = store.next_relist();
            let started = Instant::now();
            let pause = match self.sweep(client).await {
                Ok(()) => {
                    failures = 0;
                    if started < second_sweep { second_sweep.duration_since(Instant::now()) } else { resync_interval }
                }
                Err(error) => {
                    if failures == 0 {
                        warn!(namespace = self.name, %error, "cannot clean up after the validators; trying again");
                    }
                    failures += 1;
                    Backoff::VALIDATOR.after_failures(failures).max(error.pause())
                }
            };
            tokio::select! {
                biased;
                () = self.has_leftovers.notified() => {}
                () = relist => {}
                () = sleep(pause) => continue,
            }
            second_sweep = Instant::now() + SECOND_SWEEP;
        }
    }

    async fn sweep(&self, client: &Client) -> Result<()> {
        for resource in [Resource::Pods, Resource::Objects(Kind::Secret)] {
            let mut listed = Vec::new();
            let add = |stored: Stored| listed.push(stored.metadata);
            client.list(resource, &self.name, label::VALIDATOR, Detail::Metadata, add).await?;
            listed
                .retain(|meta| meta.deletion_timestamp.is_none() && !self.in_use.lock().contains_key(&Name::of(meta)));
            for meta in listed {
                // The kubelet may still write a Pod's status, so any version will do.
                match client.delete(resource, &ObjectMeta { resource_version: None, ..meta }).await {
                    Err(error) if error.is_not_found() => {}
                    result => result?,
                }
            }
        }
        Ok(())
    }
}
