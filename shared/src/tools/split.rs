//! `split`: a value that is maintained by hand, cut into one fragment for each namespace.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::{
    api::{Diagnostic, KeySettings, Name, Reason, Rule, Value, shorten},
    check::Program,
    format::{
        Entry,
        document::{Node, Shape, pointer_steps},
    },
    fragment::Reader,
};

#[derive(Default)]
pub struct Pieces {
    /// The text of each namespace's fragment, and how many entries it has.
    pub fragments: BTreeMap<String, (String, usize)>,
    /// How many entries stay with the base.
    pub left: usize,
}

/// One member of a list or map: its line, the way to it, its index or name, and itself.
type Member<'n> = (u32, Vec<String>, Json, &'n Node);

/// `by` is CEL that gives the namespace for each member of what `each` points to, or `''` for none.
pub fn split(settings: &KeySettings, value: &Value, each: &str, by: &str) -> Result<Pieces, Diagnostic> {
    let misuse = |detail: &dyn std::fmt::Display| Diagnostic::new(Reason::InvalidSettings, detail);
    let format = Reader::new(settings)?.format;
    if !format.is_splittable() || format.has_one_entry() {
        return Err(misuse(&format_args!("strategy {} has no members to share out; try Lines", settings.strategy)));
    }
    let rule = Rule { rule: by.into(), each: Some(each.into()), ..Rule::default() };
    let program = Program::compile(&rule).map_err(|error| misuse(&format_args!("--by or --each: {error}")))?;
    let mut entries = format.split(value)?.present();
    entries.retain(|entry| !entry.is_blank());
    let all = Vec::from_iter(&entries);
    let (root, document) = (format.subject(&all), format.document(&all));

    let mut found: Vec<Member<'_>> = root.iter().map(|root| (1, Vec::new(), Json::Null, root)).collect();
    for step in pointer_steps(each).iter().map(String::as_str).chain(["*"]) {
        found = found
            .iter()
            .flat_map(members)
            .filter(|it| step == "*" || it.1.last().is_some_and(|it| it == step))
            .collect();
    }
    if found.is_empty() {
        return Err(misuse(&format_args!("the value has no list or map with members at {each:?}")));
    }

    let mut owners = vec![String::new(); entries.len()];
    for (index, (line, steps, key, node)) in found.into_iter().enumerate() {
        let problem = |detail: String| Diagnostic::new(Reason::Rule, detail).at(line);
        let namespace = program.text_for(key, node).map_err(|cause| problem(format!("--by has no result: {cause}")))?;
        if namespace.is_empty() {
            continue;
        }
        if Name::parse("any", &namespace).is_err() {
            return Err(problem(format!("--by gives {:?}, which is no namespace's name", shorten(&namespace, 80))));
        }
        let range = if format.is_tree() {
            if document.trace(&steps[..steps.len() - 1]).is_none_or(|parent| parent.enclosed) {
                return Err(misuse(&"--each leads into a list's item, which is one entry and has one owner"));
            }
            document.trace(&steps).map_or(0..0, |trace| trace.first..trace.last + 1)
        } else {
            index..index + 1
        };
        // A section of some formats can be opened again, with others between.
        range.filter(|at| entries[*at].lies_along(&steps)).for_each(|at| owners[at].clone_from(&namespace));
    }

    let mut shares = BTreeMap::<_, Vec<_>>::new();
    owners.into_iter().zip(&entries).for_each(|(owner, entry)| shares.entry(owner).or_default().push(entry));
    let left = shares.remove("").map_or(0, |entries| entries.len());
    let text = |entries: &[&Entry]| format.join(entries.iter().copied(), None).text().unwrap_or_default().to_owned();
    Ok(Pieces { fragments: shares.into_iter().map(|(owner, it)| (owner, (text(&it), it.len()))).collect(), left })
}

fn members<'n>((_, steps, _, node): &Member<'n>) -> Vec<Member<'n>> {
    let further = |step: String| [&steps[..], &[step]].concat();
    match &node.shape {
        Shape::Scalar(_) => Vec::new(),
        Shape::List(items) => items
            .iter()
            .enumerate()
            .map(|(index, it)| (it.line, further(index.to_string()), json!(index), it))
            .collect(),
        Shape::Map(members) => (members.iter())
            .map(|it| (it.line, further(it.key.text.to_string()), json!(it.key.as_json_key()), &it.value))
            .collect(),
    }
}
