//! Measuring and removing a tree that a sandbox wrote. Each step is by descriptor, and follows no
//! link.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, chmod, fchmod, openat, statat};

/// Each level holds two descriptors.
const MAX_DEPTH: usize = 256;
const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub(crate) fn open(parent: BorrowedFd<'_>, name: &OsStr) -> io::Result<OwnedFd> {
    Ok(openat(parent, name, FOLDER, Mode::empty())?)
}

/// Bytes on disk. A file with several names counts once.
pub(crate) fn size(folder: &Path) -> u64 {
    let (mut total, mut seen) = (0_u64, HashSet::new());
    walk(CWD, folder.as_os_str(), MAX_DEPTH, &mut |parent, name| {
        if let Ok(stat) = statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)
            && (stat.st_nlink == 1 || seen.insert((stat.st_dev, stat.st_ino)))
        {
            total = total.saturating_add(u64::try_from(stat.st_blocks).unwrap_or(0));
        }
    });
    total.saturating_mul(512)
}

/// Go and others leave folders read-only, so those are opened up if need be.
pub(crate) fn remove(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        walk(CWD, folder.as_os_str(), MAX_DEPTH, &mut |parent, name| {
            open_up(parent, name).ok();
        });
        fs::remove_dir_all(folder)
    })
}

fn open_up(parent: BorrowedFd<'_>, name: &OsStr) -> io::Result<()> {
    if let Ok(folder) = open(parent, name) {
        return Ok(fchmod(folder, Mode::RWXU)?);
    }
    set_mode(&openat(parent, name, FOLDER | OFlags::PATH, Mode::empty())?, Mode::RWXU)
}

/// An unreadable folder opens only as a path, which `fchmod` does not take.
pub(crate) fn set_mode(folder: &OwnedFd, mode: Mode) -> io::Result<()> {
    Ok(chmod(format!("/proc/self/fd/{}", folder.as_raw_fd()), mode)?)
}

/// Visits `name`, then what is in it. What cannot be opened is passed over.
fn walk(
    parent: BorrowedFd<'_>,
    name: &OsStr,
    depth: usize,
    visit: &mut impl FnMut(BorrowedFd<'_>, &OsStr),
) {
    visit(parent, name);
    let (Some(depth), Ok(folder)) = (depth.checked_sub(1), open(parent, name)) else { return };
    for entry in Dir::read_from(&folder).into_iter().flatten().map_while(Result::ok) {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            walk(folder.as_fd(), name, depth, visit);
        }
    }
}
