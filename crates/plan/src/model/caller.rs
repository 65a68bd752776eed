//! The process that asks for a launch, and the user that the command runs as.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use policy::Secret;

/// The process that asks for a launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// Its effective user id.
    pub uid: u32,
    /// Its effective group id.
    pub gid: u32,
    /// Its working directory, unless that was deleted.
    pub cwd: Option<PathBuf>,
    /// Its `HOME`.
    pub home: Option<PathBuf>,
    /// Where its private homes are stored.
    pub state: Option<PathBuf>,
    /// Where its own config file is, if it has one.
    pub config: Option<PathBuf>,
    pub(crate) environment: Vec<(OsString, Secret)>,
}

impl Caller {
    /// One of its own variables, whether or not that reaches the command. No flag changes these.
    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        let (_, value) = self.environment.iter().find(|(own, _)| own == name)?;
        Some(OsStr::from_bytes(value.expose()))
    }

    /// The same, if it is an absolute path.
    pub(crate) fn path_variable(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }
}

/// The ids that the command runs with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Account {
    /// The user id.
    pub uid: u32,
    /// The group id.
    pub gid: u32,
    /// Whether these differ from the caller's.
    pub switched: bool,
}
