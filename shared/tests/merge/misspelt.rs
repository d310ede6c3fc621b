//! A setting with one slip of the hand in it gets a warning or a problem. Spelt right, it gets neither.

use fastrand::Rng;
use serde_json::json;

use crate::{
    generate::{pick, seeds},
    world::World,
};

const NAMES: [&str; 8] = ["id", "job", "name", "route", "mapRoles", "receivers", "scrape_configs", "policy.csv"];

/// The places where a name is written: the first five are settings, and the last is the team's own key.
#[derive(Clone, Copy, Debug, PartialEq)]
enum NoteItem {
    Path,
    Identity,
    Each,
    TargetKey,
    SourceKey,
    ObjectKey,
}

fn slip(rng: &mut Rng, name: &str) -> String {
    let mut letters: Vec<_> = name.chars().collect();
    let at = rng.usize(..letters.len());
    match rng.usize(..5) {
        0 => drop(letters.remove(at)),
        1 => letters.insert(at, rng.lowercase()),
        2 => letters[at] = rng.lowercase(),
        3 => letters.swap(at, at.saturating_sub(1)),
        _ => letters[at].make_ascii_uppercase(),
    }
    let typed: String = letters.into_iter().collect();
    if typed == name { slip(rng, name) } else { typed }
}

/// Whether anything is told about a merge in which the name at `wrong` has a slip.
fn is_told(mut rng: Rng, wrong: Option<NoteItem>) -> bool {
    let [outer, list, field, key] = [(); 4].map(|()| pick(&mut rng, &NAMES));
    let middle = pick(&mut rng, &["*", "m"]);
    let mut at = |place, name: &str| if wrong == Some(place) { slip(&mut rng, name) } else { name.to_owned() };
    let mut pointer = |place| match outer.len() % 2 {
        0 => format!("/{}/{middle}/{list}", at(place, outer)),
        _ => format!("/{outer}/{middle}/{}", at(place, list)),
    };
    let (path, each) = (pointer(NoteItem::Path), pointer(NoteItem::Each));
    let settings = json!({
        "strategy": "Yaml",
        "paths": [{"path": path, "identity": [at(NoteItem::Identity, field)]}],
        "fragment": {"rules": [{"each": each, "rule": "size(self) == 1"}]},
    });
    let mut world = World::new(&json!({}));
    let target_key = at(NoteItem::TargetKey, key);
    world.merge_targets["t"]["spec"]["data"] = json!({&target_key: settings});
    world.merge_sources["s"]["spec"]["target"]["data"] = target_key.into();
    world.merge_sources["s"]["spec"]["source"]["data"] = at(NoteItem::SourceKey, key).into();
    world.put("home/out", key, "");
    world.put("a", &at(NoteItem::ObjectKey, key), &json!({outer: {"m": {list: [{field: 1}]}}}).to_string());
    let (_, status) = world.reconcile("t");
    !(status.warnings.is_empty() && status.problems.is_empty())
}

#[test]
fn a_misspelt_setting_is_never_without_effect_in_silence() {
    for (seed, rng) in seeds(60) {
        assert!(!is_told(rng.clone(), None), "seed {seed}: nothing is misspelt");
        for place in [
            NoteItem::Path,
            NoteItem::Identity,
            NoteItem::Each,
            NoteItem::TargetKey,
            NoteItem::SourceKey,
            NoteItem::ObjectKey,
        ] {
            assert!(is_told(rng.clone(), Some(place)), "seed {seed}: {place:?}");
        }
    }
}
