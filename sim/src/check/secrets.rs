//! No content of a Secret is anywhere but in the data of a Secret.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::{
    api::{Change, Kind},
    format::SECRET,
};

/// The mark, and a part of its base64 for each place in a group of three bytes where it can start.
static MARKS: LazyLock<[String; 4]> = LazyLock::new(|| {
    let encoded = |start: usize| BASE64_STANDARD.encode(&SECRET[start..start + 6]);
    [SECRET.into(), encoded(0), encoded(1), encoded(2)]
});

pub fn check(change: &Change) -> Result<()> {
    change.after.iter().try_for_each(|object| check_text(object.text(change.key.kind == Kind::SECRET)))
}

pub fn check_text(text: &str) -> Result<()> {
    ensure!(MARKS.iter().all(|mark| !text.contains(mark)), "content of a Secret is in {text}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_as_it_is_and_wherever_it_starts_in_base64() {
        for prefix in ["", "a", "ab"] {
            let text = format!("{prefix}{SECRET}");
            assert!(check_text(&text).is_err() && check_text(&BASE64_STANDARD.encode(&text)).is_err(), "{text}");
            assert!(check_text(prefix).is_ok());
        }
    }
}
