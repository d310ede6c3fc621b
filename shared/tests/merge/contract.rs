//! What a contract says, and what it keeps to itself.

use std::sync::Arc;

use cmmc_shared::{
    api::{Action, MergeSource, MergeTarget, Name},
    contract::{Contract, Wanted, name_in},
    plan::broken_settings,
    select::{Catalog, Head},
};
use serde_json::{Value, json};

use crate::world::World;

fn merge_target(settings: &Value) -> MergeTarget {
    let spec = json!({
        "target": "out", "publishContract": true,
        "allowedSources": {"mergeSourceNamespaces": [], "namespaceSelector": {"matchLabels": {"tenant": "yes"}}},
        "perNamespace": {"maxEntries": 3, "exemptNamespaces": ["trusted"]},
        "data": {"k": settings, "hidden": {}},
    });
    MergeTarget::decode(serde_json::from_value(json!({"namespace": "p", "name": "t"})).unwrap(), &json!({"spec": spec}))
}

fn catalog(merge_target: &MergeTarget) -> Catalog {
    let mut catalog = Catalog::default();
    catalog.merge_targets.insert(merge_target.name(), Arc::new(merge_target.clone()));
    for (namespace, name, key, namespaces) in [
        ("p", "all", "k", json!({})),
        ("p", "hidden", "hidden", json!({"tier": "x"})),
        ("a", "hidden", "hidden", json!({})),
    ] {
        let spec =
            json!({"namespaceSelector": namespaces, "source": {"data": "*"}, "target": {"name": "p/t", "data": key}});
        let meta = serde_json::from_value(json!({"namespace": namespace, "name": name})).unwrap();
        catalog
            .merge_sources
            .insert(Name::new(namespace, name), MergeSource::decode(meta, &json!({"spec": spec})).into());
    }
    for (namespace, tenant) in [("a", "yes"), ("trusted", "yes"), ("outsider", "no")] {
        catalog.namespaces.insert(namespace.into(), [("tenant", tenant)].into_iter().collect());
    }
    catalog
}

fn contract(settings: &Value, namespace: &str) -> Contract {
    let merge_target = merge_target(settings);
    let Wanted::Contract(contract) = Wanted::of(&catalog(&merge_target), &merge_target, namespace) else { panic!() };
    *contract
}

#[test]
fn a_contract_has_what_applies_to_its_namespace_and_reads_back() {
    let fragment = json!({
        "maxBytes": 9, "exemptNamespaces": ["trusted"], "description": " no: \u{1b}\n\n", "example": "- {namespace}\n",
    });
    let settings = json!({"strategy": "Yaml", "init": "- hidden", "footer": "- hidden", "fragment": fragment});
    let own = contract(&settings, "a");
    let object = own.to_object(&name_in("a", &Name::new("p", "t")), None);
    assert_eq!(Contract::from_object(&object).as_ref(), Ok(&own));
    let text = json!(object).to_string();
    assert!(!text.contains("hidden") && !text.contains("trusted"), "{text}");
    assert_eq!((own.data["k"].fragment.max_bytes, &*own.data["k"].fragment.example), (Some(9), "- a\n"));
    assert_eq!(own.quota.unwrap().max_entries, Some(3));

    let exempt = contract(&settings, "trusted");
    assert_eq!((exempt.data["k"].fragment.max_bytes, exempt.quota), (None, None));
}

#[test]
fn a_contract_judges_with_the_actions_of_its_key_and_its_rules() {
    let settings = json!({"fragment": {"action": "Warn", "rules": [{"rule": "true", "action": "Evict"}]}});
    let name = Name::new("p", "t");
    let stored = contract(&settings, "a").to_object(&name_in("a", &name), None);
    let checks = &Contract::from_object(&stored).unwrap().stand_in(&name).spec.data["k"].fragment;
    assert_eq!((checks.action, checks.rules[0].action), (Action::Warn, Some(Action::Evict)));
}

#[test]
fn only_a_namespace_that_is_known_to_be_outside_has_none() {
    let merge_target = merge_target(&json!({}));
    let wanted = ["outsider", "unknown"].map(|namespace| Wanted::of(&catalog(&merge_target), &merge_target, namespace));
    assert_eq!(wanted, [Wanted::Nothing, Wanted::Unknown]);
}

#[test]
fn a_contract_is_no_source_even_where_everything_is_selected() {
    let catalog = catalog(&merge_target(&json!({})));
    let object = contract(&json!({}), "a").to_object(&Name::new("a", "c"), None);
    let source = &catalog.merge_sources[&Name::new("p", "all")];
    let selected =
        [Head::of(&object.metadata), Head::default()].map(|it| catalog.selects(source, &object.id(), &it.labels));
    assert_eq!(selected, [Some(false), Some(true)]);
}

#[test]
fn long_names_stay_valid_and_apart() {
    let [a, b] = ["a", "b"].map(|end| name_in("n", &Name::new("p", &format!("{}{end}", "x.".repeat(126)))));
    assert!(a != b && Name::parse(&a.to_string(), "").is_ok(), "{a}");
}

#[test]
fn only_a_failure_within_its_own_entries_is_a_misfit() {
    let schema = "{required: [route], properties: {l: {items: {type: integer}}}}";
    let contract = contract(&json!({"strategy": "Yaml", "jsonSchema": schema}), "a");
    let line = |text: &str| contract.misfit("k", &text.into()).map(|problem| problem.line);
    assert_eq!([line("l: [1]"), line("l:\n- 1\n- two")], [None, Some(Some(3))]);
}

#[test]
fn an_example_that_does_not_parse_is_a_broken_setting() {
    let broken = |example| {
        let merge_target = merge_target(&json!({"strategy": "Yaml", "fragment": {"example": example}}));
        broken_settings(&merge_target).first().map(|(_, problem)| problem.to_string())
    };
    assert_eq!(broken("- {namespace}-x: 1"), None);
    assert!(broken("- [x").unwrap().starts_with("fragment.example: line "));
}

#[test]
fn an_env_contract_has_the_names_of_init_and_judges_a_fragment_as_its_merge_target_does() {
    let settings = json!({"strategy": "Env", "dialect": "Dotenv", "init": "ZONE=hidden\n"});
    let own = contract(&settings, "a");
    assert_eq!(own.data["k"].init, "ZONE=\n");
    let stand_in = own.stand_in(&Name::new("p", "t"));
    for (text, problems) in [("A=a b.$ZONE", 0), ("ZONE=hidden", 0), ("A=$OTHER", 1)] {
        let mut world = World::new(&json!(stand_in.spec.data["k"]));
        world.put("a", "k", text);
        assert_eq!(world.reconcile("t").0.problems().len(), problems, "{text}");
    }
}
