//! Warning Events. They are sent in the background, and one that is lost is not retried.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher},
};

use cmmc_shared::{name::Name, problem::shorten};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::mpsc;
use tracing::{debug, warn};

use super::now;
use crate::{
    cache::Stored,
    client::{Client, Detail, FIELD_MANAGER, Resource, Result},
};

const BACKLOG: usize = 1024;

/// A reason and a message.
type Warning = (String, String);

pub struct Events {
    outbox: mpsc::Sender<Event>,
    /// The warnings that hold until further notice. Events expire, so these are renewed.
    standing: Mutex<BTreeMap<(Resource, Name), Vec<Warning>>>,
}

struct Event {
    resource: Resource,
    name: Name,
    uid: Option<String>,
    warning: Warning,
}

impl Events {
    /// The future sends them.
    pub fn new(client: Client) -> (Self, impl Future<Output = ()>) {
        let (outbox, mut inbox) = mpsc::channel::<Event>(BACKLOG);
        let sending = async move {
            let (mut counts, mut has_complained) = (HashMap::new(), false);
            while let Some(event) = inbox.recv().await {
                match event.send(&client, &mut counts).await {
                    Err(error) if error.is_forbidden() && !std::mem::replace(&mut has_complained, true) => {
                        warn!(%error, "cannot write Events, because a right is missing");
                    }
                    Err(error) => debug!(%error, object = %event.name, "cannot write an Event"),
                    Ok(()) => {}
                }
            }
        };
        (Self { outbox, standing: Mutex::default() }, sending)
    }

    /// Tells of something that has happened.
    pub fn warn_once(&self, resource: Resource, about: &ObjectMeta, reason: &str, message: &str) {
        let name = Name::of(about);
        warn!(object = %name, reason, "{message}");
        let _ = self.outbox.try_send(Event {
            resource,
            name,
            uid: about.uid.clone(),
            warning: (reason.into(), message.into()),
        });
    }

    /// Sets the warnings that now hold for an object. `told` are those that it shows already, as after a restart.
    pub fn stand(&self, resource: Resource, name: &Name, warnings: Vec<Warning>, told: &[Warning]) {
        let mut standing = self.standing.lock();
        let before = standing.remove(&(resource, name.clone())).unwrap_or_default();
        warnings
            .iter()
            .filter(|warning| !before.contains(warning) && !told.contains(warning))
            .for_each(|warning| self.post(resource, name, warning));
        if !warnings.is_empty() {
            standing.insert((resource, name.clone()), warnings);
        }
    }

    pub fn forget(&self, resource: Resource, name: &Name) {
        self.stand(resource, name, Vec::new(), &[]);
    }

    pub fn renew(&self) {
        for ((resource, name), warnings) in self.standing.lock().iter() {
            warnings.iter().for_each(|warning| self.post(*resource, name, warning));
        }
    }

    fn post(&self, resource: Resource, name: &Name, warning: &Warning) {
        let _ = self.outbox.try_send(Event { resource, name: name.clone(), uid: None, warning: warning.clone() });
    }
}

impl Event {
    /// The same warning about the same object has the same name, and only counts up.
    async fn send(&self, client: &Client, counts: &mut HashMap<u64, u32>) -> Result<()> {
        let Self { resource, name: Name { namespace, name }, warning: (reason, message), .. } = self;
        // `kubectl describe` finds Events by the object's UID.
        let uid = match &self.uid {
            Some(uid) => Some(uid.clone()),
            None => client
                .get::<Stored>(*resource, &self.name, Detail::Metadata)
                .await?
                .and_then(|found| found.metadata.uid),
        };
        let Some(uid) = uid else { return Ok(()) };
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((&uid, reason, message));
        if counts.len() >= 4 * BACKLOG {
            counts.clear();
        }
        let count = *counts.entry(hash).and_modify(|count| *count += 1).or_insert(1);
        let stem = name[..name.len().min(200)].trim_end_matches(['.', '-']);
        let event = Name::new(namespace, &format!("{stem}.{hash:016x}"));
        let again = json!({"count": count.max(2), "lastTimestamp": now()});
        let repeat = || client.patch::<IgnoredAny>(Resource::Events, &event, &again, Detail::Metadata);
        if count > 1 {
            match repeat().await {
                Err(error) if error.is_not_found() => {}
                answer => return answer.map(drop),
            }
        }
        let body = json!({
            "metadata": {"namespace": namespace, "name": event.name},
            "involvedObject": {
                "apiVersion": resource.api_version(), "kind": resource.kind(), "namespace": namespace, "name": name, "uid": uid,
            },
            "type": "Warning", "reason": reason, "message": shorten(message, 1000),
            "source": {"component": FIELD_MANAGER}, "reportingComponent": FIELD_MANAGER,
            "count": 1, "firstTimestamp": now(), "lastTimestamp": now(),
        });
        match client.create::<IgnoredAny>(Resource::Events, namespace, &body).await {
            Err(error) if error.is_stale() => repeat().await.map(drop),
            answer => answer.map(drop),
        }
    }
}
