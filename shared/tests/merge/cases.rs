//! Runs the cases in `tests/cases/*.yaml`. `CMMC_CASE=words` runs only those with the words in their name.
//!
//! A case has a `name` and `steps`, and starts from [`World::new`]. Each step changes the world, reconciles, and
//! checks the outcome. What a step does not change stays as it was.
//!
//! | Change | |
//! |---|---|
//! | `key` | new settings for key `k` |
//! | `spec`, `status` | a merge patch for the MergeTarget's spec; a new status for it |
//! | `mergeSources`, `mergeTargets`, `namespaces` | merge patches for specs, or for labels, by name |
//! | `sources` | *data* by `namespace` or `namespace/name`; `null` deletes the object |
//! | `live` | *data* that another writer puts in the target |
//! | `applies`, `replaces` | the same through the webhook, with the rest of the target kept, or dropped |
//! | `objects` | merge patches for whole objects, by `namespace/name` |
//! | `lose` | some of `status`, `ledger`, `annotation` and `target` |
//! | `unread`, `forbidden`, `refused` | the objects that are not read, or that the service account or the controller may not read, in this step only |
//! | `banned` | a text for which the API server refuses the target, in this step only |
//! | `adopt` | the sources, or `init`, for which `adopt` runs before the controller does |
//! | `generation` | the MergeTarget's, which is 1 at first |
//! | `goCrds` | whether the Go controller's CRDs are installed |
//! | `reconcile`, `delete` | the MergeTarget that the step is about, if not `t`; whether it is deleted |
//!
//! | Check | | Default |
//! |---|---|---|
//! | `is` | *data* of the target, exactly | every key stays as it is |
//! | `stored` | *data* of the target as the webhook leaves it | the controller then writes nothing |
//! | `remarks` | a *pattern* for each warning of the webhook | none |
//! | `verdicts` | a *pattern* for `State Reason message`, by source; several are joined by ` + ` | none has a message |
//! | `faults` | a *pattern* for `key: Reason: message` of each problem that is no source's | none |
//! | `warnings` | a *pattern* for `key: source: Reason: message` of each warning | none |
//! | `ready` | a *pattern* for `Status reason`, followed by ` Stalled` if it is | `True*` |
//! | `reports` | a part of the status, with its conditions' statuses by type | |
//! | `then` | a part of each object, by `namespace/name` | |
//! | `undoes`, `warns` | whether key `k` undoes another writer's edit, or has a warning | |
//!
//! *Data* is the text of key `k`, or a map of keys, in which `null` is no key and a list is bytes. In a *pattern*, `*`
//! stands for any text. In a *part*, `null` means absent.
//!
//! Every case runs three times: as written, with the status lost before each step unless the case has `needsStatus`,
//! and with a crash before and after each write unless it has `needsNoCrash`.

use std::{
    collections::BTreeMap,
    env, fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
};

use cmmc_shared::{
    api::{MergeTargetStatus, Object, Value, annotation, condition, name::matches},
    plan::{Plan, Verdict},
};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::world::{World, id, patch, texts};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Case {
    name: String,
    #[serde(default)]
    needs_status: bool,
    #[serde(default)]
    needs_no_crash: bool,
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Step {
    key: Option<Json>,
    spec: Option<Json>,
    status: Option<Json>,
    merge_sources: BTreeMap<String, Json>,
    merge_targets: BTreeMap<String, Json>,
    namespaces: Option<Json>,
    sources: BTreeMap<String, Option<Data>>,
    live: Option<Data>,
    applies: Option<Data>,
    replaces: Option<Data>,
    objects: BTreeMap<String, Json>,
    lose: Vec<Loss>,
    unread: Vec<String>,
    forbidden: Vec<String>,
    refused: Vec<String>,
    banned: Option<String>,
    adopt: Vec<String>,
    generation: Option<i64>,
    go_crds: Option<bool>,
    reconcile: Option<String>,
    delete: bool,

    is: Option<Data>,
    stored: Option<Data>,
    remarks: Vec<String>,
    verdicts: BTreeMap<String, String>,
    faults: Vec<String>,
    warnings: Vec<String>,
    ready: Option<String>,
    reports: Option<Json>,
    then: BTreeMap<String, Json>,
    undoes: Option<bool>,
    warns: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Data {
    Text(String),
    Keys(BTreeMap<String, Option<Content>>),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Loss {
    Status,
    Ledger,
    Annotation,
    Target,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    AsWritten,
    StatusLost,
    Crashing,
}

impl Data {
    fn write(&self, object: &mut Object) {
        match self {
            Self::Text(text) => drop(object.data.insert("k".into(), text.as_str().into())),
            Self::Keys(keys) => {
                for (key, content) in keys {
                    match content {
                        Some(Content::Text(text)) => object.data.insert(key.clone(), text.as_str().into()),
                        Some(Content::Bytes(bytes)) => object.data.insert(key.clone(), Value::Binary(bytes[..].into())),
                        None => object.data.remove(key),
                    };
                }
            }
        }
    }
}

impl Step {
    fn run(&self, world: &mut World, mode: Mode) {
        let name = self.reconcile.as_deref().unwrap_or("t");
        if mode == Mode::StatusLost {
            world.lose_status();
        }
        self.change_resources(world, name);
        self.change_objects(world);
        if !self.adopt.is_empty() {
            world.adopt(name, &self.adopt);
        }
        let mut wanted = world.target().cloned().unwrap_or_default();
        self.is.iter().for_each(|data| data.write(&mut wanted));
        let carried = self.pass_webhook(world);

        let (plan, status) = world.reconcile(name);

        if let Some(carried) = carried {
            assert_eq!(texts(Some(&carried)), texts(world.target()), "the controller writes after the webhook");
            assert_eq!(Some(&carried), world.target(), "the controller writes metadata after the webhook");
        }
        self.check_verdicts(&plan);
        self.check_status(&plan, &status);
        assert_eq!(texts(world.target()), texts(Some(&wanted)));
        for (name, part) in &self.then {
            assert_part(&json!(world.objects.get(&id(name))), part);
        }
        if mode == Mode::AsWritten {
            assert!(self.undoes.is_none_or(|undoes| undoes == plan.keys["k"].undoes), "undoes");
            assert!(self.warns.is_none_or(|warns| warns == plan.keys["k"].loss.is_some()), "warns");
        }
    }

    /// Returns the target as it is stored, if no write may follow.
    fn pass_webhook(&self, world: &mut World) -> Option<Object> {
        let data = self.applies.as_ref().or(self.replaces.as_ref())?;
        let old = world.target().unwrap().clone();
        let mut update = if self.applies.is_some() { old } else { Object::new(&old.id()) };
        data.write(&mut update);
        let remarks = world.update_through_webhook(update);
        assert_eq!(remarks.len(), self.remarks.len(), "{remarks:?}");
        self.remarks.iter().zip(&remarks).for_each(|(pattern, text)| assert_matches(pattern, text));

        let stored = world.target().unwrap().clone();
        let Some(data) = &self.stored else { return Some(stored) };
        let mut wanted = stored.clone();
        data.write(&mut wanted);
        assert_eq!(texts(Some(&stored)), texts(Some(&wanted)), "the webhook stores something else");
        None
    }

    fn change_resources(&self, world: &mut World, name: &str) {
        for (stored, specs) in
            [(&mut world.merge_sources, &self.merge_sources), (&mut world.merge_targets, &self.merge_targets)]
        {
            for (name, spec) in specs {
                patch(stored, &json!({name: (!spec.is_null()).then(|| json!({"spec": spec}))}));
            }
        }
        self.key.iter().for_each(|settings| world.configure(settings));
        self.spec.iter().for_each(|spec| patch(&mut world.merge_targets[name]["spec"], spec));
        self.status.iter().for_each(|status| world.merge_targets[name]["status"] = status.clone());
        self.generation.iter().for_each(|it| world.merge_targets[name]["metadata"]["generation"] = json!(it));
        self.namespaces.iter().for_each(|labels| patch(&mut world.namespaces, labels));
        world.go_crds = self.go_crds.unwrap_or(world.go_crds);
        if self.delete {
            world.delete_merge_target(name);
        }
    }

    fn change_objects(&self, world: &mut World) {
        for (name, data) in &self.sources {
            match data {
                Some(data) => data.write(world.object(name)),
                None => drop(world.objects.remove(&id(name))),
            }
        }
        for loss in &self.lose {
            match loss {
                Loss::Status => world.lose_status(),
                Loss::Ledger => world.lose_annotation(annotation::LEDGER),
                Loss::Annotation => world.lose_annotation(annotation::MANAGED_BY),
                Loss::Target => drop(world.objects.remove(&id("home/out"))),
            }
        }
        self.live.iter().for_each(|data| data.write(world.object("home/out")));
        for (name, change) in &self.objects {
            let mut object = json!(world.object(name));
            patch(&mut object, change);
            *world.object(name) = serde_json::from_value(object).unwrap();
        }
        world.banned.clone_from(&self.banned);
        world.unread = self.unread.iter().map(|name| id(name)).collect();
        world.refused = self.refused.iter().map(|name| id(name)).collect();
        world.forbidden = self.forbidden.iter().map(|name| id(name)).collect();
    }

    fn check_verdicts(&self, plan: &Plan) {
        let show = |verdict: &Verdict| match (&verdict.problem, &verdict.remark) {
            (Some(problem), _) => format!("{} {} {problem}", verdict.state, problem.reason),
            (None, Some(remark)) => format!("{} {remark}", verdict.state),
            (None, None) => verdict.state.to_string(),
        };
        for (source, pattern) in &self.verdicts {
            let found: Vec<_> = plan.verdicts.iter().filter(|each| each.object == id(source)).map(show).collect();
            assert_matches(pattern, &found.join(" + "));
        }
        for verdict in plan.verdicts.iter().filter(|verdict| verdict.problem.is_some() || verdict.remark.is_some()) {
            let is_listed = self.verdicts.keys().any(|source| id(source) == verdict.object);
            assert!(is_listed, "{}: {}", verdict.object.name, show(verdict));
        }
    }

    fn check_status(&self, plan: &Plan, status: &MergeTargetStatus) {
        let problems: Vec<_> =
            plan.problems().iter().filter(|problem| problem.source.is_none()).map(ToString::to_string).collect();
        let warnings = plan.all_warnings().iter().map(ToString::to_string).collect();
        for (patterns, found) in [(&self.faults, problems), (&self.warnings, warnings)] {
            assert_eq!(found.len(), patterns.len(), "{found:?}");
            patterns.iter().zip(&found).for_each(|(pattern, text)| assert_matches(pattern, text));
        }

        let ready = condition::find(&status.conditions, condition::READY).unwrap();
        let stalled = condition::find(&status.conditions, condition::STALLED).map_or("", |_| " Stalled");
        assert_matches(
            self.ready.as_deref().unwrap_or("True*"),
            &format!("{} {}{stalled}", ready.status, ready.reason),
        );

        let mut reported = json!(status);
        reported["conditions"] = status.conditions.iter().map(|each| (&each.type_, &*each.status)).collect();
        self.reports.iter().for_each(|part| assert_part(&reported, part));
    }
}

#[track_caller]
fn assert_matches(pattern: &str, text: &str) {
    assert!(matches(pattern, text), "{text:?} does not match {pattern:?}");
}

fn assert_part(whole: &Json, part: &Json) {
    let mut patched = whole.clone();
    patch(&mut patched, part);
    assert!(patched == *whole, "{whole} does not have {part}");
}

impl Case {
    /// Where it first fails. The cause is printed by the panic.
    fn failure(&self) -> Option<String> {
        let modes = [
            Some(Mode::AsWritten),
            (!self.needs_status).then_some(Mode::StatusLost),
            (!self.needs_no_crash).then_some(Mode::Crashing),
        ];
        modes.into_iter().flatten().find_map(|mode| {
            let mut world = World::new(&json!({}));
            world.crashes = mode == Mode::Crashing;
            let fails = |step: &Step| catch_unwind(AssertUnwindSafe(|| step.run(&mut world, mode))).is_err();
            let place = format!("{}: step {}, {mode:?}", self.name, self.steps.iter().position(fails)? + 1);
            eprintln!("in {place}");
            Some(place)
        })
    }
}

#[test]
fn every_case_has_its_outcome() {
    let words = env::var("CMMC_CASE").unwrap_or_default();
    let mut cases = Vec::new();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap() {
        let path = file.unwrap().path();
        let read = serde_yaml::from_str::<Vec<Case>>(&fs::read_to_string(&path).unwrap());
        cases.extend(read.unwrap_or_else(|error| panic!("{}: {error}", path.display())));
    }
    cases.retain(|case| case.name.contains(&words));
    assert!(!cases.is_empty());
    let failures: Vec<_> = cases.iter().filter_map(Case::failure).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}
