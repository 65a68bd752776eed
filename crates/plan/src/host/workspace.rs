//! Which folder is the workspace.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::disk;
use super::resolve::{self, Found};
use crate::error::Error;
use crate::model::{Caller, Request};

const VERB: &str = "use the workspace";

/// As the workspace, these would show everybody's files or make the system writable.
const SHARED: &[&str] = &[
    "/tmp", "/var/tmp", "/var", "/run", "/home", "/usr", "/etc", "/dev", "/dev/shm", "/proc",
    "/sys",
];

/// `home` is the real path of the caller's.
pub(crate) fn find(request: &Request<'_>, home: Option<&Path>) -> Result<Found, Error> {
    find_for(request.caller, request.policy.workspace.as_deref(), home)
}

impl Caller {
    /// The real path of the workspace that a launch would have, if `--workspace` has this value.
    #[doc(hidden)]
    pub fn workspace(&self, named: Option<&Path>) -> Result<PathBuf, Error> {
        let home = self.home.as_deref().map(resolve::locate).transpose()?.unzip().0;
        Ok(find_for(self, named, home.as_deref())?.real)
    }
}

fn find_for(caller: &Caller, named: Option<&Path>, home: Option<&Path>) -> Result<Found, Error> {
    let path = match named {
        Some(named) => caller.absolute(named)?,
        None => default(caller, home)?,
    };
    let found = resolve::find(&path)?.filter(|found| found.meta.is_dir());
    found.ok_or_else(|| Error::path(VERB, &path, "no such folder; name one with --workspace"))
}

/// The top of the enclosing git work tree, else the current directory.
pub(crate) fn default(caller: &Caller, home: Option<&Path>) -> Result<PathBuf, Error> {
    let cwd = caller.absolute(Path::new("."))?.components().collect::<PathBuf>();
    let too_wide = |path: &Path| {
        home.unwrap_or(Path::new("/")).starts_with(path) || SHARED.iter().any(|own| path == *own)
    };
    if too_wide(&cwd) {
        return Err(Error::NoWorkspace(cwd));
    }
    let owner = disk::entry(&cwd)?.map(|meta| meta.uid());
    for folder in cwd.ancestors().take_while(|folder| !too_wide(folder)) {
        // Like git, do not let another user's `.git` further up claim this folder.
        let ours = |uid: u32| Some(uid) == owner || uid == caller.uid;
        if disk::entry(&folder.join(".git"))?.is_some_and(|git| ours(git.uid())) {
            return Ok(folder.into());
        }
    }
    Ok(cwd)
}
