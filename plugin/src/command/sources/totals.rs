//! `sources --by-namespace`: what each namespace has in a target, beside its quota.

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::api::MergeTarget;
use serde::Serialize;
use serde_json::json;

use super::{Model, Sources};
use crate::{
    error::{Error, Result},
    output::{Page, Table, data},
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Total<'a> {
    merge_target: &'a str,
    namespace: &'a str,
    bytes: usize,
    entries: usize,
    fragments: usize,
    rejected: usize,
    max_bytes: Option<u32>,
    max_entries: Option<u32>,
    max_fragments: Option<u32>,
}

pub fn print(command: &Sources, model: &Model, chosen: &[Arc<MergeTarget>]) -> Result<()> {
    let quotas: BTreeMap<_, _> = chosen.iter().map(|it| (it.name().to_string(), &it.spec.per_namespace)).collect();
    let mut totals = BTreeMap::new();
    for row in &model.items {
        let (merge_target, namespace) = (&*row.merge_target, &*row.namespace);
        let unknown = || {
            let cause =
                format!("the totals of {merge_target} are not known, since not all of its inputs could be read");
            Error::new(cause, "leave out --by-namespace to see what is known")
        };
        let usage = row.usage.ok_or_else(unknown)?;
        let quota = quotas.get(merge_target).filter(|quota| quota.limits(namespace));
        let total = totals.entry((merge_target, namespace)).or_insert_with(|| Total {
            merge_target,
            namespace,
            max_bytes: quota.and_then(|it| it.max_bytes),
            max_entries: quota.and_then(|it| it.max_entries),
            max_fragments: quota.and_then(|it| it.max_fragments),
            ..Total::default()
        });
        total.bytes += usage.bytes;
        total.entries += usage.entries;
        total.fragments += usage.fragments;
        total.rejected += usize::from(row.state.is_rejected());
    }
    let items: Vec<_> = totals.into_values().collect();
    if let Some(syntax) = command.view.syntax() {
        return data::print(syntax, &json!({"items": items, "warnings": model.warnings}));
    }
    let of = |used: usize, most: Option<u32>| most.map_or_else(|| used.to_string(), |most| format!("{used}/{most}"));
    let mut page = Page::new();
    if !items.is_empty() {
        Table::of(&items)
            .column_if(command.choice.name.is_none(), "MERGETARGET", |it| it.merge_target)
            .column("NAMESPACE", |it| it.namespace)
            .column("BYTES", |it| of(it.bytes, it.max_bytes))
            .column("ENTRIES", |it| of(it.entries, it.max_entries))
            .column("FRAGMENTS", |it| of(it.fragments, it.max_fragments))
            .column("REJECTED", |it| it.rejected.to_string())
            .write(&mut page, !command.view.no_headers);
    }
    page.print()
}
