//! Files of certificates, in which people also keep their keys.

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
