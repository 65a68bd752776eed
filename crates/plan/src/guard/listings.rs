//! What the last search found in each folder. To add, remove or rename an entry changes a folder's
//! ctime, which no program can set. So a folder with the same ctime need not be read again.
//!
//! A file of listings is a SHA-1, and then each `Known` in postcard's format. The SHA-1 also covers
//! the program and the rules that chose the names, so that no other goes by them.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::UNIX_EPOCH;

use rustix::fs::{AtFlags, CWD, FileType, Statx, StatxAttributes, StatxFlags, statfs, statx};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use sha1_smol::Sha1;

use super::search::SLACK_SECONDS;
use crate::host::disk::{self, Listed};
use crate::model::{Cache, Stamp};

/// ext4, XFS, Btrfs and tmpfs. A network's or a FUSE program's folders may keep an old ctime.
const RELIABLE: [u32; 4] = [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994];

const MAX_BYTES: u64 = 64 << 20;

pub(super) struct Listings {
    file: PathBuf,
    /// Only folders on this one are remembered.
    device: (u32, u32),
    /// From this second on, a further change could leave a folder's ctime as it is.
    unsettled: i64,
    /// What the SHA-1 covers besides the folders.
    key: String,
    /// Sorted, each with whether this search has come to it.
    known: Vec<(Known, AtomicBool)>,
    learnt: Mutex<Vec<Known>>,
}

#[derive(Deserialize, Serialize)]
struct Known {
    /// Its inode, and its ctime.
    version: (u64, i64, u32),
    /// Of all its entries.
    count: usize,
    /// Those that the search has a use for, one [`Entry`] after the other.
    #[serde(with = "serde_bytes")]
    entries: Vec<u8>,
}

/// A name, a type and an inode, in postcard's format.
type Entry<'a> = (&'a Bytes, u32, u64);

/// What is at `path`, even if it is a link.
pub(super) fn state(path: &Path) -> Result<Statx, Errno> {
    statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT, StatxFlags::BASIC_STATS)
}

/// Calls `visit` with the name, the type and the inode of the entries of `folder`, and stops after
/// one more than `limit`. Returns how many it has counted. With `listings` and the folder's present
/// state, an entry for which `visit` has returned false may be counted and left out.
pub(super) fn each_entry(
    folder: &Path,
    listings: Option<(&Listings, &Statx)>,
    limit: usize,
    mut visit: impl FnMut(&OsStr, FileType, u64) -> io::Result<bool>,
) -> io::Result<usize> {
    let memory = listings.and_then(|(own, meta)| Some((own, own.version(meta)?)));
    let known = memory.and_then(|(own, version)| own.recall(version));
    if let Some(known) = known.filter(|own| own.count <= limit) {
        let mut rest = &known.entries[..];
        while !rest.is_empty() {
            let (name, kind, inode): Entry<'_>;
            ((name, kind, inode), rest) =
                postcard::take_from_bytes(rest).map_err(io::Error::other)?;
            visit(OsStr::from_bytes(name), FileType::from_raw_mode(kind), inode)?;
        }
        return Ok(known.count);
    }
    let (mut count, mut entries) = (0, Vec::new());
    // By way of ".", so that a folder that can be listed but not entered counts as closed.
    let open = disk::open_folder(&folder.join("."))?;
    // Of the very folder that is read: by now, another may have been renamed to this path.
    let memory = memory.and_then(|(own, _)| {
        let meta = statx(&open, "", AtFlags::EMPTY_PATH, StatxFlags::BASIC_STATS).ok()?;
        Some((own, own.version(&meta)?))
    });
    let is_whole = disk::each_entry(open, |Listed { name, kind, inode }| {
        if visit(name, kind, inode)? && memory.is_some() {
            let entry: Entry<'_> = (Bytes::new(name.as_bytes()), kind.as_raw_mode(), inode);
            postcard::to_io(&entry, &mut entries).map_err(io::Error::other)?;
        }
        count += 1;
        Ok(count <= limit)
    })?;
    if let Some((own, version)) = memory.filter(|_| is_whole) {
        let mut learnt = own.learnt.lock().unwrap_or_else(PoisonError::into_inner);
        learnt.push(Known { version, count, entries });
    }
    Ok(count)
}

impl Listings {
    /// For a search below `top` by these `rules`. `None` if nothing there can be remembered. A `file`
    /// that is of no use counts as empty.
    pub(super) fn read(file: &Path, top: &Path, rules: &str) -> Option<Self> {
        let is_reliable = RELIABLE.contains(&(statfs(top).ok()?.f_type as u32));
        is_reliable.then(|| Self::load(file, top, rules))?
    }

    fn load(file: &Path, top: &Path, rules: &str) -> Option<Self> {
        let device = device_of(&state(&top.join(".")).ok()?);
        let program = Stamp::of(&Path::new("/proc/self/exe").metadata().ok()?);
        let mut listings = Self {
            file: file.into(),
            device,
            unsettled: UNIX_EPOCH.elapsed().ok()?.as_secs().cast_signed() - SLACK_SECONDS,
            key: format!("{program:?} {device:?} {rules}"),
            known: Vec::new(),
            learnt: Mutex::default(),
        };
        let bytes = disk::read_whole(file, MAX_BYTES).ok()?.whole().unwrap_or_default();
        let whole = bytes.split_first_chunk().filter(|(sum, rest)| **sum == listings.sum(rest));
        let known: Option<Vec<Known>> = whole.and_then(|(_, rest)| postcard::from_bytes(rest).ok());
        listings.known = known.into_iter().flatten().map(|own| (own, false.into())).collect();
        Some(listings)
    }

    /// After the search: the file and its new contents, if any folder had to be read.
    pub(super) fn into_file(mut self) -> Option<Cache> {
        let learnt = std::mem::take(self.learnt.get_mut().ok().filter(|own| !own.is_empty())?);
        let seen = self.known.iter().filter(|(_, is_seen)| is_seen.load(Relaxed));
        let mut all = Vec::from_iter(seen.map(|(own, _)| own).chain(&learnt));
        all.sort_unstable_by_key(|own| own.version);
        let bytes = postcard::to_stdvec(&all).ok()?;
        let contents = [&self.sum(&bytes)[..], &bytes].concat();
        Some((self.file, contents))
    }

    fn version(&self, meta: &Statx) -> Option<(u64, i64, u32)> {
        // An encrypted folder has other names while it is locked. One that is closed to its owner
        // must be found so, even if a caller with more rights has read it.
        let is_sure = device_of(meta) == self.device
            && meta.stx_ctime.tv_sec < self.unsettled
            && FileType::from_raw_mode(meta.stx_mode.into()).is_dir()
            && meta.stx_mode & 0o500 == 0o500
            && !meta.stx_attributes.contains(StatxAttributes::ENCRYPTED);
        is_sure.then_some((meta.stx_ino, meta.stx_ctime.tv_sec, meta.stx_ctime.tv_nsec))
    }

    fn recall(&self, version: (u64, i64, u32)) -> Option<&Known> {
        let place = self.known.binary_search_by_key(&version, |(own, _)| own.version).ok()?;
        let (known, is_seen) = &self.known[place];
        is_seen.store(true, Relaxed);
        Some(known)
    }

    fn sum(&self, bytes: &[u8]) -> [u8; 20] {
        let mut sum = Sha1::from(&self.key);
        sum.update(bytes);
        sum.digest().bytes()
    }
}

fn device_of(meta: &Statx) -> (u32, u32) {
    (meta.stx_dev_major, meta.stx_dev_minor)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn a_folder_that_is_swapped_in_is_not_remembered_as_the_one_that_was_there() {
        let machine = Machine::new();
        ["a/of-a", "b/of-b"].iter().for_each(|path| machine.write(path, ""));
        let file = machine.path("listings");
        let load = || Listings {
            unsettled: i64::MAX,
            ..Listings::load(&file, &machine.workspace(), "").unwrap()
        };
        let names = |path: &str, stated: &str, listings: &Listings| {
            let (meta, mut names) = (state(&machine.path(stated)).unwrap(), Vec::new());
            let add = |name: &OsStr, _, _| {
                names.push(name.to_owned());
                Ok(true)
            };
            each_entry(&machine.path(path), Some((listings, &meta)), 9, add).unwrap();
            names
        };
        let listings = load();
        assert_eq!(names("b", "a", &listings), ["of-b"]);
        std::fs::write(&file, listings.into_file().unwrap().1).unwrap();

        let listings = load();
        assert_eq!(names("a", "a", &listings), ["of-a"]);
        assert_eq!(names("gone", "b", &listings), ["of-b"], "the control: it is remembered");
    }
}
