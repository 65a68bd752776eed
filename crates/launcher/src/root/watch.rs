//! Init's dnotify watches, for new names in the folders that hold guarded files.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::Path;

use rustix::fs;

use crate::dnotify::{self, NEW_NAME};

/// It says which folder has changed. If the queue is full, the kernel sends SIGIO instead.
pub(crate) fn change_signal() -> libc::c_int {
    libc::SIGRTMAX()
}

#[derive(Default)]
pub(super) struct Watches<'a> {
    /// `None` for a folder that is not there, or that we may not list.
    folders: BTreeMap<&'a Path, Option<OwnedFd>>,
    by_descriptor: BTreeMap<RawFd, &'a Path>,
    /// Whether some folder that is there sends no signal.
    pub(super) is_incomplete: bool,
}

impl<'a> Watches<'a> {
    /// Watches whichever folder is at `path` now. Returns whether that is another one than before.
    pub(super) fn renew(&mut self, path: &'a Path) -> bool {
        let identity =
            |stat: rustix::io::Result<fs::Stat>| stat.ok().map(|own| (own.st_dev, own.st_ino));
        let watched = self.folders.entry(path).or_default();
        if watched
            .as_ref()
            .is_some_and(|folder| identity(fs::fstat(folder)) == identity(fs::lstat(path)))
        {
            return false;
        }
        watched.take().inspect(|old| _ = self.by_descriptor.remove(&old.as_raw_fd()));
        match dnotify::open_folder(path) {
            Ok(folder) => _ = self.by_descriptor.insert(watched.insert(folder).as_raw_fd(), path),
            Err(errno) => self.is_incomplete |= errno != rustix::io::Errno::NOENT,
        }
        true
    }

    /// Asks for a signal at the next new name in `path`.
    pub(super) fn arm(&mut self, path: &Path) {
        let folder = self.folders.get(path).and_then(Option::as_ref);
        self.is_incomplete |=
            folder.is_some_and(|folder| dnotify::arm(folder, NEW_NAME, change_signal()).is_err());
    }

    pub(super) fn path_of(&self, descriptor: RawFd) -> Option<&'a Path> {
        self.by_descriptor.get(&descriptor).copied()
    }
}
