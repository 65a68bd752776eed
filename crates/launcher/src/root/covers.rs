//! A mount over one file falls off when the host renames another file onto it, as editors and
//! `git config` do. Init watches for that, and covers the new file.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use plan::{Access, Grant, Plan};
use policy::Selection;
use rustix::event::Timespec;
use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, StatxAttributes, StatxFlags};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::mount::{self, NO_DEVICES, READ_ONLY};
use super::{blank, copy};
use crate::error::checked;
use crate::open::open_path;

/// `DN_CREATE | DN_MULTISHOT`: SIGIO for every new name in a folder. inotify would add about ten
/// milliseconds to each exit, and has a small limit for each user.
const EVERY_NEW_NAME: libc::c_uint = 0x8000_0004;

/// Stands in for that signal on a kernel without it, or in a folder that we may not list.
const RECHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub(crate) struct Covers<'a> {
    grants: Vec<&'a Grant>,
    selection: &'a Selection,
    folders: Vec<io::Result<OwnedFd>>,
}

impl<'a> Covers<'a> {
    /// `None` if the plan covers nothing of the host's.
    pub(crate) fn watch(plan: &'a Plan, selection: &'a Selection) -> Option<Self> {
        let is_cover = |grant: &&Grant| match (&grant.access, &plan.view.around(&grant.path).access)
        {
            (Access::Hidden | Access::Copy(_), around) => around.is_host(),
            (Access::Read, around) => *around == Access::Write,
            _ => false,
        };
        let grants: Vec<&Grant> =
            plan.view.grants().filter(|_| plan.layers.namespaces).filter(is_cover).collect();
        let parents: BTreeSet<_> = grants.iter().filter_map(|grant| grant.path.parent()).collect();
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        setrlimit(Resource::Nofile, limit).ok();
        let covers =
            Self { grants, selection, folders: parents.into_iter().map(watch_folder).collect() };
        covers.restore();
        (!covers.grants.is_empty()).then_some(covers)
    }

    /// How long init may sleep, if some folder will send no signal.
    pub(crate) fn patience(&self) -> Option<Timespec> {
        self.folders.iter().any(Result::is_err).then_some(RECHECK)
    }

    /// Returns whether every guarded file that exists is covered.
    pub(crate) fn restore(&self) -> bool {
        let is_bare = |grant: &&&Grant| {
            let stat = fs::statx(CWD, &grant.path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
            stat.is_ok_and(|stat| !stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
        };
        let failures =
            self.grants.iter().filter(is_bare).filter_map(|grant| self.cover(grant).err());
        // A file that has gone again, or become a link, shows nothing.
        failures
            .filter(|error| !matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ELOOP)))
            .count()
            == 0
    }

    fn cover(&self, grant: &Grant) -> io::Result<()> {
        let target = open_path(CWD, &grant.path)?;
        let tree = match grant.renewed(self.selection) {
            Access::Read => mount::clone(&target, READ_ONLY | NO_DEVICES)?,
            Access::Copy(contents) => copy::mountable(&contents)?,
            _ => blank(&target)?,
        };
        mount::attach(tree, target)
    }
}

fn watch_folder(path: &Path) -> io::Result<OwnedFd> {
    let folder =
        fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    // SAFETY: this command takes a number.
    checked(unsafe { libc::fcntl(folder.as_raw_fd(), libc::F_NOTIFY, EVERY_NEW_NAME) })?;
    Ok(folder)
}
