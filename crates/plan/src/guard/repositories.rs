//! Finds what will later be run from a workspace, outside the sandbox: git's hooks and config in
//! every repository, and the settings of agents and editors.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use sha1_smol::Sha1;

use super::names::RUN_OUTSIDE;
use crate::formats::git_config::{self, Entry, MAX_INCLUDES};
use crate::host::disk::{self, Contents};
use crate::host::{repository, resolve};
use crate::model::{Gap, Places, View};

/// A limit on what a sandbox may have built to keep stockade busy.
pub(super) const MAX_STEPS: usize = 200_000;

/// This many bytes of config count as one step.
const BYTES_PER_STEP: usize = 1024;

#[derive(Default)]
pub(super) struct Hooks {
    /// Files and folders that are run, or would be if they were created.
    pub(super) paths: BTreeSet<PathBuf>,
    /// Every git folder.
    pub(super) git_folders: BTreeSet<PathBuf>,
    /// git's records of linked work trees that are out of view. To git inside such a work tree
    /// is gone, and `git gc` would prune its record.
    pub(super) absent_work_trees: BTreeSet<PathBuf>,
    /// Folders of git's that could not be searched.
    pub(super) closed: BTreeSet<PathBuf>,
    /// Each git config file, by its real path.
    pub(super) configs: BTreeMap<PathBuf, Config>,
    pub(super) gaps: Vec<Gap>,
}

#[derive(Clone)]
pub(super) struct Config {
    /// The entries that name another config file, or something to run.
    naming: Rc<[Entry]>,
    /// A digest of all the entries that could make git run something.
    pub(super) risky_entries: [u8; 20],
}

impl Hooks {
    /// `found` is from the search of the workspace. One repository's failure stops no other's.
    pub(super) fn find(found: &BTreeSet<PathBuf>, places: &Places, view: &View) -> Self {
        let mut walk =
            Walk { hooks: Self::default(), view, places, steps: 0, unopened: Vec::new() };
        let mut tops = Vec::new();
        for path in found {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { continue };
            match RUN_OUTSIDE.iter().find(|(own, _)| name == *own) {
                Some((_, [])) => _ = walk.hooks.paths.insert(path.clone()),
                Some((_, parts)) => {
                    walk.hooks.paths.extend(parts.iter().map(|part| path.join(part)))
                }
                None => tops.extend((name == ".git").then_some(folder)),
            }
        }
        // The work trees come first, so that no number of submodules can keep the walk from one.
        for top in tops {
            walk.attempt(|walk| walk.work_tree(top));
        }
        if let Some(folder) = &places.repository {
            walk.attempt(|walk| walk.repository(folder, None));
        }
        while let Some(folder) = walk.unopened.pop() {
            walk.attempt(|walk| walk.dependents(&folder));
        }
        walk.hooks
    }
}

struct Walk<'a> {
    hooks: Hooks,
    view: &'a View,
    places: &'a Places,
    steps: usize,
    /// Git folders whose linked work trees and submodules are yet to be listed.
    unopened: Vec<PathBuf>,
}

impl Walk<'_> {
    fn attempt(&mut self, part: impl FnOnce(&mut Self) -> Result<(), Gap>) {
        let was_spent = self.steps > MAX_STEPS;
        let gap = part(self).err();
        self.hooks.gaps.extend(gap.filter(|_| !was_spent));
    }

    fn work_tree(&mut self, top: &Path) -> Result<(), Gap> {
        let pointer = top.join(".git");
        if disk::entry(&pointer)?.is_some_and(|meta| !meta.is_dir()) {
            self.hooks.paths.insert(pointer);
        }
        let folder = repository::folder_of(top)?.filter(|folder| self.view.shows(&folder.real));
        let Some(folder) = folder.map(|folder| folder.real) else { return Ok(()) };
        self.hooks.paths.extend(self.places.hooks_paths.iter().map(|path| top.join(path)));
        self.repository(repository::common_folder(&folder).unwrap_or(&folder), Some(top))?;
        self.config(&folder.join("config.worktree"), Some(top), 0)
    }

    fn repository(&mut self, folder: &Path, top: Option<&Path>) -> Result<(), Gap> {
        let is_new = self.hooks.git_folders.insert(folder.into());
        if is_new && !self.is_closed(folder)? {
            self.hooks.paths.extend(["hooks", "config.worktree"].map(|name| folder.join(name)));
            self.unopened.push(folder.into());
        }
        if is_new || top.is_some() { self.config(&folder.join("config"), top, 0) } else { Ok(()) }
    }

    fn dependents(&mut self, folder: &Path) -> Result<(), Gap> {
        for linked in self.folders_in(&folder.join("worktrees"))? {
            let names = ["commondir", "gitdir", "config.worktree"];
            self.hooks.paths.extend(names.map(|name| linked.join(name)));
            let pointer = repository::follow(&linked.join("gitdir"), "")?;
            if pointer.is_some_and(|pointer| !self.view.shows(&pointer.real)) {
                self.hooks.absent_work_trees.insert(linked);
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

    fn config(&mut self, file: &Path, top: Option<&Path>, depth: usize) -> Result<(), Gap> {
        self.hooks.paths.insert(file.into());
        self.spend(1, file)?;
        let found = resolve::find(file)?.filter(|found| self.view.shows(&found.real));
        let Some(found) = found else { return Ok(()) };
        let home = self.places.home.as_deref();
        for entry in self.read(found.real)?.naming.iter() {
            self.spend(1, file)?;
            if !entry.is_include() {
                self.hooks.paths.extend(top.and_then(|top| entry.path(top, home)));
            } else if let Some(included) = entry.path(file.parent().unwrap_or(file), home)
                && depth < MAX_INCLUDES
            {
                self.config(&included, top, depth + 1)?;
            }
        }
        Ok(())
    }

    /// Each file is parsed once, however many name it.
    fn read(&mut self, file: PathBuf) -> Result<Config, Gap> {
        if let Some(known) = self.hooks.configs.get(&file) {
            return Ok(known.clone());
        }
        let contents = disk::read_whole(&file, repository::MAX_CONFIG)?;
        if contents == Contents::TooLarge {
            self.hooks.gaps.push(Gap::ConfigTooLarge(file.clone()));
        }
        let text = contents.whole().unwrap_or_default();
        self.spend(text.len() / BYTES_PER_STEP, &file)?;
        let config = Config::of(&text);
        self.hooks.configs.insert(file, config.clone());
        Ok(config)
    }

    fn folders_in(&mut self, folder: &Path) -> Result<Vec<PathBuf>, Gap> {
        if !disk::exists(folder)? || self.is_closed(folder)? {
            return Ok(Vec::new());
        }
        let entries = disk::list(folder)?.unwrap_or_default().into_iter();
        self.spend(entries.len(), folder)?;
        Ok(entries.filter(|(_, kind)| kind.is_dir()).map(|(name, _)| folder.join(name)).collect())
    }

    /// Notes a folder that is there, but cannot be listed or entered.
    fn is_closed(&mut self, folder: &Path) -> Result<bool, Gap> {
        let closed =
            !disk::is_searchable(folder)? && disk::entry(folder)?.is_some_and(|meta| meta.is_dir());
        self.hooks.closed.extend(closed.then(|| folder.into()));
        Ok(closed)
    }

    fn spend(&mut self, steps: usize, at: &Path) -> Result<(), Gap> {
        self.steps += steps;
        if self.steps > MAX_STEPS { Err(Gap::TooManyGitFiles(at.into())) } else { Ok(()) }
    }
}

impl Config {
    fn of(text: &[u8]) -> Self {
        let mut entries = git_config::parse(text);
        entries.retain(|entry| !entry.is_harmless());
        let (mut digest, mut last) = (Sha1::new(), None::<&Entry>);
        for entry in &entries {
            // A header is hashed once, however many entries stand under it.
            if last.replace(entry).is_none_or(|last| !Rc::ptr_eq(&last.section, &entry.section)) {
                digest.update(
                    &[b"[", entry.section.as_bytes(), b" ", &entry.subsection, b"\0"].concat(),
                );
            }
            digest.update(
                &[entry.key.as_bytes(), b"=", entry.value.as_os_str().as_bytes(), b"\0"].concat(),
            );
        }
        let risky_entries = digest.digest().bytes();
        entries.retain(|own| {
            own.is_include() || own.is("core", "hookspath") || own.is("core", "fsmonitor")
        });
        Self { naming: entries.into(), risky_entries }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    fn find(machine: &Machine) -> Hooks {
        let found = BTreeSet::from([machine.path(".git"), machine.path(".zed")]);
        machine.stage(|_, view| Hooks::find(&found, &Places::default(), view))
    }

    #[test]
    fn includes_hook_paths_and_submodules_are_followed() {
        let machine = Machine::new();
        machine.write(".git/config", "[include]\npath = more\n");
        machine.write(".git/more", "[core]\nhooksPath = scripts\n");
        machine.write(".git/modules/a/b/config", "");
        let hooks = find(&machine);
        for path in [".git/more", "scripts", ".git/modules/a/b/hooks", ".zed/tasks.json"] {
            assert!(hooks.paths.contains(&machine.path(path)), "{path}");
        }
        assert_eq!(hooks.gaps, []);
    }

    #[test]
    fn includes_that_multiply_end_in_one_gap() {
        let machine = Machine::new();
        machine.write(".git/config", "[include]\npath = config\n".repeat(20));
        assert_eq!(find(&machine).gaps, [Gap::TooManyGitFiles(machine.path(".git/config"))]);
    }

    #[test]
    fn a_new_upstream_changes_nothing_that_runs() {
        let digest =
            |more: &str| Config::of(format!("[core]\nbare=no\n{more}").as_bytes()).risky_entries;
        assert_eq!(digest(""), digest("[branch \"a\"]\nremote = origin"));
        assert_ne!(digest(""), digest("pager = sh"));
    }
}
