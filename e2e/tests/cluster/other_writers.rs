//! Sharing a key with other writers, and keeping a rejected source's entries.

use std::thread;

use cmmc_e2e::{Controller, Kind, eventually, eventually_eq};
use serde_json::{Value, json};

use crate::fixture::{Fixture, own_plane};

fn roles() -> Value {
    json!({"strategy": "Yaml", "paths": [{"path": "", "identity": ["role"]}]})
}

fn sorted_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn a_second_writer_that_races_the_controller_loses_nothing_in_any_version() {
    const ROUNDS: usize = 25;
    let fixture = Fixture::shared();
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "- role: node-0\n"}));
    fixture.give("steady", "- role: steady\n");
    fixture.merge(&roles());
    fixture.await_value("- role: node-0\n- role: steady\n");
    let versions = fixture.plane.versions(Kind::ConfigMap, &fixture.platform, "out");

    let add_node = |round: usize| {
        eventually("the other writer's update", || {
            let mut target = fixture.target().unwrap();
            target["data"]["k"] = json!(format!("{}- role: node-{round}\n", target["data"]["k"].as_str().unwrap()));
            fixture.plane.try_replace(&target)
        });
    };
    thread::scope(|scope| {
        scope.spawn(|| (1..=ROUNDS).for_each(add_node));
        (1..=ROUNDS).for_each(|round| drop(fixture.give("busy", &format!("- role: busy-{round}\n"))));
    });

    let nodes = (0..=ROUNDS).map(|round| format!("- role: node-{round}"));
    let wanted =
        nodes.chain(["- role: steady".into(), format!("- role: busy-{ROUNDS}")]).collect::<Vec<_>>().join("\n");
    eventually_eq("every entry once", || sorted_lines(&fixture.value("k").unwrap()), sorted_lines(&wanted));
    let mut most_nodes = 0;
    for version in versions.all() {
        let value = version["data"]["k"].as_str().unwrap();
        assert!(value.matches("node-").count() >= most_nodes, "a node was lost:\n{value}");
        assert!(value.matches("steady").count() == 1 && value.matches("busy-").count() <= 1, "{value}");
        most_nodes = value.matches("node-").count();
    }
}

#[test]
fn a_rejected_source_keeps_its_last_entries_through_a_restart_while_others_flow() {
    let plane = own_plane();
    let fixture = Fixture::on(&plane);
    let mut controller = Controller::start(&plane).unwrap();
    let team = fixture.give("a", "- role: a\n");
    let leaver = fixture.give("b", "- role: b\n");
    fixture.merge(&roles());
    fixture.await_value("- role: a\n- role: b\n");
    fixture.give("a", "- role: a\n- role: [oops\n");
    assert_eq!(fixture.await_note(&team, "Stale")["reason"], "Syntax");

    controller.kill();
    plane.delete(Kind::ConfigMap, &leaver, "part");
    fixture.give("c", "- role: c\n");
    controller.restart().unwrap();
    fixture.await_value("- role: a\n- role: c\n");
    fixture.await_ready();
    fixture.await_condition(Kind::MergeTarget, "auth", "Degraded", "True", "problemsFound");

    fixture.give("a", "");
    fixture.await_value("- role: c\n");
}

#[test]
fn an_entry_that_was_there_first_shadows_the_source_until_it_is_deleted_once() {
    let fixture = Fixture::shared();
    let base = "# by hand\n- role: a\n";
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": base}));
    let team = fixture.give("a", "- role: a\n");
    fixture.merge(&roles());
    fixture.await_note(&team, "Shadowed");
    assert_eq!(fixture.value("k").unwrap(), base);

    fixture.edit_target("[]\n");
    fixture.await_note(&team, "Merged");
    fixture.plane.delete(Kind::ConfigMap, &team, "part");
    fixture.await_value("[]\n");
}

#[test]
fn a_live_value_that_does_not_parse_is_left_to_its_writer() {
    let fixture = Fixture::shared();
    fixture.give("a", "- role: a\n");
    fixture.merge(&roles());
    fixture.await_value("- role: a\n");
    fixture.edit_target("- role: a\n- [half\n");
    fixture.await_problem("Unreadable");
    assert_eq!(fixture.value("k").unwrap(), "- role: a\n- [half\n");
}

#[test]
fn overwrite_undoes_an_edit_names_its_writer_and_backs_off_from_one_that_fights() {
    let fixture = Fixture::shared();
    fixture.give("a", "- a\n");
    fixture.merge(&json!({}));
    fixture.await_ready();
    let edit = || {
        let mut command = fixture.plane.kubectl();
        command.args([
            "patch",
            "configmap",
            "out",
            "-n",
            &fixture.platform,
            "--field-manager=terraform",
            "-p",
            r#"{"data": {"k": "mine"}}"#,
        ]);
        assert!(command.output().unwrap().status.success());
    };
    fixture.await_value("- a\n");
    edit();
    fixture.await_value("- a\n");
    assert!(fixture.await_event(&fixture.platform, "auth", "EditUndone").contains("terraform"));

    let ready = eventually("the controller to back off", || {
        edit();
        let ready = fixture.status()["conditions"][0].clone();
        anyhow::ensure!(ready["reason"] == "writerConflict", "{ready}");
        Ok(ready)
    });
    assert!(ready["message"].to_string().contains("terraform"), "{ready}");
    fixture.give("b", "- b\n");
    fixture.await_value("- a\n- b\n");
}

#[test]
fn a_change_of_strategy_on_a_live_key_keeps_every_owner() {
    let fixture = Fixture::shared();
    fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": "- role: nodes\n"}));
    let team = fixture.give("a", "- role: a\n");
    fixture.give("b", "- role: b\n");
    fixture.merge(&json!({}));
    fixture.await_value("- role: nodes\n- role: a\n- role: b\n");
    fixture.merge(&roles());
    fixture.await_ready();
    fixture.plane.delete(Kind::ConfigMap, &team, "part");
    fixture.await_value("- role: nodes\n- role: b\n");
}
