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
    cache::Stored,
    client::{Client, Detail, Error, FIELD_MANAGER, Resource, Result},
    queue::Queue,
};

/// How many Events about things that have happened may wait.
const BACKLOG: usize = 1024;

/// A reason and a message.
type Warning = (String, String);
type Subject = (Resource, Name);

pub struct Events {
    outbox: mpsc::Sender<Event>,
    /// The warnings that hold until further notice, each with whether it is due. Events expire, so these are renewed.
    standing: Mutex<BTreeMap<Subject, BTreeMap<Warning, bool>>>,
    /// The objects with a warning that is due. It is looked up when its turn comes, so one that has ended is not sent.
    due: Queue<Subject>,
}

/// What [`Events::publish`] takes from.
pub struct Inbox(mpsc::Receiver<Event>);

struct Event {
    resource: Resource,
    name: Name,
    uid: Option<String>,
    warning: Warning,
    type_: &'static str,
}

/// What the log has said about Events that were refused, so that it does not say so for each of them.
#[derive(Default)]
struct Complaints {
    missing_right: bool,
    other_refusal: bool,
    /// The last namespace that was terminating.
    terminating: Option<Arc<str>>,
}

impl Complaints {
    fn log(&mut self, object: &Name, error: &Error) {
        let is_first = match error {
            Error::Terminating => {
                self.terminating.replace(object.namespace.clone()).as_ref() != Some(&object.namespace)
            }
            _ if error.is_missing_right() => !std::mem::replace(&mut self.missing_right, true),
            _ => error.is_forbidden() && !std::mem::replace(&mut self.other_refusal, true),
        };
        match error {
            _ if !is_first => debug!(%error, %object, "cannot write an Event"),
            Error::Terminating => info!(%error, %object, "cannot write an Event"),
            _ if error.is_missing_right() => warn!(%error, "cannot write Events, because a right is missing"),
            _ => warn!(%error, %object, "cannot write an Event"),
        }
    }
}

impl Events {
    pub fn new() -> (Self, Inbox) {
        let (outbox, inbox) = mpsc::channel(BACKLOG);
        (Self { outbox, standing: Mutex::default(), due: Queue::default() }, Inbox(inbox))
    }

    /// Sends them, for ever.
    pub async fn publish(&self, client: &Client, mut inbox: Inbox) {
        let (mut counts, mut complaints) = (HashMap::new(), Complaints::default());
        loop {
            for event in self.next(&mut inbox).await {
                if let Err(error) = event.send(client, &mut counts).await {
                    complaints.log(&event.name, &error);
                }
            }
        }
    }

    async fn next(&self, inbox: &mut Inbox) -> Vec<Event> {
        let subject = tokio::select! {
        biased;
                    Some(event) = inbox.0.recv() => return vec![event],
                    (subject, _) = self.due.next() => subject,
                };
        self.due.succeeded(&subject);
        let event = |warning: &Warning| Event {
            resource: subject.0,
            name: subject.1.clone(),
            uid: None,
            warning: warning.clone(),
            type_: "Warning",
        };
        let mut standing = self.standing.lock();
        let warnings = standing.get_mut(&subject).into_iter().flatten();
        warnings.filter_map(|(warning, is_due)| std::mem::take(is_due).then(|| event(warning))).collect()
    }

    /// Tells of something that has happened.
    pub fn warn_once(&self, resource: Resource, about: &ObjectMeta, reason: &str, message: &str) {
        warn!(object = %Name::of(about), reason, "{message}");
        self.send_once(resource, about, "Warning", (reason.into(), message.into()));
    }

    /// The same for what need be no trouble.
    pub fn tell_once(&self, resource: Resource, about: &ObjectMeta, reason: &str, message: &str) {
        self.send_once(resource, about, "Normal", (reason.into(), message.into()));
    }

    fn send_once(&self, resource: Resource, about: &ObjectMeta, type_: &'static str, warning: Warning) {
        let _ = self.outbox.try_send(Event { resource, name: Name::of(about), uid: about.uid.clone(), warning, type_ });
    }

    /// Sets the warnings that now hold for an object. `reported` are those that it shows already, as after a restart.
    pub fn stand(&self, resource: Resource, name: &Name, warnings: Vec<Warning>, reported: &[Warning]) {
        let (subject, mut standing) = ((resource, name.clone()), self.standing.lock());
        let before = standing.remove(&subject).unwrap_or_default();
        let with_due = |warning: Warning| {
            let is_due = before.get(&warning).copied().unwrap_or(!reported.contains(&warning));
            (warning, is_due)
        };
        let now: BTreeMap<_, _> = warnings.into_iter().map(with_due).collect();
        if now.values().any(|is_due| *is_due) {
            self.due.add(subject.clone());
        }
        if !now.is_empty() {
            standing.insert(subject, now);
        }
    }

    pub fn forget(&self, resource: Resource, name: &Name) {
        self.stand(resource, name, Vec::new(), &[]);
    }

    pub fn renew(&self) {
        for (subject, warnings) in self.standing.lock().iter_mut() {
            warnings.values_mut().for_each(|is_due| *is_due = true);
            self.due.add(subject.clone());
        }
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
        let now = client.around().now();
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
            events.stand(Resource::MergeTargets, name, vec![("Syntax".into(), "line 1".into())], &[]);
        }
        (0..3).for_each(|_| events.renew());
        events.forget(Resource::MergeTargets, &names[0]);

        let mut sent = Vec::new();
        while let Some(batch) = tokio::task::unconstrained(events.next(&mut inbox)).now_or_never() {
            sent.extend(batch.into_iter().map(|event| event.name));
        }
        assert_eq!((sent.len(), sent.contains(&names[0])), (names.len() - 1, false));
    }
}
