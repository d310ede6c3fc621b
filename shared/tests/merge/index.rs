//! What makes a change cheap changes no result: the catalog's index, the selectors that cover others, and kept readings.

use std::sync::Arc;

use cmmc_shared::{
    api::{LabelSet, MergeSource, MergeTarget, Name, Selector},
    format::ParseCache,
    plan::plan,
    select::{Catalog, Feed, Head},
};
use fastrand::Rng;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use crate::world::{World, id};

fn word(rng: &mut Rng, stem: &str, count: u8) -> String {
    format!("{stem}{}", rng.u8(..count))
}

fn labels(rng: &mut Rng) -> Value {
    (0..rng.u8(..3)).map(|_| (word(rng, "l", 6), word(rng, "v", 3))).collect()
}

fn meta(name: &str, labels: &Value) -> ObjectMeta {
    serde_json::from_value(json!({"namespace": "home", "name": name, "labels": labels})).unwrap()
}

fn merge_source(rng: &mut Rng, name: &str) -> MergeSource {
    let operator = ["In", "NotIn", "Exists", "DoesNotExist"][rng.usize(..4)];
    let test =
        json!({"key": word(rng, "l", 6), "operator": operator, "values": [word(rng, "v", 3), word(rng, "v", 3)]});
    let tests = Vec::from_iter(rng.bool().then_some(test));
    let mut spec =
        json!({"selector": labels(rng), "selectorExpressions": tests, "target": {"name": word(rng, "t", 3)}});
    if rng.bool() {
        spec["namespaceSelector"] = json!({"zone": word(rng, "v", 2)});
    }
    MergeSource::decode(meta(name, &json!({})), &json!({"spec": spec}))
}

/// All that can be asked of it.
fn answers(catalog: &Catalog) -> Vec<String> {
    let names =
        |sources: Vec<&Arc<MergeSource>>| format!("{:?}", sources.iter().map(|it| it.name()).collect::<Vec<_>>());
    let feed =
        |it: Feed| format!("{:?} {:?}", it.sources.iter().map(|it| &it.id).collect::<Vec<_>>(), it.unknown_namespaces);
    let members = catalog.merge_sources.values().map(|it| feed(catalog.feed(it)));
    let selecting = catalog.objects.iter().map(|(id, head)| names(catalog.sources_selecting(id.kind, &head.labels)));
    let feeding = catalog.merge_targets.keys().map(|name| names(catalog.sources_of(name)));
    let claimants = catalog.objects.keys().flat_map(|id| catalog.claimants(id)).map(|it| it.name().to_string());
    members.chain(selecting).chain(feeding).chain(claimants).collect()
}

#[test]
fn a_catalog_answers_alike_with_an_index_and_without() {
    for seed in 0..20 {
        let (rng, mut catalogs) = (&mut Rng::with_seed(seed), [Catalog::default(), Catalog::default()]);
        for (catalog, (name, zone)) in [0, 1].into_iter().flat_map(|it| [(it, ("home", "v0")), (it, ("east", "v1"))]) {
            catalogs[catalog].namespaces.insert(name.into(), [("zone", zone)].into_iter().collect());
        }
        catalogs[1].reindex();
        for step in 0..300 {
            let (exists, name) = (rng.u8(..5) > 0, Name::new("home", &word(rng, "t", 6)));
            let head = Head::of(&meta("any", &labels(rng)));
            let object = id(&format!("{}/{}", ["home", "east", "unknown"][rng.usize(..3)], word(rng, "o", 30)));
            let source = Arc::new(merge_source(rng, &name.name));
            let stored =
                json!({"spec": {"target": word(rng, "o", 3)}, "status": {"target": word(rng, "ConfigMap/home/o", 3)}});
            let target = Arc::new(MergeTarget::decode(meta(&name.name, &json!({})), &stored));
            let choice = rng.u8(..8);
            for catalog in &mut catalogs {
                match choice {
                    0 => drop(catalog.set_merge_target(&name, exists.then(|| target.clone()))),
                    1 => drop(catalog.set_merge_source(&name, exists.then(|| source.clone()))),
                    _ => drop(catalog.set_object(&object, exists.then(|| head.clone()))),
                }
            }
            if step % 10 == 0 {
                assert_eq!(answers(&catalogs[0]), answers(&catalogs[1]), "seed {seed}, step {step}");
            }
        }
    }
}

#[test]
fn a_few_selectors_match_whatever_many_match() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let selectors: Vec<_> = (0..rng.usize(..9)).map(|_| merge_source(rng, "s").selector()).collect();
        let cover = Selector::cover(selectors.clone());
        assert!(cover.len() <= 4);
        for _ in 0..20 {
            let labels: LabelSet = Head::of(&meta("any", &labels(rng))).labels;
            let matches = |all: &[Selector]| all.iter().any(|it| it.matches(&labels));
            assert!(!matches(&selectors) || matches(&cover), "seed {seed}: {labels:?}");
        }
    }
    let own = |index: usize| {
        MergeSource::decode(ObjectMeta::default(), &json!({"spec": {"selector": {"into": index.to_string()}}}))
    };
    let cover = |count| Selector::cover((0..count).map(|it| own(it).selector()).collect())[0].to_string();
    assert_eq!([cover(5), cover(2000)], ["into in (0,1,2,3,4)", "into"]);
}

#[test]
fn the_selector_of_an_object_is_short_however_many_labels_that_has() {
    let labels: LabelSet = (0..600).map(|index| (format!("{index:063}"), "v".repeat(63))).collect();
    let selector = Selector::of(&labels);
    assert!(selector.matches(&labels) && !selector.is_empty() && selector.to_string().len() < 1000);
}

#[test]
fn a_plan_that_is_blocked_keeps_no_earlier_text_in_the_cache() {
    let mut world = World::new(&json!({"strategy": "Yaml"}));
    world.forbidden.insert(crate::world::id("home/out"));
    let cache = ParseCache::enabled().for_target(Name::new("home", "t"));
    let costs = ["a", "b", "c"].map(|word| {
        world.put("a", "k", &format!("- {}\n", word.repeat(100_000)));
        let mut snapshot = world.snapshot("t");
        snapshot.parse_cache = cache.clone();
        assert!(!plan(&snapshot).is_planned());
        cache.cost()
    });
    assert!(costs[0] > 100_000 && costs == [costs[0]; 3], "{costs:?}");
    cache.clear();
    assert_eq!(cache.cost(), 0);
}

#[test]
fn an_entry_may_be_moving_to_a_watched_namespace_that_has_no_source_yet() {
    let mut world = World::new(&json!({"strategy": "Lines"}));
    world.put("a", "k", "stays\nmoves\n");
    world.reconcile("t");
    world.put("a", "k", "stays\n");
    let mut snapshot = world.snapshot("t");
    assert!(plan(&snapshot).leaving_entries.is_empty());
    snapshot.policy.namespaces = Some(["home", "a", "b"].map(str::to_owned).into());
    assert_eq!(plan(&snapshot).leaving_entries.len(), 1);
}

#[test]
fn the_parse_cache_follows_the_last_plan_and_stays_within_its_bound() {
    let mut world = World::new(&json!({"strategy": "Yaml"}));
    let cache = ParseCache::enabled();
    let mut cost_after = |name: &str, text: &str| {
        world.put("a", "k", text);
        let mut snapshot = world.snapshot("t");
        snapshot.parse_cache = cache.for_target(Name::new("home", name));
        plan(&snapshot);
        cache.cost()
    };
    let large = |word: &str| format!("- {}\n", word.repeat(200_000));
    // The first plan of a process also compiles the checks.
    cost_after("t", "- c");
    let first = cost_after("t", &large("a"));
    let (second, small) = (cost_after("t", &large("b")), cost_after("t", "- c"));
    assert!(first > 200_000 && second == first && small < 2000, "{first} {second} {small}");
    let most = (0..20).map(|index| cost_after(&index.to_string(), &large("d"))).max().unwrap();
    assert!((12 << 20..=16 << 20).contains(&most), "{most}");
}
