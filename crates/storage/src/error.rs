//! Why a folder could not be kept, listed or removed.

use std::io;
use std::path::Path;

/// What was tried, and what the kernel said.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
#[non_exhaustive]
pub struct Error {
    /// What was tried, and on what.
    pub action: String,
    /// What the kernel said.
    pub cause: io::Error,
}

impl Error {
    /// For `map_err`.
    pub(crate) fn at<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Self + 'a {
        move |cause| Self { action: format!("{verb} {}", path.display()), cause }
    }
}
