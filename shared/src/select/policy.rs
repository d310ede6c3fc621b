//! What the controller's flags allow.

use std::collections::BTreeSet;

use crate::api::{Kind, MergeTarget, Name, ObjectRef, Validator};

/// The controller's flags that decide what is merged. The default is a preview's, which knows none and forbids nothing.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The only namespaces that are watched, unless all are.
    pub namespaces: Option<BTreeSet<String>>,
    pub no_cross_namespace_refs: bool,
    pub default_service_account: Option<String>,
    /// None in a preview.
    pub enable_secrets: Option<bool>,
    /// None in a preview.
    pub enable_remote_targets: Option<bool>,
    /// Whether sops's key service can be asked. None in a preview.
    pub has_key_service: Option<bool>,
    /// The prefixes of the images that validators may have. It is empty if none can run, and None in a preview.
    pub validator_images: Option<Vec<String>>,
    /// Whether a problem may quote secret content. Only a preview sets it, for a user who asked to see that content.
    pub shows_secrets: bool,
    /// What the salts of Secrets are made from. None in a preview, which adds none.
    pub seed: Option<Seed>,
}

/// Random bytes that nobody else knows.
#[derive(Clone, Copy)]
pub struct Seed(pub [u8; 32]);

impl std::fmt::Debug for Seed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Seed")
    }
}

impl Policy {
    /// `random` must come from the operating system.
    pub fn set_seed(&mut self, random: [u8; 32]) {
        self.seed = Some(Seed(random));
    }

    pub fn sees(&self, namespace: &str) -> bool {
        self.namespaces.as_ref().is_none_or(|watched| watched.contains(namespace))
    }

    /// The service account that a resource acts as, which is always in its own namespace. None is the controller.
    pub fn account(&self, resource: &Name, named: Option<&String>) -> Option<Name> {
        let name = named.filter(|name| !name.is_empty()).or(self.default_service_account.as_ref())?;
        Some(Name::new(&resource.namespace, name))
    }

    /// Why this validator may not run.
    pub fn forbids_validator(&self, validator: &Validator) -> Option<String> {
        let allowed = self.validator_images.as_ref()?;
        if allowed.is_empty() {
            Some("the controller needs the flags --validator-namespace and --validator-images".into())
        } else if validator.has_image_from(allowed) {
            None
        } else {
            Some(format!("the controller's --validator-images does not allow the image {:?}", validator.image))
        }
    }

    /// Why a resource that acts as `account` may not touch Secrets.
    pub(super) fn forbids_secrets(&self, account: Option<&Name>) -> Option<&'static str> {
        match (self.enable_secrets?, account) {
            (false, _) => Some("Secrets need the controller's flag --enable-secrets"),
            (true, None) => Some("Secrets need a serviceAccountName"),
            (true, Some(_)) => None,
        }
    }

    /// Why a MergeTarget that acts as `account` may not name this object.
    pub(super) fn forbids_target(
        &self,
        merge_target: &MergeTarget,
        account: Option<&Name>,
        target: &ObjectRef,
    ) -> Option<String> {
        let namespace = &target.name.namespace;
        // What it may do in another cluster is for that cluster to say.
        let is_remote = merge_target.is_remote();
        let cause = if is_remote && self.enable_remote_targets == Some(false) {
            "spec.kubeConfig needs the controller's flag --enable-remote-targets"
        } else if is_remote && self.enable_remote_targets == Some(true) && account.is_none() {
            "spec.kubeConfig needs a serviceAccountName, as which its Secret is read"
        } else if !is_remote && !self.sees(namespace) {
            return Some(format!("the controller does not watch namespace {namespace}"));
        } else if !is_remote && self.no_cross_namespace_refs && *namespace != merge_target.name().namespace {
            "it is in another namespace, and the controller runs with --no-cross-namespace-refs"
        } else if target.kind == Kind::Secret {
            self.forbids_secrets(account)?
        } else {
            return None;
        };
        Some(cause.into())
    }
}
