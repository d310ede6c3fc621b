//! `--validate`, with shell commands as checkers.

use std::process::Output;

use crate::{Folder, PLATFORM, fragment, show};

/// It refuses a value with the word `bad`, and prints that line.
const CHECKER: &str = "! grep bad k";

fn folder(validator: &str, teams: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(&[(
        "platform.yaml",
        &PLATFORM.replace("  target: out\n", &format!("  target: out\n{validator}")),
    )]);
    for (team, text) in teams {
        folder.write(&format!("{team}.yaml"), &fragment(team, text));
    }
    folder
}

fn validate(folder: &Folder, args: &str, checker: &str) -> Output {
    folder.command(args).env("PATH", "/usr/bin:/bin").args(["--validate", checker]).output().unwrap()
}

#[test]
fn each_fragment_at_fault_is_rejected_with_what_the_checker_said_of_it() {
    let folder = folder("", &[("a", "- a"), ("b", "- bad-b"), ("c", "- c"), ("d", "- bad-d")]);
    insta::assert_snapshot!(show(&validate(&folder, "render -f . --key k", CHECKER)));
    let explained = show(&validate(&folder, "explain --local -f .", CHECKER));
    assert!(explained.starts_with("exit code: 1") && explained.matches("Accepted").count() == 2, "{explained}");
}

#[test]
fn a_command_from_a_manifest_is_named_and_never_run() {
    let folder = folder("  validator: {image: checker, command: [touch, ran]}\n", &[("a", "- a")]);
    let shown = folder.run("render -f . --key k");
    assert!(shown.starts_with("exit code: 0") && shown.contains("not checked by the validator"), "{shown}");
    let shown = show(&validate(&folder, "render -f . --key k", "true"));
    assert!(shown.starts_with("exit code: 0") && !shown.contains("not checked"), "{shown}");
    assert!(!folder.0.path().join("ran").exists());
}

#[test]
fn a_checker_that_refuses_everything_blames_no_fragment() {
    let folder = folder("", &[("a", "- a")]);
    insta::assert_snapshot!(show(&validate(&folder, "explain --local -f .", "echo no licence; exit 3")));
}

#[test]
fn a_checker_that_cannot_start_or_hangs_gives_no_verdict_and_is_stopped() {
    let folder = folder("  validator: {image: checker, command: [check], timeout: 300ms}\n", &[("a", "- a")]);
    let shown = show(&validate(&folder, "render -f .", "./check.sh"));
    assert!(shown.starts_with("exit code: 2") && shown.contains("its command was not found"), "{shown}");

    // The plugin ends only when nothing holds the pipe of this test any more.
    let shown = show(&validate(&folder, "render -f .", "exec 3>/proc/$PPID/fd/1; sleep 600; true"));
    assert!(shown.starts_with("exit code: 2") && shown.contains("at its timeout of 300ms"), "{shown}");
}

#[test]
fn an_interrupt_stops_the_checker_and_removes_its_files() {
    let folder = folder("", &[("a", "- a")]);
    let checker = "pwd >\"$HOME/folder\"; exec 3>/proc/$PPID/fd/1; kill -INT $PPID; sleep 600; true";
    let shown = show(&validate(&folder, "render -f .", checker));
    assert!(shown.starts_with("exit code: 2") && shown.contains("interrupted"), "{shown}");
    let used = std::fs::read_to_string(folder.0.path().join("folder")).unwrap();
    assert!(!std::path::Path::new(used.trim()).exists());
}

#[test]
fn megabytes_of_control_characters_stay_one_short_text() {
    let folder = folder("", &[("a", "- bad")]);
    let loud = "if grep -q bad k; then yes \"$(printf '\\033[2J\\377')\" | head -c 9000000; echo the cause; exit 1; fi";
    let shown = show(&validate(&folder, "render -f . --key k", loud));
    assert!(shown.starts_with("exit code: 1") && shown.contains("cause"), "{shown}");
    assert!(shown.len() < 3000 && !shown.contains('\u{1b}'), "{shown}");
}
