//! The certificates in the kubeconfig of another cluster. The plane stands for that cluster too.

use std::{
    fs,
    path::{Path, PathBuf},
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_e2e::{Controller, Plane};
use serde_json::json;

use super::{
    remote::{await_out, kubeconfig},
    webhook::certify,
};
use crate::fixture::{Fixture, install_components, own_plane};

/// A controller on a system whose only roots are in this file.
fn controller(plane: &Plane, roots: &Path) -> Controller {
    let args = ["--enable-remote-targets", "--default-service-account=cmmc"];
    Controller::builder(plane).args(args).env("SSL_CERT_FILE", roots).env("SSL_CERT_DIR", "").start().unwrap()
}

#[test]
fn without_an_authority_the_public_roots_decide_and_a_refusal_names_its_cause() {
    let (plane, folder) = (own_plane(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    install_components(&plane, &["impersonation", "remote-targets"]);
    let (fixture, mut file) = (Fixture::on(&plane), kubeconfig(&plane, "far"));
    file["clusters"][0]["cluster"] = json!({"server": plane.url(), "certificate-authority-data": "", "proxy-url": ""});
    fixture.lead_to(&file);
    fixture.merge_abroad();

    // The image has no roots of its own. Those that are built in do not know the plane's authority.
    fs::write(folder.join("no-roots"), "").unwrap();
    let in_the_image = controller(&plane, &folder.join("no-roots"));
    fixture.await_not_ready("errorUpdating", "invalid peer certificate: UnknownIssuer");

    let other = tempfile::tempdir().unwrap();
    certify(folder, &[]);
    certify(other.path(), &[]);
    let data = |file: PathBuf| BASE64_STANDARD.encode(fs::read(file).unwrap());
    let (certificate, key) = (data(folder.join("tls.crt")), data(other.path().join("tls.key")));
    let version_1 = BASE64_STANDARD.encode(include_str!("version-1.crt"));
    for (user, cause) in [
        (json!({"client-certificate-data": version_1, "client-key-data": key}), "X.509 version 1"),
        (json!({"client-certificate-data": certificate, "client-key-data": key}), "does not belong"),
        (json!({"client-certificate-data": certificate}), "no client key"),
        (json!({"token": "pasted\n"}), "token has a line break"),
    ] {
        let mut refused = file.clone();
        refused["users"][0]["user"] = user;
        fixture.lead_to(&refused);
        fixture.await_not_ready("errorUpdating", cause);
    }

    drop(in_the_image);
    fixture.lead_to(&file);
    let _controller = controller(&plane, &plane.ca_file());
    await_out(&plane, "a\n");
}
