//! The input is a text in each of the formats that are not YAML: as a fragment, and as a live value.

#![no_main]

use cmmc_fuzz::{
    seeds,
    world::{HOME, World, every_key, object},
};
use cmmc_shared::name::Kind;
use libfuzzer_sys::fuzz_target;
use serde_json::json;

/// Each with another team's fragment.
const FORMATS: [(&str, &str); 5] = [
    ("Toml", "top = 1\nl = [9]\n[a]\nother = 1\n[[t]]\nid = 9\n"),
    ("Ini", "top = 1\n[a]\nother = 1\n"),
    ("Properties", "other = 1\n"),
    ("Env", "OTHER=1\n"),
    ("Pem", "-----BEGIN X-----\nQUFB\n-----END X-----\n"),
];

fuzz_target!(init: seeds::plant("formats", seeds::texts()), |bytes: &[u8]| {
    let Ok(text) = str::from_utf8(bytes) else { return };
    FORMATS.into_iter().for_each(|(strategy, other)| merge(strategy, text, other));
});

fn merge(strategy: &str, text: &str, other: &str) {
    let empty = World::new(&json!({"target": "out", "data": {"k": {"strategy": strategy}}}), &every_key());
    for (live, fragment) in [("", text), (text, "")] {
        let mut world = empty.clone();
        world.put(object(Kind::ConfigMap, HOME, "out", &[("k", live)]));
        world.put(object(Kind::ConfigMap, "a", "part", &[("k", fragment)]));
        world.put(object(Kind::ConfigMap, "b", "part", &[("k", other)]));
        let first = world.reconcile();
        // Only a live value that does not parse may hold the key.
        let is_ours = |detail: &str| !detail.starts_with("in the target's own value");
        assert!(!first.faults.iter().any(|(_, it)| is_ours(&it.detail)), "{strategy}: {:?}", first.faults);
        let data = [first, world.reconcile()].map(|plan| plan.next.map(|next| next.data));
        assert_eq!(data[0], data[1], "{strategy}: a second plan changes the data");
    }
}
