//! The files that are made from a checked board.

/// A name as C and BitBake can both take it: upper case, with `_` for anything but a letter or digit.
pub(crate) fn identifier(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect()
}
