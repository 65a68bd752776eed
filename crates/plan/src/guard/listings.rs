//! What the last search found in each folder of a large workspace. To add, remove or rename an entry
//! changes a folder's ctime, which no program can set. So a folder with the same ctime need not be
//! read again, and that takes a quarter of the time.
//!
//! They are kept with the workspace's shadows, in `listings-v1`: a SHA-1, and then each `Known` in
//! postcard's format. The SHA-1 also covers the program and the rules that chose the names, so no
//! other reads the file.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{FsWord, statfs};
use serde::{Deserialize, Serialize};
use sha1_smol::Sha1;

use super::search::is_recent;
use crate::host::disk;
use crate::model::{SearchRules, Stamp};

/// ext4, XFS, Btrfs and tmpfs. A network's or a FUSE program's folders may keep an old ctime.
const RELIABLE: [u32; 4] = [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994];

const MAX_BYTES: u64 = 64 << 20;

pub(super) struct Listings {
    /// Only folders on the workspace's own filesystem are remembered.
    device: u64,
    /// What the SHA-1 covers besides the folders.
    key: String,
    /// Sorted.
    known: Vec<Known>,
}

/// A folder in one state: its inode, and its ctime.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(super) struct Version(u64, i64, i64);

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Known {
    pub(super) version: Version,
    /// Of all its entries.
    pub(super) count: usize,
    /// Those that the search has a use for.
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Entry {
    pub(super) name: OsString,
    /// Its type, as in a mode.
    pub(super) kind: u32,
    pub(super) inode: u64,
}

impl Listings {
    /// `None` if nothing can be remembered of this workspace. A `file` that is of no use is empty.
    pub(super) fn read(file: &Path, workspace: &Path, rules: &SearchRules) -> Option<Self> {
        let kind: FsWord = statfs(workspace).ok()?.f_type;
        let device = workspace.metadata().ok().filter(|_| RELIABLE.contains(&(kind as u32)))?.dev();
        let program = Stamp::of(&Path::new("/proc/self/exe").metadata().ok()?);
        let key =
            format!("{program:?} {device} {} {:?}", rules.wants_keys, rules.run_outside.added());
        let mut listings = Self { device, key, known: Vec::new() };
        let bytes = disk::read_whole(file, MAX_BYTES).ok()?.whole().unwrap_or_default();
        if let Some((_, rest)) =
            bytes.split_first_chunk().filter(|(sum, rest)| **sum == listings.sum(rest))
        {
            listings.known = postcard::from_bytes(rest).unwrap_or_default();
        }
        Some(listings)
    }

    /// To be asked before the folder is read. `None` if a change could leave its ctime as it is.
    pub(super) fn version(&self, folder: &Path, rules: &SearchRules) -> Option<Version> {
        let meta = folder.symlink_metadata().ok()?;
        let is_settled =
            meta.is_dir() && meta.dev() == self.device && !is_recent(meta.ctime(), rules);
        is_settled.then(|| Version(meta.ino(), meta.ctime(), meta.ctime_nsec()))
    }

    pub(super) fn get(&self, version: Version) -> Option<&Known> {
        self.known.binary_search_by_key(&version, |own| own.version).ok().map(|at| &self.known[at])
    }

    /// The new file, unless it would be as before. It has the folders that were `seen`, of which
    /// `learnt` had to be read.
    pub(super) fn to_store(&self, seen: &[Version], learnt: &[Known]) -> Option<Vec<u8>> {
        if learnt.is_empty() {
            return None;
        }
        let mut all = Vec::from_iter(seen.iter().filter_map(|own| self.get(*own)).chain(learnt));
        all.sort_unstable_by_key(|own| own.version);
        let bytes = postcard::to_stdvec(&all).ok()?;
        Some([&self.sum(&bytes)[..], &bytes].concat())
    }

    fn sum(&self, bytes: &[u8]) -> [u8; 20] {
        let mut sum = Sha1::from(&self.key);
        sum.update(bytes);
        sum.digest().bytes()
    }
}
