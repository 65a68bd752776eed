//! Opens what a sandbox has written, and may be writing still. Nothing here follows a link or waits
//! on a FIFO. What the command closed with `chmod` is opened to its owner for as long as it is used.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, Dir, Mode, OFlags, Stat};
use rustix::io::{Errno, Result};

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
const FOLDER: OFlags = NO_LINK.union(OFlags::PATH).union(OFlags::DIRECTORY);

/// What a folder's owner needs to list it, and to change it.
pub(crate) const TO_LIST: Mode = Mode::RUSR.union(Mode::XUSR);
pub(crate) const TO_CHANGE: Mode = Mode::RWXU;

pub(crate) struct Folder {
    pub(crate) fd: OwnedFd,
    /// The mode to give back, if it had to be opened up.
    closed_mode: Option<Mode>,
}

impl Folder {
    /// The one that holds `path`, which is absolute, and the last name of that.
    pub(crate) fn around(path: &Path) -> Result<(Self, &OsStr)> {
        let mut fd = fs::open("/", FOLDER, Mode::empty())?;
        for name in path.parent().unwrap_or(path).iter().skip(1) {
            fd = fs::openat(&fd, name, FOLDER, Mode::empty())?;
        }
        Ok((Self { fd, closed_mode: None }, path.file_name().unwrap_or(".".as_ref())))
    }

    /// The folder `name`. If it is ours, we have the `needed` permissions while it is open.
    pub(crate) fn enter(&self, name: &OsStr, needed: Mode) -> Result<Self> {
        let fd = fs::openat(&self.fd, name, FOLDER, Mode::empty())?;
        Ok(Self { closed_mode: open_up(&fd, needed)?, fd })
    }

    pub(crate) fn names(&self) -> Result<Vec<OsString>> {
        let listed = fs::openat(&self.fd, ".", NO_LINK | OFlags::DIRECTORY, Mode::empty())?;
        let mut names = Vec::new();
        for entry in Dir::new(listed)? {
            let name = OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned();
            names.extend((name != "." && name != "..").then_some(name));
        }
        Ok(names)
    }

    pub(crate) fn stat(&self, name: &OsStr) -> Result<Stat> {
        fs::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW)
    }

    /// For reading. It may have been swapped for something that is no regular file.
    pub(crate) fn open_file(&self, name: &OsStr) -> Result<File> {
        let open = |flags| fs::openat(&self.fd, name, NO_LINK | flags, Mode::empty());
        let read = || open(OFlags::NONBLOCK | OFlags::NOCTTY).map(File::from);
        match read() {
            Err(Errno::ACCESS) => {
                let place = open(OFlags::PATH)?;
                let closed_mode = open_up(&place, Mode::RUSR)?;
                let file = read();
                closed_mode.map_or(Ok(()), |mode| set_mode(&place, mode)).and(file)
            }
            opened => opened,
        }
    }

    /// The mode that it has from now on.
    pub(crate) fn set_mode(mut self, mode: Mode) -> Result<()> {
        self.closed_mode = None;
        set_mode(&self.fd, mode)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.closed_mode.map(|mode| set_mode(&self.fd, mode));
    }
}

/// Returns the earlier mode, if it was changed. Root needs no permissions.
fn open_up(place: &OwnedFd, needed: Mode) -> Result<Option<Mode>> {
    let stat = fs::fstat(place)?;
    let (mode, user) = (Mode::from_raw_mode(stat.st_mode), rustix::process::geteuid());
    let is_closed = !mode.contains(needed) && !user.is_root() && stat.st_uid == user.as_raw();
    Ok((is_closed && set_mode(place, mode | needed).is_ok()).then_some(mode))
}

/// `fchmod` does not take a descriptor that is only a path.
fn set_mode(place: &OwnedFd, mode: Mode) -> Result<()> {
    fs::chmod(format!("/proc/self/fd/{}", place.as_raw_fd()), mode)
}
