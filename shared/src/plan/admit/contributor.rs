//! Where an entry of the merged value comes from.

use crate::format::Entry;

/// An entry that is to be written.
pub type Placed<'e> = (&'e Entry, Contributor);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Contributor {
    Base,
    Init,
    /// The index is that of the source in merge order.
    Source(usize),
    Footer,
    /// The base's last entries, if they equal the footer and so are written in its place.
    Ending,
}

impl Contributor {
    pub fn is_base(self) -> bool {
        matches!(self, Self::Base | Self::Ending)
    }

    /// A different number for each text that entries come from.
    pub(super) fn number(self) -> usize {
        match self {
            Self::Base | Self::Ending => 0,
            Self::Init => 1,
            Self::Footer => 2,
            Self::Source(index) => 3 + index,
        }
    }

    /// Who gave an entry, for a message.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Base | Self::Ending => "another writer",
            Self::Init => "the MergeTarget's init",
            Self::Source(_) => "another source",
            Self::Footer => "the MergeTarget's footer",
        }
    }

    /// The text that an entry is in, for a message.
    pub fn field(self) -> &'static str {
        match self {
            Self::Base | Self::Ending => "the base",
            Self::Init => "init",
            Self::Source(_) => "a fragment",
            Self::Footer => "footer",
        }
    }
}
