//! The workspace as a launch found it, and what the exit check finds changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::gap::Gap;

/// What the exit check compares the workspace with.
#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    pub(crate) search: Search,
    pub(crate) places: Places,
    pub(crate) git_folders: BTreeSet<PathBuf>,
    /// The files that are run outside and the command can write.
    pub(crate) writable: BTreeMap<PathBuf, Stamp>,
    /// Those that it cannot write, for as long as the host does not replace them.
    pub(crate) guarded: BTreeMap<PathBuf, GuardedFile>,
    /// What the launch could not look at either.
    pub(crate) gaps: Vec<Gap>,
}

/// What one walk of the workspace found.
#[derive(Clone, Debug, Default)]
pub(crate) struct Search {
    /// The entries whose names may matter.
    pub(crate) found: BTreeSet<PathBuf>,
    /// The folders that were read.
    pub(crate) read: Vec<Folder>,
    /// Those that could not be.
    pub(crate) closed: Vec<Folder>,
    /// Those that the limit kept it from, starting with the one at which it stopped.
    pub(crate) left_out: Vec<Folder>,
    pub(crate) limit: usize,
    /// When it started, in seconds since 1970.
    pub(crate) started: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    pub(crate) inode: u64,
}

/// Where to look for hooks, besides in what a search finds.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Places {
    /// The workspace's own repository, which may lie outside it.
    pub(crate) repository: Option<PathBuf>,
    /// `core.hooksPath` from the user's own config.
    pub(crate) hooks_paths: Vec<PathBuf>,
    /// What `~` stands for in git's config.
    pub(crate) home: Option<PathBuf>,
}

/// Tells two states of a file apart. It holds a time that no program can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) inode: u64,
    pub(crate) nanoseconds: i128,
    pub(crate) size: u64,
}

/// A file or folder that is run outside, with a mount over it.
#[derive(Clone, Debug)]
pub(crate) struct GuardedFile {
    /// Changes only when another file takes its name.
    pub(crate) identity: Stamp,
    /// For a git config file, a digest of the entries that could make git run something.
    pub(crate) risky_entries: Option<[u8; 20]>,
}

/// What a launch did to the files that are run outside.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Changes {
    /// New or changed.
    pub files: Vec<PathBuf>,
    /// Guarded, but replaced by the host, so that the command could write them for a moment.
    pub replaced: Vec<PathBuf>,
    /// `commondir` files that would send git to another folder's hooks.
    pub strays: Vec<PathBuf>,
    /// Withheld files whose copy git has taken for the real thing.
    pub staged: Vec<PathBuf>,
    /// What kept the check from finishing.
    pub gaps: Vec<Gap>,
    /// Whether there is any such gap.
    pub incomplete: bool,
}
