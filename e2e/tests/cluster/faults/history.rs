//! One target's random history, with a model of what every version of it must hold.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use cmmc_e2e::{Kind, Plane, Versions, eventually};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixture::Fixture;

const SCHEMA: &str = r#"{"type": "array", "items": {"type": "object", "required": ["role"]}}"#;
const INVALID: &str = "- 5\n";

pub struct History<'a> {
    pub fixture: Fixture<'a>,
    rng: Rng,
    /// Under `Yaml` the key is shared with another writer, and an entry moves between sources.
    is_yaml: bool,
    /// The text of each selected source, by name.
    sources: BTreeMap<&'static str, String>,
    /// The label that the MergeSource selects by.
    label: String,
    foreign: Vec<String>,
    edits: usize,
    versions: Versions,
    /// What was done, for the message of a failure.
    log: Vec<String>,
}

fn item(role: &str) -> String {
    format!("- role: {role}\n")
}

/// The roles in a value, if it is valid and has none twice.
fn roles(value: &str) -> Result<BTreeSet<String>> {
    let items: Vec<BTreeMap<String, String>> = serde_yaml::from_str(value).context("it is invalid")?;
    let roles: BTreeSet<_> = items.iter().filter_map(|item| item.get("role").cloned()).collect();
    ensure!(roles.len() == items.len(), "an entry is doubled");
    Ok(roles)
}

/// Checks each value in turn. A role of the other writer is wanted from the first value that has it.
pub fn check<'v>(values: impl IntoIterator<Item = &'v str>, throughout: &[&str]) -> Result<()> {
    let mut wanted: BTreeSet<_> = throughout.iter().map(ToString::to_string).collect();
    for value in values {
        let roles = roles(value).with_context(|| format!("in this version:\n{value}"))?;
        ensure!(wanted.is_subset(&roles), "{:?} lost in this version:\n{value}", wanted.difference(&roles));
        wanted.extend(roles.into_iter().filter(|role| role.starts_with("foreign")));
    }
    Ok(())
}

impl<'a> History<'a> {
    /// Applies everything. It is checked from [`Self::begin`] on.
    pub fn new(plane: &'a Plane, seed: u64) -> Self {
        let fixture = Fixture::on(plane);
        let is_yaml = !seed.is_multiple_of(3);
        let sources = [
            ("steady", item("steady")),
            ("left", if is_yaml { item("mover") } else { String::new() }),
            ("right", String::new()),
        ];
        fixture.config_map(&fixture.platform, "out", &json!({}), &json!({"k": item("base")}));
        let history = Self {
            versions: plane.versions(Kind::ConfigMap, &fixture.platform, "out"),
            label: fixture.scope.name("label"),
            log: vec![format!("seed {seed} in {}", fixture.platform)],
            fixture,
            rng: Rng::with_seed(seed),
            is_yaml,
            sources: sources.into(),
            foreign: Vec::new(),
            edits: 0,
        };
        history.apply_sources(&[&history.label]);
        history.apply_merge_source();
        history.apply_merge_target();
        history
    }

    fn apply_sources(&self, labels: &[&String]) {
        let labels: Value = labels.iter().map(|label| (label.as_str(), "yes")).collect();
        for (name, text) in &self.sources {
            self.fixture.config_map(&self.fixture.platform, name, &labels, &json!({"k": text}));
        }
    }

    pub fn apply_merge_source(&self) {
        let spec =
            json!({"selector": {&self.label: "yes"}, "source": {"data": "k"}, "target": {"name": "auth", "data": "k"}});
        self.fixture.apply("MergeSource", "all", &spec);
    }

    fn apply_merge_target(&self) {
        let yaml = json!({"jsonSchema": SCHEMA, "strategy": "Yaml", "paths": [{"path": "", "identity": ["role"]}]});
        let settings = if self.is_yaml { yaml } else { json!({"jsonSchema": SCHEMA}) };
        self.fixture.apply("MergeTarget", "auth", &json!({"target": "out", "data": {"k": settings}}));
    }

    /// Waits for the first merge, and starts a new record of versions there.
    pub fn begin(&mut self) {
        self.await_model();
        self.record_anew();
    }

    pub fn record_anew(&mut self) {
        self.versions = self.fixture.plane.versions(Kind::ConfigMap, &self.fixture.platform, "out");
    }

    fn give(&mut self, name: &'static str, text: String) {
        self.log.push(format!("{name} gives {text:?}"));
        self.fixture.config_map(&self.fixture.platform, name, &json!({&self.label: "yes"}), &json!({"k": text}));
        self.sources.insert(name, text);
    }

    pub fn step(&mut self) {
        let (plane, namespace) = (self.fixture.plane, self.fixture.platform.clone());
        let team = ["a", "b", "c"][self.rng.usize(..3)];
        self.edits += 1;
        match self.rng.u8(..10) {
            0 => self.give(team, INVALID.into()),
            1 if self.sources.remove(team).is_some() => {
                self.log.push(format!("{team} is deleted"));
                plane.delete(Kind::ConfigMap, &namespace, team);
            }
            2 if self.sources.remove(team).is_some() => {
                self.log.push(format!("{team} loses its label"));
                self.fixture.config_map(&namespace, team, &json!({}), &json!({"k": item("unselected")}));
            }
            3 => self.change_label(),
            4 if self.is_yaml => {
                let (from, to) = if self.sources["left"].is_empty() { ("right", "left") } else { ("left", "right") };
                self.give(to, item("mover"));
                self.give(from, String::new());
            }
            5 | 6 => self.write_as_another(),
            7 => {
                self.log.push("the status is wiped".into());
                plane.patch_status(Kind::MergeTarget, &namespace, "auth", json!({"status": null}));
            }
            _ => self.give(team, item(&format!("{team}-{}", self.edits))),
        }
    }

    /// Moves to another label in the order that keeps every source selected throughout.
    fn change_label(&mut self) {
        self.log.push("the selector changes".into());
        let old = std::mem::replace(&mut self.label, self.fixture.scope.name(&format!("label-{}", self.edits)));
        self.apply_sources(&[&old, &self.label]);
        self.apply_merge_source();
        self.apply_sources(&[&self.label]);
    }

    /// Adds a role to the shared key, or under `Concat` a key of its own.
    fn write_as_another(&mut self) {
        let role = format!("foreign-{}", self.edits);
        self.log.push(format!("another writer adds {role}"));
        eventually("the other writer's update", || {
            let mut target = self.fixture.target().context("the target is gone")?;
            let key = if self.is_yaml { "k" } else { &role };
            target["data"][key] = json!(format!("{}{}", target["data"][key].as_str().unwrap_or_default(), item(&role)));
            self.fixture.plane.try_replace(&target)
        });
        self.foreign.push(role);
    }

    /// Deletes everything and creates it again with new UIDs and no status, apart from the MergeSource. No controller
    /// may be running.
    pub fn restore(&mut self) {
        self.log.push("everything is restored".into());
        let (plane, namespace) = (self.fixture.plane, &self.fixture.platform);
        for (kind, name) in [(Kind::MergeTarget, "auth"), (Kind::MergeSource, "all")] {
            plane.patch(kind, namespace, name, json!({"metadata": {"finalizers": null}}));
            plane.delete(kind, namespace, name);
        }
        for object in plane.list(Kind::ConfigMap, namespace) {
            let (name, old) = (object["metadata"]["name"].as_str().unwrap(), &object["metadata"]);
            let metadata = json!({"namespace": namespace, "name": name, "labels": old["labels"], "annotations": old["annotations"]});
            plane.delete(Kind::ConfigMap, namespace, name);
            plane.apply(
                &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": object["data"]})
                    .to_string(),
            );
        }
        self.apply_merge_target();
    }

    /// Mends the invalid fragments, whose kept entries depend on what the controller saw in time.
    pub fn mend(&mut self) {
        let invalid: Vec<_> = self.sources.iter().filter(|(_, text)| *text == INVALID).map(|(name, _)| *name).collect();
        invalid.into_iter().for_each(|name| self.give(name, item(&format!("{name}-mended"))));
    }

    /// Waits until the target is what the model says, and ready.
    pub fn await_model(&self) {
        eventually(&format!("the model's value after:\n{}\n", self.log.join("\n")), || {
            let data = self.fixture.target().context("the target is gone")?["data"].clone();
            let (value, fragments) =
                (data["k"].as_str().unwrap_or_default(), self.sources.values().cloned().collect::<String>());
            if self.is_yaml {
                ensure!(roles(value)? == roles(&(self.base() + &fragments))?, "{value}");
            } else {
                ensure!(
                    value == item("base") + &fragments && self.foreign.iter().all(|key| data[key].is_string()),
                    "{data}"
                );
            }
            Ok(())
        });
        self.fixture.await_ready();
    }

    fn base(&self) -> String {
        ["base"].into_iter().chain(self.foreign.iter().filter(|_| self.is_yaml).map(String::as_str)).map(item).collect()
    }

    /// Checks every version since the record began, and returns how many there were.
    pub fn check_versions(&self) -> usize {
        let versions = self.versions.all();
        let throughout: &[_] = if self.is_yaml { &["base", "steady", "mover"] } else { &["base", "steady"] };
        if let Err(error) =
            check(versions.iter().map(|version| version["data"]["k"].as_str().unwrap_or_default()), throughout)
        {
            panic!("{error:#}\nafter:\n{}", self.log.join("\n"));
        }
        versions.len()
    }

    /// Deletes the resources, checks that the base is left, and clears the namespace.
    pub fn end(self) {
        self.fixture.remove(Kind::MergeTarget, "auth");
        assert_eq!(
            roles(&self.fixture.value("k").unwrap()).unwrap(),
            roles(&self.base()).unwrap(),
            "{}",
            self.log.join("\n")
        );
        let (plane, namespace) = (self.fixture.plane, &self.fixture.platform);
        for object in plane.list(Kind::ConfigMap, namespace) {
            plane.delete(Kind::ConfigMap, namespace, object["metadata"]["name"].as_str().unwrap());
        }
        plane.delete(Kind::MergeSource, namespace, "all");
    }
}

#[test]
fn the_checker_finds_a_version_that_is_invalid_doubled_or_lacks_an_entry() {
    let good = "- role: base\n- role: foreign-1\n";
    assert!(check([good, good], &["base"]).is_ok());
    let bad = [
        ("- role: base\n- 5\n", "invalid"),
        ("- role: base\n- role: base\n", "doubled"),
        ("- role: foreign-1\n", "base"),
        ("- role: base\n", "foreign-1"),
    ];
    for (version, cause) in bad {
        let error = format!("{:#}", check([good, version, good], &["base"]).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}
