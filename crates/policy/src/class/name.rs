//! What a name alone says about a variable, or about a key in a configuration file.

use super::{Class, listed};

/// The class of a variable or configuration key, whatever its value.
pub(crate) fn by_name(name: &[u8]) -> Class {
    if listed!(NEVER, name) {
        return Class::Never;
    }
    // npm scopes a key as `//host/:key`, and the words of the host say nothing about it.
    let name = match name {
        [b'/', b'/', ..] => name.rsplit(|&byte| byte == b':').next().unwrap_or(name),
        _ => name,
    };
    if listed!(ORDINARY_NAMES, name) {
        return Class::Ordinary;
    }
    if listed!(HANDLE_NAMES, name) {
        return Class::Handle;
    }
    if listed!(SECRET_NAMES, name) {
        return Class::Secret;
    }
    match by_words(words(name, |_, _| false)) {
        // The split at camelCase comes second and can only withhold, so no spelling lets a secret
        // name through.
        Class::Ordinary if is_camel_case(name) && !is_known(name) => {
            by_words(words(name, starts_camel_word))
        }
        class => class,
    }
}

/// Whether `inherit = "known"` passes this name, provided that the variable is ordinary.
pub(crate) fn is_known(name: &[u8]) -> bool {
    listed!(KNOWN, name)
}

/// A name is a secret's if one of its words says so, unless its last word makes it a pointer to
/// that secret (`TOKEN_FILE`) or a fact about it (`TOKEN_TTL`).
fn by_words<'a>(words: impl Iterator<Item = &'a [u8]>) -> Class {
    let mut last: &[u8] = b"";
    // Seen so far: any secret word; one that counts anywhere; one that counts if nothing follows.
    let (mut mentioned, mut firm, mut trailing) = (false, false, false);
    for word in words {
        if listed!(SWITCHES, word) && !firm {
            return Class::Ordinary;
        }
        let excused = || {
            listed!(LOOKALIKES, word)
                || listed!(NEGATIONS, last)
                || (listed!(KEY_WORDS, word) && listed!(HARMLESS_KEYS, last))
        };
        let strong = listed!(SECRET_WORDS, word) && !excused();
        let weak = listed!(SECRET_LAST_WORDS, word) && !excused();
        firm |= strong;
        trailing = weak || (trailing && listed!(VARIANTS, word));
        mentioned |= strong || weak;
        last = word;
    }
    if mentioned && listed!(POINTERS, last) {
        Class::Handle
    } else if trailing || (firm && !listed!(DESCRIPTIONS, last)) {
        Class::Secret
    } else {
        Class::Ordinary
    }
}

/// The runs of letters in a name, cut further wherever `cut` says so of two neighbours.
fn words(name: &[u8], cut: impl Fn(u8, u8) -> bool + Copy) -> impl Iterator<Item = &[u8]> {
    name.split(|byte| !byte.is_ascii_alphabetic())
        .flat_map(move |run| run.chunk_by(move |&left, &right| !cut(left, right)))
}

fn starts_camel_word(left: u8, right: u8) -> bool {
    left.is_ascii_lowercase() && right.is_ascii_uppercase()
}

/// A name with an underscore inside it has marked its words already.
fn is_camel_case(name: &[u8]) -> bool {
    name.windows(2).any(|pair| starts_camel_word(pair[0], pair[1])) && !name[1..].contains(&b'_')
}
