//! Makes the steps of an undo. A file is written under a draft's name and then renamed, so nothing
//! is ever written through a link of either kind.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

use super::choose::is_folder;
use crate::compare::Change;
use crate::entry::{Content, Entry, LeftOut};
use crate::error::Error;
use crate::folder::{Folder, TO_CHANGE};
use crate::progress::Progress;
use crate::store::{Objects, on_disk};

/// What did not go as planned.
#[derive(Default)]
pub struct Leftovers {
    /// The new name of each file that was in the way and has no copy.
    pub moved: Vec<PathBuf>,
    /// The files whose copies are damaged. They do not keep the others from coming back.
    pub damaged: Vec<PathBuf>,
}

/// `steps` are at or below `top`.
pub(super) fn steps(
    objects: &Objects,
    top: &Path,
    steps: &[Change],
    draft: &OsStr,
    Leftovers { moved, damaged }: &mut Leftovers,
) -> Result<(), Error> {
    if steps.is_empty() {
        return Ok(());
    }
    let (outside, _) = Folder::around(top).map_err(Error::at("restore", top))?;
    let mut cursor = Cursor { top, outside, inside: Vec::new() };
    let cost = |step: &Change| on_disk(step.old.as_ref().map_or(0, |own| own.size).max(1));
    let progress = Progress::of_bytes("undoing", steps.iter().map(cost).sum(), false);

    // Removals come first, so that they make room on a full disk.
    for (step, now) in steps.iter().rev().filter_map(|own| Some((own, own.new.as_ref()?))) {
        let clear =
            |folder: &Folder, name: &OsStr| clear(objects, folder, name, now, step.old.as_ref());
        let aside = cursor.at(&step.path, "remove", clear)?;
        moved.extend(aside.map(|name| step.path.with_file_name(name)));
    }
    for step in steps {
        if let Some(old) = step.old.as_ref().filter(|own| !own.is_folder() || !is_folder(&step.new))
        {
            cursor.at(&step.path, "restore", |folder, name| {
                match put(objects, folder, [draft, name], old) {
                    Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                        damaged.push(step.path.clone())
                    }
                    put => put?,
                }
                Ok(())
            })?;
        }
        progress.add(cost(step));
    }
    // A folder gets its mode last, since that may close it.
    for step in steps.iter().rev() {
        if let Some(old) = step.old.as_ref().filter(|own| own.is_folder()) {
            cursor.at(&step.path, "restore", |folder, name| {
                set_owner_and_mode(folder, name, old, old.mode)
            })?;
        }
    }
    Ok(())
}

/// The open folders on the way to the last path that was worked on.
struct Cursor<'a> {
    top: &'a Path,
    /// The one that holds `top`.
    outside: Folder,
    inside: Vec<(OsString, Folder)>,
}

impl Cursor<'_> {
    /// Calls `action` with the folder that holds `path`, and its last name.
    fn at<T>(
        &mut self,
        path: &Path,
        verb: &'static str,
        action: impl FnOnce(&Folder, &OsStr) -> io::Result<T>,
    ) -> Result<T, Error> {
        let mut names: Vec<_> = path.iter().skip(self.top.iter().count() - 1).collect();
        let last = names.pop().unwrap_or_default();
        let shared =
            self.inside.iter().zip(&names).take_while(|((own, _), name)| own == *name).count();
        self.inside.truncate(shared);
        for name in &names[shared..] {
            let folder = self.innermost().enter(name, TO_CHANGE).map_err(Error::at(verb, path))?;
            self.inside.push((name.into(), folder));
        }
        action(self.innermost(), last).map_err(Error::at(verb, path))
    }

    fn innermost(&self) -> &Folder {
        self.inside.last().map_or(&self.outside, |(_, folder)| folder)
    }
}

/// Takes away what is at `name`, unless a rename can replace it. What has no copy is only moved
/// aside, and its new name is returned.
fn clear(
    objects: &Objects,
    folder: &Folder,
    name: &OsStr,
    now: &Entry,
    wanted: Option<&Entry>,
) -> io::Result<Option<OsString>> {
    let move_aside = || Ok(Some(storage::rename_aside(folder.fd.as_fd(), name)?));
    let has_no_copy = match &now.content {
        Content::LeftOut(why) => *why != LeftOut::Special,
        Content::File(digest) => {
            !wanted.is_some_and(|own| own.holds_same(now)) && !objects.has(digest, now.size)
        }
        _ => false,
    };
    if has_no_copy {
        return move_aside();
    }
    if wanted.is_some_and(|own| own.is_folder() == now.is_folder()) {
        return Ok(None);
    }
    match remove(folder, name) {
        Err(Errno::NOTEMPTY) if wanted.is_some() => move_aside(),
        Ok(()) | Err(Errno::NOTEMPTY) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}

/// A file, a link or an empty folder, if it is there.
fn remove(folder: &Folder, name: &OsStr) -> Result<(), Errno> {
    match fs::unlinkat(&folder.fd, name, AtFlags::empty()) {
        Err(Errno::ISDIR) => fs::unlinkat(&folder.fd, name, AtFlags::REMOVEDIR),
        Err(Errno::NOENT) => Ok(()),
        removed => removed,
    }
}

/// Makes `entry` under the name `draft`, and renames it to `name`. A folder is empty, and open.
fn put(
    objects: &Objects,
    folder: &Folder,
    [draft, name]: [&OsStr; 2],
    entry: &Entry,
) -> io::Result<()> {
    let make = || {
        match &entry.content {
            Content::Folder(_) => {
                fs::mkdirat(&folder.fd, draft, TO_CHANGE)?;
                set_owner_and_mode(folder, draft, entry, entry.mode | TO_CHANGE.bits())?;
            }
            Content::File(digest) => {
                let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(fs::openat(&folder.fd, draft, flags, Mode::RUSR)?);
                objects.copy_to(digest, &mut file)?;
                set_owner(folder, draft, entry)?;
                fs::fchmod(&file, Mode::from_raw_mode(entry.mode))?;
            }
            Content::Link(text) => {
                fs::symlinkat(text, &folder.fd, draft)?;
                set_owner(folder, draft, entry)?;
            }
            Content::LeftOut(why) => return Err(io::Error::other(why.in_words())),
        }
        Ok(fs::renameat(&folder.fd, draft, &folder.fd, name)?)
    };
    remove(folder, draft)?;
    make().inspect_err(|_| _ = remove(folder, draft))
}

/// Of a folder.
fn set_owner_and_mode(folder: &Folder, name: &OsStr, entry: &Entry, mode: u32) -> io::Result<()> {
    set_owner(folder, name, entry)?;
    Ok(folder.enter(name, Mode::empty())?.set_mode(Mode::from_raw_mode(mode))?)
}

/// Only root can give a file away, so for anybody else it stays their own.
fn set_owner(folder: &Folder, name: &OsStr, entry: &Entry) -> Result<(), Errno> {
    let (uid, gid) = (Uid::from_raw(entry.owner.0), Gid::from_raw(entry.owner.1));
    match fs::chownat(&folder.fd, name, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::PERM | Errno::INVAL) => Ok(()),
        given => given,
    }
}
