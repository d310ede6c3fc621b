//! What `render` makes of manifests that it can read.

use std::{fs::File, io};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{Folder, PLATFORM, fragment, show};

#[test]
fn the_aws_auth_example_keeps_the_node_role_and_adds_both_teams() {
    let mut render = Folder::with(&[]).command("render -f examples/aws-auth -f examples/aws-auth/test/before.yaml");
    assert_snapshot!(show(&render.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).output().unwrap()));
}

#[test]
fn a_rejected_fragment_is_cited_by_its_line_in_the_file_and_the_others_flow() {
    let (a, b, c) = (fragment("a", "x: 1"), fragment("b", "\ny: 1\nx: 2"), fragment("c", "z: 1\nz: 2"));
    let folder = Folder::with(&[("p.yaml", PLATFORM), ("a.yaml", &a), ("b.yml", &b), ("c.yaml", &c)]);
    assert_snapshot!(folder.run("render -f . --key k"));
}

#[test]
fn the_output_is_the_next_runs_live_state() {
    let folder = Folder::with(&[("p.yaml", PLATFORM), ("a.yaml", &fragment("a", "x: 1"))]);
    for format in ["json", "yaml"] {
        folder.write("a.yaml", &fragment("a", "x: 1"));
        let live = folder.command(&format!("render -f . -o {format}")).output().unwrap().stdout;
        folder.write("live", str::from_utf8(&live).unwrap());
        folder.write("a.yaml", &fragment("a", "x: [1"));
        let live = File::open(folder.0.path().join("live")).unwrap();
        let next = folder.command("render -f . -f - --key k").stdin(live).output().unwrap();
        assert_eq!((next.status.code(), &*next.stdout), (Some(1), &b"x: 1\n"[..]), "{}", show(&next));
    }
}

#[test]
fn a_held_key_keeps_its_owners_through_a_render() {
    let folder =
        Folder::with(&[("p.yaml", PLATFORM), ("a.yaml", &fragment("a", "- 1")), ("b.yaml", &fragment("b", "- 2"))]);
    let render = || {
        let live = folder.command("render -f .").output().unwrap().stdout;
        folder.write("live.yaml", str::from_utf8(&live).unwrap());
    };
    render();
    // The label makes a write, although the key is held.
    let holding = PLATFORM.replace("Yaml\n", "Yaml\n      onInvalid: Hold\n  targetMetadata: {labels: {new: label}}\n");
    folder.write("p.yaml", &holding);
    folder.write("a.yaml", &fragment("a", "["));
    render();
    folder.write("a.yaml", "");
    assert_eq!(folder.command("render -f . --key k").output().unwrap().stdout, b"- 2\n");
}

#[test]
fn strings_that_look_like_other_things_stay_strings() {
    let data = json!({"YES": "YES", "a": "on", "b": "010", "c": "", "d": "x: y", "e": " a\nb", "f": "\u{1b}[2J\u{9b}"});
    let live = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "out"}, "data": data});
    let live = live.to_string().replace('\u{9b}', r"\u009b");
    let folder = Folder::with(&[("p.yaml", PLATFORM), ("live.json", &live)]);
    assert_snapshot!(folder.run("render -f ."));
    let printed = String::from_utf8(folder.command("render -f . -o json").output().unwrap().stdout).unwrap();
    assert!(!printed.contains(['\u{1b}', '\u{9b}']));
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["items"][0]["data"]["f"], data["f"]);
}

#[test]
fn manifests_as_people_save_them_read_like_clean_ones() {
    let clean = format!("{PLATFORM}---\n{}", fragment("a", "x: 1"));
    let run = |text: &str| Folder::with(&[("all.yaml", text)]).run("render -f all.yaml");
    let expected = run(&clean);
    assert!(expected.contains("x: 1"), "{expected}");
    for saved in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("  {}", clean.replace('\n', "\n  ")),
        clean.trim_end().to_owned(),
        format!("---\n# nothing\n---\n{clean}---\napiVersion: apps/v1\nkind: Deployment\n---\n"),
    ] {
        assert_eq!(run(&saved), expected, "{saved:?}");
    }
}

#[test]
fn folders_within_folders_are_read_only_when_asked_for() {
    let folder = Folder::with(&[("p.yaml", PLATFORM), ("README.md", "{"), ("deep/a.yaml", &fragment("a", "x: 1"))]);
    assert!(!folder.run("render -f .").contains("x: 1"));
    assert!(folder.run("render -f . -R").contains("x: 1"));
}

#[test]
fn a_chain_settles_whatever_the_order_of_its_files() {
    let last = PLATFORM.replace("name: t", "name: u").replace("name: s", "name: r").replace("into: t", "into: u");
    let first = PLATFORM.replace("target: out", "target: middle\n  targetMetadata: {labels: {into: u}}");
    let folder = Folder::with(&[("1.yaml", &last), ("2.yaml", &first), ("3.yaml", &fragment("a", "x: 1"))]);
    assert_snapshot!(folder.run("render -f . -n platform"));
}

#[test]
fn the_second_merge_target_on_one_object_has_a_conflict() {
    let rival = PLATFORM.replace("name: t", "name: rival").replace("name: s", "name: r");
    let folder = Folder::with(&[("1.yaml", PLATFORM), ("2.yaml", &rival), ("3.yaml", &fragment("a", "x: 1"))]);
    assert_snapshot!(folder.run("render -f ."));
}

#[test]
fn a_suspended_merge_target_leaves_the_live_object_and_says_so() {
    let platform = PLATFORM.replace("target: out", "target: out\n  suspend: true");
    let live = "{apiVersion: v1, kind: ConfigMap, metadata: {name: out}, data: {k: 'old: 1'}}";
    let folder = Folder::with(&[("p.yaml", &platform), ("a.yaml", &fragment("a", "x: 1")), ("live.yaml", live)]);
    assert_snapshot!(folder.run("render -f ."));
}

#[test]
fn a_namespace_without_a_manifest_has_only_its_name_as_a_label() {
    let (a, b) = (fragment("a", "a: 1"), fragment("b", "b: 1"));
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {tier: gold}}}";
    for (selector, value) in [("kubernetes.io/metadata.name: a", "a: 1\n"), ("tier: gold", "b: 1\n")] {
        let platform = format!("{PLATFORM}  namespaceSelector: {{{selector}}}\n");
        let folder = Folder::with(&[("p.yaml", &platform), ("a.yaml", &a), ("b.yaml", &b), ("n.yaml", namespace)]);
        assert_eq!(folder.command("render -f . --key k").output().unwrap().stdout, value.as_bytes());
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let folder = Folder::with(&[("p.yaml", PLATFORM)]);
    let output = folder.command("render -f .").stdout(writer).output().unwrap();
    assert_eq!(show(&output), "exit code: 0\n----- stdout -----\n----- stderr -----\n");
}

#[test]
fn colour_comes_only_when_asked_for_and_never_from_a_fragment() {
    let part = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: p, labels: {into: t}}, data: {k: "\e[2J"}}"#;
    let folder = Folder::with(&[("p.yaml", PLATFORM), ("a.yaml", part)]);
    assert!(!folder.run("render -f .").contains('\u{1b}'));
    let coloured = folder.run("render -f . --color always");
    assert!(coloured.contains("\u{1b}[36mhint") && coloured.contains(r"\u{1b}[2J"), "{coloured}");
    assert!(!coloured.contains("\u{1b}[2J"));
}
