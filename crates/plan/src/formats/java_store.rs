//! Java's stores of trusted certificates.

use std::collections::BTreeSet;

use memchr::memmem;
use sha1_smol::Sha1;

/// The usual one. It only guards the checksum.
pub(crate) const PASSWORD: &str = "changeit";

/// A JKS file and a PKCS #12 file with no password both hold each certificate as it is: a sequence that
/// starts with another, which starts with the version.
pub(crate) fn certificates_in(store: &[u8]) -> Vec<&[u8]> {
    let mut end = 0;
    let certificate = |version: usize| {
        let start = version.checked_sub(8).filter(|own| *own >= end)?;
        let [0x30, 0x82, high, low, 0x30, 0x82, ..] = store[start..] else { return None };
        end = start + 4 + usize::from(u16::from_be_bytes([high, low]));
        store.get(start..end)
    };
    memmem::find_iter(store, b"\xa0\x03\x02\x01\x02").filter_map(certificate).collect()
}

/// A JKS file of version 2.
pub(crate) fn write(certificates: BTreeSet<&[u8]>) -> Vec<u8> {
    const TRUSTED: u32 = 2;
    let text = |own: &str| [&(own.len() as u16).to_be_bytes(), own.as_bytes()].concat();
    let mut store = [0xfeed_feed, 2, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (number, own) in certificates.into_iter().enumerate() {
        let (alias, date, length) =
            (text(&number.to_string()), [0; 8], (own.len() as u32).to_be_bytes());
        store.extend(
            [&TRUSTED.to_be_bytes(), &alias[..], &date, &text("X.509"), &length, own].concat(),
        );
    }
    let mut checksum =
        Sha1::from(PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    // The format has these words in it.
    checksum.update(b"Mighty Aphrodite");
    checksum.update(&store);
    store.extend(checksum.digest().bytes());
    store
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_certificates_of_a_store_are_found_whole_or_not_at_all() {
        let certificate = b"\x30\x82\0\x0a\x30\x82\0\x06\xa0\x03\x02\x01\x02x";
        let store = super::write([&certificate[..]].into());
        assert_eq!(super::certificates_in(&store), [certificate]);
        assert!((0..store.len() - 20).all(|end| super::certificates_in(&store[..end]).is_empty()));
    }
}
