//! `split`, from files.

use std::fs;

use insta::assert_snapshot;

use crate::{Folder, fragment, show};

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
        "--each /job --by self.name",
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
    assert!(printed.contains("in.yaml is not a draft"), "{printed}");
}

/// Splits a config in one run. Returns the drafts, once they have merged to the same data and lost no comment.
fn move_in(config: &str, flags: &str, by: &str) -> String {
    let folder = Folder::with(&[("in.yaml", config)]);
    let split = folder.command(&format!("split -f in.yaml -n platform {flags} --by")).arg(by).output().unwrap();
    let drafts = String::from_utf8(split.stdout).unwrap();
    assert_eq!(split.status.code(), Some(0), "{}", String::from_utf8_lossy(&split.stderr));

    let data = |manifest: &[u8]| serde_yaml::from_slice::<serde_yaml::Value>(manifest).unwrap()["data"].clone();
    folder.write("drafts.yaml", &drafts.replace("suspend: true", "suspend: false"));
    let rendered = folder.command("render -f drafts.yaml -f in.yaml").output().unwrap();
    assert_eq!(data(&rendered.stdout), data(config.as_bytes()));
    assert!(!String::from_utf8_lossy(&rendered.stderr).contains("Rule"), "{}", show(&rendered));
    drafts
}

#[test]
fn argocd_cm_moves_in_with_whole_keys_and_a_list() {
    let by = "dataKey.startsWith('accounts.') ? dataKey.split('.')[1] : dataKey.contains('.shop.') ? 'shop' \
              : dataKey == 'repositories' && !self.url.contains('/platform/') \
              ? url(self.url).getEscapedPath().split('/')[1] : ''";
    assert_snapshot!(move_in(include_str!("configs/argocd-cm.yaml"), "--identity url", by));
}

#[test]
fn a_pattern_shares_out_whole_keys() {
    let by = "key == 'accounts.shop' ? '' : dataKey.split('.')[1] // the team's name";
    assert_snapshot!(move_in(include_str!("configs/argocd-cm.yaml"), "--key accounts.*", by));
}

#[test]
fn prometheus_moves_in_with_two_keys() {
    let by = "[has(self.name) ? self.name : self.job_name].map(n, n.contains('/') ? n.split('/')[0] : '')[0]";
    let flags = "--each /scrape_configs --each /groups --identity job_name,name";
    assert_snapshot!(move_in(include_str!("configs/prometheus.yaml"), flags, by));
}

#[test]
fn a_collector_moves_in_with_four_places() {
    let flags = "--each /receivers --each /processors --each /exporters --each /service/pipelines";
    let by = "key.contains('/') ? key.split('/')[1] : ''";
    assert_snapshot!(move_in(include_str!("configs/collector.yaml"), flags, by));
}

#[test]
fn each_format_moves_in_with_its_comments() {
    let config = serde_json::json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "home", "name": "all"},
        "data": {
            "a.ini": "[own]\nx = 1\n\n; of a\n[team-a]\n; its port\nport = 1\n",
            "b.toml": "own = 1\n# of a\n[team-a]\nport = 1 # its port\n",
            "c.env": "OWN=1\n# of a\nTEAM_A=1\n",
            "d.properties": "own=1\r\n# of a\r\nteam-a=1\r\n",
            "e.json": "{\"own\": 1, \"team-a\": {\"port\": 1}}",
            "f.csv": "own\n# of all\n\n# of a\nteam-a\n",
        },
    });
    let by = "string(dataKey == 'f.csv' ? self : key).matches('(?i)team.a') ? 'a' : ''";
    assert_snapshot!(move_in(&config.to_string(), "--dry-run", by));
}

#[test]
fn two_targets_of_one_name_select_different_fragments() {
    let label_in = |namespace: &str| {
        let printed = Folder::with(&[("in.yaml", &fragment(namespace, JOBS))]).run(BY_NAME);
        printed.lines().find_map(|line| Some(line.split_once("/merge-into: ")?.1.to_owned())).unwrap()
    };
    let long = "n".repeat(62);
    let labels = ["one", "two", &format!("{long}1"), &format!("{long}2")].map(label_in);
    assert!(labels.iter().all(|label| label.len() <= 63), "{labels:?}");
    assert_eq!(std::collections::BTreeSet::from(labels).len(), 4);
}

#[test]
fn a_team_that_strays_is_warned() {
    let folder = folder(JOBS);
    folder.run(&format!("{BY_NAME} --identity name -n home --out teams"));
    let own = fs::read_to_string(folder.0.path().join("teams/a.yaml")).unwrap();
    folder.write("teams/a.yaml", &format!("{own}    - name: b/more\n    other: 1\n"));
    let printed = folder.run("explain --local -f teams -f in.yaml");
    assert!(
        printed.contains("belongs to another namespace") && printed.contains("only add entries under /jobs"),
        "{printed}"
    );
}
