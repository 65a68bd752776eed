//! What a plan is asked for, and where the paths in that start.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use policy::{Origin, Policy, Selection};

use super::caller::Caller;
use crate::error::Error;

/// What a plan is made from, besides the host.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// What was asked for.
    pub policy: &'a Policy,
    /// The verdict on each variable.
    pub selection: &'a Selection,
    /// Who asks.
    pub caller: &'a Caller,
    /// The program and its arguments; empty for a plan that is only looked at.
    pub command: &'a [OsString],
    /// The config files that were read.
    pub config_files: &'a [PathBuf],
    /// The file that events are appended to.
    pub log: Option<&'a Path>,
    /// Where the command starts, if not in the current directory.
    pub chdir: Option<&'a Path>,
    /// Whether the command takes over this process.
    pub exec: bool,
    /// The broker's certificate, as PEM.
    pub authority: Option<&'a str>,
    /// Whether to look for credential files even where they are not hidden, to name them.
    pub survey: bool,
    /// Whether a cgroup may hold the limits.
    pub cgroup: bool,
    /// Whether commands will come later, so that the profile's own must be in view.
    pub expects_commands: bool,
    /// Whether this program is stockade itself, which stays to answer the command.
    #[doc(hidden)]
    pub is_supervised: bool,
    /// Whether the sandbox has a name, by which it can be granted more while it runs.
    #[doc(hidden)]
    pub is_named: bool,
    /// What is to be said already, such as of a project's file.
    #[doc(hidden)]
    pub notices: &'a [String],
}

impl<'a> Request<'a> {
    /// A request with no command.
    pub fn new(policy: &'a Policy, selection: &'a Selection, caller: &'a Caller) -> Self {
        Self {
            policy,
            selection,
            caller,
            command: &[],
            config_files: &[],
            log: None,
            chdir: None,
            exec: false,
            authority: None,
            survey: false,
            cgroup: true,
            expects_commands: false,
            is_supervised: false,
            is_named: false,
            notices: &[],
        }
    }

    /// As `Caller::split`, for a path that may come from a profile.
    pub(crate) fn split_from<'s, 'p>(
        &'s self,
        workspace: Option<&'s Path>,
        path: &'p Path,
        origin: Origin,
    ) -> Result<(&'s Path, &'p Path), Error> {
        let is_plain = path.is_relative() && !path.starts_with("~") && !path.as_os_str().is_empty();
        match workspace {
            Some(workspace) if origin == Origin::Profile && is_plain => Ok((workspace, path)),
            _ => self.caller.split(path),
        }
    }

    pub(crate) fn absolute(&self, path: &Path) -> Result<PathBuf, Error> {
        self.caller.absolute(path)
    }
}
