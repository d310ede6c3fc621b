//! The API server's JSON: decoding its answers, and the size of what it stores.

use serde::de::{DeserializeOwned, IgnoredAny};

/// Whoever writes an object can give it `managedFields` that the server stores and our types refuse: nested hundreds
/// deep, or dated at the end of the year 9999. One such object would fail every list, so we decode again without them.
pub fn decode<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&without_managed_fields(text)))
}

/// The bytes that a string takes in a stored object, as Go's encoder escapes it.
pub(crate) fn stored_size(text: &str) -> usize {
    let size = |c: char| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        '<' | '>' | '&' | '\0'..='\x1f' | '\u{2028}' | '\u{2029}' => 6,
        c => c.len_utf8(),
    };
    text.chars().map(size).sum()
}

fn without_managed_fields(mut text: &str) -> String {
    // This cannot match inside a string, where quotes are escaped. A data key of this name never has a list as value.
    const KEY: &str = "\"managedFields\":";
    let mut kept = String::new();
    while let Some(at) = text.find(KEY) {
        let (before, value) = text.split_at(at + KEY.len());
        kept.push_str(before);
        text = value;
        // Skipping a value takes no recursion.
        let mut skipped = serde_json::Deserializer::from_str(value).into_iter::<IgnoredAny>();
        if value.starts_with('[') && matches!(skipped.next(), Some(Ok(_))) {
            kept.push_str("null");
            text = &value[skipped.byte_offset()..];
        }
    }
    kept + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn managed_fields_that_are_nested_too_deep_are_dropped() {
        let deep = format!("{}1{}", r#"{"f:a":"#.repeat(300), "}".repeat(300));
        let read: serde_json::Value = decode(&format!(r#"{{"managedFields":[{deep}],"name":"a"}}"#)).unwrap();
        assert_eq!(read, serde_json::json!({"managedFields": null, "name": "a"}));
    }

    #[test]
    fn data_that_looks_like_managed_fields_is_left_alone() {
        let data = r#""data":{"managedFields":"[1]","k":"{\"managedFields\":[1]}"}"#;
        assert_eq!(
            without_managed_fields(&format!(r#"{{"metadata":{{"managedFields":[{{"manager":"]"}}]}},{data}}}"#)),
            format!(r#"{{"metadata":{{"managedFields":null}},{data}}}"#)
        );
    }
}
