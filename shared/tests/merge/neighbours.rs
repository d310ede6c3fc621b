//! Whatever one team gives, a key under `KeepLast` is not held: another team's edits and revocations still land.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_shared::{
    api::{KeyState, Problem, Reason},
    plan::Plan,
};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::{
    generate::{self, pick, seeds},
    world::{World, id, patch},
};

/// What means something to one parser or another, to be put anywhere in a fragment.
const ODD: [&str; 58] = [
    "\r",
    "\r\n",
    "\r\r\n",
    "\n",
    "\n\n",
    "\n ",
    "\n\t",
    " ",
    "\t",
    "\x0c",
    "\x0b",
    "\0",
    "\x1b",
    "\x7f",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    "\u{3000}",
    "\u{feff}",
    "\n\u{feff}",
    "\u{fffe}",
    "\\",
    "\\\n",
    "\\\\",
    "\\u0000",
    "\\r",
    "\"",
    "'",
    "\"\"\"",
    "'''",
    "`",
    "#",
    " #",
    ";",
    "!",
    "=",
    ":",
    ": ",
    "- ",
    "? ",
    ".",
    ",",
    "[",
    "]",
    "[]",
    "{",
    "}",
    "{}",
    "|",
    "|+",
    ">",
    "&a ",
    "*a",
    "<<: ",
    "\n---\n",
    "\n...\n",
    "export ",
    "é",
];

struct Language {
    strategy: &'static str,
    bases: &'static [&'static str],
    /// Sound pieces of a fragment, some of which do not go together.
    pieces: &'static [&'static str],
    /// The fragment of the team that does nothing odd, in which `@` is a new word each time.
    plain: &'static str,
}

const YAML: Language = Language {
    strategy: "Yaml",
    bases: &[
        "base: x\n",
        "# note\nl:\n    - x # why\nm: {p: x}\n",
        "{\"l\": [\"x\"]}",
        "m: &m\n  p: |+\n    x\n\nn: *m\n",
    ],
    pieces: &[
        "l: [a, {id: b}]\n",
        "l:\n- |+\n  # text\n\n",
        "l: []\n",
        "m: {q: 1, '': ~}\n",
        "m:\n  r: >2-\n      folded\n\n    text\n",
        "m: ~\n",
        "n: {}\n",
        "on: !x y\n",
        "? [k]\n: v\n",
        "s: \"a\\\n  b\\t\"\n",
        "t: &t [1]\nu: *t\n",
        "1.0: a\n",
        "k: 'a\n\n  b'\n",
    ],
    plain: "@: x\n",
};

const TOML: Language = Language {
    strategy: "Toml",
    bases: &["", "base = 'x'\n", "l = [\n  'x', # why\n]\nd.e = 'x'\n\n[t] # note\nu = {v = 'x'}\n[[i]]\nn = 'x'\n"],
    pieces: &[
        "s = \"\"\"a\nb\"\"\"\n",
        "r = '''\na\n'''\n",
        "l = [1, [2], {a = 3}]\n",
        "l = []\n",
        "\"\" = 1979-05-27\n",
        "k = \"a\\tb\"\n",
        "d.f.g = -inf\n",
        "i = [{n = \"\"\"a\nb\"\"\"}]\n",
        "[d.h]\n",
        "[t.u]\nw = 1\n",
        "[t]\n'a b' = {}\n",
        "[[i]]\n[i.j]\n[[i.k]]\n",
        "[[l]]\nn = 1\n",
    ],
    plain: "@ = 'x'\n",
};

const INI: Language = Language {
    strategy: "Ini",
    bases: &["", "base = x\n", "; note\n[s]\n  p = x\n\n[t]\nq = x\\\n"],
    pieces: &[
        "k = 1\n",
        "flag\n",
        "v: a\\\n",
        "w = \"q\"\n",
        "[s]\nr = 1\n",
        "[t]\n",
        "[u] ; note\n\tx =\n",
        "[a b]\n",
    ],
    plain: "[s]\n@ = x\n",
};

const PROPERTIES: Language = Language {
    strategy: "Properties",
    bases: &["", "base=x\n", "! note\n  p : x, \\\n   y\nq=\\\n"],
    pieces: &["k=1\n", "flag\n", "v = a, \\\n  b\n", "\\ w\\= \\u00e9\n", "=x\n", "\\\n#y\n", "z=\\\\\n"],
    plain: "@=x\n",
};

const ENV: Language = Language {
    strategy: "Env",
    bases: &["", "BASE=x\n", "# note\n  export P='x' # why\n"],
    pieces: &["k=1\n", "export V=\"a \\\" b\"\n", "W='$a # b' # note\n", "X=\n", "Y= #\n", "export=a#b\n"],
    plain: "@=x\n",
};

const PEM: Language = Language {
    strategy: "Pem",
    bases: &["", "# note\n-----BEGIN PUBLIC KEY-----\nYmFzZQ==\n-----END PUBLIC KEY-----\n"],
    pieces: &[
        "-----BEGIN PUBLIC KEY-----\nb2Rk\n-----END PUBLIC KEY-----\n",
        "-----BEGIN X509 CRL-----\nb2\nRk\n-----END X509 CRL-----\n",
        "-----BEGIN PUBLIC KEY-----\n-----END PUBLIC KEY-----\n",
        "# note\n",
    ],
    plain: "-----BEGIN PUBLIC KEY-----\n@\n-----END PUBLIC KEY-----\n",
};

const LINES: Language = Language {
    strategy: "Lines",
    bases: &["", "- base\n", "# note\n- base\n\n- base\n"],
    pieces: &["- a\n", "- base\n", "- 1\n", "- k: v\n  l: w\n", "- [\n", "# note\n", "- |\n  text\n"],
    plain: "- @\n",
};

impl Language {
    fn settings(&self, rng: &mut Rng) -> Json {
        let mut settings = json!({"strategy": self.strategy, "onInvalid": "KeepLast"});
        let list = "{type: array, items: {not: {type: integer}}}";
        let options = match self.strategy {
            "Concat" => vec![
                json!({"separator": "\n"}),
                json!({"jsonSchema": list, "fragment": {"jsonSchema": list}, "footer": "- last\n"}),
            ],
            "Lines" => vec![json!({"foreignEntries": "Overwrite"}), json!({"rules": [{"rule": "!('- a' in self)"}]})],
            "Pem" => vec![json!({"foreignEntries": "Overwrite"})],
            _ => vec![
                json!({"foreignEntries": "Overwrite"}),
                json!({"jsonSchema": "{propertyNames: {minLength: 1}, properties: {w: false}}"}),
                json!({"rules": [{"rule": "!has(self.k)"}]}),
                json!({"paths": [{"path": "/*/*", "atomic": true}]}),
                json!({"paths": [{"path": "", "override": true}]}),
            ],
        };
        let dialects = match self.strategy {
            "Ini" => &["Python", "Go", "Git", "Systemd", "MySQL", "PHP"][..],
            "Env" => &["Dotenv", "Literal"],
            _ => &[],
        };
        if let Some(dialect) = dialects.get(rng.usize(..=dialects.len())) {
            settings["dialect"] = json!(dialect);
        }
        for option in options {
            if rng.u8(..4) == 0 {
                patch(&mut settings, &option);
            }
        }
        settings
    }

    fn odd_fragment(&self, rng: &mut Rng) -> String {
        let mut text: String = (0..rng.usize(1..4)).map(|_| pick(rng, self.pieces)).collect();
        if matches!(self.strategy, "Yaml" | "Json") && rng.u8(..4) == 0 {
            text = generate::document(rng);
        }
        for _ in 0..rng.usize(..3) {
            let at = text.floor_char_boundary(rng.usize(..=text.len()));
            match rng.u8(..12) {
                0 => text.truncate(at),
                1 => text.insert_str(at, &"w".repeat(1100)),
                _ => text.insert_str(at, pick(rng, &ODD)),
            }
        }
        as_saved(rng, &text)
    }

    fn check(&self) {
        let mut accepted = 0;
        for (seed, mut rng) in seeds(60) {
            let settings = self.settings(&mut rng);
            let mut world = World::new(&settings);
            let base = pick(&mut rng, self.bases);
            let base = as_saved(&mut rng, base);
            world.put("home/out", "k", &base);
            let mut log = vec![format!("seed {seed}: {settings} on {base:?}")];
            let mut last_word = None;
            for step in 0..8 {
                // One is merged before the plain team, and one after it.
                let (odd, text) = (pick(&mut rng, &["a", "z"]), self.odd_fragment(&mut rng));
                world.put(odd, "k", &text);
                let word = BASE64_STANDARD.encode(format!("plain{step}"));
                let revokes = rng.u8(..4) == 0;
                if revokes {
                    world.objects.remove(&id("m"));
                } else {
                    world.put("m", "k", &self.plain.replace('@', &word));
                }
                log.push(format!("{odd} gives {text:?}, and m {}", if revokes { "nothing" } else { &word }));
                let run = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| world.reconcile("t").0));
                let plan = run.unwrap_or_else(|_| panic!("{}", log.join("\n")));
                let value = world.value().unwrap_or_default();
                log.push(format!("=> {value:?} {:?}", plan.problems()));

                let has_landed = value.contains(&word) != revokes;
                let has_gone = last_word.replace(word).is_none_or(|last| !value.contains(&last));
                assert!(!is_held(&plan) && has_landed && has_gone, "{}", log.join("\n"));
                accepted += plan.verdicts.iter().filter(|it| it.object == id(odd) && it.problem.is_none()).count();
            }
        }
        assert!(accepted > 40, "only {accepted} odd fragments got as far as the target");
    }
}

fn as_saved(rng: &mut Rng, text: &str) -> String {
    match rng.u8(..8) {
        0 => text.replace('\n', "\r\n"),
        1 => text.trim_end_matches('\n').into(),
        2 if !text.is_empty() => format!("\u{feff}{text}"),
        _ => text.into(),
    }
}

fn is_held(plan: &Plan) -> bool {
    plan.keys["k"].status.state == Some(KeyState::Held)
}

#[test]
fn no_yaml_holds_a_key() {
    YAML.check();
}

#[test]
fn no_json_holds_a_key() {
    Language { strategy: "Json", ..YAML }.check();
}

#[test]
fn no_toml_holds_a_key() {
    TOML.check();
}

#[test]
fn no_ini_holds_a_key() {
    INI.check();
}

#[test]
fn no_properties_hold_a_key() {
    PROPERTIES.check();
}

#[test]
fn no_env_holds_a_key() {
    ENV.check();
}

#[test]
fn no_pem_holds_a_key() {
    PEM.check();
}

#[test]
fn no_lines_hold_a_key() {
    LINES.check();
}

#[test]
fn no_part_holds_a_key() {
    // The base and the footer give the value its shape. Otherwise the first part to come would, as in a conflict.
    Language { strategy: "Concat", bases: &LINES.bases[1..], ..LINES }.check();
}

#[test]
fn more_failing_fragments_than_the_search_can_try_cost_only_their_own_namespace() {
    let mut world =
        World::new(&json!({"strategy": "Lines", "rules": [{"rule": "!self.exists(l, l.startsWith('bad'))"}]}));
    world.put("m", "k", &"m".repeat(200_000));
    world.reconcile("t");
    (0..100).for_each(|index| world.put(&format!("a/n{index}"), "k", &format!("bad{index}")));
    world.put("z", "k", "new");
    let (plan, _) = world.reconcile("t");
    let problems = plan.problems();
    assert!(problems.len() == 100 && problems.iter().all(|problem| problem.reason == Reason::Rule), "{problems:?}");
    assert!(world.value().unwrap().ends_with("m\nnew\n"));
}

#[test]
fn a_fragment_that_shrinks_alone_and_outgrows_the_target_is_the_one_that_is_rejected() {
    let mut world = World::new(&json!({"strategy": "Yaml"}));
    world.put("home/out", "k", "base: x\r\n");
    world.put("a", "k", &format!("a: {}", "x".repeat(900_000)));
    world.put("m", "k", "m: x");
    world.reconcile("t");
    // Each of its lines gains a carriage return.
    world.put("a", "k", &format!("a: |\n{}", "  x\n".repeat(220_000)));
    for (text, last_line) in [("m: y", "m: y\r\n"), ("m: longer", "m: longer\r\n")] {
        world.put("m", "k", text);
        let problems = world.reconcile("t").0.problems();
        let is_own = |it: &Problem| it.reason == Reason::TooLarge && it.source.as_deref() == Some("a/part");
        assert!(problems.len() == 1 && is_own(&problems[0]), "{problems:?}");
        assert!(world.value().unwrap().ends_with(last_line));
    }
}
