//! `explain -f`, with no cluster.

use insta::assert_snapshot;

use super::{Folder, PLATFORM, fragment};

fn explain(platform: &str, team: &str) -> String {
    Folder::with(&[("platform.yaml", platform), ("team.yaml", team)]).run("explain --local -f platform.yaml team.yaml")
}

#[test]
fn a_sound_fragment_passes_and_a_broken_one_fails_at_its_line() {
    let team = [fragment("a", "- a"), fragment("b", "- b\n- {x: 1, x: 2}")];
    assert_snapshot!(explain(PLATFORM, &team[0]) + &explain(PLATFORM, &team.join("---\n")));
}

#[test]
fn each_near_miss_is_named_with_the_edit_that_closes_it() {
    let (sound, long) = (fragment("a", "- a"), PLATFORM.replace("source: {data: k}", "source: {data: mapRoles}"));
    let runs = [
        explain(PLATFORM, &sound.replace("into: t", "itno: t")),
        explain(PLATFORM, &sound.replace("into: t", "into: other")),
        explain(&PLATFORM.replace("  selector:", "  namespaceSelector: {tenant: gold}\n  selector:"), &sound),
        explain(&long, &sound.replace("k: |", "maproles: |")),
        explain(&PLATFORM.replace("{name: t, data", "{name: gone, data"), &sound),
        explain(PLATFORM, &sound.replace("into: t", "app: web").replace("k: |", "port: |")),
    ];
    assert_snapshot!(runs.join("\n"));
}

#[test]
fn a_misspelt_field_of_a_merge_target_fails_the_gate() {
    assert_snapshot!(explain(&PLATFORM.replace("strategy", "stratgy"), &fragment("a", "- a")));
}

#[test]
fn only_a_missing_kubeconfig_makes_the_files_stand_alone() {
    let folder = Folder::with(&[("platform.yaml", PLATFORM), ("team.yaml", &fragment("a", "- a")), ("bad", "[")]);
    let runs =
        ["explain -f platform.yaml team.yaml -o yaml", "explain -f team.yaml", "explain -f platform.yaml", "explain"];
    assert_snapshot!(runs.map(|args| format!("$ {args}\n{}", folder.run(args))).join("\n"));
    assert!(folder.run("explain -f platform.yaml team.yaml --kubeconfig bad").starts_with("exit code: 2"));
}

#[test]
fn the_whole_value_is_checked_only_with_the_target_among_the_files() {
    let checks = "      strategy: Yaml\n      rules: [{rule: has(self.nodes)}]\n      minSources: 2\n      \
                  jsonSchema: '{properties: {port: {type: integer}}}'\n";
    let platform = PLATFORM.replace("      strategy: Yaml\n", checks);
    let folder = Folder::with(&[("platform.yaml", &platform), ("a.yaml", &fragment("a", "port: 1"))]);
    let alone = folder.run("explain --local -f .");
    assert!(alone.starts_with("exit code: 0") && alone.contains("not checked as a whole"), "{alone}");

    folder.write("a.yaml", &fragment("a", "port: http"));
    assert!(folder.run("explain --local -f .").starts_with("exit code: 1"));

    folder.write("a.yaml", &fragment("a", "port: 1"));
    folder.write("out.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: out}}");
    let whole = folder.run("explain --local -f .");
    assert!(!whole.contains("Accepted") && !whole.contains("not checked as a whole"), "{whole}");
}
