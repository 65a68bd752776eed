//! Which differences from a checkpoint are taken back. Three copies decide: the one before the
//! launch, the one at its end, and the one of now.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Choice;
use super::shared::{Evidence, Kept};
use crate::compare::{Change, compare, compare_all};
use crate::entry::{Entry, LeftOut};
use crate::error::Error;
use crate::repository::Part;
use crate::store::{Objects, Record};

/// Why a path stays as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Held {
    /// It has changed since the launch ended.
    ChangedSince,
    /// It is a repository or a new work tree, and git has changed it since then.
    UsedSince,
    /// It is a work tree in which another branch has been checked out since then.
    OtherBranch,
    /// It belongs to another work tree, in which somebody has been working.
    OtherWorkTree,
    /// There is no copy to restore.
    Lost(LeftOut),
    /// It is new, and to remove it would lose the only copy.
    OnlyCopy(LeftOut),
}

/// The steps of each root, and what is held.
type Chosen = (Vec<Vec<Change>>, Vec<(Held, PathBuf)>);

/// `now` has the same roots as `record`.
pub(super) fn all(
    objects: &Objects,
    record: &Record,
    now: &Record,
    choice: &Choice,
) -> Result<Chosen, Error> {
    let (mut by_root, mut since, draft) = (Vec::new(), HashSet::new(), super::draft_name(record));
    for (root, now) in record.roots.iter().zip(&now.roots) {
        let (path, now) = (&root.scope.path, now.before.as_ref());
        let (differences, refreshed) = compare_all(objects, path, root.before.as_ref(), now)?;
        if record.has_end && !choice.overwrites {
            let later = compare(objects, path, root.after.as_ref(), now)?;
            since.extend(changed_since(&differences, &later, &draft));
        }
        by_root.push((differences, refreshed));
    }
    let differences = by_root.iter().flat_map(|(own, _)| own).map(|own| (own.path.as_path(), own));
    let evidence =
        Evidence { objects, record, now, differences: differences.collect(), since: &since };
    let kept = if choice.overwrites { Kept::default() } else { evidence.kept()? };
    let (judge, mut steps, mut held) =
        (Judge { choice, since: &since, kept }, Vec::new(), Vec::new());
    for (differences, refreshed) in &by_root {
        let (own_steps, own_held) = judge.choose(differences);
        // An index that stages the same may still name a new tree, as it does after a commit.
        let loses_objects = |index: &&Change| {
            own_steps.iter().any(|own| own.repository == index.repository && is_new_object(own))
        };
        steps.push(
            refreshed
                .iter()
                .filter(loses_objects)
                .chain(own_steps.iter().copied())
                .cloned()
                .collect(),
        );
        held.extend(own_held);
    }
    Ok((steps, held))
}

/// The paths among `differences` that somebody has changed since the end. What a killed undo leaves
/// behind does not count.
fn changed_since(differences: &[Change], later: &[Change], draft: &OsStr) -> HashSet<PathBuf> {
    let later: HashMap<_, _> = later.iter().map(|own| (&own.path, own.old.as_ref())).collect();
    let is_half_undone = |own: &Change, at_end: Option<&Entry>| match (&own.old, at_end, &own.new) {
        _ if own.path.file_name() == Some(draft) => true,
        // A folder and a file cannot replace each other in one step.
        (Some(before), Some(at_end), None) => before.is_folder() != at_end.is_folder(),
        (before, at_end, Some(now)) => {
            at_end.is_some_and(|own| is_opened_up(own, now))
                || before.as_ref().is_some_and(|own| now.is_folder() && is_opened_up(own, now))
        }
        _ => false,
    };
    let is_later =
        |own: &&Change| later.get(&own.path).is_some_and(|at_end| !is_half_undone(own, *at_end));
    differences.iter().filter(is_later).map(|own| own.path.clone()).collect()
}

/// Whether `now` is `closed`, with the permissions that `folder.rs` adds for a while.
fn is_opened_up(closed: &Entry, now: &Entry) -> bool {
    let added: &[u32] = if now.is_folder() { &[0o500, 0o700] } else { &[0o400] };
    closed.holds_same(now) && added.iter().any(|bits| closed.mode | bits == now.mode)
}

struct Judge<'a> {
    choice: &'a Choice,
    since: &'a HashSet<PathBuf>,
    kept: Kept,
}

impl Judge<'_> {
    fn choose<'c>(
        &self,
        differences: &'c [Change],
    ) -> (Vec<&'c Change>, BTreeSet<(Held, PathBuf)>) {
        let (mut steps, mut held) = (Vec::new(), BTreeSet::new());
        // Nothing can be put into what is not a folder, and does not become one.
        let mut blocked: Option<&Path> = None;
        let repaired = self.repaired_repositories(differences);
        for change in differences {
            let is_needed = change.part() == Some(Part::Object)
                && change.old.is_some()
                && change.repository.as_deref().is_some_and(|own| repaired.contains(own));
            if blocked.is_some_and(|own| change.path.starts_with(own))
                || !is_needed && !self.is_chosen(change)
            {
                continue;
            }
            match self
                .obstacle(change)
                .filter(|(why, _)| !is_needed || matches!(why, Held::Lost(_)))
            {
                None => steps.push(change),
                Some((why, path)) => {
                    held.extend(
                        (path != change.path || is_worth_naming(change))
                            .then(|| (why, path.into())),
                    );
                    blocked = (!is_folder(&change.new)).then_some(&change.path);
                }
            }
        }
        (without_occupied(without_needed_objects(steps, differences), differences), held)
    }

    /// A path's parents are restored with it, if they are gone.
    fn is_chosen(&self, change: &Change) -> bool {
        let must_be_made = is_folder(&change.old) && !is_folder(&change.new);
        let chooses = |path: &PathBuf| {
            change.path.starts_with(path) || must_be_made && path.starts_with(&change.path)
        };
        self.choice.paths.is_empty() || self.choice.paths.iter().any(chooses)
    }

    /// Why it stays, and the path to name for that.
    fn obstacle<'c>(&self, change: &'c Change) -> Option<(Held, &'c Path)> {
        let [old, new] =
            [&change.old, &change.new].map(|own| own.as_ref().and_then(Entry::left_out));
        let own = match (old, new) {
            (Some(why), _) => Some(Held::Lost(why)),
            _ if self.since.contains(&change.path) => Some(Held::ChangedSince),
            (_, Some(why)) if why != LeftOut::Special && change.old.is_none() => {
                Some(Held::OnlyCopy(why))
            }
            // A git config must not be moved aside for the token that the user has put in it.
            (_, Some(LeftOut::Secret)) if change.repository.is_some() => {
                Some(Held::OnlyCopy(LeftOut::Secret))
            }
            _ => None,
        };
        self.kept.reason(change).or(own.map(|why| (why, change.path.as_path())))
    }

    /// The repositories in which the launch changed something that is chosen. A ref that comes back
    /// needs its objects, whoever has pruned them.
    fn repaired_repositories<'c>(&self, differences: &'c [Change]) -> HashSet<&'c Path> {
        let chosen =
            differences.iter().filter(|own| self.is_chosen(own) && !self.since.contains(&own.path));
        chosen.filter_map(|own| own.repository.as_deref()).collect()
    }
}

/// New objects are removed only with all else that is new in their repository. Whatever stays
/// there may refer to them.
fn without_needed_objects<'c>(
    mut steps: Vec<&'c Change>,
    differences: &[Change],
) -> Vec<&'c Change> {
    let undone: HashSet<_> = steps.iter().map(|own| &own.path).collect();
    let staying = differences.iter().filter(|own| !undone.contains(&own.path));
    let partial: HashSet<_> = staying.filter_map(|own| own.repository.as_ref()).collect();
    steps.retain(|own| {
        !is_new_object(own) || !own.repository.as_ref().is_some_and(|own| partial.contains(own))
    });
    steps
}

/// A new folder stays while something in it does.
fn without_occupied<'c>(mut steps: Vec<&'c Change>, differences: &[Change]) -> Vec<&'c Change> {
    let undone: HashSet<_> = steps.iter().map(|own| &own.path).collect();
    let staying = differences.iter().filter(|own| own.new.is_some() && !undone.contains(&own.path));
    let occupied: HashSet<_> = staying.flat_map(|own| own.path.ancestors().skip(1)).collect();
    steps.retain(|own| own.old.is_some() || !occupied.contains(own.path.as_path()));
    steps
}

pub(super) fn is_folder(entry: &Option<Entry>) -> bool {
    entry.as_ref().is_some_and(Entry::is_folder)
}

fn is_new_object(change: &Change) -> bool {
    change.part() == Some(Part::Object) && change.old.is_none()
}

/// Of git's own files, people know only the refs and the folders of work trees.
fn is_worth_naming(change: &Change) -> bool {
    let inner = change.repository.as_ref().and_then(|own| change.path.strip_prefix(own).ok());
    let is_ref = |own: &Path| own.starts_with("refs") && !is_folder(&change.new);
    change.part().is_none_or(|own| own == Part::Other)
        || inner.is_some_and(|own| {
            is_ref(own) || own.as_os_str().is_empty() || own.parent() == Some("worktrees".as_ref())
        })
}
