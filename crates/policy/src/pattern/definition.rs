//! What the property test and the fuzz target hold patterns to.

/// The definition, with no regard for time.
pub(crate) fn defined(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([], _) => name.is_empty(),
        ([b'_', b'*', b'_', ..], _) if defined(&pattern[2..], name) => true,
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|n| defined(rest, &name[n..])),
        ([b'?', rest @ ..], [_, name @ ..]) => defined(rest, name),
        ([a, rest @ ..], [b, name @ ..]) => a.eq_ignore_ascii_case(b) && defined(rest, name),
        (_, []) => false,
    }
}
