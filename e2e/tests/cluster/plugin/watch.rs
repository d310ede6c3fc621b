//! `status -w` and `status NAME --wait`.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use cmmc_e2e::{Controller, Kind, eventually, eventually_eq};
use insta::assert_snapshot;
use tempfile::NamedTempFile;

use super::Teams;
use crate::fixture::own_plane;

/// A command that runs until it is dropped. kubectl becomes the plugin, so there is one process.
struct Running {
    child: Child,
    stdout: NamedTempFile,
}

impl Running {
    fn start(mut command: Command) -> Self {
        let stdout = NamedTempFile::new().unwrap();
        let child = command.stdout(File::create(&stdout).unwrap()).stderr(Stdio::null()).spawn().unwrap();
        Self { child, stdout }
    }

    #[track_caller]
    fn await_row(&self, words: &str) {
        let last = || {
            let text = fs::read_to_string(&self.stdout).unwrap();
            text.lines().last().unwrap_or_default().split_whitespace().skip(1).step_by(3).collect::<Vec<_>>().join(" ")
        };
        eventually_eq("the verdict and the count of problems", last, words);
    }

    fn await_exit(&mut self) -> Option<i32> {
        eventually("its exit", || self.child.try_wait()?.ok_or_else(|| anyhow::anyhow!("it still runs"))).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn status(teams: &Teams<'_>, args: &[&str]) -> Command {
    let mut kubectl = teams.scope.plane().kubectl();
    kubectl.args(["cmmc", "status", "-n", &teams.scope.name("platform")]).args(args);
    kubectl
}

#[test]
fn a_watch_and_a_wait_outlast_the_server_and_take_no_old_verdict_for_current() {
    let plane = own_plane();
    let (teams, mut controller) = (Teams::apply(&plane), Controller::start(&plane).unwrap());
    let watch = Running::start(status(&teams, &["-w"]));
    watch.await_row("Ready 0");

    controller.kill();
    teams.give("team-a", "- new\n");
    watch.await_row("Unseen 0");
    let mut wait = Running::start(status(&teams, &["roles", "--wait"]));
    assert_snapshot!(
        teams.transcript(&["status -n scope-platform", "status scope-platform/roles --wait --timeout 1s"])
    );

    plane.restart_api_server().unwrap();
    teams.give("team-b", "- {x: 1, x: 2}\n");
    watch.await_row("Unseen 1");
    assert_eq!(wait.child.try_wait().unwrap(), None);

    controller.restart().unwrap();
    assert_eq!(wait.await_exit(), Some(0));
    watch.await_row("Degraded 1");
    plane.delete(Kind::MergeTarget, &teams.scope.name("platform"), "roles");
    watch.await_row("Deleted -");
}

#[test]
fn a_watch_ends_when_its_reader_does() {
    let teams = Teams::merged();
    let mut child = status(&teams, &["-w", "--no-headers"]).stdout(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    let mut watch = Running { child, stdout: NamedTempFile::new().unwrap() };
    assert!(first.unwrap().unwrap().starts_with("roles   Ready"));
    assert_eq!(watch.await_exit(), Some(0));
}

#[test]
fn a_user_who_may_not_watch_is_told_so() {
    let teams = Teams::merged();
    teams.add_reader();
    assert_snapshot!(teams.run("status scope-platform/roles -w --as reader"));
}
