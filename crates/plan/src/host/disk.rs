//! Reading the host's files. A path that is missing or closed to the caller is `None`; any other
//! failure is an error, so that a failing disk never reads as "nothing to protect".

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, FileType, Mode, OFlags, RawDir, ResolveFlags, SeekFrom};
use rustix::fs::{open, openat2, statat};
use rustix::io::Errno;

use crate::error::Error;

/// The largest settings file that is read.
pub(crate) const MAX_SETTINGS: u64 = 1 << 20;

/// It never waits on a FIFO, and follows no final link.
const READ: OFlags =
    OFlags::NONBLOCK.union(OFlags::NOFOLLOW).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

pub(crate) fn is_program(meta: &Metadata) -> bool {
    meta.is_file() && meta.mode() & 0o111 != 0
}

pub(crate) fn optional<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>, Error> {
    use Errno as E;
    match result {
        Ok(value) => Ok(Some(value)),
        Err(cause) => match Errno::from_io_error(&cause) {
            Some(E::NOENT | E::NOTDIR | E::ACCESS | E::LOOP | E::NAMETOOLONG | E::NXIO) => Ok(None),
            _ => Err(Error::Disk { path: path.into(), cause }),
        },
    }
}

/// Whether the fault is that of one filesystem, such as a dead mount, and not of this process.
pub(crate) fn is_broken(cause: &io::Error) -> bool {
    use Errno as E;
    !matches!(
        Errno::from_io_error(cause),
        Some(E::MFILE | E::NFILE | E::NOMEM | E::AGAIN | E::INTR) | None
    )
}

/// For a path that the launch can do without: on a dead mount, it is missing.
pub(crate) fn unless_broken<T>(answer: Result<Option<T>, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(Error::Disk { cause, .. }) if is_broken(&cause) => Ok(None),
        answer => answer,
    }
}

/// The paths below `folder` that `part` stands for. One of its names may have a `*`, which matches
/// no hidden entry.
pub(crate) fn matching(folder: &Path, part: &Path) -> Result<Vec<PathBuf>, Error> {
    let star_in = |path: &Path| memchr::memchr(b'*', path.file_name()?.as_bytes());
    let Some((wild, star)) = part.ancestors().find_map(|own| Some((own, star_in(own)?))) else {
        return Ok(vec![part.into()]);
    };
    let (parent, name) =
        (wild.parent().unwrap_or(wild), wild.file_name().unwrap_or_default().as_bytes());
    let matches = |own: &[u8]| {
        !own.starts_with(b".")
            && own.strip_prefix(&name[..star]).is_some_and(|rest| rest.ends_with(&name[star + 1..]))
    };
    let rest = part.strip_prefix(wild).unwrap_or(part);
    let names = list(&folder.join(parent))?.unwrap_or_default().into_iter().map(|(own, _)| own);
    let path = |own: OsString| parent.join(own).join(rest).components().collect();
    Ok(names.filter(|own| matches(own.as_bytes())).map(path).collect())
}

/// The entry itself, even if it is a link.
pub(crate) fn entry(path: &Path) -> Result<Option<Metadata>, Error> {
    optional(path, fs::symlink_metadata(path))
}

pub(crate) fn exists(path: &Path) -> Result<bool, Error> {
    Ok(entry(path)?.is_some())
}

/// Whether the caller can make files in `folder`.
pub(crate) fn is_writable(folder: &Path) -> Result<bool, Error> {
    match rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK) {
        Err(Errno::ROFS | Errno::PERM) => Ok(false),
        answer => Ok(optional(folder, answer.map_err(Into::into))?.is_some()),
    }
}

pub(crate) type Listing = Vec<(OsString, FileType)>;

pub(crate) fn list(folder: &Path) -> Result<Option<Listing>, Error> {
    let mut entries = Vec::new();
    let add = |entry: Listed<'_>| {
        entries.push((entry.name.into(), entry.kind));
        Ok(true)
    };
    let listed = open_folder(folder).and_then(|open| each_entry(open, add));
    Ok(optional(folder, listed)?.map(|_| entries))
}

/// One name in a folder.
pub(crate) struct Listed<'a> {
    pub(crate) name: &'a OsStr,
    pub(crate) kind: FileType,
    pub(crate) inode: u64,
}

pub(crate) fn open_folder(folder: &Path) -> io::Result<OwnedFd> {
    Ok(open(folder, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
}

/// Calls `visit` with each name in a folder that is `open`, for as long as that returns true. Returns
/// whether it always did.
pub(crate) fn each_entry(
    open: OwnedFd,
    mut visit: impl FnMut(Listed<'_>) -> io::Result<bool>,
) -> io::Result<bool> {
    let mut buffer = Box::new_uninit_slice(16 * 1024);
    let mut entries = RawDir::new(&open, &mut buffer);
    while let Some(entry) = entries.next().transpose()? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let kind = match entry.file_type() {
            _ if name == "." || name == ".." => continue,
            FileType::Unknown => match statat(&open, name, AtFlags::SYMLINK_NOFOLLOW) {
                // An entry may go between being listed and being typed.
                Err(Errno::NOENT) => continue,
                // One closed entry must not make the whole folder read as closed.
                Err(Errno::ACCESS) => FileType::Unknown,
                stat => FileType::from_raw_mode(stat?.st_mode),
            },
            kind => kind,
        };
        if !visit(Listed { name, kind, inode: entry.ino() })? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What an attempt to read a whole file gave.
#[derive(Debug, PartialEq)]
pub(crate) enum Contents<T = Vec<u8>> {
    Whole(T),
    /// It is missing, closed to the caller, or no regular file.
    Unreadable,
    /// It is over the limit. So is a sparse file, which costs its writer nothing however large.
    TooLarge,
}

impl Contents {
    pub(crate) fn whole(self) -> Option<Vec<u8>> {
        if let Self::Whole(bytes) = self { Some(bytes) } else { None }
    }
}

/// The whole of a settings file, unless it is over 1 MiB.
pub(crate) fn read_settings(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    read_whole(path, MAX_SETTINGS).map(Contents::whole)
}

pub(crate) fn read_whole(path: &Path, limit: u64) -> Result<Contents, Error> {
    read_opened(path, open(path, READ, Mode::empty()), limit)
}

/// The same while a sandbox is running, which could have put a link anywhere in `path`.
pub(crate) fn read_without_links(path: &Path, limit: u64) -> Result<Contents, Error> {
    read_opened(path, openat2(CWD, path, READ, Mode::empty(), ResolveFlags::NO_SYMLINKS), limit)
}

/// As `read_whole`, for a file that is read piece by piece. It comes with its size.
pub(crate) fn open_whole(path: &Path, limit: u64) -> Result<Contents<(File, u64)>, Error> {
    if_within(path, open(path, READ, Mode::empty()), limit)
}

fn read_opened(path: &Path, opened: Result<OwnedFd, Errno>, limit: u64) -> Result<Contents, Error> {
    Ok(match if_within(path, opened, limit)? {
        Contents::Whole((file, size)) => {
            read_open(path, file, size, limit)?.map_or(Contents::Unreadable, Contents::Whole)
        }
        Contents::Unreadable => Contents::Unreadable,
        Contents::TooLarge => Contents::TooLarge,
    })
}

fn if_within(
    path: &Path,
    opened: Result<OwnedFd, Errno>,
    limit: u64,
) -> Result<Contents<(File, u64)>, Error> {
    /// A file this small is read sooner than it is searched for holes.
    const SMALL: u64 = 64 * 1024;
    let Some((file, size)) = if_regular(path, opened)? else { return Ok(Contents::Unreadable) };
    let has_hole = || {
        let hole = rustix::fs::seek(&file, SeekFrom::Hole(0));
        hole.is_ok_and(|at| at < size || rustix::fs::seek(&file, SeekFrom::Start(0)).is_err())
    };
    let is_too_large = size > limit || size > SMALL && has_hole();
    Ok(if is_too_large { Contents::TooLarge } else { Contents::Whole((file, size)) })
}

/// Up to `limit` bytes from the start of a regular file.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Option<Vec<u8>>, Error> {
    if_regular(path, open(path, READ, Mode::empty()))?
        .map_or(Ok(None), |(file, size)| read_open(path, file, size, limit))
}

/// A regular file and its size.
fn if_regular(path: &Path, opened: Result<OwnedFd, Errno>) -> Result<Option<(File, u64)>, Error> {
    let examine = || {
        let file = File::from(opened?);
        let meta = file.metadata()?;
        Ok(meta.is_file().then_some((file, meta.len())))
    };
    Ok(optional(path, examine())?.flatten())
}

fn read_open(path: &Path, file: File, size: u64, limit: u64) -> Result<Option<Vec<u8>>, Error> {
    // Files in /proc and the like have no size.
    let limit = if size > 0 { size.min(limit) } else { limit };
    let mut bytes = Vec::with_capacity(size.min(limit) as usize);
    optional(path, file.take(limit).read_to_end(&mut bytes).map(|_| bytes))
}

/// Whether the caller can both list and enter a folder.
pub(crate) fn is_searchable(folder: &Path) -> Result<bool, Error> {
    Ok(optional(folder, File::open(folder.join(".")))?.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn a_file_is_read_whole_or_not_at_all() {
        let machine = Machine::new();
        let (path, text) = (machine.path("file"), "x".repeat(100_000));
        assert_eq!(read_whole(&path, MAX_SETTINGS).unwrap(), Contents::Unreadable);
        machine.write("file", &text);
        assert_eq!(read_whole(&path, 100_000).unwrap(), Contents::Whole(text.into()));
        assert_eq!(read_whole(&path, 99_999).unwrap(), Contents::TooLarge);
        File::options().write(true).open(&path).unwrap().set_len(1 << 30).unwrap();
        assert_eq!(read_whole(&path, u64::MAX).unwrap(), Contents::TooLarge);
    }

    #[test]
    fn a_failing_disk_is_not_a_missing_file() {
        let answer = |errno: Errno| optional::<()>(Path::new("/a"), Err(errno.into()));
        assert!(matches!(answer(Errno::NOENT), Ok(None)));
        assert!([Errno::IO, Errno::MFILE, Errno::AGAIN].map(answer).iter().all(Result::is_err));
    }
}
