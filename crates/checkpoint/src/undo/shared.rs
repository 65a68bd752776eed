//! A repository's files make sense only together, and several work trees may share one. This finds
//! the parts that are somebody else's work.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use git::history::Target;

use crate::compare::{Change, look_up};
use crate::entry::Entry;
use crate::error::Error;
use crate::repository::staged;
use crate::store::{Objects, Record};

/// The files that each work tree has for itself. Any commit, reset or switch changes one.
const OF_WORK_TREE: [&str; 3] = ["HEAD", "index", "logs/HEAD"];

/// The git folders whose work tree has been used `since` the end, or whose refs have been packed.
pub(super) fn used_repositories(
    record: &Record,
    differences: &[Change],
    since: &HashSet<PathBuf>,
) -> HashSet<PathBuf> {
    let used = |Change { path, repository, .. }: &Change| {
        let repository = repository.as_deref().filter(|_| since.contains(path))?;
        let own = own_folder(record, repository);
        let is_use = OF_WORK_TREE.iter().any(|name| *path == own.join(name))
            || ["packed-refs", "reftable"]
                .iter()
                .any(|name| path.starts_with(repository.join(name)));
        is_use.then(|| repository.into())
    };
    differences.iter().filter_map(used).collect()
}

/// The files and the branch of each other work tree in which somebody has committed or staged since
/// the checkpoint. `now` is the top of a root, and its copy.
pub(super) fn of_other_work_trees(
    objects: &Objects,
    record: &Record,
    (top, now): (&Path, Option<&Entry>),
    differences: &[Change],
) -> Result<HashSet<PathBuf>, Error> {
    let mut busy = BTreeSet::new();
    for change @ Change { path, repository, old, new } in differences {
        let (Some(repository), Some(old), Some(new)) = (repository.as_deref(), old, new) else {
            continue;
        };
        let folder = match path.ancestors().nth(2) {
            Some(folder) if path.ends_with("logs/HEAD") && new.size > old.size => folder,
            _ if path.ends_with("index") && is_whole_index(objects, change)? => {
                path.parent().unwrap_or(path)
            }
            _ => continue,
        };
        let is_work_tree =
            folder == repository || folder.parent() == Some(&repository.join("worktrees"));
        if is_work_tree && folder != own_folder(record, repository) {
            busy.insert((repository, folder));
        }
    }
    let by_path: HashMap<_, _> = differences.iter().map(|own| (own.path.as_path(), own)).collect();
    let mut theirs = HashSet::new();
    for (repository, folder) in busy {
        let head = folder.join("HEAD");
        let heads = [
            look_up(objects, now, head.strip_prefix(top).unwrap_or(&head))?,
            by_path.get(head.as_path()).and_then(|own| own.old.clone()),
        ];
        theirs.extend(OF_WORK_TREE.map(|name| folder.join(name)));
        for head in heads {
            let text = objects.read(head.as_ref(), 4096)?.unwrap_or_default();
            if let Some(Target::Ref(branch)) = Target::parse(&text) {
                theirs.extend([repository.join(&branch), repository.join("logs").join(branch)]);
            }
        }
    }
    // What is gone comes back, whoever it belongs to.
    theirs.retain(|path| by_path.get(path.as_path()).is_some_and(|own| own.new.is_some()));
    Ok(theirs)
}

fn is_whole_index(objects: &Objects, change: &Change) -> Result<bool, Error> {
    Ok(objects
        .read(change.new.as_ref(), git::index::MAX_SIZE)?
        .is_some_and(|own| staged(&own).is_some()))
}

/// Where the work tree that the launch had keeps its own files in `repository`.
fn own_folder<'a>(record: &'a Record, repository: &'a Path) -> &'a Path {
    let linked = record.git_folder.as_deref().map(Path::new);
    linked.filter(|own| own.parent() == Some(&repository.join("worktrees"))).unwrap_or(repository)
}
