//! One shadow on disk, in `shadows/v1/WORKSPACE/`. The command sees only `copy`.
//!
//! ```text
//! fDIGEST/ or dDIGEST/   for a file or a folder, by the SHA-1 of its real path
//!     copy/              the file, or the folder's entries
//!     base               what the real one gave it last time, as `stored_files`
//!     told               a line for each change that has been named: a SHA-1
//!     replaced/          the command's versions of the files that the host has changed since
//! ```

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;

use plan::internal::stored_files::{decode, encode};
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
