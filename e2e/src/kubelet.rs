//! Stands in for the kubelet, which a plane lacks. It runs a validator's Pod as a process, and reports its status.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Child,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context as _, Result};
use cmmc_shared::api::Object;
use kube::{
    Api,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::{kit::Kind, plane::Plane, process::isolated, runtime::call, sandbox::Sandbox};

/// A kubelet keeps this much of the end of a log.
const MAX_MESSAGE: usize = 2048;

/// What the node does with an image.
#[derive(Clone)]
pub enum Image {
    /// The Pod's command runs, with this folder first on its `PATH`.
    Programs(PathBuf),
    /// Nothing runs, and the Pod passes. It is for a program that the tests do not have, or that would open a port.
    Passes,
}

/// It stops when it is dropped.
pub struct Kubelet {
    is_stopped: Arc<AtomicBool>,
    seen: Arc<Mutex<Vec<Value>>>,
    thread: Option<JoinHandle<Result<()>>>,
}

struct Node {
    pods: Api<DynamicObject>,
    secrets: Api<DynamicObject>,
    images: Vec<(String, Image)>,
    /// By the Pod's name. None once it has ended, or if it never started.
    containers: BTreeMap<String, Option<Container>>,
}

struct Container {
    child: Child,
    shows_log: bool,
    sandbox: Sandbox,
}

impl Kubelet {
    /// `images` are found by the start of their name. Any other cannot be pulled.
    pub fn start(plane: &Plane, namespace: &str, images: &[(&str, Image)]) -> Self {
        // A cluster's controller manager would make this account.
        let metadata = json!({"namespace": namespace, "name": "default"});
        plane.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}).to_string());
        let mut node = Node {
            pods: Kind::Pod.api(plane, namespace),
            secrets: Kind::Secret.api(plane, namespace),
            images: images.iter().map(|(name, image)| ((*name).to_owned(), image.clone())).collect(),
            containers: BTreeMap::new(),
        };
        let mut kubelet = Self { is_stopped: Arc::default(), seen: Arc::default(), thread: None };
        let (is_stopped, seen) = (kubelet.is_stopped.clone(), kubelet.seen.clone());
        kubelet.thread = Some(thread::spawn(move || {
            while !is_stopped.load(Ordering::Relaxed) {
                node.sync(&seen)?;
                thread::sleep(Duration::from_millis(100));
            }
            Ok(())
        }));
        kubelet
    }

    /// Every Pod so far, as it was when it was first seen.
    pub fn pods(&self) -> Vec<Value> {
        self.seen.lock().expect("the kubelet has not panicked").clone()
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        if let Some(Ok(Err(error))) = self.thread.take().map(JoinHandle::join) {
            assert!(thread::panicking(), "the kubelet has failed: {error:#}");
            eprintln!("the kubelet has failed: {error:#}");
        }
    }
}

impl Node {
    fn sync(&mut self, seen: &Mutex<Vec<Value>>) -> Result<()> {
        let mut pods = BTreeMap::new();
        for pod in call(self.pods.list(&ListParams::default()))? {
            let name = pod.metadata.name.clone().unwrap_or_default();
            if pod.metadata.deletion_timestamp.is_some() {
                self.finish_deletion(&name)?;
            } else {
                pods.insert(name, json!(pod));
            }
        }
        self.containers.retain(|name, _| pods.contains_key(name));
        for (name, pod) in pods {
            let status = match self.containers.get_mut(&name) {
                None => {
                    seen.lock().expect("no test has panicked with the lock").push(pod.clone());
                    let (container, status) = self.start(&pod["spec"])?;
                    self.containers.insert(name.clone(), container);
                    status
                }
                Some(slot) => {
                    let Some(ended) = slot.as_mut().map(Container::ending).transpose()?.flatten() else { continue };
                    *slot = None;
                    json!({"state": {"terminated": ended}})
                }
            };
            self.report(&name, status)?;
        }
        Ok(())
    }

    /// The API server marks a Pod and then removes it. If its client is killed in between, a cluster does the rest.
    fn finish_deletion(&self, name: &str) -> Result<()> {
        call(unless_gone(self.pods.delete(name, &DeleteParams::default().grace_period(0))))
    }

    /// Also returns the container's first status.
    fn start(&self, spec: &Value) -> Result<(Option<Container>, Value)> {
        let container = &spec["containers"][0];
        let waiting =
            |reason, message| Ok((None, json!({"state": {"waiting": {"reason": reason, "message": message}}})));
        let folder = match self.images.iter().find(|(name, _)| text(&container["image"]).starts_with(name)) {
            None => return waiting("ErrImagePull", "no such image"),
            Some((_, Image::Passes)) if container["readinessProbe"].is_object() => {
                return Ok((None, json!({"ready": true, "state": {"running": {}}})));
            }
            Some((_, Image::Passes)) => return Ok((None, json!({"state": {"terminated": {"exitCode": 0}}}))),
            Some((_, Image::Programs(folder))) => folder,
        };
        let Some(secret) = call(self.secrets.get_opt(text(&spec["volumes"][0]["secret"]["secretName"])))? else {
            return waiting("ContainerCreating", "");
        };
        let sandbox = Sandbox::new("pod")?;
        let data = sandbox.folder().join("data");
        fs::create_dir(&data)?;
        for (key, value) in serde_json::from_value::<Object>(json!(secret))?.data {
            fs::write(data.join(key), value.bytes())?;
        }

        let mut words = container["command"].as_array().into_iter().flatten().map(text);
        let mut command = isolated(Path::new(words.next().context("the Pod has no command")?));
        let log = File::create(sandbox.folder().join("log"))?;
        command.args(words).current_dir(data).stdout(log.try_clone()?).stderr(log);
        command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", folder.display()));
        for variable in container["env"].as_array().into_iter().flatten() {
            command.env(text(&variable["name"]), text(&variable["value"]));
        }
        Ok(match sandbox.spawn(&mut command) {
            Ok(child) => {
                let shows_log = container["terminationMessagePolicy"] == "FallbackToLogsOnError";
                (Some(Container { child, shows_log, sandbox }), json!({"state": {"running": {}}}))
            }
            Err(error) => {
                let ended = json!({"exitCode": 128, "reason": "StartError", "message": error.to_string()});
                (None, json!({"state": {"terminated": ended}}))
            }
        })
    }

    fn report(&self, pod: &str, mut status: Value) -> Result<()> {
        status["name"] = json!("validator");
        let patch = Patch::Merge(json!({"status": {"containerStatuses": [status]}}));
        call(unless_gone(self.pods.patch_status(pod, &PatchParams::default(), &patch)))
    }
}

impl Container {
    /// None while it runs.
    fn ending(&mut self) -> Result<Option<Value>> {
        let Some(status) = self.child.try_wait()? else { return Ok(None) };
        let log =
            if self.shows_log && !status.success() { fs::read(self.sandbox.folder().join("log"))? } else { Vec::new() };
        let message = String::from_utf8_lossy(&log[log.len().saturating_sub(MAX_MESSAGE)..]);
        let reason = if status.success() { "Completed" } else { "Error" };
        Ok(Some(json!({"exitCode": status.code().unwrap_or(137), "reason": reason, "message": message})))
    }
}

/// The controller may remove a Pod at any moment, so that is no error.
async fn unless_gone<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<()> {
    match request.await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        result => result.map(drop),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
