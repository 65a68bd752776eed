//! The parent's side of the files that stand in for the host's: it keeps the shadows up to date,
//! and makes the read-only copy that init asks for when the host has replaced a file.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use plan::{Grant, Plan};
use policy::Redactor;
use rustix::fs::{MemfdFlags, memfd_create};
use storage::{Kept, Storage};

use super::alarm::Alarm;
use crate::root;

pub(crate) struct Copies {
    /// As init numbers them. Only those that need a read-only copy are kept.
    grants: Vec<Option<Grant>>,
    redactor: Redactor,
    pub(super) storage: Storage,
    pub(super) alarm: Alarm,
}

impl Copies {
    pub(super) fn new(redactor: Redactor) -> Self {
        Self { grants: Vec::new(), redactor, storage: Storage::default(), alarm: Alarm::new() }
    }

    pub(super) fn take_on(&mut self, plan: &Plan) {
        let needs_copy = |grant: &Grant| grant.is_redacted() && grant.shadow().is_none();
        let grants = root::covered_grants(&plan.view, plan.layers);
        self.grants = grants.map(|own| needs_copy(own).then(|| own.clone())).collect();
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
        self.alarm.watch(&self.storage.watched());
        if !self.storage.refresh(&self.redactor) {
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
        self.storage.settle(&self.redactor)
    }
}
