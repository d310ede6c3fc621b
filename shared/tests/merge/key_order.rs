//! Where keys are lines, each fragment's stay in its own order through any edits.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{generate::seeds, world::World};

/// Each team, with the name of `init` that it may override.
const TEAMS: [(&str, &str); 3] = [("a", "I1"), ("b", "I3"), ("c", "I2")];

/// Some of the names in any order. Under `Env`, a value may read a name above it.
fn lines(rng: &mut Rng, mut names: Vec<String>, may_read: bool) -> Vec<String> {
    rng.shuffle(&mut names);
    names.truncate(rng.usize(..=names.len()));
    let line = |(index, name): (usize, &String)| match rng.u8(..3) {
        0 if may_read && index > 0 => format!("{name}=${}", names[rng.usize(..index)]),
        value => format!("{name}={}", 5 + value),
    };
    names.iter().enumerate().map(line).collect()
}

fn world_with(settings: &Value, header: &str, base: &str, given: &BTreeMap<&str, Vec<String>>) -> World {
    let mut world = World::new(settings);
    world.put("home/out", "k", base);
    for (team, lines) in given {
        world.put(team, "k", &format!("{header}{}", lines.join("\n")));
    }
    world
}

fn check(strategy: &str, header: &str) {
    for (seed, mut rng) in seeds(60) {
        let overrides = rng.bool();
        let mut settings = json!({"strategy": strategy, "init": format!("{header}I1=1\nI2=$I1\nI3=3\n")});
        if overrides {
            settings["paths"] = json!([{"path": "", "override": true}]);
        }
        let base = if rng.bool() { format!("# note\n{header}F=1\n") } else { String::new() };
        let mut given = BTreeMap::new();
        let (mut world, mut story) = (world_with(&settings, header, &base, &given), format!("seed {seed}"));
        for _ in 0..6 {
            let (team, of_init) = TEAMS[rng.usize(..TEAMS.len())];
            let names = (0..4).map(|index| format!("{team}{index}")).chain(overrides.then(|| of_init.into()));
            let own = lines(&mut rng, names.collect(), strategy == "Env");
            world.put(team, "k", &format!("{header}{}", own.join("\n")));
            assert_eq!(world.reconcile("t").0.problems(), [], "{story}");
            let value = world.value().unwrap();
            story = format!("{story}\n{team} gives {own:?}: {value:?}");
            given.insert(team, own);

            for own in given.values() {
                assert!(value.lines().filter(|line| own.iter().any(|it| it == line)).eq(own), "{story}");
            }
            // An override that has moved a line of `init` leaves it there.
            if !overrides {
                let mut cold = world_with(&settings, header, &base, &given);
                cold.reconcile("t");
                assert_eq!(cold.value(), Some(value), "{story}");
            }
        }
    }
}

#[test]
fn env_lines_keep_their_fragments_order() {
    check("Env", "");
}

#[test]
fn ini_keys_keep_their_fragments_order() {
    check("Ini", "[s]\n");
}

#[test]
fn properties_keep_their_fragments_order() {
    check("Properties", "");
}
