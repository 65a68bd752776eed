//! git's files, read without running git.

pub(crate) mod config;
pub(crate) mod index;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::disk::{self, Found};
use crate::draft::Draft;
use crate::{Error, Reason};

const MAX_POINTER: u64 = 4096;

/// Follows a file that holds a path, such as `.git` or `commondir`.
pub(crate) fn follow(file: &Path, prefix: &str) -> Result<Option<Found>, Error> {
    let text = disk::read(file, MAX_POINTER)?.unwrap_or_default();
    match text
        .trim_ascii_end()
        .strip_prefix(prefix.as_bytes())
        .filter(|path| !path.is_empty() && !path.contains(&0))
    {
        Some(path) => disk::find(&file.parent().unwrap_or(file).join(OsStr::from_bytes(path))),
        None => Ok(None),
    }
}

/// The git folder of the work tree at `top`.
pub(crate) fn folder_of(top: &Path) -> Result<Option<Found>, Error> {
    let found = match disk::find(&top.join(".git"))? {
        Some(file) if file.meta.is_file() => follow(&file.real, "gitdir: ")?,
        other => other,
    };
    Ok(found.filter(|folder| folder.meta.is_dir()))
}

/// The repository that a linked work tree's git folder belongs to, going by its place alone.
pub(crate) fn common_folder(folder: &Path) -> Option<&Path> {
    folder.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()
}

impl Draft<'_> {
    /// Grants the repository of a linked work tree or a submodule, and returns it. The sandbox
    /// can write `.git`, so only a repository that points back at the workspace is believed.
    pub(crate) fn add_repository(&mut self) -> Result<Option<PathBuf>, Error> {
        let Some(folder) = folder_of(&self.workspace)? else { return Ok(None) };
        let own = &folder.real;
        let repository = common_folder(own).unwrap_or(own);
        if !self.view.shows(own) {
            if !self.points_back(own)? {
                self.notices.push(format!("git will not work: {} does not point back at this workspace; if it is yours, add --write for it", own.display()));
                return Ok(None);
            }
            let access = self.view.at(&self.workspace).access.clone();
            self.view.set(repository, access, Reason::Repository);
            self.untrusted.add(repository);
            self.add_links(&folder);
        }
        let borrowed = follow(&repository.join("objects/info/alternates"), "")?;
        if let Some(objects) = borrowed.filter(|objects| !self.view.shows(&objects.real)) {
            self.notices.push(format!(
                "git borrows objects from {}; if that is yours, add --read for it",
                objects.real.display()
            ));
        }
        Ok(Some(repository.into()).filter(|repository: &PathBuf| self.view.shows(repository)))
    }

    fn points_back(&self, folder: &Path) -> Result<bool, Error> {
        let leads_to =
            |found: Option<Found>, place: &Path| found.is_some_and(|found| found.real == place);
        if self.untrusted.root(folder).is_some() {
            return Ok(false);
        }
        if let Some(common) = common_folder(folder) {
            return Ok(leads_to(follow(&folder.join("gitdir"), "")?, &self.workspace.join(".git"))
                && leads_to(follow(&folder.join("commondir"), "")?, common)
                && disk::exists(&common.join("objects"))?);
        }
        let settings = config::read(&folder.join("config"))?;
        let work_tree = settings.iter().rfind(|entry| entry.is("core", "worktree"));
        Ok(leads_to(
            work_tree.map(|entry| disk::find(&folder.join(&entry.value))).transpose()?.flatten(),
            &self.workspace,
        ))
    }
}

/// Signing needs a key, which stays outside; git would refuse to commit at all.
pub(crate) fn without_signing(mut text: Vec<u8>) -> Vec<u8> {
    let signs = |entry: &config::Entry| {
        entry.key == "gpgsign"
            && !["false", "no", "off", "0"]
                .iter()
                .any(|no| entry.value.as_os_str().eq_ignore_ascii_case(no))
    };
    if config::parse(&text).iter().any(signs) {
        text.extend(b"\n[commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n");
    }
    text
}
