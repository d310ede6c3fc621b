//! `sources`.

use cmmc_e2e::eventually_eq;
use insta::assert_snapshot;
use serde_json::json;

use super::Teams;

#[test]
fn each_selected_object_is_listed_in_merge_order_with_its_state() {
    let teams = Teams::merged();
    let sound = teams.transcript(&["sources scope-platform/roles --problems"]);
    teams.apply_text(
        "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: scope-team-a, name: bare, labels: {into: scope-roles}}}",
    );
    teams.give("team-b", "- b\n- {x: 1, x: 2}\n");
    teams.wait_for("Degraded");
    let broken = teams.transcript(&[
        "sources scope-platform/roles",
        "sources -n scope-platform --problems --no-headers -o wide",
        "sources scope-platform/roles --problems -o yaml",
        "sources scope-platform/roles --key lsit",
    ]);
    assert_snapshot!(sound + "\n" + &broken);
}

#[test]
fn a_reader_with_few_rights_gets_the_states_that_the_controller_noted() {
    let teams = Teams::merged();
    teams.add_reader();
    teams.give("team-b", "- {x: 1, x: 2}\n");
    teams.wait_for("Degraded");
    let args = "sources scope-platform/roles -n scope-team-b --as reader";
    eventually_eq("the note", || teams.json(args)["items"][0]["state"].clone(), json!("Stale"));
    assert_snapshot!(teams.run(args));
}
