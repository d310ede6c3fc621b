//! In documents of many styles, an entry adds its own lines and no others, and leaves the same bytes when it goes.

use std::fmt::Write as _;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::world::{World, id};

struct Author {
    rng: Rng,
    text: String,
    words: usize,
    /// The paths of the lists and maps in block style that have no anchor, each with whether it is a list.
    places: Vec<(Vec<String>, bool)>,
    anchors: Vec<String>,
}

impl Author {
    fn word(&mut self) -> String {
        self.words += 1;
        format!("w{}", self.words)
    }

    fn line(&mut self, column: usize, content: &str) {
        match self.rng.u8(..8) {
            0 => self.text.push('\n'),
            1 => drop(writeln!(self.text, "{:column$}# it's: a comment", "")),
            _ => {}
        }
        let comment = ["", "", "", " # note", "    # it's"][self.rng.usize(..5)];
        let _ = writeln!(self.text, "{:column$}{content}{comment}", "");
    }

    /// A value that no entry is added to.
    fn leaf(&mut self, column: usize, lead: &str) {
        let word = self.word();
        let value = match self.rng.u8(..8) {
            0 => format!("'{word} # no comment'"),
            1 => format!("  \"{word}\""),
            2 => format!("[{word},  {{k: v}}]"),
            3 => "|".into(),
            4 => format!("&{word} {{{word}: 1}}"),
            5 if !self.anchors.is_empty() => format!("*{}", self.anchors[self.rng.usize(..self.anchors.len())]),
            _ => word.clone(),
        };
        self.line(column, &format!("{lead} {value}"));
        if value == "|" {
            let _ = writeln!(self.text, "{0:column$}  {word}\n{0:column$}  # text", "");
        }
        self.anchors.extend(value.starts_with('&').then_some(word));
    }

    fn collection(&mut self, column: usize, path: &[String], is_list: bool) {
        self.places.push((path.to_vec(), is_list));
        for _ in 0..self.rng.usize(1..4) {
            let key = self.word();
            if is_list {
                self.leaf(column, "-");
            } else if path.len() < 3 && self.rng.bool() {
                self.line(column, &format!("{key}:"));
                let is_list = self.rng.bool();
                let deeper = column + self.rng.usize(usize::from(!is_list)..5);
                self.collection(deeper, &[path, &[key]].concat(), is_list);
            } else {
                self.leaf(column, &format!("{key}:"));
            }
        }
    }
}

fn meaning(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap_or_else(|error| panic!("{error}:\n{text}"))
}

#[test]
fn an_entry_that_comes_and_goes_changes_only_its_own_lines() {
    for seed in 0..300 {
        let mut author =
            Author { rng: Rng::with_seed(seed), text: String::new(), words: 0, places: vec![], anchors: vec![] };
        author.text.push_str(["", "---\n", "# head\n\n"][author.rng.usize(..3)]);
        let is_list = author.rng.u8(..4) == 0;
        author.collection(0, &[], is_list);
        let Author { mut rng, mut text, places, .. } = author;
        // A block scalar at the very end needs its newline.
        if rng.bool() && !text.ends_with("# text\n") {
            text.pop();
        }
        let text = if rng.bool() { text.replace('\n', "\r\n") } else { text };

        let ((path, is_list), mut wanted) = (&places[rng.usize(..places.len())], meaning(&text));
        let (entry, place) = (json!({"new": {"x": [1]}}), path.iter().fold(&mut wanted, |node, key| &mut node[key]));
        match place {
            Value::Array(items) => items.push(entry.clone()),
            map => map["new"] = entry["new"].clone(),
        }
        let fragment =
            path.iter().rfold(if *is_list { json!([entry]) } else { entry }, |inner, key| json!({key: inner}));

        let mut world = World::new(&json!({"strategy": "Yaml"}));
        world.put("home/out", "k", &text);
        world.put("a", "k", &fragment.to_string());
        world.reconcile("t");
        let merged = world.value().unwrap();
        assert_eq!(meaning(merged), wanted, "seed {seed}:\n{merged}");
        let is_new = |line: &&str| ["\"new\"", "\"x\"", "- 1"].iter().any(|it| line.contains(it));
        assert!(
            merged.lines().filter(|line| !is_new(line)).eq(text.lines()),
            "seed {seed}:\n{text}\nbecomes\n{merged}"
        );

        // The status has a copy of the base, which must not be what brings the layout back.
        world.lose_status();
        world.objects.remove(&id("a"));
        world.reconcile("t");
        assert_eq!(world.value(), Some(&*text), "seed {seed}");
    }
}
