//! Which differences from a checkpoint are taken back. Three copies decide: the one before the
//! launch, the one at its end, and the one of now.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{Choice, shared};
use crate::compare::{Change, compare};
use crate::entry::{Entry, LeftOut};
use crate::error::Error;
use crate::repository::Part;
use crate::store::{Objects, Record};

/// Why a path stays as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Held {
    /// It has changed since the launch ended.
    ChangedSince,
    /// It is a repository in which somebody has committed, staged or switched since then.
    UsedSince,
    /// It belongs to another work tree, in which somebody was working meanwhile.
    OtherWorkTree,
    /// There is no copy to restore, or to remove it would lose the only one.
    NoCopy(LeftOut),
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
    let (mut steps, mut held, draft) = (Vec::new(), Vec::new(), super::draft_name(record));
    for (root, now) in record.roots.iter().zip(&now.roots) {
        let (path, now) = (&root.scope.path, now.before.as_ref());
        let differences = compare(objects, path, root.before.as_ref(), now)?;
        let (mut since, mut used, mut others) = Default::default();
        if record.has_end && !choice.overwrites {
            let later = compare(objects, path, root.after.as_ref(), now)?;
            since = changed_since(&differences, &later, &draft);
            used = shared::used_repositories(record, &differences, &since);
        }
        if !choice.overwrites {
            others = shared::of_other_work_trees(objects, record, (path, now), &differences)?;
        }
        let judge = Judge { choice, since, used, others };
        let (own_steps, own_held) = judge.choose(&differences);
        steps.push(own_steps);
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
    since: HashSet<PathBuf>,
    /// Git folders.
    used: HashSet<PathBuf>,
    others: HashSet<PathBuf>,
}

impl Judge<'_> {
    fn choose(&self, differences: &[Change]) -> (Vec<Change>, BTreeSet<(Held, PathBuf)>) {
        let (mut steps, mut held) = (Vec::<&Change>::new(), BTreeSet::new());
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
            match self.obstacle(change).filter(|why| !is_needed || matches!(why, Held::NoCopy(_))) {
                None => steps.push(change),
                Some(why) => {
                    let whole = change.repository.as_deref().filter(|_| why == Held::UsedSince);
                    if change.part() != Some(Part::Object) || why != Held::ChangedSince {
                        held.insert((why, whole.unwrap_or(&change.path).to_owned()));
                    }
                    blocked = (!is_folder(&change.new)).then_some(&change.path);
                }
            }
        }
        let steps = without_occupied(without_needed_objects(steps, differences), differences);
        (steps.into_iter().cloned().collect(), held)
    }

    /// A path's parents are restored with it, if they are gone.
    fn is_chosen(&self, change: &Change) -> bool {
        let must_be_made = is_folder(&change.old) && !is_folder(&change.new);
        let chooses = |path: &PathBuf| {
            change.path.starts_with(path) || must_be_made && path.starts_with(&change.path)
        };
        self.choice.paths.is_empty() || self.choice.paths.iter().any(chooses)
    }

    fn obstacle(&self, change: &Change) -> Option<Held> {
        let in_use =
            |own: &Path| self.used.contains(own) && change.part() == Some(Part::Bookkeeping);
        let no_copy = match (&change.old, &change.new) {
            (Some(old), _) => old.left_out(),
            (None, new) => new.as_ref()?.left_out().filter(|why| *why != LeftOut::Special),
        };
        if change.repository.as_deref().is_some_and(in_use) {
            Some(Held::UsedSince)
        } else if self.others.contains(&change.path) {
            Some(Held::OtherWorkTree)
        } else if let Some(why) = no_copy {
            Some(Held::NoCopy(why))
        } else {
            self.since.contains(&change.path).then_some(Held::ChangedSince)
        }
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
        let is_new_object = own.part() == Some(Part::Object) && own.old.is_none();
        !is_new_object || !own.repository.as_ref().is_some_and(|own| partial.contains(own))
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
