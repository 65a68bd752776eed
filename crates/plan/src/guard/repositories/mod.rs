//! Finds the repositories as git would, by their contents and by the links in an index, and in each
//! the files that can make git run something.

mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use git::config::Entry;
use git::sequencer;

pub(super) use self::settings::digest;
use super::search;
use super::tracked::Indexes;
use crate::host::{disk, repository, resolve};
use crate::model::{Gap, Known, Places, Search, View, names};

/// A limit on what a sandbox may have built to keep stockade busy.
pub(super) const MAX_STEPS: usize = 200_000;

/// How a file or folder comes to be run outside the sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// git's config, or a file that it includes.
    Config(Rc<Repository>),
    /// A folder in which git looks for hooks.
    Hooks,
    /// A hook, or a script that a config names.
    Script,
    /// It says where a repository is. Any but the workspace's own can go with its work tree.
    Pointer { can_go: bool },
    /// The path of a remote or of a work tree, with a link on the way.
    Way,
    /// The state of a paused rebase.
    Sequencer,
    /// An index that links to a place outside its work tree.
    ForgedIndex,
    /// Another program runs it.
    Setting,
    /// The same, but it is only reported.
    Watched,
    /// A copy of a setting, which may hold a token. Nothing runs it.
    Backup,
    /// A `.env`, which counts only if it sets a variable that loads code.
    Dotenv,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Repository {
    pub(super) git_folder: PathBuf,
    pub(super) top: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct Hooks {
    /// All that is run, by the path that names it.
    pub(super) paths: BTreeMap<PathBuf, Role>,
    pub(super) git_folders: BTreeSet<PathBuf>,
    /// The top of each work tree, and the git folder that it shares with its repository's others.
    pub(super) work_trees: BTreeMap<PathBuf, PathBuf>,
    /// git's record of each linked work tree that is out of view, and where that should be.
    pub(super) absent_work_trees: BTreeMap<PathBuf, PathBuf>,
    /// The folders with reflogs.
    pub(super) logs: Vec<PathBuf>,
    /// The place and the text of each link at the top of a git folder.
    pub(super) links: Vec<(PathBuf, PathBuf)>,
    /// Files that may hold a token of git's, such as a copy of a config.
    pub(super) token_files: Vec<PathBuf>,
    /// Folders of git's that could not be searched.
    pub(super) closed: BTreeSet<PathBuf>,
    /// For each config file, by its real path.
    pub(super) known: BTreeMap<PathBuf, Known>,
    /// The entries of those files that are not plainly harmless.
    pub(super) entries: BTreeMap<PathBuf, Rc<[Entry]>>,
    pub(super) gaps: Vec<Gap>,
}

impl Hooks {
    /// One repository's failure stops no other's. At exit, only the entries that were there
    /// `before` are followed: the others are the host's, or are about to be taken out.
    pub(super) fn find(
        search: &Search,
        places: &Places,
        view: &View,
        before: Option<&BTreeMap<PathBuf, Known>>,
    ) -> Self {
        let mut walk = Walk {
            hooks: Self::default(),
            search,
            places,
            view,
            before,
            steps: 0,
            pending: Vec::new(),
            indexes: Indexes::new(),
            names: BTreeMap::new(),
        };
        // The work trees come first, so that no number of submodules can keep the walk from one.
        for top in folders_with(search, ".git") {
            walk.attempt(|walk| walk.work_tree(top));
        }
        if let Some((_, top)) = &places.repository {
            walk.attempt(|walk| walk.work_tree(top));
        }
        walk.pending.extend(folders_with(search, "HEAD").map(|own| Next::Unknown(own.into())));
        let elsewhere = Rc::new(Repository { git_folder: "/".into(), top: None });
        let role = Role::Config(Rc::clone(&elsewhere));
        walk.hooks
            .paths
            .extend(places.settings.files.iter().map(|file| (file.clone(), role.clone())));
        for file in &places.settings.files {
            walk.attempt(|walk| {
                match resolve::find(file)?.filter(|found| view.can_write_in(&found.real)) {
                    Some(found) => walk.read(found.real).map(drop),
                    None => Ok(()),
                }
            });
        }
        while let Some(next) = walk.pending.pop() {
            walk.attempt(|walk| walk.take(next));
        }
        // The user's own config may name a folder here for repositories that are not.
        if walk.hooks.git_folders.is_empty() {
            walk.attempt(|walk| walk.named_by_user(&elsewhere));
        }
        walk.hooks
    }
}

fn folders_with<'a>(search: &'a Search, name: &'a str) -> impl Iterator<Item = &'a Path> {
    search.found.iter().filter(move |path| path.ends_with(name)).filter_map(|path| path.parent())
}

/// A folder that is yet to be looked at.
enum Next {
    /// It may be a work tree, a git folder or neither.
    Unknown(PathBuf),
    /// A git folder's `modules`, or a folder in that. A submodule's name may have slashes in it.
    Modules(PathBuf),
    /// A git folder's `worktrees`.
    Linked(PathBuf),
    /// A git folder whose index may link to more repositories, and its work tree if that is known.
    Index(PathBuf, Option<PathBuf>),
}

struct Walk<'a> {
    hooks: Hooks,
    search: &'a Search,
    places: &'a Places,
    view: &'a View,
    before: Option<&'a BTreeMap<PathBuf, Known>>,
    steps: usize,
    pending: Vec<Next>,
    indexes: Indexes,
    /// What is in each git folder. Any number of work trees may point to one.
    names: BTreeMap<PathBuf, Rc<BTreeSet<OsString>>>,
}

impl Walk<'_> {
    fn attempt(&mut self, part: impl FnOnce(&mut Self) -> Result<(), Gap>) {
        let was_spent = self.steps > MAX_STEPS;
        let gap = part(self).err();
        self.hooks.gaps.extend(gap.filter(|_| !was_spent));
    }

    fn take(&mut self, next: Next) -> Result<(), Gap> {
        match next {
            Next::Unknown(folder) if !self.view.shows(&folder) => {}
            Next::Unknown(folder) => {
                let has = |name| disk::exists(&folder.join(name));
                if has(".git")? {
                    self.work_tree(&folder)?;
                }
                if has("HEAD")? && (has("commondir")? || has("objects")? && has("refs")?) {
                    self.git_folder(&folder, None)?;
                }
            }
            Next::Modules(folder) => {
                for module in self.folders_in(&folder)? {
                    if disk::exists(&module.join("config"))? || disk::exists(&module.join("HEAD"))?
                    {
                        self.git_folder(&module, None)?;
                    } else {
                        self.pending.push(Next::Modules(module));
                    }
                }
            }
            Next::Linked(folder) => {
                for record in self.folders_in(&folder)? {
                    let pointer = repository::pointer_in(&record.join("gitdir"), "")?;
                    let pointer = pointer.map(|own| resolve::locate(&own)).transpose()?.unzip().0;
                    let absent = pointer.filter(|pointer| !self.view.shows(pointer));
                    self.git_folder(&record, absent.as_deref().and_then(Path::parent))?;
                    self.hooks.absent_work_trees.extend(absent.map(|pointer| (record, pointer)));
                }
            }
            Next::Index(folder, top) => self.follow_links(&folder, top.as_deref())?,
        }
        Ok(())
    }

    fn work_tree(&mut self, top: &Path) -> Result<(), Gap> {
        if self.hooks.work_trees.contains_key(top) {
            return Ok(());
        }
        let pointer = top.join(".git");
        let is_folder = disk::entry(&pointer)?.map(|meta| meta.is_dir());
        let folder = match is_folder {
            Some(true) => Some(pointer.clone()),
            _ => repository::folder_of(top)?.map(|found| found.real),
        };
        if is_folder == Some(false) {
            let can_go = self.places.repository.as_ref().is_none_or(|(_, own)| own != top);
            self.hooks.paths.insert(pointer, Role::Pointer { can_go });
        }
        let Some(folder) = folder.filter(|folder| self.view.shows(folder)) else { return Ok(()) };
        let common = self.git_folder(&folder, Some(top))?;
        self.hooks.work_trees.insert(top.into(), common);
        Ok(())
    }

    /// The search has found what an index could link to, unless it left something out, or the
    /// command has forged the index.
    fn may_hide_links(&self, index: &Path) -> Result<bool, Gap> {
        let Search { skipped, left_out, rules, .. } = self.search;
        let is_recent = |meta: std::fs::Metadata| search::is_recent(meta.ctime(), rules);
        Ok(!skipped.is_empty()
            || !left_out.is_empty()
            || self.before.is_some() && disk::entry(index)?.is_some_and(is_recent))
    }

    fn follow_links(&mut self, folder: &Path, top: Option<&Path>) -> Result<(), Gap> {
        let index = folder.join("index");
        for link in self.indexes.links(folder)?.ok_or_else(|| Gap::IndexTooLarge(index.clone()))? {
            self.spend(1, &index)?;
            if link.iter().any(|part| ["/", "..", ".git"].iter().any(|own| part == *own)) {
                self.hooks.paths.insert(index.clone(), Role::ForgedIndex);
            } else if let Some(top) = top
                && let Some(found) = resolve::find(&top.join(link))?
                && found.links.is_empty()
                && self.view.shows(&found.real)
            {
                self.pending.push(Next::Unknown(found.real));
            }
        }
        Ok(())
    }

    /// Returns the folder with the config and the hooks: this one, or the one that it points to.
    fn git_folder(&mut self, folder: &Path, top: Option<&Path>) -> Result<PathBuf, Gap> {
        let is_new = self.hooks.git_folders.insert(folder.into());
        if !is_new && top.is_none() {
            return Ok(folder.into());
        }
        let names = self.names_in(folder)?;
        let at = |name: &str| {
            names.contains::<std::ffi::OsStr>(name.as_ref()).then(|| folder.join(name))
        };
        let can_go = self.places.repository.as_ref().is_none_or(|(own, _)| own != folder);
        let role = Role::Pointer { can_go };
        let pointers = ["commondir", "gitdir"].into_iter().filter_map(at);
        self.hooks.paths.extend(pointers.map(|path| (path, role.clone())));
        let paused =
            sequencer::FILES.iter().filter(|file| file.split('/').next().and_then(at).is_some());
        self.hooks.paths.extend(paused.map(|file| (folder.join(file), Role::Sequencer)));
        if is_new {
            self.hooks.logs.extend(at("logs"));
            self.pending.extend(at("worktrees").map(Next::Linked));
            self.pending.extend(at("modules").map(Next::Modules));
            // The old way to give a remote its URL.
            for remotes in ["remotes", "branches"].into_iter().filter_map(at) {
                for (name, _) in self.list(&remotes)? {
                    self.hooks.token_files.push(remotes.join(&name));
                    self.hooks.paths.insert(remotes.join(name), Role::Script);
                }
            }
        }
        if at("index").map_or(Ok(false), |index| self.may_hide_links(&index))? {
            let by_name = folder.parent().filter(|_| folder.ends_with(".git"));
            self.pending.push(Next::Index(folder.into(), top.or(by_name).map(Into::into)));
        }
        let own = Rc::new(Repository { git_folder: folder.into(), top: top.map(Into::into) });
        let mut files = Vec::from_iter(at("config.worktree"));
        let common =
            at("commondir").map(|file| repository::follow(&file, "")).transpose()?.flatten();
        let common = common.map(|found| found.real).filter(|common| self.view.shows(common));
        if let Some(common) = &common {
            self.git_folder(common, None)?;
            files.push(common.join("config"));
        }
        // Even beside a `commondir`, which may be taken away.
        files.extend(at("config"));
        at("hooks").map_or(Ok(()), |hooks| self.hooks_folder(hooks))?;
        files.iter().try_for_each(|file| self.config(file, &own, 0))?;
        self.named_by_user(&own)?;
        Ok(common.unwrap_or_else(|| folder.into()))
    }

    fn names_in(&mut self, folder: &Path) -> Result<Rc<BTreeSet<OsString>>, Gap> {
        if let Some(names) = self.names.get(folder) {
            return Ok(Rc::clone(names));
        }
        let listing = self.list(folder)?;
        for (name, kind) in &listing {
            if kind.is_symlink() {
                let link = folder.join(name);
                self.hooks.links.extend(std::fs::read_link(&link).map(|text| (link, text)));
            }
            self.hooks
                .token_files
                .extend(names::may_hold_gits_token(name).then(|| folder.join(name)));
        }
        let names = Rc::new(listing.into_iter().map(|(name, _)| name).collect());
        Ok(Rc::clone(self.names.entry(folder.into()).or_insert(names)))
    }

    fn folders_in(&mut self, folder: &Path) -> Result<Vec<PathBuf>, Gap> {
        let entries = self.list(folder)?.into_iter();
        Ok(entries.filter(|(_, kind)| kind.is_dir()).map(|(name, _)| folder.join(name)).collect())
    }

    /// Notes a folder that is there, but cannot be listed or entered.
    fn list(&mut self, folder: &Path) -> Result<disk::Listing, Gap> {
        let Some(entries) = disk::list(&folder.join("."))? else {
            let is_there = resolve::find(folder)?.is_some_and(|found| found.meta.is_dir());
            self.hooks.closed.extend(is_there.then(|| folder.into()));
            return Ok(Vec::new());
        };
        self.spend(entries.iter().filter(|(_, kind)| kind.is_dir()).count(), folder)?;
        Ok(entries)
    }

    fn spend(&mut self, steps: usize, at: &Path) -> Result<(), Gap> {
        self.steps += steps;
        if self.steps > MAX_STEPS { Err(Gap::TooManyGitFiles(at.into())) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    fn find(machine: &Machine) -> Hooks {
        machine.stage(|_, view| Hooks::find(&machine.search(5000), &Places::default(), view, None))
    }

    #[test]
    fn includes_scripts_submodules_and_bare_repositories_are_followed() {
        let machine = Machine::new();
        machine.write(".git/config", "[include]\npath = more\n[alias]\na = !sh run.sh README");
        machine.write(".git/more", "[core]\nhooksPath = scripts\n");
        for path in "run.sh README scripts/pre-push .git/modules/a/b/config b/HEAD b/config b/refs/a b/objects/a".split(' ') {
            machine.write(path, "");
        }
        let hooks = find(&machine);
        let paths: Vec<_> = hooks.paths.keys().map(|path| machine.name(path)).collect();
        let expected = ".git/config .git/modules/a/b/config .git/more .git/scripts b/config run.sh scripts scripts/pre-push";
        assert_eq!((paths.join(" "), hooks.gaps), (expected.into(), vec![]));
    }

    #[test]
    fn includes_that_multiply_end_in_one_gap() {
        let machine = Machine::new();
        machine.write(".git/config", "[include]\npath = config\n".repeat(20));
        assert_eq!(find(&machine).gaps, [Gap::TooManyGitFiles(machine.path(".git/config"))]);
    }
}
