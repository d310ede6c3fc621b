//! Three teams edit and delete their fragments in turn. Once a fragment is gone, no byte that it gave is left, and the
//! base never loses a line.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use fastrand::Rng;
use serde_json::json;

use crate::{
    generate::{pick, seeds},
    world::{World, id},
};

const TEAMS: [&str; 3] = ["a", "b", "c"];

/// Writes texts in which every word has the mark of its text. A fragment's comments say `unseen`.
struct Author {
    rng: Rng,
    mark: String,
    words: usize,
}

impl Author {
    /// One of `forms`, with a new word for each `@`.
    fn say(&mut self, forms: &[&str]) -> String {
        let mut pieces = pick(&mut self.rng, forms).split('@');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            self.words += 1;
            text.extend([&self.mark, &self.words.to_string(), piece]);
        }
        text
    }

    fn some(&mut self, forms: &[&str]) -> String {
        (0..self.rng.usize(..3)).map(|_| self.say(forms)).collect()
    }

    /// Each heading or not, with one or more of `forms` below it.
    fn below(&mut self, headings: &[&str], forms: &[&str]) -> String {
        let mut text = String::new();
        for heading in headings {
            if self.rng.bool() {
                text.extend([self.say(&[heading]), self.say(forms), self.some(forms)]);
            }
        }
        text
    }

    /// As an editor may save it.
    fn save(&mut self, text: &str) -> String {
        let text = if self.rng.u8(..3) == 0 { text.strip_suffix('\n').unwrap_or(text) } else { text };
        if self.rng.u8(..3) == 0 { text.replace('\n', "\r\n") } else { text.into() }
    }

    fn yaml_fragment(&mut self) -> String {
        let items = [
            "  - @ # unseen\n",
            "  - run: |\n      # @\n      @ # @\n",
            "  - |+\n    @\n\n\n",
            "  - >\n    @\n\n    # @\n",
            "  - |\n    @\n        \n",
            "  - {\"@\\\\\": \" # @\", @ 'x: ' # @'}\n",
            "  - [[], {@: {}}]\n",
        ];
        let members = [
            "  @: @\n",
            "  # unseen\n  @: |+\n    # @\n\n",
            "  @:\n    @: [@]\n",
            "  @: \"@\n    # @\"\n",
            "  @: []\n",
        ];
        self.below(&["l:\n", "hooks:\n"], &items) + &self.below(&["m:\n", "bare:\n", "@:\n"], &members)
    }

    fn yaml_base(&mut self) -> String {
        let mut parts = [
            self.say(&[
                "",
                "l:\n- @ # note\n\n# note\n",
                "l: # note\n    # note\n    -   @\n    # note\n",
                "l:\n- |+\n  @\n\n",
            ]),
            self.say(&["", "hooks: []\n", "hooks: [] # note\n  # - note\n\n"]),
            self.say(&["", "m:\n   @: '@' # note\n\n", "m: {}\n", "m:\n  @: \"@\n  # @\"\n  # note\n"]),
            self.say(&["", "bare:\n", "bare: # note\n# note\n"]),
        ];
        self.rng.shuffle(&mut parts);
        self.say(&["@: 1\n", "---\n@: 1\n", "# note\n\n@: 1\n"]) + &parts.concat()
    }

    /// The lines of these have to change when an entry goes in.
    fn yaml_base_with_brackets(&mut self) -> String {
        let list = ["l: &l [@, # note\n  @] # note\n", "l: &l\n- @ # note\n", "l: &l [# note\n  @]\n"];
        let map = ["m: &m {@: 1} # note\n", "m: &m\n  # note\n  @: 1\n"];
        let users = [
            "@: *l # note\n",
            "@:\n- *m # note\n",
            "@:\n- @: *l # note\n  # note\n  @: 1\n",
            "@:\n-\n  - *l # note\n",
            "@:\n  <<: *m # note\n  @: 1\n",
        ];
        let end = ["", "hooks:\n- @: 1 # note\n  run: | # note\n    @\n"];
        [self.say(&list), self.say(&map), self.say(&users), self.some(&users), self.say(&end)].concat()
    }

    fn json_base(&mut self) -> String {
        self.say(&[
            "{\n  \"@\": 1\n}\n",
            "// note\n{\n\t\"l\": [\n\t\t\"@\", // note\n\t\t// note\n\t],\n\t\"m\": { /* note */ }\n}\n",
            "{\"l\": [\"@\" /* note */], \"m\": {\"@\": 1 // note\n}}",
            "{\n  \"hooks\": [],\n  \"m\": {}\n}\n",
        ])
    }

    fn toml_fragment(&mut self) -> String {
        let pairs =
            ["@ = '@' # unseen\n", "@ = \"\"\"\n# @\n\n@\"\"\"\n", "@.@ = 1\n", "@ = [ # unseen\n'@']\n", "@ = {}\n"];
        let tables = ["[t]\n", "[t.u]\n", "[t.u.v] # unseen\n", "[t.@]\n", "[x]\n", "[x.y]\n", "[@]\n", "[i]\n"];
        let items = ["[[jobs]]\n@ = 1\n", "[[jobs]]\n[jobs.@]\n@ = 1\n", "[[x.jobs]]\n@ = '''\n[[x.jobs]]\n'''\n"];
        [self.some(&pairs), self.say(&["", "l = ['@']\n"]), self.below(&tables, &pairs), self.some(&items)].concat()
    }

    fn toml_base(&mut self) -> String {
        let mut tables = [
            self.say(&[
                "",
                "[t]\n",
                "\n# note\n[t]\n  @=1 # note\n  # note\n",
                "[t]\n[t.u]\n@ = 1\n",
                "\n[t.u.v]\n@ = 1\n\n",
            ]),
            self.say(&["", "[x.y]\n@ = 1\n[x]\n", "\n[x.y]\n@ = 1\n\n[x] # note\n", "[x.y]\n@ = '''\n# @'''\n"]),
            self.say(&["", "# note\n[[jobs]]\n@ = 1\n# note\n", "\n[[jobs]] # note\n@ = 1\n\n[[jobs]]\n@ = 1\n"]),
        ];
        self.rng.shuffle(&mut tables);
        self.say(&["# note\n", "@ = 1 # note\n", "# note\n\n@.@=1\n\n", "l = [\n  '@', # note\n]\n"]) + &tables.concat()
    }

    fn toml_base_with_brackets(&mut self) -> String {
        let list = ["l = [ '@' ] # note\n", "l = ['@', # note\n  '@']\n", "l = [ # note\n]\n"];
        let table = ["i = {}\n", "i = {@=[\n  1, # note\n]} # note\n", "i = {@.@ = 1}\n"];
        [self.say(&list), self.say(&table), self.say(&["", "jobs = [] # note\n"])].concat()
    }

    fn ini_fragment(&mut self) -> String {
        let pairs = ["@=@\n", "; unseen\n@ : @ ; @\n", "@ =\n"];
        self.some(&pairs)
            + &self.below(&["[s]\n", "[e] ; unseen\n", "[t]\n", "[@]\n"], &pairs)
            + &self.say(&["", "[@]\n"])
    }

    fn git_fragment(&mut self) -> String {
        let pairs = ["\t@ = @ ; unseen\n", "@\n", "@ = @ \\\n  @\n", "@ = \"@ \\\n# @\"\n"];
        let repeats = self.say(&["", "[@]\nagain = @\n@ = 1\nagain = @\n"]);
        self.below(&["[s]\n", "[e] ; unseen\n", "[t \"@\"]\n"], &pairs) + &repeats
    }

    fn ini_base(&mut self) -> String {
        let sections = self.below(&["[s]\n", "\n; note\n[@] ; note\n", "[s]\n"], &["@ = 1\n", "  @=1\n; note\n\n"]);
        self.say(&["; note\n", "@=1\n", "; note\n\n@=1\n\n"]) + &sections + &self.say(&["", "[e]\n", "\n[e]\n; note\n"])
    }

    fn properties_fragment(&mut self) -> String {
        self.some(&["@=@\n", "! unseen\n@ @\n", "@ = @,\\\n  # @\n", "@=@\\\n\n"])
    }

    fn env_fragment(&mut self) -> String {
        self.some(&["@=@ # unseen\n", "# unseen\nexport @='@ # @'\n", "@=\"@\n# @\n\n@\"\n"])
    }

    fn flat_base(&mut self) -> String {
        let lines = ["@=1\n", "# note\n", "\n  @=1 # note\n\n"];
        self.say(&lines) + &self.some(&lines)
    }

    fn block(&mut self, above: &[&str]) -> String {
        let (above, body) = (self.say(above), BASE64_STANDARD.encode(self.say(&["@"])));
        format!("{above}-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----\n")
    }

    fn pem_fragment(&mut self) -> String {
        (0..self.rng.usize(..3)).map(|_| self.block(&["", "# unseen\n", "subject=unseen\n\n"])).collect()
    }

    fn pem_base(&mut self) -> String {
        self.block(&["", "# note\n\n"]) + &self.say(&["", "\n# note\n"])
    }

    fn lines(&mut self) -> String {
        self.say(&["@\n", "# @\n@\n", "  @ # @\n"])
    }
}

struct Subject {
    /// With its dialect after a space, if it has one.
    strategy: &'static str,
    base: fn(&mut Author) -> String,
    fragment: fn(&mut Author) -> String,
    /// Whether the base has room for entries without a change to any line that has one of its words.
    keeps_lines: bool,
}

fn world_with(strategy: &str, base: &str) -> World {
    let mut world = match strategy.split_once(' ') {
        Some((strategy, dialect)) => World::new(&json!({"strategy": strategy, "dialect": dialect})),
        None => World::new(&json!({"strategy": strategy})),
    };
    world.put("home/out", "k", base);
    world
}

/// What a text is made of, whatever its order, its spaces and the quotes of its strings.
fn letters(text: &str) -> Vec<char> {
    let text = text.replace("\\n", "");
    let mut letters: Vec<_> = text.chars().filter(|c| c.is_alphanumeric() || "#;=".contains(*c)).collect();
    letters.sort_unstable();
    letters
}

impl Subject {
    fn check(&self) {
        for (seed, rng) in seeds(30) {
            let mut author = Author { rng, mark: "base".into(), words: 0 };
            let clean = (self.base)(&mut author);
            let base = author.save(&clean);
            let mut world = world_with(self.strategy, &base);
            let mut given: [Option<(String, String)>; 3] = Default::default();
            let (mut revoked, mut story) = (Vec::new(), format!("seed {seed}: {base:?}"));
            for step in 0..9 {
                let team = if step < 6 { author.rng.usize(..3) } else { step - 6 };
                revoked.extend(given[team].take().map(|(mark, _)| mark));
                world.objects.remove(&id(TEAMS[team]));
                if step < 6 && author.rng.u8(..4) > 0 {
                    author.mark = format!("mark{step}x");
                    let clean = (self.fragment)(&mut author);
                    let text = author.save(&clean);
                    world.put(TEAMS[team], "k", &text);
                    given[team] = Some((author.mark.clone(), text));
                }
                // The status has a copy of the base, which must not be what cleans up.
                if seed % 2 == 0 {
                    world.lose_status();
                }
                let (plan, _) = world.reconcile("t");
                let value = world.value().unwrap();
                story = format!("{story}\n{} gives {:?}:\n  {value:?}", TEAMS[team], given[team]);
                assert!(plan.problems().is_empty(), "{:?}, {story}", plan.problems());
                assert_eq!(plan.keys["k"].loss, None, "{story}");
                assert!(!value.contains("unseen") && !revoked.iter().any(|mark| value.contains(mark)), "{story}");
                assert_eq!(value.matches("note").count(), base.matches("note").count(), "{story}");

                let mut cold = world_with(self.strategy, &base);
                for (team, (_, text)) in TEAMS.iter().zip(&given).filter_map(|(team, it)| Some((team, it.as_ref()?))) {
                    cold.put(team, "k", text);
                }
                cold.reconcile("t");
                self.compare(value, cold.value().unwrap(), &base, &story);
            }
            if self.keeps_lines {
                let value = world.value().unwrap();
                // Without the status, nothing tells whether the last newline was there before an entry needed it.
                let has_gained_newline = seed % 2 == 0 && !base.ends_with('\n') && value.lines().eq(base.lines());
                assert!(value == base || has_gained_newline, "{story}");
            }
        }
    }

    /// `cold` is what the same fragments give in a target that never had others.
    fn compare(&self, value: &str, cold: &str, base: &str, story: &str) {
        if self.keeps_lines {
            assert!(letters(value) == letters(cold), "{story}\nand from the start:\n  {cold:?}");
            let mut lines = value.lines();
            let mut own = base.lines().filter(|line| !line.contains("[]") && !line.contains("{}"));
            assert!(own.all(|own| lines.any(|line| line == own)), "a line of the base is gone, {story}");
        }
        match self.strategy {
            "Yaml" | "Json" => {
                let bare = |text: &str| text.replace("// note", "").replace("/* note */", "").replace('\t', " ");
                let read = |text| serde_yaml::from_str::<serde_yaml::Value>(&bare(text)).expect(story);
                let written = |mut value: serde_yaml::Value| {
                    value.apply_merge().unwrap();
                    letters(&serde_json::to_string(&value).unwrap())
                };
                assert!(written(read(value)) == written(read(cold)), "{story}");
            }
            "Toml" => {
                let read = |text: &str| letters(&json!(text.parse::<toml::Value>().expect(story)).to_string());
                assert!(read(value) == read(cold), "{story}");
            }
            _ => {}
        }
    }
}

fn check(strategy: &'static str, base: fn(&mut Author) -> String, fragment: fn(&mut Author) -> String) {
    Subject { strategy, base, fragment, keeps_lines: true }.check();
}

fn check_rewriting(strategy: &'static str, base: fn(&mut Author) -> String, fragment: fn(&mut Author) -> String) {
    Subject { strategy, base, fragment, keeps_lines: false }.check();
}

#[test]
fn no_byte_is_left_in_yaml() {
    check("Yaml", Author::yaml_base, Author::yaml_fragment);
    check_rewriting("Yaml", Author::yaml_base_with_brackets, Author::yaml_fragment);
}

#[test]
fn no_byte_is_left_in_json() {
    check_rewriting("Json", Author::json_base, Author::yaml_fragment);
}

#[test]
fn no_byte_is_left_in_toml() {
    check("Toml", Author::toml_base, Author::toml_fragment);
    check_rewriting("Toml", Author::toml_base_with_brackets, Author::toml_fragment);
}

#[test]
fn no_byte_is_left_in_ini() {
    check("Ini", Author::ini_base, Author::ini_fragment);
    check("Ini Git", Author::ini_base, Author::git_fragment);
}

#[test]
fn no_byte_is_left_in_properties() {
    check("Properties", Author::flat_base, Author::properties_fragment);
}

#[test]
fn no_byte_is_left_in_env() {
    check("Env", Author::flat_base, Author::env_fragment);
}

#[test]
fn no_byte_is_left_in_pem() {
    check("Pem", Author::pem_base, Author::pem_fragment);
}

#[test]
fn no_byte_is_left_in_lines_or_parts() {
    check_rewriting("Lines", Author::flat_base, Author::lines);
    check_rewriting("Concat", Author::flat_base, Author::lines);
}
