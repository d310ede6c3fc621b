//! `completion`, `version` and help, which need no cluster.

use crate::Folder;

fn stdout(args: &str) -> String {
    let output = Folder::with(&[]).command(args).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{args}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn commands_flags_and_values_are_completed_and_a_missing_cluster_is_silent() {
    for (words, candidates) in [
        ("-n check su", "suspend\n:4\n"),
        ("status --wa", "--watch\n--wait\n:4\n"),
        ("status -o ", "json\nyaml\nwide\n:4\n"),
        ("status --output=y", "yaml\n:4\n"),
        ("render -f ", ":0\n"),
        ("status ", ":4\n"),
        ("_", ":4\n"),
    ] {
        assert_eq!(stdout(&format!("__complete -- {words}")), candidates, "{words}");
    }
}

#[test]
fn each_shell_gets_a_script() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = stdout(&format!("completion {shell}"));
        assert!(script.contains("kubectl-cmmc") && script.contains("detach"), "{shell}");
    }
}

#[test]
fn the_help_of_every_command_has_examples() {
    for command in stdout("__complete -- ").lines().filter(|word| !matches!(*word, "help" | ":4")) {
        assert!(stdout(&format!("{command} --help")).contains("Examples:\n  # "), "{command}");
    }
}

#[test]
fn the_version_is_printed_even_with_no_cluster() {
    let own = stdout("version --client");
    assert!(own.contains(env!("CARGO_PKG_VERSION")), "{own}");
    let printed = Folder::with(&[]).run("version");
    assert!(
        printed.starts_with("exit code: 2") && printed.contains(&own) && printed.contains("no cluster is configured"),
        "{printed}"
    );
}
