//! Files and flags that are wrong. Each gets a place, a cause and a hint.

use insta::assert_snapshot;

use crate::{Folder, PLATFORM, fragment};

/// What `render` says after each edit of a sound file.
fn after_each(edits: &[(&str, &str)]) -> String {
    let sound = format!("{PLATFORM}---\n{}", fragment("a", "x: 1"));
    let run = |(from, to): &(&str, &str)| {
        let folder = Folder::with(&[("all.yaml", &sound.replacen(from, to, 1))]);
        let output = folder.command("render -f all.yaml").output().unwrap();
        format!("# {to:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr))
    };
    edits.iter().map(run).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_mistake_in_one_of_our_resources_is_a_problem_with_its_line() {
    assert_snapshot!(after_each(&[
        ("strategy: Yaml", "stratgy: Yaml"),
        ("strategy: Yaml", "strategy: YAML"),
        ("strategy: Yaml", "strategy: Yaml\n      jsonSchema: '{type: 7}'"),
        ("spec:", "sepc:"),
        ("{name: t}", "{name: t, namepsace: x}"),
        ("target: out", "target: a/b/c"),
        ("selector:", "selectors:"),
        ("{name: t, data: k}", "{name: other, data: k}"),
        ("{name: t, data: k}", "{name: t, data: other}"),
    ]));
}

#[test]
fn a_file_that_the_api_server_would_refuse_is_an_error_with_its_line() {
    assert_snapshot!(after_each(&[
        ("  target: out", "\ttarget: out"),
        ("kind: MergeTarget", "kind: MergeTraget"),
        ("v1beta1", "v1"),
        ("kind: ConfigMap", "kind: Configmap"),
        ("{name: t}", "{}"),
        ("  k: |\n", "  k:\n"),
        ("labels: {into: t}", "labels: {into: yes}"),
    ]));
}

#[test]
fn a_character_that_looks_like_another_is_named() {
    let printed = after_each(&[
        ("kind: ConfigMap", "kind: ＣｏｎｆｉｇＭａｐ"),
        ("apiVersion: config", "apiVersion:\u{a0}config"),
        ("kind: MergeTarget", "kind:\u{3000}MergeTarget"),
    ]);
    assert!(printed.contains("all.yaml:19: Kubernetes has no kind \"ＣｏｎｆｉｇＭａｐ\""), "{printed}");
    assert!(printed.contains("U+00A0 here or just above, which is not a space"), "{printed}");
    assert!(printed.contains("U+3000 here or just above, which is not a space"), "{printed}");
    let in_a_comment = after_each(&[("kind: MergeTarget", "kind: MergeTarget # a\u{a0}b\nx: y: z")]);
    assert!(in_a_comment.contains("all.yaml:3: ") && !in_a_comment.contains("U+00A0"), "{in_a_comment}");
}

#[test]
fn a_wrong_command_line_gets_one_line_and_a_hint() {
    let folder = Folder::with(&[("p.yaml", PLATFORM), ("a.yaml", &fragment("a", "x: 1"))]);
    let lines = [
        "render",
        "render -f missing.yaml",
        "render -f a.yaml",
        "render -f . --key K",
        "render -f . -o wide",
        "render -f . -n ../x",
        "explain mergetarget/t",
        "explain mergesource s",
        "explain pod p",
        "explain configmap part -v 6 --v=2",
        "stauts",
        "status one -A",
        "status --request-timeout soon",
    ];
    assert_snapshot!(lines.map(|args| format!("$ {args}\n{}", folder.run(args))).join("\n"));
}

#[test]
fn each_help_has_examples() {
    for args in ["--help", "status --help", "sources --help", "render --help"] {
        let help = Folder::with(&[]).run(args);
        assert!(help.starts_with("exit code: 0") && help.contains("Examples:\n  # "), "{help}");
    }
}

#[test]
fn an_unknown_field_of_a_config_map_is_a_problem_with_its_line_and_the_near_name() {
    assert_snapshot!(after_each(&[
        ("data:\n  k: |", "date:\n  k: |"),
        ("labels:", "lables:"),
        ("kind: ConfigMap", "kind: ConfigMap\nimmutible: true\ncolour: red"),
    ]));
    let team = fragment("a", "x: 1") + "immutible: true\n";
    let said = Folder::with(&[("p.yaml", PLATFORM), ("a.yaml", &team)]).run("explain --local -f .");
    assert!(said.starts_with("exit code: 1") && said.contains("did you mean immutable?"), "{said}");
}

#[test]
fn a_stray_line_of_a_secret_is_not_quoted() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";
    for (rest, printed) in
        [("hunter2: a\n", "s.yaml:4: UnknownField"), ("hunter2: a\nhunter2: b\n", "s.yaml:5: duplicate key")]
    {
        let said = Folder::with(&[("p.yaml", PLATFORM), ("s.yaml", &format!("{secret}{rest}"))]).run("render -f .");
        assert!(said.contains(printed) && !said.contains("hunter2"), "{said}");
    }
}

/// Fields that the reader refuses, each for a cause of its own.
const UNREADABLE: [&str; 7] =
    ["a: 1\na: 2", "a: {{ .Values.a }}", "a: \"open", "a: [open", "a: *nowhere", "a:\n\tb: 1", "a: \u{1b}[0m"];

fn render(text: &str) -> String {
    Folder::with(&[("p.yaml", PLATFORM), ("all.yaml", text)]).run("render -f .")
}

/// A file with these manifests as its documents, and one with them as the items of a list. Both start on line 3.
fn as_documents_and_items(manifests: &[&str]) -> [String; 2] {
    let item = |manifest: &&str| format!("- {}\n", manifest.trim_end().replace('\n', "\n  "));
    let items = manifests.iter().map(item).collect::<Vec<_>>().concat();
    [format!("# note\n---\n{}", manifests.join("---\n")), format!("apiVersion: v1\nitems:\n{items}kind: List\n")]
}

#[test]
fn a_manifest_of_another_kind_that_does_not_parse_is_skipped() {
    for fields in UNREADABLE {
        let other = format!("apiVersion: apps/v1\n{fields}\nkind: Deployment # late\n");
        for text in as_documents_and_items(&[&other, &fragment("a", "x: 1"), &other]) {
            let said = render(&text);
            assert!(said.starts_with("exit code: 0") && said.contains("x: 1"), "{text}\n{said}");
            assert!(said.contains("all.yaml:3: skipped this Deployment"), "{text}\n{said}");
        }
    }
}

#[test]
fn an_item_of_a_json_list_that_does_not_parse_is_skipped() {
    let other = r#"{"a": "\"}, ", "a": [2], "apiVersion": "v1", "kind": "Service"}"#;
    let ours = cmmc_shared::format::document::parse(&fragment("a", "x: 1")).unwrap()[0].to_json();
    let said = render(&format!(r#"{{"apiVersion":"v1","items":[{other},{ours},{other}],"kind":"List"}}"#));
    assert!(said.starts_with("exit code: 0") && said.contains("x: 1"), "{said}");
}

#[test]
fn a_manifest_that_matters_and_does_not_parse_is_an_error_with_its_line() {
    let other = "apiVersion: v1\nkind: Service\na: \"open\n";
    let core = ["ConfigMap", "Secret", "Namespace", "Configmap"].map(|kind| ("v1", kind));
    let ours = ["MergeTarget", "MergeSource"].map(|kind| (cmmc_shared::api::API_VERSION, kind));
    for (version, kind) in core.into_iter().chain(ours) {
        let broken = format!("apiVersion: {version}\nkind: {kind}\na: 1\na: 2\n");
        for (text, line) in as_documents_and_items(&[other, &broken]).into_iter().zip([10, 9]) {
            let said = render(&text);
            assert!(said.contains(&format!("error: ./all.yaml:{line}: duplicate key")), "{text}\n{said}");
        }
    }
}

#[test]
fn a_manifest_that_matters_is_not_skipped_with_the_one_that_it_is_joined_to() {
    let ours = fragment("a", "x: 1");
    for other in ["apiVersion: v1\nkind: Service\n", "{apiVersion: v1, kind: Service}\n"] {
        let said = render(&format!("{other}{ours}"));
        assert!(said.contains("error: ./all.yaml:") && !said.contains("skipped"), "{said}");
    }
}

#[test]
fn a_block_that_ends_a_file_has_the_newline_that_kubectl_gives_it() {
    let ended = fragment("a", "x: |\n  text");
    assert!(render(&ended).contains("x: |\n"), "{ended}");
    assert_eq!(render(ended.trim_end()), render(&ended));
}
