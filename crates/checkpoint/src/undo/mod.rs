//! Takes back what a launch did. Each step is whole or not made, and is planned from the files as
//! they are, so an undo that was killed can be run again.

mod apply;
mod choose;
mod shared;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use apply::Leftovers;
pub use choose::Held;

use crate::compare::{Change, look_up};
use crate::error::Error;
use crate::repository::Part;
use crate::review::{RefChange, ref_changes};
use crate::store::{Maker, Pinned, Record, Store};
use crate::take::Checkpoint;

/// What the user asked to take back.
#[derive(Clone, Default)]
pub struct Choice {
    /// Absolute paths. With none, everything.
    pub paths: Vec<PathBuf>,
    /// Whether what has changed since the launch ended goes back too.
    pub overwrites: bool,
}

/// An undo that is planned.
pub struct Undo {
    /// Each path that will be as `old` again, by root. A folder comes before what is in it.
    steps: Vec<Vec<Change>>,
    /// The paths that differ from the checkpoint and stay as they are.
    pub held: Vec<(Held, PathBuf)>,
    store: Store,
    target: Pinned,
    choice: Choice,
    /// The files as they are, which becomes the checkpoint that undoes this undo.
    now: Checkpoint,
}

impl Undo {
    /// Plans the undo of `record`. Nothing outside the store is changed.
    pub fn plan(store: &Store, record: Record, choice: Choice) -> Result<Self, Error> {
        refuse_if_written(store, [record.workspace.as_path()])?;
        let target = store.seize(record)?;
        let now = Checkpoint::like(&target.record, store)?;
        let (steps, held) =
            choose::all(&store.objects(), &target.record, &now.pinned.record, &choice)?;
        let undo = Self { steps, held, store: store.clone(), target, choice, now };
        undo.check_paths()?;
        refuse_if_written(store, undo.steps().map(|own| own.path.as_path()))?;
        Ok(undo)
    }

    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.steps().next().is_none()
    }

    /// The steps, less those on git's own files.
    pub fn files(&self) -> impl Iterator<Item = &Change> {
        self.steps().filter(|own| own.part().is_none_or(|part| part == Part::Other))
    }

    /// Whether `folder` is a git folder that gets back nothing but objects.
    pub fn restores_only_objects(&self, folder: &Path) -> bool {
        let mut steps = self.steps().filter(|own| own.repository.as_deref() == Some(folder));
        steps.all(|own| own.part() != Some(Part::Bookkeeping))
    }

    /// Each git folder whose own files change, and what that does to its branches.
    pub fn repositories(&self) -> Result<Vec<(PathBuf, Vec<RefChange>)>, Error> {
        let (objects, mut all) = (self.store.objects(), Vec::new());
        let roots = self.target.record.roots.iter().zip(&self.now.pinned.record.roots);
        for ((then, now), steps) in roots.zip(&self.steps) {
            let of_git = steps.iter().filter(|own| own.part() != Some(Part::Other));
            let folders: BTreeSet<_> = of_git.filter_map(|own| own.repository.as_deref()).collect();
            let touched: BTreeSet<_> = steps.iter().map(|own| own.path.as_path()).collect();
            for folder in folders {
                let inner = folder.strip_prefix(&then.scope.path).unwrap_or(folder);
                let [old, new] =
                    [now, then].map(|own| look_up(&objects, own.before.as_ref(), inner));
                let is_touched = |name: &Path| touched.contains(folder.join(name).as_path());
                let is_held = |name: &Path| {
                    self.held.iter().any(|(_, own)| folder.join(name).starts_with(own))
                };
                let goes_back = |name: &Path| match name.starts_with("stash") {
                    true => is_touched("logs/refs/stash".as_ref()),
                    false => {
                        is_touched(name) || is_touched("packed-refs".as_ref()) && !is_held(name)
                    }
                };
                let refs = ref_changes(&objects, [old?.as_ref(), new?.as_ref()], &goes_back)?;
                all.push((folder.into(), refs));
            }
        }
        Ok(all)
    }

    /// Fails if the steps are no longer the right ones, as after a long wait for an answer.
    pub fn check_again(&mut self) -> Result<(), Error> {
        let (record, objects) = (&self.target.record, self.store.objects());
        self.now = Checkpoint::like(record, &self.store)?;
        let (steps, _) = choose::all(&objects, record, &self.now.pinned.record, &self.choice)?;
        let (planned, needed) = (self.steps().map(|own| &own.path), steps.iter().flatten());
        if !planned.eq(needed.map(|own| &own.path)) {
            return Err(Error::ChangedMeanwhile);
        }
        self.steps = steps;
        refuse_if_written(&self.store, self.steps().map(|own| own.path.as_path()))
    }

    /// Keeps the files as they are in a checkpoint, and makes the steps. Returns that checkpoint's ID.
    pub fn apply(mut self) -> Result<(String, Leftovers), Error> {
        let (record, objects) = (&self.target.record, self.store.objects());
        self.now.set_maker(Maker::Undo(record.id.clone()))?;
        self.store.sync()?;
        let mut left = Leftovers::default();
        for (root, steps) in record.roots.iter().zip(&self.steps) {
            // An index goes back before the objects that it names go, in case we are killed between.
            let is_index = |own: &&Change| {
                own.path.ends_with("index")
                    && own.part().is_some()
                    && !choose::is_folder(&own.old)
                    && !choose::is_folder(&own.new)
            };
            let (indexes, rest) = steps.split_at(steps.iter().take_while(is_index).count());
            for steps in [indexes, rest] {
                apply::steps(&objects, &root.scope.path, steps, &draft_name(record), &mut left)?;
            }
        }
        // Without its end, it can still be undone.
        self.now.end_undo().ok();
        Ok((self.now.id().into(), left))
    }

    fn steps(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().flatten()
    }

    /// A mistyped path must not pass for one that has nothing to undo.
    fn check_paths(&self) -> Result<(), Error> {
        let objects = self.store.objects();
        for path in &self.choice.paths {
            let mut is_known = false;
            for root in self.target.record.roots.iter().chain(&self.now.pinned.record.roots) {
                is_known |= root.scope.path.starts_with(path);
                let Ok(inner) = path.strip_prefix(&root.scope.path) else { continue };
                for top in [&root.before, &root.after] {
                    is_known |= look_up(&objects, top.as_ref(), inner)?.is_some();
                }
            }
            if !is_known {
                return Err(Error::NoSuchPath(path.clone()));
            }
        }
        Ok(())
    }
}

/// What a file is called until it is whole. The next undo removes one that a killed undo left.
fn draft_name(record: &Record) -> std::ffi::OsString {
    format!(".stockade-undo-{}", record.id).into()
}

fn refuse_if_written<'p>(
    store: &Store,
    paths: impl IntoIterator<Item = &'p Path>,
) -> Result<(), Error> {
    let all: BTreeSet<_> = paths.into_iter().flat_map(Path::ancestors).collect();
    let under_exec = storage::written_under_exec(&store.state)?;
    let written = plan::internal::first_announced(&store.state, all.iter().copied())?
        .or(under_exec.iter().map(PathBuf::as_path).find(|own| all.contains(own)));
    written.map_or(Ok(()), |path| Err(Error::BeingWritten(path.into())))
}
