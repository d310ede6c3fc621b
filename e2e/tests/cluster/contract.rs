//! The life of a contract, and a team that works from it alone.

use std::{fs, path::PathBuf};

use cmmc_e2e::{Controller, Kind, Output, eventually, eventually_eq};
use cmmc_shared::api::label;
use serde_json::{Value, json};

use crate::fixture::{Fixture, await_resyncs, metric, own_plane};

impl Fixture<'_> {
    /// Merges `k` as YAML from the namespaces that [`Self::allow`] has labelled, and publishes that.
    pub fn publish(&self) {
        let allowed = json!({"namespaceSelector": {"matchLabels": self.labels()}});
        let data = json!({"k": {"strategy": "Yaml"}});
        let spec = json!({"target": "out", "publishContract": true, "allowedSources": allowed, "data": data});
        self.route("all", "k", "k");
        self.apply("MergeTarget", "auth", &spec);
    }

    pub fn allow(&self, namespace: &str, is_allowed: bool) {
        let labels = if is_allowed { self.labels() } else { json!({"into": null}) };
        self.plane.patch(Kind::Namespace, "", namespace, json!({"metadata": {"labels": labels}}));
    }

    fn contract_name(&self) -> String {
        format!("cmmc-contract.{}.auth", self.platform)
    }

    pub fn contract(&self, namespace: &str) -> Option<Value> {
        self.plane.get(Kind::ConfigMap, namespace, &self.contract_name())
    }

    /// Waits for a contract that has this text in it.
    #[track_caller]
    fn await_contract(&self, namespace: &str, text: &str) -> Value {
        eventually(&format!("a contract with {text}"), || {
            let contract = self.contract(namespace).unwrap_or_default();
            anyhow::ensure!(contract["data"].to_string().contains(text), "{contract}");
            Ok(contract)
        })
    }

    #[track_caller]
    fn await_no_contract(&self, namespace: &str) {
        eventually_eq("the contract to go", || self.contract(namespace), None);
    }

    fn allowed_team(&self, team: &str) -> String {
        let namespace = self.scope.namespace(team);
        self.allow(&namespace, true);
        namespace
    }

    /// The kubeconfig of an account with the stock role `edit` in one namespace.
    pub fn editor(&self, namespace: &str) -> PathBuf {
        let metadata = |name| json!({"namespace": namespace, "name": name});
        self.plane
            .apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata("dev")}).to_string());
        // No controller here fills `edit` from the two roles that it aggregates.
        for role in ["edit", "system:aggregate-to-edit", "system:aggregate-to-view"] {
            let binding = json!({
                "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
                "metadata": metadata(role.trim_start_matches("system:")),
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
                "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": "dev"}],
            });
            self.plane.apply(&binding.to_string());
        }
        self.plane.kubeconfig_for(namespace, "dev")
    }
}

#[test]
fn a_contract_follows_the_resources_is_repaired_and_goes() {
    let fixture = Fixture::shared();
    let (plane, name) = (fixture.plane, fixture.contract_name());
    let (a, b) = (fixture.allowed_team("a"), fixture.scope.namespace("b"));
    fixture.publish();
    fixture.await_contract(&a, "key: k");
    assert_eq!(fixture.contract(&b), None);
    fixture.route("more", "second", "k");
    fixture.await_contract(&a, "key: second");
    fixture.amend(&json!({"data": {"k": {"fragment": {"description": "Roles"}}}}));
    let sound = fixture.await_contract(&a, "description: Roles");

    let content = |it: Value| (it["data"].clone(), it["metadata"]["labels"].clone());
    for edit in [
        json!({"data": {"contract.yaml": "x", "more": "y"}}),
        json!({"metadata": {"labels": null}}),
        json!({"immutable": true, "data": {"contract.yaml": "x"}}),
    ] {
        plane.patch(Kind::ConfigMap, &a, &name, edit);
        eventually_eq("the repair", || fixture.contract(&a).map(content), Some(content(sound.clone())));
    }
    plane.delete(Kind::ConfigMap, &a, &name);
    fixture.await_contract(&a, "description: Roles");

    fixture.allow(&b, true);
    fixture.allow(&a, false);
    fixture.await_contract(&b, "key: k");
    fixture.await_no_contract(&a);
    fixture.amend(&json!({"publishContract": false}));
    fixture.await_no_contract(&b);
    fixture.amend(&json!({"publishContract": true}));
    fixture.await_contract(&b, "key: k");
    fixture.remove(Kind::MergeTarget, "auth");
    assert_eq!(fixture.contract(&b), None);
}

#[test]
fn a_config_map_with_a_contracts_name_is_left_alone() {
    let fixture = Fixture::shared();
    let team = fixture.allowed_team("a");
    fixture.config_map(&team, &fixture.contract_name(), &json!({}), &json!({"mine": "1"}));
    let before = fixture.contract(&team);
    fixture.publish();
    assert!(fixture.await_event(&fixture.platform, "auth", "ContractFailed").contains("cmmc did not write it"));
    fixture.await_ready();
    fixture.remove(Kind::MergeTarget, "auth");
    assert_eq!(fixture.contract(&team), before);
}

#[test]
fn a_contract_is_written_once_and_swept_after_a_restart_but_not_its_copy() {
    let plane = own_plane();
    let start = || Controller::builder(&plane).args(["--resync-interval=300ms"]).start().unwrap();
    let (fixture, mut controller) = (Fixture::on(&plane), start());
    let team = fixture.allowed_team("a");
    fixture.publish();
    let mut copy = fixture.await_contract(&team, "key: k");
    let writes = || plane.writes(Controller::USER).iter().filter(|it| it.name.starts_with("cmmc-contract.")).count();
    await_resyncs(&controller);
    let before = writes();
    fixture.config_map(&team, "part", &fixture.labels(), &json!({"k": "- a\n"}));
    fixture.await_value("- a\n");
    controller.kill();
    controller = start();
    await_resyncs(&controller);
    assert!(before > 0 && writes() == before, "{before} writes, then {}", writes());

    controller.kill();
    let copy_name = format!("{}-copy", fixture.contract_name());
    let (labels, annotations) = (json!({label::CONTRACT: "true"}), copy["metadata"]["annotations"].clone());
    copy["metadata"] = json!({"namespace": team, "name": copy_name, "labels": labels, "annotations": annotations});
    plane.apply(&copy.to_string());
    plane.patch(Kind::MergeTarget, &fixture.platform, "auth", json!({"metadata": {"finalizers": null}}));
    fixture.remove(Kind::MergeTarget, "auth");
    let controller = start();
    fixture.await_no_contract(&team);
    let looks = || metric(&controller, r#"controller_runtime_reconcile_total{controller="contract",result="success"}"#);
    eventually_eq("several looks at the copy", || looks() > Some(5.0), true);
    assert!(plane.get(Kind::ConfigMap, &team, &copy_name).is_some());
}

#[test]
fn a_team_with_the_edit_role_gets_from_a_contract_to_a_merged_fragment() {
    let fixture = Fixture::shared();
    let (own, other) = (fixture.allowed_team("a"), fixture.allowed_team("b"));
    fixture.config_map(
        &other,
        "part",
        &fixture.labels(),
        &json!({"k": format!("- {{port: 1, user: {other}-private}}")}),
    );
    fixture.publish();
    let fragment = json!({
        "description": "Who may log in",
        "example": "- port: 80\n  user: {namespace}-dev\n",
        "jsonSchema": "items: {properties: {port: {type: integer}}}",
        "rules": [{"each": "", "rule": "self.user.startsWith(source.namespace)", "message": "user must be your own"}],
    });
    let init = "- {port: 2, user: platform-private}";
    fixture.amend(&json!({"data": {"k": {"init": init, "jsonSchema": "minItems: 2", "fragment": fragment}}}));
    fixture.await_contract(&own, "Who may log in");

    let (kubeconfig, folder) = (fixture.editor(&own), tempfile::tempdir().unwrap());
    let run = |args: &str| {
        let mut kubectl = fixture.plane.kubectl();
        kubectl.env("KUBECONFIG", &kubeconfig).env_remove("COLUMNS").env("NO_COLOR", "1").env_remove("CLICOLOR_FORCE");
        Output::of(kubectl.current_dir(folder.path()).args(args.split(' ')))
    };
    let told = |args: &str| fixture.scope.redact(&format!("$ kubectl {args}\n{}", run(args)));
    let explain = |text: &str| {
        fs::write(folder.path().join("auth.yaml"), text).unwrap();
        told("cmmc explain -f auth.yaml")
    };
    for verb in ["list", "create"] {
        eventually_eq("the role", || run(&format!("auth can-i {verb} configmaps")).code, 0);
    }
    assert!(run(&format!("get mergetargets -n {}", fixture.platform)).stderr.contains("Forbidden"));

    let draft = run(&format!("cmmc new {}/auth --key k", fixture.platform)).stdout;
    let wrong = draft.replace("port: 80", "port: http").replace(&format!("user: {own}"), "user: root");
    let commands = ["targets", "targets -o json", "new auth", "new auht", "new auth --key x", "__complete -- new a"];
    let mut transcript = Vec::from(commands.map(|args| told(&format!("cmmc {args}"))));
    transcript.extend([explain(&draft.replace("into:", "onto:")), explain(&wrong)]);

    // Whoever applies it unchecked learns both mistakes from the object.
    assert_eq!(run("apply -f auth.yaml").code, 0);
    eventually_eq("the note", || run("cmmc explain auth").stdout.contains("Rejected"), true);
    transcript.extend([told("cmmc explain auth"), explain(&draft)]);
    assert_eq!(run("apply -f auth.yaml").code, 0);
    eventually_eq("the merge", || run("cmmc explain auth").stdout.contains("✓ Merged"), true);
    let value = fixture.value("k").unwrap();
    assert!(value.contains(&format!("{own}-dev")) && value.contains(&format!("{other}-private")), "{value}");
    insta::assert_snapshot!(transcript.join("\n"));

    let all = run("get configmaps,events,secrets -o yaml");
    assert!(all.code == 0 && all.stdout.contains("contract.yaml"), "{all}");
    assert!(!all.stdout.contains("private") && !all.stdout.contains(&other), "{all}");
}

#[test]
fn a_file_is_judged_by_the_quota_in_the_contract_with_the_teams_live_fragments() {
    let fixture = Fixture::shared();
    let team = fixture.allowed_team("a");
    fixture.config_map(&team, "live", &fixture.labels(), &json!({"k": "[1, 2]"}));
    fixture.publish();
    fixture.amend(&json!({"perNamespace": {"maxEntries": 3}}));
    fixture.await_contract(&team, "maxEntries: 3");
    let (kubeconfig, file) = (fixture.editor(&team), tempfile::NamedTempFile::new().unwrap());
    let reason = |name: &str, text: &str| {
        let metadata = json!({"name": name, "labels": fixture.labels()});
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": text}});
        fs::write(file.path(), manifest.to_string()).unwrap();
        let (kubeconfig, file) = (kubeconfig.to_str().unwrap(), file.path().to_str().unwrap());
        let output = fixture.plane.cmmc(&["explain", "--kubeconfig", kubeconfig, "-f", file, "-o=json"]);
        let answer: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
        (output.code, answer["items"][0]["problems"][0]["reason"].clone())
    };
    eventually_eq("the role", || reason("added", "[3]"), (0, json!(null)));
    assert_eq!(reason("added", "[3, 4]"), (1, json!("Quota")));
    assert_eq!(reason("live", "[3, 4, 5]"), (0, json!(null)));
}

#[test]
fn a_draft_has_a_key_that_the_target_takes_whatever_the_patterns_are() {
    let cases = [
        ("*", "{key}", "roles.yaml"),
        ("*", "{key}", "*.json"),
        ("team-*", "{key}", "*.json"),
        ("*", "policy.{namespace}.{key}", "policy.*.csv"),
        ("k", "{name}.json", "board-*.json"),
    ];
    for (from, to, key) in cases {
        let (fixture, file) = (Fixture::shared(), tempfile::NamedTempFile::new().unwrap());
        let team = fixture.allowed_team("a");
        let allowed = json!({"namespaceSelector": {"matchLabels": fixture.labels()}});
        let data = json!({key: {"strategy": "Lines", "fragment": {"example": "one\u{202e}\ntwo\n"}}});
        fixture.route("all", from, to);
        let spec = json!({"target": "out", "publishContract": true, "allowedSources": allowed, "data": data});
        fixture.apply("MergeTarget", "auth", &spec);
        fixture.await_contract(&team, "example");

        let draft = fixture.plane.cmmc(&["new", "auth", "-n", &team]).success().unwrap();
        assert!(!draft.contains('\u{202e}'), "{draft:?}");
        fs::write(file.path(), &draft).unwrap();
        let explained = fixture.plane.cmmc(&["explain", "-n", &team, "-f", file.path().to_str().unwrap()]);
        assert_eq!(explained.code, 0, "{draft}{explained}");
        fixture.plane.apply(&draft);
        let merged = || fixture.target().unwrap_or_default()["data"].to_string().contains("one\u{202e}\\ntwo");
        eventually_eq("the draft to be merged", merged, true);
    }
}
