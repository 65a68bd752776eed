//! Mounts a shadow. That of a folder goes straight over the real one. That of a file has its own
//! folder in `/run/stockade`, where git can lock and replace it, and where init finds it again.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use plan::internal::Shadow;
use rustix::fs::{self, CWD, FileType, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::mount::{self, NO_DEVICES, READ_ONLY};
use super::place;
use crate::open::{open_path, open_resolved};

pub(super) fn folder(shadow: &Shadow) -> io::Result<OwnedFd> {
    mount::clone(open_path(CWD, &shadow.copy())?, NO_DEVICES)
}

/// Mounts the folder of a file's shadow at `path` below `base`, a filesystem of ours. Returns that
/// mount, and the one to put over the `real` file.
pub(super) fn install(
    shadow: &Shadow,
    real: &Path,
    base: BorrowedFd<'_>,
    path: &Path,
) -> io::Result<[OwnedFd; 2]> {
    let tree = folder(shadow)?;
    place::fresh(base, path, true)?;
    mount::attach_at(&tree, base, path)?;
    if shadow.is_linked() {
        fs::symlinkat(file_in(&shadow.inside(), real), base, link_beside(path))?;
    }
    Ok([tree, cover_from(shadow, real, base, path)?])
}

/// Another such mount, for when the host has replaced the file.
pub(super) fn cover(shadow: &Shadow, real: &Path) -> io::Result<OwnedFd> {
    cover_from(shadow, real, CWD, &shadow.inside())
}

fn cover_from(
    shadow: &Shadow,
    real: &Path,
    base: BorrowedFd<'_>,
    folder: &Path,
) -> io::Result<OwnedFd> {
    if shadow.is_linked() {
        let link = open_resolved(
            base,
            &link_beside(folder),
            OFlags::PATH | OFlags::NOFOLLOW,
            ResolveFlags::NO_SYMLINKS,
        )?;
        return mount::clone(link, READ_ONLY);
    }
    let file = open_path(base, &file_in(folder, real))?;
    // A command could have put anything there.
    if !FileType::from_raw_mode(fs::fstat(file.as_fd())?.st_mode).is_file() {
        return Err(Errno::NXIO.into());
    }
    mount::clone(file, NO_DEVICES)
}

pub(super) fn file_in(folder: &Path, real: &Path) -> PathBuf {
    folder.join(real.file_name().unwrap_or_default())
}

pub(super) fn link_beside(folder: &Path) -> PathBuf {
    folder.with_extension("link")
}
