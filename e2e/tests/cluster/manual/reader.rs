//! Runs the commands on a page of the manual, as a reader would.
//!
//! An `sh` block must succeed. In a `console` block, each `$` command must print the lines below it, in which `...`
//! stands for any text, and as a line for any lines. It is repeated until it does, if it only reads.
//! `kubectl cmmc` runs the plugin directly; the tests of `plugin::conventions` go through kubectl.

use std::{env, os::unix::fs::symlink, path::Path, process::Command};

use cmmc_e2e::{Output, Plane, eventually, workspace_root};
use cmmc_shared::api::name::matches;
use tempfile::TempDir;

use super::blocks;
use crate::install::read;

/// kubectl would only pass `cmmc …` on to the plugin, and takes longer to start than most of these commands take to run.
const SHORTCUT: &str =
    r#"kubectl() { if [ "$1" = cmmc ]; then kubectl-cmmc "${@:2}"; else command kubectl "$@"; fi; }"#;

pub struct Reader<'a> {
    plane: &'a Plane,
    page: String,
    folder: TempDir,
}

impl<'a> Reader<'a> {
    pub fn of(plane: &'a Plane, page: &str) -> Self {
        let (page, folder) = (read(&format!("docs/{page}")), TempDir::new().unwrap());
        symlink(workspace_root().join("examples"), folder.path().join("examples")).unwrap();
        Self { plane, page, folder }
    }

    /// Runs the blocks between this heading and the next of any level.
    #[track_caller]
    pub fn follow(&self, heading: &str) {
        let (_, rest) = self.page.split_once(&format!("# {heading}\n")).expect("the page has the heading");
        let pieces: Vec<_> = rest.split("```").collect();
        let within = pieces.chunks_exact(2).take_while(|pair| !pair[0].contains("\n#")).flatten();
        self.run_blocks(&within.map(|piece| [piece, "```"].concat()).collect::<String>());
    }

    #[track_caller]
    pub fn follow_all(&self) {
        self.run_blocks(&self.page);
    }

    #[track_caller]
    fn run_blocks(&self, text: &str) {
        let commands: Vec<_> = blocks(text).filter(|(language, _)| matches!(*language, "sh" | "console")).collect();
        assert!(!commands.is_empty(), "there is no command in {text}");
        for (language, text) in commands {
            if language == "sh" {
                self.run(text);
            } else {
                format!("\n{text}").split("\n$ ").skip(1).for_each(|step| self.expect(step));
            }
        }
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let output = self.shell(script);
        assert_eq!(output.code, 0, "{script}\n{output}");
        output.stdout
    }

    fn expect(&self, step: &str) {
        let end = step.match_indices('\n').map(|(at, _)| at).find(|at| !step[..*at].ends_with('\\'));
        let (command, wanted) = step.split_at(end.unwrap_or(step.len()));
        let pattern = wanted.trim().replace("\n...", "*").replace("...", "*");
        let check = || {
            let printed = self.shell(&format!("exec 2>&1; {command}")).stdout;
            anyhow::ensure!(matches(&pattern, printed.trim()), "$ {command}\n{printed}");
            Ok(())
        };
        let only_reads =
            ["get", "status", "history", "explain", "diff", "blame", "targets"].map(|it| format!(" {it} "));
        if only_reads.iter().any(|verb| command.contains(verb)) { eventually(command, check) } else { check().unwrap() }
    }

    fn shell(&self, script: &str) -> Output {
        let kubectl = self.plane.kubectl();
        let mut shell = Command::new("bash");
        shell.envs(kubectl.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let path = kubectl.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, value)| value).unwrap();
        let own = Path::new(kubectl.get_program()).parent().map(Path::to_owned);
        shell.env("PATH", env::join_paths(own.into_iter().chain(env::split_paths(path))).unwrap());
        shell
            .env_remove("COLUMNS")
            .env("NO_COLOR", "1")
            .env("HOME", self.folder.path())
            .current_dir(self.folder.path());
        Output::of(shell.args(["-euo", "pipefail", "-c", &format!("{SHORTCUT}\n{script}")]))
    }
}
