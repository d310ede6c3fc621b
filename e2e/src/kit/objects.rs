//! Reading and writing objects as the administrator. The namespace of a cluster-wide object is `""`.

use anyhow::{Context, Result};
use kube::api::{DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::kind::{self, Kind};
use crate::plane::Plane;
use crate::runtime::call;
use crate::wait::OrPanic;

const FIELD_MANAGER: &str = "e2e";

impl Plane {
    /// Applies each YAML or JSON document in turn, on the server and by force, so a field that an earlier `apply` set
    /// and this one omits is removed. An object of a namespaced kind must name its namespace.
    #[track_caller]
    pub fn apply(&self, documents: &str) {
        self.try_apply(documents).or_panic("cannot apply");
    }

    /// [`Plane::apply`], for what the server may refuse. It stops at the first refusal.
    pub fn try_apply(&self, documents: &str) -> Result<()> {
        let params = PatchParams::apply(FIELD_MANAGER).force();
        for document in serde_yaml::Deserializer::from_str(documents) {
            let value = Value::deserialize(document)?;
            if !value.is_null() {
                let (api, object) = self.resolve(&value)?;
                let name = object.name_any();
                call(api.patch(&name, &params, &Patch::Apply(&value)))
                    .with_context(|| format!("{}/{name}", api.resource_url()))?;
            }
        }
        Ok(())
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<Value> {
        call(kind.api(self, namespace).get_opt(name))
            .or_panic(&format!("cannot get {kind:?} {namespace}/{name}"))
            .map(|object| json!(object))
    }

    #[track_caller]
    pub fn list(&self, kind: Kind, namespace: &str) -> Vec<Value> {
        self.select(kind, namespace, &ListParams::default())
    }

    /// Sends a JSON merge patch, in which `null` removes a field, and returns the result.
    #[track_caller]
    pub fn patch(&self, kind: Kind, namespace: &str, name: &str, patch: Value) -> Value {
        let patched = call(kind.api(self, namespace).patch(name, &patch_params(), &Patch::Merge(patch)));
        json!(patched.or_panic(&format!("cannot patch {kind:?} {namespace}/{name}")))
    }

    /// [`Plane::patch`] on the status subresource. The patch still starts at the root: `{"status": ...}`.
    #[track_caller]
    pub fn patch_status(&self, kind: Kind, namespace: &str, name: &str, patch: Value) -> Value {
        let patched = call(kind.api(self, namespace).patch_status(name, &patch_params(), &Patch::Merge(patch)));
        json!(patched.or_panic(&format!("cannot patch the status of {kind:?} {namespace}/{name}")))
    }

    /// Replaces a whole object, as `kubectl replace` does, and returns the result.
    #[track_caller]
    pub fn replace(&self, object: &Value) -> Value {
        self.try_replace(object).or_panic("cannot replace")
    }

    /// [`Plane::replace`], for an object whose resourceVersion may be out of date.
    pub fn try_replace(&self, object: &Value) -> Result<Value> {
        let (api, mut object) = self.resolve(object)?;
        let name = object.name_any();
        if object.metadata.resource_version.is_none() {
            object.metadata.resource_version = call(api.get(&name))?.metadata.resource_version;
        }
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PostParams::default() };
        Ok(json!(call(api.replace(&name, &params, &object))?))
    }

    /// Asks for an existing object's deletion, and does not wait for its finalizers.
    #[track_caller]
    pub fn delete(&self, kind: Kind, namespace: &str, name: &str) {
        call(kind.api(self, namespace).delete(name, &DeleteParams::default()))
            .map(drop)
            .or_panic(&format!("cannot delete {kind:?} {namespace}/{name}"));
    }

    /// The core Events about every object of this name, whatever its kind.
    #[track_caller]
    pub fn events(&self, namespace: &str, name: &str) -> Vec<Value> {
        self.select(Kind::Event, namespace, &ListParams::default().fields(&format!("involvedObject.name={name}")))
    }

    #[track_caller]
    fn select(&self, kind: Kind, namespace: &str, params: &ListParams) -> Vec<Value> {
        let list = call(kind.api(self, namespace).list(params)).or_panic(&format!("cannot list {kind:?} objects"));
        list.into_iter().map(|object| json!(object)).collect()
    }

    fn resolve(&self, value: &Value) -> Result<(Api<DynamicObject>, DynamicObject)> {
        let object = DynamicObject::deserialize(value).context("a document is not a Kubernetes object")?;
        let types = object.types.as_ref().context("a document lacks apiVersion or kind")?;
        let api = kind::api(self, &GroupVersionKind::try_from(types)?, &object.namespace().unwrap_or_default());
        Ok((api, object))
    }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}
