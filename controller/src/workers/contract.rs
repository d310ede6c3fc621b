//! Publishes, updates and removes contracts.

use std::{
    collections::HashMap,
    hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher},
    sync::Arc,
    time::Duration,
};

use cmmc_shared::{
    api::{Kind, MergeTarget, Name, Object, ObjectRef, label},
    contract::{self, Contract, Wanted},
    select::Head,
};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{info, warn};

use super::{Context, REFUSED_TRIES, pool::Worker};
use crate::{
    client::{Client, Detail, Error, Resource, Result},
    watch::Stored,
};

const CONFIG_MAPS: Resource = Resource::Objects(Kind::ConfigMap);
/// How long a deleted MergeTarget waits for its contracts to go. The queue removes what is left.
const WITHDRAWAL: Duration = Duration::from_secs(5);
/// A failure that may pass is reported after so many tries.
const QUIET_TRIES: u32 = 8;

pub struct Contracts<'a> {
    context: &'a Context,
    /// For each ConfigMap, the version that needed no change, and a hash of what was wanted of it then.
    settled: Mutex<HashMap<Name, (Box<str>, u64)>>,
}

/// What the catalog says about one contract.
struct Task {
    /// None if it is gone.
    merge_target: Option<Arc<MergeTarget>>,
    /// None if there should be no contract.
    contract: Option<Box<Contract>>,
    head: Option<Head>,
}

impl Worker for Contracts<'_> {
    type Key = Name;
    const NAME: &'static str = "contract";

    async fn reconcile(&self, name: &Name, _: Instant) -> Result<()> {
        let Some(task) = self.task(name)? else {
            self.settled.lock().remove(name);
            return Ok(());
        };
        let wanted = task.contract.as_ref().map(|contract| serde_json::json!(contract).to_string());
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(wanted);
        if let Some(head) = &task.head
            && self.settled.lock().get(name) == Some(&(head.version.clone(), hash))
        {
            return Ok(());
        }
        let error = match self.apply(name, &task).await {
            Ok(Some(version)) => {
                self.settled.lock().insert(name.clone(), (version.into(), hash));
                return Ok(());
            }
            Ok(None) => return Ok(()),
            // The namespace or the contract is going, and a watch will say so.
            Err(error) if error.is_not_found() || matches!(error, Error::Terminating) => return Ok(()),
            Err(error) => error,
        };
        let failures = self.context.cache.queues.contracts.failures(name);
        let quiet_tries = if error.is_refusal() { 0 } else { QUIET_TRIES };
        if failures == quiet_tries {
            self.warn(name, &task, &error.to_string());
        }
        if !error.is_refusal() {
            return Err(error);
        }
        // No watch shows a new right, and a new namespace often gets its RoleBinding a moment later.
        if failures < REFUSED_TRIES { Err(Error::Incomplete(CONFIG_MAPS.plural())) } else { Ok(()) }
    }
}

impl<'a> Contracts<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, settled: Mutex::default() }
    }

    /// After a restore of etcd, a version that needed no change may be given to another content.
    pub async fn forget_versions_at_each_relist(&self) {
        loop {
            self.context.cache.next_relist().await;
            self.settled.lock().clear();
        }
    }

    /// Removes a deleted MergeTarget's contracts while its service account is still known.
    pub async fn withdraw(&self, merge_target: &Name) {
        let Some(merge_target) = self.context.merge_target(merge_target) else { return };
        let names: Vec<_> = contract::places(&self.context.cache.catalog(), &merge_target).collect();
        let withdraw = async {
            for name in &names {
                if let Ok(Some(task)) = self.task(name) {
                    let _ = self.apply(name, &task).await;
                }
            }
        };
        let _ = tokio::time::timeout(WITHDRAWAL, withdraw).await;
    }

    /// None if there is nothing to do, or it cannot be known what.
    fn task(&self, name: &Name) -> Result<Option<Task>> {
        let catalog = self.context.cache.catalog();
        let head = catalog.objects.get(&ObjectRef { kind: Kind::ConfigMap, name: name.clone() }).cloned();
        // A contract's name starts with its MergeTarget's namespace.
        let home = name.name.strip_prefix(contract::PREFIX).unwrap_or_default().split('.').next().unwrap_or_default();
        // Another controller may have the MergeTarget.
        if !catalog.policy.sees(home) {
            return Ok(None);
        }
        if ["", home, &name.namespace].iter().any(|namespace| catalog.unlisted.contains_key(*namespace)) {
            return Err(Error::Incomplete(CONFIG_MAPS.plural()));
        }
        let from_home = catalog.merge_targets.range(Name::new(home, "")..);
        let merge_target = from_home
            .take_while(|(owner, _)| *owner.namespace == *home)
            .find(|(owner, _)| contract::name_in(&name.namespace, owner) == *name)
            .map(|(_, merge_target)| merge_target.clone());
        let wanted =
            merge_target.as_ref().map_or(Wanted::Nothing, |owner| Wanted::of(&catalog, owner, &name.namespace));
        let is_labelled = head.as_ref().is_some_and(|head| head.labels.get(label::CONTRACT).is_some());
        let contract = match wanted {
            Wanted::Contract(contract) => Some(contract),
            Wanted::Nothing if is_labelled => None,
            Wanted::Nothing | Wanted::Unknown => return Ok(None),
        };
        Ok(Some(Task { merge_target, contract, head }))
    }

    /// Creates, replaces or deletes the ConfigMap. Returns the version that needs no further change, if there is one.
    async fn apply(&self, name: &Name, task: &Task) -> Result<Option<String>> {
        let client = self.writer(name, task)?;
        let live: Option<Object> = match task.head {
            Some(_) => self.context.background.get(CONFIG_MAPS, name, Detail::Whole).await?,
            None => None,
        };
        let next = task.contract.as_ref().map(|contract| contract.to_object(name, live.as_ref()));
        // If no MergeTarget has this name, somebody's copy of a contract must not be taken for an old one of ours.
        let is_ours = |live: &Object| {
            contract::is_ours(live) && (task.merge_target.is_some() || contract::subject(live).is_some())
        };
        let stored: Stored = match (live, next) {
            (None, None) => return Ok(None),
            (None, Some(next)) => client.create(CONFIG_MAPS, &name.namespace, &next).await?,
            (Some(live), next) if !is_ours(&live) => {
                if next.is_some() {
                    self.warn(
                        name,
                        task,
                        "a ConfigMap of that name exists, and cmmc did not write it; rename or delete it",
                    );
                }
                return Ok(live.metadata.resource_version);
            }
            (Some(live), Some(next)) if live == next => return Ok(live.metadata.resource_version),
            (Some(live), Some(mut next)) if live.immutable != Some(true) => {
                next.metadata.managed_fields = None;
                client.replace(CONFIG_MAPS, name, &next).await?
            }
            // One that was made immutable is created again, once the watch has shown that it is gone.
            (Some(live), _) => {
                client.delete(CONFIG_MAPS, &live.metadata).await?;
                info!(contract = %name, "deleted a contract");
                return Ok(None);
            }
        };
        info!(contract = %name, "wrote a contract");
        let version = stored.metadata.resource_version.clone();
        self.context.cache.put(CONFIG_MAPS, stored);
        Ok(version)
    }

    /// The controller itself removes what is left of a MergeTarget that is gone.
    fn writer(&self, name: &Name, task: &Task) -> Result<Client> {
        let Some(merge_target) = &task.merge_target else { return Ok(self.context.background.clone()) };
        let catalog = self.context.cache.catalog();
        let own = merge_target.name();
        let account = catalog.policy.account(&own, merge_target.spec.service_account_name.as_ref());
        let borrows_our_rights = account.is_none() && task.contract.is_some() && own.namespace != name.namespace;
        if borrows_our_rights && catalog.policy.no_cross_namespace_refs {
            let message = "under --no-cross-namespace-refs, that needs a serviceAccountName".into();
            return Err(Error::status(403, "Forbidden", message));
        }
        Ok(self.context.background.acting_as(account.as_ref()))
    }

    fn warn(&self, name: &Name, task: &Task, cause: &str) {
        let verb = if task.contract.is_some() { "publish" } else { "remove" };
        let message = format!("Cannot {verb} the contract {name}: {cause}");
        if let Some(merge_target) = &task.merge_target {
            self.context.events.warn(&merge_target.metadata, "ContractFailed", &message);
        } else {
            warn!("{message}");
        }
    }
}
