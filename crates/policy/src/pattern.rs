//! Globs over the names of variables.

/// Whether `pattern` matches all of `name`, in any ASCII letter case.
///
/// `*` is any run of bytes and `?` is one byte. The middle of `_*_` may be absent altogether, so
/// `RELAY_*_SECRET` matches `RELAY_SECRET`.
pub(crate) fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let fits = |wanted: &u8, byte: &u8| *wanted == b'?' || wanted.eq_ignore_ascii_case(byte);
    // Most names fail on their ending, which needs no search.
    let ending = pattern.iter().rev().take_while(|&&wanted| wanted != b'*');
    if !ending.zip(name.iter().rev()).all(|(wanted, byte)| fits(wanted, byte)) {
        return false;
    }
    let (mut p, mut n) = (0, 0);
    // Only the latest star ever has to take more, which bounds the work by pattern times name.
    let mut retry = None;
    loop {
        match (pattern.get(p), name.get(n)) {
            (None, None) => return true,
            (Some(b'*'), _) => {
                if pattern[..p].ends_with(b"_") && pattern[p..].starts_with(b"*_") {
                    // Give back the underscore just matched: it may serve on both sides.
                    n -= 1;
                }
                p += 1;
                retry = Some((p, n + 1));
            }
            (Some(wanted), Some(byte)) if fits(wanted, byte) => (p, n) = (p + 1, n + 1),
            _ => match retry {
                Some(next) if next.1 <= name.len() => {
                    (p, n) = next;
                    retry = Some((p, n + 1));
                }
                _ => return false,
            },
        }
    }
}

/// Whether `pattern` can match more than one name.
pub(crate) fn is_glob(pattern: &[u8]) -> bool {
    pattern.iter().any(|byte| matches!(byte, b'*' | b'?'))
}

#[cfg(test)]
mod definition;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::definition::defined;
    use super::*;

    #[test]
    fn the_middle_of_a_pattern_may_be_absent() {
        assert!(matches(b"RELAY_*_SECRET", b"RELAY_SECRET"));
        assert!(matches(b"RELAY_*_SECRET", b"relay_a_b_secret"));
        assert!(!matches(b"RELAY_*_SECRET", b"RELAYX_SECRET"));
        assert!(!matches(b"RELAY_*_SECRET", b"RELAY_SECRETS"));
    }

    #[test]
    fn only_wildcards_make_a_glob() {
        assert!(is_glob(b"LC_*") && is_glob(b"PS?") && !is_glob(b"PATH"));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]
        #[test]
        fn agrees_with_the_definition(pattern in "[a_*?]{0,7}", name in "[aAb_]{0,7}") {
            let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
            prop_assert_eq!(matches(pattern, name), defined(pattern, name));
        }
    }
}
