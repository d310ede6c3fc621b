//! What a record remembers of the order of a value, so that an entry that is put back stands where it stood.
//!
//! Most lists and maps are the base and then the merged entries in merge order. Nothing is stored for those.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::format::Digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub basis: Basis,
    pub containers: Vec<ContainerOrder>,
    /// For each entry that is both merged and in the base, whether each copy is the base's, from top to bottom.
    pub copies: BTreeMap<Digest, Vec<bool>>,
}

/// How much an [`Order`] knows, from the most to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Basis {
    /// A list or map that it does not name has the base, and then the merged entries in merge order.
    #[default]
    Recorded,
    /// The merged entries are in merge order, and only the live value says where they stand among the base's.
    MergeOrder,
    /// Only the live value has the order, as after `adopt`.
    AsFound,
}

/// One list or map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContainerOrder {
    pub id: Digest,
    pub runs: Vec<Run>,
}

/// Members of a list or map that stand in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Run {
    /// A member of the base. Only the neighbours of merged entries are listed.
    Base(Digest),
    /// All merged entries, in merge order. If there are none, this is where the last one was.
    Merged,
    /// The members that one owner gives.
    Present(Holder, Vec<Digest>),
    /// The places of the members that one owner no longer gives.
    Gone(Holder, Vec<Digest>),
}

/// Who gives a member: an object, `init` or `footer`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub object: Digest,
    /// The `order` of its MergeSource.
    pub order: i64,
}

impl Holder {
    pub const INIT: Self = Self { object: Digest(*b"the init"), order: i64::MIN };
    pub const FOOTER: Self = Self { object: Digest(*b"a footer"), order: i64::MAX };
    /// What the webhook records, which sees no MergeSource. No `order` counts as a change from it.
    pub const UNKNOWN_ORDER: i64 = i64::MIN + 1;
}

impl Order {
    pub fn unknown(basis: Basis) -> Self {
        Self { basis, ..Self::default() }
    }

    /// The `order` of each object that it names.
    pub fn orders(&self) -> BTreeMap<Digest, i32> {
        let mut orders = BTreeMap::new();
        for run in self.containers.iter().flat_map(|container| &container.runs) {
            if let Run::Present(holder, _) = run
                && let Ok(order) = holder.order.try_into()
            {
                orders.insert(holder.object, order);
            }
        }
        orders
    }

    /// Marks the `order` of each source as unknown, unless it is among `known`.
    pub fn keep_only_orders(&mut self, known: &BTreeMap<Digest, i32>) {
        for run in self.containers.iter_mut().flat_map(|container| &mut container.runs) {
            if let Run::Present(holder, _) = run
                && ![Holder::INIT, Holder::FOOTER].contains(holder)
                && !known.contains_key(&holder.object)
            {
                holder.order = Holder::UNKNOWN_ORDER;
            }
        }
    }

    /// What can still be said of the order when the ledger has no room for the details.
    pub fn forgotten(&self) -> Self {
        Self::unknown(match self.basis {
            Basis::AsFound => Basis::AsFound,
            _ if self.containers.iter().any(ContainerOrder::names_each) => Basis::AsFound,
            Basis::Recorded if self.containers.is_empty() => Basis::Recorded,
            _ => Basis::MergeOrder,
        })
    }
}

impl ContainerOrder {
    /// Whether it names each merged entry, because they are not one run in merge order.
    pub fn names_each(&self) -> bool {
        self.runs.iter().any(|run| matches!(run, Run::Present(..) | Run::Gone(..)))
    }
}
