//! The checks. Each starts and ends with no controller installed.

use std::{fs, thread, time::Duration};

use anyhow::{Context as _, Result, ensure};
use cmmc_e2e::{Tool, poll, workspace_root};
use cmmc_shared::api::API_VERSION;
use serde_json::json;

use super::{
    Options, applier,
    cluster::{DEPLOYMENT, PLATFORM, SYSTEM, object},
    images::{OLD_VERSION, TOOLBOX},
    node::{ADDRESS, Node, PATIENCE},
    validators,
};
use crate::dist::{IMAGE, VERSION};

type Check = fn(&Node, &Options) -> Result<()>;

const CHECKS: [(&str, Check); 5] = [
    ("Kustomize installs, merges and uninstalls", |node, _| kustomize(node)),
    ("the chart of 0.3.0 is upgraded, with no change to a target", upgrade),
    ("validators run promtool and CoreDNS, and leave nothing behind", |node, _| validators::check(node)),
    ("Helm keeps writing a target, also while the controller is rolled", |node, _| applier::check(node)),
    ("the chart installs with every option, and stands up to use", |node, _| chart(node)),
];

pub fn run(node: &Node, options: &Options) -> Result<()> {
    ensure!(CHECKS.iter().any(|(name, _)| name.contains(&options.only)), "no check has {:?} in its name", options.only);
    for (name, check) in CHECKS.iter().filter(|(name, _)| name.contains(&options.only)) {
        node.create_namespaces()?;
        step(name, || check(node, options)).inspect_err(|_| {
            let pods = node.kubectl(&["describe", "pods", "-A"]);
            let logs =
                node.kubectl(&["logs", SYSTEM, "-lapp.kubernetes.io/name=cmmc", "--all-containers", "--tail=40"]);
            eprintln!("{}{}", pods.unwrap_or_default(), logs.unwrap_or_default());
        })?;
    }
    Ok(())
}

pub fn step(name: &str, check: impl FnOnce() -> Result<()>) -> Result<()> {
    check().map(|()| println!("ok: {name}")).with_context(|| format!("failed: {name}"))
}

fn kustomize(node: &Node) -> Result<()> {
    let overlay = json!({
        "namespace": "cmmc-system", "namePrefix": "cmmc-",
        "resources": ["deploy/crd", "deploy/rbac", "deploy/manager"],
        "images": [{"name": "controller", "newName": IMAGE, "newTag": VERSION}],
        "patches": [{
            "target": {"kind": "Namespace"},
            "patch": json!([{"op": "add", "path": "/metadata/labels/pod-security.kubernetes.io~1enforce", "value": "restricted"}]).to_string(),
        }],
    });
    node.write("overlay/kustomization.yaml", overlay)?;
    std::os::unix::fs::symlink(workspace_root().join("deploy"), node.folder.join("overlay/deploy"))?;
    node.kubectl(&["apply", "-k", "overlay"])?;
    node.await_rollout()?;
    node.merge()?;
    node.plugin(&["check", PLATFORM])?;
    node.delete_resources()?;
    node.kubectl(&["delete", "-k", "overlay"])?;
    ensure!(node.await_removal()? == 0, "a CRD is left");
    Ok(())
}

fn upgrade(node: &Node, options: &Options) -> Result<()> {
    let tag = if options.old_image.is_some() { OLD_VERSION } else { VERSION };
    node.helm(Some("old/deploy/helm/cmmc"), &json!({"image": {"tag": tag}}))?;
    let merged = node.merge()?;
    let versions = watch_target(node, "upgrade.versions")?;
    node.helm(None, &json!({"podLabels": {"upgraded": "yes"}}))?;
    node.give("team-a", "a2\n")?;
    let edited = merged.replace("\na\n", "\na2\n");
    node.await_value(&edited)?;
    poll(PATIENCE, || {
        let (versions, history) = (versions()?, node.plugin(&["history", "out", PLATFORM])?);
        ensure!(versions == [merged, &edited], "the target went through {versions:?}");
        ensure!(history.contains("team-a/part"), "the edit is not in the history: {history}");
        Ok(())
    })?;
    uninstall_chart(node)
}

pub fn uninstall_chart(node: &Node) -> Result<()> {
    node.delete_resources()?;
    node.run(&Tool::Helm.path()?, &["uninstall", "cmmc", SYSTEM])?;
    ensure!(node.await_removal()? == 3, "the CRDs have not stayed");
    node.kubectl(&["delete", "crds", "--all"]).map(drop)
}

/// Returns a way to read the value of every version of the target from now on.
pub fn watch_target(node: &Node, file: &str) -> Result<impl Fn() -> Result<Vec<String>> + use<>> {
    node.spawn(file, &Tool::Kubectl.path()?, &["get", "configmap/out", PLATFORM, "--watch", "-ojsonpath={.data.k}|"])?;
    let path = node.folder.join(file);
    let read = move || Ok(fs::read_to_string(&path)?.split_terminator('|').map(str::to_owned).collect::<Vec<_>>());
    poll(PATIENCE, || read()?.pop().context("the watch has not started"))?;
    Ok(read)
}

fn chart(node: &Node) -> Result<()> {
    let (on, vault) = (json!({"enabled": true}), format!("http://{ADDRESS}:8200/v1/transit/keys/platform"));
    let service = json!({"image": format!("{TOOLBOX}:{VERSION}"), "env": [{"name": "VAULT_TOKEN", "value": "root"}]});
    let values = json!({
        "webhook": on, "impersonation": on, "secrets": on, "remoteTargets": on, "pprof": on,
        "sops": {"keyService": service, "keys": {"platform": [vault]}},
    });
    node.helm(None, &values)?;
    node.merge()?;
    step("a pod that mounts the target sees a team's edit", || consumer(node))?;
    step("the webhook refuses a bad fragment through its Service", || webhook(node))?;
    step("the sidecar unwraps a key of Vault", || key_service(node, &vault))?;
    step("a profile has the names of functions", || profile(node))?;
    step("deleting the leader and rolling the Deployment lose no edit", || failover(node))?;
    uninstall_chart(node)
}

fn consumer(node: &Node) -> Result<()> {
    let security = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container = json!({
        "name": "consumer", "image": format!("{TOOLBOX}:{VERSION}"), "securityContext": security,
        "volumeMounts": [{"name": "out", "mountPath": "/out"}],
    });
    let volumes = json!([{"name": "out", "configMap": {"name": "out"}}]);
    let spec = json!({"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 0});
    node.apply(&[object("v1", "Pod", "platform/consumer", json!({"spec": spec}))])?;
    let read = ["exec", "consumer", PLATFORM, "--", "/bin/cat", "/out/k"];
    node.await_text(&read, "base\na\nb\n")?;
    node.give("team-a", "0\n")?;
    node.await_text(&read, "base\n0\nb\n")
}

fn webhook(node: &Node) -> Result<()> {
    let refusal = node.give("team-b", &"x".repeat(200)).err().context("a fragment over maxBytes was taken")?;
    ensure!(
        format!("{refusal:#}").contains("denied the request: MergeTarget platform/out: k: TooLarge"),
        "{refusal:#}"
    );
    Ok(())
}

fn key_service(node: &Node, key: &str) -> Result<()> {
    let vault = Tool::Vault.path()?;
    node.spawn(
        "vault.log",
        &vault,
        &["server", "-dev", "-dev-root-token-id=root", &format!("-dev-listen-address={ADDRESS}:8200")],
    )?;
    poll(PATIENCE, || node.run(&vault, &["secrets", "enable", "transit"]))?;
    node.write("clear.env", "TOKEN=hunter2\n")?;
    let encrypted = node.run(&Tool::Sops.path()?, &["encrypt", "--hc-vault-transit", key, "clear.env"])?;
    node.kubectl(&[
        "create",
        "rolebinding",
        "cmmc",
        PLATFORM,
        "--clusterrole=edit",
        "--serviceaccount=platform:default",
    ])?;
    let target = json!({"target": "env", "targetKind": "Secret", "serviceAccountName": "default", "data": {"k": {"strategy": "Env"}}});
    let source = json!({
        "selector": {"into": "env"}, "serviceAccountName": "default", "decryption": {"provider": "sops"},
        "source": {"data": "k"}, "target": {"name": "env", "data": "k"},
    });
    node.apply(&[
        object(
            "v1",
            "ConfigMap",
            "platform/sealed",
            json!({"metadata": {"labels": {"into": "env"}}, "data": {"k": encrypted}}),
        ),
        object(API_VERSION, "MergeSource", "platform/env", json!({"spec": source})),
        object(API_VERSION, "MergeTarget", "platform/env", json!({"spec": target})),
    ])?;
    node.await_text(&["get", "secret/env", PLATFORM, "-ogo-template={{.data.k | base64decode}}"], "TOKEN=hunter2\n")
}

fn profile(node: &Node) -> Result<()> {
    node.spawn("forward.log", &Tool::Kubectl.path()?, &["port-forward", SYSTEM, &node.leader()?, "6060"])?;
    let fetch = ["wget", "-qO", "cpu.pb", "http://127.0.0.1:6060/debug/pprof/profile?seconds=3"];
    poll(PATIENCE, || {
        thread::scope(|scope| {
            let recording = scope.spawn(|| node.run("busybox".as_ref(), &fetch));
            for line in ["1\n", "0\n"].into_iter().cycle().take_while(|_| !recording.is_finished()) {
                node.give("team-a", line)?;
            }
            let profile = fs::read(node.folder.join("cpu.pb"))?;
            ensure!(String::from_utf8_lossy(&profile).contains("cmmc_controller::"), "it has no function of ours");
            Ok(())
        })
    })
}

/// A team counts up in its fragment. Every version must have the base and the other team, and no count may go down.
fn failover(node: &Node) -> Result<()> {
    let value = |count: usize| format!("base\n{count}\nb\n");
    node.give("team-a", "0\n")?;
    node.await_value(&value(0))?;
    let (versions, mut count) = (watch_target(node, "failover.versions")?, 0);
    let delete_leader = || node.kubectl(&["delete", "pod", SYSTEM, &node.leader()?]);
    let roll = || node.kubectl(&["rollout", "restart", SYSTEM, DEPLOYMENT]);
    for upset in [&delete_leader as &(dyn Fn() -> Result<String> + Sync), &roll] {
        let former = node.leader()?;
        thread::scope(|scope| {
            let upsetting = scope.spawn(|| upset().and_then(|_| node.await_rollout()));
            while !upsetting.is_finished() {
                count += 1;
                node.give("team-a", &format!("{count}\n"))?;
                thread::sleep(Duration::from_millis(200));
            }
            upsetting.join().ok().context("a thread has panicked")?
        })?;
        node.await_value(&value(count))?;
        ensure!(node.leader()? != former, "the leader is the same");
    }
    let counts = poll(PATIENCE, || {
        let versions = versions()?;
        ensure!(versions.last() == Some(&value(count)), "the watch is behind");
        Ok(versions.iter().map(|version| (0..=count).find(|it| value(*it) == *version)).collect::<Vec<_>>())
    })?;
    ensure!(counts.iter().all(Option::is_some) && counts.is_sorted(), "a version is wrong: {:?}", versions()?);
    Ok(())
}
