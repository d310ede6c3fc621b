//! The recipes of `examples/`, applied as their README says.

use std::{collections::BTreeMap, fs, path::Path};

use cmmc_e2e::{
    Controller, Image, Kind, Kubelet, Output, Plane, eventually_eq,
    tools::{start_coredns, traefik_routers},
    workspace_root,
};
use cmmc_shared::api::{Object, SALT_KEY};
use serde_json::{Value, json};

use crate::fixture::{install_components, own_plane};

fn expected(recipe: &Path) -> BTreeMap<String, String> {
    let files = fs::read_dir(recipe.join("expected")).unwrap().map(Result::unwrap);
    files.map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())).collect()
}

/// The data of the target that the recipe's MergeTarget names.
fn live(plane: &Plane, recipe: &Path) -> Option<BTreeMap<String, String>> {
    let platform = fs::read_to_string(recipe.join("platform.yaml")).unwrap();
    let merge_target: Value = serde_yaml::from_str(platform.split("\n---\n").next().unwrap()).unwrap();
    let (home, spec) = (merge_target["metadata"]["namespace"].as_str().unwrap(), &merge_target["spec"]);
    let target = spec["target"].as_str().unwrap();
    let (namespace, name) = target.split_once('/').unwrap_or((home, target));
    let kind = if spec["targetKind"] == "Secret" { Kind::Secret } else { Kind::ConfigMap };
    let target: Object = serde_json::from_value(plane.get(kind, namespace, name)?).unwrap();
    let merged = target.data.iter().filter(|(key, _)| *key != SALT_KEY);
    Some(merged.map(|(key, value)| (key.clone(), value.text().unwrap().to_owned())).collect())
}

#[test]
fn each_recipe_merges_on_a_cluster_is_closed_to_outsiders_and_lets_node_groups_come_and_go() {
    let plane = own_plane();
    install_components(&plane, &["impersonation", "secrets", "validators"]);
    // The API server admits each recipe's Pod. `.ci/debian-checks` runs their commands.
    let _kubelet = Kubelet::start(&plane, "cmmc-validators", &[("", Image::Passes)]);
    let deployment = plane.get(Kind::Deployment, Controller::NAMESPACE, "cmmc-controller-manager").unwrap();
    let folders = fs::read_dir(workspace_root().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let recipes: Vec<_> = folders.filter(|path| path.is_dir()).collect();
    let befores = recipes.iter().map(|recipe| recipe.join("test/before.yaml")).filter(|path| path.exists());
    let mut apply = plane.kubectl();
    apply.arg("apply");
    befores.chain(recipes.iter().cloned()).for_each(|path| _ = apply.arg("-f").arg(path));
    let applied = Output::of(&mut apply);
    assert_eq!(applied.code, 0, "{applied}");

    let mut controller = Controller::builder(&plane).args(["--leader-elect=false"]);
    for variable in deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array().unwrap() {
        controller = controller.env(variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap());
    }
    let _controller = controller.start().unwrap();
    for recipe in &recipes {
        eventually_eq(&recipe.display().to_string(), || live(&plane, recipe), Some(expected(recipe)));
    }
    let check: Value = serde_json::from_str(&plane.cmmc(&["check", "-o", "json"]).stdout).unwrap();
    let access = check["items"].as_array().unwrap().iter().find(|item| item["name"] == "Access").unwrap();
    assert_eq!(access["result"], "Passed", "{access}");
    node_groups_come_and_go(&plane);
}

/// Each write is the whole list in another layout, and leaves out the teams' roles as a stale writer would.
fn node_groups_come_and_go(plane: &Plane) {
    let roles = || {
        let target = plane.get(Kind::ConfigMap, "kube-system", "aws-auth").unwrap();
        let items: Vec<Value> = serde_yaml::from_str(target["data"]["mapRoles"].as_str().unwrap()).unwrap();
        items
            .iter()
            .map(|item| item["rolearn"].as_str().unwrap().rsplit('/').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    for groups in [&["eks-nodes", "gpu-nodes"][..], &["gpu-nodes"], &[]] {
        let item =
            |name| json!({"groups": ["system:nodes"], "rolearn": format!("arn:aws:iam::111122223333:role/{name}")});
        let text = serde_yaml::to_string(&groups.iter().map(item).collect::<Vec<_>>()).unwrap();
        plane.patch(Kind::ConfigMap, "kube-system", "aws-auth", json!({"data": {"mapRoles": text}}));
        eventually_eq("the roles", roles, [groups, &["team-a_deploy", "team-b_oncall"]].concat());
    }
}

#[test]
fn coredns_starts_with_the_merged_zones_and_not_with_a_refused_one() {
    let mut zones = expected(&workspace_root().join("examples/coredns-custom"));
    zones.remove("Corefile.check").unwrap();
    start_coredns(&zones).unwrap();
    zones.values_mut().for_each(|zone| *zone = zone.replace(".53", ".353"));
    let error = start_coredns(&zones).unwrap_err().to_string();
    assert!(error.contains("not an IP address"), "{error}");
}

#[test]
fn traefik_enables_the_routers_of_the_platform_and_of_both_teams() {
    let routers = traefik_routers(&workspace_root().join("examples/traefik/expected")).unwrap();
    assert_eq!(
        json!(routers),
        json!({"home@file": "enabled", "team-a_shop@file": "enabled", "team-b_api@file": "enabled"})
    );
}
