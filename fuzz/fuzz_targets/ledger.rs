//! The input is the ledger of a target with data under every strategy: as it is if it is text, and in base64 as each format.

#![no_main]

use std::sync::LazyLock;

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
use cmmc_fuzz::{
    seeds,
    world::{HOME, World, every_key, object},
};
use cmmc_shared::api::{Kind, annotation};
use libfuzzer_sys::fuzz_target;
use serde_json::json;

const FRAGMENTS: [(&str, &str); 5] = [
    ("concat", "pé"),
    ("copy", "p"),
    ("json", "p: 1"),
    ("lines", "p\nq"),
    ("yaml", "l: [{id: P}]\na: {p: {q: 1}}\nv: [off, ~]"),
];

/// The target is merged. Then another source came, so that there is something to write.
static WORLD: LazyLock<World> = LazyLock::new(|| {
    let mut world = merged(&FRAGMENTS);
    world.put(object(Kind::ConfigMap, "b", "part", &[("concat", "r"), ("lines", "q\nr"), ("yaml", "l: [{id: r}]")]));
    world
});

fn merged(fragments: &[(&str, &str)]) -> World {
    let paths = json!([{"path": "/l", "identity": ["id"], "ignoreCase": true}, {"path": "/a/*", "atomic": true}]);
    let data = json!({
        "concat": {"separator": ";"},
        "copy": {"strategy": "Copy"},
        "json": {"strategy": "Json"},
        "lines": {"strategy": "Lines", "init": "first", "footer": "last"},
        "yaml": {"strategy": "Yaml", "paths": paths},
    });
    let metadata = json!({"labels": {"l": "1"}, "annotations": {"n": "1"}});
    let mut world = World::new(&json!({"target": "out", "targetMetadata": metadata, "data": data}), &every_key());
    world.put(object(Kind::ConfigMap, HOME, "out", &[("concat", "bäse"), ("lines", "base\n"), ("yaml", "v: [1]\n")]));
    world.put(object(Kind::ConfigMap, "a", "part", fragments));
    world.reconcile();
    world
}

/// The ledgers that more and more of the fragments give, in both forms.
fn plant() {
    let forms = |count| {
        let snapshot = merged(&FRAGMENTS[..count]).snapshot();
        let text = snapshot.live.object().unwrap().annotation(annotation::LEDGER).unwrap();
        [BASE64_STANDARD_NO_PAD.decode(text.split_once(':').unwrap().1).unwrap(), text.into()]
    };
    seeds::plant("ledger", (0..=FRAGMENTS.len()).flat_map(forms));
}

fuzz_target!(init: plant(), |bytes: &[u8]| {
    let encoded = [1, 2, 3].map(|format| format!("{format}:{}", BASE64_STANDARD_NO_PAD.encode(bytes)));
    for text in str::from_utf8(bytes).into_iter().chain(encoded.iter().map(String::as_str)) {
        let mut world = WORLD.clone();
        world.set_ledger(text);
        let mut deleted = world.clone();
        if world.reconcile().block.is_none() {
            assert_eq!(world.reconcile().block, None, "the ledger that was written holds the target");
            deleted.delete_merge_target();
            deleted.reconcile();
        }
    }
});
