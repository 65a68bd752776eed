//! Why a launch cannot be planned.

use std::io;
use std::path::{Path, PathBuf};

/// A refusal. Its message names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policy refuses a flag.
    #[error(transparent)]
    Policy(#[from] policy::Error),
    /// The host's files could not be read.
    #[error("cannot examine {}: {cause}", path.display())]
    Disk {
        /// What was being read.
        path: PathBuf,
        /// What the kernel said.
        cause: io::Error,
    },
    /// A path cannot be used as asked.
    #[error("cannot {verb} {}: {why}", path.display())]
    Path {
        /// What was asked.
        verb: &'static str,
        /// Of which path.
        path: PathBuf,
        /// The cause and the fix.
        why: String,
    },
    /// A grant cannot be added to a sandbox that is running, for this reason.
    #[error("{0}")]
    NeedsLaunch(String),
    /// The current directory is too wide to be the workspace.
    #[error("cannot use the workspace {}: it holds more than a project; change to a project's folder, or insist with --workspace", .0.display())]
    NoWorkspace(PathBuf),
    /// Nothing here can hold a limit.
    #[error("cannot hold --{limit}: {why}; {fix}, or drop the limit")]
    Limit {
        /// Which one.
        limit: policy::Limit,
        /// The cause.
        why: &'static str,
        /// What would make it possible.
        fix: &'static str,
    },
    /// The host cannot hold what was asked.
    #[error("{0}")]
    Host(String),
}

impl Error {
    pub(crate) fn path(verb: &'static str, path: &Path, why: impl Into<String>) -> Self {
        Self::Path { verb, path: path.into(), why: why.into() }
    }
}
