//! The parent's side of the files that stand in for the host's: it keeps the shadows up to date,
//! and makes the read-only copy that init asks for when the host has replaced a file.

use std::collections::VecDeque;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use plan::{Grant, Plan, View};
use policy::Redactor;
use rustix::fs::{MemfdFlags, memfd_create};
use storage::{Kept, Storage};

use super::alarm::Alarm;
use crate::root;

pub(crate) struct Copies {
    /// As init numbers them. Only those that need a read-only copy are kept.
    grants: Vec<Option<Grant>>,
    redactor: Redactor,
    /// The launch's, and each late grant's.
    pub(super) storages: Vec<Storage>,
    pub(super) arrivals: Arrivals,
    pub(super) alarm: Alarm,
}

/// What a late grant adds to the copies.
pub(crate) struct Added {
    grants: Vec<Option<Grant>>,
    storage: Storage,
}

impl Added {
    pub(crate) fn new(view: &View, top: &Path, storage: Storage) -> Self {
        Self { grants: numbered(view, top), storage }
    }
}

/// Takes each from the thread that makes it to the parent's own, which hears from init when it is due.
#[derive(Clone, Default)]
pub(crate) struct Arrivals(Arc<Mutex<VecDeque<Added>>>);

impl Arrivals {
    pub(crate) fn expect(&self, added: Added) {
        self.lock().push_back(added);
    }

    /// Undoes the last `expect`.
    pub(crate) fn withdraw(&self) {
        self.lock().pop_back();
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Added>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn numbered(view: &View, top: &Path) -> Vec<Option<Grant>> {
    let needs_copy = |grant: &Grant| grant.is_redacted() && grant.shadow().is_none();
    root::covered_grants(view, top)
        .into_iter()
        .map(|own| needs_copy(own).then(|| own.clone()))
        .collect()
}

impl Copies {
    pub(super) fn new(redactor: Redactor) -> Self {
        Self {
            grants: Vec::new(),
            redactor,
            storages: Vec::new(),
            arrivals: Arrivals::default(),
            alarm: Alarm::new(),
        }
    }

    pub(super) fn take_on(&mut self, plan: &Plan) {
        if plan.layers.namespaces {
            self.grants = numbered(&plan.view, Path::new("/"));
        }
    }

    /// Init has made the oldest of the arrivals.
    pub(super) fn take_on_next(&mut self) {
        let Some(Added { grants, storage }) = self.arrivals.lock().pop_front() else { return };
        self.grants.extend(grants);
        self.storages.push(storage);
        self.refresh();
    }

    /// Refreshes the shadows if that is due, and returns how long the parent may sleep.
    pub(super) fn keep_fresh(&mut self) -> Option<Duration> {
        if self.alarm.time_left()?.is_zero() {
            self.refresh();
        }
        self.alarm.time_left()
    }

    /// The alarm is set first, so that no change falls between the two.
    fn refresh(&mut self) {
        self.alarm.watch(&Vec::from_iter(self.storages.iter().flat_map(Storage::watched)));
        let rounds = self.storages.iter_mut().map(|own| own.refresh(&self.redactor));
        if rounds.filter(|is_done| !is_done).count() > 0 {
            self.alarm.ring_soon();
        }
    }

    /// A memfd with the copy. A shadow needs none, and follows the new file instead.
    pub(super) fn make(&mut self, index: i32) -> Option<OwnedFd> {
        let Some(grant) = self.grants.get(usize::try_from(index).ok()?)? else {
            self.refresh();
            return None;
        };
        let contents = grant.fresh_copy(&self.redactor)?;
        let file = File::from(memfd_create("copy", MemfdFlags::CLOEXEC).ok()?);
        file.write_all_at(&contents, 0).ok().map(|()| file.into())
    }

    pub(super) fn settle(&mut self) -> Vec<Kept> {
        self.storages.iter_mut().flat_map(|own| own.settle(&self.redactor)).collect()
    }
}
