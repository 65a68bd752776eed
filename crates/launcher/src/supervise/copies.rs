//! The parent's side of covering a replaced file again: it makes the copy that init asks for.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use plan::{Grant, Plan};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::root;

/// Gives what to show of a guarded file that the host has replaced. With `None` it stays hidden.
pub type Copier = Box<dyn Fn(&Grant) -> Option<Vec<u8>> + Send>;

pub(crate) struct Copies {
    /// As init numbers them. Only those that it may ask for are kept.
    grants: Vec<Option<Grant>>,
    copier: Copier,
}

impl Copies {
    pub(crate) fn new(plan: &Plan, copier: Copier) -> Self {
        let grants = root::covered_grants(plan).map(|own| own.is_redacted().then(|| own.clone()));
        Self { grants: grants.collect(), copier }
    }

    /// A memfd with the copy.
    pub(super) fn make(&self, index: i32) -> Option<OwnedFd> {
        let contents = (self.copier)(self.grants.get(usize::try_from(index).ok()?)?.as_ref()?)?;
        let file = File::from(memfd_create("copy", MemfdFlags::CLOEXEC).ok()?);
        file.write_all_at(&contents, 0).ok().map(|()| file.into())
    }
}
