//! A warning reaches the fragment's author and the target's owner, and makes nothing `Degraded`.

use cmmc_e2e::{Kind, eventually_eq};
use serde_json::json;

use crate::fixture::Fixture;

#[test]
fn a_warning_is_in_the_note_the_status_and_the_plugin_until_it_is_mended() {
    let fixture = Fixture::shared();
    let team = fixture.give("a", "p\nq\np\n");
    fixture.merge(&json!({"strategy": "Lines"}));
    fixture.await_ready();
    let warning = fixture.await_note(&team, "Merged")["warnings"][0].clone();
    assert_eq!([&warning["reason"], &warning["line"]], [&json!("Repeated"), &json!(3)]);
    eventually_eq("the status's warning", || fixture.status()["warnings"][0]["source"].clone(), format!("{team}/part"));
    fixture.await_condition(Kind::MergeTarget, "auth", "Degraded", "False", "noProblems");

    let (name, part) = (format!("{}/auth", fixture.platform), format!("{team}/part"));
    for args in [["explain", &part], ["diff", &name], ["status", &name], ["sources", &name]] {
        let output = fixture.plane.cmmc(&args);
        assert!(output.code == 0 && output.to_string().contains("key k: Repeated: line 3: "), "{args:?}\n{output}");
    }
    let check = fixture.plane.cmmc(&["check", "--timeout=0", "-o=json"]);
    assert!(check.stdout.contains(&format!("{part}, key k: Repeated: line 3: ")), "{check}");

    fixture.give("a", "p\nq\n");
    eventually_eq("the note's warning to go", || fixture.await_note(&team, "Merged")["warnings"].clone(), json!(null));
    eventually_eq("the status's warning to go", || fixture.status()["warnings"].clone(), json!(null));
}

#[test]
fn a_retyped_key_keeps_its_entries_until_another_merge_source_takes_it() {
    let fixture = Fixture::shared();
    let team = fixture.give("a", "p\n");
    fixture.merge(&json!({}));
    fixture.await_value("p\n");
    fixture.config_map(&team, "part", &fixture.labels(), &json!({"K": "p\n"}));
    assert_eq!(fixture.await_note(&team, "Stale")["reason"], "UnknownKey");
    fixture.give("b", "q\n");
    fixture.await_value("p\nq\n");

    let elsewhere = json!({"name": "other", "data": "K"});
    fixture.apply(
        "MergeSource",
        "up",
        &json!({"selector": fixture.labels(), "source": {"data": "K"}, "target": elsewhere}),
    );
    fixture.await_value("q\n");
}
