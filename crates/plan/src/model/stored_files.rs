//! Several files in one, as the state folder keeps them. For each: its path, a NUL, its mode and
//! its length (u32, big-endian), and its bytes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::shadow::ShadowFiles;

/// The stored form.
pub fn encode(files: &ShadowFiles) -> Vec<u8> {
    let entries = files.iter().map(|(path, (mode, contents))| {
        let length = (contents.len() as u32).to_be_bytes();
        [path.as_os_str().as_bytes(), &[0], &mode.to_be_bytes(), &length, contents].concat()
    });
    entries.collect::<Vec<_>>().concat()
}

/// `None` if it was cut short.
pub fn decode(mut bytes: &[u8]) -> Option<ShadowFiles> {
    let mut files = ShadowFiles::new();
    while !bytes.is_empty() {
        let path = bytes.split_off(..bytes.iter().position(|byte| *byte == 0)?)?;
        let (mode, rest) = bytes[1..].split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (contents, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        files.insert(
            Path::new(OsStr::from_bytes(path)).into(),
            (u32::from_be_bytes(*mode), contents.into()),
        );
        bytes = rest;
    }
    Some(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_have_their_stored_format_and_half_of_one_is_none() {
        let files = ShadowFiles::from([("a/b".into(), (0o100_644, b"x\0y".into()))]);
        let stored = b"a/b\0\0\0\x81\xa4\0\0\0\x03x\0y";
        assert_eq!((encode(&files), decode(stored)), (stored.into(), Some(files)));
        assert!((1..stored.len()).all(|length| decode(&stored[..length]).is_none()));
    }
}
