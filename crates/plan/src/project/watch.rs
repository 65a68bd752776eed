//! Tells, after a launch, which files that the host runs are new or changed. These are the ones
//! that could not be made read-only: git tracks them, or they did not exist.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::hooks::{Hooks, Places};
use super::scan::Scan;
use crate::git::{self, index::Tracked};
use crate::{Access, Error, Reason, View, disk};

/// How deep a folder of hooks is looked into.
const MAX_DEPTH: usize = 3;

/// No program can set a file's change time.
type Stamps = BTreeMap<PathBuf, (u64, i64, i64, u64)>;

/// The state of the workspace's hooks at launch.
#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    scan: Scan,
    limit: usize,
    places: Places,
    stamps: Stamps,
}

/// What a launch did to the files that the host runs.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Changes {
    /// New or changed.
    pub files: Vec<PathBuf>,
    /// `commondir` files that would send git to another folder's hooks.
    pub strays: Vec<PathBuf>,
    /// Withheld files whose copy git has taken for the real thing.
    pub staged: Vec<PathBuf>,
    /// Whether some folders were not searched.
    pub incomplete: bool,
}

impl Baseline {
    pub(super) fn new(
        scan: Scan,
        limit: usize,
        places: Places,
        hooks: &Hooks,
        view: &View,
    ) -> Result<Self, Error> {
        Ok(Self { stamps: stamps(hooks, view)?, scan, limit, places })
    }

    /// Looks again.
    pub(crate) fn changes(&self, view: &View) -> Result<Changes, Error> {
        let scan = self.scan.again(self.limit)?;
        let hooks = Hooks::find(&scan.found, &self.places, view)?;
        let mut now = stamps(&hooks, view)?;
        now.retain(|path, stamp| self.stamps.get(path) != Some(stamp));
        let newly_closed = scan.closed.iter().any(|folder| !self.scan.closed.contains(folder))
            || hooks.closed.iter().any(|folder| view.shows(folder));
        let incomplete =
            newly_closed || scan.stopped_at.is_some() && self.scan.stopped_at.is_none();
        let strays = hooks.strays.into_iter().filter(|path| view.at(path).access == Access::Write);
        Ok(Changes {
            files: now.into_keys().collect(),
            strays: strays.collect(),
            staged: staged_copies(&scan, view)?,
            incomplete,
        })
    }
}

/// `git add -A` inside stages the copy of a `.env` that is not ignored, and a checkout outside
/// would then write that copy over the real file.
fn staged_copies(scan: &Scan, view: &View) -> Result<Vec<PathBuf>, Error> {
    let mut by_work_tree = BTreeMap::<&Path, Vec<(PathBuf, &[u8])>>::new();
    for grant in view.grants().filter(|grant| grant.reason == Reason::WorkspaceSecret) {
        let top = grant.path.ancestors().find(|folder| scan.found.contains(&folder.join(".git")));
        if let (Access::Copy(copy), Some(top)) = (&grant.access, top)
            && let Ok(path) = grant.path.strip_prefix(top)
        {
            by_work_tree.entry(top).or_default().push((path.into(), copy));
        }
    }
    let mut staged = Vec::new();
    for (top, copies) in by_work_tree {
        let Some(folder) = git::folder_of(top)? else { continue };
        let paths: Vec<PathBuf> = copies.iter().map(|(path, _)| path.clone()).collect();
        let tracked = Tracked::read(&folder.real, &paths)?;
        for (path, copy) in
            copies.into_iter().filter(|(path, copy)| tracked.has_contents(path, copy))
        {
            let file = top.join(path);
            staged.extend((disk::read_settings(&file)?.as_deref() != Some(copy)).then_some(file));
        }
    }
    Ok(staged)
}

fn stamps(hooks: &Hooks, view: &View) -> Result<Stamps, Error> {
    let mut stamps = Stamps::new();
    hooks.paths.iter().try_for_each(|path| stamp(path, view, MAX_DEPTH, &mut stamps))?;
    Ok(stamps)
}

fn stamp(path: &Path, view: &View, depth: usize, stamps: &mut Stamps) -> Result<(), Error> {
    let Some(found) = disk::find(path)? else { return Ok(()) };
    let is_writable = |path: &Path| view.at(path).access == Access::Write;
    let meta = &found.meta;
    if meta.is_dir() && view.shows(&found.real) && depth > 0 {
        for (name, kind) in disk::list(&found.real)?.unwrap_or_default() {
            // A hook in a read-only folder may be a link to a file that is not.
            if (kind.is_symlink() || is_writable(&found.real))
                && !name.as_encoded_bytes().ends_with(b".sample")
            {
                stamp(&path.join(name), view, depth - 1, stamps)?;
            }
        }
    } else if is_writable(&found.real) || found.links.iter().any(|(at, _)| is_writable(at)) {
        stamps.insert(path.into(), (meta.ino(), meta.ctime(), meta.ctime_nsec(), meta.size()));
    }
    Ok(())
}
