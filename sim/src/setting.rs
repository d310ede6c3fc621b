//! What is fixed for the whole of one history, and the manifests and flags that follow from it.

use anyhow::{Context as _, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use cmmc_shared::{api::OnInvalid, contract};
use fastrand::Rng;
use serde_json::{Value, json};

pub use crate::route::KEY;
use crate::{
    api::{Key, Kind, Object},
    format::Format,
    route::{ALL_TEAMS, Route, Team},
};

/// The namespace of the MergeTarget, the MergeSources and the targets.
pub const HOME: &str = "home";
pub const NAMESPACES: [&str; 3] = [HOME, "east", "west"];
/// The namespace of the validators' Pods.
pub const VALIDATORS: &str = "validators";
pub const MERGE_TARGET: &str = "merged";
pub const MERGE_SOURCE: &str = Route::Main.name();
/// The bytes that each namespace may have. All of its fragments together fit, unless an operation means them not to.
pub const QUOTA: usize = 600;
/// The Secret that leads to the targets' cluster.
pub const KUBECONFIG: &str = "kubeconfig";
/// The hosts of that cluster, and of one that nothing must be written to.
pub const FAR: &str = "far.example";
pub const STRANGER: &str = "stranger.example";
pub const READER: &str = "reader";
pub const WRITER: &str = "writer";

/// The MergeSources that a history may draw. Each further one costs time, so half of the histories have only one.
const ROUTES: [&[Route]; 8] = [
    &[Route::Main],
    &[Route::Main],
    &[Route::Main],
    &[Route::Main],
    &[Route::Main, Route::HigherOrder],
    &[Route::Main, Route::SecondKey],
    &[Route::Main, Route::Pattern],
    &Route::ALL,
];

#[derive(Clone, Copy, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is drawn by itself")]
pub struct Setting {
    pub format: Format,
    pub on_invalid: OnInvalid,
    pub overwrites: bool,
    pub source_kind: Kind,
    pub target_kind: Kind,
    /// Whether the resources name service accounts.
    pub has_accounts: bool,
    /// Whether the controller runs with `--namespaces`.
    pub is_confined: bool,
    /// Whether there are two replicas, and an election.
    pub has_standby: bool,
    /// Whether the first target's base is too large for a status.
    pub has_large_base: bool,
    pub has_quota: bool,
    pub history_limit: u32,
    /// Whether the MergeTarget asks for contracts. It gets none under `--namespaces`.
    pub asks_for_contracts: bool,
    /// Whether the targets are in another cluster.
    pub is_remote: bool,
    pub has_validator: bool,
    /// The MergeSources, of which the first is [`Route::Main`].
    pub routes: &'static [Route],
}

impl Setting {
    pub fn draw(rng: &mut Rng) -> Self {
        let format = Format::ALL[rng.usize(..Format::ALL.len())];
        let (source_kind, target_kind) = match rng.u8(..8) {
            0 => (Kind::SECRET, Kind::SECRET),
            1 => (Kind::CONFIG_MAP, Kind::SECRET),
            _ => (Kind::CONFIG_MAP, Kind::CONFIG_MAP),
        };
        let has_accounts = target_kind == Kind::SECRET || rng.u8(..4) == 0;
        Self {
            format,
            on_invalid: [OnInvalid::KeepLast, OnInvalid::Drop, OnInvalid::Hold][rng.usize(..3)],
            overwrites: format == Format::Concat || rng.u8(..5) == 0,
            source_kind,
            target_kind,
            has_accounts,
            is_remote: has_accounts && rng.u8(..3) == 0,
            is_confined: rng.u8(..6) == 0,
            has_standby: rng.u8(..8) == 0,
            has_large_base: target_kind == Kind::CONFIG_MAP
                && !matches!(format, Format::Env | Format::Pem)
                && rng.u8(..200) == 0,
            has_quota: rng.u8(..3) == 0,
            history_limit: [0, 2, 50, 50][rng.usize(..4)],
            asks_for_contracts: rng.u8(..4) == 0,
            routes: ROUTES[rng.usize(..ROUTES.len())],
            has_validator: rng.u8(..5) == 0,
        }
    }

    pub fn teams(&self) -> Vec<Team> {
        ALL_TEAMS.into_iter().filter(|team| self.routes.contains(&team.route)).collect()
    }

    /// The keys of the target that teams feed.
    pub fn keys(&self) -> Vec<&'static str> {
        let mut keys: Vec<_> = self.teams().iter().map(Team::target_key).collect();
        keys.dedup();
        keys
    }

    /// Under `Overwrite` the base is kept in the status, where a Secret's may not go.
    pub fn allows_a_base(&self) -> bool {
        !self.overwrites || self.target_kind != Kind::SECRET
    }

    /// Whether the status has the base, and the entries that rejected sources keep.
    pub fn has_backups(&self) -> bool {
        self.target_kind == Kind::CONFIG_MAP && !self.has_large_base
    }

    pub fn has_contracts(&self) -> bool {
        self.asks_for_contracts && !self.is_confined
    }

    pub fn flags(&self) -> Vec<String> {
        let flags = [
            (self.has_accounts, "--enable-secrets".into()),
            (self.is_remote, "--enable-remote-targets".into()),
            (self.is_confined, format!("--namespaces={}", NAMESPACES.join(","))),
            (self.has_validator, format!("--validator-namespace={VALIDATORS}")),
            (self.has_validator, "--validator-images=checker".into()),
            (self.has_standby, "--leader-elect".into()),
            (self.has_standby, format!("--leader-election-namespace={HOME}")),
        ];
        flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect()
    }

    /// What stands under each key or pattern of `spec.data`.
    pub fn key_settings(&self) -> Value {
        let mut settings = self.format.settings();
        settings["onInvalid"] = json!(self.on_invalid);
        settings["foreignEntries"] = json!(if self.overwrites { "Overwrite" } else { "Keep" });
        settings
    }

    pub fn merge_target(&self, target: &str) -> Value {
        let data: Value = self.routes.iter().map(|route| (route.item(), self.key_settings())).collect();
        let account = self.has_accounts.then_some(WRITER);
        let kind = self.target_kind.name;
        json!({"spec": {
            "target": target,
            "targetKind": kind,
            "serviceAccountName": account,
            "kubeConfig": self.is_remote.then(|| json!({"secretRef": {"name": KUBECONFIG}})),
            "perNamespace": self.has_quota.then(|| json!({"maxBytes": QUOTA, "exemptNamespaces": [HOME]})),
            "validator": self.has_validator.then(|| json!({"image": "checker", "command": ["check"], "timeout": "20s"})),
            "historyLimit": self.history_limit,
            "publishContract": self.has_contracts(),
            "allowedSources": self.has_contracts().then(|| json!({"namespaceSelector": {"matchLabels": {"tenant": "yes"}}})),
            "data": data,
        }})
    }

    pub fn merge_source(&self, route: Route, label: &str) -> Value {
        json!({"spec": {
            "selector": {label: "yes"},
            "namespaceSelector": (!self.is_confined).then(|| json!({"tenant": "yes"})),
            "serviceAccountName": self.has_accounts.then_some(READER),
            "source": {"kind": self.source_kind.name, "data": route.item()},
            "target": {"name": MERGE_TARGET, "data": route.target_template()},
            "order": route.order(),
        }})
    }

    pub fn target(&self, name: &str) -> Key {
        Key::new(self.target_kind, HOME, name)
    }

    pub fn is_target(&self, key: &Key) -> bool {
        key.kind == self.target_kind && is_target_name(&key.name)
    }

    /// The entries of a target, key after key.
    pub fn entries(&self, target: Option<&Object>) -> Result<Vec<String>> {
        let mut entries = Vec::new();
        for key in self.keys() {
            entries.extend(self.entries_in(target, key)?);
        }
        Ok(entries)
    }

    /// The entries of one key, in their order. A target that does not exist, or lacks the key, has none.
    pub fn entries_in(&self, target: Option<&Object>, key: &str) -> Result<Vec<String>> {
        let text = target.and_then(|target| target.value["data"][key].as_str()).unwrap_or_default();
        let entries = match self.target_kind {
            Kind::SECRET => self.format.read(str::from_utf8(&BASE64_STANDARD.decode(text)?)?),
            _ => self.format.read(text),
        };
        entries.context("the value is not valid")
    }
}

/// `text` as an object of this kind has it in `data`.
pub fn encode(kind: Kind, text: &str) -> Value {
    if kind == Kind::SECRET { json!(BASE64_STANDARD.encode(text)) } else { json!(text) }
}

pub fn merge_target() -> Key {
    Key::new(Kind::MERGE_TARGET, HOME, MERGE_TARGET)
}

/// The MergeSource that every history has.
pub fn merge_source() -> Key {
    merge_source_of(Route::Main)
}

pub fn merge_source_of(route: Route) -> Key {
    Key::new(Kind::MERGE_SOURCE, HOME, route.name())
}

pub fn is_target_name(name: &str) -> bool {
    name.starts_with("out.")
}

pub fn contract(namespace: &str) -> Key {
    Key::new(Kind::CONFIG_MAP, namespace, &format!("{}{HOME}.{MERGE_TARGET}", contract::PREFIX))
}

pub fn account(name: &str) -> String {
    format!("system:serviceaccount:{HOME}:{name}")
}
