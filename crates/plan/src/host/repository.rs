//! Finds git's folders, without running git.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::disk;
use super::resolve::{self, Found};
use super::untrusted::Untrusted;
use crate::error::Error;
use crate::formats::git_config::{self, Entry};

const MAX_POINTER: u64 = 4096;

/// The largest git config file that is read: room for a hundred thousand branches.
pub(crate) const MAX_CONFIG: u64 = 16 << 20;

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
        let points_back =
            untrusted.root(&git_folder.real).is_none() && points_back(&git_folder.real, workspace)?;
        Ok(Some(Self { git_folder, points_back }))
    }

    /// The folder with the objects, which all its work trees share.
    pub(crate) fn common(&self) -> &Path {
        common_folder(&self.git_folder.real).unwrap_or(&self.git_folder.real)
    }
}

/// Follows a file that holds a path, such as `.git` or `commondir`.
pub(crate) fn follow(file: &Path, prefix: &str) -> Result<Option<Found>, Error> {
    let text = disk::read(file, MAX_POINTER)?.unwrap_or_default();
    let path = text.trim_ascii_end().strip_prefix(prefix.as_bytes());
    match path.filter(|path| !path.is_empty() && !path.contains(&0)) {
        Some(path) => resolve::find(&file.parent().unwrap_or(file).join(OsStr::from_bytes(path))),
        None => Ok(None),
    }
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
pub(crate) fn common_folder(folder: &Path) -> Option<&Path> {
    folder.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()
}

/// The entries of a config file; none if it cannot be read.
pub(crate) fn read_config(file: &Path) -> Result<Vec<Entry>, Error> {
    Ok(git_config::parse(&disk::read_whole(file, MAX_CONFIG)?.whole().unwrap_or_default()))
}

fn points_back(folder: &Path, workspace: &Path) -> Result<bool, Error> {
    let leads_to =
        |found: Option<Found>, place: &Path| found.is_some_and(|found| found.real == place);
    if let Some(common) = common_folder(folder) {
        return Ok(leads_to(follow(&folder.join("gitdir"), "")?, &workspace.join(".git"))
            && leads_to(follow(&folder.join("commondir"), "")?, common)
            && disk::exists(&common.join("objects"))?);
    }
    let settings = read_config(&folder.join("config"))?;
    let Some(work_tree) = settings.iter().rfind(|entry| entry.is("core", "worktree")) else {
        return Ok(false);
    };
    Ok(leads_to(resolve::find(&folder.join(&work_tree.value))?, workspace))
}
