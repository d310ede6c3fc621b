//! The harness itself, and the rights that `deploy/` gives.

use std::fs;
use std::path::Path;

use cmmc_e2e::tools::Package;
use cmmc_e2e::{Controller, Kind, Output, Plane, Scope, eventually_eq};
use serde_json::{Value, json};

fn config_map(namespace: &str, value: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": namespace, "name": "note"},
        "data": {"key": value},
    })
}

fn kubectl_as(plane: &Plane, kubeconfig: &Path, args: &str) -> Output {
    Output::of(plane.kubectl().env("KUBECONFIG", kubeconfig).args(args.split(' ')))
}

#[test]
fn every_write_is_stored_recorded_and_audited() {
    let plane = Plane::shared();
    let namespace = Scope::new(plane).namespace("notes");
    let versions = plane.versions(Kind::ConfigMap, &namespace, "note");

    // The server answers a request before it logs it, so each write waits for the log to have the one before.
    let mut expected = Vec::new();
    let mut await_log = |verb| {
        expected.push(verb);
        let verbs = || -> Vec<_> {
            let writes = plane.writes(Plane::ADMIN).into_iter();
            writes.filter(|write| write.namespace == namespace && write.name == "note").map(|it| it.verb).collect()
        };
        eventually_eq("the audit log", verbs, expected.as_slice());
    };

    for value in ["a", "b"] {
        plane.apply(&format!("---\n{}\n---\n", config_map(&namespace, value)));
        await_log("patch");
    }
    plane.patch(Kind::ConfigMap, &namespace, "note", json!({"data": {"key": "c"}}));
    await_log("patch");
    plane.replace(&config_map(&namespace, "d"));
    await_log("update");
    assert_eq!(plane.get(Kind::ConfigMap, &namespace, "note").unwrap()["data"]["key"], "d");
    let values: Vec<_> = versions.all().iter().map(|version| version["data"]["key"].clone()).collect();
    assert_eq!(values, ["a", "b", "c", "d"]);

    plane.delete(Kind::ConfigMap, &namespace, "note");
    assert_eq!(plane.get(Kind::ConfigMap, &namespace, "note"), None);
    assert_eq!(versions.deletions(), 1);
    await_log("delete");
}

#[test]
fn events_are_found_by_the_name_of_their_object() {
    let plane = Plane::shared();
    let namespace = Scope::new(plane).namespace("events");
    for name in ["one", "other"] {
        plane.apply(&format!(
            "{{apiVersion: v1, kind: Event, metadata: {{namespace: {namespace}, name: about-{name}}},
              involvedObject: {{namespace: {namespace}, name: {name}}}, message: about {name}}}"
        ));
    }
    let messages: Vec<_> = plane.events(&namespace, "one").iter().map(|event| event["message"].clone()).collect();
    assert_eq!(messages, ["about one"]);
}

#[test]
fn an_account_without_rights_is_refused() {
    let plane = Plane::shared();
    let namespace = Scope::new(plane).namespace("idle");
    plane.apply(&format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{namespace: {namespace}, name: idle}}}}"));

    let output = kubectl_as(plane, &plane.kubeconfig_for(&namespace, "idle"), "get configmaps");
    assert_eq!(output.code, 1, "{output}");
    assert!(output.stderr.contains(&format!(r#""system:serviceaccount:{namespace}:idle" cannot list"#)), "{output}");
}

#[test]
fn the_controller_has_the_rights_that_it_needs_and_not_their_neighbours() {
    let plane = Plane::shared();
    let kubeconfig = plane.kubeconfig_for(Controller::NAMESPACE, Controller::SERVICE_ACCOUNT);
    for (request, answer) in [
        ("update configmaps -n kube-system", "yes"),
        ("patch mergetargets --subresource=status -A", "yes"),
        ("update leases/6952adb5.cmmc.k8s.cash.app", "yes"),
        ("update leases/another", "no"),
        ("delete mergetargets -A", "no"),
        ("get secrets", "no"),
    ] {
        let output = kubectl_as(plane, &kubeconfig, &format!("auth can-i {request}"));
        assert_eq!(output.stdout.trim(), answer, "{request}: {output}");
    }
}

#[test]
fn objects_and_tokens_outlive_the_api_server_and_no_file_outlives_the_plane() {
    let plane = Plane::start_lean().unwrap();
    plane.apply(&config_map("default", "kept").to_string());
    plane.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: early}}");
    let kubeconfig = plane.kubeconfig_for("default", "early");
    let pid = plane.api_server_pid();

    plane.restart_api_server().unwrap();
    assert_ne!(plane.api_server_pid(), pid);
    assert_eq!(plane.get(Kind::ConfigMap, "default", "note").unwrap()["data"]["key"], "kept");
    let output = kubectl_as(&plane, &kubeconfig, "auth whoami");
    assert!(output.stdout.contains("system:serviceaccount:default:early"), "{output}");

    let folders = [plane.folder().to_owned(), plane.etcd_folder().to_owned()];
    drop(plane);
    assert!(folders.iter().all(|folder| !folder.exists()));
}

#[test]
fn a_controller_that_exits_at_its_start_is_reported_with_its_log() {
    let plane = Plane::shared();
    // A shell does not take the controller's flags, and says so.
    let error = Controller::builder(plane).binary("sh").start().err().unwrap().to_string();
    assert!(error.starts_with("sh did not get ready: it ended with exit status"), "{error}");
    assert!(error.contains("--- log of sh ---\nsh: "), "{error}");
}

#[test]
fn a_package_with_the_wrong_digest_is_refused_before_it_is_unpacked() {
    let mut header = tar::Header::new_gnu();
    header.set_size(5);
    let mut tar = tar::Builder::new(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast()));
    tar.append_data(&mut header, "bin/tool", &b"hello"[..]).unwrap();
    let archive = tar.into_inner().unwrap().finish().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let install = |sha256| Package { file: "tool.tar.bz2", sha256 }.install(&archive[..], &["tool"], folder.path());

    let zeros = "0".repeat(64);
    let error = install(&zeros).unwrap_err().to_string();
    assert!(error.ends_with(&format!("not the pinned {zeros}")), "{error}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    // The same bytes pass under the digest that the error reports, so the pin alone kept them out.
    install(&error.strip_prefix("tool.tar.bz2 has the digest ").unwrap()[..64]).unwrap();
    assert_eq!(fs::read_to_string(folder.path().join("tool")).unwrap(), "hello");
}

/// The test runs a second copy of itself, which owns the plane and is the one killed.
#[test]
#[cfg(target_os = "linux")]
fn the_servers_and_their_files_go_when_their_owner_is_killed() {
    use std::io::{BufRead, BufReader, Read};
    use std::process::{Command, Stdio};
    use std::{env, io, thread};

    const OWNER: &str = "E2E_PLANE_OWNER";
    if env::var_os(OWNER).is_some() {
        let plane = Plane::start_lean().unwrap();
        println!(
            "{OWNER}{}",
            json!([[plane.etcd_pid(), plane.api_server_pid()], [plane.folder(), plane.etcd_folder()]])
        );
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    }

    let mut owner = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(OWNER, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines().map(Result::unwrap);
    let report = lines.find_map(|line| Some(line.split_once(OWNER)?.1.to_owned())).unwrap();
    let (pids, folders): ([u32; 2], [std::path::PathBuf; 2]) = serde_json::from_str(&report).unwrap();
    // A zombie has no program, and may linger where process 1 reaps none.
    let running = || pids.map(|pid| fs::read_link(format!("/proc/{pid}/exe")).is_ok());
    assert_eq!(running(), [true, true]);
    assert!(folders.iter().all(|folder| folder.is_dir()));

    owner.kill().unwrap();
    owner.wait().unwrap();
    eventually_eq("the servers to end", running, [false, false]);
    eventually_eq("the folders to go", || folders.iter().any(|folder| folder.exists()), false);
}
