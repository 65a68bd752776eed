//! Takes a checkpoint, and records the end of what it was taken for.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use plan::Plan;
use policy::{CheckpointLimits, Policy};

use crate::entry::{Entry, LeftOut};
use crate::error::Error;
use crate::progress::Progress;
use crate::repository::tracked_remade;
use crate::review::Summary;
use crate::scope::{self, Scope};
use crate::store::{LOOKED_FOR_FIRST, Maker, Pinned, Record, Root, Rules, Store};
use crate::walk::{Totals, Walk};

/// The first pass copies no more than this, and measures the rest. So a folder that is too large is
/// refused quickly, and a long copy knows its length.
const FIRST_PASS: u64 = LOOKED_FOR_FIRST;

/// A checkpoint whose end is still to come. It is not removed while this lives.
pub struct Checkpoint {
    store: Store,
    pub(crate) pinned: Pinned,
    is_quiet: bool,
    /// What the store is held to afterwards. Only a launch has read the config.
    limits: Option<CheckpointLimits>,
    /// The size of its first copies.
    size: u64,
}

/// How the copying of some grants went.
#[derive(Default)]
pub struct Outcome {
    /// What is in them, and has no copy.
    pub left_out: BTreeMap<LeftOut, BTreeSet<PathBuf>>,
    /// Why one of them has no checkpoint.
    pub failures: Vec<Error>,
}

/// How a copy is taken.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    /// It is whole, or it fails.
    Start,
    /// If there is no room for all the changed files, the largest get only their stamps.
    End,
    /// The same, and no plan says which files are withheld now.
    Later,
}

impl Checkpoint {
    /// One for the launch that `plan` describes, with nothing in it yet. It is dropped
    /// unless it is given a maker.
    pub fn new(plan: &Plan, policy: &Policy, is_quiet: bool) -> Result<Self, Error> {
        let limits = &policy.checkpoint_limits;
        let store = Store::new(plan.state.as_ref().ok_or(Error::NoState)?);
        let remade: Vec<String> = limits.remade().map(Into::into).collect();
        let record = Record {
            id: String::new(),
            time: SystemTime::now(),
            workspace: plan.workspace.clone(),
            maker: Maker::Nobody,
            has_end: false,
            changes: 0,
            git_folder: plan.git_folder().map(Into::into),
            rules: Rules {
                max_size: limits.max_size().bytes(),
                max_file_size: limits.max_file_size().bytes(),
                tracked: plan
                    .git_folder()
                    .map(|own| tracked_remade(&plan.workspace, own, &remade))
                    .unwrap_or_default(),
                remade,
                run_outside: policy.run_outside.clone(),
            },
            roots: Vec::new(),
            run_outside: BTreeSet::new(),
        };
        Ok(Self {
            pinned: store.create(record)?,
            store,
            is_quiet,
            limits: Some(limits.clone()),
            size: 0,
        })
    }

    /// One of all that `earlier` covers, as it is now.
    pub(crate) fn like(earlier: &Record, store: &Store) -> Result<Self, Error> {
        let record = Record {
            time: SystemTime::now(),
            maker: Maker::Nobody,
            has_end: false,
            changes: 0,
            roots: Vec::new(),
            run_outside: BTreeSet::new(),
            ..earlier.clone()
        };
        let mut own = Self {
            pinned: store.create(record)?,
            store: store.clone(),
            is_quiet: false,
            limits: None,
            size: 0,
        };
        let _objects = store.keep_objects()?;
        for Root { scope, before, after } in &earlier.roots {
            let last = after.as_ref().or(before.as_ref());
            let (before, _) = own.copy(scope, last, Occasion::Later)?;
            own.pinned.record.roots.push(Root { scope: scope.clone(), before, after: None });
        }
        own.pinned.save().map(|()| own)
    }

    /// For `stockade diff` and `stockade undo`.
    pub fn id(&self) -> &str {
        &self.pinned.record.id
    }

    /// Copies each writable grant of `plan` at or below `top` that it does not cover yet.
    pub fn cover(&mut self, plan: &Plan, top: &Path) -> Outcome {
        let mut outcome = Outcome::default();
        let skipped = self.pinned.record.roots.iter().flat_map(|own| own.scope.skipped_paths());
        for mut scope in scope::of(plan, top, skipped) {
            let covered = &self.pinned.record;
            if covered.paths().any(|own| own == scope.path) {
                continue;
            }
            covered.paths().for_each(|own| scope.skip(own));
            match self.add_root(scope) {
                Ok(totals) => {
                    for (why, path) in totals.left_out.into_inner().unwrap_or_default() {
                        outcome.left_out.entry(why).or_default().insert(path);
                    }
                }
                Err(error) => outcome.failures.push(error),
            }
        }
        // A copy that failed may have filled the disk.
        if !outcome.failures.is_empty() {
            self.store.remove(|_| false).ok();
        }
        self.prune();
        outcome
    }

    /// From now on it is listed, and outlasts this process.
    pub fn set_maker(&mut self, maker: Maker) -> Result<(), Error> {
        self.pinned.record.maker = maker;
        self.pinned.save().inspect_err(|_| self.discard())
    }

    /// Whether it covers nothing.
    pub fn is_empty(&self) -> bool {
        self.pinned.record.roots.is_empty()
    }

    /// Records the end of the launch, and says in words what changed, if anything did.
    /// `run_outside` is what the check at exit found.
    pub fn end(&mut self, run_outside: Vec<PathBuf>) -> Result<Option<String>, Error> {
        self.pinned.record.run_outside = run_outside.into_iter().map(Into::into).collect();
        self.end_on(Occasion::End).map(|summary| summary.in_words())
    }

    /// Records the end of an undo.
    pub(crate) fn end_undo(&mut self) -> Result<(), Error> {
        self.end_on(Occasion::Later).map(drop)
    }

    /// For a launch that did not start.
    pub fn discard(&self) {
        self.pinned.discard();
    }

    fn add_root(&mut self, scope: Scope) -> Result<Totals, Error> {
        let _objects = self.store.keep_objects()?;
        let mut earlier = self.store.list()?.into_iter().flat_map(|own| own.roots);
        let last = earlier.find(|own| own.scope.path == scope.path);
        let last = last.and_then(|own| own.after.or(own.before));
        let (before, totals) = self.copy(&scope, last.as_ref(), Occasion::Start)?;
        self.pinned.record.roots.push(Root { scope, before, after: None });
        self.pinned.save().inspect_err(|_| drop(self.pinned.record.roots.pop()))?;
        self.size += totals.whole.bytes();
        Ok(totals)
    }

    fn end_on(&mut self, occasion: Occasion) -> Result<Summary, Error> {
        let objects = self.store.keep_objects()?;
        let mut roots = self.pinned.record.roots.clone();
        for root in &mut roots {
            (root.after, _) = self.copy(&root.scope, root.before.as_ref(), occasion)?;
        }
        let summary = Summary::of(&self.store.objects(), &roots)?;
        let record = &mut self.pinned.record;
        (record.roots, record.has_end, record.changes) = (roots, true, summary.count());
        self.pinned.save()?;
        drop(objects);
        self.prune();
        Ok(summary)
    }

    /// If this fails, the next launch tries again.
    fn prune(&self) {
        self.limits.iter().for_each(|limits| _ = self.store.keep_within(limits));
    }

    /// The caller must keep the objects until the result is saved.
    fn copy(
        &self,
        scope: &Scope,
        last: Option<&Entry>,
        occasion: Occasion,
    ) -> Result<(Option<Entry>, Totals), Error> {
        let objects = self.store.objects();
        let pass = |[budget, largest]: [u64; 2], progress: Progress, counts_bytes| {
            let walk = Walk {
                objects: &objects,
                scope,
                rules: &self.pinned.record.rules,
                budget,
                largest,
                doubts_last: occasion != Occasion::End,
                copies_secrets: occasion != Occasion::Later,
                progress: &progress,
                counts_bytes,
                totals: Totals::default(),
            };
            let found = walk.run(last);
            let stored = objects.flush().map_err(Error::at("keep a copy of", &scope.path));
            found.and_then(|entry| stored.map(|()| (entry, walk.totals)))
        };
        let room = self.pinned.record.rules.max_size.saturating_sub(self.size);
        let budget = FIRST_PASS.min(room);
        let looking = || Progress::of_files("looking for changes", self.is_quiet);
        let (first, totals) = pass([budget, u64::MAX], looking(), false)?;
        let (whole, changed) = (totals.whole.bytes(), totals.changed.bytes());

        let is_first = occasion == Occasion::Start;
        let obstacle = if room < if is_first { whole } else { changed } {
            Error::TooLarge { path: scope.path.clone(), size: whole }
        } else if changed <= budget {
            return Ok((first, totals));
        } else if changed - budget > self.free_space() {
            Error::at("keep a copy of", &scope.path)(io::Error::from(rustix::io::Errno::NOSPC))
        } else {
            let progress = Progress::of_bytes("taking a checkpoint", changed, self.is_quiet);
            return pass([u64::MAX; 2], progress, true);
        };
        if is_first {
            return Err(obstacle);
        }
        // The smallest files matter most: sources, and git's refs.
        let largest = totals.largest_that_fit(room.min(self.free_space() / 2));
        pass([u64::MAX, largest], looking(), false)
    }

    fn free_space(&self) -> u64 {
        let disk = rustix::fs::statvfs(&self.store.state).ok().filter(|own| own.f_blocks > 0);
        disk.map_or(u64::MAX, |own| own.f_bavail.saturating_mul(own.f_frsize))
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        if self.pinned.record.maker == Maker::Nobody {
            self.discard();
        }
    }
}
