//! The parent's side of the files that stand in for the host's: it keeps the shadows up to date,
//! and makes the read-only copy that init asks for when the host has replaced a file.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use plan::{Grant, Plan};
use policy::Redactor;
use rustix::event::Timespec;
use rustix::fs::{MemfdFlags, memfd_create};
use storage::{Kept, Storage};

use crate::root;

/// How often the shadows are compared with the real files. Each costs a few `stat` calls.
const INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Copies {
    /// As init numbers them. Only those that need a read-only copy are kept.
    grants: Vec<Option<Grant>>,
    redactor: Redactor,
    pub(super) storage: Storage,
    refreshed: Instant,
}

impl Copies {
    pub(super) fn new(redactor: Redactor) -> Self {
        Self {
            grants: Vec::new(),
            redactor,
            storage: Storage::default(),
            refreshed: Instant::now(),
        }
    }

    pub(super) fn take_on(&mut self, plan: &Plan) {
        let needs_copy = |grant: &Grant| grant.is_redacted() && grant.shadow().is_none();
        let grants = root::covered_grants(&plan.view, plan.layers);
        self.grants = grants.map(|own| needs_copy(own).then(|| own.clone())).collect();
    }

    /// Refreshes the shadows if that is due, and returns how long the parent may sleep.
    pub(super) fn keep_fresh(&mut self) -> Option<Timespec> {
        if self.refreshed.elapsed() >= INTERVAL {
            self.storage.refresh(&self.redactor);
            self.refreshed = Instant::now();
        }
        let rest = INTERVAL.saturating_sub(self.refreshed.elapsed());
        rest.try_into().ok().filter(|_| self.storage.needs_refreshing())
    }

    /// A memfd with the copy. A shadow needs none, and follows the new file instead.
    pub(super) fn make(&mut self, index: i32) -> Option<OwnedFd> {
        let Some(grant) = self.grants.get(usize::try_from(index).ok()?)? else {
            self.storage.refresh(&self.redactor);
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
