//! The process that asks for a launch, and the user that the command runs as.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use policy::Secret;

use crate::error::Error;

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

    /// Where a path from the command line starts, and the rest of it.
    pub(crate) fn split<'p>(&self, path: &'p Path) -> Result<(&Path, &'p Path), Error> {
        let (start, rest, why) = match path.strip_prefix("~") {
            _ if path.as_os_str().is_empty() => (&None, path, "it is empty; name a path"),
            _ if path.as_os_str().as_encoded_bytes().contains(&0) => {
                (&None, path, "it holds a NUL byte")
            }
            _ if path.is_absolute() => return Ok((Path::new("/"), path)),
            Ok(rest) => (&self.home, rest, "HOME is not set; write the path in full"),
            Err(_) => (&self.cwd, path, "the current directory is gone; change to another"),
        };
        Ok((start.as_deref().ok_or_else(|| Error::path("use the path", path, why))?, rest))
    }

    /// A path from the command line, which may start with `~`.
    #[doc(hidden)]
    pub fn absolute(&self, path: &Path) -> Result<PathBuf, Error> {
        self.split(path).map(|(start, rest)| start.join(rest))
    }

    /// The same as `variable`, if it is an absolute path.
    pub(crate) fn path_variable(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }
}

/// The ids that the command runs with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[non_exhaustive]
pub struct Account {
    /// The user id.
    pub uid: u32,
    /// The group id.
    pub gid: u32,
    /// Whether these differ from the caller's.
    pub switched: bool,
}
