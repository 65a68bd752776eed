//! Files of certificates, in which people also keep their keys.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;

pub(crate) fn has_certificate(text: &[u8]) -> bool {
    memmem::find(text, b"CERTIFICATE-----").is_some()
}

pub(crate) fn has_key(text: &[u8]) -> bool {
    memmem::find(text, b"PRIVATE KEY").is_some()
}

/// The certificates in a PEM file, and no key that is with them.
pub(crate) fn certificates(mut text: Vec<u8>) -> Vec<u8> {
    const END: &[u8] = b"-----END CERTIFICATE-----";
    if !has_key(&text) {
        text.push(b'\n');
        return text;
    }
    let starts =
        memmem::find_iter(&text, b"-----BEGIN CERTIFICATE-----").map(|start| &text[start..]);
    starts
        .filter_map(|rest| Some([&rest[..memmem::find(rest, END)? + END.len()], b"\n"].concat()))
        .flatten()
        .collect()
}

/// Each certificate's own bytes.
pub(crate) fn decoded(text: &[u8]) -> Vec<Vec<u8>> {
    const BEGIN: &[u8] = b"-----BEGIN CERTIFICATE-----";
    let decode = |start: usize| {
        let rest = &text[start + BEGIN.len()..];
        let lines = rest[..memchr::memchr(b'-', rest)?].split(u8::is_ascii_whitespace);
        STANDARD.decode(lines.collect::<Vec<_>>().concat()).ok()
    };
    memmem::find_iter(text, BEGIN).filter_map(decode).collect()
}
