//! Each dialect of `Env`, against its programs.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use cmmc_e2e::{Tool, tools::Debian};
use serde_json::{Value, json};

use crate::trial::{Meaning, Trial, all, each, go, meaning};

const PYTHON_DOTENV: &str = "
import dotenv, json, sys
for path in sys.argv[1:]:
    print(json.dumps([[name, str(value)] for name, value in dotenv.dotenv_values(path).items()]))
";

const LINES: &[&str] = &[
    "@=1\n",
    "%=@\n",
    "export %=\"a b\"\n",
    "@='$a # b' # note\n",
    "@=\n",
    "@=\"a\nb=\\\"c\\\" d\"\n",
    "@='a\n# b'\n",
    "HOST=h\n@=http://${HOST}/$HOST\n",
    "@=\"${PASSWORD}\"\n",
    "@=$(echo)\n",
    "@=1 ADMIN=yes\n",
];

const BASES: &[&str] = &["", "PASSWORD=secret\n", "# note\nexport one=\"a\nb\"\nPASSWORD=1\nPASSWORD='2' # note"];

fn shell(name: &str, files: &[PathBuf]) -> Vec<Option<Meaning>> {
    let source = |file: &Path| {
        let mut shell = Command::new(format!("/bin/{name}"));
        shell
            .env_clear()
            .current_dir(file.parent().unwrap())
            .args(["-eac", ". \"$0\"; /usr/bin/env -0 -u EPOCHREALTIME -u EPOCHSECONDS -u SRANDOM"])
            .arg(file);
        shell
    };
    each(files, source, |text| meaning(text.split_terminator('\0').filter_map(|pair| pair.split_once('='))))
}

fn godotenv(files: &[PathBuf]) -> Vec<Option<Meaning>> {
    all(files, &mut go("env"))
}

fn python_dotenv(files: &[PathBuf]) -> Vec<Option<Meaning>> {
    let library = Debian::unpack(&["python3-dotenv"]).unwrap().0.join("usr/lib/python3/dist-packages");
    all(files, Command::new("python3").env("PYTHONPATH", library).args(["-c", PYTHON_DOTENV]))
}

#[test]
fn without_a_dialect_shells_and_libraries_read_the_parts() {
    let trial = Trial { settings: json!({"strategy": "Env"}), bases: BASES, headers: &[""], lines: LINES, seeds: 200 };
    trial.judge(&[&|files| shell("sh", files), &|files| shell("bash", files), &godotenv, &python_dotenv]);
}

#[test]
fn no_name_goes_into_a_construct_of_a_shell_script() {
    let bases = &["if false; then\n  one=1\nfi\n", "two=a\\\nb\nname() {\n  three=1\n}\n"];
    let trial = Trial { settings: json!({"strategy": "Env"}), bases, headers: &[""], lines: &LINES[..7], seeds: 40 };
    trial.judge(&[&|files| shell("sh", files)]);
}

#[test]
fn the_dotenv_libraries_read_the_parts() {
    let lines = &[LINES, &["@=it's a (b)\n", "@.x=\"a\\nb\"\n"]].concat();
    let settings = json!({"strategy": "Env", "dialect": "Dotenv"});
    Trial { settings, bases: BASES, headers: &[""], lines, seeds: 300 }.judge(&[&godotenv, &python_dotenv]);
}

#[test]
fn kubectl_reads_the_parts() {
    let create = |file: &Path| {
        let mut kubectl = Command::new(Tool::Kubectl.path().unwrap());
        kubectl.env("KUBECONFIG", file.with_file_name("none")).env("KUBERC", "off");
        kubectl.args([
            "create",
            "configmap",
            "x",
            "--dry-run=client",
            "--validate=false",
            "-o",
            "json",
            "--from-env-file",
        ]);
        kubectl.arg(file);
        kubectl
    };
    let parse = |text: &str| {
        let config_map: Value = serde_json::from_str(text).unwrap();
        meaning(config_map["data"].as_object().into_iter().flatten().map(|(key, value)| (key, value.to_string())))
    };
    let lines = &["@=1\n", "%=@\n", "  @.x-y= it's $(not) run # nor cut \n", "@=\"a\n", "@=c:\\\n", "export @=1\n"];
    let bases = &["", "# note\none=\"a\nk=\\"];
    let settings = json!({"strategy": "Env", "dialect": "Literal"});
    Trial { settings, bases, headers: &[""], lines, seeds: 25 }.judge(&[&|files| each(files, create, parse)]);
}
