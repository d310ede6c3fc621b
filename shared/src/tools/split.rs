//! `split`: a value that is maintained by hand, cut into one fragment for each namespace.

use std::collections::BTreeMap;

use crate::{
    api::{Diagnostic, KeySettings, Name, Reason, Rule, Value, shorten},
    check::{Member, Program, Scope},
    format::document::pointer_steps,
    fragment::FragmentReader,
};

#[derive(Default)]
pub struct Pieces {
    /// The text of each namespace's fragment, and how many entries it has.
    pub fragments: BTreeMap<String, (String, usize)>,
    /// How many entries stay with the base.
    pub left: usize,
}

/// `by` is CEL that gives the namespace for each member of what `each` points to, or `''` for none.
pub fn split(settings: &KeySettings, value: &Value, each: &str, by: &str) -> Result<Pieces, Diagnostic> {
    let misuse = |detail: &dyn std::fmt::Display| Diagnostic::new(Reason::InvalidSettings, detail);
    let format = FragmentReader::new(settings)?.format;
    if !format.is_splittable() || format.has_one_entry() {
        return Err(misuse(&format_args!("strategy {} has no members to share out; try Lines", settings.strategy)));
    }
    let rule = Rule { rule: by.into(), each: Some(each.into()), ..Rule::default() };
    let program =
        Program::compile(&rule, Scope::Fragment).map_err(|error| misuse(&format_args!("--by or --each: {error}")))?;
    let mut entries = format.split(value)?.present();
    entries.retain(|entry| !entry.is_blank());
    let all = Vec::from_iter(&entries);
    let root = format.subject(&all);
    let document = format.document(&all);

    let mut found: Vec<_> = root.iter().map(Member::root).collect();
    for step in pointer_steps(each).iter().map(String::as_str).chain(["*"]) {
        found = found.iter().flat_map(Member::members).collect();
        found.retain(|member| step == "*" || member.path.last().is_some_and(|last| last == step));
    }
    if found.is_empty() {
        return Err(misuse(&format_args!("the value has no list or map with members at {each:?}")));
    }

    let mut owners = vec![None; entries.len()];
    for (index, member) in found.iter().enumerate() {
        let path = &member.path;
        let problem = |detail: String| Diagnostic::new(Reason::Rule, detail).at(member.line);
        let namespace = program.text_for(member).map_err(|cause| problem(format!("--by has no result: {cause}")))?;
        if namespace.is_empty() {
            continue;
        }
        if Name::parse("any", &namespace).is_err() {
            return Err(problem(format!("--by gives {:?}, which is no namespace's name", shorten(&namespace, 80))));
        }
        let range = if format.is_tree() {
            if document.trace(&path[..path.len() - 1]).is_none_or(|parent| parent.enclosed) {
                return Err(misuse(&"--each leads into a list's item, which is one entry and has one owner"));
            }
            document.trace(path).map_or(0..0, |trace| trace.first..trace.last + 1)
        } else {
            index..index + 1
        };
        // In some formats a section can be opened twice, so the range may include entries of other sections.
        for at in range.filter(|at| entries[*at].lies_along(path)) {
            owners[at] = Some(namespace.clone());
        }
    }

    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for (owner, entry) in owners.into_iter().zip(&entries) {
        by_owner.entry(owner).or_default().push(entry);
    }
    let mut pieces = Pieces::default();
    for (owner, entries) in by_owner {
        if let Some(namespace) = owner {
            let text = format.join(entries.iter().copied(), None).text().unwrap_or_default().to_owned();
            pieces.fragments.insert(namespace, (text, entries.len()));
        } else {
            pieces.left = entries.len();
        }
    }
    Ok(pieces)
}
