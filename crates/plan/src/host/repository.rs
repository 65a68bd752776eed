//! Finds git's folders, without running git.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git::config::{self, Config};

use super::disk;
use super::resolve::{self, Found};
use super::untrusted::Untrusted;
use crate::error::Error;

/// git's own limit.
const MAX_POINTER: u64 = 1 << 20;

/// What the workspace's `.git` leads to.
pub(crate) struct Repository {
    pub(crate) git_folder: Found,
    /// Whether it lies where no sandbox could have made it, and names the workspace as its own.
    /// The sandbox can write `.git`, so only such a repository is granted.
    pub(crate) points_back: bool,
}

impl Repository {
    pub(super) fn of(workspace: &Path, untrusted: &Untrusted) -> Result<Option<Self>, Error> {
        let Some(git_folder) = folder_of(workspace)? else { return Ok(None) };
        let points_back = !untrusted.is_in_this_launch(&git_folder.real)
            && points_back(&git_folder.real, workspace)?;
        Ok(Some(Self { git_folder, points_back }))
    }

    /// The folder with the objects, which all its work trees share.
    pub(crate) fn common(&self) -> &Path {
        common_by_place(&self.git_folder.real).unwrap_or(&self.git_folder.real)
    }
}

/// The path in a file such as `.git` or `commondir`.
pub(crate) fn pointer_in(file: &Path, prefix: &str) -> Result<Option<PathBuf>, Error> {
    let text = disk::read(file, MAX_POINTER)?.unwrap_or_default();
    // git drops the line's end and nothing else, and to it a path is a C string.
    let end = text.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
    let path = text[..end]
        .split(|byte| *byte == 0)
        .next()
        .and_then(|own| own.strip_prefix(prefix.as_bytes()));
    let path = path.filter(|path| !path.is_empty()).map(OsStr::from_bytes);
    Ok(path.map(|path| file.parent().unwrap_or(file).join(path)))
}

/// What is at that path.
pub(crate) fn follow(file: &Path, prefix: &str) -> Result<Option<Found>, Error> {
    pointer_in(file, prefix)?.map_or(Ok(None), |path| resolve::find(&path))
}

/// The git folder of the work tree at `top`.
pub(crate) fn folder_of(top: &Path) -> Result<Option<Found>, Error> {
    let found = match resolve::find(&top.join(".git"))? {
        Some(file) if file.meta.is_file() => follow(&file.real, "gitdir: ")?,
        other => other,
    };
    Ok(found.filter(|folder| folder.meta.is_dir()))
}

/// The repository that a linked work tree's git folder belongs to, going by its place alone.
pub fn common_by_place(folder: &Path) -> Option<&Path> {
    // A clone may be named `worktrees`.
    folder
        .parent()
        .filter(|parent| parent.ends_with("worktrees") && !folder.ends_with(".git"))?
        .parent()
}

/// A config file; an empty one if it cannot be read.
pub(crate) fn read_config(file: &Path) -> Result<Config, Error> {
    Ok(config::parse(&disk::read_whole(file, config::MAX_SIZE)?.whole().unwrap_or_default()))
}

fn points_back(folder: &Path, workspace: &Path) -> Result<bool, Error> {
    let leads_to =
        |found: Option<Found>, place: &Path| found.is_some_and(|found| found.real == place);
    if let Some(common) = common_by_place(folder) {
        return Ok(leads_to(follow(&folder.join("gitdir"), "")?, &workspace.join(".git"))
            && leads_to(follow(&folder.join("commondir"), "")?, common)
            && disk::exists(&common.join("objects"))?);
    }
    let settings = read_config(&folder.join("config"))?;
    match settings.last("core", "worktree").and_then(|entry| entry.path(folder, None)) {
        Some(work_tree) => Ok(leads_to(resolve::find(&work_tree)?, workspace)),
        None => Ok(false),
    }
}
