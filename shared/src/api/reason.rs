//! The kinds of problem and of warning, and the remedy for each.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a fragment is rejected, a key is held, or a warning is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Reason {
    Syntax,
    Schema,
    Rule,
    Conflict,
    TooLarge,
    NotAllowed,
    Forbidden,
    Cycle,
    Decryption,
    UnknownKey,
    /// A MergeTarget or MergeSource cannot be used as it is written.
    InvalidSettings,
    /// The live value, or the ledger, cannot be read.
    Unreadable,
    /// Fewer objects would be in the key than `minSources` asks for.
    MinSources,
    /// A ledger was found, and no MergeSource names its key yet.
    NoMergeSource,
    /// An input is not known.
    Incomplete,
    /// With a source's change, the API server refuses the target.
    Refused,
    /// With a source's change, the MergeTarget's validator refuses the merged data.
    Validator,
    /// A warning: something is given twice.
    Repeated,
    /// A warning: a value is written in another spelling, which may not be what was meant.
    Respelled,
    /// A warning: two parts share a line.
    Joined,
    /// A warning: an entry is in the base too, so removing it here does not remove it from the target.
    Foreign,
    /// A warning: a setting or a key does nothing.
    NoEffect,
    /// The fragment would take its namespace past `perNamespace`.
    Quota,
    /// A warning: a fragment of a higher order has its entry written in the place of this one.
    Overridden,
    /// A warning: a certificate is left out, because it has expired.
    Expired,
    /// A warning: a key was deleted, and there was no copy of its base.
    BaseLost,
    /// A warning: the ledger was lost, so some merged entries now count as another writer's.
    LedgerLost,
    /// A warning: a write drops a comment of the base.
    CommentLost,
    /// A MergeSource's `spec.target.name` is no name.
    InvalidTarget,
    /// The MergeTarget that a MergeSource names does not exist.
    TargetNotFound,
}

impl Reason {
    /// What a person can do about it. A fragment's author may not be able to read anything but the fragment.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Syntax => "correct the text at that line",
            Self::Schema => "change the value so that it fits the schema, as the message says",
            Self::Rule => "change the fragment as the message says",
            Self::Conflict => "remove or rename the entry, or ask its owner to remove theirs",
            Self::TooLarge => "make the fragment smaller, or spread the data over several targets",
            Self::NotAllowed => "ask the MergeTarget's owner to allow this source",
            Self::Forbidden => "grant the permission, or change the setting, that the message names",
            Self::Cycle => {
                "remove the selected label from this object, or ask the MergeSource's owner to narrow its \
                 selector"
            }
            Self::Decryption => "encrypt the fragment with sops, for a key that the MergeSource's owner names",
            Self::UnknownKey => "correct the object's key, or have the owner add it to the MergeTarget's spec.data",
            Self::InvalidSettings | Self::InvalidTarget => "correct the field that the message names",
            Self::Unreadable => "correct the target by hand; cmmc leaves it alone until then",
            Self::MinSources => "add the missing sources, or lower minSources",
            Self::NoMergeSource => {
                "apply the key's MergeSource; to remove the old entries instead, apply one that selects nothing"
            }
            Self::Incomplete => "restore what the message names, or give the reader access to it",
            Self::Refused => "make the fragment pass the cluster's admission policy for the target",
            Self::Validator => "correct the fragment, so that the program accepts the merged data",
            Self::Quota => "shrink or remove fragments of this namespace, or ask the target's owner for a larger quota",
            Self::Overridden => {
                "if the override is not intended, talk to the owner of the source that the message names"
            }
            Self::Expired => "replace or remove the certificate",
            Self::BaseLost => {
                "write the base into the target again; any edit of the MergeTarget's spec ends the warning"
            }
            Self::LedgerLost => "remove from the target the entries that no source gives any more",
            Self::CommentLost => "write the comment into the target again",
            Self::TargetNotFound => "add that MergeTarget, or correct spec.target.name",
            Self::Repeated => "remove one of the copies",
            Self::Respelled => "put the value in quotes, or write it as JSON does",
            Self::Joined => "end the text with a newline, or set the key's separator",
            Self::Foreign => "ask the target's owner to run `kubectl cmmc adopt`, or to remove the copy from the base",
            Self::NoEffect => "correct or remove what the message names",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
