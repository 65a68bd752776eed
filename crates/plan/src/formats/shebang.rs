//! The `#!` line of a script.

/// The kernel reads no more of it.
pub(crate) const MAX_LENGTH: u64 = 256;

/// The words of a `#!` line.
pub(crate) fn words(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    let rest = head.strip_prefix(b"#!").unwrap_or_default();
    let line = rest.split(|byte| *byte == b'\n').next().unwrap_or_default();
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty() && !word.contains(&0))
}
