//! For generated files, as sops wrote them and after an edit, we give what `sops decrypt` gives or refuse as it does.

use std::{env, fmt::Write as _};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use cmmc_shared::{api::API_VERSION, format::document};
use fastrand::Rng;
use serde::Deserialize as _;
use serde_json::{Value, json};

use super::sops::{Key, decrypting, render_items};

const SEEDS: u64 = 40;
const EDITS_PER_FILE: usize = 3;

/// Each list is separated by spaces.
const YAML_SCALARS: &str = r#"word yes on N 'off' true False TRUE ~ null '' "" 0 -7 +1 007 0o17 089 0x1F 0b11 1_000 1.0
    1.50 .5 1e3 1e6 1e21 1e-7 1e999 123456789.5 2.98023223876953125e-8 .inf -.Inf .nan 9223372036854775807
    123456789012345678901 2001-02-03 2001-2-3 2001-02-30 2001-02-03T04:05:06.10+00:00 2001-2-3t4:5:6-07:30 12:30 '5'
    'True' '1.5' '2001-02-03T00:00:00Z' 'ENC[x]' 'ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:comment]' é 😀 <<
    "two\nlines\n" "a\n#\x20private\n" "\ttab" "\x7f\N" '#' [] {}"#;
const TAGGED_SCALARS: [&str; 5] = ["!!binary /w==", "!!str 5", "!!float 5", "!!int '5'", "!own 5"];
const JSON_SCALARS: &str = r#""word" "yes" "" "5" "True" "ENC[x]" "2001-02-03" "<é\ud83d\ude00>" "\u007f\u0085\u2028"
    "a\nb" true false null 0 -0 -7 1.0 1.50 1e6 1e20 1e21 1E-7 0.00001 12345678901234567890 9007199254740993 [] {}"#;
const KEYS: &str = "a b data on y é k1 K a:b a{ - x_unencrypted x_secret _secret sops_ '5' 'true' <<";
const COMMENTS: [&str; 3] = ["# private", "# public", "# other"];
const REGEXES: &str = r"^(a|data)$ ^\w$ \W (?i)^k \d$ _secret\b a{ ^.{2,4}$ [^a-z] [a&&b] [[:upper:]] []a-] \Qa:\E
    ^(?P<n>b|on)\z \Ba . ^(?!a) *a (a [a a** \Z ^a|b+?$ [\d_-]";
const TYPES: [&str; 8] = ["str", "int", "float", "bool", "time", "bytes", "comment", "other"];
/// A piece of the metadata in YAML, and what replaces it.
const METADATA_EDITS: [(&str, &str); 16] = [
    ("Z\"\n    mac", "+00:00\"\n    mac"),
    ("Z\"\n    mac", ".25Z\"\n    mac"),
    ("Z\"\n    mac", "+01:00\"\n    mac"),
    ("Z\"\n    mac", "z\"\n    mac"),
    ("lastmodified: \"", "lastmodified: !!timestamp \""),
    ("lastmodified:", "LastModified:"),
    ("    version:", "    encrypted_suffix: _secret\n    version:"),
    ("    version:", "    Unencrypted_Regex: ''\n    version:"),
    ("    version: ", "    version: v"),
    ("    version:", "    release:"),
    ("    unencrypted_suffix: _unencrypted\n", ""),
    ("    unencrypted_", "    encrypted_"),
    ("mac_only_encrypted: true", "mac_only_encrypted: 'T'"),
    ("mac_only_encrypted: true", "mac_only_encrypted: 2"),
    ("mac_only_encrypted: true", "mac_only_encrypted: yes"),
    ("mac_only_encrypted: true", "mac_only_encrypted: false"),
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn word(rng: &mut Rng, words: &'static str) -> &'static str {
    pick(rng, &words.split_ascii_whitespace().collect::<Vec<_>>())
}

fn keys(rng: &mut Rng) -> Vec<&'static str> {
    let mut keys: Vec<_> = KEYS.split(' ').collect();
    rng.shuffle(&mut keys);
    keys.truncate(rng.usize(1..5));
    keys
}

fn yaml_scalar(rng: &mut Rng) -> &'static str {
    if rng.u8(..12) == 0 { pick(rng, &TAGGED_SCALARS) } else { word(rng, YAML_SCALARS) }
}

/// A map if there are `keys`, or else a list.
fn yaml_block(rng: &mut Rng, keys: Option<Vec<&str>>, depth: usize) -> String {
    let leads = match keys {
        Some(keys) => keys.iter().map(|key| format!("{key}:")).collect(),
        None => vec!["-".to_owned(); rng.usize(1..4)],
    };
    let (pad, mut out) = ("  ".repeat(depth), String::new());
    for lead in leads {
        if rng.u8(..4) == 0 {
            let _ = writeln!(out, "{pad}{}", pick(rng, &COMMENTS));
        }
        let value = match rng.u8(if depth < 3 { 0..9 } else { 3..9 }) {
            _ if lead == "<<:" => format!(" {}\n", pick(rng, &["*shared", "[*shared, {k2: 2}]"])),
            0 | 1 => {
                let keys = self::keys(rng);
                format!("\n{}", yaml_block(rng, Some(keys), depth + 1))
            }
            2 => format!("\n{}", yaml_block(rng, None, depth + 1)),
            3 => format!(" {} {}\n", yaml_scalar(rng), pick(rng, &COMMENTS)),
            _ => format!(" {}\n", yaml_scalar(rng)),
        };
        let _ = write!(out, "{pad}{lead}{value}");
    }
    if rng.u8(..8) == 0 {
        let _ = writeln!(out, "{pad}{}", pick(rng, &COMMENTS));
    }
    out
}

fn yaml_document(rng: &mut Rng) -> String {
    let keys = keys(rng);
    format!("shared: &shared\n  k0: {}\n{}", yaml_scalar(rng), yaml_block(rng, Some(keys), 0))
}

fn json_object(rng: &mut Rng, depth: usize) -> String {
    let keys = keys(rng);
    let member = |key: &str| format!("\"{}\": {}", key.trim_matches('\''), json_value(rng, depth + 1));
    format!("{{{}}}", keys.into_iter().map(member).collect::<Vec<_>>().join(", "))
}

fn json_value(rng: &mut Rng, depth: usize) -> String {
    match rng.u8(if depth < 3 { 0..6 } else { 2..6 }) {
        0 => json_object(rng, depth),
        1 => format!("[{}, {}]", json_value(rng, depth + 1), json_value(rng, depth + 1)),
        _ => word(rng, JSON_SCALARS).into(),
    }
}

/// A form, and a clear text in it.
fn clear_text(rng: &mut Rng) -> (&'static str, String) {
    match rng.u8(..12) {
        0 => ("binary", yaml_block(rng, None, 0)),
        1 => ("json", format!("{{\"data\": {}}}", pick(rng, &["5", "1.5", "true", "null", "[\"a\"]"]))),
        2..5 => ("json", json_object(rng, 0)),
        5 => ("yaml", format!("{}---\n{}", yaml_document(rng), yaml_document(rng))),
        _ => ("yaml", yaml_document(rng)),
    }
}

fn flags(rng: &mut Rng) -> Vec<&'static str> {
    let mut flags = match rng.u8(..10) {
        0 => vec![],
        1 => vec!["--unencrypted-suffix", pick(rng, &["a", "_secret"])],
        2 => vec!["--encrypted-suffix", pick(rng, &["a", "_secret"])],
        3 | 4 => vec!["--unencrypted-regex", word(rng, REGEXES)],
        5..8 => vec!["--encrypted-regex", word(rng, REGEXES)],
        8 => vec!["--unencrypted-comment-regex", "^ public$"],
        _ => vec!["--encrypted-comment-regex", "private"],
    };
    flags.extend(rng.bool().then_some("--mac-only-encrypted"));
    flags
}

/// Adds, removes, moves, renames, retypes or respells a value, or changes the metadata.
fn edit(rng: &mut Rng, form: &str, file: &str) -> String {
    let is_yaml = form == "yaml";
    if is_yaml && rng.u8(..5) == 0 {
        let edits: Vec<_> = METADATA_EDITS.into_iter().filter(|(old, _)| file.contains(old)).collect();
        let (old, new) = pick(rng, &edits);
        return file.replace(old, new);
    }
    let mut lines: Vec<_> = file.lines().map(str::to_owned).collect();
    let end = lines.iter().position(|line| line == "sops:" || line == "\t\"sops\": {").unwrap();
    let body = usize::from(!is_yaml)..end;
    let (at, other) = (rng.usize(body.clone()), rng.usize(body));
    let line = lines[at].clone();
    let pad = &line[..line.len() - line.trim_start().len()];
    let (value, comma) = if is_yaml { (yaml_scalar(rng), "") } else { (word(rng, JSON_SCALARS), ",") };
    // sops 3.13.1 rounds this one, and later releases do not.
    let value = value.replace("9007199254740993", "1");
    // sops can crash on a `#` comment that claims another type. We drop those unread.
    let typed = line.split_once(",type:").filter(|(start, _)| !start.contains("#ENC["));
    match (rng.u8(..8), typed, line.split_once(": ")) {
        (0, ..) => drop(lines.remove(at)),
        (1, ..) => lines.swap(at, other),
        (2 | 3, Some((start, kind)), _) => {
            lines[at] = format!("{start},type:{}{}", pick(rng, &TYPES), kind.trim_start_matches(char::is_alphabetic));
        }
        (2, None, _) if is_yaml => lines[at] = line.replace('"', ""),
        (3 | 4, _, Some((key, _))) => lines[at] = format!("{key}: {value}{comma}"),
        (5, _, Some((_, value))) => lines[at] = format!("{pad}\"renamed\": {value}"),
        _ if line.trim_start().starts_with("- ") => lines.insert(at, format!("{pad}- {value}")),
        _ if is_yaml => {
            let key = word(rng, "new new_secret new_unencrypted no 7 false 2001-02-03");
            lines.insert(at, format!("{pad}{key}: {value}"));
        }
        _ => lines.insert(at, format!("{pad}\"{}\": {value},", word(rng, "new new_secret new_unencrypted"))),
    }
    lines.join("\n") + "\n"
}

struct Case {
    seed: u64,
    form: &'static str,
    file: String,
    /// None if sops refuses the file.
    clear: Option<String>,
}

fn cases(key: &Key, seed: u64) -> Vec<Case> {
    let rng = &mut Rng::with_seed(seed);
    let (form, text) = clear_text(rng);
    let encrypted = key.sops("encrypt", form, &text, &flags(rng));
    if encrypted.code != 0 {
        return Vec::new();
    }
    // An edit could make a binary file a JSON one, and only sops is told which it is.
    let edits = if form == "binary" || text.starts_with("{\"data\"") { 0 } else { EDITS_PER_FILE };
    let mut files: Vec<_> = (0..edits).map(|_| edit(rng, form, &encrypted.stdout)).collect();
    files.push(encrypted.stdout);
    let case = |file: String| {
        let output = key.sops("decrypt", form, &file, &[]);
        Case { seed, form, file, clear: (output.code == 0).then_some(output.stdout) }
    };
    files.into_iter().map(case).collect()
}

/// For each case, from one run of `render`, the clear text or the line that refuses it.
fn render(key: &Key, cases: &[Case]) -> Vec<Result<String, String>> {
    let object = |version: &str, kind: &str, name: &str, field: &str, body: Value| {
        let metadata = json!({"name": name, "labels": {"is": name}});
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, field: body})
    };
    let names: Vec<_> = (0..cases.len()).map(|index| format!("case-{index:04}")).collect();
    let mut items = vec![object("v1", "Secret", "keys", "stringData", json!({"one.agekey": key.file}))];
    let mut target = json!({"target": "out", "targetKind": "Secret"});
    for (name, case) in names.iter().zip(cases) {
        let mut source = decrypting(&json!({"is": name}));
        source["target"]["data"] = json!(name);
        target["data"][name] = json!({"strategy": "Concat"});
        items.push(object(API_VERSION, "MergeSource", name, "spec", source));
        items.push(object("v1", "ConfigMap", name, "data", json!({"k": case.file})));
    }
    items.push(object(API_VERSION, "MergeTarget", "auth", "spec", target));
    let output = render_items(&items, &["-o", "json"]);
    let list: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
    let result = |name: &String| {
        let value = list["items"][0]["data"][name].as_str().filter(|value| !value.is_empty());
        let text = value.map(|value| String::from_utf8(BASE64_STANDARD.decode(value).unwrap()).unwrap());
        text.ok_or_else(|| output.stderr.lines().filter(|line| line.contains(name)).collect())
    };
    names.iter().map(result).collect()
}

/// What a text means, with its keys in order. YAML is read twice: as YAML 1.2, and as Kubernetes reads it.
fn meaning(form: &str, text: &str) -> String {
    match form {
        "yaml" => {
            let documents = serde_yaml::Deserializer::from_str(text).map(serde_yaml::Value::deserialize);
            let documents = documents.collect::<Result<Vec<_>, _>>().unwrap_or_else(|error| panic!("{error}:\n{text}"));
            let nodes = document::parse(text).ok();
            let values = nodes.map(|nodes| nodes.iter().map(document::Node::to_json).collect::<Value>());
            format!("{documents:?}\n{values:?}")
        }
        "json" => format!("{:?}", serde_json::from_str::<serde_yaml::Value>(text).ok()),
        _ => text.to_owned(),
    }
}

#[test]
fn we_give_what_sops_decrypt_gives_and_refuse_what_it_refuses() {
    let key = Key::generate();
    let factor = env::var("CMMC_SEEDS").map_or(1, |factor| factor.parse().expect("CMMC_SEEDS is a number"));
    let (mut given, mut refused, mut failures) = (0, 0, Vec::new());
    for batch in 0..factor {
        let cases: Vec<_> = (batch * SEEDS..(batch + 1) * SEEDS).flat_map(|seed| cases(&key, seed)).collect();
        for (Case { seed, form, file, clear }, ours) in cases.iter().zip(render(&key, &cases)) {
            match (clear, &ours) {
                (Some(clear), Ok(ours)) if meaning(form, clear) == meaning(form, ours) => given += 1,
                (None, Err(problem)) if problem.contains("Decryption") => refused += 1,
                _ => failures.push(format!("seed {seed}:\n{file}sops: {clear:?}\nours: {ours:?}\n")),
            }
        }
    }
    let counts = format!("{given} files given, {refused} refused, {} wrong", failures.len());
    println!("{counts}");
    assert!(failures.is_empty(), "{}\n{counts}", failures.join("\n"));
    assert!(given >= SEEDS && refused >= SEEDS, "{counts}");
}
