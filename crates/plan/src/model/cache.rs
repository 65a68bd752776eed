//! Files in the state folder that only make a search quicker. A launch can do without them.

use std::collections::BTreeSet;
use std::path::PathBuf;

/// What root's last search of `/etc` found in each folder.
pub const ETC_LISTINGS: &str = "etc-listings-v1";

/// The paths that it found only root may read. Each ends in a NUL byte.
pub const ETC_PRIVATE: &str = "etc-private-v1";

/// One such file, and what to write to it.
pub type Cache = (PathBuf, Vec<u8>);

/// What a plan has taken from [`ETC_PRIVATE`] in place of a search.
#[derive(Clone, Debug)]
pub(crate) struct Presumed {
    /// The state folder.
    pub(crate) state: PathBuf,
    pub(crate) hidden: BTreeSet<PathBuf>,
}
