//! `split`, from files.

use std::fs;

use insta::assert_snapshot;

use crate::{Folder, fragment};

const JOBS: &str =
    "# by hand\nglobal: {every: 1m}\njobs:\n- {name: b/web, port: 010}\n- name: own\n- name: a/db\n- name: b/api";
const BY_NAME: &str = "split -f in.yaml --each /jobs --by self.name.contains('/')?self.name.split('/')[0]:''";

fn folder(text: &str) -> Folder {
    Folder::with(&[("in.yaml", &fragment("home", text))])
}

#[test]
fn the_drafts_merge_to_the_same_bytes_and_no_file_is_overwritten_unasked() {
    let (folder, command) = (folder(JOBS), format!("{BY_NAME} --identity name -n home --out teams"));
    let printed = [format!("{command} --dry-run"), command.clone()].map(|it| folder.run(&it)).concat();
    let drafts = ["cmmc.mergetarget", "cmmc.mergesource", "a", "b"];
    let drafts = drafts.map(|name| fs::read_to_string(folder.0.path().join(format!("teams/{name}.yaml"))).unwrap());
    assert_snapshot!(printed + &drafts.join("---\n"));

    folder.write("teams/cmmc.mergetarget.yaml", &drafts[0].replace("suspend: true", "suspend: false"));
    let rendered = folder.command("render -f teams -f in.yaml --key k").output().unwrap();
    assert_eq!((rendered.status.code(), rendered.stdout), (Some(0), format!("{JOBS}\n").into_bytes()));

    fs::remove_file(folder.0.path().join("teams/a.yaml")).unwrap();
    assert!(folder.run(&command).contains("error: teams/cmmc.mergetarget.yaml exists"));
    assert!(!folder.0.path().join("teams/a.yaml").exists());
    assert!(folder.run(&format!("{command} --force")).starts_with("exit code: 0"));
}

#[test]
fn lines_and_maps_are_split_and_no_fragment_has_the_targets_name() {
    let lines = folder("p, home, get\n\n# all\np, a, get")
        .run("split -f in.yaml --strategy Lines --by self.startsWith('p')?self.split(',')[1].trim():''");
    assert_snapshot!(lines + &folder("a: {x: 1, l: [2]}\nb: 1").run("split -f in.yaml --by key=='a'?key:''"));
}

#[test]
fn what_cannot_be_split_is_told_and_writes_nothing() {
    let folder = folder(&format!("{JOBS}\n- {{name: a/db, port: 2}}"));
    let wrong = [
        "--each /jobs --by '../x'",
        "--each /jobs --by self.team",
        "--each /jobs --by 1",
        "--each /jobs --by source.name",
        "--each /jobs --by ''",
        "--each /job --by 'a'",
        "--each /jobs/* --by 'a'",
        "--each /jobs --by 'a' --identity name",
        "--by 'a' --strategy Concat",
        "--by 'a' --key j",
        "--by (",
    ];
    assert_snapshot!(
        wrong
            .map(|flags| format!("$ {flags}\n{}", folder.run(&format!("split -f in.yaml --out teams {flags}"))))
            .concat()
    );
    assert!(!folder.0.path().join("teams").exists());
}

#[test]
fn drafts_that_could_not_be_adopted_or_would_replace_a_merge_target_are_refused() {
    let printed = folder(JOBS).run(&format!("{BY_NAME} --identity nmae"));
    assert!(printed.starts_with("exit code: 2"), "{printed}");
    let twins = folder("jobs:\n- {name: a/x, id: 1}\n- {name: b/x, id: 1}").run(&format!("{BY_NAME} --identity id"));
    assert!(twins.contains("could not be adopted") && twins.contains("Conflict"), "{twins}");

    let managed = "{apiVersion: v1, kind: ConfigMap, data: {k: '[a]'}, metadata: {name: out, annotations: \
                   {config.cmmc.k8s.cash.app/managed-by-merge-target: home/t}}}";
    let printed = Folder::with(&[("in.yaml", managed)]).run("split -f in.yaml --by self");
    assert!(printed.contains("error: default/out belongs to MergeTarget home/t"), "{printed}");
}

#[test]
fn a_list_of_drafts_has_a_kind_and_a_file_that_is_no_draft_is_told() {
    let folder = folder(JOBS);
    assert!(folder.run(&format!("{BY_NAME} -o yaml")).contains("apiVersion: v1\nkind: List\nitems:\n"));
    let printed = folder.run(&format!("{BY_NAME} --out ."));
    assert!(printed.contains("in.yaml is no draft"), "{printed}");
}
