//! `blame`.

use cmmc_e2e::{Kind, eventually_eq};
use insta::assert_snapshot;
use serde_json::json;

use super::Teams;

impl Teams<'_> {
    fn await_text(&self, part: &str) {
        let target =
            || self.scope.plane().get(Kind::ConfigMap, &self.scope.name("platform"), "out").unwrap_or_default();
        eventually_eq(part, || target()["data"]["list"].as_str().is_some_and(|text| text.contains(part)), true);
    }
}

#[test]
fn each_line_stands_beside_its_source_the_base_or_the_owner() {
    let teams = Teams::merged();
    // With history, the wide view would have the entries' ages.
    teams.patch_spec(&json!({"historyLimit": 0}));
    let foreign = json!({"data": {"list": "- node\n- a\n- b\n", "other": "x\n"}});
    teams.scope.plane().patch(Kind::ConfigMap, &teams.scope.name("platform"), "out", foreign);
    teams.give("team-a", "# ours\n- name: a\n  script: |\n    one\n\n    two\n- b\n");
    teams.await_text("script");
    teams.patch_spec(&json!({"data": {"list": {"init": "- first", "footer": "- last"}}}));
    teams.await_text("last");
    let sound = teams.transcript(&["blame scope-platform/roles", "blame scope-platform/roles other -o yaml"]);
    teams.give("team-b", "- [\n");
    teams.add_reader();
    let revisions = || teams.scope.plane().list(Kind::MergeRevision, &teams.scope.name("platform")).len();
    eventually_eq("the revisions to go", revisions, 0);
    let rest = teams.transcript(&[
        "blame scope-platform/roles list -o wide",
        "blame scope-platform/roles --no-headers -n scope-team-b --as reader",
        "blame scope-platform/roles lsit",
    ]);
    assert_snapshot!(sound + "\n" + &rest);
}

#[test]
fn the_brackets_of_json_belong_to_the_entry_that_they_close() {
    let teams = Teams::merged();
    teams.give("team-a", "- {name: a, groups: [x]}\n");
    teams.await_text("groups");
    teams.patch_spec(&json!({"data": {"list": {"strategy": "Json"}}}));
    teams.await_text("\"groups\"");
    assert_snapshot!(teams.run("blame scope-platform/roles"));
}

#[test]
fn an_edit_that_waits_to_be_undone_is_nobodys_fragment() {
    let teams = Teams::merged();
    teams.patch_spec(&json!({"data": {"list": {"strategy": "Concat"}}}));
    teams.give("team-a", "one\ntwo\n");
    teams.await_text("two");
    teams.patch_spec(&json!({"suspend": true}));
    teams.wait_for("Suspended");
    let edit = json!({"data": {"list": "one\ntwo\nstray\u{1b}[2J\n- b\n"}});
    teams.scope.plane().patch(Kind::ConfigMap, &teams.scope.name("platform"), "out", edit);
    assert_snapshot!(teams.run("blame scope-platform/roles"));
}
