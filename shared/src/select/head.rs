//! The metadata that the catalog keeps of every object.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::EditMark;
use crate::api::{LabelSet, Name, annotation, last_manager};

/// Anyone may write our annotations, so a longer one is kept as an empty text.
const MAX_ANNOTATION: usize = 32 << 10;

/// An object without its data. It is small, whatever the object's size.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    pub version: Box<str>,
    /// It is higher for an object that has changed later. An annotation that cmmc writes is no change.
    pub change_order: u128,
    pub labels: LabelSet,
    /// The field manager that last wrote it.
    pub manager: Option<Box<str>>,
    /// This is its mark if it is a Secret.
    pub write_times: Option<EditMark>,
    /// Boxed, since most objects have none.
    own_annotations: Option<Box<OwnAnnotations>>,
}

/// The annotations that cmmc writes on an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnAnnotations {
    pub managed_by: Option<Name>,
    pub has_ledger: bool,
    /// The UID of an object that has a ledger. Only those who may read the object know it.
    pub target_uid: Option<String>,
    pub watched_by: Option<String>,
    pub status: Option<String>,
}

static NO_ANNOTATIONS: OwnAnnotations =
    OwnAnnotations { managed_by: None, has_ledger: false, target_uid: None, watched_by: None, status: None };

impl Head {
    pub fn of(meta: &ObjectMeta) -> Self {
        let get = |name| meta.annotations.as_ref()?.get(name);
        let bounded = |value: &String| if value.len() > MAX_ANNOTATION { String::new() } else { value.clone() };
        let own = OwnAnnotations {
            managed_by: get(annotation::MANAGED_BY).and_then(|name| Name::parse(name, "").ok()),
            has_ledger: get(annotation::LEDGER).is_some(),
            target_uid: get(annotation::LEDGER).and_then(|_| meta.uid.clone()),
            watched_by: get(annotation::WATCHED_BY).map(bounded),
            status: get(annotation::STATUS).map(bounded),
        };
        let version = meta.resource_version.as_deref().unwrap_or_default();
        Self {
            version: version.into(),
            change_order: version.parse().unwrap_or_default(),
            labels: meta.labels.iter().flatten().collect(),
            manager: last_manager(meta).map(Into::into),
            write_times: EditMark::of_write_times(meta),
            own_annotations: (own != NO_ANNOTATIONS).then(|| Box::new(own)),
        }
    }

    pub fn own_annotations(&self) -> &OwnAnnotations {
        self.own_annotations.as_deref().unwrap_or(&NO_ANNOTATIONS)
    }

    pub(super) fn is_managed_by(&self, merge_target: &Name) -> bool {
        self.own_annotations().managed_by.as_ref() == Some(merge_target)
    }
}
