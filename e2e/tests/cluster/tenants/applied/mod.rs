//! Targets that Helm or kubectl keeps writing, with the chart's mutating webhook. A watch records every version.

mod helm;
mod kubectl;
mod outage;

use std::{fs, sync::LazyLock};

use anyhow::ensure;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_e2e::{Controller, Kind, Output, PooledPlane, Port, Scope, Versions, eventually};
use cmmc_shared::api::annotation;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::webhook::{certify, point};
use crate::fixture::{Fixture, install_components, own_plane};

/// A plane whose controller serves the webhook.
struct Hooked {
    controller: Controller,
    plane: PooledPlane,
    certificate: TempDir,
    port: Port,
}

static SHARED: LazyLock<Hooked> = LazyLock::new(|| {
    let hooked = Hooked::start(own_plane());
    hooked.install_webhook();
    hooked
});

impl Hooked {
    fn start(plane: PooledPlane) -> Self {
        install_components(&plane, &["impersonation", "secrets"]);
        let (certificate, port) = (tempfile::tempdir().unwrap(), Port::reserve().unwrap());
        certify(certificate.path(), &[]);
        let flags = ["--enable-secrets".into(), format!("--webhook-bind-address=127.0.0.1:{}", port.number())];
        let builder = Controller::builder(&plane).args(flags).env("CMMC_WEBHOOK_CERT_DIR", certificate.path());
        Self { controller: builder.start().unwrap(), plane, certificate, port }
    }

    /// Returns once the API server calls the webhook.
    fn install_webhook(&self) {
        point(&self.plane, certify(self.certificate.path(), &[]), self.port.number(), None);
        let probe = Fixture::on(&self.plane);
        probe.give("probe", "a\n");
        probe.merge(&json!({"strategy": "Lines"}));
        probe.await_value("a\n");
        eventually("the webhook to be called", || {
            let manifest = probe.manifest("base\n");
            let replaced = crate::install::kubectl(&self.plane, &["replace", "--dry-run=server", "-ojson"], &manifest);
            ensure!(replaced.stdout.contains(annotation::LEDGER), "{replaced}");
            Ok(())
        });
        probe.remove(Kind::MergeTarget, "auth");
    }
}

fn hooked() -> Fixture<'static> {
    Fixture::within(Scope::sharing(&SHARED.plane))
}

impl Fixture<'_> {
    /// The target, as its owner's repository has it.
    fn manifest(&self, text: &str) -> Value {
        let metadata = json!({"namespace": self.platform, "name": "out"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": text}})
    }

    fn target_versions(&self) -> Versions {
        self.plane.versions(Kind::ConfigMap, &self.platform, "out")
    }

    /// Whether cmmc's field manager owns the key, so that a server-side apply of it would fail.
    fn is_claimed(&self) -> bool {
        let target = self.target().unwrap();
        let mut entries = target["metadata"]["managedFields"].as_array().unwrap().iter();
        entries.any(|entry| entry["manager"] == "cmmc" && !entry["fieldsV1"]["f:data"]["f:k"].is_null())
    }

    /// How often the controller has asked to write the target.
    fn writes_of_target(&self) -> usize {
        let writes = self.plane.writes(Controller::USER);
        writes.iter().filter(|write| write.namespace == self.platform && write.name == "out").count()
    }
}

/// The key `k` in each version.
fn values(versions: &Versions) -> Vec<String> {
    let value = |version: &Value| {
        let text = version["data"]["k"].as_str().unwrap_or_default();
        let is_secret = !version["type"].is_null();
        if is_secret { String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap() } else { text.into() }
    };
    versions.all().iter().map(value).collect()
}

/// A Helm release with one object.
struct Release<'a> {
    fixture: &'a Fixture<'a>,
    chart: TempDir,
}

impl<'a> Release<'a> {
    fn install(fixture: &'a Fixture<'a>, manifest: &Value, flags: &[&str]) -> Self {
        let release = Self { fixture, chart: tempfile::tempdir().unwrap() };
        fs::create_dir(release.chart.path().join("templates")).unwrap();
        fs::write(release.chart.path().join("Chart.yaml"), "{apiVersion: v2, name: consumer, version: 1.0.0}").unwrap();
        release.write(manifest);
        release.helm(&[&["install", "consumer", "."], flags].concat()).success().unwrap();
        release
    }

    fn upgrade(&self, manifest: &Value) -> Output {
        self.write(manifest);
        self.helm(&["upgrade", "consumer", "."])
    }

    fn write(&self, manifest: &Value) {
        fs::write(self.chart.path().join("templates/target.yaml"), manifest.to_string()).unwrap();
    }

    fn helm(&self, args: &[&str]) -> Output {
        let mut helm = self.fixture.plane.helm().unwrap();
        Output::of(helm.current_dir(&self.chart).args(args).args(["--namespace", &self.fixture.platform]))
    }
}
