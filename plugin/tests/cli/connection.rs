//! Kubeconfigs that lead nowhere.

use std::net::TcpListener;

use insta::assert_snapshot;

use crate::{Folder, show};

/// A kubeconfig, and its server: a port that takes connections and never answers.
fn silent_cluster() -> (Folder, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = format!(
        "current-context: staging
contexts: [{{name: staging, context: {{cluster: local, user: alice}}}}]
clusters: [{{name: local, cluster: {{server: 'https://{}', insecure-skip-tls-verify: true}}}}]
users:
- {{name: alice, user: {{token: t}}}}
- name: sso
  user:
    exec: {{apiVersion: client.authentication.k8s.io/v1, command: /bin/sh, args: [-c, 'echo expired >&2; exit 1']}}
",
        listener.local_addr().unwrap()
    );
    (Folder::with(&[("config", &kubeconfig), ("broken", "users: [{token: hunter2")]), listener)
}

#[test]
fn a_kubeconfig_that_cannot_be_used_says_why() {
    let (folder, _listener) = silent_cluster();
    let lines = [
        "status",
        "status --kubeconfig missing",
        "status --kubeconfig broken",
        "status --kubeconfig config --context stagign",
        "status --kubeconfig config --user bob",
        "status --kubeconfig config --cluster remote",
        "status --kubeconfig config --user sso",
        "status --kubeconfig config a/b/c",
    ];
    assert_snapshot!(lines.map(|args| format!("$ {args}\n{}", folder.run(args))).join("\n"));
}

#[test]
fn missing_files_in_the_list_are_skipped_and_a_silent_server_is_given_up_on() {
    let (folder, listener) = silent_cluster();
    let output = folder.command("status --request-timeout 100ms").env("KUBECONFIG", "missing::config").output();
    assert_snapshot!(show(&output.unwrap()).replace(&listener.local_addr().unwrap().to_string(), "[address]"));
}
