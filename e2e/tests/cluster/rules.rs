//! A rule means in cmmc what it means in Kubernetes. Each line of `rules.txt` is true for the API server, and for cmmc.

use cmmc_e2e::eventually;
use serde_json::{Value, json};

use crate::fixture::Fixture;

const TRUTHS: &str = include_str!("rules.txt");

/// The tests' API server does not take these functions yet, so only cmmc is asked.
const NEWER_TRUTHS: [&str; 3] = [
    "[2, 1, 2].distinct() == [2, 1] && [2, 1].sort() == [1, 2] && [1, 2].reverse() == [2, 1]",
    "[[1], [2]].flatten() == [1, 2] && [1, 2, 3].slice(1, 2) == [2] && lists.range(2) == [0, 1]",
    "['bb', 'a'].sortBy(word, word.size()) == ['a', 'bb']",
];

/// Each rule is false if its line is true, so that a rule which never ran cannot pass.
fn negated() -> Vec<Value> {
    let rule = |(line, truth)| json!({"rule": format!("!({truth})"), "message": format!("<line {line} holds>")});
    (1..).zip(TRUTHS.lines().chain(NEWER_TRUTHS)).map(rule).collect()
}

#[track_caller]
fn assert_all_hold(printed: &str, lines: std::ops::RangeInclusive<usize>) {
    for line in lines {
        assert!(printed.contains(&format!("<line {line} holds>")), "line {line}: {printed}");
    }
}

/// An admission policy refuses every ConfigMap, with a message that has the number of each line that is true.
#[test]
fn the_api_server_finds_every_line_true() {
    let fixture = Fixture::shared();
    let name = &fixture.platform;
    let parts = (1..).zip(TRUTHS.lines()).map(|(line, truth)| format!("({truth}) ? '<line {line} holds>' : ''"));
    let message = format!("[{}].join(' ')", parts.collect::<Vec<_>>().join(", "));
    let creation =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let namespace = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let policy = json!({
        "matchConstraints": {"namespaceSelector": namespace, "resourceRules": [creation]},
        "validations": [{"expression": "false", "messageExpression": message}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
        let version = "admissionregistration.k8s.io/v1";
        let manifest = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        fixture.plane.apply(&manifest.to_string());
    }

    let mut tries = 0;
    let refusal = eventually("the policy to take effect", || {
        tries += 1;
        let metadata = json!({"namespace": name, "name": format!("probe-{tries}")});
        let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        fixture.plane.try_apply(&probe.to_string()).err().ok_or_else(|| anyhow::anyhow!("it was admitted"))
    });
    assert_all_hold(&format!("{refusal:#}"), 1..=TRUTHS.lines().count());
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
