//! One shadow on disk, in `shadows/v1/WORKSPACE/`. The command sees only `copy`.
//!
//! ```text
//! fDIGEST/ or dDIGEST/   for a file or a folder, by the SHA-1 of its real path
//!     copy/              the file, or the folder's entries
//!     base               for each entry: its path, a NUL, its mode and length (u32, big-endian), its bytes
//!     told               a line for each change that has been named: a SHA-1
//!     replaced/          the command's versions of the files that the host has changed since
//! ```

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use plan::internal::{Shadow, ShadowFiles};

use crate::folder::{self, Folder, Owner};

pub(super) const REPLACED: &str = "replaced";

/// Locked against other launches for as long as it lives.
pub(super) struct Store {
    pub(super) own: Folder,
    pub(super) copy: Folder,
    pub(super) owner: Owner,
}

impl Store {
    pub(super) fn open(shadow: &Shadow, owner: Owner) -> io::Result<Self> {
        let own = match folder::missing(Folder::own(&shadow.store, owner))? {
            Some(own) => own,
            None => {
                DirBuilder::new().recursive(true).mode(0o700).create(&shadow.store)?;
                Folder::own(&shadow.store, owner)?
            }
        };
        own.lock()?;
        let copy =
            own.enter("copy".as_ref(), false).or_else(|_| own.enter("copy".as_ref(), true))?;
        Ok(Self { own, copy, owner })
    }

    /// `None` for a new shadow.
    pub(super) fn base(&self) -> io::Result<Option<ShadowFiles>> {
        Ok(self.own.read("base".as_ref())?.and_then(|bytes| decode(&bytes)))
    }

    pub(super) fn set_base(&self, files: &ShadowFiles) -> io::Result<()> {
        self.own.replace("base".as_ref(), &encode(files))
    }

    pub(super) fn has_replaced(&self) -> io::Result<bool> {
        Ok(self.own.stat(REPLACED.as_ref())?.is_some())
    }
}

/// Keeps a copy that cannot be used, and lets the shadow start anew.
pub(super) fn set_aside(shadow: &Shadow) -> io::Result<()> {
    let own = Folder::own(&shadow.store, None)?;
    own.lock()?;
    own.move_aside("copy".as_ref())?;
    folder::missing(fs::remove_file(shadow.store.join("base"))).map(drop)
}

fn encode(files: &ShadowFiles) -> Vec<u8> {
    let entries = files.iter().map(|(path, (mode, contents))| {
        let length = (contents.len() as u32).to_be_bytes();
        [path.as_os_str().as_bytes(), &[0], &mode.to_be_bytes(), &length, contents].concat()
    });
    entries.collect::<Vec<_>>().concat()
}

fn decode(mut bytes: &[u8]) -> Option<ShadowFiles> {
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
    fn a_base_has_its_stored_format_and_half_of_one_is_none() {
        let files = ShadowFiles::from([("a/b".into(), (0o100_644, b"x\0y".into()))]);
        let stored = b"a/b\0\0\0\x81\xa4\0\0\0\x03x\0y";
        assert_eq!((encode(&files), decode(stored)), (stored.into(), Some(files)));
        assert!((1..stored.len()).all(|length| decode(&stored[..length]).is_none()));
    }
}
