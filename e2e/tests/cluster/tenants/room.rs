//! One tenant takes neither the room of the others, nor the controller's memory.

use cmmc_e2e::{Controller, Fate, Kind, Proxy, eventually_eq};
use serde_json::{Value, json};

use crate::fixture::{Fixture, metric, own_plane};

#[test]
fn a_quota_is_in_the_note_the_totals_the_check_and_a_metric() {
    let fixture = Fixture::shared();
    let team = fixture.give("a", "p\nq\n");
    fixture.merge(&json!({"strategy": "Lines"}));
    fixture.amend(&json!({"perNamespace": {"maxEntries": 2}}));
    fixture.await_value("p\nq\n");
    fixture.give("a", "p\nq\nr\n");
    assert_eq!(fixture.await_note(&team, "Stale")["reason"], "Quota");
    fixture.give("b", "x\n");
    fixture.await_value("p\nq\nx\n");

    let name = format!("{}/auth", fixture.platform);
    let totals = fixture.plane.cmmc(&["sources", &name, "--by-namespace", "-o=json"]);
    let total = serde_json::from_str::<Value>(&totals.stdout).unwrap()["items"][0].clone();
    let figures = ["namespace", "bytes", "entries", "fragments", "rejected", "maxEntries"].map(|it| &total[it]);
    assert_eq!(json!(figures), json!([team, 4, 2, 1, 1, 2]));
    let check = fixture.plane.cmmc(&["check", "--timeout=0", "-o=json"]);
    assert!(check.stdout.contains(&format!("namespace {team} is at 100% of perNamespace.maxEntries")), "{check}");
    let series = format!(
        r#"cmmc_limit_used_ratio{{limit="maxEntries",name="auth",namespace="{}",source_namespace="{team}"}}"#,
        fixture.platform
    );
    eventually_eq("the ratio", || metric(Controller::shared(), &series), Some(1.0));
}

#[test]
fn what_is_not_allowed_is_never_read_and_what_is_rejected_only_once() {
    let plane = own_plane();
    let (fixture, proxy) = (Fixture::on(&plane), Proxy::start(&plane).unwrap());
    let (outsider, large) = (fixture.give("out", "o\n"), fixture.scope.namespace("large"));
    // More than the plugin takes in a list.
    for index in 0..14 {
        fixture.config_map(&large, &format!("part{index}"), &fixture.labels(), &json!({"k": "x".repeat(1_000_000)}));
    }
    let team = fixture.give("a", "p\n");
    let others = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [outsider]});
    fixture.merge(&json!({"strategy": "Lines", "fragment": {"maxBytes": 100}}));
    fixture.amend(&json!({"allowedSources": {"namespaceSelector": {"matchExpressions": [others]}}}));
    let _controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).start().unwrap();
    let reads = |namespace: &str| {
        let requests = proxy.requests().into_iter().map(|(request, _)| request);
        requests.filter(|it| !it.is_write() && it.path.contains(&format!("/{namespace}/configmaps/"))).count()
    };
    assert_eq!(fixture.await_note(&outsider, "Rejected")["reason"], "NotAllowed");
    fixture.await_note(&team, "Merged");
    fixture.await_condition(Kind::MergeSource, "all", "Ready", "True", "outputAccumulated");
    // An Event needs its object's UID, and asks once for the metadata.
    fixture.await_event(&outsider, "part", "NotAllowed");
    (0..14).for_each(|index| drop(fixture.await_event(&large, &format!("part{index}"), "TooLarge")));
    let before = reads(&large);
    fixture.give("a", "q\n");
    fixture.await_value("q\n");
    assert_eq!((reads(&outsider), reads(&large)), (1, before));

    let sources = plane.cmmc(&["sources", &format!("{}/auth", fixture.platform), "-o=json"]);
    let items = serde_json::from_str::<Value>(&sources.stdout).unwrap()["items"].as_array().unwrap().clone();
    let count =
        |reason: Value, bytes: usize| items.iter().filter(|it| it["reason"] == reason && it["bytes"] == bytes).count();
    assert_eq!([count(json!("TooLarge"), 1_000_000), count(json!("NotAllowed"), 0), count(Value::Null, 2)], [14, 1, 1]);
}

#[test]
fn large_targets_leave_a_worker_to_a_small_one() {
    const LARGE: [&str; 3] = ["large-0", "large-1", "large-2"];
    let plane = own_plane();
    let (fixture, proxy) = (Fixture::on(&plane), Proxy::start(&plane).unwrap());
    let team = fixture.give("a", "old\n");
    fixture.merge(&json!({}));
    let give = |letter: &str| {
        fixture.config_map(&team, "large", &json!({"large": "yes"}), &json!({"k": letter.repeat(300_000)}));
    };
    for name in LARGE {
        fixture.apply("MergeTarget", name, &json!({"target": name, "data": {"k": {}}}));
        let route =
            json!({"selector": {"large": "yes"}, "source": {"data": "k"}, "target": {"name": name, "data": "k"}});
        fixture.apply("MergeSource", name, &route);
    }
    let flags = ["--merge-target-max-concurrent-reconciles=2", "--kube-api-timeout=5m"];
    let _controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).args(flags).start().unwrap();
    // A target is known to be large once it has been planned.
    for letter in ["a", "b"] {
        give(letter);
        for name in LARGE {
            let value = || plane.get(Kind::ConfigMap, &fixture.platform, name).unwrap_or_default()["data"]["k"].take();
            eventually_eq(name, || value().as_str().is_some_and(|it| it.starts_with(letter)), true);
        }
    }

    proxy.set_rule(|it| if it.is_write() && it.path.contains("/configmaps/large-") { Fate::Hang } else { Fate::Pass });
    give("c");
    proxy.await_fate(Fate::Hang);
    fixture.give("a", "new\n");
    fixture.await_value("new\n");
    assert_eq!(proxy.count(Fate::Hang), 1);
}
