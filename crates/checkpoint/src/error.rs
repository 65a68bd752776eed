//! Why a checkpoint could not be taken, read or restored.

use std::io;
use std::path::{Path, PathBuf};

/// Each names its cause and its fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe them")]
pub enum Error {
    #[error("cannot {verb} {}: {cause}{}", path.display(), advice(cause))]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} holds {} MiB, which is more than checkpoints may take; raise `checkpoints.max_size` in your config", path.display(), size.div_ceil(1 << 20))]
    TooLarge { path: PathBuf, size: u64 },
    #[error("there is no state folder that the sandbox cannot reach; set XDG_STATE_HOME to one")]
    NoState,
    #[error("there is no checkpoint `{0}`; `stockade checkpoints` lists them")]
    Unknown(String),
    #[error("checkpoint {0} is in use; end its sandbox, or its `stockade diff` or `undo`, first")]
    InUse(String),
    #[error("a sandbox that can write {} is running; end it first (`stockade ps` lists those with a name)", .0.display())]
    BeingWritten(PathBuf),
    #[error("the checkpoint has nothing at {}; name a path that `stockade diff --stat` lists", .0.display())]
    NoSuchPath(PathBuf),
    #[error("files changed while you were asked, so nothing was undone; run the command again")]
    ChangedMeanwhile,
    #[error(transparent)]
    Plan(#[from] plan::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
}

impl Error {
    /// Whether a stored copy is damaged or gone.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::InvalidData)
    }

    /// For `map_err`.
    pub(crate) fn at<E: Into<io::Error>>(verb: &'static str, path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Io { verb, path: path.into(), cause: cause.into() }
    }
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; free some space, and try again"
        }
        _ => "",
    }
}

/// Makes a file that is not there an answer.
pub(crate) fn unless_missing<T>(result: Result<T, impl Into<io::Error>>) -> io::Result<Option<T>> {
    match result.map_err(Into::into) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
