//! The input is a document. It must read back as it was written, and is then a fragment and a live value.

#![no_main]

use cmmc_fuzz::{
    seeds,
    world::{HOME, World, every_key, object},
};
use cmmc_shared::{
    api::Kind,
    format::document::{parse_saved, to_yaml_text},
};
use libfuzzer_sys::fuzz_target;
use serde_json::json;

fuzz_target!(init: seeds::plant("yaml", seeds::texts()), |bytes: &[u8]| {
    let Ok(text) = str::from_utf8(bytes) else { return };
    read_back(text);
    merge(text);
});

fn read_back(text: &str) {
    for node in parse_saved(text).unwrap_or_default() {
        let written = to_yaml_text(&node);
        let back = parse_saved(&written).unwrap_or_else(|problem| panic!("{written:?} is refused: {problem}"));
        match back.as_slice() {
            [] => assert!(node.is_null(), "{written:?} reads as nothing"),
            [back] => {
                assert_eq!(back.to_json(), node.to_json(), "{written:?} means something else");
                assert_eq!(to_yaml_text(back), written);
            }
            _ => panic!("{written:?} reads as several documents"),
        }
    }
}

fn merge(text: &str) {
    let paths = json!([{"path": "/l", "identity": ["id"]}, {"path": "/a/*", "atomic": true}]);
    let data = json!({"json": {"strategy": "Json"}, "yaml": {"strategy": "Yaml", "paths": paths}});
    let empty = World::new(&json!({"target": "out", "data": data}), &every_key());
    let other = "l: [{id: p}]\na: {p: {q: 1}}";
    for (live, fragment) in [("", text), (text, other)] {
        let mut world = empty.clone();
        world.put(object(Kind::ConfigMap, HOME, "out", &[("json", live), ("yaml", live)]));
        world.put(object(Kind::ConfigMap, "a", "part", &[("json", fragment), ("yaml", fragment)]));
        let data = |world: &mut World| world.reconcile().next.map(|next| next.data);
        assert_eq!(data(&mut world), data(&mut world), "a second plan changes the data");
    }
}
