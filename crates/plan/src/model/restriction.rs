//! What a guard takes back from the grants.

use std::path::PathBuf;

use super::grant::{Access, Reason, StandIn};

/// One path that the command must not have as the grants would give it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Restriction {
    /// Its real path.
    pub(crate) path: PathBuf,
    /// The links by which it was reached. The next launch will follow them again.
    pub(crate) links: Vec<PathBuf>,
    pub(crate) effect: Effect,
    pub(crate) reason: Reason,
    pub(crate) stand_in: StandIn,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Mounts this over the path if it is in view, unless the user granted that very path.
    Cover(Access),
    /// Hides it, and wins even over a grant of the path or of a longer one.
    Hide,
    /// Only keeps it from being renamed or removed.
    Pin,
    /// Puts an empty file there, if the path lies in an empty folder.
    Placeholder,
}

impl Restriction {
    pub(crate) fn new(path: impl Into<PathBuf>, effect: Effect, reason: Reason) -> Self {
        Self { path: path.into(), links: Vec::new(), effect, reason, stand_in: StandIn::default() }
    }
}
