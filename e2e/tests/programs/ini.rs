//! Each dialect of `Ini`, against its program.

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use cmmc_e2e::{Output, tools::Debian};
use serde_json::json;

use crate::trial::{Meaning, Trial, all, each, go, meaning};

const HEADERS: &[&str] = &["[s]\n", "[t]\n", "[@]\n", "\n; note\n[%]\n"];

const CONFIGPARSER: &str = "
import configparser, json, sys
for path in sys.argv[2:]:
    parser = configparser.RawConfigParser()
    try:
        parser.read_string(sys.argv[1] + open(path, encoding='utf-8').read())
        print(json.dumps([[f'{name}/{key}', value] for name in parser for key, value in parser[name].items()]))
    except configparser.Error:
        print('null')
";

const PHP: &str = r#"
foreach (array_slice($argv, 1) as $path) {
    $sections = @parse_ini_file($path, true);
    $pairs = [];
    foreach ($sections ?: [] as $name => $keys) {
        foreach ((array) $keys as $key => $values) {
            foreach ((array) $values as $index => $value) {
                $pairs[] = ["$name/$key/$index", json_encode($value)];
            }
        }
    }
    echo $sections === false ? "null" : json_encode($pairs), "\n";
}"#;

fn python(files: &[PathBuf]) -> Vec<Option<Meaning>> {
    all(files, Command::new("python3").args(["-c", CONFIGPARSER, ""]))
}

/// As a program does that allows keys above the first section.
fn python_with_top(files: &[PathBuf]) -> Vec<Option<Meaning>> {
    all(files, Command::new("python3").args(["-c", CONFIGPARSER, "[the top]\n"]))
}

fn go_ini(files: &[PathBuf]) -> Vec<Option<Meaning>> {
    all(files, &mut go("ini"))
}

#[test]
fn without_a_dialect_python_and_go_read_the_parts() {
    let lines = &["@ = 1\n", "@=a b\n", "% = @\n", "@: v\n", "@ =\n", "@ = \"q\"\n", "@ = http://a/#b\n", "# note\n"];
    let bases = &["", "; note\n[s]\nbase = 1\n", "[s]\n  base = 1\n  One = 2\n\n[t]\n"];
    Trial { settings: json!({"strategy": "Ini"}), bases, headers: HEADERS, lines, seeds: 300 }
        .judge(&[&python_with_top, &go_ini]);
}

#[test]
fn without_a_dialect_no_key_goes_into_a_value_of_the_base() {
    let trial = |bases| Trial {
        settings: json!({"strategy": "Ini"}),
        bases,
        headers: HEADERS,
        lines: &["@ = 1\n", "% = @\n"],
        seeds: 100,
    };
    trial(&["[s]\nlist =\n    [\"a\"]\n\n    [b]\none = 1\n", "[t]\nenv = A=1,\n  # note\n  B=2"])
        .judge(&[&python_with_top]);
    trial(&["[s]\ntext = \"\"\"a\n[t]\n; b\"\"\"\n", "[s]\nlong = a \\\nb\n[t]\nkey = `\n\n`\n"]).judge(&[&go_ini]);
}

#[test]
fn configparser_reads_the_parts() {
    let lines = &["@ = 1\n", "% = @\n", "@: a=b\n", "@ =\n  a\n\n  # note\n  [b]\n", "@ = A=1,\n\tB=2\n", "@ = c:\\\n"];
    let bases = &["", "[s]\nlist =\n    [\"a\", \"b\"]\nOne = 1\n", "[s]\n    deep = 1\n        more\n  [t]\n  k = \\"];
    let settings = json!({"strategy": "Ini", "dialect": "Python"});
    Trial { settings, bases, headers: HEADERS, lines, seeds: 300 }.judge(&[&python]);
}

#[test]
fn go_reads_the_parts() {
    let lines = &[
        "@ = 1 ; note\n",
        "% = @\n",
        "\"%\" = 'a'\n",
        "`@=x`: 1\n",
        "@ = a \\\n  b # c\n",
        "@ = \"\"\"a\n[b]\n; c\"\"\"\n",
        "@ = `a # b`\n",
    ];
    let bases = &["", "one = 1\n[s]\n\"two\" = \"\"\"\n[t]\n\"\"\"\n", "[s]\nk = a \\\n  b\n[DEFAULT]\nOne = 1\n"];
    let settings = json!({"strategy": "Ini", "dialect": "Go"});
    let headers = &[HEADERS, &["", "[DEFAULT]\n"]].concat();
    Trial { settings, bases, headers, lines, seeds: 300 }.judge(&[&go_ini]);
}

#[test]
fn git_reads_the_parts() {
    let git = |file: &_| {
        let mut git = Command::new("git");
        git.args(["config", "--no-includes", "--null", "--list", "--file"]).arg(file);
        git
    };
    let parse =
        |text: &str| meaning(text.split_terminator('\0').map(|it| it.split_once('\n').unwrap_or((it, "(none)"))));
    let lines =
        &["\t@ = 1 # note\n", "% = @\n", "%\n", "@ = \"a ; b\" c\\t\\\"\n", "@ = a \\\n  b\n", "@ = \"a\\\n[b]\"\n"];
    let bases = &["", "[s]\n\tone = 1\n\tone = 2\n[T \"Sub\"]\n\ttwo\n", "[s]\nk = a \\\n[t]\n[s]\nj = 1"];
    let headers = &[HEADERS, &["[t \"Sub\"]\n", "[t \"sub\"]\n", "[T.Sub]\n"]].concat();
    let settings = json!({"strategy": "Ini", "dialect": "Git"});
    Trial { settings, bases, headers, lines, seeds: 200 }.judge(&[&|files| each(files, git, parse)]);
}

#[test]
fn mariadb_reads_the_parts() {
    let program = Debian::unpack(&["mariadb-client-core"]).unwrap().program("my_print_defaults");
    let print = |file: &std::path::Path| {
        let mut print = Command::new(&program);
        print.arg(format!("--defaults-file={}", file.display())).arg("s");
        print
    };
    let parse = |text: &str| {
        let options = text.lines().filter_map(|line| line.strip_prefix("--"));
        let pairs = options.map(|option| option.split_once('=').unwrap_or((option, "(none)")));
        meaning(pairs.map(|(name, value)| (name.to_lowercase().replace('-', "_"), value)))
    };
    let lines = &["@ = 1 # note\n", "%-x = @\n", "%_x = @\n", "%\n", "@ = \"a # b\"\n", "@='a\\tb'\n", "@ = c:\\\n"];
    let bases = &["", "[s]\none-x = 1\none_x = 2\nskip-two\n", "# note\n[S]\nk = \\\n[t]\n"];
    let settings = json!({"strategy": "Ini", "dialect": "MySQL"});
    let headers = &["[s]\n", "[S]\n", "[t]\n"];
    Trial { settings, bases, headers, lines, seeds: 200 }.judge(&[&|files| each(files, print, parse)]);
}

#[test]
fn php_reads_the_parts() {
    let debian = Debian::unpack(&["php-cli"]).unwrap();
    let php = |files: &[PathBuf]| {
        let mut php = Command::new(debian.program("php.default"));
        all(files, php.envs(debian.environment().unwrap()).args(["-n", "-r", PHP]))
    };
    let lines = &[
        "@ = 1 ; note\n",
        "% = @\n",
        "%[] = @\n",
        "%[@] = 'a b'\n",
        "@ = \"a ; \\\"b\\\" ${HOME}\"\n",
        "@ = E_ALL & ~E_NOTICE\n",
        "@ = /run/$pool.sock\n",
        "@ = Off\n",
    ];
    let bases = &["", "[s]\none[] = gd\none[] = intl\n", "; note\n[t]\ntext = \"a\nb\"\ntwo[k] = 1"];
    let settings = json!({"strategy": "Ini", "dialect": "PHP"});
    Trial { settings, bases, headers: HEADERS, lines, seeds: 400 }.judge(&[&php]);
}

/// The settings that `systemd-analyze verify` shows. A line that it cannot parse counts as a refusal.
fn systemd(files: &[PathBuf]) -> Vec<Option<Meaning>> {
    let folder = tempfile::tempdir().unwrap();
    let unit = |file: &PathBuf| {
        let path = folder.path().join(file.file_name().unwrap());
        // The last line is in no section of the file's own.
        let text = fs::read_to_string(file).unwrap() + "\n\n[Service]\nExecStart=/bin/true\n";
        fs::write(&path, text).unwrap();
        path
    };
    let units: Vec<_> = files.iter().map(unit).collect();
    let mut verify = Command::new("systemd-analyze");
    let output = Output::of(verify.env("SYSTEMD_LOG_LEVEL", "debug").args(["verify", "--man=no"]).args(&units));
    let is_unparsed =
        |line: &&str| ["Missing '='", "outside of section", "section header"].iter().any(|it| line.contains(it));
    let refused: BTreeSet<_> =
        output.stderr.lines().filter(is_unparsed).filter_map(|line| line.split(':').next()).collect();
    let read = |unit: &PathBuf| {
        let (_, dump) = output.stdout.split_once(&format!("-> Unit {}:", unit.file_name()?.display()))?;
        let pairs = dump.split("-> Unit ").next()?.lines().filter_map(|line| line.trim_start().split_once(": "));
        let shown = ["Description", "Documentation", "Environment", "PassEnvironment", "UnsetEnvironment"];
        let is_set = |(key, value): &(&str, &str)| shown.contains(key) && !value.ends_with(".service");
        (!refused.contains(unit.to_str()?)).then(|| meaning(pairs.filter(is_set)))
    };
    units.iter().map(read).collect()
}

#[test]
fn systemd_reads_the_parts() {
    let lines = &[
        "[Service]\nEnvironment=@=1\n",
        "[Service]\nEnvironment=@=1 \\\n# note\n  @=2\nPassEnvironment=@\nEnvironment=@=3\n",
        "[Service]\n  UnsetEnvironment = @ \\\n@\n",
        "[Unit]\nDescription=@ # \"a\\\\\n",
        "[Unit]\nDescription=@ \\\n[Service]\n",
        "[Unit]\nDocumentation=man:@\n",
        "[X-@]\nKey=@\n",
        "[X-@]\nKey=@\n",
    ];
    let bases =
        &["", "[Unit]\nDocumentation=man:a\nDocumentation=man:b\n", "[Service]\nPassEnvironment=A \\\n  B\n; note"];
    let settings = json!({"strategy": "Ini", "dialect": "Systemd"});
    Trial { settings, bases, headers: &[""], lines, seeds: 60 }.judge(&[&systemd]);
}
