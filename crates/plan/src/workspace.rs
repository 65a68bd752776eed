//! Which folder is the workspace.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::disk::{self, Found};
use crate::{Error, Request};

const VERB: &str = "use the workspace";

/// As the workspace, these would show everybody's files or make the system writable.
const SHARED: &[&str] = &[
    "/tmp", "/var/tmp", "/var", "/run", "/home", "/usr", "/etc", "/dev", "/dev/shm", "/proc",
    "/sys",
];

/// `home` is the real path of the caller's.
pub(crate) fn find(request: &Request<'_>, home: Option<&Path>) -> Result<Found, Error> {
    let policy = request.policy;
    let path = match &policy.workspace {
        Some(named) => request.absolute(named)?,
        None => default(request, home)?,
    };
    let Some(found) = disk::find(&path)?.filter(|found| found.meta.is_dir()) else {
        return Err(Error::path(VERB, &path, "no such folder; name one with --workspace"));
    };
    let named = policy.workspace.is_some();
    if policy.locked
        && named
        && !default(request, home).is_ok_and(|top| found.real.starts_with(top))
    {
        return Err(policy.refuse_locked("--workspace").into());
    }
    Ok(found)
}

/// The top of the enclosing git work tree, else the current directory.
fn default(request: &Request<'_>, home: Option<&Path>) -> Result<PathBuf, Error> {
    let cwd = request.absolute(Path::new("."))?.components().collect::<PathBuf>();
    let too_wide = |path: &Path| {
        home.unwrap_or(Path::new("/")).starts_with(path) || SHARED.iter().any(|own| path == *own)
    };
    if too_wide(&cwd) {
        return Err(Error::NoWorkspace(cwd));
    }
    let owner = disk::entry(&cwd)?.map(|meta| meta.uid());
    for folder in cwd.ancestors().take_while(|folder| !too_wide(folder)) {
        // Like git, do not let another user's `.git` further up claim this folder.
        let ours = |uid: u32| Some(uid) == owner || uid == request.caller.uid;
        if disk::entry(&folder.join(".git"))?.is_some_and(|git| ours(git.uid())) {
            return Ok(folder.into());
        }
    }
    Ok(cwd)
}
