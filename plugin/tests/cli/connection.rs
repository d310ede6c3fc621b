//! Kubeconfigs that lead nowhere.

use std::{
    io::{BufRead as _, BufReader, Write as _},
    net::TcpListener,
    thread,
};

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

#[test]
fn a_token_with_a_line_break_is_an_error() {
    let (folder, _listener) = silent_cluster();
    let said = folder.run("status --kubeconfig config --token pasted\n");
    assert!(said.starts_with("exit code: 2") && said.contains("the token has a line break"), "{said}");
}

#[test]
fn a_proxys_404_says_neither_that_an_object_is_gone_nor_that_cmmc_is_not_installed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for connection in listener.incoming().map_while(Result::ok) {
            BufReader::new(&connection)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .for_each(drop);
            let _ = write!(&connection, "HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n404 page not found\n");
        }
    });
    for command in ["status", "status roles", "explain part", "detach roles"] {
        let said = Folder::with(&[]).run(&format!("{command} --server {server}"));
        assert!(said.starts_with("exit code: 2") && said.contains("answered 404, and not as a Kubernetes"), "{said}");
    }
}

#[test]
fn the_connection_flags_are_behind_one_line_of_each_help() {
    let folder = Folder::with(&[]);
    for command in ["--help", "diff --help", "undo -h"] {
        let help = folder.run(command);
        assert!(help.contains("`kubectl cmmc options` lists") && !help.contains("--kubeconfig"), "{help}");
    }
    assert_eq!(folder.run("options").matches("  --").count() + 2, 17);
}
