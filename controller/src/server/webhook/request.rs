//! What the API server asks a webhook.

use cmmc_shared::api::Name;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct AdmissionReview {
    pub request: AdmissionRequest,
}

/// For a deletion, `object` is null.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AdmissionRequest {
    pub uid: String,
    namespace: String,
    name: String,
    pub object: Value,
    pub old_object: Value,
    options: Value,
}

impl AdmissionRequest {
    pub fn name(&self) -> Name {
        Name::new(&self.namespace, &self.name)
    }

    pub fn field_manager(&self) -> Option<&str> {
        self.options["fieldManager"].as_str()
    }
}
