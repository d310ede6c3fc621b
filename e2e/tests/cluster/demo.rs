//! The demo, as a person runs it.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use cmmc_e2e::{cargo, eventually_eq};

use crate::install::read;

#[test]
fn the_demo_prints_what_the_readme_shows_and_cleans_up_on_ctrl_c() {
    let mut demo = cargo();
    let mut demo = demo.args(["xtask", "demo", "--keep"]).env_remove("COLUMNS").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    let shown: Vec<_> = lines.by_ref().take_while(|line| line != "kubectl cmmc status -A").collect();
    let text = shown.join("\n");
    let kubeconfig = shown.iter().find_map(|line| line.strip_prefix("export KUBECONFIG=")).expect(&text);
    let kubeconfig = Path::new(kubeconfig.trim_matches('\''));
    let was_up = kubeconfig.exists();
    Command::new("sh").args(["-c", "kill -s INT \"$0\"", &demo.id().to_string()]).status().unwrap();
    demo.wait().unwrap();

    assert!(was_up);
    eventually_eq("the plane's files to go", || kubeconfig.exists(), false);
    let readme = read("README.md");
    let (example, _) = readme.split_once("```text\n").unwrap().1.split_once("```").unwrap();
    let pattern = format!("*{}*", example.trim().replace("\n...", "*").replace("...", "*"));
    assert!(cmmc_shared::api::name::matches(&pattern, &text), "{text}");
}
