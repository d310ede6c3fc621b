//! A model of kube-apiserver and etcd, in memory. It answers at once, and has no faults of its own.
//!
//! `e2e/tests/cluster/conformance` asks the same of it and of the real server.

mod kind;

mod failure;
mod selector;
mod store;

mod call;

mod access;

mod list;
mod watch;
mod wire;
mod write;

use std::sync::Arc;

pub use access::{Denial, Policy};
pub use call::{Call, Verb};
pub use failure::Failure;
use failure::Result;
use futures::StreamExt as _;
use k8s_openapi::jiff::Timestamp;
pub use kind::{Kind, Shape};
use parking_lot::Mutex;
use serde_json::json;
pub use store::{Change, Key, Object, Store};
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::Instant,
};
pub(crate) use wire::{Reply, client};

#[derive(Clone)]
pub struct Server {
    kinds: &'static [Kind],
    started: Instant,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    store: Store,
    access: access::Access,
    watchers: Vec<watch::Watcher>,
    /// How many writes were asked for. It makes UIDs, which a restore does not bring round again.
    writes: u64,
    /// The changes that nobody has taken yet.
    news: Vec<Change>,
    /// Who is told of each new object of a kind. Unlike a watch, that never fails.
    observers: Vec<(Kind, UnboundedSender<Key>)>,
}

impl Server {
    pub fn new(kinds: &'static [Kind]) -> Self {
        Self { kinds, started: Instant::now(), state: Arc::default() }
    }

    /// A client with nothing between it and the server.
    pub fn client(&self, user: &str) -> kube::Client {
        let server = self.clone();
        client(user, self.kinds, move |call| std::future::ready(Ok(server.serve(&call))))
    }

    /// The time of day, which starts at the same moment in every run.
    pub fn now(&self) -> Timestamp {
        Timestamp::constant(1_700_000_000, 0) + self.started.elapsed()
    }

    pub fn deny(&self, denial: Denial) {
        self.state.lock().access.denials.push(denial);
    }

    pub fn enforce(&self, policy: Policy) {
        self.state.lock().access.policies.push(policy);
    }

    /// Ends every denial and every policy.
    pub fn allow_all(&self) {
        self.state.lock().access = access::Access::default();
    }

    /// Forgets the past, so that a list or a watch at an earlier version gets a 410.
    pub fn compact(&self) {
        self.state.lock().store.compact();
    }

    /// Ends the watches of this kind with a 410.
    pub(crate) fn expire_watches(&self, kind: Kind) {
        let State { store, watchers, .. } = &mut *self.state.lock();
        watchers.retain(|watcher| !watcher.expire(kind, store.version()));
    }

    pub(crate) fn backup(&self) -> Store {
        self.state.lock().store.clone()
    }

    /// Versions go back to the backup's, and are given out again.
    pub(crate) fn restore(&self, backup: Store) {
        let mut state = self.state.lock();
        state.store = backup;
        state.store.compact();
        state.watchers.clear();
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.state.lock().store.get(key).cloned()
    }

    pub fn all(&self) -> Vec<(Key, Arc<Object>)> {
        self.state.lock().store.all()
    }

    /// Every change since the last time that this was called.
    pub(crate) fn news(&self) -> Vec<Change> {
        std::mem::take(&mut self.state.lock().news)
    }

    /// The objects of this kind that are created from now on.
    pub(crate) fn creations(&self, kind: Kind) -> UnboundedReceiver<Key> {
        let (sender, receiver) = unbounded_channel();
        self.state.lock().observers.push((kind, sender));
        receiver
    }

    pub(crate) fn serve(&self, call: &Call) -> Reply {
        self.answer(call).unwrap_or_else(Reply::Failed)
    }

    fn answer(&self, call: &Call) -> Result<Reply> {
        let mut state = self.state.lock();
        state.access.authorize(call)?;
        let key = Key::new(call.kind, &call.namespace, call.object_name());
        let object = match call.verb {
            Verb::List => return Ok(Reply::Whole(200, list::list(&state.store, call)?)),
            Verb::Watch => {
                let shared = self.state.clone();
                let (watcher, events) =
                    watch::Watcher::open(&state.store, call, move || shared.lock().store.version())?;
                state.watchers.retain(watch::Watcher::is_open);
                state.watchers.push(watcher);
                return Ok(Reply::Stream(events.map(Ok).boxed()));
            }
            Verb::Get => state.store.get(&key).cloned().ok_or_else(|| Failure::not_found(call.kind, &call.name))?,
            Verb::Create | Verb::Update | Verb::Patch | Verb::Delete => state.write(call, key, self.now())?,
        };
        Ok(match call.verb {
            Verb::Delete if write::is_gone(&object.value) => {
                Reply::Whole(200, json!({"kind": "Status", "apiVersion": "v1", "status": "Success"}).to_string())
            }
            verb => Reply::Whole(if verb == Verb::Create { 201 } else { 200 }, object.text(call.wants_metadata).into()),
        })
    }
}

impl State {
    /// Returns the object as the answer shows it.
    fn write(&mut self, call: &Call, key: Key, now: Timestamp) -> Result<Arc<Object>> {
        if call.verb == Verb::Create
            && call.kind.is_namespaced
            && self.store.get(&Key::new(Kind::NAMESPACE, "", &call.namespace)).is_none()
        {
            return Err(Failure::not_found(Kind::NAMESPACE, &call.namespace));
        }
        self.writes += 1;
        let before = self.store.get(&key).cloned();
        let mut next = write::next(call, before.as_ref().map(|before| &before.value), self.writes, now)?;
        if call.verb != Verb::Delete {
            self.access.admit(call, &next)?;
        }
        if call.is_dry_run() || before.as_ref().is_some_and(|before| before.value == next) {
            return Ok(Object::new(next));
        }

        let (version, is_gone) = (self.store.version() + 1, write::is_gone(&next));
        // The write that lets an object go is not stored, so its answer has the last version that was.
        if !is_gone {
            next["metadata"]["resourceVersion"] = json!(version.to_string());
        }
        let next = Object::new(next);
        write::check_stored_size(call.kind, next.text(false))?;
        let after = if is_gone { None } else { Some(next.clone()) };
        let change = Change { version, time: now, key, user: call.user.clone(), before, after };
        self.watchers.iter().for_each(|watcher| watcher.tell(&change));
        for (_, observer) in self.observers.iter().filter(|(kind, _)| *kind == call.kind && call.verb == Verb::Create) {
            // Its history may have ended.
            let _ = observer.send(change.key.clone());
        }
        self.news.push(change.clone());
        self.store.apply(change);
        Ok(next)
    }
}
