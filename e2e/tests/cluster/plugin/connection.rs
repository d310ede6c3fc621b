//! The connection flags, and what a real server refuses.

use cmmc_e2e::{Output, Plane};
use insta::assert_snapshot;
use serde_json::Value;

use super::Teams;

#[test]
fn flags_alone_reach_a_cluster_and_its_certificate_is_checked() {
    let plane = Plane::shared();
    let kubeconfig: Value = serde_yaml::from_str(&std::fs::read_to_string(plane.kubeconfig()).unwrap()).unwrap();
    let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
    let authority = format!("--certificate-authority={}", plane.ca_file().display());
    let run = |flags: &[&str]| {
        let mut kubectl = plane.kubectl();
        kubectl.env("KUBECONFIG", plane.folder().join("missing")).args(["cmmc", "status", "-n", "empty"]);
        let output = Output::of(kubectl.args(["-s", &plane.url()]).args(flags));
        (output.code, output.stderr.replace(&plane.url(), "[server]"))
    };
    let empty = (0, "No resources found in empty namespace.\nhint: -A looks in all namespaces\n".to_owned());
    assert_eq!(run(&["--token", token, &authority]), empty);
    assert_eq!(run(&["--token", token, "--insecure-skip-tls-verify"]), empty);

    let (code, said) = run(&["--token", "wrong", &authority]);
    assert!(code == 2 && said.starts_with("error: cannot log in: [server] does not accept"), "{said}");
    let (code, said) = run(&["--token", token, &authority, "--tls-server-name", "other.invalid"]);
    assert!(code == 2 && said.contains("certificate"), "{said}");
}

#[test]
fn an_unknown_name_or_a_wrong_selector_gets_a_hint() {
    let teams = Teams::merged();
    assert_snapshot!(teams.transcript(&[
        "status scope-platform/rolse",
        "sources scope-platform/nothing-like-it",
        "status -n scope-platform -l a=(",
    ]));
}
