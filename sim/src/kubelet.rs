//! Runs the validators' Pods. Their checker refuses data that has an entry by [`POISON`], and remembers what it passed.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use cmmc_shared::api::SALT_KEY;
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::{
    task::spawn_local,
    time::{Instant, sleep},
};

use crate::{
    api::{Call, Key, Kind, Object, Server, Verb},
    format::{POISON, author},
    journal::{count, note},
    setting::Setting,
};

/// What happens to the Pods that start while it lasts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// They take seconds, so that more edits and faults come meanwhile.
    Slow,
    Hangs,
    NoImage,
    /// Their checker is killed, and exits with 1.
    Evicted,
    Deleted,
}

#[derive(Clone)]
pub struct Kubelet {
    server: Server,
    setting: Setting,
    state: Rc<RefCell<State>>,
}

struct State {
    rng: Rng,
    mishap: Option<(Mishap, Instant)>,
    runs: usize,
    passed: BTreeSet<Vec<(String, Vec<u8>)>>,
}

impl Kubelet {
    pub fn new(server: Server, setting: Setting, rng: Rng) -> Self {
        Self {
            server,
            setting,
            state: Rc::new(RefCell::new(State { rng, mishap: None, runs: 0, passed: BTreeSet::new() })),
        }
    }

    /// It is no part of the controller, so a Pod outlives a crash.
    pub fn start(&self) {
        let kubelet = self.clone();
        let mut created = self.server.creations(Kind::POD);
        spawn_local(async move {
            while let Some(pod) = created.recv().await {
                spawn_local(kubelet.clone().run(pod));
            }
        });
    }

    pub fn suffer(&self, mishap: Mishap, time: Duration) {
        self.state.borrow_mut().mishap = Some((mishap, Instant::now() + time));
    }

    pub fn heal(&self) {
        self.state.borrow_mut().mishap = None;
    }

    /// How many Pods have started.
    pub fn runs(&self) -> usize {
        self.state.borrow().runs
    }

    pub fn has_passed(&self, target: &Object) -> bool {
        self.state.borrow().passed.contains(&files(target))
    }

    async fn run(self, pod: Key) {
        let (mishap, time) = {
            let State { rng, mishap, runs, .. } = &mut *self.state.borrow_mut();
            *runs += 1;
            let mishap = mishap.filter(|(_, until)| Instant::now() < *until).map(|(mishap, _)| mishap);
            (mishap, rng.u64(if mishap == Some(Mishap::Slow) { 2000..12_000 } else { 20..900 }))
        };
        sleep(Duration::from_millis(time)).await;
        let call = |verb, body| Call::new("kubelet", verb, pod.kind, &pod.namespace, &pod.name, body);
        let container = |state| json!({"containerStatuses": [{"name": "validator", "state": state}]});
        let status = match mishap {
            None | Some(Mishap::Slow) => match self.check(&pod) {
                Some(ended) => container(json!({"terminated": ended})),
                None => return,
            },
            Some(Mishap::Hangs) => container(json!({"running": {"startedAt": "2023-01-01T00:00:00Z"}})),
            Some(Mishap::NoImage) => container(json!({"waiting": {"reason": "ErrImagePull"}})),
            Some(Mishap::Evicted) => {
                let mut status = container(json!({"terminated": {"exitCode": 1, "reason": "Error"}}));
                status["phase"] = json!("Failed");
                status["reason"] = json!("Evicted");
                status
            }
            Some(Mishap::Deleted) => {
                self.server.serve(&call(Verb::Delete, Value::Null));
                return;
            }
        };
        if mishap.is_some_and(|mishap| mishap != Mishap::Slow) {
            count("met: run with no verdict");
        }
        note("kubelet", format_args!("{}: {status}", pod.name));
        // This fails if the controller has deleted the Pod meanwhile.
        self.server.serve(&call(Verb::Patch, json!({"status": status})));
    }

    /// How the checker ends. None if its Pod or its Secret is gone.
    fn check(&self, key: &Key) -> Option<Value> {
        let spec = &self.server.get(key)?.value["spec"];
        let secret = Key::new(Kind::SECRET, &key.namespace, spec["volumes"][0]["secret"]["secretName"].as_str()?);
        let files = files(&*self.server.get(&secret)?);
        let texts = files.iter().filter_map(|(_, bytes)| str::from_utf8(bytes).ok());
        let mut entries = texts.flat_map(|text| self.setting.format.read(text).unwrap_or_default());
        let Some(poison) = entries.find(|entry| author(entry) == POISON) else {
            self.state.borrow_mut().passed.insert(files);
            return Some(json!({"exitCode": 0, "reason": "Completed"}));
        };
        count("met: run that fails");
        let shows_log = spec["containers"][0]["terminationMessagePolicy"] == "FallbackToLogsOnError";
        Some(json!({"exitCode": 1, "reason": "Error", "message": shows_log.then_some(poison)}))
    }
}

/// The keys of a ConfigMap or a Secret, as a checker gets them.
pub fn files(object: &Object) -> Vec<(String, Vec<u8>)> {
    let is_secret = object.value["kind"] == Kind::SECRET.name;
    let mut files = Vec::new();
    for (key, value) in object.value["data"].as_object().into_iter().flatten().filter(|(key, _)| *key != SALT_KEY) {
        let text = value.as_str().unwrap_or_default();
        files.push((
            key.clone(),
            if is_secret { BASE64_STANDARD.decode(text).unwrap_or_default() } else { text.into() },
        ));
    }
    files.sort();
    files
}
