//! What stockade runs or reads outside the sandbox: a secret's source, and a container engine.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::search_path::DEFAULT_PATH;
use super::untrusted::Untrusted;
use super::{resolve, workspace};
use crate::error::Error;
use crate::model::Request;

const CODE_PATHS: &[&str] = &["PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "LD_LIBRARY_PATH"];

const TAINTED: &str = "the sandbox can write it, or an earlier one could; keep it outside the workspace and the writable grants, or review that folder and run `stockade clean --forget` on it";

/// The host, less what a sandbox could have tampered with.
pub struct Outside<'a> {
    request: &'a Request<'a>,
    untrusted: Untrusted,
}

impl<'a> Outside<'a> {
    /// For the sandbox that `request` asks for. It needs no workspace.
    pub fn new(request: &'a Request<'a>) -> Result<Self, Error> {
        let home = request.caller.home.as_deref().map(resolve::locate).transpose()?.unzip().0;
        let workspace = match workspace::find(request, home.as_deref()) {
            Err(Error::NoWorkspace(_)) => None,
            found => Some(found?.real),
        };
        let state = request.caller.state.as_deref().map(resolve::locate).transpose()?.unzip().0;
        let untrusted =
            Untrusted::new(request, workspace.as_deref(), home.as_deref(), state.as_deref())?;
        Ok(Self { request, untrusted })
    }

    /// The path to read a secret's file at.
    pub fn file(&self, path: &Path) -> Result<PathBuf, Error> {
        let path = self.request.absolute(path)?;
        resolve::find(&path)?.map_or(Ok(()), |found| self.untrusted.refuse_planted_link(&found))?;
        Ok(path)
    }

    /// The path to run `name` at.
    pub fn program(&self, name: &OsStr) -> Result<PathBuf, Error> {
        if name.as_bytes().contains(&b'/') {
            let path = self.request.absolute(Path::new(name))?;
            return self.check(&path).map(|()| path);
        }
        for path in env::split_paths(&self.search_path()?).map(|folder| folder.join(name)) {
            if resolve::find(&path)?
                .is_some_and(|found| found.is_program() && !self.untrusted.has_tainted(&found))
            {
                return Ok(path);
            }
        }
        Err(Error::path(
            "run",
            Path::new(name),
            "it is not on PATH outside the writable grants of this and earlier launches; install it, give its full path, or trust its folder again with `stockade clean --forget`",
        ))
    }

    /// Refuses an argument that names a file of the sandbox's, such as a script for `sh`.
    pub fn check(&self, argument: &Path) -> Result<(), Error> {
        match if argument.is_absolute() { resolve::find(argument)? } else { None } {
            Some(found) if self.untrusted.has_tainted(&found) => {
                Err(Error::path("run", argument, TAINTED))
            }
            _ => Ok(()),
        }
    }

    /// `PATH`, and the caller's other lists that code is loaded from, as an unconfined program
    /// may have them.
    pub fn search_paths(&self) -> Result<Vec<(OsString, OsString)>, Error> {
        let mut lists = vec![("PATH".into(), self.search_path()?)];
        for name in CODE_PATHS {
            if let Some(list) = self.request.caller.variable(name) {
                lists.push((name.into(), self.trusted_part(list)?));
            }
        }
        Ok(lists)
    }

    fn search_path(&self) -> Result<OsString, Error> {
        self.trusted_part(self.request.caller.variable("PATH").unwrap_or(DEFAULT_PATH.as_ref()))
    }

    /// A list less the entries that are relative or untrusted.
    fn trusted_part(&self, list: &OsStr) -> Result<OsString, Error> {
        let mut kept = Vec::new();
        for folder in env::split_paths(list).filter(|folder| folder.is_absolute()) {
            if resolve::find(&folder)?.is_some_and(|found| !self.untrusted.has_tainted(&found)) {
                kept.push(folder.into_os_string());
            }
        }
        // An empty list would mean the current directory.
        Ok(if kept.is_empty() { "/dev/null".into() } else { kept.join(OsStr::new(":")) })
    }
}
