//! One key of a target, planned in memory. A rejected fragment keeps nothing.

use std::sync::Arc;

use cmmc_shared::{
    api::{MergeSource, MergeTarget, Object},
    plan::plan,
    select::{Body, Catalog, Head},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

pub struct Key {
    merge_target: Arc<MergeTarget>,
    target: Object,
}

pub struct Merged {
    pub value: String,
    /// For each fragment.
    pub accepted: Vec<bool>,
}

fn metadata(name: &str) -> ObjectMeta {
    ObjectMeta { namespace: Some("home".into()), name: Some(name.into()), ..ObjectMeta::default() }
}

fn object(name: &str, text: &str) -> Object {
    Object { metadata: metadata(name), data: [("k".into(), text.into())].into(), ..Object::default() }
}

impl Key {
    pub fn new(settings: &Value, base: &str) -> Self {
        let mut spec = json!({"spec": {"target": "out", "data": {"k": settings}}});
        spec["spec"]["data"]["k"]["onInvalid"] = "Drop".into();
        Self { merge_target: Arc::new(MergeTarget::decode(metadata("t"), &spec)), target: object("out", base) }
    }

    /// The fragments replace those of the last call.
    pub fn merge(&mut self, fragments: &[String]) -> Merged {
        let sources: Vec<_> =
            fragments.iter().enumerate().map(|(index, text)| object(&format!("part-{index:04}"), text)).collect();
        let route = json!({"spec": {"source": {"data": "k"}, "target": {"name": "t", "data": "k"}}});
        let mut catalog = Catalog::default();
        catalog.merge_sources.insert(self.merge_target.name(), MergeSource::decode(metadata("t"), &route).into());
        for source in &sources {
            catalog.objects.insert(source.id(), Head::of(&source.metadata));
        }
        let mut snapshot = catalog.snapshot(&self.merge_target);
        snapshot.live = Body::Read(self.target.clone().into());
        for (member, source) in snapshot.feeds.iter_mut().flat_map(|feed| &mut feed.sources).zip(sources) {
            member.stage = Body::Read(source.into()).into();
        }
        let plan = plan(&snapshot);
        assert!(
            plan.problems.is_empty(),
            "the key is held: {:?}\n{fragments:#?}\n{:?}",
            plan.problems,
            self.target.data
        );
        self.target = plan.next.unwrap();
        let accepted = plan.verdicts.iter().map(|verdict| verdict.problem.is_none()).collect();
        Merged { value: self.target.data["k"].text().unwrap().into(), accepted }
    }
}
