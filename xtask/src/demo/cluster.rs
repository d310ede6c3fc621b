//! A control plane with cmmc, its mutating webhook and validators. What would be a Pod is a process on this machine.

use std::{env, fs, path::PathBuf};

use anyhow::{Context as _, Result};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_e2e::{Controller, Image, Kubelet, Output, Plane, Port, tools::Debian};
use serde_json::{Value, json};

const VALIDATORS: &str = "cmmc-validators";
const CHECKER: &str = "prom/prometheus";

/// The fields are dropped in this order.
pub struct Cluster {
    _kubelet: Kubelet,
    _controller: Controller,
    _webhook: Port,
    pub plane: Plane,
}

impl Cluster {
    pub fn start() -> Result<Self> {
        let promtool = folder_of_promtool()?;
        let plane = Plane::start()?;
        plane.install()?;
        let webhook = Port::reserve()?;
        install_options(&plane, webhook.number())?;
        let kubelet = Kubelet::start(&plane, VALIDATORS, &[(CHECKER, Image::Programs(promtool))]);
        let controller = Controller::builder(&plane)
            // `kubectl cmmc check` knows a controller that has no pod by its Lease.
            .args(["--leader-elect", "--leader-election-namespace", Controller::NAMESPACE])
            .args(["--validator-namespace", VALIDATORS, "--validator-images", CHECKER])
            .args([format!("--webhook-bind-address={webhook}")])
            .env("CMMC_WEBHOOK_CERT_DIR", plane.folder().join("webhook"))
            .start()?;
        Ok(Self { _kubelet: kubelet, _controller: controller, _webhook: webhook, plane })
    }
}

fn folder_of_promtool() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    if let Some(folder) = env::split_paths(&path).find(|folder| folder.join("promtool").is_file()) {
        return Ok(folder);
    }
    Ok(Debian::unpack(&["prometheus"]).context("there is no promtool on PATH")?.0.join("usr/bin"))
}

/// Applies the chart's objects for validators and for the mutating webhook, and saves the webhook's certificate.
fn install_options(plane: &Plane, webhook_port: u16) -> Result<()> {
    let values = "image.repository=cmmc,webhook.enabled=true,validators.enabled=true";
    let mut template = plane.helm()?;
    template.args(["template", "cmmc", "deploy/helm/cmmc", "--namespace", Controller::NAMESPACE]);
    template.args(["--set", values, "--set", &format!("validators.images={{{CHECKER}}}")]);
    let mut objects = Vec::new();
    for document in Output::try_of(&mut template)?.success()?.split("\n---\n") {
        let mut object: Value = serde_yaml::from_str(document)?;
        let [kind, name, namespace] = [&object["kind"], &object["metadata"]["name"], &object["metadata"]["namespace"]]
            .map(|text| text.as_str().unwrap_or_default().to_owned());
        match (kind.as_str(), name.as_str()) {
            ("Secret", "cmmc-webhook") => {
                save_certificate(plane, &object)?;
                continue;
            }
            ("Service", "cmmc-webhook") => {
                object["spec"] = json!({"type": "ExternalName", "externalName": "localhost"});
            }
            ("MutatingWebhookConfiguration", _) => {
                for webhook in object["webhooks"].as_array_mut().context("the chart has no webhook")? {
                    webhook["clientConfig"]["service"]["port"] = json!(webhook_port);
                }
            }
            _ if name == VALIDATORS || namespace == VALIDATORS => {}
            _ => continue,
        }
        objects.push(object);
    }
    objects.sort_by_key(|object| object["kind"] != "Namespace");
    let file = plane.folder().join("options.json");
    fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())?;
    Output::try_of(plane.try_kubectl()?.args(["apply", "-f"]).arg(file))?.success().map(drop)
}

fn save_certificate(plane: &Plane, secret: &Value) -> Result<()> {
    let folder = plane.folder().join("webhook");
    fs::create_dir_all(&folder)?;
    for file in ["tls.crt", "tls.key"] {
        let encoded = secret["data"][file].as_str().context("the chart has no certificate")?;
        fs::write(folder.join(file), BASE64_STANDARD.decode(encoded)?)?;
    }
    Ok(())
}
