//! A fresh control plane for one workload, and the means to time a write until its event.
//!
//! This program is not optimised, so between the start and the end of a timing it parses and builds nothing.

use std::{
    fs,
    path::Path,
    pin::Pin,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use cmmc_e2e::{Controller, Plane};
use futures::{AsyncBufRead, AsyncBufReadExt as _, StreamExt as _, TryStreamExt as _, stream};
use http::Request;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub const NAMESPACE: &str = "bench";
const CONFIG_MAPS: &str = "/api/v1/namespaces/bench/configmaps";
/// Long enough for a controller that takes minutes.
const PATIENCE: Duration = Duration::from_mins(10);

pub struct Stage {
    pub plane: Plane,
    runtime: Runtime,
    client: kube::Client,
}

/// The events of one ConfigMap, or of all.
pub struct Watch(Pin<Box<dyn AsyncBufRead>>);

pub fn config_map(name: &str, labels: &Value, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}, "data": {"k": text}})
}

fn request(method: &str, path: &str, content_type: &str, body: &Value) -> Result<Request<Vec<u8>>> {
    Ok(Request::builder()
        .method(method)
        .uri(path)
        .header("content-type", content_type)
        .body(body.to_string().into())?)
}

fn config_maps(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/configmaps")
}

/// `name` may have a namespace before it.
pub fn patch(name: &str, change: &Value) -> Result<Request<Vec<u8>>> {
    let (namespace, name) = name.split_once('/').unwrap_or((NAMESPACE, name));
    request("PATCH", &format!("{}/{name}", config_maps(namespace)), "application/merge-patch+json", change)
}

pub fn replace(object: &Value) -> Result<Request<Vec<u8>>> {
    request(
        "PUT",
        &format!("{CONFIG_MAPS}/{}", object["metadata"]["name"].as_str().unwrap_or_default()),
        "application/json",
        object,
    )
}

pub fn delete(name: &str) -> Result<Request<Vec<u8>>> {
    let (namespace, name) = name.split_once('/').unwrap_or((NAMESPACE, name));
    request("DELETE", &format!("{}/{name}", config_maps(namespace)), "application/json", &json!({}))
}

impl Stage {
    pub fn new() -> Result<Self> {
        let plane = Plane::start()?;
        plane.install()?;
        plane.try_apply(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}).to_string(),
        )?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { client: runtime.block_on(plane.client())?, runtime, plane })
    }

    /// Does not wait for it.
    pub fn spawn(&self, binary: &Path, flags: &[&str]) -> Result<Controller> {
        let (variable, value) = crate::dist::image::ONE_ARENA;
        Controller::builder(&self.plane).binary(binary).env(variable, value).args(flags).spawn()
    }

    pub fn create(&self, objects: impl IntoIterator<Item = Value>) -> Result<()> {
        let create = async |object: Value| {
            let path = match object["kind"].as_str().unwrap_or_default() {
                "Namespace" => "/api/v1/namespaces".to_owned(),
                "ConfigMap" => config_maps(object["metadata"]["namespace"].as_str().unwrap_or(NAMESPACE)),
                kind => {
                    format!("/apis/{}/namespaces/{NAMESPACE}/{}s", cmmc_shared::api::API_VERSION, kind.to_lowercase())
                }
            };
            self.client.request_text(request("POST", &path, "application/json", &object)?).await?;
            anyhow::Ok(())
        };
        self.runtime.block_on(stream::iter(objects).map(create).buffer_unordered(8).try_collect())
    }

    pub fn send(&self, request: Request<Vec<u8>>) -> Result<()> {
        Ok(self.runtime.block_on(self.client.request_text(request)).map(drop)?)
    }

    /// `selector` is a field selector. The first events are the objects as they are.
    pub fn watch(&self, selector: &str) -> Result<Watch> {
        // Without a version, the server would need a newer etcd to show that its cache is current.
        let request = Request::get(format!("{CONFIG_MAPS}?watch=true&resourceVersion=0&fieldSelector={selector}"))
            .body(Vec::new())?;
        Ok(Watch(Box::pin(self.runtime.block_on(self.client.request_stream(request))?)))
    }

    /// Reads events until one satisfies `is_last`.
    pub fn until(&self, watch: &mut Watch, is_last: impl FnMut(&str) -> bool) -> Result<()> {
        self.runtime.block_on(watch.until(is_last))
    }

    /// The time from sending a write until an event has `token` in it.
    pub fn time(&self, write: Request<Vec<u8>>, watch: &mut Watch, token: &str) -> Result<Duration> {
        let start = Instant::now();
        let event = async { watch.until(|event| event.contains(token)).await.map(|()| start.elapsed()) };
        let (answer, took) = self.runtime.block_on(async { tokio::join!(self.client.request_text(write), event) });
        answer?;
        took
    }

    /// Every create, update, patch and delete of the controller but the Lease's, also those that change nothing.
    pub fn writes(&self) -> usize {
        self.plane.writes(Controller::USER).iter().filter(|write| write.resource != "leases").count()
    }

    /// Waits until the controller has not written for `quiet`, or at most for `limit`.
    pub fn settle(&self, quiet: Duration, limit: Duration) {
        let (start, mut seen) = (Instant::now(), self.writes());
        while start.elapsed() < limit {
            thread::sleep(quiet);
            let now = self.writes();
            if std::mem::replace(&mut seen, now) == now {
                break;
            }
        }
    }
}

impl Watch {
    async fn until(&mut self, mut is_last: impl FnMut(&str) -> bool) -> Result<()> {
        let read = async {
            let mut line = String::new();
            while line.is_empty() || !is_last(&line) {
                line.clear();
                anyhow::ensure!(self.0.read_line(&mut line).await? > 0, "the watch ended");
            }
            Ok(())
        };
        tokio::time::timeout(PATIENCE, read).await.context("the event did not come in ten minutes")?
    }
}

/// `field` of the process's status in MiB: `VmHWM` is its peak resident memory, and `VmRSS` its present one.
pub fn memory(controller: &Controller, field: &str) -> Result<f64> {
    memory_of(controller.pid(), field)
}

pub fn memory_of(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).context("the controller has ended")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("the controller has ended")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? / 1024.0)
}

/// The time that all its threads have run, which the kernel counts in hundredths of a second.
pub fn cpu(controller: &Controller) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", controller.pid())).context("the controller has ended")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(Duration::from_millis(10 * fields.skip(11).take(2).map(str::parse::<u64>).sum::<Result<u64, _>>()?))
}
