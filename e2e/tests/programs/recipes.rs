//! The recipes' validators, with their own commands and Debian's builds of the programs.

use std::{collections::BTreeSet, fs, process::Command};

use cmmc_e2e::{Binaries, Output, workspace_root};
use serde::Deserialize as _;
use serde_json::Value;

/// Each recipe, and Debian's name for the program of its image.
const RECIPES: [(&str, &str); 3] =
    [("prometheus", "promtool"), ("alertmanager", "amtool"), ("blackbox-exporter", "prometheus-blackbox-exporter")];

fn documents(text: &str) -> impl Iterator<Item = Value> {
    serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap())
}

#[test]
fn each_checker_passes_its_recipe_and_refuses_only_the_fragments_that_no_rule_does() {
    for (recipe, program) in RECIPES {
        let folder = workspace_root().join("examples").join(recipe);
        let merge_target = documents(&fs::read_to_string(folder.join("platform.yaml")).unwrap()).next().unwrap();
        let arguments = merge_target["spec"]["validator"]["command"].as_array().unwrap()[1..].iter();
        let words: Vec<_> = [program].into_iter().chain(arguments.map(|word| word.as_str().unwrap())).collect();

        let mut plugin = Command::new(&Binaries::build().unwrap().plugin);
        plugin.current_dir(&folder).args(["explain", "--local", "-o", "json", "-f", ".", "-f", "test/validator"]);
        let output = Output::of(plugin.args(["--validate", &words.join(" ")]));
        let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
        let items = report["items"].as_array().unwrap().iter().filter(|item| item["verdict"] != "Accepted");
        let found: BTreeSet<_> =
            items.map(|item| format!("{} {}", item["name"], item["problems"][0]["reason"])).collect();

        let refused = fs::read_to_string(folder.join("test/validator/refused.yaml")).unwrap();
        let wanted = documents(&refused).map(|object| format!("{} \"Validator\"", object["metadata"]["name"]));
        assert_eq!(found, wanted.collect(), "{output}");
    }
}
