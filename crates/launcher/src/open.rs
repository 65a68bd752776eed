//! Opens a path without following any link in it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Component, Path};

use rustix::fs::{self, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// The plan's paths hold no links, so a link here was put in since, to redirect us.
pub(crate) fn open_path(base: BorrowedFd<'_>, path: &Path) -> Result<OwnedFd, Errno> {
    open_resolved(base, path, OFlags::PATH, ResolveFlags::NO_SYMLINKS)
}

pub(crate) fn open_resolved(
    base: BorrowedFd<'_>,
    path: &Path,
    flags: OFlags,
    resolve: ResolveFlags,
) -> Result<OwnedFd, Errno> {
    match fs::openat2(base, path, flags | OFlags::CLOEXEC, Mode::empty(), resolve) {
        // An outer stockade on an old Landlock refuses openat2. Take one name at a time.
        Err(Errno::NOSYS) => path
            .components()
            .try_fold(None, |at: Option<OwnedFd>, part: Component<'_>| {
                let from = at.as_ref().map_or(base, AsFd::as_fd);
                let next = fs::openat(
                    from,
                    part.as_os_str(),
                    flags | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                    Mode::empty(),
                )?;
                let is_link = FileType::from_raw_mode(fs::fstat(&next)?.st_mode).is_symlink();
                if is_link { Err(Errno::LOOP) } else { Ok(Some(next)) }
            })?
            .ok_or(Errno::NOENT),
        result => result,
    }
}

pub(crate) fn is_folder(file: impl AsFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fs::fstat(file)?.st_mode).is_dir())
}
