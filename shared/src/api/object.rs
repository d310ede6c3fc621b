//! One type for ConfigMaps and Secrets, so that no later stage needs to tell them apart.

use std::{collections::BTreeMap, fmt, sync::Arc};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use k8s_openapi::{
    ByteString,
    apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::api::{Kind, Name, ObjectRef};

/// The field manager under which the controller writes.
pub const FIELD_MANAGER: &str = "cmmc";

/// What Kubernetes lets the values of one object add up to.
pub const MAX_DATA_BYTES: usize = 1 << 20;
/// What Kubernetes lets the annotations of one object add up to.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// The most keys that cmmc manages in one target.
pub const MAX_KEYS: usize = 1000;

/// The value of one key.
#[derive(Clone, PartialEq, Eq)]
pub enum Value {
    Text(Arc<str>),
    /// From a ConfigMap's `binaryData`, or bytes of a Secret that are not UTF-8.
    Binary(Arc<[u8]>),
}

impl Value {
    /// Text if the bytes are UTF-8.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::Binary(bytes.into()), Self::from)
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Binary(bytes) => bytes,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Binary(_) => None,
        }
    }

    pub fn len(&self) -> usize {
        self.bytes().len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// Shows no content, so that a stray `{:?}` cannot log a Secret.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.len())
    }
}

/// A ConfigMap or a Secret. It serializes as Kubernetes does, and reads `stringData` as data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    pub kind: Kind,
    pub metadata: ObjectMeta,
    pub data: BTreeMap<String, Value>,
    pub immutable: Option<bool>,
    pub secret_type: Option<String>,
}

impl Object {
    pub fn new(id: &ObjectRef) -> Self {
        let namespace = Some(id.name.namespace.to_string());
        let name = Some(id.name.name.to_string());
        Self { kind: id.kind, metadata: ObjectMeta { namespace, name, ..ObjectMeta::default() }, ..Self::default() }
    }

    pub fn id(&self) -> ObjectRef {
        ObjectRef { kind: self.kind, name: Name::of(&self.metadata) }
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(name).map(String::as_str)
    }

    pub fn size(&self) -> usize {
        self.data.values().map(Value::len).sum()
    }
}

/// An object in a list. The API server leaves out its kind, which decides whether its data is base64.
#[derive(Deserialize)]
pub struct ListItem(Wire);

impl ListItem {
    pub fn into_object<E: serde::de::Error>(self, kind: Kind) -> Result<Object, E> {
        self.0.into_object(kind).map_err(E::custom)
    }
}

/// An object as the API server sends and takes it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Wire {
    api_version: String,
    kind: Option<Kind>,
    metadata: ObjectMeta,
    #[serde(skip_serializing_if = "Option::is_none")]
    immutable: Option<bool>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    secret_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<BTreeMap<String, Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    binary_data: Option<BTreeMap<String, ByteString>>,
    #[serde(skip_serializing)]
    string_data: Option<BTreeMap<String, Option<String>>>,
}

impl Wire {
    fn into_object(self, kind: Kind) -> Result<Object, String> {
        let mut data = BTreeMap::new();
        for (key, text) in self.data.unwrap_or_default() {
            let text = text.unwrap_or_default();
            let value = match kind {
                Kind::ConfigMap => Value::from(text.as_str()),
                // Kubernetes skips line breaks in base64.
                Kind::Secret => BASE64_STANDARD
                    .decode(text.replace(['\r', '\n'], ""))
                    .map(|bytes| Value::from_bytes(&bytes))
                    .map_err(|_| format!("data.{key} is not base64"))?,
            };
            data.insert(key, value);
        }
        for (key, bytes) in self.binary_data.unwrap_or_default() {
            data.insert(key, Value::Binary(bytes.0.into()));
        }
        for (key, text) in self.string_data.unwrap_or_default() {
            data.insert(key, text.unwrap_or_default().as_str().into());
        }
        let Self { metadata, immutable, secret_type, .. } = self;
        Ok(Object { kind, metadata, data, immutable, secret_type })
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = Wire::deserialize(deserializer)?;
        let kind = wire.kind.ok_or_else(|| D::Error::missing_field("kind"))?;
        wire.into_object(kind).map_err(D::Error::custom)
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut wire = Wire {
            api_version: "v1".into(),
            kind: Some(self.kind),
            metadata: self.metadata.clone(),
            immutable: self.immutable,
            secret_type: self.secret_type.clone(),
            ..Wire::default()
        };
        for (key, value) in &self.data {
            let text = match (self.kind, value) {
                (Kind::Secret, _) => BASE64_STANDARD.encode(value.bytes()),
                (Kind::ConfigMap, Value::Text(text)) => text.to_string(),
                (Kind::ConfigMap, Value::Binary(bytes)) => {
                    wire.binary_data.get_or_insert_default().insert(key.clone(), ByteString(bytes.to_vec()));
                    continue;
                }
            };
            wire.data.get_or_insert_default().insert(key.clone(), Some(text));
        }
        wire.serialize(serializer)
    }
}

/// The field manager that last changed an object, other than the controller. In a tie, one that owns data wins.
pub fn last_manager(meta: &ObjectMeta) -> Option<&str> {
    let others = meta.managed_fields.iter().flatten().filter(|entry| entry.manager.as_deref() != Some(FIELD_MANAGER));
    others.max_by_key(|entry| (entry.time.as_ref().map(|time| time.0), owns_data(entry)))?.manager.as_deref()
}

fn owns_data(entry: &ManagedFieldsEntry) -> bool {
    let Some(fields) = &entry.fields_v1 else { return false };
    let maps = ["f:data", "f:binaryData"].into_iter().filter_map(|name| fields.0[name].as_object());
    maps.flat_map(|map| map.keys()).any(|key| key != ".")
}
