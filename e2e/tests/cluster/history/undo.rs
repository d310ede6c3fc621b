//! `undo` restores all that a source gave and touches no other, and the history has the edits that cmmc undid.

use cmmc_e2e::{Controller, Kind, Output, eventually, eventually_eq};
use serde_json::{Value, json};

use super::lines;
use crate::fixture::{Fixture, own_plane};

impl Fixture<'_> {
    /// Runs `undo`, and returns the teams that are then pinned.
    #[track_caller]
    fn undo(&self, flags: &str) -> Vec<String> {
        let output = self.cmmc(format!("undo {flags}").trim());
        assert_eq!(output.code, 0, "{output}");
        let merge_target = self.plane.get(Kind::MergeTarget, &self.platform, "auth").unwrap();
        let team = |pin: &Value| pin["source"].as_str().unwrap().replace(self.scope.prefix(), "").replace("/part", "");
        merge_target["spec"]["pins"].as_array().into_iter().flatten().map(team).collect()
    }

    #[track_caller]
    fn await_row(&self, row: &str) {
        eventually_eq(row, || self.rows().iter().any(|it| it == row), true);
    }

    /// Gives `text` through a MergeSource with a higher order, as the team `prod`.
    fn give_override(&self, text: &str) {
        let labels = json!({"over": self.scope.name("auth")});
        self.config_map(&self.scope.namespace("prod"), "part", &labels, &json!({"k": text}));
    }

    /// The plane runs no namespace controller, so this does its work.
    fn delete_namespace(&self, namespace: &str) {
        self.plane.delete(Kind::Namespace, "", namespace);
        self.plane.delete(Kind::ConfigMap, namespace, "part");
        let mut emptied = self.plane.get(Kind::Namespace, "", namespace).unwrap();
        emptied["spec"]["finalizers"] = json!([]);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), emptied.to_string()).unwrap();
        let path = format!("/api/v1/namespaces/{namespace}/finalize");
        let output = Output::of(self.plane.kubectl().args(["replace", "--raw", &path, "-f"]).arg(file.path()));
        assert_eq!(output.code, 0, "{output}");
        eventually_eq("the namespace to go", || self.plane.get(Kind::Namespace, "", namespace), None);
    }
}

/// In revision 1, team `a` gives `level` and `own`. In revision 2, `prod` overrides `level`.
fn overridden(fixture: Fixture<'_>) -> Fixture<'_> {
    fixture.merge(&json!({"strategy": "Yaml", "paths": [{"path": "/level", "override": true}]}));
    let (selector, target) = (json!({"over": fixture.scope.name("auth")}), json!({"name": "auth", "data": "k"}));
    let spec = json!({"order": 1, "selector": selector, "source": {"data": "k"}, "target": target});
    fixture.apply("MergeSource", "over", &spec);
    fixture.await_ready();
    fixture.record("a", "level: info\nown: 1\n", 1);
    fixture.give_override("level: warn\n");
    fixture.await_row("2 prod/part +1 -0");
    fixture
}

/// Whatever the order of its lines.
#[track_caller]
fn await_lines(fixture: &Fixture<'_>, lines: &[&str]) {
    let sorted = || {
        let mut lines: Vec<_> = fixture.value("k").unwrap_or_default().lines().map(str::to_owned).collect();
        lines.sort();
        lines.join("\n")
    };
    eventually_eq("the merged lines", sorted, lines.join("\n"));
}

#[test]
fn undo_of_an_override_pins_only_the_source_that_overrides() {
    let fixture = overridden(Fixture::shared());
    assert!(fixture.cmmc("history --revision 2").stdout.contains("+0 -1; its fragment is the same"));
    for flags in ["", "", "--to 1"] {
        assert_eq!(fixture.undo(flags), ["prod"]);
        await_lines(&fixture, &["level: info", "own: 1"]);
        fixture.await_row("3 prod/part +0 -1");
    }
    fixture.give("a", "level: info\nown: 2\n");
    await_lines(&fixture, &["level: info", "own: 2"]);
}

#[test]
fn undo_of_an_edit_restores_the_entries_that_were_overridden() {
    let fixture = overridden(Fixture::shared());
    // This edit does not reach the target.
    fixture.record("a", "level: debug\nown: 1\n", 3);
    fixture.record("a", "own: 2\n", 4);
    assert_eq!(fixture.undo(""), ["a"]);
    await_lines(&fixture, &["level: warn", "own: 1"]);
    fixture.give_override("");
    await_lines(&fixture, &["level: debug", "own: 1"]);
}

#[test]
fn undo_restores_the_overridden_entries_of_a_source_that_was_deleted_while_no_controller_ran() {
    let plane = own_plane();
    let controller = Controller::start(&plane).unwrap();
    let fixture = overridden(Fixture::on(&plane));
    drop(controller);
    plane.delete(Kind::ConfigMap, &fixture.scope.name("a"), "part");
    let _controller = Controller::start(&plane).unwrap();
    fixture.await_row("3 a/part +0 -1");
    assert_eq!(fixture.undo(""), ["a"]);
    fixture.give_override("");
    await_lines(&fixture, &["level: info", "own: 1"]);
}

#[test]
fn undo_restores_the_entries_that_the_base_has_too() {
    let fixture = Fixture::shared();
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "both\n"}));
    let fixture = lines(fixture);
    fixture.record("a", "both\na1\n", 1);
    fixture.record("a", "a2\n", 2);
    assert_eq!(fixture.undo(""), ["a"]);
    fixture.await_value("both\na1\n");
    fixture.edit_target("a1\n");
    await_lines(&fixture, &["a1", "both"]);
}

#[test]
fn undo_restores_a_deleted_fragment_that_fitted_its_quota() {
    let fixture = Fixture::shared();
    fixture.merge(&json!({"strategy": "Json"}));
    fixture.amend(&json!({"perNamespace": {"maxBytes": 1000}}));
    fixture.await_ready();
    fixture.record("b", r#"{"b": 1}"#, 1);
    let hosts: Vec<_> = (10..44).map(|number| json!({"name": number, "port": 80})).collect();
    let text = json!({"hosts": hosts}).to_string();
    fixture.record("a", &text, 2);
    let merged = fixture.value("k").unwrap();
    assert!(text.len() < 1000 && merged.len() > 1000, "{text}\n{merged}");
    fixture.plane.delete(Kind::ConfigMap, &fixture.scope.name("a"), "part");
    fixture.await_row("3 a/part +0 -34");
    assert_eq!(fixture.undo(""), ["a"]);
    fixture.await_value(&merged);
}

#[test]
fn a_pin_outlives_its_namespace_and_one_that_is_not_allowed_keeps_nothing() {
    let fixture = Fixture::shared();
    let label = |namespace: &str, value: &str| {
        fixture.plane.patch(Kind::Namespace, "", namespace, json!({"metadata": {"labels": {"tenant": value}}}));
    };
    let [a, b, c] = ["a", "b", "c"].map(|team| fixture.scope.namespace(team));
    [&a, &b, &c].into_iter().for_each(|namespace| label(namespace, "yes"));
    let rule = json!({"rule": "source.namespaceLabels.tenant == 'yes'", "action": "Evict"});
    fixture.merge(&json!({"strategy": "Lines", "fragment": {"rules": [rule]}}));
    fixture.amend(&json!({"allowedSources": {"namespaceSelector": {"matchLabels": {"tenant": "yes"}}}}));
    fixture.await_ready();
    for (team, revision) in ["a", "b", "c"].into_iter().zip(1..) {
        fixture.record(team, team, revision);
    }

    fixture.delete_namespace(&a);
    fixture.await_row("4 a/part +0 -1");
    assert_eq!(fixture.undo(""), ["a"]);
    await_lines(&fixture, &["a", "b", "c"]);

    for namespace in [&b, &c] {
        assert_eq!(fixture.cmmc(&format!("pin --source {namespace}/part")).code, 0);
    }
    fixture.await_note(&b, "Pinned");
    fixture.delete_namespace(&b);
    label(&c, "no");
    await_lines(&fixture, &["a", "b"]);
}

#[test]
fn the_history_has_each_edit_that_was_undone_and_the_event_says_where() {
    let fixture = Fixture::shared();
    fixture.merge(&json!({"strategy": "Lines", "foreignEntries": "Overwrite"}));
    fixture.await_ready();
    fixture.record("a", "a1", 1);
    fixture.record("a", "a2", 2);
    for edit in ["a2\nfirst\n", "second\n"] {
        fixture.edit_target(edit);
        fixture.await_value("a2\n");
    }
    let event = fixture.await_event(&fixture.platform, "auth", "EditUndone");
    assert!(event.contains(&format!("kubectl cmmc history {}/auth", fixture.platform)), "{event}");
    let await_undone = |line: &str| {
        let has_line = |row: &String| {
            let shown = fixture.cmmc(&format!("history --revision {}", row.split(' ').next().unwrap())).stdout;
            shown.contains("(undone), key k, an edit by e2e") && shown.contains(&format!("\n-{line}\n"))
        };
        eventually_eq(line, || fixture.rows().iter().filter(|row| row.contains("(undone)")).any(has_line), true);
    };
    await_undone("first");
    await_undone("second");
    // What was undone is no change to take back.
    assert!(fixture.cmmc("undo --dry-run").stdout.contains("-a2\n+a1\n"));

    // One write both undoes an edit and merges a source's change.
    fixture.amend(&json!({"suspend": true}));
    fixture.await_ready();
    fixture.edit_target("a2\nthird\n");
    fixture.await_note(&fixture.give("a", "a3"), "Pending");
    fixture.amend(&json!({"suspend": false}));
    fixture.await_value("a3\n");
    await_undone("third");
}

#[test]
fn one_source_goes_back_over_several_edits_and_the_others_stay() {
    let fixture = lines(Fixture::shared());
    let source = fixture.record("a", "a1", 1);
    fixture.record("a", "a2", 2);
    fixture.record("b", "b1", 3);
    fixture.record("a", "a3", 4);
    fixture.assert_refuses(&format!("undo --source {source} --to 4"), "no such change");
    for _ in 0..2 {
        assert_eq!(fixture.undo(&format!("--source {source} --to 1")), ["a"]);
        await_lines(&fixture, &["a1", "b1"]);
    }
    // Whoever comes next must not bring `a2` back.
    for flags in [String::new(), format!(" --source {source}")] {
        let again = fixture.cmmc(&format!("undo{flags}"));
        assert!(again.stdout.starts_with("Nothing to do") && again.stdout.contains("--to"), "{again}");
    }
}

#[test]
fn an_adoption_is_a_revision_to_go_back_to() {
    let fixture = Fixture::shared();
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "a1\nb1\nown\n"}));
    let teams = ["a", "b"].map(|team| fixture.give(team, &format!("{team}1")));
    fixture.merge(&json!({"strategy": "Lines"}));
    teams.iter().for_each(|team| drop(fixture.await_note(team, "Shadowed")));
    assert_eq!(fixture.cmmc("adopt --all").code, 0);
    let adoption = eventually("the adoption's revision", || {
        let history: Value = serde_json::from_str(&fixture.cmmc("history -o json").stdout)?;
        let last = history["items"].as_array().and_then(|rows| rows.last()).filter(|row| row["adopted"] == true);
        last.and_then(|row| row["revision"].as_u64()).ok_or_else(|| anyhow::anyhow!("{history}"))
    });
    fixture.await_row(&format!("{adoption} a/part +1 -0"));
    fixture.assert_refuses("undo", "is an adoption");

    fixture.record("a", "a2", u32::try_from(adoption).unwrap() + 1);
    assert!(!fixture.cmmc("history").stdout.contains("(gap)"));
    assert_eq!(fixture.undo(&format!("--to {adoption}")), ["a"]);
    await_lines(&fixture, &["a1", "b1", "own"]);
}

#[test]
fn a_diff_that_starts_from_an_edit_that_waits_does_not_call_it_live() {
    let fixture = Fixture::shared();
    fixture.merge(&json!({"strategy": "Lines"}));
    fixture.await_ready();
    fixture.record("a", "one\n", 1);
    fixture.record("a", "two\n", 2);
    let output = fixture.cmmc("undo --dry-run");
    assert!(output.stdout.contains("--- live/"), "{output}");

    fixture.amend(&json!({"suspend": true}));
    eventually_eq("the suspension to be seen", || fixture.status()["observedGeneration"].clone(), json!(2));
    fixture.give("b", "waits\n");
    let output = fixture.cmmc("undo --dry-run");
    assert!(output.stdout.contains("--- planned/"), "{output}");
}
