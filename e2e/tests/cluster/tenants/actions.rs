//! A new policy goes in as `Warn`, then `Reject`, then `Evict`, with the webhook in front.

use anyhow::ensure;
use cmmc_e2e::{Controller, Output, Port, eventually};
use serde_json::{Value, json};

use super::webhook::{certify, point};
use crate::{
    fixture::{Fixture, own_plane},
    install::kubectl,
};

impl Fixture<'_> {
    fn set_action(&self, action: Option<&str>) {
        let rule = json!({"each": "", "rule": "self.startsWith('ok')", "message": "start with ok"});
        self.amend(&json!({"data": {"k": {"fragment": {"action": action, "rules": [rule]}}}}));
    }

    fn plugin(&self, words: &[&str]) -> Output {
        let output = self.plane.cmmc(&[words, &["auth", "-n", &self.platform]].concat());
        assert_eq!(output.code, 0, "{output}");
        output
    }

    /// Waits until a dry run of this text says `words`, and returns its exit code.
    fn await_answer(&self, namespace: &str, text: &str, words: &str) -> i32 {
        let metadata = json!({"namespace": namespace, "name": "part", "labels": self.labels()});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": text}});
        eventually(words, || {
            let output = kubectl(self.plane, &["replace", "--dry-run=server"], &object);
            ensure!(output.stderr.contains(words), "{output}");
            Ok(output.code)
        })
    }

    /// The sources that `sources` shows with entries that fail. `status` must show the same.
    fn with_failing_entries(&self) -> Vec<String> {
        let parse = |command| {
            serde_json::from_str::<Value>(
                &self.plane.cmmc(&[command, "auth", "-n", &self.platform, "-o", "json"]).stdout,
            )
            .unwrap()
        };
        let (sources, status) = (parse("sources"), parse("status"));
        let rows = sources["items"].as_array().unwrap().iter().filter(|row| row["failingEntries"].is_object());
        let names: Vec<_> = rows.map(|row| format!("{}/part", row["namespace"].as_str().unwrap())).collect();
        let in_status = status["items"][0]["failingEntries"].as_array().into_iter().flatten();
        assert_eq!(in_status.map(|it| it["source"].as_str().unwrap()).collect::<Vec<_>>(), names, "{status}");
        names
    }

    /// Waits until the history has a change of this source that adds and removes so many entries.
    fn await_recorded(&self, source: &str, added: u32, removed: u32) {
        eventually("the revision", || {
            let history: Value = serde_json::from_str(&self.plugin(&["history", "-o", "json"]).stdout)?;
            let is_it = |row: &Value| row["source"] == source && row["added"] == added && row["removed"] == removed;
            ensure!(history["items"].as_array().unwrap().iter().any(is_it), "{history}");
            Ok(())
        });
    }
}

#[test]
fn a_rule_warns_then_rejects_and_removes_entries_only_once_it_evicts() {
    let (plane, port, folder) = (own_plane(), Port::reserve().unwrap(), tempfile::tempdir().unwrap());
    point(&plane, certify(folder.path(), &[]), port.number(), None);
    let address = format!("--webhook-bind-address=127.0.0.1:{}", port.number());
    let _controller =
        Controller::builder(&plane).args([&address]).env("CMMC_WEBHOOK_CERT_DIR", folder.path()).start().unwrap();
    let fixture = Fixture::on(&plane);
    let team = fixture.give("a", "p\nq\nr\n");
    let source = format!("{team}/part");
    fixture.give("b", "ok1\n");
    fixture.merge(&json!({"strategy": "Lines"}));
    fixture.await_value("p\nq\nr\nok1\n");
    assert_eq!(fixture.with_failing_entries(), [""; 0]);

    fixture.set_action(Some("Warn"));
    assert_eq!(fixture.await_answer(&team, "s\n", "/auth: k: Rule: line 1: start with ok"), 0);
    assert_eq!(fixture.with_failing_entries(), [&*source]);
    let explained = plane.cmmc(&["explain", "part", "-n", &team]);
    assert!(explained.code == 0 && explained.stdout.contains("start with ok"), "{explained}");
    fixture.await_recorded(&source, 3, 0);

    fixture.set_action(None);
    let note = fixture.await_note(&team, "Stale");
    assert!(note["warnings"][0]["message"].as_str().unwrap().contains("fail a check, but are not removed"), "{note}");
    assert_eq!(fixture.await_answer(&team, "p\nq\ns\n", "denied the request"), 1);
    assert_eq!(fixture.with_failing_entries(), [&*source]);
    assert!(fixture.plugin(&["sources"]).stdout.contains("ENTRIES-FAIL"));
    assert!(plane.cmmc(&["status", "auth", "-n", &fixture.platform]).stdout.contains("Entries that fail a check"));

    // What is left still fails, and neither the webhook nor the controller stands in the way of revoking the rest.
    assert_eq!(fixture.refusal("ConfigMap", &team, &fixture.labels(), "p\nq\n"), None);
    fixture.await_value("p\nq\nok1\n");
    fixture.await_recorded(&source, 0, 1);
    fixture.plugin(&["undo", "--source", &source]);
    fixture.await_value("p\nq\nr\nok1\n");
    fixture.plugin(&["unpin", "--source", &source]);
    fixture.give("b", "ok2\n");
    fixture.await_value("p\nq\nok2\n");

    fixture.set_action(Some("Evict"));
    fixture.await_value("ok2\n");
    fixture.await_note(&team, "Rejected");
    assert_eq!(fixture.with_failing_entries(), [""; 0]);
}
