//! The Dockerfile builds the controller alone, and a release builds it beside the plugin. Both must give one program.
#![cfg(test)]

use std::collections::BTreeSet;

use cmmc_e2e::{Output, cargo};

/// Each crate in the controller, with the features that it has when these packages are built together.
fn controllers_crates(packages: &[&str]) -> BTreeSet<String> {
    let mut tree = cargo();
    tree.args(["tree", "--locked", "--offline", "--edges=normal", "--prefix=none", "--format={p} {f}"]);
    tree.args(packages.iter().map(|package| format!("--package={package}")));
    let trees = Output::of(&mut tree).success().unwrap();
    let own = trees.split("\n\n").find(|tree| tree.starts_with("cmmc-controller ")).unwrap();
    own.lines().map(|line| line.trim_end_matches(" (*)").to_owned()).collect()
}

#[test]
fn the_controller_gets_no_feature_from_being_built_beside_the_plugin() {
    let alone = controllers_crates(&["cmmc-controller"]);
    let beside = controllers_crates(&["cmmc-controller", "kubectl-cmmc"]);
    assert_eq!(&beside ^ &alone, BTreeSet::new());
    assert!(alone.iter().any(|line| line.starts_with("kube-client ") && line.contains("http-proxy")), "{alone:#?}");
}
