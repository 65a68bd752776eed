//! A mount over one file falls off when the host renames another file onto it, as editors and
//! `git config` do. Init watches for that with dnotify, and covers the new file.
//!
//! Init holds capabilities, so it never reads that file. It mounts the shadow again at once, or
//! hides a file that may hold a secret. Then it tells the parent, which makes the new copy.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::path::Path;
use std::time::Duration;

use plan::{Access, Grant, View};
use rustix::fs::{self, AtFlags, CWD, StatxAttributes, StatxFlags};
use rustix::io::Errno;

use super::mount::{self, NO_DEVICES, READ_ONLY};
use super::watch::Watches;
use super::{copy, shadow};
use crate::descriptors;
use crate::error::{Error, Step};
use crate::open::{is_folder, open_path};

/// Stands in for the signal on a kernel without dnotify, or in a folder that we may not list.
const RECHECK: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Covers<'a> {
    grants: Vec<&'a Grant>,
    /// Each folder on the way to one, from the host's mount that it lies in.
    folders: BTreeMap<&'a Path, Contents<'a>>,
    watches: Watches<'a>,
    /// The files that the parent has yet to hear of, by their places in `grants`.
    wanted: BTreeSet<usize>,
    /// The one whose copy the parent is making.
    asked: Option<usize>,
}

#[derive(Default)]
struct Contents<'a> {
    grants: VecDeque<usize>,
    folders: BTreeSet<&'a Path>,
}

/// The grants at and below `top` that stand over something of the host's. Init and the parent number
/// them alike.
pub(crate) fn covered_grants<'v>(view: &'v View, top: &Path) -> Vec<&'v Grant> {
    let is_cover = |grant: &&Grant| match (&grant.access, &view.parent_of(&grant.path).access) {
        (Access::Hidden | Access::Copy(_), parent) => parent.is_host(),
        (Access::Empty | Access::Scratch | Access::Home, parent) => parent.is_host(),
        (Access::Read, parent) => *parent == Access::Write,
        _ => false,
    };
    view.grants().filter(is_cover).filter(|grant| grant.path.starts_with(top)).collect()
}

impl<'a> Covers<'a> {
    /// Watches those of `view` at and below `top` too.
    pub(crate) fn watch(&mut self, view: &'a View, top: &Path) {
        for grant in covered_grants(view, top) {
            let (mut folder, top) =
                (grant.path.parent().unwrap_or(&grant.path), &view.parent_of(&grant.path).path);
            // Of two for one file, the later is mounted again.
            self.folders.entry(folder).or_default().grants.push_front(self.grants.len());
            self.grants.push(grant);
            // The host may replace any of these too.
            while let Some(above) = folder.parent().filter(|_| folder != top)
                && self.folders.entry(above).or_default().folders.insert(folder)
            {
                folder = above;
            }
        }
        descriptors::raise_limit();
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.grants.is_empty()
    }

    /// How long init may sleep, if some folder will send no signal.
    pub(crate) fn poll_timeout(&self) -> Option<Duration> {
        self.watches.is_incomplete.then_some(RECHECK)
    }

    /// As `restore`, but it starts no watch.
    pub(crate) fn restore_once(&mut self) -> Result<(), Error> {
        let folders = Vec::from_iter(self.folders.keys().copied());
        folders.into_iter().try_for_each(|folder| self.restore_files(folder))
    }

    /// Covers every guarded file that is bare.
    pub(crate) fn restore(&mut self) -> Result<(), Error> {
        for folder in self.folders.keys().copied().collect::<Vec<_>>() {
            self.watches.renew(folder);
            self.restore_files(folder)?;
        }
        Ok(())
    }

    /// The same, for the folder that is watched by `descriptor`.
    pub(crate) fn restore_at(&mut self, descriptor: RawFd) -> Result<(), Error> {
        let mut pending = Vec::from_iter(self.watches.path_of(descriptor));
        while let Some(folder) = pending.pop() {
            self.restore_files(folder)?;
            pending
                .extend(self.folders[folder].folders.iter().filter(|own| self.watches.renew(own)));
        }
        Ok(())
    }

    fn restore_files(&mut self, folder: &Path) -> Result<(), Error> {
        self.watches.arm(folder);
        for &index in &self.folders[folder].grants {
            let grant = self.grants[index];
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

/// Returns whether the parent must hear of it.
fn cover_if_bare(grant: &Grant) -> io::Result<bool> {
    if is_mount_point(CWD, &grant.path)? {
        return Ok(false);
    }
    let target = open_path(CWD, &grant.path)?;
    let needs_copy = grant.is_redacted() && !is_folder(&target)?;
    let shadow = grant.shadow().filter(|own| !own.is_folder());
    if shadow.is_some_and(|own| {
        shadow::cover(own, &grant.path).and_then(|tree| mount::attach(tree, &target)).is_ok()
    }) {
        return Ok(true);
    }
    let tree = match &grant.access {
        Access::Read if !needs_copy => mount::clone(&target, READ_ONLY | NO_DEVICES)?,
        Access::Copy(contents) if !grant.is_redacted() => {
            copy::mountable(copy::Contents::of(grant, contents))?
        }
        _ => mount::blank(&target)?,
    };
    mount::attach(tree, target).map(|()| needs_copy)
}

fn mount_copy(grant: &Grant, mut copy: File) -> io::Result<()> {
    let (target, mut contents) = (open_path(CWD, &grant.path)?, Vec::new());
    // If it is bare, the host has replaced it once more, and this copy is out of date.
    if is_mount_point(&target, Path::new(""))? {
        copy.read_to_end(&mut contents)?;
        mount::attach(copy::mountable(copy::Contents::of(grant, &contents))?, target)?;
    }
    Ok(())
}

fn is_mount_point(base: impl AsFd, path: &Path) -> io::Result<bool> {
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
    let stat = fs::statx(base, path, flags, StatxFlags::empty())?;
    Ok(stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}
