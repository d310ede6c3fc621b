//! The objects of a cluster, and the steps that a controller takes on them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cmmc_shared::{
    api::{KeyState, MergeSource, MergeTarget, MergeTargetStatus},
    name::{Kind, Name, ObjectRef},
    object::{Object, Value},
    plan::{Plan, Write, plan},
    problem::{Fault, Reason},
    report,
    select::{Body, Catalog, Head, Snapshot},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value as Json, json};

use crate::invariants;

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
    pub go_crds: bool,
    /// Whether the controller crashes once before each write of a target, and once after it.
    pub crashes: bool,
    clock: i64,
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
            go_crds: false,
            crashes: false,
            clock: 0,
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

    pub fn catalog(&self) -> Catalog {
        let metadata = |name: &str, stored: &Json| {
            let mut metadata = json!({"namespace": HOME, "name": name, "generation": 1});
            patch(&mut metadata, stored.get("metadata").unwrap_or(&json!({})));
            serde_json::from_value(metadata).unwrap()
        };
        let mut catalog = Catalog::default();
        for (name, stored) in self.merge_targets.as_object().unwrap() {
            let mut stored = stored.clone();
            if !self.go_crds && stored["status"]["observedGeneration"].is_null() {
                stored["status"]["observedGeneration"] = json!(-1);
            }
            let decoded = MergeTarget::decode(metadata(name, &stored), &stored);
            catalog.merge_targets.insert(decoded.name(), decoded.into());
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
            _ if self.forbidden.contains(id) => Body::Refused(Fault::new(Reason::Forbidden, "may not get it")),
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
        let (plan, status) = self.pass(name, None);
        if plan.releasing
            && plan.block.is_none()
            && plan.keys.values().all(|key| key.status.state != Some(KeyState::Held))
        {
            let merge_target = self.snapshot(name).merge_target;
            if merge_target.metadata.deletion_timestamp.is_none() {
                self.store(name, &report::released_status(&merge_target));
                assert!(!self.snapshot(name).releasing, "the former target is released again and again");
                return self.reconcile(name);
            }
            assert_eq!(self.pass(name, None).0.next, plan.next, "a second release changes the target");
            self.merge_targets.as_object_mut().unwrap().remove(name);
            return (plan, status);
        }
        let (again, status_again) = self.pass(name, None);
        assert_eq!(texts(again.next.as_ref()), texts(plan.next.as_ref()), "a second plan changes the data");
        assert_eq!(again.next, plan.next, "a second plan changes the metadata");
        assert_eq!(status_again, status, "a second plan changes the status");
        assert_eq!(again.verdicts, plan.verdicts, "a second plan changes the verdicts");
        (plan, status)
    }

    fn pass(&mut self, name: &str, crash: Option<Crash>) -> (Plan, MergeTargetStatus) {
        self.clock += 1;
        let now = Time(Timestamp::from_second(self.clock).unwrap());
        let snapshot = self.snapshot(name);
        let mut plan = plan(&snapshot);
        let status = |plan: &Plan| report::target_status(&snapshot.merge_target, plan, None, &now);
        if plan.write != Write::Nothing && plan.block.is_none() {
            if report::must_store_first(&snapshot.merge_target, &plan) {
                self.store(name, &status(&plan));
            }
            if crash != Some(Crash::BeforeWrite) {
                let target = plan.target.clone().unwrap();
                match plan.next.clone() {
                    Some(next) => {
                        invariants::object(&next);
                        self.objects.insert(target, next.into())
                    }
                    None => self.objects.remove(&target),
                };
                plan.mark_written();
            }
        }
        let status = status(&plan);
        if crash.is_none() {
            invariants::status(&plan, &status, self.go_crds);
            self.store(name, &status);
        }
        (plan, status)
    }

    fn store(&mut self, name: &str, status: &MergeTargetStatus) {
        self.merge_targets[name]["status"] = json!(status);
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
