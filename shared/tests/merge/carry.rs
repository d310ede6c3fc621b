//! What the webhook makes of another writer's update is what the controller would write next, and lacks no entry.

use cmmc_shared::{
    api::{Kind, Object, ObjectRef, annotation},
    plan::carried_keys,
};
use serde_json::json;

use crate::{
    formats::{Author, ENV, INI, JSON, LINES, Language, Meaning, PEM, PROPERTIES, TOML, YAML},
    generate::seeds,
    world::{World, id, texts},
};

const TEAMS: [&str; 3] = ["a", "b", "c"];
/// A team gives nothing that the chart gives too, not even an empty list or map. `cases/appliers.yaml` has those.
const OF_A_TEAM: [(&str, &str); 8] = [
    ("note", "secret"),
    ("[f.g]", "[f.own]"),
    ("l: []", "own_l: []"),
    ("m: {}", "own_m: {}"),
    ("\"l\":[]", "\"own_l\":[]"),
    ("\"m\":{}", "\"own_m\":{}"),
    ("\"l\": []", "\"own_l\": []"),
    ("\"m\": {}", "\"own_m\": {}"),
];

/// A chart is upgraded again and again, while teams edit.
struct Release {
    language: Language,
    author: Author,
    world: World,
    target: ObjectRef,
    /// The chart's text, as it is written and as it is saved.
    chart: (String, String),
    fragments: [String; 3],
    story: String,
}

impl Release {
    fn new(language: Language, seed: u64, mut author: Author) -> Self {
        let mut world = World::new(&json!({"strategy": language.strategy}));
        let kind = if author.rng.u8(..4) == 0 { Kind::Secret } else { Kind::ConfigMap };
        let target = ObjectRef { kind, ..id("home/out") };
        if kind == Kind::Secret {
            let spec = &mut world.merge_targets["t"]["spec"];
            spec["targetKind"] = json!("Secret");
            spec["serviceAccountName"] = json!("writer");
        }
        let story = format!("seed {seed}, {kind:?}");
        let mut release =
            Self { language, author, world, target, chart: <_>::default(), fragments: <_>::default(), story };
        release.change_chart();
        release.world.objects.insert(release.target.clone(), release.manifest().into());
        release.edit();
        release
    }

    fn stored(&self) -> Object {
        (*self.world.objects[&self.target]).clone()
    }

    fn manifest(&self) -> Object {
        Object { data: [("k".into(), self.chart.1.as_str().into())].into(), ..Object::new(&self.target) }
    }

    fn change_chart(&mut self) {
        let text = (self.language.write)(&mut self.author);
        self.chart = (text.clone(), self.author.save(&text));
        self.story = format!("{}\n--- the chart has\n{}", self.story, self.chart.1);
    }

    fn edit(&mut self) {
        let team = self.author.rng.usize(..TEAMS.len());
        let text = (self.language.write)(&mut self.author);
        self.fragments[team] = OF_A_TEAM.iter().fold(text, |text, (of_chart, own)| text.replace(of_chart, own));
        self.world.put(TEAMS[team], "k", &self.fragments[team]);
        let (plan, _) = self.world.reconcile("t");
        self.story = format!("{}\n--- {} gives\n{}", self.story, TEAMS[team], self.fragments[team]);
        assert!(plan.problems().is_empty(), "{:?}, {}", plan.problems(), self.story);
    }

    /// As a patch of the key, or as `kubectl replace`.
    fn update(&mut self) -> Object {
        if self.author.rng.bool() {
            return self.manifest();
        }
        let mut patched = self.stored();
        patched.data.extend(self.manifest().data);
        patched
    }

    fn apply(&mut self, is_new_chart: bool) {
        let before = self.stored();
        let update = self.update();
        let mut without_webhook = self.world.clone();
        let mut patched = self.stored();
        patched.data.extend(self.manifest().data);
        without_webhook.objects.insert(self.target.clone(), patched.into());
        without_webhook.reconcile("t");

        let warnings = self.world.update_through_webhook(update);
        let stored = self.stored();
        let value = texts(Some(&stored)).remove("k").unwrap();
        let story = format!("{}\n--- the webhook stores\n{value}", self.story);
        assert_eq!(warnings, [""; 0], "{story}");
        let read = self.language.read;
        let all: Meaning = self.fragments.iter().chain([&self.chart.0]).flat_map(|text| read(text)).collect();
        assert_eq!(read(value.trim_start_matches('\u{feff}')), all, "{story}");
        assert_eq!(value.matches("note").count(), self.chart.0.matches("note").count(), "{story}");
        if self.fragments.iter().all(|text| read(text).is_empty()) || (is_new_chart && stored.data != before.data) {
            assert_eq!(texts(Some(&stored)), texts(Some(&without_webhook.objects[&self.target])), "{story}");
        } else {
            assert_eq!(texts(Some(&stored)), texts(Some(&before)), "the same chart changes the data: {story}");
        }
        self.world.reconcile("t");
        assert_eq!(texts(Some(&self.stored())), texts(Some(&stored)), "the controller changes the data: {story}");
        assert_eq!(self.stored(), stored, "the controller changes the metadata: {story}");

        let again = self.update();
        self.world.update_through_webhook(again);
        assert_eq!(texts(Some(&self.stored())), texts(Some(&stored)), "a second apply changes the data: {story}");
        assert_eq!(self.stored(), stored, "a second apply changes the metadata: {story}");
    }
}

fn check(language: Language) {
    for (seed, rng) in seeds(25) {
        let mut release = Release::new(language, seed, Author::new(rng));
        for _ in 0..4 {
            for _ in 0..release.author.rng.usize(..3) {
                release.edit();
            }
            let is_new_chart = release.author.rng.bool();
            if is_new_chart {
                release.change_chart();
            }
            release.apply(is_new_chart);
        }
    }
}

#[test]
fn lines_are_carried_over() {
    check(LINES);
}

#[test]
fn yaml_and_json_are_carried_over() {
    check(YAML);
    check(JSON);
}

#[test]
fn toml_is_carried_over() {
    check(TOML);
}

#[test]
fn the_flat_formats_are_carried_over() {
    check(INI);
    check(PROPERTIES);
    check(ENV);
}

#[test]
fn pem_is_carried_over() {
    check(PEM);
}

fn merged(settings: &serde_json::Value) -> World {
    let mut world = World::new(settings);
    world.put("home/out", "k", "base\n");
    world.put("a", "k", "first\n");
    world.reconcile("t");
    world
}

#[test]
fn an_earlier_copy_of_the_target_brings_back_no_revoked_entry() {
    let mut world = merged(&json!({"strategy": "Lines"}));
    let backup = world.target().unwrap().clone();
    world.put("a", "k", "second\n");
    world.put("b", "k", "other\n");
    world.put("home/out", "k", "newer base\nfirst\n");
    world.reconcile("t");

    world.update_through_webhook(backup);
    assert_eq!(world.value(), Some("base\nsecond\nother\n"));
    let stored = world.target().cloned();
    world.reconcile("t");
    assert_eq!(world.target(), stored.as_ref());
}

#[test]
fn the_write_of_adopt_is_left_alone() {
    let mut world = merged(&json!({"strategy": "Lines"}));
    world.put("b", "k", "base\n");
    world.reconcile("t");
    let mut adopted = world.clone();
    adopted.adopt("t", &["b".into()]);
    assert_ne!(adopted.target(), world.target());

    world.update_through_webhook(adopted.target().unwrap().clone());
    assert_eq!(world.target(), adopted.target());
}

#[test]
fn a_target_is_left_alone_unless_its_merge_target_writes_it() {
    let changes: [fn(&mut World); 4] = [
        |world| world.merge_targets["t"]["spec"]["target"] = json!("elsewhere"),
        |world| world.merge_targets["t"]["spec"]["kubeConfig"] = json!({"secretRef": {"name": "far"}}),
        |world| world.delete_merge_target("t"),
        |world| world.lose_annotation(annotation::MANAGED_BY),
    ];
    for change in changes {
        let mut world = merged(&json!({"strategy": "Lines"}));
        change(&mut world);
        let update = Object { data: [("k".into(), "new\n".into())].into(), ..Object::new(&id("home/out")) };
        world.update_through_webhook(update.clone());
        assert_eq!(world.target(), Some(&update));
    }
}

#[test]
fn under_a_suspension_a_person_can_remove_entries_and_a_sync_removes_none() {
    let mut world = merged(&json!({"strategy": "Lines"}));
    world.put("b", "k", "bad\n");
    world.reconcile("t");
    world.merge_targets["t"]["spec"]["suspend"] = json!(true);
    let with = |world: &World, text: &str| Object {
        data: [("k".into(), text.into())].into(),
        ..world.target().unwrap().clone()
    };
    assert_eq!(world.update_as("kubectl-edit", with(&world, "more\nbase\nfirst\nbad\n")), [""; 0]);
    let warnings = world.update_as("kubectl-edit", with(&world, "base\nfirst\n"));
    assert!(warnings[0].contains("is suspended"), "{warnings:?}");
    for manager in ["helm", "kustomize-controller", "helm-controller", "argocd-controller"] {
        world.update_as(manager, with(&world, "synced\n"));
        assert_eq!(world.value(), Some("synced\nfirst\n"));
    }
}

#[test]
fn a_typo_in_the_name_of_the_target_does_not_end_the_carrying() {
    let mut world = merged(&json!({"strategy": "Lines"}));
    world.merge_targets["t"]["spec"]["target"] = json!("Bad_Name");
    world
        .update_through_webhook(Object { data: [("k".into(), "new\n".into())].into(), ..Object::new(&id("home/out")) });
    assert_eq!(world.value(), Some("new\nfirst\n"));
}

#[test]
fn a_copy_from_before_an_adoption_does_not_undo_it() {
    let mut world = merged(&json!({"strategy": "Lines"}));
    world.put("b", "k", "base\n");
    world.reconcile("t");
    let backup = world.target().unwrap().clone();
    world.adopt("t", &["b".into()]);
    world.reconcile("t");
    world.update_as("kubectl-replace", backup);
    world.put("b", "k", "");
    world.reconcile("t");
    assert_eq!(world.value(), Some("first\n"));
}

#[test]
fn a_value_that_was_read_and_written_back_leaves_the_teams_their_entries() {
    let mut world = merged(&json!({"strategy": "Lines"}));
    let edited =
        Object { data: [("k".into(), "more\nbase\nfirst\n".into())].into(), ..world.target().unwrap().clone() };
    world.update_as("kubectl-client-side-apply", edited);
    world.put("a", "k", "");
    world.reconcile("t");
    assert_eq!(world.value(), Some("more\nbase\n"));
}

#[test]
fn a_made_up_target_learns_nothing_of_init() {
    let mut world = merged(&json!({"strategy": "Lines"}));
    world.configure(&json!({"strategy": "Lines", "init": "hidden\n", "footer": "hidden too\n"}));
    let mut update = world.target().unwrap().clone();
    update.data.insert("k".into(), "new\n".into());
    world.update_through_webhook(update);
    assert_eq!(world.value(), Some("new\nfirst\n"));
}

#[test]
fn only_keys_that_keep_other_writers_entries_are_given_back() {
    let keys = |settings| carried_keys(merged(&settings).target().unwrap());
    assert_eq!(keys(json!({"strategy": "Lines"})), ["k"]);
    assert_eq!(keys(json!({"strategy": "Lines", "foreignEntries": "Overwrite"})), [""; 0]);
    assert_eq!(keys(json!({"strategy": "Concat"})), [""; 0]);
}
