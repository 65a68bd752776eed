//! The writable folders as a launch found them, for the exit check to compare with.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use git::config::Entry;

use super::gap::Gap;
use super::run_outside::RunOutside;
use super::shadow::ShadowFiles;

#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    pub(crate) search: Search,
    pub(crate) places: Places,
    pub(crate) git_folders: BTreeSet<PathBuf>,
    /// The files that are run outside and the command can write.
    pub(crate) writable: BTreeMap<PathBuf, Stamp>,
    /// Those that it cannot write, for as long as the host does not replace them.
    pub(crate) guarded: BTreeMap<PathBuf, Stamp>,
    /// What each git config held that is not plainly harmless.
    pub(crate) known: BTreeMap<PathBuf, Known>,
    pub(crate) originals: Originals,
    /// The top of each work tree, and its repository's git folder.
    pub(crate) work_trees: BTreeMap<PathBuf, PathBuf>,
    /// The place and the text of each link on the way to one of git's files.
    pub(crate) links: BTreeSet<(PathBuf, PathBuf)>,
    /// Whether what git would run is moved aside. If not, it is only reported.
    pub(crate) may_repair: bool,
    /// The paths that the user made writable by name.
    pub(crate) lifted: BTreeSet<PathBuf>,
    /// What the launch could not look at either.
    pub(crate) gaps: Vec<Gap>,
}

/// The user's own versions of the writable files that git runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Originals {
    pub(crate) files: ShadowFiles,
    /// `PATH/SHA1` for these, and for those of earlier launches.
    pub(crate) versions: BTreeSet<PathBuf>,
    /// The record of both, if the stored one differs.
    pub(crate) to_store: Option<Vec<u8>>,
}

/// Digests, since a config may hold a secret.
pub(crate) type Known = BTreeSet<[u8; 20]>;

/// What one walk of the workspace and the other writable grants found.
#[derive(Clone, Debug, Default)]
pub(crate) struct Search {
    pub(crate) rules: SearchRules,
    /// The entries whose names may matter.
    pub(crate) found: BTreeSet<PathBuf>,
    /// The files whose names could be those of a key.
    pub(crate) possible_keys: Vec<PathBuf>,
    /// The folders that were read.
    pub(crate) read: Vec<Folder>,
    /// Those that could not be.
    pub(crate) closed: Vec<Folder>,
    /// Those of dependencies and builds, which are not. Sorted.
    pub(crate) skipped: Vec<Folder>,
    /// Those whose entries' paths could be too long for the kernel.
    pub(crate) too_deep: Vec<Folder>,
    /// Those that the limit kept it from, starting with the one at which it stopped.
    pub(crate) left_out: Vec<Folder>,
    /// As in the plan.
    pub(crate) listings: Vec<(PathBuf, Vec<u8>)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SearchRules {
    pub(crate) limit: usize,
    pub(crate) run_outside: RunOutside,
    pub(crate) wants_keys: bool,
    /// Folders that the command does not see, or that are searched in their own right.
    pub(crate) avoided: BTreeSet<OsString>,
    /// When the first search started, in seconds since 1970.
    pub(crate) started: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    pub(crate) inode: u64,
}

/// What git goes by, besides what a search finds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Places {
    /// The git folder of the workspace, which may lie outside it, and the workspace.
    pub(crate) repository: Option<(PathBuf, PathBuf)>,
    pub(crate) settings: GitSettings,
    /// What `~` stands for in git's config.
    pub(crate) home: Option<PathBuf>,
    /// Where sandboxes write and no exit check looks.
    pub(crate) private: Vec<PathBuf>,
}

/// The system's and the user's git config.
#[derive(Clone, Debug, Default)]
pub(crate) struct GitSettings {
    /// Less their credentials, each with whether it applies in this workspace.
    pub(crate) entries: Vec<(Entry, bool)>,
    /// The files that those came from.
    pub(crate) files: Vec<PathBuf>,
    /// Whether one of those credentials goes to every host.
    pub(crate) has_open_credential: bool,
}

/// Tells two states of a file apart. It holds a time that no program can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub(crate) inode: u64,
    pub(crate) nanoseconds: i128,
    pub(crate) size: u64,
}

impl Stamp {
    /// Of the file that has this metadata.
    pub fn of(meta: &Metadata) -> Self {
        let nanoseconds = i128::from(meta.ctime()) * 1_000_000_000 + i128::from(meta.ctime_nsec());
        Self { inode: meta.ino(), nanoseconds, size: meta.size() }
    }

    /// The kernel's file times move in steps, so a second change within one may leave no trace.
    pub fn is_settled(self, now: std::time::SystemTime) -> bool {
        const STEP: i128 = 20_000_000;
        let now = now.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        (now.as_nanos().cast_signed() - self.nanoseconds).abs() > STEP
    }
}
