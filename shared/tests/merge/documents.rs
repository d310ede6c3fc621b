//! The reader and the writers of documents.

use cmmc_shared::format::document::{Node, Shape, Style, parse_one, parse_saved, to_yaml_text};

use crate::generate::{document, seeds};

/// Everything about a tree that writing must keep: order, tags, text, and whether a scalar is plain or block text.
fn spelling(node: &Node) -> String {
    let body = match &node.shape {
        Shape::Scalar(scalar) if scalar.style == Style::Plain => format!("{:?} {:?}", scalar.meaning(), scalar.text),
        Shape::Scalar(scalar) => format!("String {:?}", scalar.text),
        Shape::List(items) => format!("[{}]", items.iter().map(spelling).collect::<Vec<_>>().join(", ")),
        Shape::Map(members) => {
            let members =
                members.iter().map(|each| [format!("{:?}", each.key.as_json_key()), spelling(&each.value)].join(": "));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
    };
    format!("{}{body}", node.tag.as_deref().unwrap_or_default())
}

#[track_caller]
fn assert_reads_back(node: &Node, input: &str) {
    let written = to_yaml_text(node);
    let back = parse_one(&written).unwrap_or_else(|problem| panic!("{input:?} as {written:?}: {problem}")).unwrap();
    assert_eq!(spelling(&back), spelling(node), "{input:?} as {written:?}");
    assert_eq!(to_yaml_text(&back), written);
}

#[test]
fn what_is_written_reads_back_the_same() {
    for (seed, mut rng) in seeds(3000) {
        let text = document(&mut rng);
        let node = parse_one(&text).unwrap_or_else(|problem| panic!("seed {seed}, {text:?}: {problem}")).unwrap();
        assert_reads_back(&node, &text);
    }
}

#[test]
fn the_way_in_which_a_file_was_saved_changes_nothing() {
    let read = |text: &str| parse_saved(text).map(|documents| spelling(&documents[0]));
    for (seed, mut rng) in seeds(1000) {
        let text = document(&mut rng);
        let indented: String = text.split_inclusive('\n').flat_map(|line| ["   ", line]).collect();
        let unended = format!("{text}...");
        let returns = indented.replace('\n', "\r");
        for saved in [format!("\u{feff}---\n{text}"), text.replace('\n', "\r\n"), indented, unended, returns] {
            assert_eq!(read(&saved), read(&text), "seed {seed}, {saved:?}");
        }
    }
}

#[test]
fn a_missing_last_newline_is_missing_from_a_block_and_changes_nothing_else() {
    let read = |text: &str| spelling(&parse_saved(text).unwrap()[0]);
    for (seed, mut rng) in seeds(1000) {
        let text = document(&mut rng);
        let (ended, unended) = (read(&text), read(text.strip_suffix('\n').unwrap()));
        let shorter = ended.rfind("\\n\"").map(|at| [&ended[..at], &ended[at + 2..]].concat());
        assert!(unended == ended || Some(&unended) == shorter.as_ref(), "seed {seed}, {text:?}");
    }
}

#[test]
fn a_spelling_that_is_rewritten_for_the_parser_leaves_the_rest_as_it_was() {
    let spec = |text: &str| {
        let document = parse_one(text).unwrap_or_else(|problem| panic!("{text:?}: {problem}")).unwrap();
        let (_, spec) = document.child("spec").unwrap();
        (spelling(spec), spec.last_line())
    };
    for (seed, mut rng) in seeds(1000) {
        let text = document(&mut rng);
        let (legal, lax) = (format!("a: [\n b]\n{text}z: [b]"), format!("a: [\n\t-]#\n{text}z: [-]"));
        assert_eq!(spec(&lax), spec(&legal), "seed {seed}, {text:?}");
    }
}
