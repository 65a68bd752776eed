//! Keeps each shadow in step with the real file or folder. A shadow's *base* is what the real one
//! gave it last time, so that a change on either side can be told from one on the other.
//!
//! `store.rs` has the format. In each round, `flow.rs` first takes harmless changes out to the real
//! file; then `follow.rs` brings in the real file's; at exit, `kept.rs` names what stays inside.

mod flow;
mod follow;
mod kept;
mod store;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use plan::internal::{Shadow, ShadowFiles, ShadowKind, Stamp};
use plan::{Grant, Plan};
use policy::Redactor;
use rustix::io::Errno;

pub use self::kept::Kept;
use self::store::Store;
use crate::error::Error;
use crate::folder::{self, Folder, Owner};

const LOCK_WAIT: Duration = Duration::from_millis(500);

/// The shadows of one launch.
#[derive(Default)]
pub(crate) struct Shadows {
    all: Vec<Watched>,
    owner: Owner,
}

struct Watched {
    grant: Grant,
    /// The state of its files before the last round, unless that round must be made again.
    seen: Option<Vec<Option<Stamp>>>,
    /// Whether the command has changed it, in this launch or an earlier one.
    differs: bool,
}

impl Shadows {
    /// Makes or updates those at and below `top`.
    pub(crate) fn prepare(plan: &Plan, top: &Path) -> Result<Self, Error> {
        let (owner, mut all) = (folder::owner(plan.account), Vec::new());
        let shadows = plan.view.grants().filter_map(|own| Some((own, own.shadow()?)));
        for (grant, shadow) in shadows.filter(|(grant, _)| grant.path.starts_with(top)) {
            let mut watched = Watched { grant: grant.clone(), seen: None, differs: true };
            let mut open = || watched.round(|| Some(shadow.clone()), owner, true);
            // A command can make its own copy unusable, and that must not stop the next launch.
            let opened = open().or_else(|error| match Errno::from_io_error(&error) {
                Some(
                    Errno::ACCESS
                    | Errno::LOOP
                    | Errno::NOTDIR
                    | Errno::ISDIR
                    | Errno::NXIO
                    | Errno::NOTEMPTY
                    | Errno::FBIG,
                ) => store::set_aside(shadow).and_then(|()| open()),
                _ => Err(error),
            });
            opened.map_err(Error::at("make a private copy of", &grant.path))?;
            all.push(watched);
        }
        Ok(Self { all, owner })
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.all.iter().flat_map(Watched::paths)
    }

    /// A round for each that has changed on either side. Returns false if one must be made again.
    pub(crate) fn refresh(&mut self, redactor: &Redactor) -> bool {
        let rounds = self.all.iter_mut().map(|own| own.refresh(redactor, self.owner));
        rounds.filter(|round| !matches!(round, Ok(true))).count() == 0
    }

    /// The last round. Returns what stays inside and has not been named before.
    pub(crate) fn settle(&mut self, redactor: &Redactor) -> Vec<Kept> {
        let mut kept = Vec::new();
        for own in &mut self.all {
            let settled =
                own.finish(redactor, self.owner).and_then(|()| match own.grant.shadow() {
                    Some(shadow) if own.differs => {
                        kept::untold(&own.grant.path, shadow, &Store::open(shadow, self.owner)?)
                    }
                    _ => Ok(Vec::new()),
                });
            let failure = |cause| {
                vec![Kept::Failed(Error::at("update the private copy of", &own.grant.path)(cause))]
            };
            kept.extend(settled.unwrap_or_else(failure));
        }
        kept
    }
}

impl Watched {
    /// Waits a little for git to let go of its lock. What is left flows at the next launch.
    fn finish(&mut self, redactor: &Redactor, owner: Owner) -> io::Result<()> {
        let start = Instant::now();
        while !self.refresh(redactor, owner)? && start.elapsed() < LOCK_WAIT {
            thread::sleep(LOCK_WAIT / 100);
        }
        Ok(())
    }

    fn refresh(&mut self, redactor: &Redactor, owner: Owner) -> io::Result<bool> {
        if self.seen.as_ref() == Some(&self.stamps()) {
            return Ok(true);
        }
        let grant = self.grant.clone();
        self.round(|| grant.fresh_shadow(redactor), owner, false)
    }

    /// `fresh` gives the shadow with what the real file holds now. Returns false if the round must be
    /// made again.
    fn round(
        &mut self,
        fresh: impl FnOnce() -> Option<Shadow>,
        owner: Owner,
        is_first: bool,
    ) -> io::Result<bool> {
        let (stamps, now) = (self.stamps(), SystemTime::now());
        let (real, Some(planned)) = (&self.grant.path, self.grant.shadow()) else {
            return Ok(true);
        };
        self.seen = None;
        let store = Store::open(planned, owner)?;
        let mut is_finished = true;
        if let Some(mut shadow) = fresh() {
            if is_first && shadow.kind == ShadowKind::GitInfo && stamps[0].is_none() {
                let (git_folder, name) = Folder::around(real, owner)?;
                git_folder.enter(name, true)?;
            }
            let stored = store.base()?;
            if is_first && stored.is_none() && real.ends_with("hooks") {
                follow::copy_samples(real, &store.copy)?;
            }
            let mut base = stored.clone().unwrap_or_default();
            // Another launch may have changed the real file and the base since it was read.
            let is_current =
                stored.is_none() || shadow.stamp.is_none_or(|own| Some(own) == stamp(real));
            is_finished = flow::back(real, &mut shadow, &store, &mut base)? && is_current;
            let target = if is_current { shadow.files.clone() } else { base.clone() };
            is_finished &= follow::follow(&shadow, target, &store, &mut base, is_first)?;
            if stored.as_ref() != Some(&base) {
                store.set_base(&base)?;
            }
            self.differs = !is_first
                || !kept::changed(&shadow, &store, &base)?.is_empty()
                || store.has_replaced()?;
        }
        let is_settled = stamps.iter().flatten().all(|own| own.is_settled(now));
        self.seen = (is_finished && is_settled).then_some(stamps);
        Ok(is_finished)
    }

    fn stamps(&self) -> Vec<Option<Stamp>> {
        self.paths().iter().map(|path| stamp(path)).collect()
    }

    /// The real path, and then the copy's folder and each file on both sides.
    fn paths(&self) -> Vec<PathBuf> {
        let (real, Some(shadow)) = (&self.grant.path, self.grant.shadow()) else {
            return Vec::new();
        };
        let copy = shadow.copy();
        let mut paths = vec![real.clone(), copy.clone()];
        paths.extend(shadow.files.keys().map(|name| copy.join(name)));
        paths
            .extend(shadow.files.keys().filter(|_| shadow.is_folder()).map(|name| real.join(name)));
        if shadow.kind == ShadowKind::GitInfo {
            paths.push(copy.join("sparse-checkout"));
        }
        paths
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    fs::symlink_metadata(path).ok().map(|meta| Stamp::of(&meta))
}

/// Puts `files` in a shadow that the next launch will use, as if the command had written them there.
pub(crate) fn adopt(shadow: &Shadow, files: &ShadowFiles, owner: Owner) -> io::Result<()> {
    let store = Store::open(shadow, owner)?;
    files.iter().try_for_each(|(name, entry)| store.copy.put(name, entry))?;
    if !shadow.is_folder() {
        store.set_base(&shadow.files)?;
    }
    kept::untold(Path::new(""), shadow, &store).map(drop)
}
