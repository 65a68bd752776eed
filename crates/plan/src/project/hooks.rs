//! Finds what the host will later run from a workspace: git's hooks and config in every
//! repository, and the settings of agents and editors.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::names::RUN_BY_HOST;
use crate::git::{self, config};
use crate::{Error, View, disk};

/// A limit on what a sandbox may have built to keep the next launch busy.
const MAX_PATHS: usize = 20_000;

/// Where to look, besides in what a scan finds.
#[derive(Clone, Debug)]
pub(super) struct Places {
    /// The workspace's own repository, which may lie outside it.
    pub(super) repository: Option<PathBuf>,
    /// `core.hooksPath` from the user's own config.
    pub(super) hooks_paths: Vec<PathBuf>,
    pub(super) home: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct Hooks {
    /// Files and folders that the host runs, or would if they were created.
    pub(super) paths: BTreeSet<PathBuf>,
    /// Every git folder.
    pub(super) git_folders: BTreeSet<PathBuf>,
    /// `commondir` files in repositories that should have none.
    pub(super) strays: Vec<PathBuf>,
    /// Folders of git's that could not be searched.
    pub(super) closed: BTreeSet<PathBuf>,
}

struct Search<'a> {
    hooks: Hooks,
    view: &'a View,
    places: &'a Places,
    steps: usize,
}

impl Hooks {
    pub(super) fn find(
        found: &BTreeSet<PathBuf>,
        places: &Places,
        view: &View,
    ) -> Result<Self, Error> {
        let mut search = Search { hooks: Self::default(), view, places, steps: 0 };
        for path in found {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { continue };
            match RUN_BY_HOST.iter().find(|(own, _)| name == *own) {
                Some((_, [])) => drop(search.hooks.paths.insert(path.clone())),
                Some((_, parts)) => {
                    search.hooks.paths.extend(parts.iter().map(|part| path.join(part)))
                }
                None if name == ".git" => search.work_tree(folder)?,
                None => {}
            }
        }
        places.repository.iter().try_for_each(|folder| search.repository(folder, None))?;
        Ok(search.hooks)
    }
}

impl Search<'_> {
    fn work_tree(&mut self, top: &Path) -> Result<(), Error> {
        let pointer = top.join(".git");
        if disk::entry(&pointer)?.is_some_and(|meta| !meta.is_dir()) {
            self.hooks.paths.insert(pointer);
        }
        let Some(folder) = git::folder_of(top)?.filter(|folder| self.view.shows(&folder.real))
        else {
            return Ok(());
        };
        self.hooks.paths.extend(self.places.hooks_paths.iter().map(|path| top.join(path)));
        self.repository(git::common_folder(&folder.real).unwrap_or(&folder.real), Some(top))?;
        self.config(&folder.real.join("config.worktree"), Some(top), 0)
    }

    fn repository(&mut self, folder: &Path, top: Option<&Path>) -> Result<(), Error> {
        let is_new = self.hooks.git_folders.insert(folder.into());
        if is_new || top.is_some() {
            self.config(&folder.join("config"), top, 0)?;
        }
        if !is_new || self.is_closed(folder)? {
            return Ok(());
        }
        self.hooks.paths.extend(["hooks", "config.worktree"].map(|name| folder.join(name)));
        // It would make git take hooks and config from wherever it says.
        if disk::exists(&folder.join("commondir"))? {
            self.hooks.strays.push(folder.join("commondir"));
        }
        for linked in self.folders_in(&folder.join("worktrees"))? {
            // To git inside, a work tree that is out of view is gone, and `git gc` would prune it.
            if git::follow(&linked.join("gitdir"), "")?
                .is_some_and(|pointer| !self.view.shows(&pointer.real))
            {
                self.hooks.paths.insert(linked);
            } else {
                self.hooks.paths.extend(
                    ["commondir", "gitdir", "config.worktree"].map(|name| linked.join(name)),
                );
            }
        }
        // A submodule's name may have slashes in it.
        let mut pending = self.folders_in(&folder.join("modules"))?;
        while let Some(module) = pending.pop() {
            if disk::exists(&module.join("config"))? {
                self.repository(&module, None)?;
            } else {
                pending.extend(self.folders_in(&module)?);
            }
        }
        Ok(())
    }

    fn config(&mut self, file: &Path, top: Option<&Path>, depth: usize) -> Result<(), Error> {
        self.step(file)?;
        self.hooks.paths.insert(file.into());
        let Some(found) = disk::find(file)?.filter(|found| self.view.shows(&found.real)) else {
            return Ok(());
        };
        let home = self.places.home.as_deref();
        for entry in config::read(&found.real)? {
            if entry.is_include() && depth < config::MAX_INCLUDES {
                let included = entry.path(file.parent().unwrap_or(file), home);
                included.map_or(Ok(()), |included| self.config(&included, top, depth + 1))?;
            } else if entry.is("core", "hookspath") || entry.is("core", "fsmonitor") {
                self.hooks.paths.extend(top.and_then(|top| entry.path(top, home)));
            }
        }
        Ok(())
    }

    fn folders_in(&mut self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        self.step(folder)?;
        if !disk::exists(folder)? || self.is_closed(folder)? {
            return Ok(Vec::new());
        }
        let entries = disk::list(folder)?.unwrap_or_default().into_iter();
        Ok(entries.filter(|(_, kind)| kind.is_dir()).map(|(name, _)| folder.join(name)).collect())
    }

    /// Notes a folder that is there, but cannot be listed or entered.
    fn is_closed(&mut self, folder: &Path) -> Result<bool, Error> {
        let closed =
            !disk::is_searchable(folder)? && disk::entry(folder)?.is_some_and(|meta| meta.is_dir());
        self.hooks.closed.extend(closed.then(|| folder.into()));
        Ok(closed)
    }

    fn step(&mut self, path: &Path) -> Result<(), Error> {
        self.steps += 1;
        if self.steps > MAX_PATHS {
            return Err(Error::path(
                "guard",
                path,
                "there are too many git folders and includes; remove some, or use a narrower --workspace",
            ));
        }
        Ok(())
    }
}
