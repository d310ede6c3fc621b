//! A rule means in cmmc what it means in Kubernetes. Each line of `rules.txt` is true for the API server, and for cmmc.

use cmmc_e2e::{Output, Plane, eventually};
use serde_json::{Value, json};

use crate::fixture::{Fixture, own_plane};

const TRUTHS: &str = include_str!("rules.txt");

/// Each rule is false if its line is true, so that a rule which never ran cannot pass.
fn negated() -> Vec<Value> {
    let rule = |(line, truth)| json!({"rule": format!("!({truth})"), "message": format!("<line {line} holds>")});
    (1..).zip(TRUTHS.lines()).map(rule).collect()
}

#[track_caller]
fn assert_all_hold(printed: &str, lines: std::ops::RangeInclusive<usize>) {
    for line in lines {
        assert!(printed.contains(&format!("<line {line} holds>")), "line {line}: {printed}");
    }
}

fn refusal_of_the_api_server(plane: &Plane) -> String {
    let schema = json!({"type": "object", "x-kubernetes-validations": negated()});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": "Truth", "plural": "truths"});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "truths.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster", "names": names, "versions": [version]},
    });
    plane.apply(&definition.to_string());
    let file = tempfile::NamedTempFile::new().unwrap();
    let object = json!({"apiVersion": "example.com/v1", "kind": "Truth", "metadata": {"name": "all"}});
    std::fs::write(file.path(), object.to_string()).unwrap();
    eventually("the API server's verdict", || {
        let output =
            Output::of(plane.kubectl().args(["create", "--raw", "/apis/example.com/v1/truths", "-f"]).arg(file.path()));
        anyhow::ensure!(output.stderr.contains("is invalid"), "{output}");
        Ok(output.stderr)
    })
}

#[test]
fn the_api_server_finds_every_line_true() {
    assert_all_hold(&refusal_of_the_api_server(&own_plane()), 1..=TRUTHS.lines().count());
}

#[test]
fn cmmc_finds_every_line_true() {
    let fixture = Fixture::shared();
    fixture.give("a", "x");
    // A problem has room for a few rules only.
    for (index, rules) in negated().chunks(8).enumerate() {
        fixture.merge(&json!({"strategy": "Lines", "fragment": {"rules": rules}}));
        let first = index * 8 + 1;
        let problem = eventually("the verdict under these rules", || {
            let problem = fixture.await_problem("Rule")["message"].to_string();
            anyhow::ensure!(problem.contains(&format!("<line {first} holds>")), "{problem}");
            Ok(problem)
        });
        assert!(!problem.contains("could not be checked"), "{problem}");
        assert_all_hold(&problem, first..=first + rules.len() - 1);
    }
}
