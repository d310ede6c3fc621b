//! The base keeps its order, whatever `init`, `footer` and the fragments are. Few words make many repeats.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cmmc_shared::format::document::parse_one;
use fastrand::Rng;
use serde_json::json;

use crate::{
    generate::{pick, seeds},
    world::{World, id},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Lines,
    Items,
    ItemsWithIdentity,
}

impl Form {
    fn write(self, words: &[String]) -> String {
        match self {
            Self::Lines => words.iter().flat_map(|word| [word, "\n"]).collect(),
            _ if words.is_empty() => String::new(),
            _ => json!({"l": words.iter().map(|word| json!({"id": word})).collect::<Vec<_>>()}).to_string(),
        }
    }

    fn read(self, text: &str) -> Vec<String> {
        if self == Self::Lines {
            return text.lines().map(str::to_owned).collect();
        }
        let value = parse_one(text).unwrap().map(|node| node.to_json()).unwrap_or_default();
        value["l"].as_array().into_iter().flatten().map(|item| item["id"].as_str().unwrap().to_owned()).collect()
    }
}

fn words(rng: &mut Rng, most: usize) -> Vec<String> {
    (0..rng.usize(..=most)).map(|_| pick(rng, &["p", "q", "r", "s"]).to_owned()).collect()
}

fn has_in_order(whole: &[String], part: &[String]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|word| rest.any(|next| next == word))
}

fn history(rng: &mut Rng, log: &mut Vec<String>) {
    let form = pick(rng, &[Form::Lines, Form::Items, Form::ItemsWithIdentity]);
    let base = words(rng, 6);
    let mut world = World::new(&json!({}));
    world.put("home/out", "k", &form.write(&base));
    let foreign_entries = pick(rng, &["Keep", "Overwrite"]);
    log.push(format!("{form:?}, {foreign_entries}, on {base:?}"));
    let (mut init, mut footer) = (Vec::new(), Vec::new());
    for step in 0..5 {
        if step == 0 || rng.usize(..3) == 0 {
            (init, footer) = (words(rng, 3), words(rng, 3));
            world.configure(&json!({
                "strategy": if form == Form::Lines { "Lines" } else { pick(rng, &["Yaml", "Json"]) },
                "paths": (form == Form::ItemsWithIdentity).then(|| json!([{"path": "/l", "identity": ["id"]}])),
                "foreignEntries": foreign_entries,
                "init": form.write(&init),
                "footer": form.write(&footer),
            }));
        }
        let (source, given) = (pick(rng, &["a", "b"]), words(rng, 4));
        world.put(source, "k", &form.write(&given));
        if rng.usize(..4) == 0 {
            world.lose_status();
        }
        log.push(format!("init {init:?}, footer {footer:?}, {source} gives {given:?}"));
        assert_eq!(world.reconcile("t").0.problems(), []);

        let value = form.read(world.value().unwrap());
        log.push(format!("=> {value:?}"));
        assert!(has_in_order(&value, &base), "the base is out of order");
        assert!(init.iter().chain(&footer).chain(&given).all(|word| value.contains(word)), "an entry is missing");
        if form != Form::ItemsWithIdentity {
            assert!(value.ends_with(&footer), "the footer is not last, or not whole");
            assert!(init.is_empty() || value.windows(init.len()).any(|run| run == init), "init is not whole");
        }
    }
    world.objects.retain(|object, _| *object == id("home/out"));
    world.lose_status();
    world.delete_merge_target("t");
    world.reconcile("t");
    assert_eq!(form.read(world.value().unwrap()), base, "a release leaves another base");
}

#[test]
fn the_base_keeps_its_order_and_init_and_footer_are_whole() {
    for (seed, mut rng) in seeds(400) {
        let mut log = Vec::new();
        let failed = catch_unwind(AssertUnwindSafe(|| history(&mut rng, &mut log))).is_err();
        assert!(!failed, "seed {seed}:\n{}", log.join("\n"));
    }
}
