//! Generates fragments and bases, merges them, and asks a program. The merged value must mean to it just what the base
//! and the accepted fragments meant alone.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use cmmc_e2e::{Output, tools::Debian};
use fastrand::Rng;
use serde_json::Value;

use crate::key::Key;

/// The values of each key.
pub type Meaning = BTreeMap<String, Vec<String>>;

/// What a program makes of each file. None if it refuses it.
pub type Reader<'r> = &'r dyn Fn(&[PathBuf]) -> Vec<Option<Meaning>>;

/// What means something to one reader or another, to be put anywhere in a fragment.
const ODD: [&str; 32] = [
    "\\", "\\\n", "\\\\", "\\ ", "\n", "\n ", "\n\n", " ", "\t", "\"", "'", "`", "\"\"\"", "#", " #", ";", " ;", "=",
    ":", "$", "${", "$(", "[", "]", "(", "{", "&", "!", " on", "é", "\u{a0}", "\u{2028}",
];

/// In its texts, `@` is a word that no other text has, and `%` one of a few that all use.
pub struct Trial<'t> {
    pub settings: Value,
    /// The program reads each of these.
    pub bases: &'t [&'t str],
    /// A fragment has one or two of these, with some of `lines` below each.
    pub headers: &'t [&'t str],
    pub lines: &'t [&'t str],
    pub seeds: u64,
}

/// One merge.
struct Round {
    story: String,
    merged: String,
    /// The base, and then the accepted fragments.
    parts: Vec<String>,
}

impl Trial<'_> {
    fn fragment(&self, rng: &mut Rng, words: &mut u32) -> String {
        let mut form = String::new();
        for _ in 0..rng.usize(1..3) {
            form.push_str(rng.choice(self.headers).unwrap());
            form.extend((0..rng.usize(1..4)).map(|_| *rng.choice(self.lines).unwrap()));
        }
        let mut text = String::new();
        for c in form.chars() {
            match c {
                '@' => text.extend(["w", &words.to_string()]),
                '%' => text.push_str(rng.choice(["one", "One", "two", "three", "four", "five"]).unwrap()),
                _ => text.push(c),
            }
            *words += u32::from(c == '@');
        }
        if rng.bool() {
            text.insert_str(text.floor_char_boundary(rng.usize(..=text.len())), rng.choice(ODD).unwrap());
        }
        text
    }

    fn rounds(&self, seed: u64) -> Vec<Round> {
        let (mut rng, mut words) = (Rng::with_seed(seed), 0);
        let base = *rng.choice(self.bases).unwrap();
        let mut key = Key::new(&self.settings, base);
        let mut fragments: Vec<_> = (0..4).map(|_| self.fragment(&mut rng, &mut words)).collect();
        let (mut rounds, mut story) = (Vec::new(), format!("seed {seed}, on {base:?}"));
        for _ in 0..2 {
            let saved: Vec<_> = fragments.iter().map(|text| as_saved(&mut rng, text)).collect();
            let merged = key.merge(&saved);
            let accepted = fragments.iter().zip(&merged.accepted).filter(|(_, is_accepted)| **is_accepted);
            let parts = [base.to_owned()].into_iter().chain(accepted.map(|(text, _)| text.clone())).collect();
            story = format!("{story}\n{saved:#?}\nare accepted as {:?} and give\n{}", merged.accepted, merged.value);
            rounds.push(Round { story: story.clone(), merged: merged.value, parts });
            for _ in 0..2 {
                fragments[rng.usize(..4)] = self.fragment(&mut rng, &mut words);
            }
        }
        assert_eq!(key.merge(&[String::new()]).value, base, "{story}");
        rounds
    }

    pub fn judge(&self, readers: &[Reader<'_>]) {
        let factor = env::var("CMMC_SEEDS").map_or(1, |factor| factor.parse().unwrap());
        let rounds: Vec<_> = (0..self.seeds * factor).flat_map(|seed| self.rounds(seed)).collect();
        let accepted: usize = rounds.iter().map(|round| round.parts.len() - 1).sum();
        assert!(accepted > rounds.len() / 2, "only {accepted} fragments were accepted in {} merges", rounds.len());

        let folder = tempfile::tempdir().unwrap();
        let mut files = BTreeMap::new();
        for text in rounds.iter().flat_map(|round| round.parts.iter().chain([&round.merged])) {
            let path = folder.path().join(format!("{}.service", files.len()));
            fs::write(files.entry(text).or_insert(path), text).unwrap();
        }
        let paths: Vec<_> = files.values().cloned().collect();
        for read in readers {
            let meanings: BTreeMap<_, _> = files.keys().copied().zip(read(&paths)).collect();
            assert_eq!(meanings.len(), files.len());
            rounds.iter().for_each(|round| round.check(&meanings));
        }
    }
}

impl Round {
    fn check(&self, meanings: &BTreeMap<&String, Option<Meaning>>) {
        let story = &self.story;
        assert!(meanings[&self.parts[0]].is_some(), "the program refuses the base: {story}");
        let merged = meanings[&self.merged].as_ref().unwrap_or_else(|| panic!("the program refuses it: {story}"));
        // cmmc also takes what it writes more plainly, such as spaces around the `=` of a name.
        let parts: Vec<_> = self.parts.iter().filter_map(|part| meanings[part].as_ref()).collect();
        for (key, values) in parts.iter().copied().flatten() {
            assert_eq!(merged.get(key), Some(values), "{key:?} differs: {story}");
        }
        if parts.len() == self.parts.len() {
            let stranger = merged.keys().find(|key| parts.iter().all(|part| !part.contains_key(*key)));
            assert_eq!(stranger, None, "no part has this key: {story}");
        }
    }
}

fn as_saved(rng: &mut Rng, text: &str) -> String {
    match rng.u8(..6) {
        0 => text.replace('\n', "\r\n"),
        1 => text.strip_suffix('\n').unwrap_or(text).into(),
        2 => format!("\u{feff}{text}"),
        _ => text.into(),
    }
}

pub fn meaning<K: Into<String>, V: Into<String>>(pairs: impl IntoIterator<Item = (K, V)>) -> Meaning {
    let mut meaning = Meaning::new();
    for (key, value) in pairs {
        meaning.entry(key.into()).or_default().push(value.into());
    }
    meaning
}

/// Runs a program for each file. `parse` gets its output, unless it fails.
pub fn each(files: &[PathBuf], command: impl Fn(&Path) -> Command, parse: fn(&str) -> Meaning) -> Vec<Option<Meaning>> {
    let read = |file: &PathBuf| {
        let output = Output::of(&mut command(file));
        (output.code == 0 && output.stderr.is_empty()).then(|| parse(&output.stdout))
    };
    files.iter().map(read).collect()
}

/// Runs a program that prints a line of JSON for each file: null, or a list of pairs.
pub fn all(files: &[PathBuf], command: &mut Command) -> Vec<Option<Meaning>> {
    let output = Output::of(command.args(files));
    assert_eq!(output.code, 0, "{output}");
    let read = |line| serde_json::from_str::<Option<Vec<(String, String)>>>(line).unwrap().map(meaning);
    output.stdout.lines().map(read).collect()
}

/// A source file in `readers/`.
pub fn reader(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/readers").join(name)
}

/// The Go program that reads the files with a library: `ini` or `env`.
pub fn go(library: &str) -> Command {
    let libraries = Debian::unpack(&["golang-gopkg-ini.v1-dev", "golang-github-joho-godotenv-dev"]).unwrap();
    let mut go = Command::new("go");
    go.env("GO111MODULE", "off").env("GOPATH", libraries.0.join("usr/share/gocode"));
    go.arg("run").arg(reader("settings.go")).arg(library);
    go
}
