//! To a reader that is not ours, a merged value means the union of what its parts meant alone. When the fragments go,
//! the base has its bytes again.

use std::collections::BTreeSet;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use fastrand::Rng;
use serde_json::json;

use crate::world::{World, id};

/// Each entry, with its place.
pub type Meaning = BTreeSet<String>;

pub struct Author {
    pub rng: Rng,
    words: usize,
}

/// A strategy, with a writer of its texts and a reader that is not ours.
#[derive(Clone, Copy)]
pub struct Language {
    pub strategy: &'static str,
    pub write: fn(&mut Author) -> String,
    pub read: fn(&str) -> Meaning,
}

pub const LINES: Language = Language { strategy: "Lines", write: Author::lines, read: read_lines };
pub const YAML: Language = Language { strategy: "Yaml", write: Author::yaml, read: read_yaml };
pub const JSON: Language = Language { strategy: "Json", write: Author::json, read: read_yaml };
pub const TOML: Language = Language { strategy: "Toml", write: Author::toml, read: read_toml };
pub const INI: Language = Language { strategy: "Ini", write: Author::ini, read: read_ini };
pub const PROPERTIES: Language = Language { strategy: "Properties", write: Author::properties, read: read_properties };
pub const ENV: Language = Language { strategy: "Env", write: Author::env, read: read_env };
pub const PEM: Language = Language { strategy: "Pem", write: Author::pem, read: read_pem };

impl Author {
    pub fn new(rng: Rng) -> Self {
        Self { rng, words: 0 }
    }

    /// One of `forms`, with a new word for each `@`.
    fn say(&mut self, forms: &[&str]) -> String {
        let mut pieces = forms[self.rng.usize(..forms.len())].split('@');
        let first = pieces.next().unwrap().to_owned();
        pieces.fold(first, |text, piece| {
            self.words += 1;
            format!("{text}w{}{piece}", self.words)
        })
    }

    fn some(&mut self, forms: &[&str]) -> String {
        (0..self.rng.usize(..4)).map(|_| self.say(forms)).collect()
    }

    fn maybe(&mut self, forms: &[&str]) -> String {
        if self.rng.bool() { self.say(forms) } else { String::new() }
    }

    fn lines(&mut self) -> String {
        self.some(&["@\n", "  @ = @\n", "# @\n@\n"])
    }

    fn yaml(&mut self) -> String {
        let pairs =
            ["@: 1\n", "'@': \"on\" # note\n", "# note\n@: |\n  l1\n  l2\n@: 2\n", "\n@: [@, @]\n", "@: {a: 0x1F}\n"];
        let lists = ["l: ['@']\n", "l:\n- @\n# note\n- id: @\n  v: 1.10\n", "l:\n    - {id: @}   # note\n", "l: []\n"];
        let maps = ["m:\n  @: x\n", "m:\n    n:\n        @: y # note\n    @: z\n", "m: {@: 1}\n", "m: {}\n"];
        self.some(&pairs) + &self.maybe(&lists) + &self.maybe(&maps) + &self.some(&pairs)
    }

    fn json(&mut self) -> String {
        let value: serde_json::Value = serde_yaml::from_str(&self.yaml()).unwrap();
        match value {
            serde_json::Value::Null => "{}".into(),
            _ if self.rng.bool() => value.to_string(),
            _ => format!("{value:#}\n"),
        }
    }

    fn toml(&mut self) -> String {
        let pairs = [
            "@ = 1_000\n",
            "@=0x1F # note\n",
            "\t@\t=\t'a # b'\n",
            "\"@ x\" = \"\\u00e9\\t\\\\e\"\n",
            "@ = \"\"\"\nl1\n# l2\"\"\"\n",
            "@.x = 1979-05-27T07:32:00.5-07:00\n",
            "@ = { a = [1e3, -inf], b.c = true }\n",
            "# note\n@ = 07:32:00\n",
        ];
        let lists =
            ["l = ['@']\n", "l = [ '@','@' ]\n", "l = [\n  '@', # note\n  # note\n  '@'\n]\n", "l = [\n\t'@',\n]\n"];
        let mut text = self.some(&pairs) + &self.maybe(&lists) + &self.maybe(&["d.e.@ = 1\n"]);
        for header in ["[a]\n", "\n[a.b] # note\n", "\n# note\n[ \"c\" . d ]\n", "[f.g]\n[f]\n"] {
            if self.rng.bool() {
                text += &(header.to_owned() + &self.say(&pairs) + &self.some(&pairs) + &self.maybe(&lists));
            }
        }
        text + &self.some(&[
            "[[t]]\nid = '@'\n",
            "\n[[t]] # note\nid = '@'\n[t.u]\nv = 1\n[[t.w]]\n",
            "[[i.j]]\nid = '@'\n",
        ])
    }

    fn ini(&mut self) -> String {
        let pairs =
            ["@=1\n", "@ = a b \n", "@\t=\tx=y:z\n", "@: v\n", "; note\n@ = \"q\"\n", "@ =\n", "# note\n\n@ = é\n"];
        let section = |it: &mut Self| it.say(&["[a]\n", "\n[b]\n", "; note\n[@]\n", "[a.c]\n"]) + &it.say(&pairs);
        self.some(&pairs) + &(0..self.rng.usize(..4)).map(|_| section(self)).collect::<String>()
    }

    fn properties(&mut self) -> String {
        self.some(&[
            "@=1\n",
            "  @ : a b \n",
            "@\tv\n",
            "@\\ x\\=y = \\u00e9\\n\n",
            "@ = one, \\\n    two\n",
            "! note \\\n@\n",
            "# note\n\n@ = c:\\\\\n",
            "@ == #\n",
        ])
    }

    fn env(&mut self) -> String {
        self.some(&[
            "@=1\n",
            "export @=\"a b\"\n",
            "@='$a # b' # note\n",
            "# note\n\n@=\n",
            "  @ = x\n",
            "@=\"say \\\"hi\\\"\"\n",
            "@='a#b'\t# note\n",
        ])
    }

    fn pem(&mut self) -> String {
        let block = |it: &mut Self| {
            let (above, body) = (it.say(&["", "\n", "# note\n"]), BASE64_STANDARD.encode(it.say(&["@ @ @"])));
            format!("{above}-----BEGIN PUBLIC KEY-----\n{}\n{}\n-----END PUBLIC KEY-----\n", &body[..4], &body[4..])
        };
        (0..self.rng.usize(..4)).map(|_| block(self)).collect()
    }

    /// As an editor may save it.
    pub fn save(&mut self, text: &str) -> String {
        let text = text.strip_suffix('\n').filter(|_| self.rng.bool()).unwrap_or(text);
        let text = if self.rng.u8(..3) == 0 { text.replace('\n', "\r\n") } else { text.into() };
        if self.rng.u8(..4) == 0 && !text.is_empty() { format!("\u{feff}{text}") } else { text }
    }
}

fn read_lines(text: &str) -> Meaning {
    text.lines().map(Into::into).collect()
}

fn read_yaml(text: &str) -> Meaning {
    fn flatten(path: &str, value: &serde_json::Value) -> Vec<String> {
        match value {
            serde_json::Value::Object(map) => {
                map.iter().flat_map(|(key, member)| flatten(&format!("{path}/{key}"), member)).collect()
            }
            serde_json::Value::Array(items) => items.iter().map(|item| format!("{path} has {item}")).collect(),
            serde_json::Value::Null => Vec::new(),
            other => vec![format!("{path} is {other}")],
        }
    }
    flatten("", &serde_yaml::from_str(text).unwrap_or_else(|error| panic!("{error}:\n{text}"))).into_iter().collect()
}

fn read_toml(text: &str) -> Meaning {
    fn flatten(path: &str, value: &toml::Value) -> Vec<String> {
        match value {
            toml::Value::Table(table) => {
                table.iter().flat_map(|(key, it)| flatten(&format!("{path}/{key}"), it)).collect()
            }
            toml::Value::Array(items) => items.iter().map(|item| format!("{path} has {item:?}")).collect(),
            other => vec![format!("{path} is {other:?}")],
        }
    }
    flatten("", &text.parse().unwrap_or_else(|error| panic!("{error}:\n{text}"))).into_iter().collect()
}

fn read_ini(text: &str) -> Meaning {
    let ini = ini::Ini::load_from_str_noescape(text).unwrap();
    ini.iter().flat_map(|(section, keys)| keys.iter().map(move |it| format!("{section:?} {it:?}"))).collect()
}

fn read_properties(text: &str) -> Meaning {
    java_properties::read(text.as_bytes()).unwrap().iter().map(|it| format!("{it:?}")).collect()
}

fn read_env(text: &str) -> Meaning {
    dotenvy::from_read_iter(text.as_bytes()).map(|it| format!("{:?}", it.unwrap())).collect()
}

fn read_pem(text: &str) -> Meaning {
    pem::parse_many(text).unwrap().iter().map(|it| format!("{} {:?}", it.tag(), it.contents())).collect()
}

fn check(Language { strategy, write, read }: Language) {
    for seed in 0..120 {
        let mut author = Author::new(Rng::with_seed(seed));
        let mut world = World::new(&json!({"strategy": strategy}));
        let clean = write(&mut author);
        let base = author.save(&clean);
        world.put("home/out", "k", &base);
        let mut parts = [read(&clean), Meaning::new(), Meaning::new()];
        for team in [1, 2, 1] {
            let text = write(&mut author).replace("note", "secret");
            world.put(&format!("team{team}"), "k", &author.save(&text));
            parts[team] = read(&text);
            let (plan, _) = world.reconcile("t");
            let merged = world.value().unwrap();
            let story = format!("seed {seed}:\n{base}\nwith\n{text}\nbecomes\n{merged}");
            assert!(plan.problems().is_empty() && plan.keys["k"].loss.is_none(), "{:?}, {story}", plan.problems());
            assert_eq!(
                read(merged.trim_start_matches('\u{feff}')),
                parts.iter().flatten().cloned().collect(),
                "{story}"
            );
            assert!(
                merged.matches("note").count() == base.matches("note").count() && !merged.contains("secret"),
                "{story}"
            );
        }
        for team in ["team1", "team2"] {
            // The status has a copy of the base, which must not be what brings the layout back.
            world.lose_status();
            world.objects.remove(&id(team));
            world.reconcile("t");
        }
        assert_eq!(world.value(), Some(&*base), "seed {seed}");
    }
}

#[test]
fn toml_means_the_union() {
    check(TOML);
}

#[test]
fn ini_means_the_union() {
    check(INI);
}

#[test]
fn properties_mean_the_union() {
    check(PROPERTIES);
}

#[test]
fn env_means_the_union() {
    check(ENV);
}

#[test]
fn pem_means_the_union() {
    check(PEM);
}
