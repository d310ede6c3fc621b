//! The estimates of memory, against an allocator that counts.

use cmmc_shared::api::Reason;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::meter::{MIB, Meter};

/// What plans may allocate for one fragment. With the program itself and the allocator's waste, that is under 96 MiB.
const BOUND: u64 = 64 * MIB;
/// The highest estimate with which a fragment is accepted.
const MAX_FRAGMENT_COST: u64 = 8 * MIB;
/// What a plan takes with no fragment.
const SMALL: u64 = MIB / 8;

/// A text that repeats `unit`. In that, `@` is the number of the repetition, and `%` a digit that each edit changes.
#[derive(Debug)]
struct Shape {
    strategy: &'static str,
    head: String,
    unit: String,
    tail: String,
}

impl Shape {
    fn new(strategy: &'static str, head: &str, unit: &str, tail: &str) -> Self {
        Self { strategy, head: head.into(), unit: unit.into(), tail: tail.into() }
    }

    fn text(&self, bytes: usize, edit: usize) -> String {
        let (mut text, unit) = (self.head.clone(), self.unit.replace('%', &edit.to_string()));
        for index in 0.. {
            let next = unit.replace('@', &index.to_string());
            if index > 0 && text.len() + next.len() + self.tail.len() > bytes {
                break;
            }
            text += &next;
        }
        text + &self.tail
    }
}

/// The densest ways to write each kind of node.
fn dense_shapes() -> Vec<Shape> {
    let dots = "a.".repeat(58);
    let (down, up) = ("{1: ".repeat(90), "}".repeat(90));
    let mut shapes = vec![
        Shape::new("Toml", "x=[{b=[", &format!("{{{dots}a=%}},"), "]}]"),
        Shape::new("Toml", "", &format!("k@.{dots}a=%\n"), ""),
        Shape::new("Toml", "", &format!("[k@.{dots}a]\nb=%\n"), ""),
        Shape::new("Toml", &format!("[{dots}a]\n"), "k@.a=%\n", ""),
        Shape::new("Toml", "x=[[", "%,", "]]"),
        Shape::new("Toml", "x=[[", "[[[%]]],", "]]"),
        Shape::new("Toml", "x=[{b=[", "{a=%},", "]}]"),
        Shape::new("Toml", "", "[[x]]\na=%\n", ""),
        Shape::new("Toml", "x='''", "%\n", "'''"),
        Shape::new("Ini", "", "[s@]\na=%\n", ""),
        Shape::new("Ini", "[s]\n", "k@=%\n", ""),
        Shape::new("Properties", "", "k@=%\n", ""),
        Shape::new("Properties", "k=", "%\\\n", "z"),
        Shape::new("Env", "", "K@=%\n", ""),
        Shape::new("Lines", "", "%@\n", ""),
        Shape::new("Pem", "", "-----BEGIN K@-----\nAAA%\n-----END K@-----\n", ""),
        Shape::new("Pem", "-----BEGIN K-----\n", "A\nA\nA\n%\n", "-----END K-----\n"),
    ];
    for strategy in ["Yaml", "Json"] {
        shapes.extend([
            Shape::new(strategy, "- [", "%,y,", "]"),
            Shape::new(strategy, "- [", "[[[%]]],", "]"),
            Shape::new(strategy, "- [", "{a: %},", "]"),
            Shape::new(strategy, "", "- %\n", ""),
            Shape::new(strategy, "", &format!("k@: {down}%{up}\n"), ""),
            Shape::new(strategy, &format!("{down}{{"), "@: %, ", &format!("}}{up}")),
            Shape::new(strategy, "- [&a [{a: y}, {a: y}, {a: y}], ", "*a,%,", "]"),
            Shape::new(strategy, "k: |\n", " %\n\n\n", ""),
        ]);
    }
    shapes
}

/// A random value, in the syntax of brackets that TOML and YAML share but for `equals`.
fn value(rng: &mut Rng, depth: usize, equals: &str) -> String {
    let width = if depth > 3 { 1 } else { rng.usize(..4) };
    match rng.u8(..5) {
        _ if depth == 0 => ["%", "'%'", "[]", "{}"][rng.usize(..4)].into(),
        0 | 1 => format!("[{}]", (0..width).map(|_| value(rng, depth - 1, equals)).collect::<Vec<_>>().join(",")),
        _ => {
            let member =
                |index| format!("{}{index}{equals}{}", "k".repeat(rng.usize(..3)), value(rng, depth - 1, equals));
            format!("{{{}}}", (0..width).map(member).collect::<Vec<_>>().join(","))
        }
    }
}

fn generated_shape(seed: u64) -> Shape {
    let mut rng = Rng::with_seed(seed);
    let (strategy, equals) = [("Toml", "="), ("Yaml", ": "), ("Json", ": ")][rng.usize(..3)];
    let depth = [1, 2, 3, 8, 25][rng.usize(..5)];
    let value = value(&mut rng, depth, equals);
    match rng.u8(..3) {
        0 => Shape::new(strategy, "", &format!("k@{equals}{value}\n"), ""),
        1 => Shape::new(strategy, &format!("x{equals}["), &format!("{value},"), "]"),
        _ => Shape::new(strategy, &format!("x{equals}[{{y{equals}["), &format!("{value},"), "]}]"),
    }
}

/// Checks that all values pass, and a schema that each fails, on the fragment and on the whole value.
fn checks(strategy: &str) -> [Value; 3] {
    let passed = json!({"jsonSchema": "{}", "rules": [{"rule": "self != null"}]});
    let no_scalar = r##"{"type": ["object", "array"], "items": {"$ref": "#"}, "additionalProperties": {"$ref": "#"}}"##;
    [
        json!({"strategy": strategy, "fragment": passed, "jsonSchema": "{}", "rules": passed["rules"]}),
        json!({"strategy": strategy, "fragment": {"jsonSchema": no_scalar}}),
        json!({"strategy": strategy, "jsonSchema": no_scalar}),
    ]
}

/// The estimate, and the peak while the fragment is added and then changed in every entry.
fn cost_and_peak(settings: &Value, shape: &Shape, bytes: usize) -> (u64, u64) {
    let mut meter = Meter::new(settings);
    let plans = [1, 2].map(|edit| {
        meter.put("a", "k", &shape.text(bytes, edit));
        meter.plan()
    });
    (plans[1].cost, plans[0].peak.max(plans[1].peak))
}

#[test]
fn a_plan_allocates_no_more_than_a_fixed_multiple_of_the_estimate() {
    const BYTES: usize = 6 << 10;
    let mut too_low = Vec::new();
    for shape in dense_shapes().into_iter().chain((0..40).map(generated_shape)) {
        let plain = json!({"strategy": shape.strategy});
        let (cost, peak) = cost_and_peak(&plain, &shape, BYTES);
        if cost < BYTES as u64 {
            too_low.push(format!("rejected: {shape:?}"));
            continue;
        }
        let mut figures = vec![(cost, peak)];
        if shape.strategy != "Lines" {
            let checked = checks(shape.strategy).map(|settings| cost_and_peak(&settings, &shape, BYTES));
            figures.extend(checked.map(|(_, peak)| (checked[0].0, peak)));
        }
        if figures.iter().any(|(cost, peak)| *peak > SMALL + cost * (BOUND / MAX_FRAGMENT_COST)) {
            too_low.push(format!("{figures:?} for {shape:?}"));
        }
    }
    assert!(too_low.is_empty(), "estimates and peaks: {too_low:#?}");
}

#[test]
fn a_dense_fragment_of_a_mebibyte_is_refused_within_the_bound() {
    for shape in dense_shapes().iter().filter(|shape| shape.strategy != "Yaml") {
        let mut meter = Meter::new(&json!({"strategy": shape.strategy}));
        meter.put("a", "k", &shape.text(1 << 20, 1));
        let planned = meter.plan();
        assert!(planned.peak < BOUND, "{} MiB for {shape:?}", planned.peak >> 20);
    }
}

#[test]
fn dotted_keys_past_the_limit_are_refused_before_they_are_parsed() {
    let mut meter = Meter::new(&json!({"strategy": "Toml"}));
    meter.put("a", "k", &dense_shapes()[0].text(180_000, 1));
    let planned = meter.plan();
    assert_eq!(planned.reasons(), [Reason::TooLarge]);
    assert!(planned.allocated < MIB, "{}", planned.allocated);
}

#[test]
fn text_that_only_a_schema_parses_has_a_limit_too() {
    for unit in ["%,", "{a: %},"] {
        for settings in &checks("Concat")[1..] {
            let mut meter = Meter::new(settings);
            meter.put("a", "k", &Shape::new("Concat", "[", unit, "]").text(1 << 20, 1));
            let planned = meter.plan();
            assert_eq!(planned.reasons(), [Reason::Syntax], "{settings}");
            assert!(planned.peak < BOUND, "{} MiB for {unit}", planned.peak >> 20);
            // The most that is parsed, and all of it fails.
            meter.put("a", "k", &Shape::new("Concat", "[", unit, "]").text(190_000, 1));
            let planned = meter.plan();
            assert_eq!(planned.reasons(), [Reason::Schema], "{settings}");
            assert!(planned.peak < BOUND, "{} MiB for {unit}", planned.peak >> 20);
        }
    }
}

#[test]
fn what_rejected_fragments_keep_counts_towards_the_memory_of_their_key() {
    let mut meter = Meter::new(&json!({"strategy": "Toml"}));
    let mut refused = None;
    for index in 0..5 {
        let (name, unit) = (format!("a/part{index}"), format!("[k{index}-@{}]\nb=1\n", ".a".repeat(58)));
        meter.put(&name, "k", &Shape::new("Toml", "", &unit, "").text(12_000, 1));
        let problems = meter.plan().plan.problems();
        refused = problems.into_iter().find(|problem| problem.reason == Reason::TooLarge);
        meter.put(&name, "k", "[");
    }
    assert!(refused.is_some_and(|problem| problem.message.contains("16 MiB of memory that one key has")));
}

#[test]
fn ordinary_fragments_can_fill_a_target() {
    let yaml = "- rolearn: arn:aws:iam::111122223333:role/team-%-@\n  username: team-%-@:{{SessionName}}\n  groups:\n  - \
                team-%-readers\n  - team-%-writers\n";
    let toml = "[[inputs.http]]\nalias = 'team-%-@'\nurls = ['https://service-@.team-%.svc.example/metrics']\ntimeout = \
                '5s'\ninterval = '30s'\n\n";
    let rules = json!({"rules": [{"rule": "self != null"}]});
    for (strategy, unit, teams) in [("Yaml", yaml, 1), ("Toml", toml, 4)] {
        let mut meter = Meter::new(&json!({"strategy": strategy, "fragment": rules}));
        for team in 0..teams {
            meter.put(&format!("team{team}"), "k", &Shape::new(strategy, "", unit, "").text(1_000_000 / teams, team));
        }
        let planned = meter.plan();
        assert_eq!(planned.plan.problems(), [], "{strategy}");
    }
}
