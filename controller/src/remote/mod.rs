//! A target in another cluster.
//!
//! Each reconcile reads the kubeconfig's Secret and the target afresh. The watch there only says when to look, so
//! nothing depends on that cluster's versions.

mod kubeconfig;

use std::sync::Arc;

use cmmc_shared::{
    api::{Diagnostic, Kind, Name, Object, ObjectRef, Reason, SecretKeyRef, Value},
    select::{Body, Snapshot, cluster_id},
};
use tokio::{task::JoinSet, time::Instant};
use tracing::debug;

use crate::{
    client::{Client, Detail, Resource, Result},
    queue::{HEALTHY_WATCH, watch_backoff},
};

const DEFAULT_KEYS: [&str; 2] = ["value", "value.yaml"];

/// The way to one MergeTarget's cluster. Its watch ends with its last copy.
#[derive(Clone)]
pub struct Link {
    pub client: Client,
    kubeconfig: Value,
    cluster: String,
    watch: Option<Arc<(ObjectRef, JoinSet<()>)>>,
}

/// Fills in the target of a snapshot, if that is in another cluster. `link` is kept while the kubeconfig is the same.
pub async fn read_target(home: &Client, snapshot: &mut Snapshot, link: &mut Option<Link>) -> Result<()> {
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
    let reader = home.acting_as(snapshot.account.as_ref());
    let opened = match reader.get::<Object>(Resource::Objects(Kind::Secret), &name, Detail::Whole).await {
        Ok(Some(secret)) => Link::open(home, &secret, &config.secret_ref, link.take()).map_err(|cause| {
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
            (*link, snapshot.live) = (None, Body::Refused(problem));
            return Ok(());
        }
    };
    snapshot.cluster = Some(link.cluster.clone());
    snapshot.live = match link.client.get::<Object>(Resource::Objects(id.kind), &id.name, Detail::Whole).await {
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
        home: &Client,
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
        let client = home.abroad(config).map_err(|cause| cause.to_string())?;
        Ok(Self { client, kubeconfig: text.clone(), cluster, watch: None })
    }

    /// From now on, calls `look` when the object may have changed, and at least once for each renewal of the watch.
    pub fn watch(&mut self, id: &ObjectRef, look: impl Fn() + Send + Sync + 'static) {
        if self.watch.as_ref().is_none_or(|watch| watch.0 != *id) {
            let mut task = JoinSet::new();
            task.spawn(follow(self.client.clone(), id.clone(), look));
            self.watch = Some(Arc::new((id.clone(), task)));
        }
    }
}

async fn follow(client: Client, id: ObjectRef, look: impl Fn()) {
    let mut failures = 0;
    loop {
        let started = Instant::now();
        if let Err(error) = client.watch_one(Resource::Objects(id.kind), &id.name, &look).await {
            debug!(target = %id, %error, "cannot watch; trying again");
            look();
        }
        failures = if started.elapsed() < HEALTHY_WATCH { failures + 1 } else { 0 };
        tokio::time::sleep(watch_backoff(failures)).await;
    }
}
