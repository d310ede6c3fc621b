//! `kubectl cmmc`, against a real API server.

#![cfg(test)]

mod blame;
mod check;
mod completion;
mod connection;
mod conventions;
mod diff;
mod explain;
mod sources;
mod status;
mod suspend;
mod unwatched;
mod watch;

use cmmc_e2e::{Controller, Kind, Plane, Scope, eventually_eq};
use serde_json::{Value, json};

const PLATFORM: &str = "apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata: {namespace: scope-platform, name: teams}
spec: {selector: {into: scope-roles}, source: {data: list}, target: {name: roles, data: list}}
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata: {namespace: scope-platform, name: roles, labels: {tier: gold}}
spec: {target: out, data: {list: {strategy: Yaml}}}";

/// A MergeTarget `platform/roles` whose key `list` is fed by `team-a/part` and `team-b/part`.
struct Teams<'a> {
    scope: Scope<'a>,
}

impl<'a> Teams<'a> {
    /// On the shared plane, once the controller has merged both.
    fn merged() -> Self {
        Controller::shared();
        let teams = Self::within(Scope::sharing(Plane::shared()));
        teams.wait_for("Ready");
        teams
    }

    fn apply(plane: &'a Plane) -> Self {
        Self::within(Scope::new(plane))
    }

    fn within(scope: Scope<'a>) -> Self {
        let teams = Self { scope };
        for team in ["team-a", "team-b"] {
            teams.scope.namespace(team);
            teams.give(team, &format!("- {}\n", &team[5..]));
        }
        teams.scope.namespace("platform");
        teams.apply_text(PLATFORM);
        teams
    }

    fn apply_text(&self, text: &str) {
        self.scope.plane().apply(&text.replace("scope-", self.scope.prefix()));
    }

    fn give(&self, team: &str, text: &str) {
        let metadata = json!({"namespace": format!("scope-{team}"), "name": "part", "labels": {"into": "scope-roles"}});
        let part = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"list": text}});
        self.apply_text(&part.to_string());
    }

    fn patch_spec(&self, spec: &Value) {
        self.scope.plane().patch(Kind::MergeTarget, &self.scope.name("platform"), "roles", json!({"spec": spec}));
    }

    /// Lets the user `reader` read the platform's resources, and the ConfigMaps of the platform and team-b alone.
    fn add_reader(&self) {
        for team in ["platform", "team-b"] {
            self.apply_text(&format!(
                "apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{namespace: scope-{team}, name: reader}}
rules: [{{apiGroups: ['*'], resources: [configmaps, mergetargets, mergesources], verbs: [get, list]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{namespace: scope-{team}, name: reader}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}}
subjects: [{{kind: User, name: reader}}]"
            ));
            let may_list = || self.run(&format!("status -n scope-{team} --as reader")).starts_with("exit code: 0");
            eventually_eq("the role to take effect", may_list, true);
        }
    }

    fn wait_for(&self, verdict: &str) {
        let read = || {
            let item = &self.json("status scope-platform/roles")["items"][0];
            (item["verdict"].clone(), item["sources"].clone())
        };
        eventually_eq("the verdict", read, (json!(verdict), json!(2)));
    }

    fn output(&self, args: &str) -> cmmc_e2e::Output {
        let args = args.replace("scope-", self.scope.prefix());
        self.scope.plane().cmmc(&args.split(' ').collect::<Vec<_>>())
    }

    fn json(&self, args: &str) -> Value {
        let output = self.output(&format!("{args} -o json"));
        serde_json::from_str(&self.scope.redact(&output.stdout)).unwrap_or_else(|_| panic!("{output}"))
    }

    /// Without the section on Events, whose ages and number depend on timing.
    fn run(&self, args: &str) -> String {
        let mut output = self.output(args);
        output.stdout.truncate(output.stdout.find("\nEvents\n").unwrap_or(output.stdout.len()));
        self.scope.redact(&output.to_string())
    }

    fn transcript(&self, lines: &[&str]) -> String {
        lines.iter().map(|args| format!("$ {args}\n{}", self.run(args))).collect::<Vec<_>>().join("\n")
    }
}
