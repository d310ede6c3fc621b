//! `split` and `adopt`: no version of the target lacks an entry or has one twice.

use std::{
    process::Stdio,
    sync::Arc,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};

use cmmc_e2e::{Controller, Fate, Kind, Output, Plane, Proxy, Versions, eventually_eq};
use cmmc_shared::api::annotation;
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, own_plane},
    manual::Reader,
};

const BY_HAND: &str = "# b\n- role: b\n- role:  nodes  # never remove\n# a\n- role: a\n";
const NO_KEY: &str = "(no such key)";

/// The key's value in each version, without repeats in a row.
fn values(versions: &Versions, key: &str) -> Vec<String> {
    let value = |version: &Value| version["data"][key].as_str().unwrap_or(NO_KEY).to_owned();
    let mut values: Vec<_> = versions.all().iter().map(value).collect();
    values.dedup();
    values
}

impl Fixture<'_> {
    /// Returns the namespaces of two teams, whose entries are shadowed.
    fn shadowed(&self, settings: &Value) -> [String; 2] {
        self.config_map(&self.platform, "out", &json!({}), &json!({"k": BY_HAND}));
        let teams = ["a", "b"].map(|team| self.give(team, &format!("- role: {team}\n")));
        self.merge(settings);
        teams.iter().for_each(|team| drop(self.await_note(team, "Shadowed")));
        teams
    }

    fn adopt(&self, flags: &[&str]) -> Output {
        self.plane.cmmc(&[&["adopt", "auth", "-n", &self.platform], flags].concat())
    }

    fn bind(&self, namespace: &str, role: &str, user: &str) {
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("{namespace}-{role}")},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": user}],
        });
        self.plane.apply(&binding.to_string());
    }
}

/// How the pipeline of the manual's page applies the target.
struct Pipeline {
    heading: &'static str,
    apply: &'static str,
}

const PIPELINES: [Pipeline; 2] = [
    Pipeline { heading: "Client-side apply", apply: "kubectl apply" },
    Pipeline { heading: "Server-side apply", apply: "kubectl apply --server-side" },
];

/// The example of the manual's page, with a controller running.
struct Example<'a> {
    plane: &'a Plane,
    reader: Reader<'a>,
    _controller: Controller,
}

impl<'a> Example<'a> {
    fn start(plane: &'a Plane) -> Self {
        let controller = Controller::start(plane).unwrap();
        let reader = Reader::of(plane, "moving-in.md");
        reader.follow("The example");
        Self { plane, reader, _controller: controller }
    }

    /// Has the pipeline create the target anew, and follows the page until cmmc manages it, which changes no byte.
    /// Returns the record of the target's versions, and the roles as they were written by hand.
    fn move_in(&self, pipeline: &Pipeline) -> (Versions, String) {
        self.reader.run(&format!("rm -rf teams; kubectl delete -f aws-auth.yaml; {} -f aws-auth.yaml", pipeline.apply));
        let versions = self.plane.versions(Kind::ConfigMap, "kube-system", "aws-auth");
        self.follow(&["1. Draft the manifests", "2. Apply them, and compare", "3. Hand the entries over", "4. Resume"]);
        let mut roles = values(&versions, "mapRoles");
        assert_eq!(roles.len(), 1);
        (versions, roles.remove(0))
    }

    #[track_caller]
    fn follow(&self, headings: &[&str]) {
        for heading in headings {
            self.reader.follow(heading);
        }
    }

    fn apply_without_roles(&self, pipeline: &Pipeline) {
        self.reader.run(&format!("{} -f without-roles.yaml", pipeline.apply));
    }
}

#[test]
fn with_either_apply_the_manuals_walk_through_changes_no_byte_until_a_team_edits_its_fragment() {
    let plane = own_plane();
    let example = Example::start(&plane);
    for pipeline in &PIPELINES {
        let (versions, by_hand) = example.move_in(pipeline);
        example.follow(&["Without the webhook", pipeline.heading, "6. Let the teams edit"]);
        example.apply_without_roles(pipeline);
        example.follow(&["Going back"]);
        assert_eq!(values(&versions, "mapRoles"), [&*by_hand, &by_hand.replace("blog:editors", "blog:authors")]);
        assert_eq!(values(&versions, "mapUsers"), ["[]"]);
        let annotations = versions.all().last().unwrap()["metadata"]["annotations"].to_string();
        assert!(!annotations.contains(annotation::PREFIX), "{annotations}");
    }
}

#[test]
fn a_key_that_either_apply_deletes_after_moving_in_comes_back_as_it_was() {
    let plane = own_plane();
    let example = Example::start(&plane);
    for pipeline in &PIPELINES {
        let (versions, by_hand) = example.move_in(pipeline);
        example.follow(&["Without the webhook"]);
        example.apply_without_roles(pipeline);
        eventually_eq(pipeline.heading, || values(&versions, "mapRoles"), [&*by_hand, NO_KEY, &by_hand]);
        example.follow(&["6. Let the teams edit", "Going back"]);
    }
}

#[test]
fn the_manuals_uninstall_keeps_adopted_entries_and_its_other_way_leaves_the_base() {
    let plane = own_plane();
    let example = Example::start(&plane);
    let uninstaller = Reader::of(&plane, "upgrade.md");

    let (versions, _) = example.move_in(&PIPELINES[0]);
    uninstaller.follow("Uninstall");
    assert!(plane.list(Kind::MergeTarget, "").is_empty() && plane.list(Kind::MergeSource, "").is_empty());
    assert_eq!(values(&versions, "mapRoles").len(), 1);

    let (versions, _) = example.move_in(&PIPELINES[0]);
    uninstaller.follow("Uninstall and remove the merged entries");
    let left = values(&versions, "mapRoles").pop().unwrap();
    assert!(left.contains("role/eks-nodes") && !left.contains("tenant:"), "{left}");
}

#[test]
fn beside_a_controller_and_another_writer_every_version_has_each_entry_once() {
    let fixture = Fixture::shared();
    let [a, b] = fixture.shadowed(&json!({"strategy": "Yaml"}));
    for command in ["status", "diff"] {
        let told = fixture.plane.cmmc(&[command, "auth", "-n", &fixture.platform]).stderr;
        assert!(told.contains("2 entries are shadowed") && told.contains("kubectl cmmc adopt"), "{told}");
    }
    let told = fixture.plane.cmmc(&["explain", "part", "-n", &a]).stdout;
    assert!(told.contains("1 entry is shadowed") && told.contains(&format!("--source {a}/part")), "{told}");

    let versions = fixture.plane.versions(Kind::ConfigMap, &fixture.platform, "out");
    for flags in [&[][..], &["--all", "--dry-run"]] {
        assert_eq!((fixture.adopt(flags).code, versions.all().len()), (0, 1));
    }
    let mut added = 0;
    thread::scope(|scope| {
        scope.spawn(|| {
            while added < 60 {
                let mut target = fixture.target().unwrap();
                target["data"]["k"] =
                    json!(format!("{}- role: other-{added}\n", target["data"]["k"].as_str().unwrap()));
                added += usize::from(fixture.plane.try_replace(&target).is_ok());
            }
        });
        // Against a writer that never pauses, it may give up, and is then run again.
        eventually_eq("the adoption", || fixture.adopt(&["--source", &format!("{a}/part")]).code, 0);
    });
    fixture.await_note(&a, "Merged");
    fixture.await_note(&b, "Shadowed");
    let others = |count| (0..count).map(|index| format!("- role: other-{index}\n")).collect::<Vec<_>>().concat();
    assert_eq!(
        values(&versions, "k"),
        (0..=added).map(|count| BY_HAND.to_owned() + &others(count)).collect::<Vec<_>>()
    );

    [a, b].iter().for_each(|team| fixture.plane.delete(Kind::ConfigMap, team, "part"));
    fixture.await_value(&(BY_HAND.replace("# a\n- role: a\n", "") + &others(added)));
}

#[test]
fn under_overwrite_and_concat_nothing_is_doubled() {
    let fixture = Fixture::shared();
    let [a, _] = fixture.shadowed(&json!({"strategy": "Yaml", "foreignEntries": "Overwrite"}));
    let concat = Fixture::shared();
    concat.config_map(&concat.platform, "out", &json!({}), &json!({"k": BY_HAND}));
    let teams = [a, concat.give("a", "- role: a\n")];
    concat.route("all", "k", "k");
    concat.apply("MergeTarget", "auth", &json!({"target": "out", "suspend": true, "data": {"k": {}}}));

    for (fixture, team) in [fixture, concat].iter().zip(teams) {
        let versions = fixture.plane.versions(Kind::ConfigMap, &fixture.platform, "out");
        assert_eq!(fixture.adopt(&["--source", &format!("{team}/part")]).code, 0);
        fixture.amend(&json!({"suspend": false}));
        fixture.await_note(&team, "Merged");
        fixture.give("a", "- role: new\n");
        let edited = BY_HAND.replace("role: a", "role: new");
        fixture.await_value(&edited);
        assert_eq!(values(&versions, "k"), [BY_HAND, &edited]);
    }
}

#[test]
fn killed_at_any_request_it_is_done_or_not_begun_and_can_run_again() {
    let plane = own_plane();
    let (_controller, proxy) = (Controller::start(&plane).unwrap(), Proxy::start(&plane).unwrap());
    // The plugin sends no credentials to the proxy, which speaks plain HTTP.
    Fixture::on(&plane).bind("proxy", "cluster-admin", "system:anonymous");
    for fate in [Fate::Hang, Fate::LoseReply] {
        let fixture = Fixture::on(&plane);
        let [a, _] = fixture.shadowed(&json!({"strategy": "Yaml"}));
        let versions = plane.versions(Kind::ConfigMap, &fixture.platform, "out");
        let is_killed = |passing: &usize| {
            let (met, passing, seen) = (proxy.count(fate), *passing, Arc::new(AtomicUsize::new(0)));
            proxy.set_rule(move |_| if seen.fetch_add(1, SeqCst) == passing { fate } else { Fate::Pass });
            let mut command = plane.plugin();
            command.args(["adopt", "auth", "--all", "-n", &fixture.platform, "--kubeconfig"]);
            let mut child =
                command.arg(proxy.kubeconfig()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            eventually_eq(
                "its end or the fault",
                || child.try_wait().unwrap().is_some() || proxy.count(fate) > met,
                true,
            );
            child.kill().unwrap();
            !child.wait().unwrap().success()
        };
        let kills = (0..50).take_while(is_killed).count();
        assert!((7..50).contains(&kills), "{kills} requests met {fate:?}");
        fixture.await_note(&a, "Merged");
        assert_eq!(values(&versions, "k"), [BY_HAND]);
    }
    let was_met = |fate| proxy.requests().iter().any(|(request, met)| request.is_write() && *met == fate);
    assert!(was_met(Fate::Hang) && was_met(Fate::LoseReply));
}

#[test]
fn a_tenant_cannot_adopt_even_if_it_may_read_everything() {
    let fixture = Fixture::shared();
    let [a, _] = fixture.shadowed(&json!({"strategy": "Yaml"}));
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": a},
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}],
    });
    fixture.plane.apply(&role.to_string());
    fixture.bind(&a, &a, &a);
    eventually_eq("the role", || fixture.adopt(&["--as", &a]).code, 0);
    let refused = fixture.adopt(&["--all", "--as", &a]);
    assert!(refused.code == 2 && refused.stderr.contains("cannot patch"), "{refused}");

    // The ledger that `adopt` writes does nothing on the tenant's own object, or through a MergeTarget of its own.
    let twin = Fixture::shared();
    twin.shadowed(&json!({"strategy": "Yaml"}));
    assert_eq!(twin.adopt(&["--all"]).code, 0);
    let annotations = twin.target().unwrap()["metadata"]["annotations"].clone();
    let forged = json!({annotation::LEDGER: annotations[annotation::LEDGER]});
    fixture.plane.patch(Kind::ConfigMap, &a, "part", json!({"metadata": {"annotations": forged}}));
    let spec = json!({"target": format!("{}/out", fixture.platform), "targetMetadata": {"annotations": forged}});
    fixture.apply("MergeTarget", "rival", &spec);
    fixture.await_condition(Kind::MergeTarget, "rival", "Ready", "False", "targetConflict");
    fixture.give("a", "- role: later\n");
    fixture.await_value(&format!("{BY_HAND}- role: later\n"));
}

#[test]
fn a_whole_config_moves_in_with_one_split_and_a_teams_comments_leave_with_it() {
    let plane = own_plane();
    let (_controller, reader) = (Controller::start(&plane).unwrap(), Reader::of(&plane, "moving-in.md"));
    reader.run("for name in platform shop blog argocd monitoring otel; do kubectl create namespace $name; done");
    let configs = cmmc_e2e::workspace_root().join("plugin/tests/cli/configs");
    let of_prometheus = r#"--each /scrape_configs --each /groups --identity job_name,name \
        --by "string(has(self.name) ? self.name : self.job_name).find('^(shop|blog)')""#;
    let of_collector = r#"--each /receivers --each /processors --each /exporters --each /service/pipelines \
        --by "key.find('(shop|blog)$')""#;
    let of_argocd = r#"--key 'accounts.*' --key repositories --identity url \
        --by "(dataKey == 'repositories' ? self.url : dataKey).find('shop|blog')""#;
    for (namespace, name, flags, [of_shop, of_others]) in [
        ("argocd", "argocd-cm", of_argocd, ["Moved here", "own charts"]),
        ("monitoring", "prometheus", of_prometheus, ["answer slowly", "Named like"]),
        ("otel", "collector", of_collector, ["health checks", "One pipeline"]),
    ] {
        reader.run(&format!("kubectl create -f '{}'", configs.join(format!("{name}.yaml")).display()));
        let versions = plane.versions(Kind::ConfigMap, namespace, name);
        reader.run(&format!(
            "kubectl cmmc split {namespace}/{name} -n platform --out {name} {flags}
             kubectl apply -f {name}
             kubectl cmmc adopt platform/{name} --all
             kubectl cmmc resume platform/{name}
             kubectl cmmc status platform/{name} --wait"
        ));
        let all = versions.all();
        assert!(all.iter().all(|version| version["data"] == all[0]["data"]), "{name}: {all:?}");

        plane.delete(Kind::ConfigMap, "shop", name);
        let data = || plane.get(Kind::ConfigMap, namespace, name).unwrap()["data"].to_string();
        eventually_eq("the shop's comment to go", || data().contains(of_shop), false);
        assert!(data().contains(of_others), "{}", data());
    }
}

#[test]
fn a_draft_never_has_the_name_of_a_teams_own_config_map() {
    let fixture = Fixture::shared();
    let team = fixture.give("a", "x");
    fixture.config_map(&team, "out", &json!({}), &json!({"own": "1"}));
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "a: 1\n"}));
    let drafts = fixture.plane.cmmc(&["split", "out", "-n", &fixture.platform, "--by", &format!("'{team}'")]);
    assert!(drafts.code == 0 && drafts.stderr.contains(&format!("{team}/{}-out", fixture.platform)), "{drafts}");
}
