//! Makes folders, files and links in a folder of ours. A private home is whatever the last
//! sandbox left of it, so nothing here follows a link or crosses a mount.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use storage::rename_aside;

use crate::error::{Error, Step};
use crate::open::{open_path, open_resolved};

/// Launches that share a home race to make the same things.
const ATTEMPTS: usize = 8;

/// The folder at `path` below `base`, made if need be.
pub(super) fn folder(base: BorrowedFd<'_>, path: &Path) -> io::Result<OwnedFd> {
    ensure(base, path, FileType::Directory, |parent, name| {
        fs::mkdirat(parent, name, Mode::from(0o755))
    })
}

/// The regular file at `path` below `base`, made empty if need be.
pub(super) fn file(base: BorrowedFd<'_>, path: &Path) -> io::Result<OwnedFd> {
    let kind = FileType::RegularFile;
    ensure(base, path, kind, |parent, name| fs::mknodat(parent, name, kind, Mode::from(0o600), 0))
}

/// A folder or file in a filesystem that only we have touched, where making it first is quicker.
pub(super) fn fresh(base: BorrowedFd<'_>, path: &Path, is_folder: bool) -> io::Result<()> {
    let make = || match is_folder {
        true => fs::mkdirat(base, path, Mode::from(0o755)),
        false => fs::mknodat(base, path, FileType::RegularFile, Mode::from(0o600), 0),
    };
    match with_parents(base, path, &make) {
        // A link there would lead the mount astray.
        Err(Errno::EXIST) => Ok(open_path(base, path).map(drop)?),
        made => Ok(made?),
    }
}

/// A link, likewise.
pub(super) fn fresh_link(base: BorrowedFd<'_>, path: &Path, text: &Path) -> io::Result<()> {
    with_parents(base, path, &|| fs::symlinkat(text, base, path))
        .or_else(|_| link(base, path, text))
}

fn with_parents(
    base: BorrowedFd<'_>,
    path: &Path,
    make: &dyn Fn() -> Result<(), Errno>,
) -> Result<(), Errno> {
    match (make(), path.parent().filter(|parent| !parent.as_os_str().is_empty())) {
        (Err(Errno::NOENT), Some(parent)) => {
            with_parents(base, parent, &|| fs::mkdirat(base, parent, Mode::from(0o755)))
                .and_then(|()| make())
        }
        (made, _) => made,
    }
}

pub(super) fn link(base: BorrowedFd<'_>, path: &Path, text: &Path) -> io::Result<()> {
    in_parent(base, path, |parent, name| {
        for _ in 0..ATTEMPTS {
            match fs::symlinkat(text, parent, name) {
                Err(Errno::EXIST) => {}
                result => return Ok(result?),
            }
            if fs::readlinkat(parent, name, Vec::new())
                .is_ok_and(|own| own.as_bytes() == text.as_os_str().as_bytes())
            {
                return Ok(());
            }
            clear(parent, name, FileType::Unknown)?;
        }
        Err(Errno::EXIST.into())
    })
}

fn ensure(
    base: BorrowedFd<'_>,
    path: &Path,
    kind: FileType,
    make: impl Fn(BorrowedFd<'_>, &OsStr) -> Result<(), Errno>,
) -> io::Result<OwnedFd> {
    let confined = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
    for _ in 0..ATTEMPTS {
        match open_resolved(base, path, OFlags::PATH, confined) {
            Ok(found) if FileType::from_raw_mode(fs::fstat(&found)?.st_mode) == kind => {
                return Ok(found);
            }
            Ok(_) | Err(Errno::NOENT | Errno::LOOP | Errno::NOTDIR | Errno::AGAIN) => {}
            Err(errno) => return Err(errno.into()),
        }
        in_parent(base, path, |parent, name| match make(parent, name) {
            Err(Errno::EXIST) => clear(parent, name, kind),
            result => Ok(result?),
        })?;
    }
    Err(Errno::EXIST.into())
}

pub(super) fn in_parent<T>(
    base: BorrowedFd<'_>,
    path: &Path,
    action: impl FnOnce(BorrowedFd<'_>, &OsStr) -> io::Result<T>,
) -> io::Result<T> {
    let name = path.file_name().ok_or(Errno::INVAL)?;
    match path.parent().filter(|parent| !parent.as_os_str().is_empty()) {
        Some(parent) => action(folder(base, parent)?.as_fd(), name),
        None => action(base, name),
    }
}

/// Takes an entry out of the way unless it is of the `wanted` type. Contents are never deleted.
pub(super) fn clear(parent: BorrowedFd<'_>, name: &OsStr, wanted: FileType) -> io::Result<()> {
    let cleared = fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW).and_then(|stat| {
        match FileType::from_raw_mode(stat.st_mode) {
            kind if kind == wanted => Ok(()),
            FileType::Directory => fs::unlinkat(parent, name, AtFlags::REMOVEDIR)
                .or_else(|_| rename_aside(parent, name).map(drop)),
            FileType::RegularFile if stat.st_size > 0 => rename_aside(parent, name).map(drop),
            _ => fs::unlinkat(parent, name, AtFlags::empty()),
        }
    });
    match cleared {
        Err(Errno::NOENT | Errno::ISDIR) => Ok(()), // another launch was quicker
        result => Ok(result?),
    }
}

/// Renames a file that a sandbox has left, without following any link to it.
pub fn move_aside(path: &Path) -> Result<(), Error> {
    let (folder, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
    open_path(CWD, folder)
        .and_then(|folder| rename_aside(folder.as_fd(), name).map(drop))
        .step_at("move aside", path)
}
