//! A mount over one file falls off when the host renames another file onto it, as editors and
//! `git config` do. Init watches for that with dnotify, and covers the new file.
//!
//! Init holds capabilities, so it never reads that file. It hides one that may hold a secret at
//! once, and asks the parent for a copy to show.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use plan::{Access, Grant, Plan};
use rustix::event::Timespec;
use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, StatxAttributes, StatxFlags};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit, setrlimit};

use super::copy;
use super::mount::{self, NO_DEVICES, READ_ONLY};
use crate::error::{Error, Step, checked};
use crate::open::{is_folder, open_path};

/// dnotify's `DN_CREATE | DN_MULTISHOT`: SIGIO for every new name in a folder. inotify would add
/// about ten milliseconds to each exit, and has a small limit for each user.
const EVERY_NEW_NAME: libc::c_uint = 0x8000_0004;

/// Stands in for that signal on a kernel without dnotify, or in a folder that we may not list.
const RECHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub(crate) struct Covers<'a> {
    grants: Vec<&'a Grant>,
    folders: Vec<io::Result<OwnedFd>>,
    /// The files that are hidden until a copy comes, by their places in `grants`.
    wanted: BTreeSet<usize>,
    /// The one whose copy the parent is making.
    asked: Option<usize>,
}

/// The grants that stand over something of the host's. Init and the parent number them alike.
pub(crate) fn covered_grants(plan: &Plan) -> impl Iterator<Item = &Grant> {
    plan.view.grants().filter(|_| plan.layers.namespaces).filter(|grant| {
        match (&grant.access, &plan.view.parent_of(&grant.path).access) {
            (Access::Hidden | Access::Copy(_), parent) => parent.is_host(),
            (Access::Read, parent) => *parent == Access::Write,
            _ => false,
        }
    })
}

impl<'a> Covers<'a> {
    pub(crate) fn watch(plan: &'a Plan) -> Self {
        let grants: Vec<&Grant> = covered_grants(plan).collect();
        let parents: BTreeSet<_> = grants.iter().filter_map(|grant| grant.path.parent()).collect();
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        setrlimit(Resource::Nofile, limit).ok();
        let folders = parents.into_iter().map(watch_folder).collect();
        Self { grants, folders, wanted: BTreeSet::new(), asked: None }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.grants.is_empty()
    }

    /// How long init may sleep, if some folder will send no signal.
    pub(crate) fn poll_timeout(&self) -> Option<Timespec> {
        self.folders.iter().any(Result::is_err).then_some(RECHECK)
    }

    /// Covers every guarded file that is bare.
    pub(crate) fn restore(&mut self) -> Result<(), Error> {
        for (index, grant) in self.grants.iter().enumerate() {
            match cover_if_bare(grant) {
                Ok(needs_copy) => self.wanted.extend(needs_copy.then_some(index)),
                // A file that has gone again, or become a link, shows nothing.
                Err(error)
                    if matches!(
                        Errno::from_io_error(&error),
                        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
                    ) => {}
                Err(error) => return Err(error).step_at("keep guarding", &grant.path),
            }
        }
        Ok(())
    }

    /// The next file to ask the parent for, unless it is busy with one.
    pub(crate) fn next_request(&mut self) -> Option<usize> {
        if self.asked.is_some() {
            return None;
        }
        self.asked = self.wanted.pop_first();
        self.asked
    }

    /// Takes the parent's answer. If anything fails, the file stays hidden.
    pub(crate) fn show_copy(&mut self, copy: Option<OwnedFd>) {
        if let (Some(index), Some(copy)) = (self.asked.take(), copy) {
            mount_copy(self.grants[index], copy.into()).ok();
        }
    }
}

/// Returns whether the file was hidden for want of a copy.
fn cover_if_bare(grant: &Grant) -> io::Result<bool> {
    if is_mount_point(CWD, &grant.path)? {
        return Ok(false);
    }
    let target = open_path(CWD, &grant.path)?;
    let needs_copy = grant.is_redacted() && !is_folder(&target)?;
    let tree = match &grant.access {
        Access::Read if !needs_copy => mount::clone(&target, READ_ONLY | NO_DEVICES)?,
        Access::Copy(contents) if !grant.is_redacted() => copy::mountable(contents)?,
        _ => mount::blank(&target)?,
    };
    mount::attach(tree, target).map(|()| needs_copy)
}

fn mount_copy(grant: &Grant, mut copy: File) -> io::Result<()> {
    let (target, mut contents) = (open_path(CWD, &grant.path)?, Vec::new());
    // If it is bare, the host has replaced it once more, and this copy is out of date.
    if is_mount_point(&target, Path::new(""))? {
        copy.read_to_end(&mut contents)?;
        mount::attach(copy::mountable(&contents)?, target)?;
    }
    Ok(())
}

fn is_mount_point(base: impl AsFd, path: &Path) -> io::Result<bool> {
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
    let stat = fs::statx(base, path, flags, StatxFlags::empty())?;
    Ok(stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

fn watch_folder(path: &Path) -> io::Result<OwnedFd> {
    let folder =
        fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    // SAFETY: this command takes a number.
    checked(unsafe { libc::fcntl(folder.as_raw_fd(), libc::F_NOTIFY, EVERY_NEW_NAME) })?;
    Ok(folder)
}
