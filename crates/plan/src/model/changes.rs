//! What the exit check finds.

use std::path::{Path, PathBuf};

use super::gap::Gap;
use super::shadow::{Shadow, ShadowFiles};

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
    /// What must be done so that git runs nothing that the command wrote.
    #[doc(hidden)]
    pub repairs: Vec<Repair>,
    /// Withheld files whose copy git has taken for the real thing.
    pub staged: Vec<PathBuf>,
    /// New work trees that exist only inside the sandbox.
    pub private_work_trees: Vec<PathBuf>,
    /// What kept the check from finishing.
    pub gaps: Vec<Gap>,
    /// Whether there is any such gap.
    pub incomplete: bool,
}

impl Changes {
    /// Only those at or below `top`. The gaps stay, since they may have hidden some.
    #[doc(hidden)]
    pub fn within(mut self, top: &Path) -> Self {
        for paths in [&mut self.files, &mut self.replaced, &mut self.strays, &mut self.staged] {
            paths.retain(|path| path.starts_with(top));
        }
        self.repairs.retain(|repair| repair.path.starts_with(top));
        self
    }
}

/// A file to move aside.
#[derive(Debug)]
#[non_exhaustive]
pub struct Repair {
    /// No link leads to it, but it may be one.
    pub path: PathBuf,
    /// The mode and the contents of what takes its place.
    pub instead: Option<(u32, Vec<u8>)>,
    /// The shadow in which it goes on working, and what that gains.
    pub adopted: Option<(Shadow, ShadowFiles)>,
    /// Whether it is only a link to a shadow, which `cp -r` has copied. Nothing is lost with it.
    pub is_copied_link: bool,
}
