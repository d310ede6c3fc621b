//! Each folder of `examples/` renders to its `expected/`, and refuses what it must.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Output,
};

use cmmc_shared::api::Object;
use serde::Deserialize as _;
use serde_json::{Value, json};

use crate::{Folder, show};

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples")
}

fn recipes() -> Vec<PathBuf> {
    let recipes: Vec<_> = entries(&examples()).filter(|path| path.is_dir()).collect();
    assert!(!recipes.is_empty());
    recipes
}

fn run(recipe: &Path, args: &str) -> Output {
    Folder::with(&[]).command(args).current_dir(recipe).output().unwrap()
}

#[track_caller]
fn assert_is_expected(recipe: &Path, rendered: &Output) {
    let list: Value = serde_json::from_slice(&rendered.stdout).unwrap_or_else(|_| panic!("{}", show(rendered)));
    let target = Object::deserialize(&list["items"][0]).unwrap();
    let found = target.data.iter().map(|(key, value)| (key.clone(), value.text().unwrap().to_owned()));
    let read = |path: PathBuf| (path.file_name().unwrap().display().to_string(), fs::read_to_string(path).unwrap());
    let expected: BTreeMap<_, _> = entries(&recipe.join("expected")).map(read).collect();
    assert_eq!(found.collect::<BTreeMap<_, _>>(), expected, "{}", recipe.display());
}

#[test]
fn each_recipe_renders_what_is_expected() {
    for recipe in recipes() {
        let before = if recipe.join("test/before.yaml").exists() { " test/before.yaml" } else { "" };
        let rendered = run(&recipe, &format!("render --show-secrets -o json -f .{before}"));
        assert!(rendered.status.success(), "{}", show(&rendered));
        assert_is_expected(&recipe, &rendered);
    }
}

#[test]
fn each_refused_fragment_is_rejected_for_its_reason_and_changes_nothing() {
    for recipe in recipes() {
        assert_is_expected(&recipe, &run(&recipe, "render --show-secrets -o json -f . test"));

        let report: Value = serde_json::from_slice(&run(&recipe, "explain --local -o json -f . test").stdout).unwrap();
        let problems = report["items"].as_array().unwrap().iter().flat_map(|item| item["problems"].as_array().unwrap());
        let found: BTreeMap<_, _> =
            problems.map(|it| (it["source"].as_str().unwrap().to_owned(), it["reason"].clone())).collect();
        let refused = fs::read_to_string(recipe.join("test/refused.yaml")).unwrap();
        let reason = |document| {
            let object = Object::deserialize(document).unwrap();
            (object.id().name.to_string(), Value::from(object.annotation("refused")))
        };
        let wanted: BTreeMap<_, _> = serde_yaml::Deserializer::from_str(&refused).map(reason).collect();
        assert_eq!(found, wanted, "{}", recipe.display());
    }
}

/// The specs of a recipe's MergeTarget and MergeSource.
fn specs(recipe: &Path) -> [Value; 2] {
    let platform = fs::read_to_string(recipe.join("platform.yaml")).unwrap();
    let mut documents = serde_yaml::Deserializer::from_str(&platform);
    [(); 2].map(|()| Value::deserialize(documents.next().unwrap()).unwrap()["spec"].take())
}

#[test]
fn each_recipe_sets_a_quota_and_publishes_a_contract_unless_it_has_an_account() {
    for recipe in recipes() {
        let [spec, _] = specs(&recipe);
        let limits = ["maxBytes", "maxEntries", "maxFragments"].map(|limit| &spec["perNamespace"][limit]);
        assert!(limits.into_iter().chain([&spec["reservedBytes"]]).all(Value::is_u64), "{}", recipe.display());
        assert_eq!(spec["publishContract"] == true, spec["serviceAccountName"].is_null(), "{}", recipe.display());
    }
}

#[test]
fn each_recipes_example_is_merged_once_a_namespace_is_filled_in() {
    const TEAM: &str = "new-team";
    for recipe in recipes() {
        let [target, source] = specs(&recipe);
        let kind = source["source"]["kind"].as_str().unwrap_or("ConfigMap");
        let field = if kind == "Secret" { "stringData" } else { "data" };
        let key = source["source"]["data"].as_str().unwrap().replace('*', "example");
        // CoreDNS's `Corefile.check` is only there for the validator, and takes no fragment.
        for (_, settings) in target["data"].as_object().unwrap().iter().filter(|(key, _)| *key != "Corefile.check") {
            assert!(settings["fragment"]["description"].is_string(), "{}", recipe.display());
            let mut text = settings["fragment"]["example"].as_str().unwrap().replace("{namespace}", TEAM);
            // A certificate cannot have a namespace filled in, so that example tells how to make one.
            if settings["strategy"] == "Pem" {
                text.push_str(&fs::read_to_string(recipe.join("test/new-team.crt")).unwrap());
            }
            let metadata = json!({"name": TEAM, "labels": {"tenant": "true"}});
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
            let metadata = json!({"namespace": TEAM, "name": "example", "labels": source["selector"]});
            let fragment = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: {&key: text}});

            let folder = Folder::with(&[("team.yaml", &format!("{namespace}\n---\n{fragment}\n"))]);
            let mut render = folder.command("render --show-secrets -o json -f team.yaml");
            let before = Some(recipe.join("test/before.yaml")).filter(|path| path.exists());
            let rendered = render.arg(&recipe).args(before).output().unwrap();
            let is_remarked_on = String::from_utf8_lossy(&rendered.stderr).contains(TEAM);
            assert!(rendered.status.success() && !is_remarked_on, "{}", show(&rendered));
            let list: Value = serde_json::from_slice(&rendered.stdout).unwrap();
            let merged = Object::deserialize(&list["items"][0]).unwrap();
            let mark = if settings["strategy"] == "Pem" { text.lines().nth(3).unwrap() } else { TEAM };
            assert!(merged.data.values().any(|value| value.text().unwrap().contains(mark)), "{}", show(&rendered));
        }
    }
}

#[test]
fn what_is_wrong_with_a_secret_is_told_only_with_show_secrets() {
    let tells = |args| show(&run(&examples().join("alertmanager"), args)).contains("inhibit_rules");
    let commands = ["render -f . test --show-secrets", "render -f . test", "explain --local -f . test"];
    assert_eq!(commands.map(tells), [true, false, false]);
}
