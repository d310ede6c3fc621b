//! The MergeSources that a history can have, and the teams whose fragments each of them routes to a key.
//!
//! | Route | From the key | To the key | Teams |
//! |---|---|---|---|
//! | `Main` | `k` | `k` | alice, bob |
//! | `HigherOrder` | `k` | `k`, after those of `Main` | carol |
//! | `SecondKey` | `users` | `users` | dave in alice's object, erin in bob's |
//! | `Pattern` | `*.csv` | `{namespace}.{key}` | frank in alice's object, grace in carol's |

/// The key of the target that every history has, and of the sources that feed it.
pub const KEY: &str = "k";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    #[default]
    Main,
    HigherOrder,
    SecondKey,
    Pattern,
}

/// The author of one fragment that anything can happen to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Team {
    pub name: &'static str,
    pub namespace: &'static str,
    /// The ConfigMap or Secret that has the fragment. It may have other teams' fragments under other keys.
    pub object: &'static str,
    pub route: Route,
}

pub const ALL_TEAMS: [Team; 7] = [
    Team { name: "alice", namespace: "east", object: "alice", route: Route::Main },
    Team { name: "bob", namespace: "west", object: "bob", route: Route::Main },
    Team { name: "carol", namespace: "west", object: "carol", route: Route::HigherOrder },
    Team { name: "dave", namespace: "east", object: "alice", route: Route::SecondKey },
    Team { name: "erin", namespace: "west", object: "bob", route: Route::SecondKey },
    Team { name: "frank", namespace: "east", object: "alice", route: Route::Pattern },
    Team { name: "grace", namespace: "west", object: "carol", route: Route::Pattern },
];

impl Route {
    pub const ALL: [Self; 4] = [Self::Main, Self::HigherOrder, Self::SecondKey, Self::Pattern];

    /// The name of the MergeSource.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Main => "all",
            // It sorts ahead of `all`, so only its order puts it last.
            Self::HigherOrder => "addons",
            Self::SecondKey => "users",
            Self::Pattern => "policies",
        }
    }

    pub fn order(self) -> i32 {
        i32::from(self == Self::HigherOrder)
    }

    /// Its key or pattern in the MergeTarget's `spec.data`, which is also the MergeSource's `source.data`.
    pub fn item(self) -> &'static str {
        match self {
            Self::Main | Self::HigherOrder => KEY,
            Self::SecondKey => "users",
            Self::Pattern => "*.csv",
        }
    }

    /// The MergeSource's `target.data`.
    pub fn target_template(self) -> &'static str {
        if self == Self::Pattern { "{namespace}.{key}" } else { self.item() }
    }

    /// The key under which a source has its fragment.
    pub fn source_key(self) -> &'static str {
        if self == Self::Pattern { "policy.csv" } else { self.item() }
    }

    /// The key of the target that a fragment from this namespace goes to.
    pub fn target_key(self, namespace: &str) -> &'static str {
        match self {
            Self::Pattern if namespace == "east" => "east.policy.csv",
            Self::Pattern => "west.policy.csv",
            _ => self.item(),
        }
    }
}

impl Team {
    pub fn target_key(&self) -> &'static str {
        self.route.target_key(self.namespace)
    }
}
