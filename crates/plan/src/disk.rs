//! Reading the host's files. A path that is missing or closed to the caller is `None`; any other
//! failure is an error, so that a failing disk never reads as "nothing to protect".

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, FileType, Mode, OFlags, RawDir, ResolveFlags, statat};
use rustix::io::Errno;

use crate::Error;

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Where a path leads.
#[derive(Debug)]
pub(crate) struct Found {
    /// The path with no link in it.
    pub(crate) real: PathBuf,
    pub(crate) meta: Metadata,
    /// The place and the text of each link on the way.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
}

impl Found {
    pub(crate) fn is_program(&self) -> bool {
        is_program(&self.meta)
    }
}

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

/// The entry itself, even if it is a link.
pub(crate) fn entry(path: &Path) -> Result<Option<Metadata>, Error> {
    optional(path, fs::symlink_metadata(path))
}

pub(crate) fn exists(path: &Path) -> Result<bool, Error> {
    Ok(entry(path)?.is_some())
}

pub(crate) fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

/// Follows an absolute path as the kernel would, noting each link.
pub(crate) fn find(path: &Path) -> Result<Option<Found>, Error> {
    find_in(Path::new("/"), path)
}

/// As `find`, from a folder whose path is known to hold no link.
pub(crate) fn find_in(folder: &Path, path: &Path) -> Result<Option<Found>, Error> {
    let (mut real, mut rest, mut links) = (folder.to_path_buf(), path.to_path_buf(), Vec::new());
    'restart: loop {
        if let Some(meta) = leap(&rest)? {
            let real = rest.components().collect();
            return Ok(meta.map(|meta| Found { real, meta, links }));
        }
        let mut parts = rest.components();
        let mut last = None;
        while let Some(part) = parts.next() {
            last = None;
            match part {
                Component::RootDir => real = "/".into(),
                Component::ParentDir => drop(real.pop()),
                Component::CurDir | Component::Prefix(_) => {}
                Component::Normal(name) => {
                    real.push(name);
                    let Some(meta) = entry(&real)? else { return Ok(None) };
                    if !meta.is_symlink() {
                        last = Some(meta);
                        continue;
                    }
                    let text = optional(&real, fs::read_link(&real))?;
                    let Some(text) = text.filter(|_| links.len() < MAX_LINKS) else {
                        return Ok(None);
                    };
                    rest = text.components().chain(parts).collect();
                    links.push((real.clone(), text));
                    real.pop();
                    continue 'restart;
                }
            }
        }
        let meta = if last.is_some() { last } else { entry(&real)? };
        return Ok(meta.map(|meta| Found { real, meta, links }));
    }
}

/// Most long paths hold no link, and for those one call says what is there. `None` for a path that
/// must be walked.
fn leap(path: &Path) -> Result<Option<Option<Metadata>>, Error> {
    let is_long = path.as_os_str().as_bytes().iter().filter(|byte| **byte == b'/').count() > 2;
    if !is_long || !path.is_absolute() {
        return Ok(None);
    }
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    match rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOENT) => Ok(Some(None)),
        Ok(file) if !path.components().any(|part| part == Component::ParentDir) => {
            optional(path, File::from(file).metadata()).map(Some)
        }
        _ => Ok(None),
    }
}

/// The real path that `path` has, or would have once created.
pub(crate) fn locate(path: &Path) -> Result<(PathBuf, Option<Found>), Error> {
    for ancestor in path.ancestors() {
        if let (Some(found), Ok(rest)) = (find(ancestor)?, path.strip_prefix(ancestor)) {
            return Ok((found.real.components().chain(rest.components()).collect(), Some(found)));
        }
    }
    Ok((path.into(), None))
}

pub(crate) fn list(folder: &Path) -> Result<Option<Vec<(OsString, FileType)>>, Error> {
    let mut entries = Vec::new();
    let listed = each_entry(folder, |_, name, kind| {
        entries.push((name.into(), kind));
        Ok(true)
    });
    Ok(optional(folder, listed)?.map(|_| entries))
}

/// Calls `visit` with the open folder and each name in it, for as long as that returns true.
/// Returns whether it always did.
pub(crate) fn each_entry(
    folder: &Path,
    mut visit: impl FnMut(BorrowedFd<'_>, &OsStr, FileType) -> io::Result<bool>,
) -> io::Result<bool> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let open = rustix::fs::open(folder, flags, Mode::empty())?;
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
        if !visit(open.as_fd(), name, kind)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The whole of a settings file, unless it is over 1 MiB.
pub(crate) fn read_settings(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    const MAX_SIZE: usize = 1 << 20;
    Ok(read(path, MAX_SIZE as u64 + 1)?.filter(|bytes| bytes.len() <= MAX_SIZE))
}

/// Up to `limit` bytes of a regular file. It never waits on a FIFO, and follows no final link.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Option<Vec<u8>>, Error> {
    let read = || {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY;
        let file = File::from(rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::empty())?);
        let meta = file.metadata()?;
        if !meta.is_file() {
            return Ok(None);
        }
        // Files in /proc and the like have no size.
        let limit = if meta.len() > 0 { meta.len().min(limit) } else { limit };
        let mut bytes = Vec::with_capacity(meta.len().min(limit) as usize);
        file.take(limit).read_to_end(&mut bytes).map(|_| Some(bytes))
    };
    Ok(optional(path, read())?.flatten())
}

/// Whether the caller can both list and enter a folder.
pub(crate) fn is_searchable(folder: &Path) -> Result<bool, Error> {
    Ok(optional(folder, File::open(folder.join(".")))?.is_some())
}

/// Whether `found` is a folder that the caller cannot look into.
pub(crate) fn is_closed(found: &Found) -> bool {
    found.meta.is_dir() && rustix::fs::access(&found.real, Access::EXEC_OK).is_err()
}
