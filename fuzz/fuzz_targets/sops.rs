//! The input is a fragment of a MergeSource that decrypts. `fuzz/run` makes the key and the seeds.

#![no_main]

use std::{fs, sync::LazyLock};

use cmmc_fuzz::{
    seeds,
    world::{HOME, World, every_key, object},
};
use cmmc_shared::api::Kind;
use libfuzzer_sys::fuzz_target;
use serde_json::json;

static WORLD: LazyLock<World> = LazyLock::new(|| {
    let mut source = every_key();
    source["decryption"] = json!({"provider": "sops", "secretRef": {"name": "keys"}});
    let target = json!({"target": "out", "targetKind": "Secret", "data": {"k": {"strategy": "Copy"}}});
    let mut world = World::new(&target, &source);
    let key = fs::read_to_string(seeds::home().join("corpus/throwaway.agekey")).unwrap();
    world.put(object(Kind::Secret, HOME, "keys", &[("one.agekey", &key)]));
    world
});

/// Whether the fragment reaches the target.
fn decrypts(text: &str) -> bool {
    let mut world = WORLD.clone();
    world.put(object(Kind::ConfigMap, "a", "part", &[("k", text)]));
    let plan = cmmc_shared::plan::plan(&world.snapshot());
    matches!(plan.verdicts.as_slice(), [verdict] if verdict.problem.is_none())
}

/// With a wrong key, no input would get past the first check.
fn check_the_key() {
    let seed = fs::read_to_string(seeds::home().join("corpus/sops/seed-yaml")).unwrap();
    assert!(decrypts(&seed), "the seeds do not decrypt; remove fuzz/corpus");
}

fuzz_target!(init: check_the_key(), |bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        decrypts(text);
    }
});
