//! A target in another cluster.
//!
//! Each reconcile reads the kubeconfig's Secret and the target afresh. The watch there only says when to reconcile, so
//! nothing depends on that cluster's versions.

mod kubeconfig;

use std::sync::Arc;

use cmmc_shared::{
    api::{Diagnostic, Kind, Name, Object, ObjectRef, Reason, SecretKeyRef, Value},
    select::{Body, Snapshot, cluster_id},
};
use tokio::{task::JoinSet, time::Instant};
use tracing::debug;

use crate::client::{Backoff, Client, HEALTHY_WATCH, Resource, Result};

const DEFAULT_KEYS: [&str; 2] = ["value", "value.yaml"];

/// The connection to one MergeTarget's cluster. Its watch ends when its last copy is dropped.
#[derive(Clone)]
pub struct Link {
    pub client: Client,
    kubeconfig: Value,
    cluster: String,
    watch: Option<(ObjectRef, Arc<JoinSet<()>>)>,
}

/// Fills in the target of a snapshot, if that is in another cluster. `link` is kept while the kubeconfig is the same.
pub async fn read_target(local: &Client, snapshot: &mut Snapshot, link: &mut Option<Link>) -> Result<()> {
    let (Some(config), Ok(id), Body::Unread) =
        (&snapshot.merge_target.spec.kube_config, &snapshot.target, &snapshot.live)
    else {
        *link = None;
        return Ok(());
    };
    if snapshot.merge_target.spec.undecodable.is_some() {
        return Ok(());
    }
    let name = Name::new(&snapshot.merge_target.name().namespace, &config.secret_ref.name);
    let secret = ObjectRef { kind: Kind::Secret, name: name.clone() };
    let opened = match local.acting_as(snapshot.account.as_ref()).get_object(&secret).await {
        Ok(Some(secret)) => Link::open(local, &secret, &config.secret_ref, link.take()).map_err(|cause| {
            Diagnostic::new(Reason::Forbidden, format_args!("the kubeconfig in Secret {name} is refused: {cause}"))
        }),
        Ok(None) => {
            Err(Diagnostic::new(Reason::Incomplete, format_args!("Secret {name} of spec.kubeConfig does not exist")))
        }
        Err(error) if error.is_forbidden() => Err(Diagnostic::new(Reason::Forbidden, error)),
        Err(error) => return Err(error),
    };
    let link = match opened {
        Ok(opened) => link.insert(opened),
        Err(problem) => {
            *link = None;
            snapshot.live = Body::Refused(problem);
            return Ok(());
        }
    };
    snapshot.cluster = Some(link.cluster.clone());
    snapshot.live = match link.client.get_object(id).await {
        Ok(found) => found.map_or(Body::Missing, |object| Body::Read(Arc::new(object))),
        Err(error) if error.is_forbidden() => Body::Refused(Diagnostic::new(Reason::Forbidden, error)),
        // A cluster that never comes back must not keep the MergeTarget for ever.
        Err(error) if snapshot.releasing => Body::Refused(Diagnostic::new(Reason::Incomplete, error)),
        Err(error) => return Err(error),
    };
    Ok(())
}

impl Link {
    fn open(
        local: &Client,
        secret: &Object,
        at: &SecretKeyRef,
        known: Option<Self>,
    ) -> std::result::Result<Self, String> {
        let keys = if at.key.is_empty() { &DEFAULT_KEYS[..] } else { &[&*at.key] };
        let text = keys.iter().find_map(|key| secret.data.get(*key));
        let text = text.ok_or_else(|| format!("it has no key {}", keys.join(" or ")))?;
        if let Some(known) = known.filter(|known| known.kubeconfig == *text) {
            return Ok(known);
        }
        let config = kubeconfig::read(text.bytes())?;
        let address = config.cluster_url.to_string();
        let cluster = cluster_id(address.trim_end_matches('/'), config.root_cert.as_deref().unwrap_or_default());
        let client = local.for_remote_cluster(config).map_err(|cause| cause.to_string())?;
        Ok(Self { client, kubeconfig: text.clone(), cluster, watch: None })
    }

    /// From now on, calls `changed` when the object may have changed, and at least once for each renewal of the watch.
    pub fn watch(&mut self, id: &ObjectRef, changed: impl Fn() + Send + Sync + 'static) {
        if self.watch.as_ref().is_none_or(|(watched, _)| watched != id) {
            let mut task = JoinSet::new();
            task.spawn(follow(self.client.clone(), id.clone(), changed));
            self.watch = Some((id.clone(), Arc::new(task)));
        }
    }
}

async fn follow(client: Client, id: ObjectRef, changed: impl Fn()) {
    let mut failures = 0;
    loop {
        let started = Instant::now();
        if let Err(error) = client.watch_one(Resource::Objects(id.kind), &id.name, &changed).await {
            debug!(target = %id, %error, "cannot watch; trying again");
            changed();
        }
        failures = if started.elapsed() < HEALTHY_WATCH { failures + 1 } else { 0 };
        tokio::time::sleep(Backoff::WATCH.after_failures(failures)).await;
    }
}
