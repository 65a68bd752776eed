//! Tokens and keys that need no name beside them to be known. `data/tokens.toml` has the shapes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;

use super::value::{RANDOM, is_mixed, is_random, is_word_byte};
use super::wording;

mod data {
    include!(concat!(env!("OUT_DIR"), "/tokens.rs"));
}

/// No shape looks at more, which keeps a search linear.
const LONGEST_SHAPE: usize = 256;

type Alphabet = fn(u8) -> bool;

/// The first one in `text`, from where it starts to where the text can no longer be part of it.
pub(super) fn find(text: &[u8]) -> Option<&[u8]> {
    let fields = text.split(|&byte| !is_word_byte(byte) && !b":/+=~|!$%".contains(&byte));
    fields.filter(|field| may_hold_token(field)).find_map(|field| {
        let starts = (0..field.len() - RANDOM).filter(|&at| {
            let is_word = |byte: u8| byte.is_ascii_alphanumeric();
            is_word(field[at]) && (at == 0 || !is_word(field[at - 1]))
        });
        let is_public = data::PUBLIC_PREFIXES.iter().any(|own| field.starts_with(own.as_bytes()));
        starts.filter(|_| !is_public).map(|at| &field[at..]).find_map(|rest| {
            let head = &rest[..rest.len().min(LONGEST_SHAPE)];
            let (known, continues) = known_part(head)?;
            let more = rest[known..].iter().take_while(|byte| continues(**byte)).count();
            Some(&rest[..known + more])
        })
    })
}

/// Most long values are paths, which this rules out quickly.
fn may_hold_token(field: &[u8]) -> bool {
    let is_long_and_busy = |part: &[u8]| {
        let mut runs = part.split(|byte| !byte.is_ascii_alphanumeric());
        runs.any(|run| run.len() >= 12)
            || part.len() > RANDOM && part.iter().any(u8::is_ascii_uppercase)
    };
    field.len() > RANDOM && field.split(|byte| b":/".contains(byte)).any(is_long_and_busy)
}

/// How many bytes at the start of `text` give a token away, and which bytes may follow in it.
fn known_part(text: &[u8]) -> Option<(usize, Alphabet)> {
    let word = |text: &[u8]| text.iter().take_while(|byte| is_word_byte(**byte)).count();
    let is_web_token = text.starts_with(b"eyJ")
        && (word(text) == LONGEST_SHAPE
            || text[..word(text)].split(|byte| *byte == b'.').count() > 2);
    if is_web_token {
        return Some((3, is_word_byte));
    }
    if is_encoded_key(text) {
        return Some((1, |byte| is_kind(b'b', byte)));
    }
    let prefixes = data::PREFIXES.iter().map(|prefix| prefix.as_bytes());
    let issuers = prefixes.filter(|prefix| prefix.first() == text.first());
    let by_issuer =
        issuers.filter_map(|prefix| with_body(prefix, text.strip_prefix(prefix)?)).next();
    let by_shape = || data::SHAPES.iter().find_map(|shape| match_shape(shape.as_bytes(), text));
    Some((by_issuer.or_else(by_shape).or_else(|| of_unknown_issuer(text))?, is_word_byte))
}

/// The length of a token, if what follows its `prefix` is one's body. A word as a prefix also
/// starts names such as `re_compileWithFlags2`, and a path may have any folder's name in it.
fn with_body(prefix: &[u8], rest: &[u8]) -> Option<usize> {
    let body = rest.split(|&byte| !is_word_byte(byte) && !is_kind(b'b', byte)).next()?;
    let first_step = body.split(|byte| *byte == b'/').next()?;
    let is_marked = prefix.len() > 3 && !prefix.iter().all(u8::is_ascii_lowercase);
    // In documentation, the body may be all `x`.
    let is_one_run = body.len() >= RANDOM && body.iter().all(u8::is_ascii_alphanumeric);
    let is_long_enough = is_random(body) || is_marked && body.len() >= 12;
    let is_generated = wording::is_generated(if is_mixed(body) { body } else { first_step });
    (is_long_enough && is_generated || is_marked && is_one_run).then_some(prefix.len() + body.len())
}

/// Most issuers now write a short name, an underscore, and a long run of both cases and digits.
fn of_unknown_issuer(text: &[u8]) -> Option<usize> {
    const SHORTEST_BODY: usize = 28;
    let name = text.iter().take_while(|byte| byte.is_ascii_lowercase() || **byte == b'_').count();
    let name = memchr::memrchr(b'_', &text[..name]).filter(|end| (2..=16).contains(end))? + 1;
    let body = text[name..].split(|byte| !byte.is_ascii_alphanumeric()).next()?;
    (body.len() >= SHORTEST_BODY && is_mixed(body) && wording::is_generated(body)).then_some(name)
}

/// A private key or a service account in base64: armoured, in OpenSSH's form, or as DER.
fn is_encoded_key(text: &[u8]) -> bool {
    let Some(Ok(bytes)) = text.get(..60).map(|head| STANDARD.decode(head)) else { return false };
    let has = |words: &str| memmem::find(&bytes, words.as_bytes()).is_some();
    let after_length = match bytes[..] {
        [0x30, 0x82, _, _, ref rest @ ..]
        | [0x30, 0x81, _, ref rest @ ..]
        | [0x30, _, ref rest @ ..] => rest,
        _ => &[],
    };
    has("PRIVATE KEY")
        || has("openssh-key-v1")
        || has("\"service_account\"")
        || matches!(after_length, [2, 1, 0 | 1, 0x30 | 2 | 4, ..])
}

/// The length of the match, which must end where a word does and must not read as words.
fn match_shape(mut shape: &[u8], text: &[u8]) -> Option<usize> {
    let (mut at, ends_in_literal) = (0, !shape.ends_with(b"}"));
    while let Some((&first, rest)) = shape.split_first() {
        if first != b'{' {
            (text.get(at) == Some(&first)).then_some(())?;
            (shape, at) = (rest, at + 1);
            continue;
        }
        let (inner, rest) = rest.split_at(memchr::memchr(b'}', rest)?);
        let counts = str::from_utf8(&inner[1..]).ok()?;
        let (least, most) = counts.split_once('-').unwrap_or((counts, counts));
        let run = text[at..].iter().take(most.parse().unwrap_or(usize::MAX));
        // `{u3-4}Q~` must leave the `Q`.
        let mut length = run.take_while(|byte| is_kind(inner[0], **byte)).count();
        let (least, next) = (least.parse().ok()?, rest.get(1).filter(|byte| **byte != b'{'));
        length -= usize::from(length > least && next.is_some() && text.get(at + length) != next);
        (length >= least).then_some(())?;
        (shape, at) = (&rest[1..], at + length);
    }
    let is_whole = !text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    (ends_in_literal || is_whole && wording::is_generated(&text[..at])).then_some(at)
}

fn is_kind(kind: u8, byte: u8) -> bool {
    match kind {
        b'd' => byte.is_ascii_digit(),
        b'x' => byte.is_ascii_hexdigit(),
        b'A' => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
        b'u' => byte.is_ascii_alphanumeric() || b"-_".contains(&byte),
        b'b' => byte.is_ascii_alphanumeric() || b"+/=".contains(&byte),
        _ => byte.is_ascii_alphanumeric(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = concat!("Zq3vL8mN", "2xB7cR4t", "Y6wK9pD1", "hF5jS0aG");

    /// The shortest token of a shape.
    fn example(shape: &str) -> String {
        let mut random = BODY.bytes().chain(*b"e07c").cycle();
        let mut parts = shape.split(['{', '}']);
        let mut token = String::new();
        while let Some(literal) = parts.next() {
            token += literal;
            let Some((kind, counts)) = parts.next().map(|part| part.split_at(1)) else { break };
            let count = counts.split('-').next().unwrap().parse().unwrap();
            let fitting = random.by_ref().filter(|byte| is_kind(kind.as_bytes()[0], *byte));
            token.extend(fitting.take(count).map(char::from));
        }
        token
    }

    #[test]
    fn every_entry_finds_its_token_whole() {
        let by_prefix = data::PREFIXES.iter().map(|prefix| format!("{prefix}{BODY}"));
        for token in by_prefix.chain(data::SHAPES.iter().map(|shape| example(shape))) {
            let text = format!("use {token} here");
            let found = find(text.as_bytes()).map(String::from_utf8_lossy);
            assert_eq!(found.as_deref(), Some(&*token));
        }
    }

    #[test]
    fn a_key_is_known_in_base64_and_a_certificate_is_not() {
        let found =
            |start: &[u8]| find(STANDARD.encode([start, &[7; 60]].concat()).as_bytes()).is_some();
        assert!(found(concat!("-----BEGIN RSA PRIVATE", " KEY-----").as_bytes()));
        assert!(found(b"openssh-key-v1\0") && found(&[0x30, 0x82, 4, 190, 2, 1, 0, 0x30]));
        assert!(!found(b"-----BEGIN CERTIFICATE-----") && !found(&[0x30, 0x82, 3, 9, 0x30, 0x82]));
    }

    #[test]
    fn names_that_start_like_a_token_are_none() {
        for name in [
            "re_compileWithFlags2Options",
            "secret_manager_backend_Version2",
            "key_value_store_for_Production1",
            "test_the_parser_handles_long_inputs_2024",
            "com.example.application.Configuration",
        ] {
            assert_eq!(find(name.as_bytes()), None, "{name}");
        }
    }
}
