//! The objects of a cluster, on which the steps of the protocol are carried out.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use cmmc_shared::{
    api::{
        Diagnostic, Kind, MergeSource, MergeTarget, MergeTargetStatus, Name, Object, ObjectRef, Reason, Value,
        annotation, finalizer,
    },
    format::ParseCache,
    plan::{Plan, carry_over, plan},
    reconcile::{Candidate, Cluster, Ending, Failure, Memory, Next, Periods, RunState, Step, View, at_once, reconcile},
    report,
    select::{Body, Catalog, Head, Snapshot},
    tools::adopt::{AdoptRequest, adopt},
};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use serde_json::{Value as Json, json};

use crate::{invariants, validator};

/// The namespace of the resources and the targets.
pub const HOME: &str = "home";

/// At first it has MergeTarget `t` for `home/out`, and MergeSource `s`, which routes key `k` of every source to key `k`.
#[derive(Clone)]
pub struct World {
    pub objects: BTreeMap<ObjectRef, Arc<Object>>,
    /// The stored resources, by name.
    pub merge_targets: Json,
    pub merge_sources: Json,
    /// Labels by namespace. A namespace that is not listed has none, and a `false` one cannot be read.
    pub namespaces: Json,
    pub unread: BTreeSet<ObjectRef>,
    pub forbidden: BTreeSet<ObjectRef>,
    pub refused: BTreeSet<ObjectRef>,
    /// A text for which an admission policy refuses the target.
    pub banned: Option<String>,
    pub go_crds: bool,
    /// Whether the controller crashes once before each write of a target, and once after it.
    pub crashes: bool,
    /// The random bytes with which the controller has started.
    pub seed: [u8; 32],
    /// How often a validator has run.
    runs: usize,
    clock: i64,
    /// How many MergeTargets of each name have been deleted, so that the next has another UID.
    deletions: BTreeMap<String, usize>,
    parse_cache: ParseCache,
}

/// A ConfigMap: `namespace/name`, or `namespace` for the one named `part`.
pub fn id(text: &str) -> ObjectRef {
    let (namespace, name) = text.split_once('/').unwrap_or((text, "part"));
    ObjectRef { kind: Kind::ConfigMap, name: Name::new(namespace, name) }
}

/// Applies a JSON merge patch.
pub fn patch(value: &mut Json, change: &Json) {
    let Json::Object(members) = change else { return value.clone_from(change) };
    if !value.is_object() {
        *value = json!({});
    }
    for (name, change) in members {
        if change.is_null() {
            value.as_object_mut().unwrap().remove(name);
        } else {
            patch(&mut value[name], change);
        }
    }
}

fn metadata(name: &str, stored: &Json) -> ObjectMeta {
    let mut metadata = json!({"namespace": HOME, "name": name, "generation": 1});
    patch(&mut metadata, stored.get("metadata").unwrap_or(&json!({})));
    serde_json::from_value(metadata).unwrap()
}

impl World {
    /// `settings` are those of key `k`.
    pub fn new(settings: &Json) -> Self {
        let feed = json!({"selector": {"into": "t"}, "source": {"data": "k"}, "target": {"name": "t", "data": "k"}});
        Self {
            objects: BTreeMap::new(),
            merge_targets: json!({"t": {"spec": {"target": "out", "data": {"k": settings}}}}),
            merge_sources: json!({"s": {"spec": feed}}),
            namespaces: json!({}),
            unread: BTreeSet::new(),
            forbidden: BTreeSet::new(),
            refused: BTreeSet::new(),
            banned: None,
            go_crds: false,
            crashes: false,
            seed: [0; 32],
            runs: 0,
            clock: 0,
            deletions: BTreeMap::new(),
            parse_cache: ParseCache::enabled(),
        }
    }

    /// The object, which is created if need be. Outside [`HOME`] it has the label that `s` selects.
    pub fn object(&mut self, name: &str) -> &mut Object {
        let id = id(name);
        let mut new = Object::new(&id);
        new.metadata.labels = (&*id.name.namespace != HOME).then(|| [("into".into(), "t".into())].into());
        Arc::make_mut(self.objects.entry(id).or_insert(new.into()))
    }

    pub fn put(&mut self, name: &str, key: &str, text: &str) {
        self.object(name).data.insert(key.into(), text.into());
    }

    pub fn target(&self) -> Option<&Object> {
        self.objects.get(&id("home/out")).map(|object| &**object)
    }

    /// Key `k` of the target.
    pub fn value(&self) -> Option<&str> {
        self.target()?.data.get("k").and_then(Value::text)
    }

    pub fn configure(&mut self, settings: &Json) {
        self.merge_targets["t"]["spec"]["data"]["k"] = settings.clone();
    }

    pub fn lose_status(&mut self) {
        for stored in self.merge_targets.as_object_mut().unwrap().values_mut() {
            stored["status"] = Json::Null;
        }
    }

    pub fn lose_annotation(&mut self, name: &str) {
        if self.target().is_some() {
            self.object("home/out").metadata.annotations.get_or_insert_default().remove(name);
        }
    }

    pub fn delete_merge_target(&mut self, name: &str) {
        self.merge_targets[name]["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z".into();
    }

    /// `heirs` are sources, or `init`.
    pub fn adopt(&mut self, name: &str, heirs: &[String]) {
        let sources = heirs.iter().map(|new_owner| id(new_owner).name).collect();
        let wish = AdoptRequest { sources, init: heirs.iter().any(|new_owner| new_owner == "init"), all: false };
        if let Some(ledger) = adopt(&self.snapshot(name), &wish).unwrap().ledger {
            self.object("home/out")
                .metadata
                .annotations
                .get_or_insert_default()
                .insert(annotation::LEDGER.into(), ledger);
        }
    }

    /// Stores another writer's update of the target as the webhook leaves it. Returns the webhook's warnings.
    pub fn update_through_webhook(&mut self, update: Object) -> Vec<String> {
        self.update_as("helm", update)
    }

    pub fn update_as(&mut self, manager: &str, update: Object) -> Vec<String> {
        let id = update.id();
        let (stored, warnings) = match carry_over(&self.merge_target("t"), &self.objects[&id], &update, manager) {
            Some(carried) => (carried.object, carried.warnings),
            None => (update, Vec::new()),
        };
        invariants::object(&stored);
        self.objects.insert(id, stored.into());
        warnings
    }

    fn merge_target(&self, name: &str) -> Arc<MergeTarget> {
        let mut stored = self.merge_targets[name].clone();
        if stored["metadata"]["uid"].is_null() {
            stored["metadata"]["uid"] = json!(format!("{name}-{}", self.deletions.get(name).unwrap_or(&0)));
        }
        if !self.go_crds && stored["status"]["observedGeneration"].is_null() {
            stored["status"]["observedGeneration"] = json!(-1);
        }
        Arc::new(MergeTarget::decode(metadata(name, &stored), &stored))
    }

    pub fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::default();
        catalog.policy.set_seed(self.seed);
        for name in self.merge_targets.as_object().unwrap().keys() {
            catalog.merge_targets.insert(Name::new(HOME, name), self.merge_target(name));
        }
        for (name, stored) in self.merge_sources.as_object().unwrap() {
            let decoded = MergeSource::decode(metadata(name, stored), stored);
            catalog.merge_sources.insert(decoded.name(), decoded.into());
        }
        for (id, object) in &self.objects {
            catalog.objects.insert(id.clone(), Head::of(&object.metadata));
            let labels = self.namespaces[&*id.name.namespace].clone();
            if let Ok(labels) = serde_json::from_value::<Option<BTreeMap<String, String>>>(labels) {
                catalog.namespaces.insert(id.name.namespace.clone(), labels.iter().flatten().collect());
            }
        }
        catalog
    }

    pub fn read(&self, id: &ObjectRef) -> Body {
        match self.objects.get(id) {
            _ if self.unread.contains(id) => Body::Unread,
            _ if self.refused.contains(id) => Body::Refused(Diagnostic::new(Reason::Incomplete, "may not get it")),
            _ if self.forbidden.contains(id) => Body::Refused(Diagnostic::new(Reason::Forbidden, "may not get it")),
            Some(object) => Body::Read(object.clone()),
            None => Body::Missing,
        }
    }

    pub fn snapshot(&self, name: &str) -> Snapshot {
        let catalog = self.catalog();
        let mut snapshot = catalog.snapshot(&catalog.merge_targets[&Name::new(HOME, name)]);
        snapshot.live = snapshot.target.as_ref().map_or(Body::Unread, |id| self.read(id));
        snapshot.fill(|id| self.read(id));
        snapshot
    }

    /// Reconciles a MergeTarget, and asserts that doing so again changes nothing. Once a deleted one has released its
    /// target, it is gone.
    pub fn reconcile(&mut self, name: &str) -> (Plan, MergeTargetStatus) {
        if self.crashes {
            self.pass(name, Some(Crash::BeforeWrite));
            self.pass(name, Some(Crash::AfterWrite));
        }
        let Pass { plan, status, ending, lets_go } = self.pass(name, None);
        if lets_go {
            assert_eq!(self.pass(name, None).plan.next, plan.next, "a second release changes the target");
            self.merge_targets.as_object_mut().unwrap().remove(name);
            *self.deletions.entry(name.into()).or_default() += 1;
            return (plan, status);
        }
        if ending == Ok(Next::After(Duration::ZERO)) {
            assert!(!self.snapshot(name).releasing, "the former target is released again and again");
            return self.reconcile(name);
        }
        let Pass { plan: again, status: status_again, .. } = self.pass(name, None);
        assert_eq!(texts(again.next.as_ref()), texts(plan.next.as_ref()), "a second plan changes the data");
        assert_eq!(again.next, plan.next, "a second plan changes the metadata");
        assert_eq!(status_again, status, "a second plan changes the status");
        assert_eq!(again.verdicts, plan.verdicts, "a second plan changes the verdicts");
        (plan, status)
    }

    /// How many runs of its validator one reconcile of `t` takes, by a controller that has just started.
    pub fn count_runs(&mut self) -> usize {
        self.runs = 0;
        self.pass("t", None);
        self.runs
    }

    fn pass(&mut self, name: &str, crash: Option<Crash>) -> Pass {
        self.clock += 1;
        let before = self.merge_target(name);
        let mut life = Life { world: self, name, crash, is_dead: false, lets_go: false };
        let periods = Periods { release_timeout: Duration::from_mins(5), resync: Duration::from_mins(10) };
        let Ending { plan, result, .. } = at_once(reconcile(&mut life, &mut Memory::default(), periods));
        let (plan, lets_go, now) = (plan.unwrap(), life.lets_go, life.now());
        let status = match self.merge_target(name).status.clone() {
            // One that lets go stores no last status.
            Some(stored) if !plan.releasing => stored,
            _ => report::target_status(&before, &plan, None, &now),
        };
        if crash.is_none() {
            invariants::status(&plan, &status, before.metadata.generation, self.go_crds);
        }
        Pass { plan, status, ending: result, lets_go }
    }
}

struct Pass {
    plan: Plan,
    status: MergeTargetStatus,
    ending: Result<Next, Failure>,
    lets_go: bool,
}

/// A controller that lives for one reconcile, or until its crash.
struct Life<'a> {
    world: &'a mut World,
    name: &'a str,
    crash: Option<Crash>,
    is_dead: bool,
    lets_go: bool,
}

impl Cluster for Life<'_> {
    const IS_WATCHED: bool = false;

    fn now(&self) -> Time {
        Time(Timestamp::from_second(self.world.clock).unwrap())
    }

    fn merge_target(&mut self) -> Option<Arc<MergeTarget>> {
        Some(self.world.merge_target(self.name))
    }

    async fn gather(&mut self) -> Result<Option<Snapshot>, Failure> {
        Ok(Some(self.world.snapshot(self.name)))
    }

    /// So every case and every seeded history shows that the cache changes no plan.
    async fn plan(&mut self, snapshot: Snapshot) -> View {
        let parse_cache = self.world.parse_cache.for_target(snapshot.merge_target.name());
        let cached = plan(&Snapshot { parse_cache, ..snapshot.clone() });
        let view = View::of(snapshot);
        let essence = |it: &Plan| {
            (
                it.write,
                [it.digest_before, it.digest_after],
                it.next.clone(),
                it.verdicts.clone(),
                it.problems(),
                it.all_warnings(),
            )
        };
        assert_eq!(essence(&cached), essence(&view.plan), "the cache changes the plan");
        view
    }

    fn validate(&mut self, candidate: &Candidate) -> RunState {
        self.world.runs += 1;
        validator::check(candidate)
    }

    async fn carry_out(&mut self, step: Step<'_>) -> Result<(), Failure> {
        let (world, is_write) = (&mut *self.world, matches!(step, Step::Write(_)));
        self.is_dead |= is_write && self.crash == Some(Crash::BeforeWrite);
        let stored = &mut world.merge_targets[self.name];
        let is_banned = |view: &View| {
            let has = |banned: &String| texts(view.plan.next.as_ref()).values().any(|text| text.contains(banned));
            world.banned.as_ref().is_some_and(has)
        };
        match step {
            _ if self.is_dead => return Err(Failure::Stale("crashed".into())),
            Step::StoreStatus(status) => stored["status"] = json!(status),
            Step::AddFinalizer => stored["metadata"]["finalizers"] = json!([finalizer::MERGE_TARGET]),
            Step::DropFinalizer => self.lets_go = true,
            Step::Write(view) | Step::DryRun(view) if is_banned(view) => {
                return Err(Failure::Lasting { message: "the policy says no".into(), is_about_content: true });
            }
            Step::Write(View { plan, .. }) => {
                let target = plan.target.clone().unwrap();
                plan.next.iter().for_each(invariants::object);
                match plan.next.clone() {
                    Some(next) => world.objects.insert(target, next.into()),
                    None => world.objects.remove(&target),
                };
            }
            _ => {}
        }
        self.is_dead |= is_write && self.crash.is_some();
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Crash {
    BeforeWrite,
    AfterWrite,
}

/// An object's data, in a form that a failed assertion can show.
pub fn texts(object: Option<&Object>) -> BTreeMap<String, String> {
    let show = |value: &Value| value.text().map_or_else(|| format!("{:?}", value.bytes()), str::to_owned);
    object.into_iter().flat_map(|object| &object.data).map(|(key, value)| (key.clone(), show(value))).collect()
}
