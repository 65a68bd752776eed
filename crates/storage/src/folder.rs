//! A folder that a sandbox can write, even now. Nothing here follows a link, or waits on a FIFO.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path};

use plan::Account;
use rustix::fs::{self, AtFlags, CWD, Dir, FileType, Gid, Mode, OFlags, RenameFlags, Stat, Uid};
use rustix::io::Errno;

use crate::tree;

/// The largest file that is read: twice the largest git config that a plan takes.
const MAX_FILE: u64 = 2 * git::config::MAX_SIZE;

const FILE: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// The mode of a file, a link or a folder, and its contents, its text or nothing.
pub(crate) type Entry = (u32, Vec<u8>);

/// Who gets what is created, if not we.
pub(crate) type Owner = Option<(Uid, Gid)>;

pub(crate) fn owner(account: Account) -> Owner {
    account.switched.then(|| (Uid::from_raw(account.uid), Gid::from_raw(account.gid)))
}

pub(crate) struct Folder {
    fd: OwnedFd,
    owner: Owner,
}

impl Folder {
    /// One of stockade's own, on the way to which no sandbox can put a link.
    pub(crate) fn own(path: &Path, owner: Owner) -> io::Result<Self> {
        Ok(Self { fd: tree::open(CWD, path.as_os_str())?, owner })
    }

    /// The one that holds `path`, with the last name of that.
    pub(crate) fn around(path: &Path, owner: Owner) -> io::Result<(Self, &Path)> {
        let name = path.file_name().ok_or(Errno::INVAL)?;
        let folder = path.parent().and_then(|up| up.strip_prefix("/").ok()).ok_or(Errno::INVAL)?;
        Ok((Self::own(Path::new("/"), owner)?.enter(folder, false)?, Path::new(name)))
    }

    /// With `make`, what is missing on the way is created.
    pub(crate) fn enter(&self, path: &Path, make: bool) -> io::Result<Self> {
        let mut at: Option<OwnedFd> = None;
        for part in path.components() {
            let Component::Normal(name) = part else { return Err(Errno::INVAL.into()) };
            let parent = at.as_ref().map_or(self.fd.as_fd(), AsFd::as_fd);
            if make
                && absent_if(Errno::EXIST, fs::mkdirat(parent, name, Mode::from(0o755)))?.is_some()
            {
                self.give(parent, name)?;
            }
            at = Some(fs::openat(
                parent,
                name,
                OFlags::PATH | OFlags::DIRECTORY | FILE,
                Mode::empty(),
            )?);
        }
        Ok(Self { fd: at.map_or_else(|| self.fd.try_clone(), Ok)?, owner: self.owner })
    }

    pub(crate) fn into_fd(self) -> OwnedFd {
        self.fd
    }

    /// Waits until no other launch has it locked. The lock goes with `self`.
    pub(crate) fn lock(&self) -> io::Result<()> {
        Ok(rustix::io::retry_on_intr(|| fs::flock(&self.fd, fs::FlockOperation::LockExclusive))?)
    }

    /// Its entries, each with its type.
    pub(crate) fn list(&self, path: &Path) -> io::Result<Vec<(std::ffi::OsString, FileType)>> {
        let mut names = Vec::new();
        let folder = self.enter(path, false)?;
        for entry in Dir::new(tree::open(folder.fd.as_fd(), ".".as_ref())?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                _ if name == "." || name == ".." => continue,
                FileType::Unknown => {
                    folder.stat(name.as_ref())?.map_or(FileType::Unknown, |own| kind(own.st_mode))
                }
                kind => kind,
            };
            names.push((name.into(), kind));
        }
        Ok(names)
    }

    pub(crate) fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        missing(self.at(path, false, |parent, name| {
            Ok(fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?)
        }))
    }

    /// `None` if nothing is there.
    pub(crate) fn get(&self, path: &Path) -> io::Result<Option<Entry>> {
        missing(self.at(path, false, |parent, name| {
            let mode = fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode;
            let contents = match kind(mode) {
                FileType::RegularFile => read(&open_file(parent, name, OFlags::RDONLY, 0)?)?,
                FileType::Symlink => fs::readlinkat(parent, name, Vec::new())?.into_bytes(),
                _ => Vec::new(),
            };
            Ok((mode, contents))
        }))
    }

    /// The contents of a regular file.
    pub(crate) fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        missing(self.open(path, OFlags::RDONLY).and_then(|file| read(&file)))
    }

    /// A regular file. With `OFlags::CREATE`, a new one is for its owner alone.
    pub(crate) fn open(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        let makes = flags.contains(OFlags::CREATE);
        self.at(path, makes, |parent, name| {
            let file = open_file(parent, name, flags, 0o600)?;
            self.owner
                .filter(|_| makes)
                .map_or(Ok(()), |(uid, gid)| fs::fchown(&file, Some(uid), Some(gid)))?;
            Ok(file)
        })
    }

    /// Makes `path` be `entry`. A file keeps its inode, so that a mount of it shows the change.
    pub(crate) fn put(&self, path: &Path, (mode, contents): &Entry) -> io::Result<()> {
        let present = self.stat(path)?.map(|stat| stat.st_mode);
        let stays = |own: u32| {
            kind(own) == kind(*mode)
                && (kind(own).is_dir() || kind(own).is_file() && own & 0o200 != 0)
        };
        if present.is_some_and(|own| !stays(own)) {
            self.remove(path)?;
        }
        match kind(*mode) {
            FileType::Directory => self.enter(path, true).map(drop),
            FileType::Symlink => self.at(path, true, |parent, name| {
                fs::symlinkat(OsStr::from_bytes(contents), parent, name)?;
                self.give(parent, name)
            }),
            _ => {
                let file = self.open(path, OFlags::WRONLY | OFlags::CREATE)?;
                file.write_all_at(contents, 0)?;
                file.set_len(contents.len() as u64)?;
                Ok(fs::fchmod(file, Mode::from(mode & 0o777))?)
            }
        }
    }

    /// Writes a file whole or not at all.
    pub(crate) fn replace(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let draft = path.with_added_extension(format!("stockade-{}", std::process::id()));
        self.remove(&draft)?;
        let written =
            self.open(&draft, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?.write_all(contents);
        written.and_then(|()| self.rename(&draft, path)).inspect_err(|_| _ = self.remove(&draft))
    }

    /// As `replace`, for a file of stockade's own, by its absolute path.
    pub(crate) fn replace_file(file: &Path, contents: &[u8]) -> io::Result<()> {
        Self::around(file, None).and_then(|(own, name)| own.replace(name, contents))
    }

    /// Within one folder.
    pub(crate) fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.at(from, false, |parent, name| {
            Ok(fs::renameat(parent, name, parent, to.file_name().unwrap_or(name))?)
        })
    }

    /// A file, a link or an empty folder, if it is there.
    pub(crate) fn remove(&self, path: &Path) -> io::Result<()> {
        let remove = |parent: BorrowedFd<'_>, name: &OsStr| match fs::unlinkat(
            parent,
            name,
            AtFlags::empty(),
        ) {
            Err(Errno::ISDIR) => Ok(fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?),
            removed => Ok(removed?),
        };
        missing(self.at(path, false, remove)).map(drop)
    }

    /// Lets its owner write it.
    pub(crate) fn open_up(&self) -> io::Result<()> {
        let mode = Mode::from(fs::fstat(&self.fd)?.st_mode & 0o7777) | Mode::RWXU;
        Ok(fs::chmodat(&self.fd, ".", mode, AtFlags::empty())?)
    }

    /// Returns its new name.
    pub(crate) fn move_aside(&self, path: &Path) -> io::Result<std::ffi::OsString> {
        self.at(path, false, |parent, name| Ok(rename_aside(parent, name)?))
    }

    fn at<T>(
        &self,
        path: &Path,
        make: bool,
        action: impl FnOnce(BorrowedFd<'_>, &OsStr) -> io::Result<T>,
    ) -> io::Result<T> {
        let name = path.file_name().ok_or(Errno::INVAL)?;
        match path.parent().filter(|parent| !parent.as_os_str().is_empty()) {
            Some(parent) => action(self.enter(parent, make)?.fd.as_fd(), name),
            None => action(self.fd.as_fd(), name),
        }
    }

    fn give(&self, parent: BorrowedFd<'_>, name: &OsStr) -> io::Result<()> {
        let give =
            |(uid, gid)| fs::chownat(parent, name, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW);
        Ok(self.owner.map_or(Ok(()), give)?)
    }
}

/// Renames an entry to the first free `NAME.moved-aside-N`, and returns that.
pub fn rename_aside(parent: BorrowedFd<'_>, name: &OsStr) -> Result<std::ffi::OsString, Errno> {
    /// Room for the ending, within the kernel's NAME_MAX.
    const LONGEST: usize = 220;
    let mut attempts = (1..).map(|number: u64| {
        let mut aside = OsStr::from_bytes(&name.as_bytes()[..name.len().min(LONGEST)]).to_owned();
        aside.push(format!(".moved-aside-{number}"));
        fs::renameat_with(parent, name, parent, &aside, RenameFlags::NOREPLACE).map(|()| aside)
    });
    attempts.find(|result| *result != Err(Errno::EXIST)).unwrap_or(Err(Errno::EXIST))
}

pub(crate) fn kind(mode: u32) -> FileType {
    FileType::from_raw_mode(mode)
}

pub(crate) fn read(file: &File) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    if size > MAX_FILE {
        return Err(Errno::FBIG.into());
    }
    let mut contents = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut contents).map(|_| contents)
}

fn open_file(parent: BorrowedFd<'_>, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<File> {
    let file = File::from(fs::openat(parent, name, flags | FILE, Mode::from(mode))?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(Errno::NXIO.into()) }
}

pub(crate) fn missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn absent_if<T>(expected: Errno, result: Result<T, Errno>) -> Result<Option<T>, Errno> {
    result.map(Some).or_else(|errno| if errno == expected { Ok(None) } else { Err(errno) })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_is_followed_to_read_or_to_write() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        ["inside", "outside"].iter().for_each(|name| std::fs::create_dir(at(name)).unwrap());
        std::fs::write(at("outside/file"), "secret").unwrap();
        symlink("../outside", at("inside/folder")).unwrap();
        symlink("../outside/file", at("inside/file")).unwrap();
        let (folder, entry) =
            (Folder::own(&at("inside"), None).unwrap(), (0o100_600, b"new".into()));

        assert!(
            folder.read("file".as_ref()).is_err() && folder.read("folder/file".as_ref()).is_err()
        );
        assert!(folder.put("folder/file".as_ref(), &entry).is_err());
        folder.put("file".as_ref(), &entry).unwrap();
        assert_eq!(folder.get("file".as_ref()).unwrap(), Some(entry));
        assert_eq!(std::fs::read(at("outside/file")).unwrap(), b"secret");
    }
}
