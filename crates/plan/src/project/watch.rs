//! Tells, after a launch, which files that the host runs are new or changed. These are the ones
//! that could not be made read-only: git tracks them, or they did not exist.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::hooks::{Hooks, Places};
use super::scan::Scan;
use crate::{Access, Error, View, disk};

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
        Ok(Changes { files: now.into_keys().collect(), strays: strays.collect(), incomplete })
    }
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
