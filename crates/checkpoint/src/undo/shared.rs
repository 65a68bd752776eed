//! A repository's files make sense only together, and several work trees may share one. This finds
//! the parts that are somebody else's work.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git::history::Target;

use self::Moment::{End, Start};
use super::Held;
use crate::compare::{Change, look_up};
use crate::entry::Entry;
use crate::error::Error;
use crate::repository::{Part, staged};
use crate::store::{Objects, Record};

/// The files that each work tree has for itself. Any commit, reset or switch changes one.
const OF_WORK_TREE: [&str; 3] = ["HEAD", "index", "logs/HEAD"];

const MAX_POINTER: u64 = 4096;

/// What must stay as it is.
#[derive(Default)]
pub(super) struct Kept {
    /// Git folders, of which git's own files stay.
    repositories: HashMap<PathBuf, Held>,
    /// Paths that stay with all that is in them.
    trees: HashMap<PathBuf, Held>,
}

impl Kept {
    /// Why `change` stays, and the outermost path that stays with it.
    pub(super) fn reason<'c>(&self, change: &'c Change) -> Option<(Held, &'c Path)> {
        let trees = change.path.ancestors().filter_map(|own| Some((*self.trees.get(own)?, own)));
        let repository =
            change.repository.as_deref().filter(|_| change.part() == Some(Part::Bookkeeping));
        // What is gone from another work tree comes back, whoever it belongs to.
        let trees = trees.filter(|(why, _)| *why != Held::OtherWorkTree || change.new.is_some());
        trees.last().or_else(|| Some((*self.repositories.get(repository?)?, repository?)))
    }
}

/// All that is known of the files since the checkpoint.
pub(super) struct Evidence<'a> {
    pub(super) objects: &'a Objects,
    pub(super) record: &'a Record,
    pub(super) now: &'a Record,
    /// From the checkpoint to now.
    pub(super) differences: HashMap<&'a Path, &'a Change>,
    /// Those that somebody made after the end.
    pub(super) since: &'a HashSet<PathBuf>,
}

impl Evidence<'_> {
    pub(super) fn kept(&self) -> Result<Kept, Error> {
        let (mut kept, mut work_trees) = (Kept::default(), BTreeSet::new());
        for Change { path, repository, .. } in self.differences.values() {
            let Some(repository) = repository.as_deref() else { continue };
            let is_packed = ["packed-refs", "reftable"]
                .iter()
                .any(|own| path.starts_with(repository.join(own)));
            if is_packed && self.since.contains(path) {
                kept.repositories.insert(repository.into(), Held::UsedSince);
            }
            let folders = path
                .ancestors()
                .filter(|own| OF_WORK_TREE.iter().any(|name| own.join(name) == *path));
            let is_work_tree = |own: &&Path| {
                *own == repository || own.parent() == Some(&repository.join("worktrees"))
            };
            work_trees.extend(folders.filter(is_work_tree).map(|folder| (repository, folder)));
        }
        for (repository, folder) in work_trees {
            self.judge_work_tree(repository, folder, &mut kept)?;
        }
        Ok(kept)
    }

    /// `folder` is where one work tree keeps its own files in `repository`.
    fn judge_work_tree(
        &self,
        repository: &Path,
        folder: &Path,
        kept: &mut Kept,
    ) -> Result<(), Error> {
        let is_used_since = OF_WORK_TREE.iter().any(|name| self.since.contains(&folder.join(name)));
        let is_new = self.differences.get(folder).is_some_and(|own| own.old.is_none());
        let top = self.top_of(repository, folder)?;
        let is_in_reach =
            top.as_ref().is_none_or(|top| self.record.paths().any(|own| top.starts_with(own)));
        let is_own =
            folder == repository || self.record.git_folder.as_deref() == Some(folder.as_os_str());

        if is_in_reach && is_used_since {
            let heads = [
                self.text(self.record, End, folder, "HEAD")?,
                self.text(self.now, Start, folder, "HEAD")?,
            ];
            let has_switched =
                !heads[0].is_empty() && heads[0] != heads[1] && heads[0].starts_with(b"ref:");
            match top {
                Some(top) if is_new || !is_own => kept.trees.insert(top, Held::UsedSince),
                Some(top) if has_switched => kept.trees.insert(top, Held::OtherBranch),
                _ => None,
            };
            if is_own {
                kept.repositories.insert(repository.into(), Held::UsedSince);
                return Ok(());
            }
        } else if is_in_reach
            || !top.is_some_and(|own| own.exists())
            || !(is_used_since || is_new || self.was_worked_in(folder)?)
        {
            return Ok(());
        }

        let mut theirs = match folder == repository {
            true => OF_WORK_TREE.map(|name| folder.join(name)).into(),
            false => vec![folder.to_owned()],
        };
        for head in [
            self.text(self.record, Start, folder, "HEAD")?,
            self.text(self.now, Start, folder, "HEAD")?,
        ] {
            if let Some(Target::Ref(branch)) = Target::parse(&head) {
                theirs.extend([repository.join(&branch), repository.join("logs").join(branch)]);
            }
        }
        kept.trees.extend(theirs.into_iter().map(|path| (path, Held::OtherWorkTree)));
        // Their branch may be in that file now, with everybody's.
        if self
            .differences
            .get(&*repository.join("packed-refs"))
            .is_some_and(|own| own.new.is_some())
        {
            kept.repositories.insert(repository.into(), Held::OtherWorkTree);
        }
        Ok(())
    }

    /// Whether somebody has committed or staged there since the checkpoint.
    fn was_worked_in(&self, folder: &Path) -> Result<bool, Error> {
        let both = |name| {
            self.differences
                .get(&*folder.join(name))
                .and_then(|own| own.old.as_ref().zip(own.new.as_ref()))
        };
        let index = self.objects.read_index(both("index").map(|(_, new)| new))?;
        Ok(both("logs/HEAD").is_some_and(|(old, new)| new.size > old.size)
            || index.is_some_and(|own| staged(&own).is_some()))
    }

    /// The folder with its files. A bare repository has none, and a submodule's is not looked for.
    fn top_of(&self, repository: &Path, folder: &Path) -> Result<Option<PathBuf>, Error> {
        if folder == repository {
            return Ok(repository
                .parent()
                .filter(|_| repository.ends_with(".git"))
                .map(Into::into));
        }
        let pointer = folder.join(OsStr::from_bytes(
            self.text(self.now, Start, folder, "gitdir")?.trim_ascii_end(),
        ));
        Ok(pointer
            .parent()
            .filter(|_| pointer.ends_with(".git"))
            .map(|own| own.canonicalize().unwrap_or(own.into())))
    }

    /// A small file, as one copy of `record` has it. Empty if it has none.
    fn text(
        &self,
        record: &Record,
        copy: Moment,
        folder: &Path,
        name: &str,
    ) -> Result<Vec<u8>, Error> {
        let mut found: Option<Entry> = None;
        for root in &record.roots {
            let top = if copy == Start { &root.before } else { &root.after };
            if let (None, Ok(inner)) = (&found, folder.join(name).strip_prefix(&root.scope.path)) {
                found = look_up(self.objects, top.as_ref(), inner)?;
            }
        }
        Ok(self.objects.read(found.as_ref(), MAX_POINTER)?.unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Start,
    End,
}
