//! kubectl's own completion, through the shim.

use std::{env, fs, os::unix::fs::PermissionsExt, process::Command};

use cmmc_e2e::Output;

use super::Teams;

#[test]
fn kubectl_completes_live_names_through_the_shim() {
    let teams = Teams::merged();
    let (kubectl, folder) = (|| teams.scope.plane().kubectl(), tempfile::tempdir().unwrap());
    // A file that this process has had open for writing may be busy in another thread's child.
    let (text, shim) = (folder.path().join("text"), folder.path().join("kubectl_complete-cmmc"));
    fs::write(&text, teams.output("completion kubectl").stdout).unwrap();
    assert!(Command::new("cp").arg(&text).arg(&shim).status().unwrap().success());
    fs::set_permissions(&shim, fs::Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink(kubectl().get_program(), folder.path().join("kubectl")).unwrap();
    let inherited = kubectl().get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap().to_owned();
    let path = env::join_paths([folder.path().to_owned()].into_iter().chain(env::split_paths(&inherited))).unwrap();

    let complete = |words: &str| {
        let words = words.replace("scope-", teams.scope.prefix());
        let output = Output::of(kubectl().env("PATH", &path).args(["__complete", "cmmc"]).args(words.split(' ')));
        teams.scope.redact(&output.stdout)
    };
    assert_eq!(complete("det"), "detach\n:4\n");
    assert_eq!(complete("status scope-"), "scope-platform/roles\n:4\n");
    assert_eq!(complete("suspend -n scope-platform "), "roles\n:4\n");
    assert_eq!(complete("status -n scope-t"), "scope-team-a\nscope-team-b\n:4\n");
    assert_eq!(complete("status --context "), "local\n:4\n");
    assert_eq!(complete("status --as nobody "), ":4\n");
}
