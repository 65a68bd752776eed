//! What a launch changed, for people: files with their marks, and repositories in words.

mod history;
mod ignored;
mod summary;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use history::RefChange;
pub(crate) use history::ref_changes;
use ignored::Ignored;
pub(crate) use summary::Summary;

use crate::compare::{Change, Kind, compare, look_up};
use crate::entry::Entry;
use crate::error::Error;
use crate::repository::Part;
use crate::store::{Objects, Pinned, Record, Root, Store};
use crate::take::Checkpoint;

/// The changes from a checkpoint to its end, or to now if no end is recorded.
pub struct Review {
    /// The checkpoint.
    pub record: Record,
    /// All but git's own, by path. A folder is listed only if nothing in it is.
    pub files: Vec<FileChange>,
    /// Each repository that changed.
    pub repositories: Vec<RepositoryChange>,
    objects: Objects,
    _pins: (Pinned, Option<Checkpoint>),
}

/// A changed file, link or folder.
pub struct FileChange {
    /// What changed.
    pub change: Change,
    /// Whether `git status` leaves it out.
    pub is_ignored: bool,
    /// Whether git, an editor or an agent runs it outside the sandbox.
    pub is_run_outside: bool,
}

/// A changed repository.
#[derive(Default)]
pub struct RepositoryChange {
    /// Its git folder.
    pub path: PathBuf,
    /// Its branches, tags and `HEAD`s that changed.
    pub refs: Vec<RefChange>,
    /// Whether what is staged changed.
    pub has_new_index: bool,
    /// How many files of objects were written over, which git never does.
    pub damaged_objects: usize,
    /// How many were deleted, as `git gc` does too.
    pub deleted_objects: usize,
    /// How many of git's own files changed in all.
    pub files: usize,
}

impl Review {
    /// Of this checkpoint.
    pub fn of(store: &Store, record: Record) -> Result<Self, Error> {
        let pinned = store.share(record.clone())?;
        let now = (!record.has_end).then(|| Checkpoint::like(&record, store)).transpose()?;
        let mut roots = record.roots.clone();
        for (root, now) in roots.iter_mut().zip(now.iter().flat_map(|own| &own.pinned.record.roots))
        {
            root.after.clone_from(&now.before);
        }
        let (objects, mut files, mut repositories) = (store.objects(), Vec::new(), Vec::new());
        let is_run = plan::internal::run_outside(&record.rules.run_outside);
        for root in &roots {
            let (own, of_git) = changes(&objects, root)?;
            let mut ignored = Ignored::new(&objects, &roots, &record);
            for change in own {
                let inner = change.path.strip_prefix(&root.scope.path).unwrap_or(&change.path);
                let is_run_outside = is_run(inner)
                    || record.run_outside.contains(change.path.as_os_str())
                    || change
                        .repository
                        .as_ref()
                        .is_some_and(|own| change.path.starts_with(own.join("hooks")));
                files.push(FileChange {
                    is_ignored: ignored.has(&change)?,
                    is_run_outside,
                    change,
                });
            }
            for (path, changes) in of_git {
                repositories.push(RepositoryChange::of(&objects, root, path, &changes)?);
            }
        }
        Ok(Self { record, files, repositories, objects, _pins: (pinned, now) })
    }

    /// The bytes of a file of at most `limit` bytes. `None` for anything else.
    pub fn contents(&self, entry: Option<&Entry>, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        self.objects.read(entry, limit)
    }
}

impl RepositoryChange {
    fn of(
        objects: &Objects,
        root: &Root,
        path: PathBuf,
        changes: &[Change],
    ) -> Result<Self, Error> {
        let inner = path.strip_prefix(&root.scope.path).unwrap_or(&path);
        let [old, new] =
            [&root.before, &root.after].map(|top| look_up(objects, top.as_ref(), inner));
        let count_objects = |is_it: &dyn Fn(&Change, &Entry) -> bool| {
            let stored = changes.iter().filter(|own| own.part() == Some(Part::Object));
            stored
                .filter(|own| {
                    own.old.as_ref().is_some_and(|old| !old.is_folder() && is_it(own, old))
                })
                .count()
        };
        Ok(Self {
            refs: ref_changes(objects, [old?.as_ref(), new?.as_ref()], &|_| true)?,
            has_new_index: changes.iter().any(|own| own.path.ends_with("index")),
            damaged_objects: count_objects(&|own, old| {
                own.new.as_ref().is_some_and(|new| !new.holds_same(old))
            }),
            deleted_objects: count_objects(&|own, _| own.kind() == Kind::Deleted),
            files: changes.len(),
            path,
        })
    }
}

type ByRepository = BTreeMap<PathBuf, Vec<Change>>;

/// The changes that are listed one by one, and those of git's own files.
fn changes(objects: &Objects, root: &Root) -> Result<(Vec<Change>, ByRepository), Error> {
    let (mut listed, mut of_git) = (Vec::<Change>::new(), ByRepository::new());
    for change in compare(objects, &root.scope.path, root.before.as_ref(), root.after.as_ref())? {
        let is_implied = |own: &mut Change| {
            own.kind() != Kind::Changed && change.path.parent() == Some(Path::new(&own.path))
        };
        listed.pop_if(is_implied);
        match change.repository.as_deref().filter(|_| change.part() != Some(Part::Other)) {
            Some(repository) => of_git.entry(repository.into()).or_default().push(change),
            None => listed.push(change),
        }
    }
    Ok((listed, of_git))
}
