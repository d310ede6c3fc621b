//! A long text that is read in cached pieces means what it means when it is read whole, on the same lines.

use std::fmt::Write as _;

use cmmc_shared::{
    api::{KeySettings, Name, Strategy},
    format::{Format, ParseCache},
};
use fastrand::Rng;
use serde_json::json;

use crate::{
    generate::{document, pick, seeds},
    world::World,
};

/// Lines that look like a seam and are none, or that reach across one.
const TRAPS: [&str; 41] = [
    "",
    " ",
    "\t",
    "# note",
    "   # note",
    "-",
    "- ",
    "- a",
    "- \"open",
    "- shut\"",
    "k: 'open",
    "l: shut'",
    "- [a,",
    "- b]",
    "k: {a: 1,",
    "l: 2}",
    "- |",
    "- |+",
    "- >-",
    "k: |",
    "k: |+",
    "k:",
    "k: &x",
    "- &x a",
    "- *x",
    "k: *x",
    "<<: {a: 1}",
    "? q",
    "!!merge \"\\x3c<\": {a: 1}",
    ": v",
    "---",
    "...",
    "!!map",
    "!tag",
    "{a: 1}",
    "word",
    "\"quoted\"",
    "no: 1",
    "false: 2",
    "k1: 1",
    "\u{1}",
];

fn indented(text: &str, by: usize) -> String {
    text.lines().fold(String::new(), |out, line| format!("{out}{:by$}{line}\n", ""))
}

/// A list or a map of some kilobytes, which may stand below a key or two.
fn long(rng: &mut Rng) -> String {
    let (is_list, mut text) = (rng.bool(), String::new());
    for index in 0..rng.usize(40..70) {
        let value = document(rng).split_off("spec:\n-".len());
        let _ = if is_list { write!(text, "-{value}") } else { write!(text, "k{index}:{value}") };
    }
    for _ in 0..rng.usize(..3) {
        let (before, after) = (pick(rng, &["", "# note\n", "a: 1\n"]), pick(rng, &["", "\n", "z: 1\n"]));
        text = format!("{before}outer:{}\n{}{after}", pick(rng, &["", " # note"]), indented(&text, rng.usize(..3)));
    }
    text
}

fn mutated(rng: &mut Rng, text: &str) -> String {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    for _ in 0..rng.usize(1..3) {
        let at = if rng.u8(..8) == 0 { rng.usize(..3) } else { rng.usize(..lines.len()) };
        let column = pick(rng, &[0, lines[at].len() - lines[at].trim_start_matches(' ').len()]);
        match rng.u8(..5) {
            0 => drop(lines.remove(at)),
            _ => lines.insert(at, format!("{:column$}{}", "", pick(rng, &TRAPS))),
        }
    }
    let newline = pick(rng, &["\n", "\n", "\n", "\r\n"]);
    lines.join(newline) + pick(rng, &[newline, ""])
}

#[test]
fn yaml_reads_alike_in_pieces_and_whole() {
    let plain = Format::of(&KeySettings { strategy: Strategy::Yaml, ..KeySettings::default() });
    let cache = ParseCache::enabled().for_target(Name::new("home", "pieces"));
    let mut cached = plain.clone();
    cached.use_cache(&cache);
    let read = |format: &Format, text: &str| format!("{:?}", format.split(&text.into()));
    let mut read_in_pieces = 0;
    for (seed, mut rng) in seeds(40) {
        let first = long(&mut rng);
        for text in [first.clone()].into_iter().chain((0..8).map(|_| mutated(&mut rng, &first))) {
            let (in_pieces, whole) = (read(&cached, &text), read(&plain, &text));
            cache.sweep();
            let difference = in_pieces.split(',').zip(whole.split(',')).find(|(one, other)| one != other);
            assert!(in_pieces == whole, "seed {seed}: {difference:?} in\n{text}");
        }
        // Two versions that are read in pieces share most of their memory.
        let cost = |texts: &[&str]| {
            for text in texts {
                read(&cached, text);
            }
            cache.sweep();
            cache.cost()
        };
        read_in_pieces += u32::from(cost(&[&first, &format!("#\n{first}")]) < cost(&[&first]) * 7 / 4);
    }
    assert!(read_in_pieces >= 15, "{read_in_pieces}");
}

/// Every reconcile of a world compares its plan from cached pieces with that from none.
fn edit_a_long_value(strategy: &str, block: impl Fn(&str, usize) -> String) {
    for (seed, mut rng) in seeds(2) {
        let mut world = World::new(&json!({"strategy": strategy}));
        let commented = |index| format!("# note {index}\n") + &block(&format!("base{index}"), 2);
        let base: String = (0..30).map(commented).collect();
        world.put("home/out", "k", &base);
        for step in 0..12 {
            for _ in 0..if step == 0 { 20 } else { 1 } {
                let team = format!("team{}", rng.usize(..20));
                world.put(
                    &team,
                    "k",
                    &(0..rng.usize(..3))
                        .fold(String::new(), |all, it| all + &block(&format!("{team}-{it}"), rng.usize(1..4))),
                );
            }
            let (plan, _) = world.reconcile("t");
            assert!(plan.problems().is_empty() && plan.keys["k"].loss.is_none(), "seed {seed}: {plan:?}");
            assert_eq!(world.value().unwrap().matches("# note").count(), 30, "seed {seed}");
        }
    }
}

#[test]
fn a_long_value_is_edited_alike_from_pieces_and_whole() {
    fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
        (0..count).map(|index| line(index) + "\n").collect()
    }
    const VALUE: &str = "QSB2YWx1ZSB0aGF0IG1ha2VzIGl0IGxvbmcu";
    edit_a_long_value("Yaml", |name, count| {
        format!("- name: {name}\n{}", lines(count, |it| format!("  k{it}: {VALUE}")))
    });
    for header in ["[[all]]\nname = '@'", "\n[[all]] # of @\nname = '@'\n[all.sub]", "[@]"] {
        edit_a_long_value("Toml", |name, count| {
            format!("{}\n{}", header.replace('@', name), lines(count, |it| format!("k{it} = '{VALUE}'")))
        });
    }
    edit_a_long_value("Ini", |name, count| format!("[{name}]\n{}", lines(count, |it| format!("k{it} = {VALUE}"))));
    edit_a_long_value("Pem", |name, count| {
        format!("-----BEGIN {name}-----\n{}-----END {name}-----\n", lines(count, |_| VALUE.into()))
    });
}
