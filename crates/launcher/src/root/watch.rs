//! Watches folders for new names with dnotify. inotify would add about ten milliseconds to each
//! exit, and has a small limit for each user.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::Path;

use rustix::fs::{self, CWD, OFlags, ResolveFlags};

use crate::channel::F_SETSIG;
use crate::error::checked;
use crate::open::open_resolved;

/// dnotify's `DN_CREATE`. It signals once, so that a busy folder cannot fill the queue of signals.
const NEXT_NEW_NAME: libc::c_uint = 4;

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
        match open_resolved(
            CWD,
            path,
            OFlags::RDONLY | OFlags::DIRECTORY,
            ResolveFlags::NO_SYMLINKS,
        ) {
            Ok(folder) => _ = self.by_descriptor.insert(watched.insert(folder).as_raw_fd(), path),
            Err(errno) => self.is_incomplete |= errno != rustix::io::Errno::NOENT,
        }
        true
    }

    /// Asks for a signal at the next new name in `path`.
    pub(super) fn arm(&mut self, path: &Path) {
        let folder = self.folders.get(path).and_then(Option::as_ref);
        self.is_incomplete |= folder.is_some_and(|folder| arm(folder).is_err());
    }

    pub(super) fn path_of(&self, descriptor: RawFd) -> Option<&'a Path> {
        self.by_descriptor.get(&descriptor).copied()
    }
}

fn arm(folder: &OwnedFd) -> io::Result<()> {
    [(F_SETSIG, change_signal().cast_unsigned()), (libc::F_NOTIFY, NEXT_NEW_NAME)]
        .into_iter()
        .try_for_each(|(command, number)| {
            // SAFETY: both commands take a number.
            checked(unsafe { libc::fcntl(folder.as_raw_fd(), command, number) }).map(drop)
        })
}
