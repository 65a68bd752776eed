//! At exit, looks where the search at launch does not: for repositories in the folders of
//! dependencies and builds, and for those and for links in git's own folders.

use std::collections::BTreeSet;
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{parallel, search};
use crate::error::Error;
use crate::host::disk;
use crate::model::{Gap, SearchRules};

/// A folder that has no folder in it has this many names, on most filesystems. On the others, every
/// folder has one.
const NAMES_OF_A_LEAF: u64 = 2;

#[derive(Default)]
pub(super) struct Unsearched {
    /// Each `.git`, and each `HEAD` of a git folder.
    pub(super) repositories: Vec<PathBuf>,
    /// Those that the command may have made, or moved to where they are.
    pub(super) links: Vec<PathBuf>,
    pub(super) gaps: Vec<Gap>,
}

struct Step {
    folder: PathBuf,
    /// Whether a folder between the top and this one has changed, or was put there.
    is_below_a_change: bool,
    is_top: bool,
}

/// Looks below each of the `tops`, but into no `.git` and none of `others`. `spent` counts entries.
pub(super) fn walk(
    tops: impl Iterator<Item = PathBuf>,
    others: &BTreeSet<PathBuf>,
    rules: &SearchRules,
    spent: &mut usize,
) -> Unsearched {
    let top = |folder| Step { folder, is_below_a_change: false, is_top: true };
    let (mut all, mut level) = (Unsearched::default(), tops.map(top).collect::<Vec<_>>());
    while let Some(first) = level.first() {
        if *spent > rules.limit {
            all.gaps.push(Gap::SearchLimit(first.folder.clone()));
            break;
        }
        for result in parallel::map(&mem::take(&mut level), |step| look(step, rules)) {
            match result {
                Ok((found, within, count)) => {
                    all.repositories.extend(found.repositories);
                    all.links.extend(found.links);
                    all.gaps.extend(found.gaps);
                    level.extend(within.into_iter().filter(|own| !others.contains(&own.folder)));
                    *spent += count;
                }
                Err(error) => all.gaps.push(error.into()),
            }
        }
    }
    all
}

/// Returns the folders in it too, and how many entries it has.
fn look(step: &Step, rules: &SearchRules) -> Result<(Unsearched, Vec<Step>, usize), Error> {
    let (folder, mut found, mut within) = (&step.folder, Unsearched::default(), Vec::new());
    let meta = disk::entry(folder)?
        .filter(|own| own.is_dir() && !rules.avoided.contains(folder.as_os_str()));
    let Some(meta) = meta else { return Ok((found, within, 0)) };
    let has_changed = step.is_below_a_change || search::is_recent(meta.ctime(), rules);
    if !has_changed && meta.nlink() == NAMES_OF_A_LEAF {
        return Ok((found, within, 1));
    }
    let Some(entries) = disk::list(&folder.join("."))? else {
        found.gaps.extend(has_changed.then(|| Gap::Closed(folder.clone())));
        return Ok((found, within, 1));
    };
    let has = |name: &str| entries.iter().any(|(own, _)| own == name);
    for (name, kind) in &entries {
        if name == ".git" || name == "HEAD" && (has("objects") || has("commondir")) {
            found.repositories.push(folder.join(name));
        }
        if kind.is_dir() && name != ".git" {
            let is_below_a_change = has_changed && !step.is_top;
            within.push(Step { folder: folder.join(name), is_below_a_change, is_top: false });
        } else if kind.is_symlink() && has_changed {
            found.links.push(folder.join(name));
        }
    }
    Ok((found, within, entries.len()))
}

/// Whether `path` was where it is, and as it is, before the launch. A rename changes the time of
/// the folder that is moved, and not of what is in it, so all below `top` must be old.
pub(super) fn is_old(path: &Path, top: &Path, rules: &SearchRules) -> Result<bool, Error> {
    for step in path.ancestors().take_while(|step| *step != top) {
        if disk::entry(step)?.is_none_or(|meta| search::is_recent(meta.ctime(), rules)) {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn a_repository_is_found_below_folders_that_have_not_changed() {
        let machine = Machine::new();
        for path in ["target/a/b/.git/HEAD", "target/c/HEAD", "target/c/objects/a", "target/HEAD"] {
            machine.write(path, "");
        }
        machine.link("target/a/link", "b");
        let find = |started, limit| {
            let rules = SearchRules { started, limit, ..SearchRules::default() };
            let mut found = walk([machine.path("target")].into_iter(), &[].into(), &rules, &mut 0);
            found.repositories.sort();
            found
        };
        let (old, new) = (find(i64::MAX, 100), find(0, 100));
        assert_eq!(old.repositories, ["target/a/b/.git", "target/c/HEAD"].map(|p| machine.path(p)));
        assert_eq!((old.links, new.links), (vec![], vec![machine.path("target/a/link")]));
        assert!(matches!(find(0, 1).gaps[..], [Gap::SearchLimit(_)]));
    }
}
