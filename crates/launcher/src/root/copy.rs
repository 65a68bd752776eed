//! Files whose contents the plan gives: written into a folder of ours, or mounted over the host's.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use plan::Grant;
use plan::internal::SHADOWS_INSIDE;
use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags};
use rustix::rand::{GetRandomFlags, getrandom};
use sha1_smol::Sha1;

use super::mount::{self, NO_DEVICES, READ_ONLY};
use super::place;
use crate::open::open_path;

/// Where a private home notes what was last copied into it.
const NOTES: &str = ".stockade/copied";

#[derive(Clone, Copy)]
pub(super) struct Contents<'a> {
    bytes: &'a [u8],
    is_program: bool,
}

impl<'a> Contents<'a> {
    pub(super) fn of(grant: &Grant, bytes: &'a [u8]) -> Self {
        Self { bytes, is_program: grant.is_program() }
    }

    fn digest(self) -> String {
        digest(self.bytes) + if self.is_program { "x" } else { "" }
    }
}

/// Writes `path` below `base`, whole or not at all.
pub(super) fn write(base: BorrowedFd<'_>, path: &Path, contents: Contents<'_>) -> io::Result<()> {
    place::in_parent(base, path, |parent, name| {
        let mut unique = [0; 8];
        getrandom(&mut unique, GetRandomFlags::empty())?;
        let draft = format!(".stockade-{:x}", u64::from_ne_bytes(unique));
        let written = create(parent, &draft, contents)
            .and_then(|()| place::clear(parent, name, FileType::RegularFile))
            .and_then(|()| Ok(fs::renameat(parent, &draft, parent, name)?));
        written.inspect_err(|_| _ = fs::unlinkat(parent, &draft, AtFlags::empty()))
    })
}

/// As `write`, but what the sandbox made of its copy stays until the user's own file changes.
/// With `keep_old`, the file that is replaced is moved aside.
pub(super) fn update(
    home: BorrowedFd<'_>,
    path: &Path,
    contents: Contents<'_>,
    keep_old: bool,
) -> io::Result<()> {
    let (note, current) =
        (Path::new(NOTES).join(digest(path.as_os_str().as_bytes())), contents.digest());
    let present = open_path(home, path)
        .and_then(fs::fstat)
        .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file() && stat.st_size > 0);
    if present
        && fs::readlinkat(home, &note, Vec::new())
            .is_ok_and(|text| text.as_bytes() == current.as_bytes())
    {
        return Ok(());
    }
    if present && keep_old {
        place::in_parent(home, path, |parent, name| place::clear(parent, name, FileType::Unknown))?;
    }
    write(home, path, contents)?;
    place::link(home, &note, Path::new(&current))
}

/// Where the sandbox keeps the copy that is mounted over the host's file at `path`.
pub(super) fn place_for(path: &Path) -> PathBuf {
    Path::new(SHADOWS_INSIDE).join("copies").join(digest(path.as_os_str().as_bytes()))
}

/// A read-only mount of one file with these contents, which is written at `path` below `base`.
pub(super) fn mountable_at(
    base: BorrowedFd<'_>,
    path: &Path,
    contents: Contents<'_>,
) -> io::Result<OwnedFd> {
    write(base, path, contents)?;
    // This second name must not lead around the modes of the real file's folders.
    fs::chmodat(base, path.parent().unwrap_or(path), Mode::empty(), AtFlags::empty())?;
    mount::clone(open_path(base, path)?, READ_ONLY | NO_DEVICES)
}

/// The same from a filesystem of its own. That is slower: to let go of one waits for every processor
/// (an RCU grace period).
pub(super) fn mountable(contents: Contents<'_>) -> io::Result<OwnedFd> {
    let stage = mount::tmpfs(0o700)?;
    create(stage.as_fd(), "copy", contents)?;
    // Before Linux 6.15, only an attached mount can be cloned. On top of "/" nobody sees it.
    let clone =
        || mount::clone(open_path(stage.as_fd(), Path::new("copy"))?, READ_ONLY | NO_DEVICES);
    clone().or_else(|_| {
        mount::attach(&stage, open_path(CWD, Path::new("/"))?)?;
        let tree = clone();
        mount::detach(&stage).and(tree)
    })
}

fn digest(bytes: &[u8]) -> String {
    Sha1::from(bytes).digest().to_string()
}

fn create(folder: BorrowedFd<'_>, name: &str, contents: Contents<'_>) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    File::from(fs::openat(
        folder,
        name,
        flags,
        Mode::from(if contents.is_program { 0o755 } else { 0o644 }),
    )?)
    .write_all(contents.bytes)
}
