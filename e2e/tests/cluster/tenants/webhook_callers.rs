//! The webhook's check of the real API server's client certificate.

use std::{fs, path::Path};

use anyhow::ensure;
use cmmc_e2e::{Controller, Plane, Port, eventually};
use serde_json::json;

use super::webhook::{certify, point};
use crate::fixture::{Fixture, own_plane};

/// The name in the chart's certificates, which serve as a client's too.
const HOST: &str = "cmmc-webhook.cmmc-system.svc";

/// Has the API server show the certificate in `folder` to the webhook on this port.
pub fn present(plane: &Plane, folder: &Path, port: u16) {
    let user = json!({"client-certificate": folder.join("tls.crt"), "client-key": folder.join("tls.key")});
    let users = json!([{"name": format!("{HOST}:{port}"), "user": user}]);
    let kubeconfig = folder.join("kubeconfig");
    fs::write(&kubeconfig, json!({"apiVersion": "v1", "kind": "Config", "users": users}).to_string()).unwrap();
    let version = "apiserver.config.k8s.io/v1";
    let settings =
        json!({"apiVersion": version, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": kubeconfig});
    let plugins = ["Validating", "Mutating"]
        .map(|kind| json!({"name": format!("{kind}AdmissionWebhook"), "configuration": settings}));
    let configuration = json!({"apiVersion": version, "kind": "AdmissionConfiguration", "plugins": plugins});
    plane.configure_admission(&configuration.to_string()).unwrap();
}

#[test]
fn with_a_client_authority_only_its_certificate_with_the_right_name_gets_an_answer() {
    let (plane, port) = (own_plane(), Port::reserve().unwrap());
    let [serving, client] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (serving, client) = (serving.path(), client.path());
    certify(client, &[]);
    let fixture = Fixture::on(&plane);
    fixture.merge(&json!({"strategy": "Yaml"}));
    point(&plane, certify(serving, &[]), port.number(), Some("Fail"));

    let trusting = |authority: &Path, name: &str| {
        let address = format!("--webhook-bind-address=127.0.0.1:{}", port.number());
        Controller::builder(&plane)
            .args([&address, "--zap-log-level=debug"])
            .env("CMMC_WEBHOOK_CERT_DIR", serving)
            .env("CMMC_WEBHOOK_CLIENT_CA", authority.join("ca.crt"))
            .env("CMMC_WEBHOOK_CLIENT_NAME", name)
    };
    // A text that got through would not be judged again, so each is new.
    let await_answer = |controller: &Controller, answer: &str, logged: &str| {
        eventually(logged, || {
            let text = format!("[{}", fastrand::u64(..));
            let refusal = fixture.refusal("ConfigMap", &fixture.platform, &fixture.labels(), &text).unwrap_or_default();
            ensure!(refusal.contains(answer) && controller.logs().contains(logged), "{refusal}");
            Ok(())
        });
    };
    let judges = |controller: Controller| await_answer(&controller, "k: Syntax", "refused a change");
    let turns_away = |controller: Controller, cause| {
        await_answer(&controller, "failed calling webhook", cause);
        assert!(!controller.logs().contains("refused a change"));
    };

    turns_away(trusting(client, "").start().unwrap(), "peer sent no certificates");
    present(&plane, client, port.number());
    judges(trusting(client, "").start().unwrap());
    judges(trusting(client, HOST).start().unwrap());
    turns_away(trusting(serving, "").start().unwrap(), "invalid peer certificate");
    turns_away(trusting(client, "another.example").start().unwrap(), "not valid for name");

    // A file with no authority in it must not mean that anyone may call.
    fs::write(client.join("ca.crt"), "").unwrap();
    let mut controller = trusting(client, "").spawn().unwrap();
    assert!(!controller.wait().unwrap().success());
    assert!(controller.logs().contains("--webhook-client-ca: cannot use"), "{}", controller.logs());
}
