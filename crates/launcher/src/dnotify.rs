//! dnotify: a signal when a folder changes. inotify would add about ten milliseconds to each exit,
//! and has a small limit for each user.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use libc::c_int;
use rustix::fs::{CWD, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::channel::F_SETSIG;
use crate::error::checked;
use crate::open::open_resolved;

/// `DN_CREATE`, which a rename into the folder is too.
pub(crate) const NEW_NAME: c_int = 0x04;
/// `DN_MODIFY`, `DN_CREATE`, `DN_DELETE`, `DN_RENAME` and `DN_ATTRIB`.
pub(crate) const ANY_CHANGE: c_int = 0x3e;

pub(crate) fn open_folder(path: &Path) -> Result<OwnedFd, Errno> {
    open_resolved(CWD, path, OFlags::RDONLY | OFlags::DIRECTORY, ResolveFlags::NO_SYMLINKS)
}

/// Asks for `signal` at the next of these `events`. It comes once, so that a busy folder cannot
/// fill the queue of signals.
pub(crate) fn arm(folder: &OwnedFd, events: c_int, signal: c_int) -> io::Result<()> {
    [(F_SETSIG, signal), (libc::F_NOTIFY, events)].into_iter().try_for_each(|(command, number)| {
        // SAFETY: both commands take a number.
        checked(unsafe { libc::fcntl(folder.as_raw_fd(), command, number) }).map(drop)
    })
}
