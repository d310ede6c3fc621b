//! Events. They are sent in the background, and one that is lost is not retried.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use cmmc_shared::api::{Name, shorten};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::mpsc;
use tracing::{debug, info, warn};

use crate::{
    client::{Client, Detail, Error, FIELD_MANAGER, Resource, Result},
    watch::{Queue, Stored},
};

/// How many Events about things that have happened may wait.
const BACKLOG: usize = 1024;

/// What an Event says.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Notice {
    pub reason: String,
    pub message: String,
}

type Subject = (Resource, Name);

pub struct Events {
    outbox: mpsc::Sender<Event>,
    /// The warnings that hold until further notice, each with whether it is due. Events expire, so these are renewed.
    warnings: Mutex<BTreeMap<Subject, BTreeMap<Notice, bool>>>,
    /// The objects with a warning that is due. It is looked up when its turn comes, so one that has ended is not sent.
    due: Queue<Subject>,
}

/// What [`Events::publish`] takes from.
pub type Inbox = mpsc::Receiver<Event>;

pub struct Event {
    resource: Resource,
    name: Name,
    uid: Option<String>,
    notice: Notice,
    type_: &'static str,
}

/// What the log has said about Events that were refused, so that it does not say so for each of them.
#[derive(Default)]
struct Logged {
    missing_right: bool,
    other_refusal: bool,
    /// The last namespace that was terminating.
    terminating: Option<Arc<str>>,
}

impl Logged {
    fn log(&mut self, object: &Name, error: &Error) {
        match error {
            Error::Terminating if self.terminating.as_ref() != Some(&object.namespace) => {
                self.terminating = Some(object.namespace.clone());
                info!(%error, %object, "cannot write an Event");
            }
            _ if error.is_missing_right() && !self.missing_right => {
                self.missing_right = true;
                warn!(%error, "cannot write Events, because a permission is missing");
            }
            _ if error.is_forbidden() && !error.is_missing_right() && !self.other_refusal => {
                self.other_refusal = true;
                warn!(%error, %object, "cannot write an Event");
            }
            _ => debug!(%error, %object, "cannot write an Event"),
        }
    }
}

impl Events {
    pub fn new() -> (Self, Inbox) {
        let (outbox, inbox) = mpsc::channel(BACKLOG);
        (Self { outbox, warnings: Mutex::default(), due: Queue::default() }, inbox)
    }

    /// Sends them, for ever.
    pub async fn publish(&self, client: &Client, mut inbox: Inbox) {
        let mut counts = HashMap::new();
        let mut logged = Logged::default();
        loop {
            for event in self.next(&mut inbox).await {
                if let Err(error) = event.send(client, &mut counts).await {
                    logged.log(&event.name, &error);
                }
            }
        }
    }

    async fn next(&self, inbox: &mut Inbox) -> Vec<Event> {
        let subject = tokio::select! {
            biased;
            Some(event) = inbox.recv() => return vec![event],
            (subject, _) = self.due.next() => subject,
        };
        self.due.succeeded(&subject);
        let mut all = self.warnings.lock();
        let Some(warnings) = all.get_mut(&subject) else { return Vec::new() };
        let (resource, name) = subject;
        let mut events = Vec::new();
        for (notice, is_due) in warnings {
            if std::mem::take(is_due) {
                events.push(Event {
                    resource,
                    name: name.clone(),
                    uid: None,
                    notice: notice.clone(),
                    type_: "Warning",
                });
            }
        }
        events
    }

    /// Logs and sends one warning about a MergeTarget.
    pub fn warn(&self, merge_target: &ObjectMeta, reason: &str, message: &str) {
        warn!(object = %Name::of(merge_target), reason, "{message}");
        self.send_once(merge_target, "Warning", reason, message);
    }

    /// Sends one Normal Event about a MergeTarget.
    pub fn inform(&self, merge_target: &ObjectMeta, reason: &str, message: &str) {
        self.send_once(merge_target, "Normal", reason, message);
    }

    fn send_once(&self, about: &ObjectMeta, type_: &'static str, reason: &str, message: &str) {
        let notice = Notice { reason: reason.into(), message: message.into() };
        let name = Name::of(about);
        let _ = self.outbox.try_send(Event {
            resource: Resource::MergeTargets,
            name,
            uid: about.uid.clone(),
            notice,
            type_,
        });
    }

    /// Sets the warnings that now hold for an object. `reported` are those that it shows already, as after a restart.
    pub fn set_warnings(&self, resource: Resource, name: &Name, warnings: Vec<Notice>, reported: &[Notice]) {
        let subject = (resource, name.clone());
        let mut all = self.warnings.lock();
        let before = all.remove(&subject).unwrap_or_default();
        let mut now = BTreeMap::new();
        for warning in warnings {
            let is_due = before.get(&warning).copied().unwrap_or(!reported.contains(&warning));
            if is_due {
                self.due.add(subject.clone());
            }
            now.insert(warning, is_due);
        }
        if !now.is_empty() {
            all.insert(subject, now);
        }
    }

    pub fn forget(&self, resource: Resource, name: &Name) {
        self.warnings.lock().remove(&(resource, name.clone()));
    }

    /// Sends every warning that still holds again.
    pub fn renew(&self) {
        for (subject, warnings) in self.warnings.lock().iter_mut() {
            for is_due in warnings.values_mut() {
                *is_due = true;
            }
            self.due.add(subject.clone());
        }
    }
}

impl Event {
    /// The same notice about the same object has the same name, and only counts up.
    async fn send(&self, client: &Client, counts: &mut HashMap<u64, u32>) -> Result<()> {
        let Self { resource, name: Name { namespace, name }, notice: Notice { reason, message }, .. } = self;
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
        let now = client.surroundings().now();
        let again = json!({"count": count.max(2), "lastTimestamp": now});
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
            "type": self.type_, "reason": reason, "message": shorten(message, 1000),
            "source": {"component": FIELD_MANAGER}, "reportingComponent": FIELD_MANAGER,
            "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        match client.create::<IgnoredAny>(Resource::Events, namespace, &body).await {
            Err(error) if error.is_stale() => repeat().await.map(drop),
            answer => answer.map(drop),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt as _;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn renewals_do_not_pile_up_and_a_warning_that_has_ended_is_not_sent() {
        let (events, mut inbox) = Events::new();
        let names: Vec<_> = (0..2 * BACKLOG).map(|index| Name::new("team", &index.to_string())).collect();
        for name in &names {
            let warning = Notice { reason: "Syntax".into(), message: "line 1".into() };
            events.set_warnings(Resource::MergeTargets, name, vec![warning], &[]);
        }
        for _ in 0..3 {
            events.renew();
        }
        events.forget(Resource::MergeTargets, &names[0]);

        let mut sent = Vec::new();
        while let Some(batch) = tokio::task::unconstrained(events.next(&mut inbox)).now_or_never() {
            sent.extend(batch.into_iter().map(|event| event.name));
        }
        assert_eq!((sent.len(), sent.contains(&names[0])), (names.len() - 1, false));
    }
}
