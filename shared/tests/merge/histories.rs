//! Random histories of one key, checked against a model that knows only who wrote what.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
};

use cmmc_shared::{
    api::{KeyState, annotation},
    format::document::parse_one,
    plan::Plan,
};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::{
    generate::{pick, seeds},
    world::{World, id},
};

const SOURCES: [&str; 4] = ["a", "b", "c", "d"];
const IDS: u8 = 10;
/// The value that the key's schema refuses.
const INVALID: u8 = 9;

/// An identity and a value.
type Entry = (u8, u8);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// A list with one number a line, which `Concat`, `Lines` and `Yaml` can all merge.
    Numbers,
    /// A list of maps with an identity.
    Items,
    /// A map of maps.
    Values,
}

impl Form {
    fn settings(self, rng: &mut Rng) -> Json {
        let (strategy, schema) = match self {
            Self::Numbers => (pick(rng, &["Concat", "Lines", "Yaml"]), "items: {type: integer, maximum: 899}"),
            Self::Items => (pick(rng, &["Yaml", "Json"]), "items: {properties: {v: {maximum: 8}}}"),
            Self::Values => {
                (pick(rng, &["Yaml", "Json"]), "additionalProperties: {additionalProperties: {maximum: 8}}")
            }
        };
        json!({
            "strategy": strategy,
            "jsonSchema": schema,
            "paths": (self == Self::Items).then(|| json!([{"path": "", "identity": ["id"]}])),
            "onInvalid": pick(rng, &["KeepLast", "KeepLast", "Drop", "Hold"]),
            "foreignEntries": if strategy == "Concat" || rng.usize(..4) == 0 { "Overwrite" } else { "Keep" },
        })
    }

    fn write(self, entries: &[Entry], rng: &mut Rng) -> String {
        let mut document = json!([]);
        match self {
            Self::Numbers => {
                return entries.iter().flat_map(|(id, v)| ["- ".into(), format!("{v}{id:02}\n")]).collect();
            }
            Self::Items => document = entries.iter().map(|(id, v)| json!({"id": id, "v": v})).collect(),
            Self::Values => {
                document.take();
                entries.iter().for_each(|(id, v)| document[format!("g{}", id % 3)][format!("k{id}")] = json!(v));
            }
        }
        if rng.bool() { document.to_string() } else { format!("# note\n{}", serde_yaml::to_string(&document).unwrap()) }
    }

    fn read(self, text: &str) -> Vec<Entry> {
        let Some(document) = parse_one(text).unwrap().map(|node| node.to_json()) else { return Vec::new() };
        let number = |value: &Json| value.as_u64().unwrap();
        let items = document.as_array().into_iter().flatten();
        let values = document.as_object().into_iter().flatten().flat_map(|(_, group)| group.as_object().unwrap());
        let entries: Vec<_> = match self {
            Self::Numbers => items.map(|item| (number(item) % 100, number(item) / 100)).collect(),
            Self::Items => items.map(|item| (number(&item["id"]), number(&item["v"]))).collect(),
            Self::Values => values.map(|(key, v)| (key[1..].parse().unwrap(), number(v))).collect(),
        };
        entries.into_iter().map(|(id, v)| (id.try_into().unwrap(), v.try_into().unwrap())).collect()
    }
}

struct History {
    rng: Rng,
    form: Form,
    world: World,
    settings: Json,
    /// What each source gives. None if it does not parse.
    given: BTreeMap<&'static str, Option<Vec<Entry>>>,
    /// What each source may have in the value while it is rejected.
    kept: BTreeMap<&'static str, Vec<Entry>>,
    foreign: Vec<Entry>,
    /// Whether the last plan was written with no source rejected.
    is_clean: bool,
    is_held: bool,
    log: Vec<String>,
}

/// `from` less one copy of each of `taken`, which must all be there.
fn without(mut from: Vec<Entry>, taken: &[Entry]) -> Vec<Entry> {
    for entry in taken {
        from.remove(from.iter().position(|each| each == entry).unwrap_or_else(|| panic!("{entry:?} is lost")));
    }
    from
}

impl History {
    fn new(mut rng: Rng, form: Form) -> Self {
        let settings = form.settings(&mut rng);
        let mut world = World::new(&settings);
        let foreign: Vec<_> = (0..rng.u8(..3)).map(|id| (id, 1)).collect();
        if !foreign.is_empty() {
            world.put("home/out", "k", &form.write(&foreign, &mut rng));
        }
        let (given, kept, log) = (BTreeMap::new(), BTreeMap::new(), vec![format!("{settings} on {foreign:?}")]);
        Self { rng, form, world, settings, given, kept, foreign, is_clean: false, is_held: false, log }
    }

    fn live(&self) -> Vec<Entry> {
        self.form.read(self.world.value().unwrap_or_default())
    }

    fn keeps_foreign(&self) -> bool {
        self.settings["foreignEntries"] == "Keep"
    }

    fn run(&mut self) {
        self.reconcile();
        for _ in 0..20 {
            match self.rng.usize(..10) {
                0 if !self.is_held => {
                    self.settings = self.form.settings(&mut self.rng);
                    self.world.configure(&self.settings);
                    self.log.push(self.settings.to_string());
                }
                1 if self.is_clean => {
                    self.world.lose_annotation(annotation::LEDGER);
                    self.log.push("ledger lost".into());
                    self.reconcile();
                }
                2 if !self.is_held || self.keeps_foreign() => {
                    self.world.lose_status();
                    self.log.push("status lost".into());
                }
                3..6 if !self.is_held => self.write_as_another(),
                _ => {}
            }
            for _ in 0..self.rng.usize(..3) {
                self.edit_source();
            }
            self.world.crashes = self.rng.usize(..4) == 0;
            self.reconcile();
        }
        self.world.delete_merge_target("t");
        self.world.reconcile("t");
        assert_eq!(without(self.live(), &self.foreign), [], "a release left more than the base");
    }

    fn edit_source(&mut self) {
        let rng = &mut self.rng;
        let source = pick(rng, &SOURCES);
        let mut ids: Vec<_> = (0..IDS).collect();
        rng.shuffle(&mut ids);
        let count = rng.usize(..4);
        let entries: Vec<_> =
            ids[..count].iter().map(|id| (*id, pick(rng, &[1, 1, 1, 1, 1, 1, 1, 2, 2, INVALID]))).collect();
        match rng.usize(..10) {
            0 | 1 => {
                self.world.objects.remove(&id(source));
                self.given.remove(source);
            }
            2 => {
                self.world.put(source, "k", "- [\n");
                self.given.insert(source, None);
            }
            _ => {
                self.world.put(source, "k", &self.form.write(&entries, rng));
                self.given.insert(source, Some(entries));
            }
        }
        self.log.push(format!("{source} gives {:?}", self.given.get(source)));
    }

    /// Adds, removes or alters an entry, and writes the value in its own style.
    fn write_as_another(&mut self) {
        let mut live = self.live();
        let at = self.rng.usize(..=live.len());
        let is_free = |id: &u8| live.iter().chain(self.kept.values().flatten()).all(|entry| entry.0 != *id);
        let free = (0..IDS + 3).cycle().skip(self.rng.usize(..16)).take(16).find(is_free);
        let mut foreign = self.foreign.clone();
        match (self.rng.usize(..5), live.get(at).copied(), free) {
            (0, _, Some(id)) => {
                live.insert(at, (id, 1));
                foreign.push((id, 1));
            }
            (1, Some(entry), _) => {
                live.remove(at);
                foreign.iter().position(|each| *each == entry).map(|at| foreign.remove(at));
            }
            (2, Some(entry), _) if self.form != Form::Numbers && foreign.iter().all(|each| each.0 != entry.0) => {
                live[at].1 = 5;
                self.kept.values_mut().filter(|kept| kept.contains(&entry)).for_each(|kept| kept.push(live[at]));
            }
            (3, Some(entry), _) if self.form != Form::Values && foreign.contains(&entry) => {
                live.push(entry);
                foreign.push(entry);
            }
            _ => self.rng.shuffle(&mut live),
        }
        if self.keeps_foreign() {
            self.foreign = foreign;
        }
        self.world.put("home/out", "k", &self.form.write(&live, &mut self.rng));
        self.log.push(format!("another writes {live:?}"));
    }

    fn reconcile(&mut self) {
        let before = self.world.value().map(str::to_owned);
        let (plan, status) = self.world.reconcile("t");
        self.log.push(format!("=> {:?} {:?}", self.world.value(), status.problems));
        self.is_held = status.data["k"].state == Some(KeyState::Held);
        self.is_clean = status.problems.is_empty();
        assert!(self.is_clean || !self.is_valid(), "a valid set is not accepted");
        if self.is_held {
            assert_eq!(self.world.value(), before.as_deref(), "a held key changed");
            assert!(self.settings["onInvalid"] == "Hold", "a bad fragment hurts more than itself");
        } else {
            self.check_entries(&plan);
        }
    }

    fn is_valid(&self) -> bool {
        let all: BTreeSet<_> = self.given.values().flatten().flatten().chain(&self.foreign).collect();
        let ids: BTreeSet<_> = all.iter().map(|entry| entry.0).collect();
        self.given.values().all(Option::is_some)
            && all.iter().all(|entry| entry.1 != INVALID)
            && (self.form == Form::Numbers || ids.len() == all.len())
    }

    fn check_entries(&mut self, plan: &Plan) {
        let live = self.live();
        let keeps = self.settings["onInvalid"] == "KeepLast";
        self.kept.retain(|source, _| keeps && self.given.contains_key(source));
        for (source, given) in &self.given {
            if plan.verdicts.iter().any(|verdict| verdict.object == id(source) && verdict.problem.is_none()) {
                let given = given.clone().expect("a fragment that does not parse is accepted");
                assert!(given.iter().all(|entry| live.contains(entry)), "{source} is accepted, and not all there");
                self.kept.insert(source, given);
            }
        }
        assert!(live.iter().all(|entry| entry.1 != INVALID), "an invalid value is written");

        let ours = without(live, &self.foreign);
        let mut allowed: Vec<_> = self.kept.values().flatten().copied().collect();
        if self.settings["strategy"] != "Concat" {
            allowed = allowed.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
        }
        for entry in ours {
            let at = allowed.iter().position(|each| *each == entry);
            allowed.remove(at.unwrap_or_else(|| panic!("{entry:?} is doubled, or has outlived its source")));
        }
    }
}

fn check(form: Form) {
    for (seed, rng) in seeds(60) {
        let mut history = History::new(rng, form);
        let failed = catch_unwind(AssertUnwindSafe(|| history.run())).is_err();
        assert!(!failed, "seed {seed}:\n{}", history.log.join("\n"));
    }
}

#[test]
fn lines_keep_their_owners_through_any_history() {
    check(Form::Numbers);
}

#[test]
fn items_keep_their_owners_through_any_history() {
    check(Form::Items);
}

#[test]
fn map_values_keep_their_owners_through_any_history() {
    check(Form::Values);
}
