//! What a job in CI can rely on: `diff --from`, and `explain` with `--wait` or a saved contract.

use std::fs;

use cmmc_e2e::{Controller, Kind, Output, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::{Fixture, own_plane};

impl Fixture<'_> {
    fn fragment(&self, namespace: &str, name: &str, text: &str) -> Value {
        let metadata = json!({"namespace": namespace, "name": name, "labels": self.labels()});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": text}})
    }

    fn diff_between(&self, old: &[Value], new: &[Value]) -> Output {
        let [old, new] = [old, new].map(folder_of);
        self.plane.cmmc(&["diff", "-f", new.path().to_str().unwrap(), "--from", old.path().to_str().unwrap()])
    }
}

fn folder_of(manifests: &[Value]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (index, manifest) in manifests.iter().enumerate() {
        fs::write(folder.path().join(format!("{index}.json")), manifest.to_string()).unwrap();
    }
    folder
}

#[test]
fn diff_shows_what_a_deleted_or_renamed_manifest_does() {
    let fixture = Fixture::shared();
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "own: 1\n"}));
    fixture.merge(&json!({"strategy": "Yaml"}));
    let team = fixture.give("a", "a: 1");
    fixture.await_value("own: 1\na: 1\n");

    let fragment = fixture.fragment(&team, "part", "a: 1");
    let live = |kind, namespace: &str, name: &str| fixture.plane.get(kind, namespace, name).unwrap();
    let platform = &fixture.platform;
    for deleted in [
        fragment.clone(),
        live(Kind::Namespace, "", &team),
        live(Kind::MergeSource, platform, "all"),
        live(Kind::MergeTarget, platform, "auth"),
    ] {
        let output = fixture.diff_between(std::slice::from_ref(&deleted), &[]);
        assert!(output.code == 1 && output.stdout.ends_with(" own: 1\n-a: 1\n"), "{deleted}: {output}");
    }
    let renamed = |text| fixture.diff_between(std::slice::from_ref(&fragment), &[fixture.fragment(&team, "new", text)]);
    assert_eq!(renamed("a: 1").code, 0);
    let changed = renamed("a: 2");
    assert!(changed.stdout.ends_with("-a: 1\n+a: 2\n") && !changed.stderr.contains("Conflict"), "{changed}");
}

#[test]
fn a_namespace_that_does_not_change_affects_no_target() {
    let fixture = Fixture::shared();
    fixture.merge(&json!({"strategy": "Yaml"}));
    let team = fixture.give("a", "a: [");
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": team}});
    fixture.amend(&json!({"allowedSources": {"namespaceSelector": selector}}));
    fixture.await_problem("Syntax");

    let namespace = [fixture.plane.get(Kind::Namespace, "", &team).unwrap()];
    let output = fixture.diff_between(&namespace, &namespace);
    assert!(output.code == 0 && !output.stderr.contains("Syntax"), "{output}");
}

#[test]
fn a_team_never_sees_the_verdict_on_its_earlier_content() {
    let plane = own_plane();
    let (controller, fixture) = (Controller::start(&plane).unwrap(), Fixture::on(&plane));
    fixture.merge(&json!({"strategy": "Yaml"}));
    let team = fixture.give("a", "a: 1");
    let kubeconfig = fixture.editor(&team);
    let explain = |flags: &[&str]| {
        plane.cmmc(&[&["explain", "part", "-n", &team, "--kubeconfig", kubeconfig.to_str().unwrap()], flags].concat())
    };
    eventually("the team's rights", || explain(&["--wait"]).success());
    for (text, code) in [("a: 2", 0), ("a: [", 1), ("a: 3", 0)] {
        fixture.give("a", text);
        let output = explain(&["--wait"]);
        assert!(output.code == code && !output.stderr.contains("within"), "{text}: {output}");
        assert!(code == 1 || fixture.value("k") == Some(format!("{text}\n")));
    }

    drop(controller);
    assert_eq!(explain(&[]).code, 0);
    fixture.give("a", "a: [");
    let (at_once, waited) = (explain(&[]), explain(&["--wait", "--timeout", "200ms"]));
    assert!(at_once.code == 2 && at_once.stdout.contains("has changed since"), "{at_once}");
    assert!(waited.code == 1 && waited.stderr.contains("within 200ms"), "{waited}");
}

#[test]
fn a_saved_contract_judges_its_own_namespace_with_no_cluster() {
    let fixture = Fixture::shared();
    let team = fixture.scope.namespace("a");
    fixture.allow(&team, true);
    fixture.publish();
    fixture.amend(&json!({"data": {"k": {
        "fragment": {"rules": [{"rule": "!has(self.admin)", "message": "no admin"}]},
        "rules": [{"rule": "has(self.nodes)"}],
    }}}));
    let contract = eventually("the contract", || {
        let contract = fixture.contract(&team).filter(|contract| contract["data"].to_string().contains("no admin"));
        contract.ok_or_else(|| anyhow::anyhow!("none has the rule"))
    });
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": team, "name": "app"}});
    let explain = |manifests: &[Value]| {
        let folder = folder_of(&[manifests, std::slice::from_ref(&contract)].concat());
        fixture.plane.cmmc(&["explain", "--local", "-f", folder.path().to_str().unwrap()])
    };

    let good = explain(&[fixture.fragment(&team, "part", "a: 1"), other.clone()]);
    assert!(good.code == 0 && good.stdout.contains("Skipped") && good.stderr.contains("as a whole"), "{good}");
    let bad = explain(&[fixture.fragment(&team, "part", "admin: 1")]);
    assert!(bad.code == 1 && bad.stdout.contains("no admin"), "{bad}");
    assert_eq!(explain(&[fixture.fragment("elsewhere", "part", "a: 1")]).code, 2);
    assert_eq!(explain(&[other]).code, 2);
}
